"""Keeping fastmcp's spans off the requests that a gateway answers.

They would stand beside Ariel's own, named for the dispatcher, and hold errors' texts and resources' URIs. Whatever the
program adds to the server keeps them.
"""

from collections.abc import Awaitable
from typing import Any

from fastmcp import FastMCP
from fastmcp.server.low_level import FastMCPServerMiddleware
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.telemetry import suppress_fastmcp_telemetry
from mcp.server import context as sdk
from opentelemetry.context import attach, detach, get_current
from opentelemetry.trace import get_current_span, set_span_in_context

from mcp_server.api.components import ListedTool
from mcp_server.api.provider import GatewayProvider
from mcp_server.server.sdk_adapter import Request, protocol_layers
from mcp_server.tracing.setup import programs_tracer

_METHODS = ("tools/call", "prompts/get", "resources/read")


def leave_spans_to_gateway(server: FastMCP[Any], provider: GatewayProvider) -> None:
    layers = protocol_layers(server)
    layers[:] = map(_without_request_span, layers)
    server.middleware.insert(0, _WithoutComponentSpans(provider))


def _without_request_span(layer: sdk.ServerMiddleware[Any]) -> sdk.ServerMiddleware[Any]:
    """fastmcp opens it before it knows whose request it is. Without it, the component's span takes its place."""

    async def without_span(ctx: Request, call_next: sdk.CallNext) -> sdk.HandlerResult:
        if ctx.method not in _METHODS or programs_tracer() is None:
            return await layer(ctx, call_next)
        unsuppressed = get_current()

        async def go_on(ctx: Request) -> sdk.HandlerResult:
            token = attach(set_span_in_context(get_current_span(), unsuppressed))
            try:
                return await call_next(ctx)
            finally:
                detach(token)

        with suppress_fastmcp_telemetry():
            return await layer(ctx, go_on)

    return without_span if isinstance(layer, FastMCPServerMiddleware) else layer


class _WithoutComponentSpans(Middleware):
    def __init__(self, provider: GatewayProvider) -> None:
        self._provider = provider

    async def on_call_tool(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        """The gateway also refuses a tool that no one has."""
        if programs_tracer() and context.fastmcp_context:
            tool = await context.fastmcp_context.fastmcp.get_tool(context.message.name)
            if tool is None or isinstance(tool, ListedTool):
                return await _suppressed(call_next(context))
        return await call_next(context)

    async def on_get_prompt(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        if programs_tracer() and await self._provider.get_prompt(context.message.name):
            return await _suppressed(call_next(context))
        return await call_next(context)

    async def on_read_resource(self, context: MiddlewareContext[Any], call_next: CallNext[Any, Any]) -> Any:
        if programs_tracer() and await self._provider.get_resource(str(context.message.uri)):
            return await _suppressed(call_next(context))
        return await call_next(context)


async def _suppressed(work: Awaitable[Any]) -> Any:
    with suppress_fastmcp_telemetry():
        return await work
