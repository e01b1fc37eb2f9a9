"""One key's trivial read over HTTP: alone, and beside another key's 16 heavy calls or blocked writes.

It exits 1 if the median read beside them takes over 10 times as long as alone, and also over 100 ms.
"""

import argparse
import sqlite3
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from statistics import median

from tests.support.web import Served, eventually

HEAVY_CALLS = 16
MAX_RATIO, MAX_MS = 10, 100
LOG = "".join(f"12:00:01 INFO request {number} took {number % 97} ms\n" for number in range(20_000))


def read_times(client, reads):
    times = []
    for _ in range(reads):
        started = time.perf_counter()
        assert client("memory_episode_list", limit=1)
        times.append(1000 * (time.perf_counter() - started))
        time.sleep(0.02)
    return times


@contextmanager
def repeating(server, key, tool, arguments):
    """Keep HEAVY_CALLS calls of one key under way. Gives a function that waits until they are."""
    stop, operator = threading.Event(), server.key("ops", operator=True)

    def repeat():
        client = server.client(key)
        while not stop.is_set():
            client(tool, **arguments)

    with ThreadPoolExecutor(HEAVY_CALLS) as pool:
        callers = [pool.submit(repeat) for _ in range(HEAVY_CALLS)]
        try:
            yield lambda: eventually(lambda: server.metric(operator, "ariel_calls_running") >= HEAVY_CALLS - 2)
        finally:
            stop.set()
    for caller in callers:
        caller.result()


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench fairness", description=__doc__)
    parser.add_argument("--records", type=int, default=5000, help="how many the busy key owns")
    parser.add_argument("--reads", type=int, default=50)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Served(folder, expose="operator", rate_limit=0) as server:
        busy, quiet = server.key("busy"), server.client(server.key("quiet"))
        writer = server.client(busy)
        for number in range(given.records):
            writer("memory_episode_save", summary=f"Deployed build {number} to region {number % 13} after review")
        quiet("memory_episode_save", summary="The one record")
        read_times(quiet, 5)
        alone, beside = median(read_times(quiet, given.reads)), {}
        for tool, arguments in {"memory_diagnose": {}, "memory_compress": {"text": LOG}}.items():
            with repeating(server, busy, tool, arguments) as wait_until_busy:
                wait_until_busy()
                beside[tool] = read_times(quiet, given.reads)
        with (
            repeating(server, busy, "memory_episode_save", {"summary": "Waiting"}) as wait_until_busy,
            closing(sqlite3.connect(server.settings["data_dir"] / "ariel.db", timeout=60)) as other_process,
        ):
            other_process.execute("BEGIN IMMEDIATE")
            wait_until_busy()
            beside["blocked writes"] = read_times(quiet, given.reads)
    print(f"alone: median {alone:.1f} ms. Target: at most {MAX_RATIO} x that, or {MAX_MS} ms")
    missed = False
    for load, times in beside.items():
        met = median(times) <= max(MAX_RATIO * alone, MAX_MS)
        figures = f"median {median(times):6.1f} ms = {median(times) / alone:4.1f} x, slowest {max(times):6.1f} ms"
        print(f"beside {HEAVY_CALLS} {load:16} {figures}  {'met' if met else 'MISSED'}")
        missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
