"""Phrases that messages and reports share."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def not_found(program: str, path: str | None) -> str:
    """Why a program could not be run, where the system says that there is no such file. `path` is its PATH."""
    import shutil

    if shutil.which(program, path=path):
        return f"'{program}' names an interpreter, on its first line, that was not found. Install it again"
    return f"'{program}' was not found. Install it, or give its full path"


def some_of(names: Sequence[str], most: int) -> str:
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"
