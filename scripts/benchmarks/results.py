"""What the cap and scripts cost in time, and that a client on the TypeScript SDK accepts a preview."""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import calling, in_turn, report, written
from benchmarks.outside import FOLDER
from benchmarks.task import CAP, SCRIPTS
from benchmarks.task_set import servers
from mcp_server.gateway.results.content import Content
from mcp_server.gateway.results.preview import preview_of
from mcp_server.gateway.results.reading import Excerpt, read
from tests.support.harness import text_of
from tests.support.results import text_result
from tests.support.upstreams import Fixtures
from tests.support.wire import ARIEL, serve

MIB = 1 << 20
SDK_CLIENT = """
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
const [path, command, ...args] = process.argv.slice(1);
const client = new Client({ name: "benchmark", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
const name = "filesystem_read_text_file";
const tool = (await client.listTools()).tools.find((tool) => tool.name === name);
const result = await client.callTool({ name, arguments: { path } });
const id = result._meta?.["ariel/result"].id;
const found = id && (await client.callTool({ name: "ariel_result", arguments: { id, grep: "needle", context: 0 } }));
console.log(JSON.stringify({ schema: "outputSchema" in tool, found: found?.content[0].text ?? null }));
await client.close();
"""
SAMPLES = {
    "text": ("", "%d INFO a request was served\n", "needle"),
    "JSON": ("[", '{"id":%d,"name":"row of the table","total":12.50},', '"needle"]'),
    "JSON with escapes": ("[", '{"id":%d,"name":"M\\u00fcller in K\\u00f6ln","total":12.50},', '"n\\u00e4del"]'),
    "a tree": ("- main:\n", "  - listitem [ref=e%d]:\n    - text: a row of the list\n", "needle"),
}
SHARED_PARTS = "x = [1]\nfor _ in range(40): x = [x, x]\n"
RUNAWAYS = {
    "an endless loop": "while True: pass",
    "a memory bomb": "x = []\nwhile True: x.append('a' * 99_999 + str(len(x)))",
    "a flood of prints": "while True: print('a' * 80)",
    "an answer that shares parts 40 deep": SHARED_PARTS + "x",
    "a print of that": SHARED_PARTS + "print(x)",
    "a call with that": SHARED_PARTS + "await call('fx_echo', text=x)",
}


def typescript_client(folder):
    """The SDK checks a result against the tool's `outputSchema`, which the filesystem server declares."""
    (shop := folder / "shop").mkdir()
    (shop / "big.log").write_text("hay\n" * 40_000 + "needle\n" + "hay\n" * 40_000)
    config = written(folder / "fs.json", {"mcpServers": {"filesystem": servers(shop)["filesystem"]}})
    ariel = [ARIEL, "serve", "--config", config, "--data-dir", folder / "data", "--no-memory"]
    seen = []
    for flags in ([], CAP):
        command = ["node", "--input-type=module", "--eval", SDK_CLIENT, shop / "big.log", *ariel, *flags]
        seen.append(json.loads(subprocess.check_output(command, cwd=FOLDER / "servers-npm", timeout=120)))
    accepted = seen == [{"schema": True, "found": None}, {"schema": False, "found": "40001:needle"}]
    print(f"{'ok    ' if accepted else 'MISSED'} a client on the TypeScript SDK accepts a preview, and reads on")
    return accepted


def over_stdio(fixtures, rounds):
    flags, small = fixtures.flags({"fx": fixtures.server()}), {"text": "a small result " * 10}
    with serve(*flags) as plain, serve(*flags, *CAP, *SCRIPTS, env={"ARIEL_SCRIPT_CPU_SECONDS": 2}) as capped:
        rivals = {"capped": calling(capped, "fx_echo", small), "plain": calling(plain, "fx_echo", small)}
        times = in_turn(rivals, rounds, 5)
        report("A small call, cap on / off", times["capped"], times["plain"], 1.05)
        script = in_turn({"script": calling(capped, "ariel_run", {"code": "await call('fx_echo', text='a')"})}, 10)
        report("A script of one call / that call", script["script"], times["capped"])
        for name, code in RUNAWAYS.items():
            started, waits = time.perf_counter(), []
            request = capped.begin("tools/call", {"name": "ariel_run", "arguments": {"code": code}})
            while not any(message.get("id") == request for message in capped.inbox):
                began = time.perf_counter()
                rivals["capped"]()
                waits.append(1000 * (time.perf_counter() - began))
            cause, waits = text_of(capped.finish(request)).splitlines(), sorted(waits)
            report(f"A small call during {name} / alone", waits[len(waits) // 2], times["capped"])
            ended = next(line for line in cause if "more" in line or "limit" in line)
            print(f"    slowest {waits[-1]:.0f} ms; ended after {time.perf_counter() - started:.2f} s: {ended}")


def sample(kind, size):
    start, row, end = SAMPLES[kind]
    return start + "".join(row % number for number in range(size // len(row % 100_000))) + end


async def preview_and_search(text, wanted="NEEDLE"):
    """Seconds in a worker thread, as the gateway runs it, and the longest that the event loop had to wait."""

    def work():
        content = Content.of(text_result(text))
        preview_of(content, 1000)
        assert read(content, Excerpt(grep=wanted), 5000).matches == 1

    started, longest = time.perf_counter(), 0
    task = asyncio.create_task(asyncio.to_thread(work))
    while not task.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - before)
    await task
    return time.perf_counter() - started, longest


def large_results(mib):
    asyncio.run(preview_and_search("needle"))  # loads the tokenizer
    for kind in SAMPLES:
        wanted = "NÄDEL" if "escapes" in kind else "NEEDLE"
        (tenth, _), (whole, stall) = (
            asyncio.run(preview_and_search(sample(kind, mib * MIB // part), wanted)) for part in (10, 1)
        )
        report(f"Preview and search {mib} MiB of {kind} / 10 x a tenth of it", 1000 * whole, 10_000 * tenth, 1.5)
        print(f"    the event loop waited at most {1000 * stall:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=300)
    parser.add_argument("--mib", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Fixtures(Path(name).resolve()) as fixtures:
        os.environ.update(XDG_CONFIG_HOME=name, ARIEL_SEMANTIC="0")
        accepted = typescript_client(fixtures.folder)
        over_stdio(fixtures, options.rounds)
    large_results(options.mib)
    sys.exit(0 if accepted else 1)


if __name__ == "__main__":
    main()
