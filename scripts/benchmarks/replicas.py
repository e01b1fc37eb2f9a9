"""Two replicas on one PostgreSQL, written to by many keys while one replica is killed and the database crashes.

It exits 1 if an acknowledged write is lost, an owner sees another's record, an error is unclear, or a key does not
recover. Clients, replicas and database share this machine, so the rates are a floor.
"""

import argparse
import http.client
import json
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.support.databases import ThrowawayPostgres, postgres_programs
from tests.support.harness import text_of
from tests.support.web import Refused, Served

EVERYTHING = 1_000_000
OUTAGE_SECONDS = 2
READ_EVERY = 5


class Agent:
    """One key. It takes the replicas in turn, as a load balancer would, and drops one whose connection fails."""

    def __init__(self, owner, replicas):
        self.owner = owner
        key = replicas[0].key(owner)
        self.clients = [replica.client(key) for replica in replicas]
        self.survivor = self.clients[-1]
        self.acknowledged, self.foreign = set(), set()
        self.answered, self.failed = [], []

    def work(self, stop):
        number = 0
        while not stop.is_set():
            number += 1
            client, began = self.clients[number % len(self.clients)], time.monotonic()
            if problem := self._attempt(client, number):
                self.failed.append((time.monotonic(), problem))
                time.sleep(0.1)
            else:
                self.answered.append((began, time.monotonic()))

    def stored(self):
        return self._checked(self.survivor("memory_episode_list", limit=EVERYTHING))

    def _attempt(self, client, number):
        summary, reads = f"{self.owner} finished step {number}", number % READ_EVERY == 0
        try:
            if reads:
                result = client.call("memory_episode_list", {})
            else:
                result = client.call("memory_episode_save", {"summary": summary})
        except Refused as refused:
            clear = refused.status == 503 and "database is unavailable" in refused.text
            return "503, database unavailable" if clear else f"unclear: {refused}"
        except (OSError, EOFError, http.client.HTTPException) as error:
            if client is self.survivor:
                return f"unclear: {error!r}"
            self.clients.remove(client)
            return "connection to the killed replica"
        if result["isError"]:
            clear = "PostgreSQL at" in text_of(result)
            return "tool error, database unavailable" if clear else f"unclear: {text_of(result)}"
        if reads:
            self._checked(json.loads(text_of(result)))
        else:
            self.acknowledged.add(summary)
        return None

    def _checked(self, listing):
        summaries = {episode["summary"] for episode in listing["episodes"]}
        self.foreign |= {summary for summary in summaries if not summary.startswith(f"{self.owner} ")}
        return summaries


def disturb(database, doomed, seconds):
    """The course of the run. Returns its undisturbed phases, and when the database came back."""

    def phase():
        began = time.monotonic()
        time.sleep(seconds)
        return began, time.monotonic()

    time.sleep(1)  # connections open
    phases = {"two replicas": phase()}
    doomed.process.kill()
    phases["one killed"] = phase()
    database.stop()
    time.sleep(OUTAGE_SECONDS)
    database.start()
    phases["database restarted"] = phase()
    return phases, phases["database restarted"][0]


def report(agents, phases, back):
    """Print the figures, and return whether every promise held."""
    print(f"{'phase':<20}{'calls/s':>9}{'p50 ms':>9}{'p99 ms':>9}")
    calls = [call for agent in agents for call in agent.answered]
    for name, (start, end) in phases.items():
        times = sorted(1000 * (ended - began) for began, ended in calls if start <= ended < end) or [float("nan")]
        p50, p99 = times[len(times) // 2], times[len(times) * 99 // 100]
        print(f"{name:<20}{len(times) / (end - start):>9.0f}{p50:>9.0f}{p99:>9.0f}")

    lost = sum(len(agent.acknowledged - agent.stored()) for agent in agents)
    foreign = sum(len(agent.foreign) for agent in agents)
    errors = Counter(problem for agent in agents for _, problem in agent.failed)
    first_answers = [next((ended for began, ended in agent.answered if began >= back), None) for agent in agents]
    recovered = [answer - back for answer in first_answers if answer]
    print(f"\nacknowledged writes: {sum(len(agent.acknowledged) for agent in agents):,}; lost: {lost}")
    print(f"records seen by another owner: {foreign}")
    print(f"keys that recovered: {len(recovered)} of {len(agents)}, the last after {max(recovered, default=0):.2f} s")
    for problem, count in errors.most_common():
        print(f"errors: {count:>5}  {problem}")
    unclear = any(problem.startswith("unclear") for problem in errors)
    return not (lost or foreign or unclear) and len(recovered) == len(agents)


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench replicas", description=__doc__)
    parser.add_argument("--keys", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=10, help="length of each of the three phases")
    options = parser.parse_args()
    if postgres_programs() is None:
        sys.exit("This needs PostgreSQL's server programs (Debian: apt-get install postgresql) and the postgres extra.")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = stack.enter_context(ThrowawayPostgres(durable=True))
        settings = {"database_url": database.url, "expose": "agent", "max_limit": EVERYTHING, "rate_limit": 0}
        replicas = [stack.enter_context(Served(folder / name, **settings)) for name in ("doomed", "survivor")]
        agents = [Agent(f"agent-{number}", replicas) for number in range(options.keys)]
        stop = threading.Event()
        with ThreadPoolExecutor(len(agents)) as pool:
            working = [pool.submit(agent.work, stop) for agent in agents]
            try:
                phases, back = disturb(database, replicas[0], options.seconds)
            finally:
                stop.set()
        for work in working:
            work.result()
        print(f"{len(agents)} keys, one call at a time each, {READ_EVERY - 1} writes to a read\n")
        held = report(agents, phases, back)
    sys.exit(0 if held else 1)


if __name__ == "__main__":
    main()
