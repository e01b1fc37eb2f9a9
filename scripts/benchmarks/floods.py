"""What a server that floods its output, or never reads its input, costs the other clients of a background process."""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import mean

import psutil

from benchmarks.measuring import FLOOR, calling, in_turn, report
from tests.support import unruly_server
from tests.support.fronts import Fronts
from tests.support.unruly_server import BLOCKS
from tests.support.wire import Wire

ROUNDS, CALLS = 4, 60
LARGE = {"size": 30_000_000}
_BURST_SECONDS = 0.5


def mean_ms(run):
    """A mean, since a median would hide a few long waits."""
    times = []
    for _ in range(CALLS):
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return 1000 * mean(times)


def floods(folder):
    for transport in ("stdio", "http"):
        for kind in BLOCKS:
            if (transport, kind) != ("http", "stderr"):
                with Fronts(folder, f"{transport}-{kind}") as fronts:
                    flood(fronts, transport, kind)


def flood(fronts, transport, kind):

    loud = fronts.enter_context(unruly_server.entry(transport))
    fronts.configure({"loud": loud, "quiet": {"command": FLOOR[0], "args": FLOOR[1:]}})
    one, other = fronts.join(), fronts.join()
    echo = calling(other, "quiet_echo", {"text": "hello"})
    one("loud_seen")
    mean_ms(echo)
    alone = mean(mean_ms(echo) for _ in range(ROUNDS))
    one("loud_flood", kind=kind, seconds=120)
    time.sleep(_BURST_SECONDS)
    beside = mean(mean_ms(echo) for _ in range(ROUNDS))
    report(f"A call beside a flood ({transport}, {kind}) / alone", beside, alone, 5)


def large(folder):
    for transport in ("stdio", "http"):
        with Fronts(folder, transport) as fronts:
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
