"""Spans from the installed command, as a real OTLP receiver gets them."""

import json
import re
import socket

import pytest

from mcp_server.audit_log import read_audit
from tests.support.collector import CONTEXT, PARENT, TRACE, Collector
from tests.support.fixture_server import ECHO, READS
from tests.support.harness import text_of
from tests.support.upstreams import tool
from tests.support.web import Served, eventually
from tests.support.wire import ARIEL, ERAS, LEGACY, MODERN, Wire, WireError, run
from tests.support.wrapping import leave, wrapping  # noqa: F401

PRIVATE = "cellar"
TOOLS = [ECHO, *(tool(name, annotations=READS) for name in ("env", "give", "fail", "hang"))]


@pytest.fixture
def collector():
    with Collector() as made:
        yield made


def call(wire, name, arguments=None, meta=CONTEXT):
    return wire.request("tools/call", {"name": name, "arguments": arguments or {}, "_meta": meta})


def context_seen(result):
    """The trace context that the fixture's tool `env` got."""
    meta = json.loads(text_of(result))["meta"] or {}
    return {name: meta[name] for name in CONTEXT if name in meta}


def warnings(stderr):
    return [line for line in stderr.splitlines() if "serving" not in line]


@pytest.mark.parametrize(("era", "shared"), [(LEGACY, 0), (MODERN, 1)])
def test_each_call_is_one_span_under_the_clients_and_the_server_gets_it(fronts, collector, era, shared):
    fronts.configure({"near": fronts.server(tools=TOOLS), "far": fronts.server("http", tools=TOOLS, era=MODERN)})
    wire = fronts.join("--meta", era=era, env=collector.variables | {"ARIEL_SHARED": shared})
    wire.tools()
    results = [call(wire, "near", {"action": "env"}), call(wire, "far", {"action": "env"}), call(wire, "near_env")]
    spans = collector.wait_for(3)
    leave(wire)

    assert [span.name for span in spans] == ["tools/call near_env", "tools/call far_env", "tools/call near_env"]
    assert {(span.trace, span.parent, span.kind, span.failed, span.service) for span in spans} == {
        (TRACE, PARENT, "SERVER", False, "ariel")
    }
    assert list(map(context_seen, results)) == [span.context for span in spans]
    lines = eventually(lambda: list(read_audit(fronts.data)))
    assert spans[1].attributes == {
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": era,
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "far_env",
        "jsonrpc.request.id": "4" if era == LEGACY else "3",
        "network.transport": "pipe",
        "ariel.route": "far",
        "ariel.server": "far",
        "ariel.call.id": lines[1].id,
    }


def test_a_failure_has_its_kind_and_no_span_has_a_value(fronts, collector):
    server = fronts.server(tools=TOOLS)
    fronts.configure({"fx": server.entry | {"env": {"TOKEN": "opensesame"}}})
    wire = fronts.join(env=collector.variables | {"ARIEL_SHARED": 0})
    call(wire, "think", {"text": f"The {PRIVATE} is dry"})
    assert PRIVATE in text_of(call(wire, "dream", {"query": PRIVATE}))
    call(wire, "fx_echo", {PRIVATE: PRIVATE})
    call(wire, "fx_give", {"result": {"isError": True, "content": [{"type": "text", "text": PRIVATE}]}})
    for name in ("fx_fail", PRIVATE):
        with pytest.raises(WireError):
            call(wire, name)
    wire.request("resources/read", {"uri": f"note://{PRIVATE}"})
    hanging = wire.begin("tools/call", {"name": "fx_hang"})
    eventually(lambda: server.calls("hang"))
    wire.send({"method": "notifications/cancelled", "params": {"requestId": hanging}})
    spans = collector.wait_for(7)
    leave(wire)

    codes = ("error.type", "rpc.response.status_code")
    assert [(span.name, span.failed, *map(span.attributes.get, codes)) for span in spans] == [
        ("tools/call think", False, None, None),
        ("tools/call dream", False, None, None),
        ("tools/call fx_echo", True, "arguments", None),
        ("tools/call fx_give", True, "tool_error", None),
        ("tools/call fx_fail", True, "server_error", "-32050"),
        ("tools/call", True, "unknown_tool", "-32602"),
        ("tools/call fx_hang", True, "cancelled", None),
    ]
    assert not re.search(rb"cellar|opensesame|quota|gold", collector.raw)


def test_a_scripts_calls_are_its_children_and_a_context_need_not_be_valid(fronts, collector):
    fronts.configure({"fx": fronts.server(tools=TOOLS)})
    wire = fronts.join("--scripts", "read", env=collector.variables | {"ARIEL_SHARED": 0})
    wire.tools()
    code = "[seen['meta']['traceparent'] for seen in (await call('fx_env'), await call('fx_env'))]"
    seen = json.loads(text_of(call(wire, "ariel_run", {"code": code})))
    *inner, script = collector.wait_for(3)
    assert (script.name, script.parent) == ("tools/call ariel_run", PARENT)
    assert [(span.name, span.parent, span.kind) for span in inner] == [("tools/call fx_env", script.id, "INTERNAL")] * 2
    assert seen == [span.context["traceparent"] for span in inner]

    unsampled = context_seen(call(wire, "fx_env", meta={"traceparent": f"00-{TRACE}-{PARENT}-00"}))
    assert re.fullmatch(rf"00-{TRACE}-\w+-00", unsampled["traceparent"])
    metas = [{}, {"traceparent": "nonsense"}, {"traceparent": [7]}, {"traceparent": None, "tracestate": 7}]
    results = [call(wire, "fx_env", meta=meta) for meta in metas]
    roots = collector.wait_for(7)[3:]
    assert [span.parent for span in roots] == [""] * 4 and len({span.trace for span in roots}) == 4
    assert all(span.id in context_seen(result)["traceparent"] for span, result in zip(roots, results, strict=True))
    assert warnings(wire.stderr) == []


def test_each_front_of_one_process_has_its_own_variables(fronts, collector):
    fronts.configure({"fx": fronts.server(tools=TOOLS)})
    with Collector("grpc") as other:
        untraced = fronts.join()
        named = {"OTEL_SERVICE_NAME": "desk", "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20one"}
        wires = [fronts.join(env=other.variables | named), fronts.join(env=collector.variables)]
        assert len(fronts.status()["clients"]) == 3
        assert context_seen(call(untraced, "fx_env")) == CONTEXT
        call(wires[0], "fx_echo", {"text": "hi"})
        call(wires[1], "fx_env")
        assert [(span.name, span.service) for span in other.wait_for(1)] == [("tools/call fx_echo", "desk")]
        assert [(span.name, span.service) for span in collector.wait_for(1)] == [("tools/call fx_env", "ariel")]
        assert other.headers[0]["authorization"] == "Bearer one" and "authorization" not in collector.headers[0]

        collector.status = 401
        call(wires[1], "fx_env")
        eventually(lambda: "(HTTP 401)" in wires[1].stderr)
        call(untraced, "fx_env")
        assert warnings(untraced.stderr) == warnings(wires[0].stderr) == []


def test_http_has_one_span_for_each_call_in_both_eras(tmp_path, collector, monkeypatch):
    for name, value in collector.variables.items():
        monkeypatch.setenv(name, value)
    with Served(tmp_path) as server:
        key = server.key()
        for era in ERAS:
            call(server.client(key, era), "dream", {"query": PRIVATE})
        spans = collector.wait_for(2)
    facts = ("network.transport", "mcp.protocol.version")
    assert [(span.name, span.parent, *map(span.attributes.get, facts)) for span in spans] == [
        ("tools/call dream", PARENT, "tcp", era) for era in ERAS
    ]
    assert key.encode() not in collector.raw


def test_the_command_call_sends_its_span_before_it_exits(collector):
    env = {
        "TRACEPARENT": CONTEXT["traceparent"],
        "OTEL_BSP_SCHEDULE_DELAY": 60_000,
        "OTEL_EXPERIMENTAL_RESOURCE_DETECTORS": "process",
    }
    done = run("call", "think", f"text=The {PRIVATE} is dry", env=collector.variables | env)
    assert done.returncode == 0, done.stderr
    assert [(span.name, span.parent) for span in collector.wait_for(1)] == [("tools/call think", PARENT)]
    assert PRIVATE.encode() not in collector.raw


def test_a_replay_has_a_span(fronts, collector):
    fronts.configure({"fx": fronts.server(tools=TOOLS).entry | {"record": True}})
    assert run("call", "fx_echo", "text=a", *fronts.place).returncode == 0
    (original,) = read_audit(fronts.data)
    done = run("log", "replay", original.id, *fronts.place, env=collector.variables)
    assert done.returncode == 0, done.stderr
    assert [span.name for span in collector.wait_for(1)] == ["tools/call fx_echo"]


@pytest.mark.parametrize(
    ("flags", "transport"), [([], "stdio"), ([], "http"), (["--share", "owner"], "stdio"), (["--meta"], "stdio")]
)
def test_a_wrapped_server_gets_the_context_of_its_calls_span(wrapping, collector, flags, transport):  # noqa: F811
    wire = wrapping.wrap(wrapping.server(transport, tools=TOOLS), *flags, env=collector.variables)
    wire.tools()
    results = [call(wire, "fx", {"action": "env"}) if "--meta" in flags else call(wire, "env")]
    results.append(call(wire, "env", meta={}))
    with pytest.raises(WireError):
        call(wire, "fail")
    wire.request("prompts/list")
    first, root, failed = collector.wait_for(3)
    leave(wire)

    assert [span.name for span in collector.spans] == ["tools/call env", "tools/call env", "tools/call fail"]
    assert (first.parent, root.parent, context_seen(results[0])) == (PARENT, "", first.context)
    assert root.id in context_seen(results[1])["traceparent"]
    assert (failed.failed, failed.attributes["rpc.response.status_code"]) == (True, "-32050")
    facts = ("ariel.call.id", "ariel.server", "jsonrpc.request.id", "mcp.protocol.version")
    assert list(map(first.attributes.get, facts)) == [wrapping.audit()[0].id, "fx", "3", LEGACY]


def test_variables_for_metrics_and_logs_trace_nothing_and_import_nothing(wrapping, collector):  # noqa: F811
    env = collector.variables | {
        "OTEL_METRICS_EXPORTER": "otlp",
        "PYTHONPROFILEIMPORTTIME": 1,
        "OTEL_PROPAGATORS": "b3",
    }
    relay = wrapping.wrap(wrapping.server(tools=TOOLS), env=env)
    served = wrapping.front({"fx": wrapping.server("http", tools=TOOLS)}, env=env).wire
    assert context_seen(call(relay, "env")) == context_seen(call(served, "fx_env")) == CONTEXT
    leave(relay)
    leave(served)
    assert "opentelemetry" not in relay.stderr and "mcp_server.wrap.relay" in relay.stderr
    assert "opentelemetry.sdk" not in served.stderr and "warning:" not in served.stderr + relay.stderr
    assert collector.spans == []


@pytest.mark.parametrize("fault", ["closed", "silent", "refusing"])
def test_a_dead_collector_holds_up_nothing_and_gets_one_warning(wrapping, fault):  # noqa: F811
    with Collector(status=None if fault == "silent" else 401) as collector, socket.socket() as not_listening:
        env = collector.variables | {"OTEL_EXPORTER_OTLP_TIMEOUT": 600, "OTEL_EXPORTER_OTLP_HEADERS": f"{PRIVATE}"}
        if fault == "closed":
            not_listening.bind(("127.0.0.1", 0))
            env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        wire = wrapping.wrap(wrapping.server(), env=env | {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": 2})
        for _ in range(20):
            wire("echo", text="hi")
        if fault == "refusing":
            eventually(lambda: len(collector.headers) >= 10)
        leave(wire)
    (warning,) = warnings(wire.stderr)
    assert wire.process.returncode == 0 and "trace collector" in warning and PRIVATE not in warning


def test_the_console_exporter_keeps_off_stdout(wrapping):  # noqa: F811
    with Wire(wrapping.line(wrapping.server()), env={"OTEL_TRACES_EXPORTER": "console"}) as wire:
        wire("echo", text="hi")
        eventually(lambda: wire.stderr.endswith("\n"))
        wire.tools()
    assert (json.loads(wire.stderr)["name"], wire.inbox) == ("tools/call echo", [])


def test_without_the_extra_there_is_one_message_and_the_context_still_passes(fronts, collector, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['opentelemetry.sdk'] = None\n")
    env = collector.variables | {"PYTHONPATH": tmp_path, "ARIEL_SEMANTIC": 0}
    fronts.configure({"fx": fronts.server(tools=TOOLS)})
    with Wire([ARIEL, "serve", *fronts.place], env=env) as wire:
        assert [context_seen(call(wire, "fx_env")) for _ in range(2)] == [CONTEXT] * 2
    (warning,) = warnings(wire.stderr)
    assert "'.[otel,postgres," in warning  # it keeps the extras that are there
    findings = json.loads(fronts.command("doctor", "--json", env=env).stdout)["findings"]
    assert [found["status"] for found in findings if "'.[otel," in found["detail"]] == ["note"]
