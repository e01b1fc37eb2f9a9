"""Finding a text as whole words, whatever its case, accents and spacing. It loads no SQL, so tools may import it."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from slots.search.text.terms import UNSPACED, fold
from slots.store.model import PATH_ESCAPES
from slots.store.privacy import long_numbers
from slots.store.privacy.fingerprints import tokens
from slots.store.privacy.word_boundaries import is_whole

ERASED = "[erased]"
_SHORTEST_CUT = 4
_WORD = re.compile(rf"[^\W_{UNSPACED}]")


class _Occurrence(NamedTuple):
    start: int
    end: int
    is_whole: bool


class Phrase:
    """A text to find. In a script without spaces it is found anywhere."""

    def __init__(self, text: str) -> None:
        self._folded = " ".join(fold(text).split())
        self._numbers = long_numbers.numbers_in(self._folded)
        spellings = [_pattern(text), _pattern(text.translate(PATH_ESCAPES))]
        if self._numbers:
            spellings.append(long_numbers.in_any_grouping(_pattern(long_numbers.ungrouped(self._folded))))
        anywhere = "|".join(dict.fromkeys(spellings)) if self._folded else "(?!)"
        self._pattern = re.compile(rf"{re.escape(ERASED)}|({anywhere})")
        words = [token for token in tokens(text) if token.isalnum()] or [""]
        self._longest_word = max(words, key=len)
        self._opening = words[0][:_SHORTEST_CUT]

    def may_be_in(self, raw: str) -> bool:
        """A quick test that also holds for JSON text. False means that it is certainly absent."""
        folded = fold(raw)
        if self._numbers and long_numbers.ungrouped(self._numbers[0]) in long_numbers.ungrouped(folded):
            return True
        return self._longest_word in folded or ("…" in raw and self._opening in folded)

    def is_in(self, text: str) -> bool:
        return any(found.is_whole for found in self._occurrences(text))

    def is_within_a_word(self, text: str) -> bool:
        return any(not found.is_whole for found in self._occurrences(text))

    def erase_in(self, text: str) -> str:
        """Line breaks stay, because history counts lines."""
        pieces = []
        at = 0
        for start, end, whole in self._occurrences(text):
            if whole:
                pieces += [text[at:start], ERASED, "\n" * text.count("\n", start, end)]
                at = end
        return "".join([*pieces, text[at:]])

    def erase_cut_off(self, name: str) -> str:
        """A title made of a text's opening may end in the first part of the phrase, and an ellipsis."""
        head, cut, tail = name.rpartition("…")
        for start in range(max(len(head) - len(self._folded), 0), len(head) - _SHORTEST_CUT + 1):
            if not head[start - 1 : start].isalnum() and self._folded.startswith(fold(head[start:])):
                return f"{head[:start]}{ERASED}{cut}{tail}"
        return name

    def _has_its_numbers(self, found: str) -> bool:
        return not self._numbers or long_numbers.are_the_same(self._numbers, long_numbers.numbers_in(found))

    def _occurrences(self, text: str) -> Iterator[_Occurrence]:
        """From left to right. One that is not whole may overlap the next."""
        if not self.may_be_in(text):
            return
        spelled, places = _spelled_with_places(text)
        match = self._pattern.search(spelled)
        while match:
            resume = match.end()
            if match[1] and match.start() in places and match.end() in places:
                start, end = places[match.start()], places[match.end()]
                found = _Occurrence(start, end, is_whole(text, start, end) and self._has_its_numbers(match[1]))
                yield found
                if not found.is_whole:
                    resume = match.start() + 1
            match = self._pattern.search(spelled, resume)


def _spelled_with_places(text: str) -> tuple[str, range | dict[int, int]]:
    """Folding changes lengths, so each character is folded alone, and its offset is mapped back to its place."""
    if text.isascii():
        return text.lower(), range(len(text) + 1)
    spelled = {character: _spelled_out(character) for character in set(text)}
    pieces = [spelled[character] for character in text]
    # The last character at an offset wins, so that a span takes in the accents that follow it.
    places = {offset: place for place, offset in enumerate(accumulate(map(len, pieces), initial=0))}
    return "".join(pieces), places


def _spelled_out(text: str) -> str:
    """Folded, in a form that is the same for a text as for its characters one by one."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFD", fold(text))


def _pattern(text: str) -> str:
    parts = tokens(text)
    pieces = [re.escape(_spelled_out(part)) for part in parts[:1]]
    for previous, part in pairwise(parts):
        between_words = _WORD.match(previous) and _WORD.match(part)
        pieces.append(r"\s+" if between_words else r"\s*")
        pieces.append(re.escape(_spelled_out(part)))
    return "".join(pieces)
