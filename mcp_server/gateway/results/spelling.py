"""The ways in which JSON spells one text: with escapes or without, with spaces or without."""

import io
import json
import re
from array import array
from bisect import bisect_left, bisect_right
from functools import lru_cache

from mcp_server.messages import compact, valid_text

_ESCAPE = re.compile(
    r'\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|["\\/bfnrt])',
)
_SPACE_BY_PUNCTUATION = r"(?<=[\[\]{}:,])\s+|(?<!\s)\s++(?=[\[\]{}:,])"
_ESCAPE_OR_SPACE = re.compile(f"{_ESCAPE.pattern}|{_SPACE_BY_PUNCTUATION}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class Respelled:
    """A text with each match of a pattern rewritten, and the way between its offsets and the original's."""

    def __init__(self, original: str, pattern: re.Pattern[str] | None = None) -> None:
        """It blocks."""
        self.text = original
        self._own_ends, self._original_ends = array("q", [0]), array("q", [0])
        if pattern is None:
            return
        written = io.StringIO(newline="")
        own_end = original_end = 0
        for match in pattern.finditer(original):
            own_end += written.write(original[original_end : match.start()] + _meaning(match[0]))
            original_end = match.end()
            self._own_ends.append(own_end)
            self._original_ends.append(original_end)
        if original_end:
            self.text = written.getvalue() + original[original_end:]

    def original_offset(self, own: int) -> int:
        last = bisect_right(self._own_ends, own) - 1
        return self._original_ends[last] + own - self._own_ends[last]

    def own_offset(self, original: int) -> int:
        """That of the first character that starts at this offset of the original, or after it."""
        following = bisect_left(self._original_ends, original + 1)
        own = self._own_ends[following - 1] + original - self._original_ends[following - 1]
        if following < len(self._own_ends):
            return min(own, self._own_ends[following])
        return own


def unescaped(text: str) -> Respelled:
    """With the character that each escape stands for."""
    return Respelled(text, _ESCAPE)


def tightened(text: str) -> Respelled:
    """Unescaped, and without the white space around JSON's punctuation."""
    return Respelled(text, _ESCAPE_OR_SPACE)


def readable(text: str) -> str:
    """A part of JSON with only the escapes that it needs, as a preview writes it."""
    return valid_text(_ESCAPE.sub(lambda match: compact(_character(match[0]))[1:-1], text))


def without_surrogates(text: str, *, is_json: bool) -> str:
    """With U+FFFD for each half of a character. In JSON, that may be written as an escape."""
    if is_json and _ESCAPED_SURROGATE.search(text):
        text = _ESCAPE.sub(lambda match: "\ufffd" if _SURROGATE.match(_character(match[0])) else match[0], text)
    if text.isascii():
        return text
    return _SURROGATE.sub("\ufffd", text)


def _meaning(written: str) -> str:
    """Of an escape, its character. White space means nothing."""
    if written.isspace():
        return ""
    return _character(written)


@lru_cache(maxsize=4096)
def _character(escape: str) -> str:
    character: str = json.loads(f'"{escape}"')
    return character
