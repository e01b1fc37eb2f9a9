"""Prometheus metrics. No label holds an owner, a key or anything else that a caller chooses."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.exposition import choose_encoder
from starlette.responses import Response

from mcp_server.assembly import AssembledGateway
from mcp_server.audit_log import CallRecord

MAX_TOOL_LABELS = 500
_OTHER_TOOLS = "(other)"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120)


class Metrics:
    """Counts calls and responses, and answers `/metrics`."""

    def __init__(self, gateway: AssembledGateway, sessions: Callable[[], int], streams: Callable[[], int]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._gateway = gateway
        self._tools: set[str] = set()
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._calls = Counter("ariel_calls", "Tool calls.", ["tool", "route", "outcome"], registry=registry)
        self._seconds = Histogram(
            "ariel_call_duration_seconds", "Time of a tool call.", ["tool"], buckets=_SECONDS, registry=registry
        )
        self._bytes = Counter("ariel_result_bytes", "Size of tool results.", ["tool"], registry=registry)
        self._responses = Counter("ariel_http_responses", "Finished HTTP responses.", ["status"], registry=registry)
        self._down = Gauge("ariel_upstream_down", "1 for an upstream that is down.", ["tier"], registry=registry)
        Gauge("ariel_calls_running", "Tool calls under way.", registry=registry).set_function(lambda: gateway.busy)
        Gauge("ariel_sessions", "Open sessions of older clients.", registry=registry).set_function(sessions)
        Gauge("ariel_streams", "Open notification streams.", registry=registry).set_function(streams)
        rejections = Counter("ariel_config_reloads_rejected", "Reloads that kept the old config.", registry=registry)
        gateway.on_rejected_reload.append(rejections.inc)
        rejected = Gauge("ariel_config_last_reload_rejected", "1 if the last reload was rejected.", registry=registry)
        rejected.set_function(lambda: gateway.rejection is not None)
        logins = gateway.own_logins
        unreadable = Gauge("ariel_logins_unreadable", "1 if people's logins have another key.", registry=registry)
        unreadable.set_function(lambda: bool(logins and logins.vault.has_other_key))

    def count_call(self, call: CallRecord) -> None:
        if len(self._tools) < MAX_TOOL_LABELS:
            self._tools.add(call.tool)
        tool = call.tool if call.tool in self._tools else _OTHER_TOOLS
        self._calls.labels(tool, call.route, call.outcome).inc()
        self._seconds.labels(tool).observe(call.duration_ms / 1000)
        self._bytes.labels(tool).inc(call.result_bytes)

    def count_response(self, status: int) -> None:
        self._responses.labels(status).inc()

    def response(self, accept: str) -> Response:
        inventory = self._gateway.inventory
        self._down.clear()  # a reload may have removed a server
        for tier in inventory.catalog.tiers:
            health = inventory.health(tier)
            if health is not None:
                self._down.labels(tier).set(health == "down")
        encode, content_type = choose_encoder(accept)
        return Response(encode(self._registry), headers={"Content-Type": content_type})
