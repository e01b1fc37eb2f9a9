"""What masking 100 stored secrets adds to a large result, to another caller meanwhile, and to a small call."""

import argparse
import json
import os
import random
import string
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from benchmarks.measuring import FLOOR, calling, in_turn, report, resident_mib, run_parts, spawning, written
from mcp_server.masking.known import RESULT
from mcp_server.masking.masks import Masks
from mcp_server.secret_store import SecretStore
from tests.support.wire import ARIEL, Wire

MIB = 1 << 20
_chance = random.Random(1)
_FORMS = ["ghp_{}", "sk-proj-{}", "{}", "https://hooks.example/{}?v=1"]
SECRETS = {
    f"key{number}": _FORMS[number % 4].format("".join(_chance.choices(string.ascii_letters + string.digits, k=36)))
    for number in range(90)
} | {f"uuid{number}": "-".join(_chance.randbytes(size).hex() for size in (4, 2, 2, 2, 6)) for number in range(10)}
READER = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    path = request.get("params", {}).get("arguments", {}).get("path")
    body = {"error": {"code": -32601, "message": "No"}}
    if request["method"] == "initialize":
        info = {"name": "reader", "version": "1"}
        body = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
    elif request["method"] == "tools/list":
        body = {"result": {"tools": [{"name": "read", "inputSchema": {"type": "object"}}]}}
    elif path:
        body = {"result": {"content": [{"type": "text", "text": open(path).read()}]}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"""


def source_text(size):
    """Ariel's own source, with one of the secrets in every 100 kB."""
    code = "".join(path.read_text() for path in sorted(Path(__file__).parents[2].glob("mcp_server/**/*.py")))
    code = (code * (size // len(code) + 1))[:size]
    values = list(SECRETS.values())
    pieces = [code[start : start + 100_000] for start in range(0, size, 100_000)]
    return "".join(f"{piece} {values[number % 100]} " for number, piece in enumerate(pieces))


def data_folders(folder):
    SecretStore(folder / "100", os.environ).set(SECRETS, in_file=True)
    return {"100": folder / "100", "none": folder / "none"}


def lines(folder, command, data, *flags):
    servers = {name: {"command": command[0], "args": command[1:]} for name in ("fx", "other")}
    config = written(folder / "servers.json", {"mcpServers": servers})
    return {
        "wrap": ("", [ARIEL, "wrap", "fx", "--data-dir", data, "--", *command]),
        "serve": ("fx_", [ARIEL, "serve", "--config", config, "--data-dir", data, "--no-memory", *flags]),
    }


def size(folder, options):
    masks = Masks(SECRETS.items())
    texts = {mib: source_text(mib * MIB) for mib in (1, 10)}
    rows = {mib: {"rows": [{"line": line} for line in text.splitlines()]} for mib, text in texts.items()}
    for title, values in (("one text", texts), ("many rows", rows)):
        assert SECRETS["key3"] not in json.dumps(masks.value(values[1], RESULT))
        times = in_turn({mib: partial(_cpu_seconds, masks, value) for mib, value in values.items()}, options.large)
        report(f"Masking's CPU time, {title}: 10 MiB / 1 MiB", times[10], times[1], 12)

    path = folder / "large.txt"
    path.write_text(texts[10])
    for way in ("wrap", "serve"):
        with ExitStack() as stack:
            rivals = {}
            for name, data in data_folders(folder).items():
                prefix, line = lines(folder, [sys.executable, "-c", READER], data, "--result-tokens", "0")[way]
                rivals[name] = calling(stack.enter_context(Wire(line)), f"{prefix}read", {"path": str(path)})
            times = in_turn(rivals, options.large)
        report(f"A 10 MiB result, {way}: 100 secrets / none", times["100"], times["none"])


def _cpu_seconds(masks, value):
    started = time.process_time()
    masks.value(value, RESULT)
    return time.process_time() - started


def others(folder, options):
    """Two clients of one background process. The first reads 10 MiB, and the second makes small calls until then."""
    large, small = folder / "large.txt", folder / "small.txt"
    large.write_text(source_text(10 * MIB))
    small.write_text("ok")
    times = {"100": [], "none": []}
    slowest = {"100": [], "none": []}
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(1))
        pairs = {}
        for name, data in data_folders(folder).items():
            _, line = lines(folder, [sys.executable, "-c", READER], data, "--result-tokens", "0", "--shared")["serve"]
            pairs[name] = [stack.enter_context(Wire(line, env={"ARIEL_SHARED_LINGER": 0})) for _ in range(2)]
            for wire, tool in zip(pairs[name], ("fx_read", "other_read"), strict=True):
                calling(wire, tool, {"path": str(small)})()
        for name, (first, second) in [*pairs.items()] * options.large:
            first.begin("tools/call", {"name": "fx_read", "arguments": {"path": str(large)}})
            reading, taken = threads.submit(first.process.stdout.readline), []
            while not reading.done():
                started = time.perf_counter()
                calling(second, "other_read", {"path": str(small)})()
                taken.append(1000 * (time.perf_counter() - started))
                time.sleep(0.002)
            assert len(reading.result()) > 10 * MIB and (SECRETS["key3"].encode() in reading.result()) == (
                name == "none"
            )
            times[name] += taken
            slowest[name].append(max(taken))
    title = "Another caller meanwhile, {}: 100 secrets / none"
    report(title.format("median"), median(times["100"]), median(times["none"]))
    report(title.format("p90"), *(quantiles(times[name], n=10)[-1] for name in times))
    report(title.format("slowest"), median(slowest["100"]), median(slowest["none"]))


def small(folder, options):
    """The floor is a plain FastMCP server."""
    folders = data_folders(folder)
    for way in ("wrap", "serve"):
        ways = {name: lines(folder, FLOOR, data)[way] for name, data in folders.items()}
        with ExitStack() as stack:
            wires = {name: stack.enter_context(Wire(line)) for name, (_, line) in ways.items()}
            tool = f"{ways['none'][0]}echo"
            times = in_turn(
                {name: calling(it, tool, {"text": "hello"}) for name, it in wires.items()}, options.rounds, 10
            )
            memory = {name: resident_mib(wire) for name, wire in wires.items()}
        report(f"A small call, {way}: 100 secrets / none", times["100"], times["none"])
        report(f"Memory, {way}: 100 secrets / none", memory["100"], memory["none"], unit="MiB")
        if way == "wrap":
            starts = in_turn({name: spawning(line) for name, (_, line) in ways.items()}, options.spawns)
            report("Start, wrap: 100 secrets in the file / none", starts["100"], starts["none"])


def main():
    parser = argparse.ArgumentParser("scripts/bench masking", description=__doc__)
    parser.add_argument("--large", type=int, default=9, help="rounds with a large result")
    parser.add_argument("--rounds", type=int, default=200, help="of 10 small calls each")
    parser.add_argument("--spawns", type=int, default=7)
    run_parts(parser, size, others, small)


if __name__ == "__main__":
    main()
