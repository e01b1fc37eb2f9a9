"""Finding tools for a need stated in plain words."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

from slots.options import Options
from slots.search.ranking import bm25, rarity
from slots.search.terms import query_terms, terms
from tiers import Card


@dataclass(frozen=True)
class ToolHits:
    names: list[str]
    """Best first; empty when nothing fits."""
    method: str


class ToolIndex:
    """An index of one catalog. Building and searching block, so both belong off the event loop."""

    def __init__(self, cards: Iterable[Card], options: Options) -> None:
        self._terms = {card.name: terms(f"{card.name} {card.description} {card.notes}") for card in cards}

    def search(self, intent: str, limit: int, among: Container[str]) -> ToolHits:
        names = [name for name in self._terms if name in among]
        documents = [self._terms[name] for name in names]
        rarities = {term: rarity(sum(term in d for d in documents), len(names)) for term in query_terms(intent)}
        ranked = sorted(zip(bm25(documents, rarities), names, strict=True), key=lambda pair: -pair[0])
        return ToolHits([name for score, name in ranked[:limit] if score > 0], "fts")
