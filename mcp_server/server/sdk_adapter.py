"""Every private name of fastmcp and the MCP SDK that Ariel uses. A contract test fails when one of them goes."""

import os
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from importlib import import_module
from typing import Any

from mcp.server.connection import Connection
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server as ProtocolServer

from mcp_server.messages import Json

Request = ServerRequestContext[Any, Any]
# fastmcp reads these as it is imported. It would otherwise load `.env` from the client's working directory.
_FASTMCP_SETTINGS = {"FASTMCP_ENV_FILE": os.devnull, "FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_LOG_ENABLED": "false"}


def import_fastmcp() -> None:
    """Call this before any import from fastmcp. It leaves the environment as it was."""
    before = {name: os.environ.get(name) for name in _FASTMCP_SETTINGS}
    os.environ.update(_FASTMCP_SETTINGS)
    try:
        import_module("fastmcp")
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def host_server(
    name: str, version: str, lifespan: Callable[[Any], AbstractAsyncContextManager[None]]
) -> tuple[object, ProtocolServer[Any]]:
    """A FastMCP server, which the caller must keep, and the protocol server inside it."""
    import_fastmcp()
    from fastmcp import FastMCP

    host = FastMCP(name, version=version, lifespan=lifespan, mask_error_details=True, dereference_schemas=False)
    return host, host._mcp_server


def connection_of(request: Request) -> Connection:
    return request.session._connection


async def notify_client(request: Request, method: str, params: Json) -> None:
    """On the request's own stream. The public `send_notification` would drop the fields that it does not know."""
    await request.session._request_outbound.notify(method, params)


async def request_client(request: Request, method: str, params: Json) -> Json:
    """On the request's own stream. The public `send_request` would rebuild the question and the answer."""
    return await request.session._request_outbound.send_raw_request(method, params)
