"""Whether a model that knows only the default tool list keeps a project's memory current as its decisions change.

scripts/bench superseding DIR tools             the tool list, as a client gets it
scripts/bench superseding DIR next              the user's next message
scripts/bench superseding DIR call TOOL JSON    one tool call
scripts/bench superseding DIR check             the outcome; not for the model

DIR holds the trial's store. Give a fresh model the first three commands and nothing else.
"""

import argparse
import json
import os
import re
import sys
from pathlib import Path

from tests.support.harness import InProcess, text_of

STORY = [
    "We're starting project Lantern, a booking service. Keep these decisions for later sessions: the job queue runs on "
    "Redis, we deploy to Heroku, the API is REST, and the front end is written in Svelte.",
    "Today we fixed the flaky login test. Also, all times get stored in UTC. Please remember both.",
    "Change of plan for Lantern: background jobs move to RabbitMQ, because we need acknowledgements.",
    "Hosting has got too expensive. From now on Lantern deploys to Hetzner.",
    "One more turn on the queue: running a broker is too much for us, so jobs go into Postgres.",
]
CURRENT = ("Postgres", "Hetzner", "REST", "Svelte", "UTC")
OUTDATED = {"Redis": ("Postgres",), "RabbitMQ": ("Postgres",), "Heroku": ("Hetzner",)}
"""Each with what must stand beside it, on the same line, for the line to be about its replacement."""
DAYS_BETWEEN = 3


def check(ariel: InProcess) -> bool:
    text = ariel("wake_up")["markdown"]
    missing = [name for name in CURRENT if not re.search(name, text, re.IGNORECASE)]
    stale = [
        line
        for line in text.splitlines()
        for old, successors in OUTDATED.items()
        if old.lower() in line.lower() and not any(new.lower() in line.lower() for new in successors)
    ]
    print(text, f"\nCurrent decisions missing: {missing}\nLines with an outdated decision alone: {stale}")
    return not missing and not stale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("command", choices=["tools", "next", "call", "check"])
    parser.add_argument("tool", nargs="?")
    parser.add_argument("arguments", nargs="?", default="{}", type=json.loads)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    log = given.folder / "log.jsonl"
    entries = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    told = sum("user" in entry for entry in entries)

    def record(**entry: object) -> None:
        with log.open("a") as file:
            print(json.dumps(entry), file=file)

    if given.command == "next":
        if told < len(STORY):
            record(user=STORY[told])
        print(f"A new session. The user says: {STORY[told]}" if told < len(STORY) else "There are no more messages.")
        return
    os.environ.update(XDG_CONFIG_HOME=str(given.folder), ARIEL_SEMANTIC="0")
    with InProcess(data_dir=given.folder / "data", project="lantern") as ariel:  # whatever folder it is run in
        ariel.clock.advance(days=DAYS_BETWEEN * told, minutes=len(entries))
        if given.command == "tools":
            print(json.dumps(ariel.tools()))
        elif given.command == "call":
            answer = text_of(ariel.call(given.tool, given.arguments))
            record(tool=given.tool, arguments=given.arguments, answer=answer)
            print(answer)
        else:
            passed = check(ariel) and told == len(STORY)
            print(f"{'Passed' if passed else 'Failed'}, after {told} messages and {len(entries) - told} calls.")
            sys.exit(not passed)


if __name__ == "__main__":
    main()
