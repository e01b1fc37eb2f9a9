"""Recognising a value in other words: by its numbers and identifiers, and by its telling words."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from slots.search.text.terms import STOP_WORDS, query_terms, stem, words
from slots.store.model import AUTOMATIC_SOURCES, Record, Type
from slots.store.privacy import fingerprints
from slots.store.privacy.visibility import AUTOMATIC_TYPES

_MOST_TERMS = 16
_READ_AT_ONCE = re.compile(r"(?s).{1,5000}\S{0,100}")
_THOUSANDS = re.compile(r"(?<=\d)[,.'\u00a0\u202f](?=\d{3}(?!\d))")
_DISTINCTIVE = re.compile(r"(?!(?:19|20)\d\d$)\d{4,}|(?=.*\d.*\d)(?=.*\D)\w{6,}")
"""A number of four digits or more that is no year, or an identifier with digits in it."""
_FRAMING = """
    please remember memorize memorise that user s i me my you your we our am is are the a an
    bitte merk merke dir dass ich mein meine meinen dein deine nutzer benutzer ist der die das
    recuerda que mi mis tu tus usuario es el la souviens toi retiens je mon ma ton ta utilisateur est le
    lembre se de meu minha seu sua o запомни что я мой моя мое твой твоя ваш ваша пользователь пользователя
"""
"""The words in which a request, a reply and an agent's note of one thing differ."""


@dataclass(frozen=True, slots=True)
class Gist:
    """The hashes of a value's telling terms, and of the distinctive ones among them."""

    terms: frozenset[int]
    distinctive: frozenset[int]

    @classmethod
    def of(cls, value: Record) -> "Gist":
        terms = _terms_of(value)
        return cls(_hashed(terms), _hashed(filter(_DISTINCTIVE.fullmatch, terms)))

    def is_in(self, said: frozenset[int], *, strictly: bool) -> bool:
        """Whether a text with these terms has a distinctive one, or most. Strictly, it must say much the same."""
        shared = self.terms & said
        has_most = 2 * len(shared) > len(self.terms)
        has_distinctive = not self.distinctive.isdisjoint(said)
        if not strictly:
            return has_distinctive or has_most
        if len(shared) < 2:
            return bool(shared) and self.terms == said
        if has_distinctive:
            return has_most or 2 * len(shared) > len(said)
        return shared == self.terms or (has_most and shared == said)


class Gists:
    """Those of some values. Testing a record costs little, however many there are."""

    def __init__(self, values: Iterable[Record] = ()) -> None:
        self._by_term: dict[int, set[Gist]] = defaultdict(set)
        self._statements = set()
        for value in values:
            gist = Gist.of(value)
            self.add(gist)
            if len(gist.terms) > 1:
                self._statements.add(_statement(value.body))

    def add(self, gist: Gist) -> None:
        for term in gist.terms:
            self._by_term[term].add(gist)

    def resemble(self, record: Record) -> bool:
        said = terms_in(record.body)
        gists = {gist for term in said for gist in self._by_term.get(term, ())}
        return any(gist.is_in(said, strictly=not is_chatter(record)) for gist in gists)

    def restate(self, record: Record) -> bool:
        """Whether it differs from one of the values only in who speaks, and in asking to be remembered."""
        return _statement(record.body) in self._statements


def is_chatter(record: Record) -> bool:
    """A message or a summary. Nobody asked to keep it, so a doubtful match counts."""
    return record.type == Type.SESSION or Type.MESSAGE in (record.type, record.data.get("type"))


def follows_gists(record: Record) -> bool:
    if record.type in AUTOMATIC_TYPES:
        return record.source in AUTOMATIC_SOURCES
    return is_chatter(record)


def terms_in(text: str) -> frozenset[int]:
    return _hashed(_telling(text))


def searches_for(value: Record) -> Iterator[tuple[str, ...]]:
    """Sets of index terms. A text that has the value's gist holds all of one set."""
    terms = _terms_of(value)
    for place, term in enumerate(terms):
        yield term, terms[place - 1]  # among most of the terms, two are neighbours
        if _DISTINCTIVE.fullmatch(term):
            yield (term,)
            if term.isdecimal():
                yield tuple(words(f"{int(term):,}"))


def _terms_of(value: Record) -> list[str]:
    """Of a long value, the distinctive and the longest. One such as `on` has none."""
    if fingerprints.context_of(value) != set():
        return []
    ranked = sorted(_telling(value.body), key=lambda term: (not _DISTINCTIVE.fullmatch(term), -len(term), term))
    return ranked[:_MOST_TERMS]


def _telling(text: str) -> set[str]:
    parts = _READ_AT_ONCE.findall(_THOUSANDS.sub("", text))
    return {term for part in parts for term in query_terms(part) if term[0].isalnum()} - _empty_terms()


def _statement(text: str) -> tuple[str, ...]:
    return tuple(stem(word) for word in words(text) if word not in _framing())


def _hashed(terms: Iterable[str]) -> frozenset[int]:
    return frozenset(zlib.crc32(term.encode(errors="replace")) >> 2 for term in terms)


@cache
def _framing() -> frozenset[str]:
    return frozenset(words(_FRAMING))


@cache
def _empty_terms() -> frozenset[str]:
    return frozenset(map(stem, STOP_WORDS | _framing()))
