"""A space: one owner's records in one layer. Every write here is masked, checked, logged and indexed."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import islice
from typing import TYPE_CHECKING, Any, Unpack

from sqlalchemy import bindparam

from slots import credentials
from slots.errors import ArgumentError, LimitError, ToolError
from slots.store import queries
from slots.store.history import History
from slots.store.links import Links
from slots.store.model import LAYERS, LONGEST_KEY, LONGEST_KIND, SEARCHABLE, Found, Order, Record, Scope
from slots.store.queries import Filters
from slots.store.tables import as_record, as_row, in_chunks, records, to_json

if TYPE_CHECKING:
    from slots.store.transaction import Transaction

_INSERT = records.insert()
_THIS_RECORD = (records.c.id == bindparam("this"), records.c.owner == bindparam("whose"))
_UPDATE = records.update().where(*_THIS_RECORD)
_DELETE = records.delete().where(*_THIS_RECORD)


class Space:
    """With `layer` None it reads both layers, and can change records but not add any."""

    def __init__(self, transaction: Transaction, layer: str | None) -> None:
        self.transaction = transaction
        self.layer = layer
        self.now = transaction.now
        self.history = History(transaction, layer)
        self.links = Links(transaction, layer)

    def in_layer(self, layer: str | None) -> Space:
        return Space(self.transaction, layer)

    def get(self, type: str | None, record_id: int, scope: Scope = Scope.SHOWN) -> Record | None:
        return next(iter(self.find(type, scope=scope, order=None, id=record_id)), None)

    def get_many(self, ids: Sequence[int], scope: Scope = Scope.SHOWN) -> dict[int, Record]:
        found = (self.find(None, scope=scope, order=None, ids=chunk) for chunk in in_chunks(ids))
        return {record.id: record for chunk in found for record in chunk}

    def by_key(self, type: str, key: str) -> Record | None:
        """The live record under a key, whatever its visibility."""
        return next(iter(self.find(type, scope=Scope.LIVE, order=None, key=_safe_key(key))), None)

    def find(
        self,
        type: str | None,
        *,
        scope: Scope = Scope.SHOWN,
        order: Order | None = Order.NEWEST,
        limit: int | None = None,
        offset: int = 0,
        tag: str | None = None,
        where: Callable[[Record], bool] | None = None,
        **filters: Unpack[Filters],
    ) -> list[Record]:
        """Records of one type, or of any. `tag` is exact; `where` is for what SQL cannot decide."""
        if tag:
            filters["tags_containing"] = to_json(tag)
        paging = {"limit": limit, "offset": offset} if limit is not None and not tag and not where else {}
        values = self._values(type, filters, paging)
        with self.transaction.connection.execute(queries.statement(tuple(values), scope, order), values) as rows:
            found: Iterator[Record] = map(as_record, rows)
            if paging:
                return list(found)
            kept = (record for record in found if (not tag or tag in record.tags) and (not where or where(record)))
            return list(islice(kept, offset, None if limit is None else offset + limit))

    def count(self, type: str | None, *, scope: Scope = Scope.SHOWN, **filters: Unpack[Filters]) -> int:
        values = self._values(type, filters, {})
        statement = queries.statement(tuple(values), scope, None, counting=True)
        return int(self.transaction.connection.execute(statement, values).scalar_one())

    def search(
        self, query: str, limit: int, types: Sequence[str] = SEARCHABLE, *, kind: str = "", words_only: bool = False
    ) -> Found:
        """Shown records that match the query, best first, optionally of one kind."""
        layers = LAYERS if self.layer is None else (self.layer,)
        return self.transaction.search.find(self, query, limit, layers, types, kind=kind, words_only=words_only)

    def add(self, type: str, *, operation: str = "create", uid: str = "", **fields: Any) -> Record:
        if self.layer is None:
            raise RuntimeError("a new record needs a layer")
        # Time leads the uid so that new rows land at the end of its index.
        uid = uid or f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"
        fields = {"occurred": self.now, "source": self.transaction.actor, **self.cleaned(fields)}
        record = Record(0, uid, self.layer, str(type), self.now, self.now, **fields)
        times = {"created": self.now, "updated": self.now}
        row = {**as_row(record.state()), **times, "uid": uid, "owner": self.transaction.owner, "layer": self.layer}
        record = replace(record, id=self.transaction.write(_INSERT, row).inserted_primary_key[0])  # type: ignore[index]
        self.history.log(operation, None, record)
        self.transaction.search.reindex(self.transaction, None, record)
        return record

    def update(self, record: Record, *, operation: str = "update", **fields: Any) -> Record:
        """Change these fields. When they already have these values, nothing is written or logged."""
        changed = replace(record, **self.cleaned(fields))
        if changed == record:
            return record
        if changed.deleted is None and changed.key and (record.deleted is not None or changed.key != record.key):
            holder = self.in_layer(record.layer).by_key(changed.type, changed.key)
            if holder is not None and holder.id != record.id:
                raise ToolError(
                    f"'{changed.key}' now names another {changed.type} (id {holder.id}). Remove that first."
                )
        changed = replace(changed, updated=self.now)
        self.overwrite(record, changed)
        self.history.log(operation, record, changed)
        return changed

    def put(self, type: str, key: str, **fields: Any) -> Record:
        """Create the record under this key, or update it."""
        existing = self.by_key(type, key)
        return self.add(type, key=key, **fields) if existing is None else self.update(existing, **fields)

    def remove(self, record: Record, operation: str = "delete") -> Record:
        """Move a record to the bin."""
        return self.update(record, operation=operation, deleted=record.deleted or self.now)

    def put_back(self, record: Record, state: Mapping[str, Any] | None, operation: str) -> Record:
        """Give a record an earlier state, as a new change. No state means that it did not exist."""
        return self.remove(record, operation) if state is None else self.update(record, operation=operation, **state)

    def overwrite(self, record: Record, changed: Record) -> None:
        """Write a record's new state without logging it, for erasure and import."""
        row = {**as_row(changed.state()), "updated": changed.updated}
        self.transaction.write(_UPDATE, {**row, "this": record.id, "whose": self.transaction.owner})
        self.transaction.search.reindex(self.transaction, record, changed)

    def destroy(self, doomed: Iterable[Record], *, keep_history: bool = False) -> None:
        """Delete rows for good, with their links, index entries and history."""
        for record in doomed:
            self.transaction.write(_DELETE, {"this": record.id, "whose": self.transaction.owner})
            self.transaction.search.reindex(self.transaction, record, None)
            self.links.drop_all(record)
            if not keep_history:
                self.history.drop_all(record)

    def cleaned(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Fields as they may be stored: within limits, and with credentials masked."""
        cleaned = dict(fields)
        limit = self.transaction.options.max_text_bytes
        for name in ("key", "kind", "title", "body", "source", "tags", "data"):
            if not (value := cleaned.get(name)):
                continue
            if _longest_text(value) > limit:
                raise LimitError("A text's size in bytes", limit, "max_text_bytes")
            cleaned[name], masked = credentials.mask_json(value)
            self.transaction.masked += masked
        if key := fields.get("key"):
            cleaned["key"] = _safe_key(key)
        if tags := cleaned.get("tags"):
            cleaned["tags"] = list(dict.fromkeys(tags))
        for name, longest in (("key", LONGEST_KEY), ("kind", LONGEST_KIND)):
            if len(cleaned.get(name) or "") > longest:
                what = "A key, name or title" if name == "key" else "A type"
                raise ArgumentError(f"{what} has at most {longest} characters. Shorten it.")
        return cleaned

    def _values(self, type: str | None, filters: Filters, paging: Mapping[str, Any]) -> dict[str, Any]:
        owner = self.transaction.owner
        return queries.bound_values(filters, owner=owner, now=self.now, layer=self.layer, type=type, **paging)


def _safe_key(key: str) -> str:
    """A key that holds a credential is masked too, with a digest that keeps two such keys apart."""
    masked, found = credentials.mask(key)
    return f"{masked}#{sha256(key.encode()).hexdigest()[:6]}" if found else key


def _longest_text(value: Any) -> int:
    if isinstance(value, str):
        return len(value.encode())
    if isinstance(value, list | dict):
        return max(map(_longest_text, (*value, *value.values()) if isinstance(value, dict) else value), default=0)
    return 0
