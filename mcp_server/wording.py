"""Phrases that messages and reports share."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
"""Control codes but tab and newline, the marks that reorder or break a line, and halves of surrogate pairs."""


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def local_time(time: float, layout: str = "%Y-%m-%d %H:%M") -> str:
    moment = datetime.fromtimestamp(time, UTC)
    # The first and last day that a date can have may lie outside that range in another time zone.
    if 1 < moment.year < 9999:
        moment = moment.astimezone()
    return moment.strftime(layout)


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


def visible_json(text: str) -> str:
    """The same JSON, with its own escapes for what `visible` spells out."""
    return re.sub(UNSAFE, lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r", ""))


def visible(text: str) -> str:
    """Untrusted text with its escape codes spelled out."""
    return re.sub(UNSAFE, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def mebibytes(count: int | None) -> str:
    if count is None:
        return "-"
    return f"{count / 2**20:,.0f} MiB"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"


def short_path(path: str) -> str:
    """With `~` for the home folder."""
    from pathlib import Path

    if Path(path).is_relative_to(Path.home()):
        return str("~" / Path(path).relative_to(Path.home()))
    return path
