"""Recognising a value inside other text without storing the value. Stored marks hold these, so they cannot change."""

import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from hashlib import blake2b
from itertools import pairwise

from slots.search.text.terms import STOP_WORDS, UNSPACED, fold, terms
from slots.store.model import Record, Type

_TOKEN = re.compile(rf"[^\W_{UNSPACED}]+|\S")
_COMMONPLACE = STOP_WORDS | {"yes", "off", "true", "false", "none", "ok", "enabled", "disabled", *"0123456789"}
_ANCHOR_BITS = 20


def tokens(text: str) -> list[str]:
    """Folded words and signs. In a script without spaces, each character is one."""
    return _TOKEN.findall(fold(text))


def digest(parts: Sequence[str]) -> str:
    return blake2b(" ".join(parts).encode(errors="replace"), digest_size=12).hexdigest()


def subject(layer: str, key: str) -> str:
    """Stands for a fact key, whichever record has it."""
    return digest([layer, key])


def subject_of(record: Record) -> str:
    if record.type == Type.FACT:
        return subject(record.layer, record.key or "")
    return digest([record.uid])


def anchors(parts: Sequence[str], width: int) -> list[int]:
    """A short hash of each token (width 1), or of each pair of neighbours (width 2)."""
    runs = parts if width == 1 else map(" ".join, pairwise(parts))
    return [zlib.crc32(run.encode(errors="replace")) >> (32 - _ANCHOR_BITS) for run in runs]


def context_of(record: Record) -> set[int] | None:
    """A value such as `on` is repeated only beside the words of its key. Their hashes; None if it never is."""
    if fold(record.body).strip() not in _COMMONPLACE:
        return set()
    return context_in(record.key or "") or None


def context_in(text: str) -> set[int]:
    return set(anchors(terms(text), 1))


def copied_text(copy: Record) -> str:
    """The part of a message, note or proposal that may repeat another record."""
    if copy.type == Type.PROPOSAL:
        return f"{copy.title}: {copy.body}"
    return copy.body


def repeated_in(text: str, originals: Sequence[Record]) -> list[Record]:
    """Those of the records whose text this holds, as whole words."""
    said = f" {' '.join(tokens(text))} "
    found = []
    for original in originals:
        wanted = tokens(original.body)
        if wanted and f" {' '.join(wanted)} " in said:
            context = context_of(original)
            if context is not None and (not context or context <= context_in(text)):
                found.append(original)
    return found


class Repeaters:
    """The texts that repeat one of some values. Testing a text costs little, however many values there are."""

    def __init__(self, values: Sequence[Record]) -> None:
        self._by_longest_word = defaultdict(list)
        for value in values:
            self._by_longest_word[max(tokens(value.body), key=len, default="")].append(value)

    def includes(self, text: str) -> bool:
        words = self._by_longest_word.keys() & tokens(text)
        return any(repeated_in(text, self._by_longest_word[word]) for word in words)
