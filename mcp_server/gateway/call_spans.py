"""A gateway's tracer while it runs, and the span around each of its calls."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import anyio

from mcp_server.config.environment import Environment
from mcp_server.gateway.call import Call
from mcp_server.tracing.setup import programs_tracer, start_export, wanted_exporters

if TYPE_CHECKING:
    from mcp_server.tracing.export import Export
    from mcp_server.tracing.spans import CallTracer

logger = logging.getLogger(__name__)
_NO_SPAN = nullcontext()


class CallSpans:
    """Traces a gateway's calls: with the program's own tracer provider if it has one, and else as it is told."""

    def __init__(self) -> None:
        self.tracer: CallTracer | None = None
        self._start_export: Callable[[], Export | None] | None = None

    def export_as_in(self, environment: Environment, warn: Callable[[str], None] = logger.warning) -> None:
        """For a command, before its gateway runs: follow these OTEL_ variables."""
        if wanted_exporters(environment.variables):
            context = copy_context()  # in the background process, it says which front gets a warning
            self._start_export = partial(start_export, environment, lambda text: context.copy().run(warn, text))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        given, export = self.tracer, None
        self.tracer = given or programs_tracer()
        if self._start_export and not self.tracer:
            export = await asyncio.to_thread(self._start_export)
            self.tracer = export.tracer if export else None
        try:
            yield
        finally:
            self.tracer = given
            if export:
                with anyio.CancelScope(shield=True):
                    await asyncio.to_thread(export.close)

    def start(self, call: Call) -> AbstractContextManager[object]:
        """Give the call its span, which is the current one inside the block. `Gateway.note_end` ends it."""
        if self.tracer is None:
            return _NO_SPAN
        caller = call.caller
        request = None if call.parent else caller.channel.mcp_request
        call.span = self.tracer.start(caller.channel.meta | caller.trace_context, request)
        call.caller = replace(caller, trace_context=caller.trace_context | call.span.context)
        return call.span.as_current()
