"""Kill a real server with SIGKILL at random moments, then check what it left.

scripts/bench crash [--rounds 200] [--seed 1] [--postgres]
"""

import argparse
import os
import random
import shutil
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from slots.store import upgrading
from slots.store.index.search import is_indexed, tokens_of
from slots.store.model import Scope
from tests.support.databases import ThrowawayPostgres
from tests.support.harness import InProcess
from tests.support.stores import opened, rows
from tests.support.wire import serve

FACTS = 200
SAMPLES = Path(__file__).parents[2] / "tests" / "formats"


def facts(count: int, value: str) -> dict[str, str]:
    return {f"key {number}": f"{value} {number}" for number in range(count)}


def remember(ariel, values: dict[str, str], **more) -> None:
    for key, value in values.items():
        ariel("memory_remember", key=key, value=value, **more)


class Scenario:
    """`prepare` runs once and leaves the starting state. `act` is what gets killed."""

    before: dict[str, str] = facts(FACTS, "old")
    after: dict[str, str] = facts(FACTS + 50, "new")

    def prepare(self, ariel) -> None:
        remember(ariel, self.before)

    def act(self, server, acknowledged: list) -> None:
        server(self.tool, **self.arguments)
        acknowledged.append(self.after)

    def allowed(self, acknowledged: list) -> list[dict[str, str]]:
        """The facts that the store may hold: the last acknowledged state, or the one that was in flight."""
        return acknowledged[-1:] or [self.before, self.after]


class Writes(Scenario):
    """A stream of corrections and new facts, each its own call."""

    before, after = facts(30, "old"), facts(60, "new")

    def act(self, server, acknowledged: list) -> None:
        for key, value in self.after.items():
            server("memory_remember", key=key, value=value)
            acknowledged.append(key)

    def allowed(self, acknowledged: list) -> list[dict[str, str]]:
        done = len(acknowledged)
        return [self.before | facts(count, "new") for count in (done, min(done + 1, len(self.after)))]


class Migration(Scenario):
    """The first write, which creates the store."""

    before, after = facts(0, ""), facts(1, "new")
    tool = "memory_remember"

    def prepare(self, ariel) -> None:
        self.arguments = {"key": "key 0", "value": "new 0"}


class Upgrade(Scenario):
    """The first call on a store of format 1, which backs it up and migrates it. SQLite only."""

    sample = SAMPLES / "1-projects" / "ariel.db"
    tool = "memory_stats"

    def prepare(self, ariel) -> None:
        self.arguments = {}
        with closing(sqlite3.connect(f"{self.sample.as_uri()}?immutable=1", uri=True)) as sample:
            held = sample.execute("SELECT key, body FROM records WHERE type = 'fact' AND layer = 'user'")
            self.before = self.after = dict(held)

    def check(self, ariel) -> None:
        assert len(ariel("project", action="recall", name="atlas")["decisions"]) == 2, "decisions were lost"
        assert ariel("memory_branch", action="read", name="trial")["facts"] == [], "a private value shows"


class Upgrade2(Upgrade):
    """The same from format 2."""

    sample = SAMPLES / "2" / "ariel.db"

    def check(self, ariel) -> None:
        assert len(ariel("project", action="recall", name="launch")["decisions"]) == 1, "decisions were lost"


class Import(Scenario):
    tool = "memory_data"

    def prepare(self, ariel) -> None:
        remember(ariel, self.before)
        remember(ariel, self.after, user_id="source")
        self.arguments = {"action": "import", "file_path": ariel(self.tool, action="export", user_id="source")["name"]}


class Restore(Scenario):
    tool = "memory_backup"
    before, after = Scenario.after, Scenario.before

    def prepare(self, ariel) -> None:
        remember(ariel, self.after)
        self.arguments = {"action": "restore", "backup_name": ariel(self.tool, action="now")["name"]}
        remember(ariel, self.before)


class Merge(Scenario):
    tool = "memory_branch"

    def prepare(self, ariel) -> None:
        remember(ariel, self.before)
        ariel(self.tool, action="create", name="fork")
        for key, value in self.after.items():
            ariel(self.tool, action="write", name="fork", key=key, value=value)
        self.arguments = {"action": "merge", "name": "fork"}


class Trial:
    """One scenario, run again and again from its starting state."""

    def __init__(self, scenario: Scenario, root: Path, postgres: ThrowawayPostgres | None) -> None:
        self.scenario, self.root, self.postgres = scenario, root, postgres
        self.starts_empty = isinstance(scenario, Migration | Upgrade)
        with InProcess(data_dir=root / "start", expose="all") as ariel:
            scenario.prepare(ariel)
            self.start = ariel("memory_backup", action="now")["name"]

    def run(self, delay: float | None) -> tuple[str, float]:
        """Kill after `delay` seconds, or at the end. Returns what the kill left, and how long the work ran."""
        folder = self.root / "round"
        shutil.rmtree(folder, ignore_errors=True)
        settings = {"data_dir": folder, "database_url": self.postgres and self.postgres.empty_database()}
        environment = {f"ARIEL_{name.upper()}": value for name, value in settings.items() if value}
        if isinstance(self.scenario, Upgrade):
            folder.mkdir()
            shutil.copyfile(self.scenario.sample, folder / "ariel.db")
        elif not self.starts_empty:
            shutil.copytree(self.root / "start", folder, ignore=shutil.ignore_patterns("ariel.db*"))
        acknowledged: list = []
        with serve("--expose", "all", env=environment) as server:
            if not self.starts_empty:
                server("memory_backup", action="restore", backup_name=self.start)
            killer = threading.Timer(delay or 0, server.process.kill)
            began = time.perf_counter()
            if delay is not None:
                killer.start()
            with suppress(EOFError, BrokenPipeError):
                self.scenario.act(server, acknowledged)
            seconds = time.perf_counter() - began
            killer.cancel()
            server.process.kill()
        return self._judge(settings, acknowledged), seconds

    def _judge(self, settings: dict, acknowledged: list) -> str:
        with opened(**settings) as store:
            # Taking the write lock waits for a commit that PostgreSQL is still finishing for the dead server.
            with store.backend.writing(None) as connection:
                was_migrated = upgrading.version_of(connection) == upgrading.CURRENT
            with store.transaction("default", "check", False, time.time) as transaction:
                connection, index = transaction.connection, store.backend.fulltext
                assert (problem := store.backend.integrity(connection)) is None, problem
                space = transaction.whole().in_layer("user")
                held = space.find("fact", scope=Scope.ANY)
                tokens = {fact.id: set(tokens_of("default", fact)) for fact in held if is_indexed(fact)}
                assert index.entries(connection, list(tokens)) == tokens, "the index disagrees with the facts"
                for fact in held:
                    assert space.history.find(record_id=fact.id)[0].after == fact.state(), "history disagrees"
                assert index.ids(connection) <= {row.id for row in rows(store)["records"]}, "the index has strays"
        values = {fact.key: fact.body for fact in held}
        assert values in self.scenario.allowed(acknowledged), "a write was lost or half done"
        with InProcess(expose="all", **settings) as ariel:
            ariel("memory_remember", key="afterwards", value="The store takes writes")
            for saved in ariel("memory_backup", action="list")["backups"]:
                if saved["name"].startswith("before-"):
                    ariel("memory_backup", action="restore", backup_name=saved["name"])
            if isinstance(self.scenario, Upgrade):
                self.scenario.check(ariel)
                return "committed" if was_migrated else "rolled back"
        if values == self.scenario.after:
            return "committed"
        return (
            "rolled back" if values == self.scenario.before and was_migrated != self.starts_empty else "between steps"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", help="one scenario, such as upgrade")
    parser.add_argument("--postgres", action="store_true", help="use a throw-away PostgreSQL instead of SQLite")
    arguments = parser.parse_args()
    chance, failures = random.Random(arguments.seed), 0
    scenarios = [
        Writes(),
        Migration(),
        Import(),
        Restore(),
        Merge(),
        *([] if arguments.postgres else [Upgrade(), Upgrade2()]),
    ]
    scenarios = [scenario for scenario in scenarios if arguments.only in (None, type(scenario).__name__.lower())]
    for name in [name for name in os.environ if name.startswith("ARIEL_")]:
        del os.environ[name]
    columns = ("rolled back", "between steps", "committed", "FAILED")
    print(f"{'killed during':<14}", *(f"{column:>14}" for column in columns))
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ariel-crash-")))
        os.environ.update(XDG_CONFIG_HOME=str(root), ARIEL_SEMANTIC="0")
        postgres = stack.enter_context(ThrowawayPostgres()) if arguments.postgres else None
        for place, scenario in enumerate(scenarios):
            name = type(scenario).__name__.lower()
            trial, outcomes = Trial(scenario, root / name, postgres), Counter()
            _, commit = trial.run(None)
            for number in range(place, arguments.rounds, len(scenarios)):
                # Half of the kills fall anywhere. The rest close in on the commit, where a fault would hide.
                delay = commit * (chance.uniform(0, 1) if number % 2 else chance.uniform(0.9, 1.05))
                try:
                    outcome, _ = trial.run(delay)
                except Exception as error:
                    outcome, failures = "FAILED", failures + 1
                    print(f"round {number}, {name}, killed after {delay:.3f} s: {error!r}", file=sys.stderr)
                outcomes[outcome] += 1
                if not number % 2:
                    commit *= 0.93 if outcome == "committed" else 1.07
            print(f"{name:<14}", *(f"{outcomes[column]:>14}" for column in columns), flush=True)
    print(f"{arguments.rounds} rounds, {failures} failed.")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
