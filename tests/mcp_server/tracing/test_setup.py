import logging
import os

import pytest

from mcp_server.config.environment import Environment
from mcp_server.tracing.setup import start_export, wanted_exporters
from tests.support.collector import Collector

AT = "http://127.0.0.1:1"


def otel(**variables):
    return {f"OTEL_{name}": value for name, value in variables.items()}


@pytest.fixture(autouse=True)
def sdk_log_restored(monkeypatch):
    log = logging.getLogger("opentelemetry")
    monkeypatch.setattr(log, "propagate", True)
    monkeypatch.setattr(log, "handlers", [])


@pytest.mark.parametrize(
    ("variables", "wanted"),
    [
        (otel(), []),
        (otel(SERVICE_NAME="desk", EXPORTER_OTLP_ENDPOINT=" "), []),
        (otel(EXPORTER_OTLP_ENDPOINT=AT), ["otlp"]),
        (otel(EXPORTER_OTLP_ENDPOINT=AT, TRACES_EXPORTER="", METRICS_EXPORTER="none"), ["otlp"]),
        (otel(EXPORTER_OTLP_ENDPOINT=AT, LOGS_EXPORTER="otlp"), []),
        (otel(EXPORTER_OTLP_TRACES_ENDPOINT=AT, LOGS_EXPORTER="otlp"), ["otlp"]),
        (otel(TRACES_EXPORTER="OTLP, console,otlp", METRICS_EXPORTER="otlp"), ["otlp", "console"]),
        (otel(EXPORTER_OTLP_TRACES_ENDPOINT=AT, TRACES_EXPORTER="none"), []),
        (otel(TRACES_EXPORTER="otlp", SDK_DISABLED="True"), []),
        (otel(TRACES_EXPORTER="otlp", SDK_DISABLED="false"), ["otlp"]),
    ],
)
def test_which_variables_ask_for_spans(variables, wanted):
    assert wanted_exporters(variables) == wanted


@pytest.mark.parametrize(
    ("variables", "fix"),
    [
        (otel(TRACES_EXPORTER="zipkin"), "Set OTEL_TRACES_EXPORTER to"),
        (
            otel(EXPORTER_OTLP_PROTOCOL="grpc", EXPORTER_OTLP_TRACES_PROTOCOL="udp"),
            "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL",
        ),
        (otel(BSP_MAX_QUEUE_SIZE="-1"), "refuses an OTEL_ variable"),
    ],
)
def test_a_bad_variable_gets_one_warning_and_leaves_the_environment_as_it_was(variables, fix):
    before, warnings = dict(os.environ), []
    with Collector() as collector:
        assert start_export(Environment(collector.variables | variables), warnings.append) is None
    assert len(warnings) == 1 and fix in warnings[0]
    assert dict(os.environ) == before
