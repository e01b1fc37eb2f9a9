"""What `--record` adds to a call, and what a long log adds to reading it, each as a ratio within one run."""

import argparse
import json
import os
import random
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import quantiles
from unittest.mock import patch

import psutil

from benchmarks.measuring import FLOOR, calling, in_turn, report, run_parts, written
from mcp_server.audit_log import FILE_NAME, CallRecord, new_call_id, read_audit
from mcp_server.audit_log.lines import line_of
from mcp_server.config import load_config
from mcp_server.reports.calls import CallFilter, call_report, calls_report, summary_report
from tests.support.upstreams import FixtureServer
from tests.support.wire import ARIEL, Wire, run

DAY = 86_400
FEW = 10_000


def calls(folder, options):
    """The floor is a plain FastMCP server. The bare one, on the standard library, answers ten times as fast."""
    bare = FixtureServer(Path(os.devnull)).entry
    for kind, command in (("floor", FLOOR), ("bare", [bare["command"], *bare["args"]])):
        config = written(folder / "servers.json", {"mcpServers": {"fx": {"command": command[0], "args": command[1:]}}})
        ways = {
            "serve": ("fx_echo", ["serve", "--config", config], []),
            "wrap": ("echo", ["wrap", "fx"], ["--", *command]),
        }
        for way, (tool, head, tail) in ways.items():
            data = folder / f"{kind}-{way}"
            with ExitStack() as stack:
                wires = {}
                for name, flags in (("off", []), ("on", ["--record"])):
                    wires[name] = stack.enter_context(Wire([ARIEL, *head, "--data-dir", data, *flags, *tail]))
                    wires[name].tools()
                rivals = {name: calling(wire, tool, _new_arguments) for name, wire in wires.items()}
                in_turn(rivals, 1)
                before = {name: _cpu_seconds(wire) for name, wire in wires.items()}
                times = in_turn(rivals, options.rounds, 10)
                time.sleep(1)  # for the writer's thread
                count = 10 * (options.rounds + 1)
                cpu = {name: 1000 * (_cpu_seconds(wire) - before[name]) / count for name, wire in wires.items()}
            assert sum(bool(call.record) for call in read_audit(data)) == count + 2
            report(f"A small call, {way}, {kind} server: --record / without", times["on"], times["off"], 1.1)
            report("The same, CPU time of Ariel and the server", cpu["on"], cpu["off"])


def delays(folder, _):
    """The slowest small calls while the writer masks a large one."""
    rows = ({"id": n, "url": f"https://shop.example/a/{n}", "note": "the password policy is fine"} for n in range(600))
    large = {"text": "\n".join(map(json.dumps, rows))}
    times = {"off": [], "on": []}
    with ExitStack() as stack:
        wires = {}
        for name, flags in (("off", []), ("on", ["--record"])):
            wires[name] = stack.enter_context(Wire([ARIEL, "wrap", "fx", "--data-dir", folder, *flags, "--", *FLOOR]))
            wires[name].tools()
        for name, wire in [*wires.items()] * 15:
            wire.call("echo", large)
            end = time.perf_counter() + 1
            while (started := time.perf_counter()) < end:
                wire.call("echo", _new_arguments())
                times[name].append(1000 * (time.perf_counter() - started))
                time.sleep(0.005)
    slowest = {name: quantiles(taken, n=100)[-1] for name, taken in times.items()}
    report("Small calls after 60 kB, wrap, p99: --record / without", slowest["on"], slowest["off"])


def reading(folder, options):
    logs = {"many": write_log(folder / "many", options.calls), "few": write_log(folder / "few", FEW)}
    configs = {name: load_config({"data_dir": str(folder / name)}) for name in logs}
    for title, first in (("A filter or `show`", _rare_page), ("The charts", summary_report)):
        started = time.perf_counter()
        first(configs["many"])
        print(f"{title}, the first time, which indexes {options.calls:,} calls: {time.perf_counter() - started:.1f} s")

    def compare(title, rival, rounds, target=2):
        times = in_turn({name: partial(rival, name) for name in logs}, rounds)
        report(title, times["many"], times["few"], target)

    def command(words, name):
        done = run("log", *(word.format(logs[name]) for word in words), "--data-dir", folder / name)
        assert done.returncode == 0 and "No call" not in done.stdout, done

    for line in ("", "--failed", "--user-id rare", "show {}"):
        compare(f"ariel log {line.format('OLD_ID')}", partial(command, line.split()), options.spawns)
    for title, seconds in (("the last day", DAY), ("the whole log", 0)):  # `scripts/bench page` has the whole screens
        wanted = CallFilter(since=seconds and time.time() - seconds)
        compare(f"The Calls screen's reports, {title}", lambda name, it=wanted: _screen(configs[name], it), 30, None)
    rare = replace(wanted, user_id="rare")
    compare("The same, for a rare owner", lambda name: _screen(configs[name], rare), 30, None)
    compare("One old call's report", lambda name: call_report(configs[name], logs[name]), 30, None)


def _new_arguments():
    return {"text": f"What changed in src/app.py since {random.getrandbits(32):x}?"}


def _cpu_seconds(wire):
    process = psutil.Process(wire.process.pid)
    return sum(sum(member.cpu_times()[:2]) for member in [process, *process.children(recursive=True)])


def _rare_page(config):
    assert calls_report(config, CallFilter(user_id="rare")).calls


def _screen(config, wanted):
    assert calls_report(config, wanted).calls and summary_report(config, wanted).calls


def write_log(data, count):
    """Thirty days of 60 tools, 3 owners, and 20 calls of a rare one. Gives the id of an early call."""
    chance, now = random.Random(1), time.time()
    tools = [(f"server{number % 6}", f"server{number % 6}_tool{number}") for number in range(60)]
    weights = [1 / rank for rank in range(1, 61)]
    moments = [now - 30 * DAY * (count - number) / count for number in range(count)]
    with patch("time.time", iter(moments).__next__):
        ids = [new_call_id() for _ in moments]
    data.mkdir()
    with (data / FILE_NAME).open("wb") as file:
        for number, (server, tool) in enumerate(chance.choices(tools, weights, k=count)):
            owner = "rare" if number % (count // 20) == 7 else chance.choice(["ann", "bob", "cy"])
            outcome = "error" if chance.random() < 0.03 else "ok"
            call = CallRecord(round(moments[number], 3), owner, tool, "flat", outcome, 12.5, 800, 200, 200, server)
            call = call._replace(id=ids[number], actor=owner, client="claude-code", project="atlas")
            file.write(line_of(call._asdict()))
    return ids[count // 100]


def main():
    parser = argparse.ArgumentParser("scripts/bench record", description=__doc__)
    parser.add_argument("--rounds", type=int, default=300, help="of 10 calls each")
    parser.add_argument("--spawns", type=int, default=7)
    parser.add_argument("--calls", type=int, default=1_000_000, help="in the long log; each takes 270 bytes")
    run_parts(parser, calls, delays, reading)


if __name__ == "__main__":
    main()
