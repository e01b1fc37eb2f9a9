"""What tracing adds to a start, a call and an exit, with a collector that works, is closed or never answers."""

import argparse
import os
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.measuring import FLOOR, calling, in_turn, report, spawning, written
from tests.support.collector import Collector
from tests.support.wire import ARIEL, Wire

TRIVIAL = {"text": "hello"}


def collectors(stack):
    """The variables for each."""
    closed = stack.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    working, silent = stack.enter_context(Collector()), stack.enter_context(Collector(status=None))
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
    ways = {"working": working.variables, "closed": working.variables | endpoint, "silent": silent.variables}
    ways["closed gRPC"] = ways["closed"] | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    return {"off": {}} | {way: variables | {"OTEL_BSP_SCHEDULE_DELAY": 1000} for way, variables in ways.items()}


def leaving(line, tool, env):
    """A rival that reports the time to exit, right after a first call."""

    def run():
        with Wire(line, env=env) as wire:
            calling(wire, tool, TRIVIAL)()
            started = time.perf_counter()
        assert wire.process.returncode == 0, wire.stderr
        return time.perf_counter() - started

    return run


def measure(command, line, tool, ways, options):
    with ExitStack() as stack:
        wires = {way: stack.enter_context(Wire(line, env=env)) for way, env in ways.items()}
        calls = in_turn({way: calling(wire, tool, TRIVIAL) for way, wire in wires.items()}, options.rounds, 25)
    starts = in_turn({way: spawning(line, env=ways[way]) for way in ("off", "working")}, options.spawns)
    exits = in_turn({way: leaving(line, tool, env) for way, env in ways.items()}, options.spawns)
    for title, times in {"Spawn to first list": starts, "A call": calls, "Exit": exits}.items():
        for way in list(times)[1:]:
            report(f"{title}, {command}: {way} collector / off", times[way], times["off"])


def main():
    parser = argparse.ArgumentParser("scripts/bench tracing", description=__doc__)
    parser.add_argument("--spawns", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=40, help="of 25 calls each")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        os.environ.update(XDG_CONFIG_HOME=folder, XDG_DATA_HOME=folder)
        config = written(Path(folder, "one.json"), {"mcpServers": {"up": {"command": FLOOR[0], "args": FLOOR[1:]}}})
        ways = collectors(stack)
        measure("serve", [ARIEL, "serve", "--config", config, "--no-memory"], "up_echo", ways, options)
        measure("wrap", [ARIEL, "wrap", "up", "--", *FLOOR], "echo", ways, options)


if __name__ == "__main__":
    main()
