"""A FastMCP object as a server behind the gateway."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastmcp import FastMCP

from mcp_server.config.server_object import ServerObject
from mcp_server.messages import Json
from mcp_server.server.sdk_adapter import serve_in_memory


class FastMCPObject(ServerObject):
    def __init__(self, server: FastMCP[Any]) -> None:
        self.server = server

    async def serve(self, receive: Callable[[], Awaitable[Json]], send: Callable[[Json], None]) -> None:
        await serve_in_memory(self.server, receive, send)
