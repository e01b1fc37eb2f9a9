"""The middleware behind a `TierTransform`: it groups the listing, and turns a dispatched call into the real one."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from functools import partial
from typing import Any

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.dependencies import get_access_token
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.server.providers.addressing import parse_hashed_backend_name
from fastmcp.tools.base import InputRequiredToolResult, Tool, ToolResult
from fastmcp.utilities.versions import VersionSpec
from mcp_types import CallToolRequestParams, TextContent

from mcp_server.api.components import tool_result_of
from mcp_server.api.provider import refusing_with, selection_error
from mcp_server.api.tagged_tools import TaggedTools, View
from mcp_server.config import Config
from mcp_server.errors import ConfigError, RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.steps.notes import NOTE_KEY
from mcp_server.server.sdk_adapter import requested_version, without_auth_checks

logger = logging.getLogger(__name__)
_VIEWS_KEPT = 1000


class _Stage(Enum):
    """What the middleware has asked of the server."""

    SERVING = auto()  # a caller's own request
    READING = auto()  # the tools that this caller has, for a view
    READING_ALL = auto()  # every tool


class TierMiddleware(Middleware):
    """A caller's latest view may let a call through. Any other answer comes from a new view, so it is never stale."""

    def __init__(self, server: FastMCP[Any], config: Config) -> None:
        self.server = server
        self._tools = TaggedTools(server.name, config, lambda name: partial(server.call_tool, name))
        self._views: dict[int, View] = {}
        """By the hash of the caller's access token, the longest unused first."""
        self._has_read_all = False
        self._stage: ContextVar[_Stage | None] = ContextVar("tier_middleware", default=None)

    @property
    def is_under_way(self) -> bool:
        """The running code was reached through this middleware."""
        return self._stage.get() is not None

    def note_unfiltered(self, tools: Sequence[Tool]) -> None:
        if self._stage.get() is _Stage.READING_ALL:
            self._tools.all_tools = tools

    async def view_with(self, name: str) -> View:
        """The caller's latest view if it knows the name, and else a new one."""
        view = self._views.get(_caller_key())
        if view and view.knows(name):
            return view
        return await self._new_view()

    async def on_list_tools(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Sequence[Tool]:
        if self._stage.get() is _Stage.READING:
            return list(await call_next(context))
        with self._at(_Stage.SERVING):
            tools = await call_next(context)
        view = await self._view_of(tools)
        return [*(tool for tool in tools if view.lists_flat(tool.name)), *view.dispatchers.values()]

    async def on_call_tool(
        self, context: MiddlewareContext[CallToolRequestParams], call_next: CallNext[CallToolRequestParams, ToolResult]
    ) -> ToolResult:
        with self._at(_Stage.SERVING):
            with refusing_with(ToolError):
                call = await self._checked(context.message)
            assert call.result is not None
            if not call.ran:
                return tool_result_of(call.result)
            real: dict[str, Any] = {"arguments": call.arguments}
            if call.indirect:
                real["name"] = call.target
            result = await call_next(context.copy(message=context.message.model_copy(update=real)))
        return _with_note(result, call.warning)

    async def _checked(self, message: CallToolRequestParams) -> Call:
        """The call after Ariel's call path. If it `ran`, it is yet to be made."""
        name, arguments, version = message.name, message.arguments or {}, requested_version(message.meta)
        view = self._views.get(_caller_key())
        call = await _unless_refused(view, name, arguments) if view else None
        if view is None or call is None:
            view = await self._new_view()
            unlisted = None if view.knows(name) else await self._unlisted_tool(name, version)
            if unlisted:
                return await self._with(unlisted, view).check(unlisted.name, arguments)
            call = await view.check(name, arguments)
        if not call.ran:
            return call
        # The tool that would run may be newer than the view, or another version than the listed one.
        reached = await self.server.get_tool(call.tool.card.name, version)
        if reached is None or view.holds(reached):
            return call
        return await self._with(reached, await self._new_view()).check(name, arguments)

    async def _unlisted_tool(self, name: str, version: VersionSpec | None) -> Tool | None:
        """One that the server leaves out of its list but serves, or that an app's page calls by a hashed name."""
        tool = await self.server.get_tool(name, version)
        hashed = parse_hashed_backend_name(name)
        if tool or hashed is None:
            return tool
        return await self.server.get_tool_by_hash(*hashed, version=version)

    def _with(self, reached: Tool, view: View) -> View:
        """For one call, the tool takes the place of any listed one of its name."""
        return self._tools.view(list((view.tools | {reached.name: reached}).values()))

    async def _new_view(self) -> View:
        with self._at(_Stage.READING):
            tools = await self.server.list_tools()
        return await self._view_of(tools)

    async def _view_of(self, tools: Sequence[Tool]) -> View:
        if not self._has_read_all:
            await self._read_all()
        try:
            view = self._tools.view(tools)
        except ConfigError as error:
            self._has_read_all = False  # what the selection names may have come by the next request
            logger.error("%s", error)
            raise selection_error(error) from None
        self._views.pop(_caller_key(), None)
        self._views[_caller_key()] = view
        if len(self._views) > _VIEWS_KEPT:
            del self._views[next(iter(self._views))]
        return view

    async def _read_all(self) -> None:
        """A selection is checked against all tools, also those that this caller may not see."""
        with self._at(_Stage.READING_ALL), without_auth_checks():
            await self.server.list_tools(run_middleware=False)
        self._has_read_all = True

    @contextmanager
    def _at(self, stage: _Stage) -> Iterator[None]:
        token = self._stage.set(stage)
        try:
            yield
        finally:
            self._stage.reset(token)


async def _unless_refused(view: View, name: str, arguments: dict[str, Any]) -> Call | None:
    """A note would quote the view, so a call with one does not count either."""
    try:
        call = await view.check(name, arguments)
    except RpcError:
        return None
    if call.ran and not call.warning:
        return call
    return None


def _caller_key() -> int:
    token = get_access_token()
    return hash(token and token.token)


def _with_note(result: ToolResult, note: str | None) -> ToolResult:
    """A task's or a question's result has no place for one."""
    if not note or not isinstance(result, ToolResult) or isinstance(result, InputRequiredToolResult):
        return result
    noted: dict[str, Any] = {"content": [*result.content, TextContent(type="text", text=note)]}
    if isinstance(result.structured_content, dict):
        noted["structured_content"] = {NOTE_KEY: note} | result.structured_content
    return result.model_copy(update=noted)
