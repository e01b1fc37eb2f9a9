"""Reading text that a person saved, whichever editor they used."""

import math
import re
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
"""In order of preference. UTF-16 counts only with a BOM."""
_BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n|\r|\n")


class Decoded(NamedTuple):
    """A file's text, with what it takes to save it the same way again."""

    text: str
    """With `\\n` line ends, and no BOM."""
    encoding: str = "utf_8"
    bom: bool = False
    line_end: str = "\n"

    def encode(self, text: str) -> bytes:
        """Other text, saved the same way. Raises UnicodeEncodeError."""
        start = _BOM if self.bom else ""
        return (start + text.replace("\n", self.line_end)).encode(self.encoding)


def decode(raw: bytes) -> Decoded:
    """Raises ValueError if it is in none of the encodings."""
    from charset_normalizer import from_bytes  # 20 ms to import, and many runs read no file

    # No threshold: text that decodes is accepted, however unlike prose it looks.
    matches = from_bytes(raw, steps=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    if not matches:
        raise ValueError("it is not UTF-8, UTF-16 or Windows-1252")
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
    text = str(match)
    encoding = match.encoding
    if encoding == "utf_16":
        encoding = "utf_16_le" if raw[0] == 0xFF else "utf_16_be"
    line_end = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
    return Decoded(text.replace("\r\n", "\n").replace("\r", "\n"), encoding, match.bom, line_end)


def read_text(path: Path) -> str:
    """The file's text with `\\n` line ends: UTF-8, UTF-16 with a BOM, or else Windows-1252."""
    return decode(path.read_bytes()).text


def with_line_endings_of(original: str, edited: str) -> str:
    """Undo what an editor did to line ends. A line that stayed gets its own back, and any other the commonest."""
    old_ends, lines = _LINE_END.findall(original), _LINE_END.split(edited)
    counts = Counter(old_ends)
    ends = [max(counts, key=counts.__getitem__, default="\n")] * (len(lines) - 1)
    if len(counts) > 1:
        matcher = SequenceMatcher(None, _LINE_END.split(original)[:-1], lines[:-1])
        for old, new, size in matcher.get_matching_blocks():
            ends[new : new + size] = old_ends[old : old + size]
    for at in range(1, len(ends)):
        if ends[at - 1] == "\r" and not lines[at] and ends[at] == "\n":  # the two would read as one line end
            ends[at] = "\r\n"
    return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))
