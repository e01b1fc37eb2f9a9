"""Many clients call many servers, which are killed, stopped, flooding and reconfigured at random. It needs Linux."""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.measuring import report
from slots.common.atomic_write import write_atomically
from slots.options import MIB
from tests.support.fronts import Fronts
from tests.support.harness import text_of
from tests.support.wire import ERAS, WireError

SERVERS_EACH = 5
CALL_TIMEOUT = 5
FAULT_SECONDS, PAUSE_SECONDS = 2, 0.2
RECOVERY_SECONDS = CALL_TIMEOUT + 5
"""A server counts as healthy again this long after a fault, when its back-off and the calls that it held are over."""


class Soak:
    """Every third server is shared by all. The others have the default, an instance for each client that calls."""

    def __init__(self, fronts, options):
        self.fronts, self.random = fronts, random.Random(options.seed)
        self.entries = {}
        for number in range(options.servers):
            entry = fronts.server(era=ERAS[number % 2]).entry | {"timeout": CALL_TIMEOUT}
            self.entries[f"s{number}"] = entry | ({"share": "all"} if number % 3 == 0 else {})
        self.save()
        names = list(self.entries)
        self.clients = {}
        for number in range(options.clients):
            flags = ["--no-memory", *(["--meta"] if number % 4 == 0 else [])]
            wire = fronts.join(*flags, era=ERAS[number % 2])
            own = [names[(number * SERVERS_EACH + offset) % len(names)] for offset in range(SERVERS_EACH)]
            self.clients[wire] = own, "--meta" in flags
        self.background = psutil.Process(fronts.status()["pid"])
        self.unwell_until, self.faults, self.calls, self.failures = {}, Counter(), Counter(), []

    def save(self):
        write_atomically(self.fronts.config, self.fronts.toml(self.entries).encode())

    def call(self, wire, server):
        """Gives what went wrong, if anything did."""
        text, dispatched = f"{id(wire)}-{time.monotonic()}", self.clients[wire][1]
        try:
            if dispatched:
                result = wire.call(server, {"action": "echo", "args": {"text": text}})
            else:
                result = wire.call(f"{server}_echo", {"text": text})
        except WireError as error:
            return error.message
        finally:
            wire.inbox.clear()
        return None if text in text_of(result) and not result.get("isError") else text_of(result)

    def keep_calling(self, wire, end):
        chosen = random.Random(self.random.random())
        while time.monotonic() < end:
            server, began = chosen.choice(self.clients[wire][0]), time.monotonic()
            problem = self.call(wire, server)
            is_healthy = self.unwell_until.get(server, 0) < began
            self.calls[is_healthy] += 1
            if problem and is_healthy:
                self.failures.append(f"{server}: {problem}")
            time.sleep(PAUSE_SECONDS)

    def cause_a_fault(self):
        fault = self.random.choice(["killed", "stopped", "flooding", "reconfigured"])
        row = self.random.choice([row for row in self.fronts.status()["servers"] if row["pid"]])
        self.faults[fault] += 1
        if fault == "reconfigured":  # no call may fail for that
            self.entries[row["server"]]["env"] = {"EDIT": str(self.faults[fault])}
            self.save()
            return
        self.unwell_until[row["server"]] = time.monotonic() + FAULT_SECONDS + RECOVERY_SECONDS
        with suppress(psutil.NoSuchProcess, FileNotFoundError, subprocess.TimeoutExpired):
            process = psutil.Process(row["pid"])
            if fault == "flooding":
                with Path(f"/proc/{process.pid}/fd/1").open("wb") as output:
                    subprocess.run(["yes", "a line of noise"], stdout=output, timeout=FAULT_SECONDS)
            elif fault == "stopped":
                process.suspend()
                time.sleep(FAULT_SECONDS)
                process.send_signal(self.random.choice([signal.SIGCONT, signal.SIGKILL]))
            else:
                process.kill()

    def run(self, seconds):
        end = time.monotonic() + seconds
        with ThreadPoolExecutor(len(self.clients)) as threads:
            callers = [threads.submit(self.keep_calling, wire, end) for wire in self.clients]
            while time.monotonic() < end:
                time.sleep(1)
                self.cause_a_fault()
            for caller in callers:
                caller.result()

    def at_rest(self):
        """What the background process has, once every instance that a client uses is up and no other."""
        time.sleep(RECOVERY_SECONDS)
        for wire, (own, _) in self.clients.items():
            self.failures += filter(None, (self.call(wire, server) for server in own))
        time.sleep(2)
        used = {row["pid"] for row in self.fronts.status()["servers"] if row["pid"] and row["calls"]}
        children = self.background.children(recursive=True)
        memory = self.background.memory_info().rss / MIB
        return {"memory": memory, "files": self.background.num_fds(), "processes": len(children), "used": len(used)}


def main():
    parser = argparse.ArgumentParser("scripts/bench soak", description=__doc__)
    for name, default in {"clients": 30, "servers": 50, "minutes": 10, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Fronts(Path(folder)) as fronts:
        soak = Soak(fronts, options)
        soak.at_rest()
        soak.run(60)
        first = soak.at_rest()
        soak.run(60 * (options.minutes - 1))
        last = soak.at_rest()
        same_process = fronts.status()["pid"] == soak.background.pid
    print(
        f"Faults: {dict(soak.faults)}. Calls: {soak.calls[True]:,} to healthy servers, {soak.calls[False]:,} to others"
    )
    print(f"Failed calls to healthy servers: {len(soak.failures)}", *soak.failures[:10], sep="\n")
    report("Memory at the end / after the first minute", last["memory"], first["memory"], 1.1, "MiB")
    report("Open files", last["files"], first["files"], 1.1, "")
    report("Processes", last["processes"], first["processes"], 1.1, "")
    report("Processes at the end / instances that clients call", last["processes"], last["used"], None, "")
    sys.exit(bool(soak.failures) or not same_process)


if __name__ == "__main__":
    main()
