"""Serving an API's operations on stdio."""

import asyncio
import logging
import sys
from typing import Any

import httpx2
from mcp.server.lowlevel.server import Server
from mcp.server.stdio import stdio_server
from mcp_types import CallToolRequestParams, CallToolResult, ListToolsResult

from mcp_server import __version__
from mcp_server.code_snapshot import keep_code
from mcp_server.config.openapi import WARNINGS, Api
from mcp_server.messages import Json, map_texts, object_in, text_block, valid_text
from mcp_server.openapi.client import ApiClient
from mcp_server.openapi.document import DocumentError, public_address, read_document
from mcp_server.openapi.operation import Operation
from mcp_server.openapi.operations import operations_of


def main() -> None:
    api = Api.from_environment()
    logging.getLogger().addHandler(logging.NullHandler())  # a library's log may quote a URL with its credential
    try:
        asyncio.run(_serve(api))
    except DocumentError as error:
        sys.exit(f"The OpenAPI document {public_address(api.document)} {error}.")
    except httpx2.InvalidURL:
        sys.exit("The API's `url` is not a valid address. Correct it in its entry.")


async def _serve(api: Api) -> None:
    warnings: list[str] = []
    async with ApiClient(api.url, api.headers) as client:
        document = await read_document(api, warnings)
        server = _server(document, operations_of(document, client, api.path_slashes, warnings))
        del document
        warnings = list(map(valid_text, warnings))
        for warning in warnings:  # `ariel wrap` reads no catalog, and passes this on
            print(f"Warning: {warning}.", file=sys.stderr)
        options = server.create_initialization_options(experimental_capabilities={WARNINGS: {"items": warnings}})
        keep_code()
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, options)


def _server(document: Json, operations: dict[str, Operation]) -> Server[Any]:
    async def list_tools(*_: Any) -> ListToolsResult:
        tools = [operation.definition(name) for name, operation in operations.items()]
        return ListToolsResult.model_validate({"tools": map_texts(tools, valid_text)})

    async def call_tool(_: Any, params: CallToolRequestParams) -> CallToolResult:
        if params.name not in operations:
            text = text_block(f"The API's document has no operation '{params.name}'.")
            return CallToolResult.model_validate({"content": [text], "isError": True})
        return CallToolResult.model_validate(await operations[params.name].call(params.arguments or {}))

    title = valid_text(str(object_in(document, "info").get("title") or ""))
    return Server("ariel-openapi", version=__version__, title=title, on_list_tools=list_tools, on_call_tool=call_tool)
