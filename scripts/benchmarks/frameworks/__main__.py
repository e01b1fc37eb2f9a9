"""Run the examples of docs/guides/harnesses.md against a scripted model, and check that calls arrive.

It exits 1 on a miss.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.clients.home import Failure
from benchmarks.clients.programs import check_requirements, run_isolated
from benchmarks.frameworks.harness import Harness
from benchmarks.frameworks.programs import FRAMEWORKS, install
from benchmarks.frameworks.scenarios import IN_EVERY_MODE, SCENARIOS


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/bench frameworks", description=__doc__)
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--keep", type=Path, help="a new folder in which to keep the homes, logs and last requests")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def cases(arguments):
    for name in arguments.frameworks:
        modes = list(FRAMEWORKS[name].modes)
        for scenario in arguments.scenarios:
            for mode in modes if scenario in IN_EVERY_MODE else modes[:1]:
                yield name, mode, scenario


def run(arguments, folder, installed):
    """The number of misses. One case runs at a time, because some frameworks give a server only 5 s."""
    misses = 0
    for name, mode, scenario in cases(arguments):
        harness = Harness(name, folder / f"{name}-{mode}-{scenario}", installed)
        try:
            seen = SCENARIOS[scenario](harness, FRAMEWORKS[name].modes[mode])
        except Failure as failure:
            seen = f"MISSED {failure}"
            misses += 1
        print(f"{name:15}{mode:8}{scenario:9}{seen}", flush=True)
    return misses


def main():
    arguments = parse_arguments()
    check_requirements()
    installed = install(arguments.frameworks)
    if not arguments.isolated:
        run_isolated([*sys.argv[1:], "--isolated"], "benchmarks.frameworks")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        misses = run(arguments, Path(arguments.keep or scratch).resolve(), installed)
    sys.exit(1 if misses else 0)


if __name__ == "__main__":
    main()
