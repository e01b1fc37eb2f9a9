"""How the store's size and the time of a call grow with ten times the memory. Each ratio should be at most 1.5.

scripts/bench growth [--appends 50] [--records 1000] [--rounds 200] [--postgres]

Bytes are those of the SQLite file. Times are medians of calls through an in-process gateway, taken in turns on a small
and a large store, so that other load on the machine falls on both.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from slots.memory.records.pages import save_page
from slots.store.model import Type
from tests.support.databases import ThrowawayPostgres
from tests.support.harness import InProcess
from tests.support.stores import store_of

TARGET = 1.5
APPEND_BYTES = 300
APPENDS = {
    "think, to one page": lambda ariel, text: ariel("think", text=text, wiki_title="Log"),
    "project mapping": lambda ariel, text: ariel("project", action="mapping", name="p", path=text[:30], role=text[30:]),
    "project decision": lambda ariel, text: ariel("project", action="decision", name="p", decision=text),
    "memory_procedure use": lambda ariel, text: ariel("memory_procedure", action="use", name="p", learned=text),
}
_WORDS = [f"{first}{second}" for first in "ba ce di fo gu ha ki lo mu ne".split() for second in range(200)]  # noqa: SIM905


def sentence(chance: random.Random, length: int) -> str:
    return " ".join(chance.choices(_WORDS, k=length // 3))[:length].strip()


def file_bytes(ariel: InProcess) -> int:
    with store_of(ariel) as store:
        assert store.backend.clear_log()
    return (ariel.data_dir / "ariel.db").stat().st_size


def bytes_per_append(folder: Path, append, count: int) -> tuple[float, float]:
    """After `count` appends, and after ten times as many."""
    chance, found = random.Random(1), []
    with InProcess(expose="all", data_dir=folder) as ariel:
        ariel("memory_procedure", action="save", name="p", steps=["tag"])
        empty = file_bytes(ariel)
        for number in range(1, 10 * count + 1):
            append(ariel, sentence(chance, APPEND_BYTES))
            if number in (count, 10 * count):
                found.append((file_bytes(ariel) - empty) / number)
    return found[0], found[1]


def fill(ariel: InProcess, count: int) -> None:
    """`count` withheld facts of each fate in turn, as many visible ones and saved prompts, a tenth as many pages."""
    chance = random.Random(2)
    fates = [{"visibility": "private"}, {"visibility": "hidden"}, {"expires": 1.0}, {"deleted": 1.0}]
    with store_of(ariel) as store:
        with store.transaction("default", "benchmark", True, ariel.clock) as transaction:
            space = transaction.space("user")
            for number in range(count):
                space.add(
                    Type.FACT,
                    key=f"withheld {number}",
                    body=f"The note says {sentence(chance, 40)}",
                    **fates[number % 4],
                )
                space.add(Type.FACT, key=f"visible {number}", body=f"{sentence(chance, 60)} [[Page {number // 10}]]")
                space.add(Type.EPISODE, body=f"The prompt says {sentence(chance, 60)}", source="ariel hook")
                if number % 10 == 0:
                    save_page(space, f"Page {number // 10}", f"{sentence(chance, 600)} [[visible 1]]", "concept")
        with store.connection(writes=True) as connection:
            store.backend.after_bulk_load(connection)
    for _ in range(50):
        ariel("memory_hook", event="new_message", payload={"text": f"The note says {sentence(chance, 200)}"})


def timed_calls(chance: random.Random) -> dict[str, tuple[str, dict]]:
    message = {"text": f"The note says {sentence(chance, 200)}"}
    secret = {"key": f"secret {chance.random()}", "value": sentence(chance, 30)}
    return {
        "memory_hook new_message": ("memory_hook", {"event": "new_message", "payload": message}),
        "memory_hook memory_pressure": ("memory_hook", {"event": "memory_pressure"}),
        "memory_remember private": ("memory_remember", secret | {"visibility": "private"}),
        "memory_remember visible again": ("memory_remember", secret | {"visibility": "visible"}),
        "memory_context": ("memory_context", {}),
        "wake_up": ("wake_up", {}),
        "wiki_read": ("wiki_read", {"path": "Page 3"}),
    }


def milliseconds(ariel: InProcess, tool: str, arguments: dict) -> float:
    began = time.perf_counter()
    ariel(tool, **arguments)
    return 1000 * (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--appends", type=int, default=50, help="in the small store; 0 skips them")
    parser.add_argument("--records", type=int, default=1000, help="withheld ones in the small store; 0 skips the times")
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--postgres", action="store_true", help="time a throw-away PostgreSQL instead of SQLite")
    arguments = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("ARIEL_")]:
        del os.environ[name]
    missed = []

    def row(name: str, small: float, large: float, *, judged: bool = True) -> None:
        if judged and large > TARGET * small:
            missed.append(name)
        print(f"{name:<46}{small:>10.1f}{large:>10.1f}{large / small:>8.2f}", flush=True)

    print(f"{'':<46}{'small':>10}{'10 x':>10}{'ratio':>8}")
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ariel-growth-")))
        os.environ.update(XDG_CONFIG_HOME=str(root), ARIEL_SEMANTIC="0")
        for number, (name, append) in enumerate(APPENDS.items() if arguments.appends else ()):
            row(f"bytes per append: {name}", *bytes_per_append(root / str(number), append, arguments.appends))
        if arguments.records:
            postgres = stack.enter_context(ThrowawayPostgres()) if arguments.postgres else None
            stores = []
            for count in (arguments.records, 10 * arguments.records):
                place = {"data_dir": root / f"of {count}", "database_url": postgres and postgres.empty_database()}
                stores.append(stack.enter_context(InProcess(expose="all", **place)))
                fill(stores[-1], count)
            chance, times = random.Random(3), {}
            for _ in range(arguments.rounds):
                for name, call in timed_calls(chance).items():
                    times.setdefault(name, []).append([milliseconds(ariel, *call) for ariel in stores])
            for name, pairs in times.items():
                row(f"ms: {name}", *map(median, zip(*pairs, strict=True)))
            erasure = {"scope": "fuzzy", "key": "[[Page 7]]", "shadow_bin": False}
            row(
                "ms: one erasure by text (no target)",
                *(milliseconds(a, "forget", erasure) for a in stores),
                judged=False,
            )
    print(f"Over {TARGET}: {', '.join(missed)}." if missed else f"Every ratio is within {TARGET}.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
