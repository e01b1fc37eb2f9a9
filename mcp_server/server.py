"""The MCP server over a gateway, for both protocol eras.

fastmcp hosts it, but the handlers sit directly on its protocol server: its tool objects would rebuild every schema
at each listing, rewrite results, and answer an unknown tool with `isError` where the protocol wants -32602.
"""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakSet

# fastmcp reads these as it is imported. It would otherwise load `.env` from the client's working directory.
os.environ.update(FASTMCP_ENV_FILE=os.devnull, FASTMCP_CHECK_FOR_UPDATES="off", FASTMCP_LOG_ENABLED="false")

from fastmcp import FastMCP
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.subscriptions import ToolsListChanged
from mcp.shared.exceptions import MCPError
from mcp_types import CallToolRequestParams, PaginatedRequestParams
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_server import __version__
from mcp_server.calls import Caller, Json, Session
from mcp_server.errors import RpcError
from mcp_server.gateway import Gateway

VIEWER_IN_SCOPE = "ariel.viewer"
"""Where the HTTP layer leaves the authenticated `Viewer`, in the request's ASGI scope."""

_COMPLETE: Json = {"resultType": "complete"}  # the SDK drops it on the revisions that lack it

Request = ServerRequestContext[Any, Any]


class Server:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.fastmcp = FastMCP(
            "ariel", version=__version__, lifespan=self._lifespan, mask_error_details=True, dereference_schemas=False
        )
        self.protocol = self.fastmcp._mcp_server
        self.protocol.add_request_handler("tools/list", PaginatedRequestParams, self._list_tools)
        self.protocol.add_request_handler("tools/call", CallToolRequestParams, self._call_tool)
        self.protocol.middleware.append(self._fill_in_tools)
        self._sessions: WeakSet[Session] = WeakSet()
        self._announcements: set[asyncio.Task[None]] = set()
        gateway.on_catalog_change.append(self._announce_new_tools)

    def caller_of(self, request: Request) -> Caller:
        remote = request.request is not None
        viewer = request.request.scope[VIEWER_IN_SCOPE] if request.request else self.gateway.local_caller.viewer
        return Caller(viewer, remote, self._session_of(request), request)

    @asynccontextmanager
    async def _lifespan(self, _: FastMCP) -> AsyncIterator[None]:
        async with self.gateway.running():
            yield

    def _session_of(self, request: Request) -> Session | None:
        if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return None
        connection = request.session._connection
        if "ariel" not in connection.state:
            connection.state["ariel"] = Session(connection.send_tool_list_changed)
            self._sessions.add(connection.state["ariel"])
        session: Session = connection.state["ariel"]
        return session

    async def _list_tools(self, request: Request, _: PaginatedRequestParams) -> Json:
        # A list depends on the caller's key and on the upstreams' state, so no one may cache or share it.
        return _COMPLETE | {"tools": [], "ttlMs": 0, "cacheScope": "private"}

    async def _fill_in_tools(self, ctx: Request, call_next: CallNext) -> HandlerResult:
        """The tools join the answer after the SDK has shaped it, or it would copy and reorder every schema."""
        result = await call_next(ctx)
        if ctx.method == "tools/list" and isinstance(result, dict):
            result["tools"] = await self.gateway.list_tools(self.caller_of(ctx))
        return result

    async def _call_tool(self, request: Request, params: CallToolRequestParams) -> Json:
        try:
            return _COMPLETE | await self.gateway.call(params.name, params.arguments or {}, self.caller_of(request))
        except RpcError as error:
            raise MCPError(error.code, error.message, error.data) from None

    def _announce_new_tools(self) -> None:
        notices = [session.tools_changed() for session in self._sessions]
        if self.protocol.subscriptions is not None:
            notices.append(self.protocol.subscriptions.publish(ToolsListChanged()))
        for notice in notices:
            task = asyncio.ensure_future(notice)
            self._announcements.add(task)
            task.add_done_callback(self._announcements.discard)
