"""Keeping records' vectors up to date in the background, and comparing a query with them."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import islice, product
from typing import Protocol

from sqlalchemy import Connection

from slots.search.background import Background
from slots.search.embedding.binary_index import BinaryIndex, signs_of
from slots.search.embedding.embedder import Embedder, Vector, pack, unpack
from slots.search.memories import split_label
from slots.search.text.terms import split_names
from slots.store.index import vectors
from slots.store.index.postings import heading_of
from slots.store.index.vectors import Vectors
from slots.store.model import LAYERS, SEARCHABLE, Extent, Record, Type
from slots.store.reader import Reader

_GROUPS = {space: number for number, space in enumerate(product(LAYERS, map(str, SEARCHABLE)))}
_BATCH = 16
_EMBEDDED_IN_A_CALL = 8
_TOLERATED_BACKLOG = 0.02
"""With a larger share of an owner's records waiting, their searches are by words alone."""
_LOOK_EVERY_SECONDS = 60
_LOOK_AGAIN_SECONDS = 1
_LONGEST_TEXT = 1500


class Connections(Protocol):
    """What background embedding needs of the store."""

    def connection(self, *, writes: bool, owner: str | None = None) -> AbstractContextManager[Connection]: ...

    def owners(self) -> list[str]: ...


@dataclass
class _Owner:
    name: str
    dimensions: int
    signs: dict[str, BinaryIndex] = field(default_factory=dict)
    """By project. It is replaced and never changed, so that threads can share it."""
    last_row: int = 0
    waiting: set[int] = field(default_factory=set)
    stale: set[int] = field(default_factory=set)
    """Records whose stored vector is of another text. Only a write that bypassed Ariel leaves one."""
    looked: float | None = None
    """When the store was last asked for the backlog, which other processes add to."""
    look_again: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def embedded(self) -> int:
        return sum(map(len, self.signs.values()))

    def catch_up(self, stored: Vectors) -> None:
        with self.lock:
            entries = defaultdict(list)
            for row_id, record_id, layer, type, signs, project in stored.signs_after(self.last_row):
                entries[project].append((record_id, _GROUPS[layer, type], signs))
                self.last_row = row_id
            for project, new in entries.items():
                index = self.signs.get(project) or BinaryIndex(self.dimensions)
                self.signs = self.signs | {project: index.adding(new)}


class Embedding:
    """A store's vectors by one model."""

    def __init__(self, store: Connections, embedder: Embedder) -> None:
        self.embedder = embedder
        self._store = store
        self._owners: dict[str, _Owner] = {}
        self._background = Background(self._step)

    def expect(self, owner: str, record_id: int) -> None:
        """Embed this record once the transaction that is writing it has ended."""
        state = self._owner(owner)
        with state.lock:
            state.waiting.add(record_id)
        self._background.wake()

    def comparison(self, reader: Reader, query: str) -> Comparison | None:
        """None while too much of the owner's memory is waiting to be embedded."""
        call = reader.transaction
        owner = self._owner(call.owner)
        stored = Vectors(call.connection, call.owner, self.embedder.fingerprint)
        if owner.looked is None:
            self._look(owner, stored)
        self.look_after(owner, _LOOK_EVERY_SECONDS)
        with owner.lock:
            backlog = len(owner.waiting)
            newest = list(islice(owner.waiting, _EMBEDDED_IN_A_CALL))
        if backlog:
            self._background.wake()
        owner.catch_up(stored)
        if backlog > max(_EMBEDDED_IN_A_CALL, _TOLERATED_BACKLOG * owner.embedded):
            return None
        return Comparison(self, owner, stored, query, newest, reader.extent)

    def look_after(self, owner: _Owner, seconds: float) -> None:
        if owner.looked is not None and time.monotonic() > owner.looked + seconds:
            owner.look_again = True
            self._background.wake()

    def embed_all(self, progress: Callable[[int, int], None]) -> int:
        """Embed every owner's backlog now, and say how many records that was."""
        backlogs = self.backlogs()
        total = sum(map(len, backlogs.values()))
        done = 0
        for owner, ids in backlogs.items():
            for start in range(0, len(ids), _BATCH):
                self._embed(owner, ids[start : start + _BATCH])
                progress(done + min(start + _BATCH, len(ids)), total)
            done += len(ids)
        return total

    def backlogs(self) -> dict[str, list[int]]:
        owners = self._store.owners()
        with self._store.connection(writes=False) as connection:
            return {owner: Vectors(connection, owner, self.embedder.fingerprint).backlog() for owner in owners}

    def close(self) -> None:
        self._background.close()

    def _owner(self, name: str) -> _Owner:
        return self._owners.get(name) or self._owners.setdefault(name, _Owner(name, self.embedder.dimensions))

    def _look(self, owner: _Owner, stored: Vectors) -> None:
        backlog = stored.backlog()
        with owner.lock:
            owner.waiting.update(backlog)
            owner.looked = time.monotonic()
            owner.look_again = False

    def _step(self) -> bool:
        """A batch for each owner in turn, so that one's backlog does not hold up another's."""
        busy = [owner for owner in list(self._owners.values()) if owner.waiting or owner.stale or owner.look_again]
        for owner in busy:
            if self._background.closed:
                break
            if owner.look_again:
                self._refresh(owner)
            if owner.stale:
                with self._store.connection(writes=True, owner=owner.name) as connection:
                    while owner.stale:
                        record_id = owner.stale.pop()
                        vectors.drop(connection, record_id)
                        self.expect(owner.name, record_id)
            with owner.lock:
                batch = list(islice(owner.waiting, _BATCH))
            if batch:
                self._embed(owner.name, batch)
        return bool(busy)

    def _refresh(self, owner: _Owner) -> None:
        with self._store.connection(writes=False) as connection:
            stored = Vectors(connection, owner.name, self.embedder.fingerprint)
            self._look(owner, stored)
            owner.catch_up(stored)
            if owner.embedded != stored.count():  # some were deleted
                fresh = _Owner(owner.name, self.embedder.dimensions)
                fresh.catch_up(stored)
                with owner.lock:
                    owner.signs, owner.last_row = fresh.signs, fresh.last_row

    def _embed(self, name: str, ids: Sequence[int]) -> None:
        """The model runs between two transactions, so the second checks that each text is still the same."""
        owner = self._owner(name)
        model = self.embedder.fingerprint
        # As a writer, so as to wait for the transaction that wrote these records.
        with self._store.connection(writes=True, owner=name) as connection:
            texts = {record.id: text_of(record) for record in Vectors(connection, name, model).waiting(ids)}
            with owner.lock:
                owner.waiting -= set(ids) - texts.keys()
        if not texts:
            return
        made = {text: self.embedder.embed(text) for text in texts.values() if not self._background.closed}
        with self._store.connection(writes=True, owner=name) as connection:
            stored = Vectors(connection, name, model)
            current = {record.id: text_of(record) for record in stored.waiting(list(texts))}
            stored.add(_row(record_id, text, made[text]) for record_id, text in current.items() if text in made)
        # These ids stay in `waiting` until the next step finds them done: a correction may have come since.


class Comparison:
    """One query's similarity to one owner's records."""

    def __init__(
        self, embedding: Embedding, owner: _Owner, stored: Vectors, query: str, waiting: list[int], extent: Extent
    ) -> None:
        self._extent = extent
        self._embedding = embedding
        self._owner = owner
        self._stored = stored
        self._waiting = waiting
        self._meaning = embedding.embedder.meaning(query)
        self._digests: dict[int, str] = {}
        self._room = _EMBEDDED_IN_A_CALL
        self.legible = self._meaning.legible
        self.similarities: dict[int, float] = {}

    def nearest(self, layers: Sequence[str], types: Sequence[str], wanted: int) -> list[int]:
        """Records that are probably the most similar, best first."""
        groups = [_GROUPS[space] for space in product(layers, types) if space in _GROUPS]
        proposed = []
        for project, signs in self._owner.signs.items():
            if self._extent.covers(project):
                proposed += signs.nearest(self._meaning.vector, groups, wanted)
        self.read(proposed + self._waiting)
        if self._waiting:
            fresh = (record for record in self._stored.waiting(self._waiting) if self._extent.covers(record.project))
            self.check(record for record in fresh if record.layer in layers and record.type in types)
        if not self.similarities.keys() >= set(proposed):
            self._embedding.look_after(self._owner, _LOOK_AGAIN_SECONDS)
        return sorted(self.similarities, key=self.similarities.__getitem__, reverse=True)

    def read(self, ids: Iterable[int]) -> None:
        dimensions = self._embedding.embedder.dimensions
        rows = self._stored.read([record for record in ids if record not in self.similarities])
        self._owner.stale.update(record for record, (_, vector) in rows.items() if len(vector) != dimensions)
        rows = {record: row for record, row in rows.items() if len(row[1]) == dimensions}
        self._digests |= {record: digest for record, (digest, _) in rows.items()}
        self._compare({record: vector for record, (_, vector) in rows.items()})

    def check(self, found: Iterable[Record]) -> None:
        """Make sure that each similarity is of the record's present text. A few that lack one are embedded now."""
        for record in found:
            text = text_of(record)
            digest = _digest(text)
            if self._digests.get(record.id) == digest:
                continue
            if self.similarities.pop(record.id, None) is not None:
                self._owner.stale.add(record.id)
            if record.id not in self._owner.waiting:  # another process wrote it, and perhaps more
                self._embedding.expect(self._owner.name, record.id)
                self._embedding.look_after(self._owner, 0)
            if self._room:
                self._room -= 1
                self._digests[record.id] = digest
                self._compare({record.id: pack(self._embedding.embedder.embed(text))})

    def _compare(self, packed: dict[int, bytes]) -> None:
        matrix = unpack(list(packed.values()), self._embedding.embedder.dimensions)
        self.similarities.update(zip(packed, self._meaning.similarities(matrix).tolist(), strict=True))


def text_of(record: Record) -> str:
    """What the model reads of a record."""
    heading = split_names(heading_of(record))
    body = record.text[:_LONGEST_TEXT]
    if record.type == Type.EPISODE:  # a speaker's name and a date would make all of a conversation alike
        return split_label(body)[1].strip() or body
    if heading and heading != body:
        return f"{heading}: {body}"
    return body


def _row(record_id: int, text: str, vector: Vector) -> dict[str, object]:
    return {"record_id": record_id, "digest": _digest(text), "signs": signs_of(vector), "vector": pack(vector)}


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
