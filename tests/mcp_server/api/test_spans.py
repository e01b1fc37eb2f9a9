"""Spans of the Python API. A global tracer provider cannot be taken back, so the program runs in its own process."""

import json
import subprocess
import sys

from tests.support.collector import Collector
from tests.support.fixture_server import ECHO
from tests.support.upstreams import fixtures, tool  # noqa: F401

PROGRAM = """
import asyncio, contextlib, json, sys
from fastmcp import Client, FastMCP
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from mcp_server.api import TierTransform, build_server

server = build_server({"fx": json.loads(sys.argv[1])}, meta="1")
kept, provider, seen = InMemorySpanExporter(), TracerProvider(), {}
provider.add_span_processor(SimpleSpanProcessor(kept))

@server.tool
def own() -> int:
    return 1

async def step(label, work):
    kept.clear()
    answer = None
    with provider.get_tracer("program").start_as_current_span("step") as span, contextlib.suppress(Exception):
        answer = (await work).content[0].text
    spans = [it for it in kept.get_finished_spans() if it.kind.name != "CLIENT" and "/list" not in it.name]
    seen[label] = {"answer": answer, "spans": [json.loads(it.to_json()) for it in spans]}

async def main():
    async with Client(server) as client:
        await step("no provider", client.call_tool("fx_env"))
    trace.set_tracer_provider(provider)
    async with Client(server) as client:
        await step("dispatched", client.call_tool("fx", {"action": "env"}))
        await step("failed", client.call_tool("fx_fail"))
        await step("unknown", client.call_tool("cellar"))
        await step("own", client.call_tool("own"))
        await step("direct", server.call_tool("fx_env"))
        await step("resource", client.read_resource((await client.list_resources())[0].uri))
    shop = FastMCP("shop")
    shop.tool(lambda: 1, name="buy", tags={"orders"})
    shop.add_transform(TierTransform(meta="1"))
    async with Client(shop) as client:
        await step("transform", client.call_tool("orders", {"action": "buy"}))
    print(json.dumps(seen))

asyncio.run(main())
"""


def test_the_programs_provider_gets_one_span_for_each_call(fixtures, monkeypatch):  # noqa: F811
    entry = fixtures.server(tools=[ECHO, tool("env"), tool("fail")]).entry
    with Collector() as collector:
        for name, value in collector.variables.items():
            monkeypatch.setenv(name, value)
        done = subprocess.run([sys.executable, "-c", PROGRAM, json.dumps(entry)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert {label: [span["name"] for span in step["spans"][:-1]] for label, step in seen.items()} == {
        "no provider": [],
        "dispatched": ["tools/call fx_env"],
        "failed": ["tools/call fx_fail"],
        "unknown": ["tools/call"],
        "own": ["tools/call own"],
        "direct": ["tools/call fx_env"],
        "resource": [],
        "transform": ["tools/call buy"],
    }
    assert all(len({span["context"]["trace_id"] for span in step["spans"]}) == 1 for step in seen.values())
    for label in ("dispatched", "direct"):
        span_id = seen[label]["spans"][0]["context"]["span_id"].removeprefix("0x")
        assert span_id in json.loads(seen[label]["answer"])["meta"]["traceparent"]
    assert "quota" not in done.stdout and "cellar" not in done.stdout
    assert collector.spans == []
