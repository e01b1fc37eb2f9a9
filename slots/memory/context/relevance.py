"""The few memories that clearly bear on a prompt. Nobody asked for them, so a doubtful one is left out."""

from __future__ import annotations

import math
from collections import Counter
from functools import cache
from typing import TYPE_CHECKING

from slots.memory.capture.wording import LANGUAGES
from slots.memory.context import sources
from slots.memory.context.token_budget import ContextItem, item_of
from slots.memory.records.pages import snippet
from slots.search.text.terms import STOP_WORDS, query_terms, stem, terms
from slots.store.model import SEARCHABLE, UNNAMED, Record, Type

if TYPE_CHECKING:
    from slots.store.space import Space

MOST_MEMORIES = 3
_CANDIDATES = 20
_EXCERPT = 400
_EVERYDAY_WEIGHT = 0.4
_CROWD = 6
"""A term that this many candidates hold tells as little as an everyday word."""
_SHORT_PROMPT = 6
"""Up to this many terms, one telling term in common is enough. Each doubling asks for half a term more."""
_SHARE_OF_BEST = 0.7
_EVERYDAY_WORDS = """
    add age always answer anything app approach around ask away back bad best better big bit block break bring bug
    build call case change character check class clean clear close code come comment continue copy correct create
    current data day default delete describe detail different do done down early easy edit else end enough error even
    every everything example explain fail fast feel few file find fine finish first fix folder follow four full function
    general get give go good great happen hard hello help here hey hi high hour idea implement important improve info
    instead issue item keep key kind know large last late later latest learn leave less let like line list little live
    long look lot love low main make manage many maybe mean memory message method minute mode module month morning move
    name need never new next nice night note nothing now number off ok okay old once one only open option out over own
    page part people per person place plan please point possible print problem product program project put question
    quick read ready really reason refactor remove rename replace result return review right run same save say second
    section see seem set share short show simple since slow small something soon sort sound split start step still stop
    store stuff sure system table take talk task team tell ten test text thank thing think three time today tomorrow too
    top try turn two type typo understand up update use user value variable version wait want way week well without
    word work write wrong yeah year yes yesterday yet
"""


@cache
def _everyday_terms() -> frozenset[str]:
    return frozenset(map(stem, _EVERYDAY_WORDS.split()))


@cache
def _stop_terms() -> frozenset[str]:
    """The words that a search falls back on when a query has nothing else, and those of asking to remember."""
    asking = terms(" ".join(language.empty_words for language in LANGUAGES))
    return frozenset([*map(stem, STOP_WORDS), *asking])


def bearing_on(space: Space, prompt: str) -> list[ContextItem]:
    """A memory counts by the terms that it shares with the prompt, in the part of it that would be shown."""
    sought = {term for term in query_terms(prompt) if any(map(str.isalpha, term))} - _stop_terms()
    if not sought:
        return []
    # A session's summary is an assistant's prose, which has words in common with most prompts.
    types = [type for type in SEARCHABLE if type != Type.SESSION]
    found = sources.matches(space, prompt, _CANDIDATES, types, words_only=True)
    items = [_excerpted(record, prompt) for record in found if record.body.strip() != prompt.strip()]
    shared = [sought.intersection(terms(f"{_name_of(record)} {text}")) for record, text in items]
    holders = Counter(term for held in shared for term in held)

    def score(record: Record, held: set[str]) -> float:
        name = query_terms(_name_of(record))
        named = bool(name) and held.issuperset(name) and (len(name) > 1 or 2 * len(held) >= len(sought))
        telling = {term for term in held if term not in _everyday_terms() and holders[term] < _CROWD}
        return len(telling) + _EVERYDAY_WEIGHT * len(held - telling) + int(named)

    scores = [score(record, held) for (record, _), held in zip(items, shared, strict=True)]
    needed = 1 + max(math.log2(len(sought) / _SHORT_PROMPT), 0) / 2
    least = max(needed, _SHARE_OF_BEST * max(scores, default=0))
    ranked = sorted(zip(scores, items, strict=True), key=lambda pair: -pair[0])
    return [_item(record, text) for points, (record, text) in ranked if points >= least][:MOST_MEMORIES]


def _name_of(record: Record) -> str:
    if record.type == Type.NODE or record.data.get(UNNAMED):
        return ""
    return record.title or record.key or ""


def _excerpted(record: Record, prompt: str) -> tuple[Record, str]:
    if len(record.text) <= _EXCERPT:
        return record, record.text
    return record, snippet(record, prompt, _EXCERPT)


def _item(record: Record, text: str) -> ContextItem:
    if text == record.text and record.type != Type.PAGE:
        return item_of(record)
    name = record.key if record.type == Type.PAGE else _name_of(record)
    if name:
        text = f"{name}: {text}"
    return item_of(record, text)
