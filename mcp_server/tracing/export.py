"""Sending spans where the OTEL_ variables say. It needs the extra `otel`.

The provider is never the global one: fastmcp and the MCP SDK would then add spans of their own, with errors' texts.
"""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter, SpanExportResult

from mcp_server import __version__
from mcp_server.config.environment import Environment, process_variables
from mcp_server.errors import ConfigError
from mcp_server.tracing.spans import CallTracer
from mcp_server.wording import counted

_DEFAULTS = {"OTEL_BSP_SCHEDULE_DELAY": "1000"}
"""The SDK would hold spans for five seconds, and a client may kill its server at any time."""
_FILE_SUFFIXES = ("_CERTIFICATE", "_CLIENT_KEY")
_LAST_EXPORT_SECONDS = 1
_SECONDS_BETWEEN_WARNINGS = 600
_SDK_LOG = "opentelemetry"
_reading_variables = threading.Lock()


class Export:
    """A tracer whose spans leave in batches, from a thread. Whoever makes it closes it."""

    def __init__(self, exporters: list[str], environment: Environment, warn: Callable[[str], None]) -> None:
        """Raises ImportError, ConfigError, or what the SDK raises for a bad value."""
        log = logging.getLogger(_SDK_LOG)  # it has a line for each retry, and quotes a header that it cannot read
        log.propagate = False
        if not log.handlers:
            log.addHandler(logging.NullHandler())
        variables = _sdk_variables(environment)
        makers = [_exporter_maker(name, variables) for name in exporters]
        # The SDK reads only the process's variables, and in the background process each front has its own.
        with _reading_variables, process_variables(variables):
            # `Resource.create` may run a detector that adds the command line, which has the arguments of `ariel call`.
            resource = Resource({"service.name": "ariel", "service.version": __version__})
            provider = TracerProvider(resource=resource.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
            self._batchers = [_Batcher(_WatchedExporter(make(), warn), warn) for make in makers]
        for batcher in self._batchers:
            provider.add_span_processor(batcher)
        self.tracer = CallTracer(provider)

    def close(self) -> None:
        """Send what is left. It blocks for a second at most, and not at all once the collector has failed."""
        deadline = time.monotonic() + _LAST_EXPORT_SECONDS
        for batcher in self._batchers:
            batcher.close(deadline)


class _Complaints(logging.Handler):
    """Hears what the SDK logs in the thread that made it. An exporter tells of a failed attempt in no other way."""

    def __init__(self, hear: Callable[[logging.LogRecord], None]) -> None:
        super().__init__(logging.WARNING)
        self._hear, self._thread = hear, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._hear(record)


class _WatchedExporter(SpanExporter):
    """Counts the spans that arrive, and warns once when the collector starts to fail."""

    def __init__(self, exporter: SpanExporter, warn: Callable[[str], None]) -> None:
        self._exporter, self._warn = exporter, warn
        self.delivered = 0
        self.is_failing = False
        self._quiet_until = 0.0

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        log, complaints = logging.getLogger(_SDK_LOG), _Complaints(self._fail)
        log.addHandler(complaints)
        try:
            result = self._exporter.export(spans)
        finally:
            log.removeHandler(complaints)
        if result is SpanExportResult.SUCCESS:
            self.delivered += len(spans)
            self.is_failing = False
        return result

    def shutdown(self) -> None:
        self._exporter.shutdown()

    def _fail(self, complaint: logging.LogRecord) -> None:
        if not self.is_failing and time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_WARNINGS
            status = "".join(f" (HTTP {part})" for part in complaint.args or () if type(part) is int)
            self._warn(
                f"The trace collector takes no spans{status}. They may be lost, and calls are not affected. "
                "Check that it runs, and the endpoint, protocol and headers in the OTEL_EXPORTER_OTLP_ variables."
            )
        self.is_failing = True


class _Batcher(BatchSpanProcessor):
    """The SDK's own would wait half a minute for a collector at the end, and drop spans without a word."""

    def __init__(self, exporter: _WatchedExporter, warn: Callable[[str], None]) -> None:
        super().__init__(exporter)
        self._watched, self._warn = exporter, warn
        self._ended = 0

    def on_end(self, span: ReadableSpan) -> None:
        self._ended += 1
        super().on_end(span)

    def close(self, deadline: float) -> None:
        closing = threading.Thread(target=self.shutdown, daemon=True)
        closing.start()
        while closing.is_alive() and not self._watched.is_failing and time.monotonic() < deadline:
            closing.join(0.01)
        lost = self._ended - self._watched.delivered
        if lost > 0 and not self._watched.is_failing:
            self._warn(f"The trace collector did not take {counted(lost, 'span')} in time.")


def _sdk_variables(environment: Environment) -> dict[str, str]:
    variables = dict(_DEFAULTS)
    for name, value in environment.variables.items():
        if name.startswith("OTEL_") and value.strip():
            variables[name] = str(environment.absolute(value)) if name.endswith(_FILE_SUFFIXES) else value
    return variables


def _exporter_maker(name: str, variables: Mapping[str, str]) -> Callable[[], SpanExporter]:
    if name == "console":  # never stdout, which carries MCP
        return lambda: ConsoleSpanExporter(out=sys.stderr, formatter=lambda span: span.to_json(None) + os.linesep)
    if name != "otlp":
        raise ConfigError("Set OTEL_TRACES_EXPORTER to `otlp`, `console` or `none`.")
    variable = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
    if variable not in variables:
        variable = "OTEL_EXPORTER_OTLP_PROTOCOL"
    protocol = variables.get(variable, "http/protobuf").strip().lower()
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter

        return GrpcExporter
    if protocol in ("http/protobuf", "http/json"):  # the SDK writes no JSON, and one endpoint takes both
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter

        return HttpExporter
    raise ConfigError(f"Set {variable} to `http/protobuf` or `grpc`.")
