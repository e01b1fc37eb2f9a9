"""Whether calls are traced: by the OTEL_ variables in a command, and by its tracer provider in another program."""

import os
import sys
from collections.abc import Callable, Mapping
from importlib import import_module

from mcp_server.config.environment import Environment, process_variables
from mcp_server.errors import ConfigError
from slots.common.extras import how_to_add

TYPE_CHECKING = False  # importing `typing` would slow the start
if TYPE_CHECKING:
    from mcp_server.tracing.export import Export
    from mcp_server.tracing.spans import CallTracer


def wanted_exporters(variables: Mapping[str, str]) -> list[str]:
    """An endpoint for all signals counts only if no exporter of metrics or logs shows that it is meant for those."""
    if _words(variables, "OTEL_SDK_DISABLED") == ["true"]:
        return []
    if _words(variables, "OTEL_TRACES_EXPORTER"):
        return _exporters(variables, "TRACES")
    if _words(variables, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        return ["otlp"]
    is_for_others = _exporters(variables, "METRICS") or _exporters(variables, "LOGS")
    if _words(variables, "OTEL_EXPORTER_OTLP_ENDPOINT") and not is_for_others:
        return ["otlp"]
    return []


def open_export(environment: Environment, warn: Callable[[str], None]) -> "Export | None":
    """None if the variables ask for no spans. It blocks, and raises ConfigError."""
    exporters = wanted_exporters(environment.variables)
    if not exporters:
        return None
    try:
        from mcp_server.tracing.export import Export

        return Export(exporters, environment, warn)
    except ImportError:
        raise ConfigError(
            "The OTEL_ variables ask for traces, which need the extra `otel`. "
            f"{how_to_add('otel')} Or set OTEL_TRACES_EXPORTER=none."
        ) from None
    except ConfigError:
        raise
    except Exception as error:  # its text may quote a credential
        raise ConfigError(
            f"OpenTelemetry refuses an OTEL_ variable ({type(error).__name__}). Check their numbers, URLs and files."
        ) from None


def start_export(environment: Environment, warn: Callable[[str], None]) -> "Export | None":
    """`open_export` for a process that serves whether it can trace or not."""
    try:
        return open_export(environment, warn)
    except ConfigError as problem:
        warn(f"No spans are sent. {problem}")
        return None


def programs_tracer() -> "CallTracer | None":
    """From the global tracer provider, if the program around Ariel has set one. Ariel never does."""
    api = sys.modules.get("opentelemetry.trace")
    if api is None or isinstance(api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider):
        return None
    from mcp_server.tracing.spans import CallTracer

    return CallTracer(api.get_tracer_provider())


def context_in(variables: Mapping[str, str]) -> dict[str, str]:
    """The trace context that a command is given in its variables, under the keys of `_meta`."""
    return {name.lower(): variables[name] for name in ("TRACEPARENT", "TRACESTATE", "BAGGAGE") if variables.get(name)}


def ignore_other_propagators() -> None:
    """The MCP SDK cannot be imported while OTEL_PROPAGATORS names one that is not installed. MCP uses W3C's anyway."""
    if os.environ.get("OTEL_PROPAGATORS"):
        with process_variables({"OTEL_PROPAGATORS": None}):
            import_module("opentelemetry.propagate")


def _exporters(variables: Mapping[str, str], signal: str) -> list[str]:
    return [name for name in _words(variables, f"OTEL_{signal}_EXPORTER") if name != "none"]


def _words(variables: Mapping[str, str], name: str) -> list[str]:
    return list(dict.fromkeys(variables.get(name, "").lower().replace(",", " ").split()))
