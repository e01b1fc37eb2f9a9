"""Ranked search over an owner's records: the engine's index proposes, the ranking library orders."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING

from slots.search.ranking import bm25, rarity
from slots.search.terms import query_terms, terms
from slots.store.model import SEARCHABLE, SHOWN_VISIBILITIES, Found, Hit, Record, Type

if TYPE_CHECKING:
    from slots.store.database import Store
    from slots.store.space import Space
    from slots.store.transaction import Transaction

_MOST_TERMS = 64
_HOLDERS_PER_TERM = 1000


class Search:
    def __init__(self, store: Store) -> None:
        self._store = store

    def reindex(self, transaction: Transaction, before: Record | None, after: Record | None) -> None:
        """Keep the index in step with a write, in the write's transaction. None is a row that does not exist."""
        fulltext = self._store.backend.fulltext
        if after is not None and is_indexed(after):
            fulltext.put(transaction.connection, after.id, tokens_of(transaction.owner, after))
        elif before is not None and is_indexed(before):
            fulltext.drop(transaction.connection, before.id)

    def find(
        self,
        space: Space,
        query: str,
        limit: int,
        layers: Sequence[str],
        types: Sequence[str],
        *,
        kind: str,
        words_only: bool,
    ) -> Found:
        wanted = query_terms(query)[:_MOST_TERMS]
        if not wanted:
            return Found([], "fts")
        call = space.transaction
        groups = [[_token(call.owner, layer, type, term) for layer in layers for type in types] for term in wanted]
        holders = self._store.backend.fulltext.holders(call.connection, groups, _HOLDERS_PER_TERM)
        rarities = {term: rarity(len(ids), _HOLDERS_PER_TERM) for term, ids in zip(wanted, holders, strict=True)}
        rough: Counter[int] = Counter()
        for term, ids in zip(wanted, holders, strict=True):
            rough.update(dict.fromkeys(ids, rarities[term]))
        found = space.get_many([record_id for record_id, _ in rough.most_common(limit * 3 + 50)]).values()
        records = [record for record in found if not kind or record.kind == kind]
        scores = bm25([terms(searchable_text(record)) for record in records], rarities)
        hits = [Hit(record, score) for record, score in zip(records, scores, strict=True)]
        return Found(sorted(hits, key=lambda hit: (-hit.score, -hit.record.importance, -hit.record.id))[:limit], "fts")

    def close(self) -> None:
        """Stop any background work."""


def is_indexed(record: Record) -> bool:
    return record.type in SEARCHABLE and record.deleted is None and record.visibility in SHOWN_VISIBILITIES


def searchable_text(record: Record) -> str:
    return " ".join((record.key or "" if record.type == Type.FACT else record.title, record.body, *record.tags))


def tokens_of(owner: str, record: Record) -> list[str]:
    """What the index holds for a record."""
    return [_token(owner, record.layer, record.type, term) for term in dict.fromkeys(terms(searchable_text(record)))]


def _token(owner: str, layer: str, type: str, term: str) -> str:
    """Each space has its own tokens: a search never reads another's entries, and the index holds no words."""
    return blake2b(f"{owner}\0{layer}\0{type}\0{term}".encode(), digest_size=7).hexdigest()
