"""A gateway's tools, prompts and resources, provided to a FastMCP server."""

import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from weakref import WeakKeyDictionary

from fastmcp.exceptions import FastMCPError, PromptError, ResourceError, ToolError
from fastmcp.prompts.base import Prompt
from fastmcp.resources.base import Resource
from fastmcp.resources.template import ResourceTemplate
from fastmcp.server.dependencies import get_access_token
from fastmcp.server.providers import Provider
from fastmcp.tools.base import Tool, ToolResult
from fastmcp.utilities.versions import VersionSpec
from mcp.shared.exceptions import MCPError

from mcp_server.api.components import ListedPrompt, ListedResource, ListedTool, template_of, tool_result_of
from mcp_server.api.gateways import Gateways
from mcp_server.errors import INTERNAL_ERROR, ConfigError, RpcError
from mcp_server.gateway import Gateway
from mcp_server.gateway.listing.entries import tool_entry
from mcp_server.messages import Json
from tiers import Surface


class GatewayProvider(Provider):
    """It claims only the names and URIs that the caller's surface has, since other providers may stand beside it."""

    def __init__(self, gateways: Gateways) -> None:
        super().__init__()
        self._gateways = gateways
        self._tools: WeakKeyDictionary[Surface, dict[str, Tool]] = WeakKeyDictionary()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        async with self._gateways.held():
            yield

    async def get_tasks(self) -> Sequence[Tool]:
        """None runs as a task. Listing them to find that out would start every server."""
        return []

    async def _list_tools(self) -> Sequence[Tool]:
        async with self._gateways.for_request() as (gateway, caller):
            entries = await gateway.list_tools(caller)
            return [self._tool(entry, gateway.surface(caller)) for entry in entries]

    async def _get_tool(self, name: str, version: VersionSpec | None = None) -> Tool | None:
        async with self._gateways.for_request() as (gateway, caller):
            tool = self._callable(gateway, gateway.surface(caller)).get(name)
            if tool is None:
                await gateway.wait_for_catalogs_of(caller)
                tool = self._callable(gateway, gateway.surface(caller)).get(name)
            return tool

    async def _list_prompts(self) -> Sequence[Prompt]:
        entries = await self._listing("prompts")
        return [ListedPrompt.of(entry, partial(self._render, entry["name"])) for entry in entries]

    async def _list_resources(self) -> Sequence[Resource]:
        return [self._resource(entry) for entry in await self._listing("resources")]

    async def _list_resource_templates(self) -> Sequence[ResourceTemplate]:
        return [template_of(entry) for entry in await self._listing("resourceTemplates")]

    async def _get_resource(self, uri: str, version: VersionSpec | None = None) -> Resource | None:
        listed = await super()._get_resource(uri)
        if listed:
            return listed
        async with self._gateways.for_request() as (gateway, caller):
            if not await gateway.passthrough.has_resource(uri, caller):
                return None
        return self._resource({"uri": uri, "name": uri})

    async def _get_resource_template(self, uri: str, version: VersionSpec | None = None) -> None:
        """`_get_resource` has claimed every URI that fits a template."""

    def _callable(self, gateway: Gateway, surface: Surface) -> dict[str, Tool]:
        """What is listed, and the tools behind that, which can be called by their own names too."""
        if surface not in self._tools:
            behind = map(tool_entry, [*surface.permitted.values(), *surface.app_only.values()])
            entries = {entry["name"]: entry for entry in [*behind, *gateway.listing(surface)]}
            self._tools[surface] = {name: self._tool(entry, surface) for name, entry in entries.items()}
        return self._tools[surface]

    def _tool(self, entry: Json, surface: Surface) -> Tool:
        return ListedTool.of(entry, surface, partial(self._call, entry["name"]))

    def _resource(self, entry: Json) -> Resource:
        return ListedResource.of(entry, partial(self._read, entry["uri"]))

    async def _listing(self, kind: str) -> list[Json]:
        async with self._gateways.for_request() as (gateway, caller):
            return await gateway.passthrough.listing(kind, caller)

    async def _call(self, name: str, arguments: Json) -> ToolResult:
        async with self._gateways.for_request() as (gateway, caller):
            with refusing_with(ToolError):
                return tool_result_of(await gateway.call(name, arguments, caller))

    async def _render(self, name: str, arguments: Json) -> Json:
        async with self._gateways.for_request() as (gateway, caller):
            with refusing_with(PromptError):
                return await gateway.passthrough.get_prompt({"name": name, "arguments": arguments}, caller)

    async def _read(self, uri: str) -> Json:
        async with self._gateways.for_request() as (gateway, caller):
            with refusing_with(ResourceError):
                return await gateway.passthrough.read_resource({"uri": uri}, caller)


def selection_error(error: ConfigError) -> MCPError:
    """Its hint may name a tier or a tool that a caller with a token is not to know of."""
    if get_access_token():
        return MCPError(INTERNAL_ERROR, "This server's selection of tools is wrong. Its log has the cause.")
    return MCPError(INTERNAL_ERROR, str(error))


@contextmanager
def refusing_with(kind: type[FastMCPError]) -> Iterator[None]:
    """fastmcp shows a client the message of its own errors only."""
    try:
        yield
    except RpcError as error:
        raise kind(error.message, log_level=logging.DEBUG) from None
