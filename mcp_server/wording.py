"""Phrases that messages and reports share."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

_HIDDEN = (
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"  # control codes but tab and newline, and surrogates
    r"\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f"
    r"\ufeff\uffa0\ufff0-\ufffb\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
    r"\ue000-\uf8ff\U000f0000-\U0010ffff]+"  # private use
)
"""A run of characters that a screen acts on or does not draw, though a model reads them."""
_ORDINARY = (
    r"(?<=[^\0-\x7f])(?:[\ufe0e\ufe0f]\u200d?|[\ufe00-\ufe02])"  # an emoji's or a symbol's form
    r"|(?<=[0-9#*])\ufe0f(?=\u20e3)"  # a keycap
    r"|(?<=[^\0-\u058f])[\u061c\u200c-\u200f]|[\u061c\u200c-\u200f](?=[^\0-\u058f])"  # a joiner or a direction mark
    r"|(?<=[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff])\u200b"  # a word's end in Thai, Lao, Burmese and Khmer
    r"|(?<=[\u1820-\u18aa])[\u180b-\u180f]"  # a Mongolian letter's form
    r"|(?<=[\u3400-\u9fff\U00020000-\U0003ffff])[\U000e0100-\U000e011f]"  # an ideograph's form
    r"|(?<=\U0001f3f4)\U000e0067\U000e0062"  # the flags of England, Scotland and Wales
    r"(?:\U000e0065\U000e006e\U000e0067|\U000e0073\U000e0063\U000e0074|\U000e0077\U000e006c\U000e0073)\U000e007f"
)
"""The runs that are part of a script's spelling or of an emoji."""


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
    return _spelled_out(text.replace("\r", ""), json.dumps)


def visible(text: str) -> str:
    """Untrusted text with its escape codes and invisible characters spelled out."""
    return _spelled_out(text.replace("\r\n", "\n"), ascii)


def _spelled_out(text: str, quoted: Callable[[str], str]) -> str:
    def spelling(run: re.Match[str]) -> str:
        ordinary = re.compile(_ORDINARY).match(text, run.start())
        if ordinary and ordinary.end() == run.end():
            return run[0]
        return quoted(run[0])[1:-1]

    return re.sub(_HIDDEN, spelling, text)


def diff_lines(before: Sequence[str], after: Sequence[str], context: int = 3) -> list[str]:
    """Each starts with `+`, `-` or a space. One with `…` stands for the lines between two changes."""
    from difflib import unified_diff

    lines = list(unified_diff(before, after, n=context))[3:]  # after the two headings and the first range
    return [" …" if line.startswith("@@") else line for line in lines]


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
