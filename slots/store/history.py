"""The change log: every write with its state before and after, stored in the write's own transaction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import ColumnElement, select

from slots.store.model import Change, Record, Type
from slots.store.tables import CHANGE_COLUMNS, as_change, changes, from_json, in_chunks, to_json

if TYPE_CHECKING:
    from slots.store.transaction import Transaction

_INSERT = changes.insert()
# These hold copies of other records' text. Logging their states would keep that text after an erasure.
_LOGGED_WITHOUT_STATE = (Type.MESSAGE, Type.SNAPSHOT, Type.BRANCH)


class History:
    def __init__(self, transaction: Transaction, layer: str | None) -> None:
        self._transaction = transaction
        self._layer = layer

    def log(self, operation: str, before: Record | None, after: Record) -> None:
        if any(record.type in _LOGGED_WITHOUT_STATE for record in (before, after) if record):
            self.note(operation, after)
        else:
            self._insert(operation, after, to_json(before.state()) if before else None, to_json(after.state()))

    def note(self, operation: str, record: Record) -> None:
        """Log that something happened to a record, without changing it."""
        self._insert(operation, record, None, None)

    def get(self, change_id: int) -> Change | None:
        return next(iter(self._select([changes.c.id == change_id], None)), None)

    def find(
        self,
        type: str | None = None,
        *,
        record_id: int | None = None,
        key: str | None = None,
        batch: str | None = None,
        operations: Sequence[str] = (),
        since: float | None = None,
        limit: int | None = None,
    ) -> list[Change]:
        """Changes, newest first."""
        equal = {"type": type, "record_id": record_id, "key": key, "batch": batch}
        conditions: list[ColumnElement[bool]] = [
            changes.c[name] == value for name, value in equal.items() if value is not None
        ]
        if operations:
            conditions.append(changes.c.operation.in_(operations))
        if since is not None:
            conditions.append(changes.c.time >= since)
        return self._select(conditions, limit)

    def versions(self, records: Sequence[Record]) -> list[Record]:
        """The records, and each again with every other text that it once had."""
        by_id = {record.id: record for record in records}
        found = {(record.id, record.body): record for record in records}
        for chunk in in_chunks(list(by_id)):
            edits = [changes.c.record_id.in_(chunk), changes.c.before.is_not(None)]
            rows = self._transaction.connection.execute(
                select(changes.c.record_id, changes.c.before).where(*self._mine(), *edits)
            )
            for record_id, before in rows:
                if (state := from_json(before, dict)) and (record_id, state["body"]) not in found:
                    found[record_id, state["body"]] = replace(by_id[record_id], body=state["body"])
        return list(found.values())

    def drop_all(self, record: Record) -> None:
        self._transaction.write(changes.delete().where(*self._mine(), changes.c.record_id == record.id))

    def drop_since(self, time: float) -> int:
        return self._transaction.write(changes.delete().where(*self._mine(), changes.c.time >= time)).rowcount

    def _mine(self) -> list[ColumnElement[bool]]:
        in_layer = [] if self._layer is None else [changes.c.layer == self._layer]
        return [changes.c.owner == self._transaction.owner, *in_layer]

    def _select(self, conditions: list[ColumnElement[bool]], limit: int | None) -> list[Change]:
        query = select(*CHANGE_COLUMNS).where(*self._mine(), *conditions).order_by(changes.c.id.desc()).limit(limit)
        return [as_change(row) for row in self._transaction.connection.execute(query)]

    def _insert(self, operation: str, record: Record, before: str | None, after: str | None) -> None:
        call = self._transaction
        row: dict[str, Any] = {"owner": call.owner, "actor": call.actor, "batch": call.batch, "time": call.now}
        row |= {"layer": record.layer, "record_id": record.id, "type": record.type, "key": record.key}
        call.write(_INSERT, row | {"operation": operation, "before": before, "after": after})
