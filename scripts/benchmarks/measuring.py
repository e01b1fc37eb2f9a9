"""Timing rivals in turn, so that whatever else the machine does falls on all of them alike."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.outside import FOLDER, pip_install
from tests.support.wire import Wire

RIVALS = [sys.executable, str(Path(__file__).with_name("rivals.py"))]
FLOOR = [*RIVALS, "floor"]


def compressor():
    """The peer's command, in an environment of its own."""
    return pip_install(FOLDER / "compressor", ["mcp-compressor==0.38.2"]) / "mcp-compressor"


def in_turn(rivals, rounds, repeats=1):
    """Median milliseconds of each rival, a function. The first round only warms up."""
    times = {name: [] for name in rivals}
    for number in range(rounds + 1):
        for name, run in rivals.items():
            for _ in range(repeats):
                started = time.perf_counter()
                reported = run()
                if number:
                    times[name].append(reported if isinstance(reported, float) else time.perf_counter() - started)
    return {name: 1000 * median(seconds) for name, seconds in times.items()}


def spawning(command, **options):
    """A rival that reports the time from spawn to the first tool list, leaving out the time that it takes to stop."""

    def run():
        started = time.perf_counter()
        with Wire(command, **options) as server:
            assert server.tools()
            return time.perf_counter() - started

    return run


def calling(server, tool, arguments):
    """A rival that makes one call. `arguments` may be a function, for calls that must differ."""

    def run():
        result = server.call(tool, arguments() if callable(arguments) else arguments)
        assert not result.get("isError"), result

    return run


def resident_mib(server):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.process.pid)])) / 1024


def written(path, value):
    path.write_text(json.dumps(value))
    return path


def report(measure, ours, theirs, target=None, unit="ms"):
    ratio = ours / theirs
    verdict = "" if target is None else f"target {target:<5} {'met' if ratio <= target else 'MISSED'}"
    print(f"{measure:<58} {ours:>8.2f} / {theirs:>8.2f} {unit:<3} = {ratio:5.2f}  {verdict}", flush=True)


def run_parts(parser, *parts):
    """Run those that --only names, or all. Each gets a folder of its own, which is also Ariel's, and the options."""
    by_name = {part.__name__: part for part in parts}
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(XDG_CONFIG_HOME=folder, XDG_DATA_HOME=folder)
            by_name[name](Path(folder), options)
