"""Ranked search over an owner's records, and keeping its index and vectors in step with writes."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row

from slots.options import Options
from slots.search.background import Background
from slots.search.embedding.model import ModelWatch
from slots.search.memories import SearchQuery
from slots.search.ranking import HYBRID, WORDS
from slots.store.access import Access
from slots.store.engines.backend import FullText
from slots.store.index import vectors
from slots.store.index.postings import MENTION, NAME, Postings, heading_of, name_tokens, term_tokens, tokens_of
from slots.store.index.ranked_query import RankedSearch
from slots.store.model import ALL_PROJECTS, EVERYWHERE, SEARCHABLE, Extent, Found, Record
from slots.store.privacy.visibility import is_secret
from slots.store.reader import Reader
from slots.store.tables import in_chunks, row_as_record

if TYPE_CHECKING:
    from slots.store.index.vector_sync import Connections, Embedding  # it needs numpy, which is optional

__all__ = ["Search", "fill", "is_indexed", "tokens_of"]

_HOLDERS_PER_TERM = 1000
_DEPTHS_ELSEWHERE = (30, 2000)
_ALL = 10**9
_WIDENINGS = (1, 10, 100, 1000, 10_000)


class Search:
    """A store's search: it answers queries, and keeps the word index and the vectors in step with writes."""

    def __init__(self, options: Options, fulltext: FullText, store: Connections) -> None:
        self.fulltext = fulltext
        self._store = store
        self._model = ModelWatch(options)
        self._embedding: Embedding | None = None
        self._lock = threading.Lock()
        self._written: set[tuple[str, int]] = set()
        self._loader = Background(self._hand_over)

    def reindex(self, transaction: Access, before: Record | None, after: Record | None) -> None:
        """Keep the index in step with a write, in the write's transaction. None is a row that does not exist."""
        fulltext, connection = self.fulltext, transaction.connection
        old = before if before is not None and is_indexed(before) else None
        new = after if after is not None and is_indexed(after) else None
        if new is not None:
            fulltext.put(connection, new.id, tokens_of(transaction.owner, new))
        elif old is not None:
            fulltext.drop(connection, old.id)
        if old is not None and new is not None and _embedded_part(old) == _embedded_part(new):
            return
        if old is not None:  # also without a model: another process may have one
            vectors.drop(connection, old.id)
        if new is not None and self._model.is_present():
            self._written.add((transaction.owner, new.id))
            self._loader.wake()

    def named(self, space: Reader, type: str, names: Iterable[str]) -> list[Record]:
        """Shown records whose key or title is one of these, case, accents and spacing aside. Newest first."""
        return self._holding(space, type, NAME, names)

    def mentioning(self, space: Reader, type: str, name: str) -> list[Record]:
        """Shown records whose text holds `[[name]]`. Newest first."""
        return self._holding(space, type, MENTION, [name])

    def find(
        self,
        space: Reader,
        query: str,
        limit: int,
        types: Sequence[str],
        *,
        kind: str,
        words_only: bool,
        where: Callable[[Record], bool] | None,
    ) -> Found:
        sought = SearchQuery(query)
        if not sought.terms or not types or space.extent.reads == ():
            return Found([], WORDS)
        space = _without_empty_projects(space)
        embedding = None if words_only else self.embedding()
        for widening in _WIDENINGS:
            depth = max(_HOLDERS_PER_TERM, 2 * limit, 20 * widening)
            postings = Postings(self.fulltext, space, sought, types=types, kind=kind, depth=depth)
            comparison = None
            if embedding:
                comparison = embedding.comparison(space, sought.without(postings.labels))
            ranked = RankedSearch(space, sought, postings, comparison)
            hits = ranked.hits(limit, widening, types, kind, where)
            if not ranked.crowded_out:
                break
        return Found(hits, HYBRID if comparison else WORDS)

    def matches_elsewhere(self, space: Reader, query: str) -> Iterator[Record]:
        """Shown records that hold a term of the query, in the projects that the space does not read.

        They are not ranked, and come without their contents, so that the first few cost little.
        """
        everywhere = Reader(space.transaction, space.layer, ALL_PROJECTS)
        # A long word is rarer, and so quicker to look up.
        terms = sorted(SearchQuery(query).terms, key=len, reverse=True)
        seen: set[int] = set()
        for depth in _DEPTHS_ELSEWHERE:
            for term in terms:
                tokens = term_tokens(everywhere, SEARCHABLE, term)
                [ids] = self.fulltext.matching(space.transaction.connection, [[tokens]], depth)
                for chunk in in_chunks([record_id for record_id in ids if record_id not in seen]):
                    found = everywhere.find(None, order=None, contents=False, ids=chunk)
                    yield from (record for record in found if not space.extent.covers(record.project))
                seen.update(ids)
            if len(seen) < depth:
                return

    def embedding(self) -> Embedding | None:
        """The store's vectors, if there is a usable model. The first call loads it."""
        embedder = self._model.embedder()
        with self._lock:
            if self._embedding is not None and self._embedding.embedder is not embedder:
                self._embedding.close()
                self._embedding = None
            if self._embedding is None and embedder is not None and not self._loader.closed:
                from slots.store.index.vector_sync import Embedding

                self._embedding = Embedding(self._store, embedder)
            while self._written:
                owner, record_id = self._written.pop()
                if self._embedding is not None:
                    self._embedding.expect(owner, record_id)
            return self._embedding

    def forget_failures(self) -> bool:
        """Try a model that failed to load again at the next search. True if one had failed."""
        return self._model.forget_failure()

    def close(self) -> None:
        """Stop any background work."""
        self._loader.close()
        if self._embedding is not None:
            self._embedding.close()

    def _holding(self, space: Reader, type: str, role: str, names: Iterable[str]) -> list[Record]:
        call = space.transaction
        ids: set[int] = set()
        for tokens in in_chunks(name_tokens(space, type, role, names)):
            ids.update(*self.fulltext.matching(call.connection, [[tokens]], _ALL))
        found = (record for record in space.get_many(list(ids)).values() if record.type == type)
        return sorted(found, key=lambda record: (record.occurred, record.id), reverse=True)

    def _hand_over(self) -> bool:
        """A write must not wait for the model to load, so this runs in the background."""
        self.embedding()
        return False


def is_indexed(record: Record) -> bool:
    return record.type in SEARCHABLE and record.deleted is None and not is_secret(record.visibility)


def fill(fulltext: FullText, connection: Connection, rows: Iterable[Row[Any]]) -> None:
    """Add whole rows of records to an index that is being filled."""
    for row in rows:
        record = row_as_record(row)
        if is_indexed(record):
            fulltext.put(connection, record.id, tokens_of(row.owner, record))


def _without_empty_projects(space: Reader) -> Reader:
    """What holds everywhere doubles the tokens to look up, and often there is none of it."""
    if not space.extent.shadows:
        return space
    everywhere = Reader(space.transaction, space.layer, Extent.only(EVERYWHERE))
    if everywhere.find(None, searchable=True, order=None, limit=1, contents=False):
        return space
    return Reader(space.transaction, space.layer, Extent.only(space.extent.home))


def _embedded_part(record: Record) -> tuple[str, ...]:
    """With its project, under which running processes have its vector."""
    return heading_of(record), record.text, record.project
