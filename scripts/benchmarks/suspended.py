"""How long each user of a suspended background process waits, as a ratio to the 10 s that a client may be kept."""

import argparse
import json
import os
import signal
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.measuring import report, spawning
from benchmarks.sharing import TRIVIAL, Place
from mcp_server.reports.status import status_report
from tests.support.wire import Wire, run

ALLOWED_SECONDS = 10
AGENT = ["--expose", "agent"]


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def waits(place):
    files = place.private[2:]
    calling, leaving = (place.enter_context(Wire([*place.front, *AGENT])) for _ in range(2))
    os.kill(status_report(place.address).pid, signal.SIGSTOP)

    def call():
        assert calling.call("memory_compress", TRIVIAL)["isError"]

    def leave():
        leaving.process.stdin.close()
        assert leaving.process.wait() == 0

    def hook():
        event = json.dumps({"hook_event_name": "SessionStart"})
        assert "by itself" in run("hook", "codex", "--shared", *files, input=event, stdin=None).stderr

    return {
        "A new client's first list": spawning([*place.front, *AGENT])(),
        "A connected client's call fails": seconds_of(call),
        "A front exits after its input ends": seconds_of(leave),
        "A hook answers": seconds_of(hook),
        "ariel status": seconds_of(lambda: run("status", *files, check=True)),
        "ariel stop": seconds_of(lambda: run("stop", *files, check=True)),
    }


def main():
    parser = argparse.ArgumentParser("scripts/bench suspended", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = []
    for _ in range(parser.parse_args().rounds):
        with tempfile.TemporaryDirectory() as folder, Place(Path(folder), "suspended") as place:
            os.environ.update(XDG_CONFIG_HOME=folder, ARIEL_SEMANTIC="0")
            rounds.append(waits(place))
    for title in rounds[0]:
        report(f"{title} / {ALLOWED_SECONDS} s", median(each[title] for each in rounds), ALLOWED_SECONDS, 1, "s")


if __name__ == "__main__":
    main()
