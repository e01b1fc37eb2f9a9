"""The examples of docs/guides/harnesses.md."""

import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[3] / "docs" / "guides" / "harnesses.md"


def example(heading, language):
    """The first block of code in that language after the heading."""
    after = PAGE.read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    return re.search(rf"```{language}\n(.*?)```", after, re.DOTALL)[1]


def config():
    return example("Ariel in a harness", "toml")


def patient_config():
    return example("Slow servers", "toml") + config()


def with_defaults(code, *, but_timeouts=False):
    """Without the lines that have a comment, each of which changes a default."""
    spared = "(?!for the start)" if but_timeouts else ""
    return re.sub(rf".*, +(#|//) {spared}.*\n", "", code)


def edited(code, edits):
    for old, new in edits.items():
        if old not in code:
            raise ValueError(f"The example in {PAGE.name} no longer has `{old}`.")
        code = code.replace(old, new)
    return code
