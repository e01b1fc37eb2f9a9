"""Finding many values in a text, also escaped for JSON or a URL, in a time that is in proportion to the text."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, groupby, islice

STEP = 1 << 15
"""Characters that are searched at once. No other thread runs meanwhile."""
_BLOCK = 8
_LONGEST_ANCHOR, _SHORTEST_INDEXED = 64, 2 * _BLOCK - 1
_WORTH_AN_INDEX = 16
_LONGEST_SPELLING = 40
"""Of one character: four bytes that are percent-encoded twice, or a surrogate pair after many backslashes."""
_PLAIN_RUN = re.compile(r"[A-Za-z0-9]+")
_SHORT_ESCAPES = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", '"': '"', "'": "'", "/": "/"}
_BACKSLASHES = r"\\{1,7}"
"""As many as three levels of JSON put before an escape."""
_WORD_START = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4}))"
_WORD_END = r"(?![A-Za-z0-9_])"


class Sought:
    """One value to find. Encoders leave ASCII letters and digits alone, so every spelling of it has its `anchor`."""

    def __init__(self, value: str, name: str, *, whole_word: bool = False) -> None:
        self.name, self._value, self._whole_word = name, value, whole_word
        self.anchor = max(_PLAIN_RUN.findall(value), key=len, default="")[-_LONGEST_ANCHOR:]
        self.reach = _LONGEST_SPELLING * len(value)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        spelled = "".join(_spellings_of(character, len(list(run))) for character, run in groupby(self._value))
        if self._whole_word:
            return re.compile(_WORD_START + spelled + _WORD_END)
        return re.compile(spelled)


class Finder:
    """Looks for the anchors first, which is quick, and for a value's spellings only near its anchor."""

    def __init__(self, sought: Iterable[Sought]) -> None:
        self._unindexed = list(sought)
        self._by_block: dict[int, list[Sought]] = {}
        indexable = [it for it in self._unindexed if len(it.anchor) >= _SHORTEST_INDEXED]
        if len(indexable) >= _WORTH_AN_INDEX:
            self._unindexed = [it for it in self._unindexed if len(it.anchor) < _SHORTEST_INDEXED]
            for it in indexable:
                self._index(it)

    def places(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and name of each find. They come in no order, and may overlap or repeat."""
        for start in range(0, len(text), STEP):
            for it in self._anchored_in(text[start : start + STEP + _LONGEST_ANCHOR]):
                end = start + STEP + it.reach
                for found in it.pattern.finditer(text, max(start - it.reach, 0), end):
                    if found.end() < end:  # the text goes on there, so the next step decides
                        yield found.start(), found.end(), it.name

    def holders(self, texts: Iterable[str]) -> set[str]:
        """Those that hold a value. Short texts are searched together, with a NUL between them, which no value has."""
        found: set[str] = set()
        for batch in _batches(texts):
            most = 1 if len(batch) == 1 else None
            starts = [start for start, _, _ in islice(self.places("\0".join(batch)), most)]
            if starts:
                ends = list(accumulate(len(text) + 1 for text in batch))
                found.update(batch[bisect(ends, start)] for start in starts)
        return found

    def _index(self, sought: Sought) -> None:
        """Wherever 15 bytes stand, one of their 8 blocks starts at a multiple of 8."""
        tail = sought.anchor[-_SHORTEST_INDEXED:].encode()
        for start in range(_BLOCK):
            block = memoryview(tail[start : start + _BLOCK]).cast("Q")[0]
            self._by_block.setdefault(block, []).append(sought)

    def _anchored_in(self, piece: str) -> list[Sought]:
        candidates = self._unindexed
        if self._by_block:
            raw = piece.encode("ascii", "replace")
            blocks = memoryview(raw)[: len(raw) - len(raw) % _BLOCK].cast("Q")
            hit = {it for block in self._by_block.keys() & blocks for it in self._by_block[block]}
            candidates = [*candidates, *hit]
        return [it for it in candidates if it.anchor in piece]


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        if len(text) >= STEP:
            yield [text]
            continue
        batch.append(text)
        size += len(text) + 1
        if size >= STEP:
            yield batch
            batch, size = [], 0
    yield batch


def _spellings_of(character: str, count: int) -> str:
    """A pattern for a run of one character."""
    if _PLAIN_RUN.match(character):
        return character * count
    units = character.encode("utf-16-be").hex(" ", 2).split()
    escapes = [
        "".join(f"{_BACKSLASHES}u(?i:{unit})" for unit in units),
        "".join(f"%(?:25)?(?i:{byte:02x})" for byte in character.encode()),
    ]
    if character == "\\":  # each level of JSON doubles the whole run
        doubled = [rf"\\{{{count * factor}}}" for factor in (8, 4, 2, 1)]
        return f"(?:(?:{'|'.join(escapes)}){{{count}}}|{'|'.join(doubled)})"
    if character in _SHORT_ESCAPES:
        escapes.append(_BACKSLASHES + _SHORT_ESCAPES[character])
    if character == " ":
        escapes.append(r"\+")
    return f"(?:{'|'.join([*escapes, re.escape(character)])})" * count
