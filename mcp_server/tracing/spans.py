"""One span for each call, by OpenTelemetry's conventions for MCP. It holds names and kinds, and never a value."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

from opentelemetry.context import get_current
from opentelemetry.trace import Span, SpanKind, StatusCode, TracerProvider, set_span_in_context, use_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from mcp_server import __version__
from mcp_server.audit_log import UNKNOWN_TOOL, CallRecord
from mcp_server.messages import McpRequest, safe_message

_METHOD = "tools/call"
_LONGEST_TEXT = 128
_W3C = TraceContextTextMapPropagator()


class CallSpan:
    """The span of a call under way. It gets its name at the end, when the tool that was reached is known."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self.context: dict[str, str] = {}
        """The keys of `_meta` that make it the parent of a further request."""
        _W3C.inject(self.context, set_span_in_context(span))

    def as_current(self) -> AbstractContextManager[object]:
        return use_span(self._span, record_exception=False, set_status_on_exception=False)

    def end(self, call: CallRecord, error_code: object = None) -> None:
        """`error_code` is that of a JSON-RPC error."""
        span = self._span
        texts: dict[str, object] = {"ariel.call.id": call.id, "ariel.server": call.server}
        if call.tool != UNKNOWN_TOOL:
            span.update_name(f"{_METHOD} {_safe(call.tool)}")
            texts["gen_ai.tool.name"] = call.tool
        if call.route != "flat":
            texts["ariel.route"] = call.route
        if call.outcome != "ok":
            span.set_status(StatusCode.ERROR)
            texts["error.type"] = call.cause or call.outcome
        if isinstance(error_code, int):
            texts["rpc.response.status_code"] = error_code
        span.set_attributes(_attributes(texts))
        span.end()


class CallTracer:
    """Starts the spans of calls."""

    def __init__(self, provider: TracerProvider) -> None:
        self._tracer = provider.get_tracer("ariel", __version__)

    def start(self, meta: Mapping[str, object], request: McpRequest | None) -> CallSpan:
        """The parent is the one in `meta`, or else the current span. A call that no request carried is internal."""
        carrier = {name: value for name in _W3C.fields if isinstance(value := meta.get(name), str)}
        parent = _W3C.extract(carrier, get_current())
        texts: dict[str, object] = {"mcp.method.name": _METHOD, "gen_ai.operation.name": "execute_tool"}
        kind = SpanKind.INTERNAL
        if request:
            kind = SpanKind.SERVER
            texts["jsonrpc.request.id"] = request.id
            texts["mcp.protocol.version"] = request.revision
            texts["network.transport"] = request.transport
        return CallSpan(self._tracer.start_span(_METHOD, parent, kind, _attributes(texts)))


def _attributes(texts: Mapping[str, object]) -> dict[str, str]:
    return {name: _safe(value) for name, value in texts.items() if isinstance(value, str | int)}


def _safe(value: str | int) -> str:
    """A client or a server may have chosen it."""
    return safe_message(str(value)[: 8 * _LONGEST_TEXT])[:_LONGEST_TEXT]
