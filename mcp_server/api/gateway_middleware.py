"""What a provider cannot give a client: the instructions, and the cause of a refusal."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from fastmcp.exceptions import NotFoundError, ToolError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools.base import Tool, ToolResult
from pydantic import BaseModel

from mcp_server.api.gateways import Gateways
from mcp_server.api.provider import refusing_with, selection_error
from mcp_server.audit_log import Cause
from mcp_server.errors import ConfigError
from mcp_server.gateway.call import Call
from mcp_server.gateway.call_path import FLAT

_GREETING_SECONDS = 2
"""How long a greeting waits for servers' instructions. A client takes a long silence for an older protocol."""


class GatewayMiddleware(Middleware):
    def __init__(self, gateways: Gateways) -> None:
        self._gateways = gateways

    async def on_initialize(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        return await self._with_instructions(await call_next(context))

    async def on_discover(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        return await self._with_instructions(await call_next(context))

    async def on_list_tools(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Sequence[Tool]:
        """A selection can turn out to be wrong only now, when the servers' tags are known."""
        async with self._gateways.for_request() as (gateway, caller):
            tools: Sequence[Tool] = await call_next(context)
            try:
                gateway.inventory_for(caller).check()
            except ConfigError as error:
                raise selection_error(error) from None
        return tools

    async def on_call_tool(self, context: MiddlewareContext[Any], call_next: CallNext[Any, ToolResult]) -> ToolResult:
        async with self._gateways.for_request() as (gateway, caller):
            try:
                return await call_next(context)
            except NotFoundError:
                call = Call(gateway, context.message.name, {}, caller)
                call.rejection, call.cause = {}, Cause.DENIED
                try:
                    with gateway.spans.start(call), refusing_with(ToolError):  # a route runs nothing
                        await FLAT.look_for(call)
                        call.denied = (await FLAT.follow(call)).tool  # the program itself has hidden it
                finally:
                    gateway.note_end(call)
                raise

    async def _with_instructions(self, greeting: Any) -> Any:
        if not isinstance(greeting, BaseModel):
            return greeting
        async with self._gateways.for_request() as (gateway, caller):
            with suppress(TimeoutError):
                await asyncio.wait_for(gateway.wait_for_catalogs_of(caller), _GREETING_SECONDS)
            parts = [getattr(greeting, "instructions", None), gateway.instructions(gateway.surface(caller))]
        return greeting.model_copy(update={"instructions": "\n\n".join(filter(None, parts)) or None})
