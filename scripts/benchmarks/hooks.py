"""`ariel hook`: how often its context is right, missing or needless on model-labelled prompts, and its time."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks.measuring import FLOOR, in_turn, report, spawning
from mcp_server.hooks.answer import answer
from tests.support.harness import InProcess
from tests.support.wire import ARIEL

LABELLED = tomllib.loads((Path(__file__).with_name("labelled") / "context.toml").read_text(encoding="utf-8"))


def event(prompt):
    return json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": prompt})


def fill(ariel):
    """Store the labelled memories. Returns their labels by id."""
    facts = LABELLED["facts"].items()
    labels = {ariel("memory_remember", key=key, value=value)["entry_id"]: key for key, value in facts}
    return labels | {ariel("think", text=text)["actions"][0]["id"]: key for key, text in LABELLED["episodes"].items()}


def outcome(wanted, given):
    if not wanted:
        return "needless" if given else "rightly silent"
    if wanted[0] not in given:
        return "missing"
    return "right" if set(given) <= set(wanted) else "right, with a needless one"


def quality(folder, labels, part, verbose):
    counts = Counter()
    # Read-only, so that no prompt is saved and changes the answers to later ones.
    with InProcess(data_dir=folder, read_only=True) as ariel:
        for prompt, wanted in LABELLED[part].items():
            reply = answer(ariel.gateway.config, ariel.gateway.services, "claude-code", event(prompt), "unused")
            assert not reply["stderr"], reply
            given = [labels[int(id)] for id in re.findall(r"(?:fact|episode) (\d+), ", reply["stdout"])]
            counts[found := outcome(wanted, given)] += 1
            if verbose and found not in ("right", "rightly silent"):
                print(f"  {found}: {prompt!r} got {given}")
    print(f"{part:<9}", "; ".join(f"{name} {count}" for name, count in sorted(counts.items())))


def speed(folder, rounds):
    def hook(*flags):
        def run():
            prompt = event("Which port does the staging database use?").encode()
            done = subprocess.run([ARIEL, "hook", "claude-code", *flags], input=prompt, capture_output=True, env=env)
            assert b"6432" in done.stdout, done

        return run

    def is_running():
        return json.loads(subprocess.check_output([ARIEL, "status", "--json"], env=env))["pid"]

    env = os.environ | {"ARIEL_DATA_DIR": folder, "ARIEL_SHARED_LINGER": "60"}
    try:
        hook("--shared")()
        assert any(is_running() or time.sleep(0.5) for _ in range(60)), "no background process started"
        times = in_turn({"shared": hook("--shared"), "private": hook(), "floor": spawning(FLOOR)}, rounds)
    finally:
        subprocess.run([ARIEL, "stop"], env=env, capture_output=True)
    report("Hook at a prompt, shared / bare fastmcp start", times["shared"], times["floor"], 0.1)
    report("Hook at a prompt, not shared / bare fastmcp start", times["private"], times["floor"])


def after_pastes(folder, rounds):
    """Prompts in a store that eight long pastes went into, against those in a store that had eight short ones."""

    def prompting(ariel, prompt):
        def run():
            reply = answer(ariel.gateway.config, ariel.gateway.services, "codex", event(prompt), os.urandom(8).hex())
            assert "6432" in reply["stdout"], reply

        return run

    asked = "Which port does the staging database use?"
    with InProcess(data_dir=f"{folder}/long") as long, InProcess(data_dir=f"{folder}/short") as short:
        for ariel, lines in ((long, 900_000 // 50), (short, 1)):
            ariel("think", text="The staging database uses port 6432", kind="rule")
            for paste in range(8):
                log = "".join(f"{paste} staging database outage, request {line:>14}\n" for line in range(lines))
                prompting(ariel, f"Remember that paste {paste} is of the staging database.\n\n{asked}\n{log}")()
        # Few rounds, since 50 more messages would push the pastes out.
        times = in_turn({"long": prompting(long, asked), "short": prompting(short, asked)}, min(rounds, 30))
    report("A prompt after eight pastes of 900 KB / after short ones", times["long"], times["short"], 1.2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="timed runs of each; 0 leaves the timing out")
    parser.add_argument("--tuning-only", action="store_true", help="leave the held-out prompts alone; list mistakes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with InProcess(data_dir=folder, expose="all") as ariel:
            labels = fill(ariel)
        for part in ["tuning"] if options.tuning_only else ["tuning", "held_out"]:
            quality(folder, labels, part, options.tuning_only)
        if options.rounds:
            speed(folder, options.rounds)
            after_pastes(folder, options.rounds)


if __name__ == "__main__":
    main()
