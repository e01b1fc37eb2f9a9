"""What a dispatcher is for: a sentence for the model, and the words by which a client's tool search finds it."""

import re
from collections import Counter

from mcp_server.gateway.listing.instructions import FILLER, lost_name, stated_purpose
from slots.search.text.terms import STOP_WORDS, split_names, stem
from tiers import Card, Detail, Dispatcher, Surface

_LONGEST_PURPOSE = 300
_FEWEST_KEYWORDS, _MOST_KEYWORDS = 4, 20
_LONGEST_PROSE = 300
"""Of one member's description. What follows is mostly advice on using it."""
_LONGEST_HINT = 8000
_WORD = re.compile(r"[^\W\d_][^\W_]{1,23}")


def purpose_of(dispatcher: Dispatcher, surface: Surface) -> str:
    """The tier's own description; or else what its server says of itself, and what its members speak of most."""
    tier = dispatcher.tier
    name = lost_name(tier) or tier.name
    if tier.description:
        purpose = _one_line(tier.description)
        if name != tier.name:
            purpose = f"{name}: {purpose}"
    else:
        stated = stated_purpose(tier.name, surface)
        purpose = f"{name} tools ({stated})" if stated else f"{name} tools"
        keywords = _keywords(list(dispatcher.members.values()), purpose)
        if keywords and surface.detail is Detail.SIGNATURES:
            purpose += f": {' '.join(keywords)}"
    purpose = purpose[:_LONGEST_PURPOSE].rstrip(".")
    return f"{purpose} (reading only)" if dispatcher.reads_only else purpose


def search_hint(dispatcher: Dispatcher) -> str:
    """Each word of the members' names, and then of their descriptions. A search for whole words finds none in `a_b`."""
    cards = dispatcher.members.values()
    texts = [*(_name(card) for card in cards), *(card.description[:_LONGEST_PROSE] for card in cards)]
    hint = " ".join(dict.fromkeys(word for text in texts for word in _words(f"{split_names(text)} {text}")))
    if len(hint) > _LONGEST_HINT:
        return hint[:_LONGEST_HINT].rpartition(" ")[0]
    return hint


def _keywords(cards: list[Card], said: str) -> list[str]:
    """The words that most members use, each in one form. One in a name counts double."""
    uses: Counter[str] = Counter()
    for card in cards:
        named = _words(split_names(_name(card)))
        uses.update([*named, *named, *_words(card.summary[:_LONGEST_PROSE].partition(". ")[0])])
    known = set(map(stem, FILLER.union(_words(said))))
    keywords: dict[str, str] = {}
    for word, count in uses.most_common(_MOST_KEYWORDS * 4):
        if count > 1 and stem(word) not in known:
            keywords.setdefault(stem(word), word)
    return list(keywords.values())[: min(_FEWEST_KEYWORDS + len(cards) // 2, _MOST_KEYWORDS)]


def _name(card: Card) -> str:
    return card.original_name or card.short_name


def _words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text.lower())) if word not in STOP_WORDS]


def _one_line(text: str) -> str:
    return " ".join(text.split())
