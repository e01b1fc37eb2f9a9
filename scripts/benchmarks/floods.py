"""What a server that floods its output, or never reads its input, costs the other clients of a background process."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import psutil

from benchmarks.measuring import calling, in_turn, report
from tests.support import unruly_server
from tests.support.fronts import Fronts
from tests.support.unruly_server import FLOODS
from tests.support.wire import Wire

CALLS = 300
LARGE = {"size": 30_000_000}
TRIVIAL = {"text": "hello"}
_BURST_SECONDS = 1


def fronts_in(folder):
    folder.mkdir()
    return Fronts(folder)


def floods(folder):
    """Two background processes take turns, and one of them has the flood. The machine's load falls on both."""
    with fronts_in(folder / "calm") as calm:
        calm.configure({"quiet": calm.server()})
        alone = calling(calm.join(), "quiet_echo", TRIVIAL)
        for transport, kind in FLOODS:
            with fronts_in(folder / f"{transport}-{kind}") as fronts:
                compare(f"{transport}, {kind}", beside_flood(fronts, transport, kind), alone, fronts.status()["pid"])


def beside_flood(fronts, transport, kind):
    fronts.configure({"loud": fronts.enter_context(unruly_server.entry(transport)), "quiet": fronts.server()})
    one, other = fronts.join(), fronts.join()
    other("quiet_echo", **TRIVIAL)
    one("loud_flood", kind=kind, seconds=120)
    return calling(other, "quiet_echo", TRIVIAL)


def compare(name, beside, alone, pid):
    """It reports a mean too, since a median would hide a few long waits."""
    process = psutil.Process(pid)
    time.sleep(_BURST_SECONDS)
    busy = process.cpu_percent(1)
    times = {beside: [], alone: []}
    for _ in range(CALLS):
        for run, taken in times.items():
            started = time.perf_counter()
            run()
            taken.append(1000 * (time.perf_counter() - started))
    for average in (median, mean):
        report(f"Beside a flood ({name}) / alone, {average.__name__}", average(times[beside]), average(times[alone]), 5)
    print(f"  The flood takes {busy:.0f}% of a core in Ariel", flush=True)


def large(folder):
    for transport in ("stdio", "http"):
        with fronts_in(folder / transport) as fronts:
            fronts.configure({"up": fronts.enter_context(unruly_server.entry(transport))})
            client = fronts.join(env={"ARIEL_SHARED": 0})
            piped = fronts.enter_context(unruly_server.entry("stdio"))
            direct = fronts.enter_context(Wire([piped["command"], *piped["args"]]))
            times = in_turn({"ariel": calling(client, "up_flood", LARGE), "direct": calling(direct, "flood", LARGE)}, 7)
        report(f"A result of 30 MB ({transport}) / no gateway, on stdio", times["ariel"], times["direct"])


def unread(folder):
    with Fronts(folder) as fronts:
        fronts.configure({"up": fronts.enter_context(unruly_server.entry("stdio")) | {"timeout": 0.2}})
        client = fronts.join(env={"ARIEL_SHARED": 0})
        client("up_stall", until=str(folder / "never"))
        sizes = []
        for count in (10, 50):
            for _ in range(count):
                assert "timed out" in client.error("up_flood", text="x" * 5_000_000)
            sizes.append(psutil.Process(client.process.pid).memory_info().rss / 2**20)
    report("Memory after 60 unread calls of 5 MB / after 10", sizes[1], sizes[0], 1.2, "MiB")


def main():
    parts = {part.__name__: part for part in (floods, large, unread)}
    parser = argparse.ArgumentParser("scripts/bench floods", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
