"""A dispatched call in memory, against the same tool called flat on a bare FastMCP server."""

import asyncio
from contextlib import AsyncExitStack

from fastmcp import Client, FastMCP
from fastmcp.server import create_proxy

from benchmarks.measuring import in_turn, report
from mcp_server.api import TierTransform, build_server
from mcp_server.gateway.listing.tokens import count_tokens
from mcp_server.messages import compact
from tests.support.shop import shop

ARGUMENTS = {"order_id": 7, "notes": ["urgent"]}
FLAT = ("crm_1", ARGUMENTS)
DISPATCHED = ("crm", {"action": "crm_1", "args": ARGUMENTS})


def tiered():
    server = shop()
    server.add_transform(TierTransform(meta=True))
    return server


def mounted():
    server = FastMCP("mall")
    server.mount(shop())
    return server


def measure(runner, stack, mode):
    servers = {
        "bare": (shop(), FLAT),
        "TierTransform": (tiered(), DISPATCHED),
        "build_server": (build_server({"shop": {"server": shop(), "tiers": "tags"}}, meta=True), DISPATCHED),
        "fastmcp's mount": (mounted(), FLAT),
        "fastmcp's proxy": (create_proxy(shop()), FLAT),
    }
    calls, tokens = {}, {}
    for name, (server, call) in servers.items():
        client = runner.run(stack.enter_async_context(Client(server, mode=mode)))
        tools = runner.run(client.list_tools())
        tokens[name] = count_tokens(compact([[tool.name, tool.description, tool.input_schema] for tool in tools]))
        calls[name] = lambda client=client, call=call: runner.run(timed(client, call))
    times = in_turn(calls, rounds=40, repeats=10)
    for name in ("TierTransform", "build_server"):
        report(f"{name}, {mode}: a call", times[name], times["bare"], 1.5)
        report(f"{name}, {mode}: the listing", tokens[name], tokens["bare"], unit="tok")
    for name in ("fastmcp's mount", "fastmcp's proxy"):
        report(f"{name}, {mode}: a flat call", times[name], times["bare"])


async def timed(client, call):
    clock = asyncio.get_running_loop().time
    started = clock()
    result = await client.call_tool(*call)
    seconds = clock() - started
    assert result.structured_content["tool"] == "crm_1"
    return seconds


def main():
    for mode in ("auto", "legacy"):
        with asyncio.Runner() as runner:
            stack = AsyncExitStack()
            measure(runner, stack, mode)
            runner.run(stack.aclose())


if __name__ == "__main__":
    main()
