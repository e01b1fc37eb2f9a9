"""The change log: every write with its state before and after, stored in the write's own transaction."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, select

from slots.store import deltas
from slots.store.access import Access
from slots.store.model import Change, Extent, Record, Type
from slots.store.tables import (
    CHANGE_COLUMNS,
    as_change,
    changes,
    from_json,
    in_chunks,
    records,
    rows_by_id,
    to_json,
    within,
)

NO_RECORD = 0
"""The record id of a change whose record is gone. For a message it is a tally, whose key is how many it stands for."""
_HOUR = 3600
NOT_SAVED = "not_saved"
_INSERT = changes.insert()
# These hold copies of other records' text. Logging their states would keep that text after an erasure.
_LOGGED_WITHOUT_STATE = (Type.MESSAGE, Type.SNAPSHOT, Type.BRANCH)


class History:
    """The change log of one owner, of some projects, in one layer or in both."""

    def __init__(self, transaction: Access, layer: str | None, extent: Extent) -> None:
        self._transaction = transaction
        self._extent = extent
        self._layer = layer

    def log(self, operation: str, before: Record | None, after: Record) -> None:
        if any(record.type in _LOGGED_WITHOUT_STATE for record in (before, after) if record):
            self._insert(operation, after, None, None)
        elif before is None:
            self._insert(operation, after, None, to_json(after.state()))
        else:
            old, new = before.state(), after.state()
            # A fact is written whole each time, and its history is read at random, so it is logged whole.
            if after.type != Type.FACT:
                old, new = deltas.compact(old, new)
            self._insert(operation, after, to_json(old), to_json(new))

    def note(self, operation: str, record: Record) -> None:
        """Log that something happened to a record, without changing it. Other projects do not learn of that."""
        self._insert(operation, replace(record, project=record.project or self._extent.home), None, None)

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
        offset: int = 0,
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
        return self._select(conditions, limit, offset)

    def count(self, operation: str, since: float) -> int:
        """How often something happened. A tally counts whole if its last event falls in the period."""
        found = self.find(operations=[operation], since=since)
        return sum(_tally_of(change) if change.type == Type.MESSAGE else 1 for change in found)

    def whole(self, change: Change, record: Record) -> Change:
        """A change with its full states, given its record as it is now."""
        if deltas.KEPT not in (change.after or ()):
            return change
        later = self._select([changes.c.record_id == change.record_id, changes.c.id > change.id], None)
        states = [*(next.before for next in reversed(later) if next.before), record.state()]
        before, after = (state and deltas.expand(state, states) for state in (change.before, change.after))
        return replace(change, before=before, after=after)

    def states(self, record: Record) -> list[dict[str, Any]]:
        """Every logged state of a record, oldest first. `deltas.expand` makes one whole."""
        found = reversed(self.find(record_id=record.id))
        return [state for change in found for state in (change.before, change.after) if state]

    def edited_ids(self, *types: str) -> list[int]:
        edits = (changes.c.type.in_(types), changes.c.before.is_not(None))
        return list(
            self._transaction.connection.scalars(select(changes.c.record_id).where(*self._mine(), *edits).distinct())
        )

    def holding(self, may_hold: Callable[[str], bool], record_id: int | None) -> Iterator[Change]:
        """The changes, of one record or of all, whose stored text passes a test."""
        conditions = self._mine()
        if record_id is not None:
            conditions.append(changes.c.record_id == record_id)
        for row in chain.from_iterable(rows_by_id(self._transaction.connection, changes, *conditions)):
            if may_hold(f"{row.key}\n{row.before}\n{row.after}"):
                yield as_change(row)

    def rewrite(self, change: Change) -> None:
        states = {"before": change.before and to_json(change.before), "after": change.after and to_json(change.after)}
        self._transaction.write(changes.update().where(changes.c.id == change.id).values(key=change.key, **states))

    def versions(self, current: Sequence[Record], *, latest: int | None = None) -> list[Record]:
        """The records, then each again with every other text that it once had, or had in the `latest` changes."""
        by_id = {record.id: record for record in current}
        found = {(record.id, record.body): record for record in current}
        for chunk in in_chunks(list(by_id)):
            edits = [changes.c.record_id.in_(chunk), changes.c.before.is_not(None)]
            query = select(changes.c.record_id, changes.c.before).where(
                changes.c.owner == self._transaction.owner, *edits
            )
            if latest is not None:
                query = query.order_by(changes.c.id.desc()).limit(latest)
            for record_id, before in self._transaction.connection.execute(query):
                state = from_json(before, dict)
                if state and deltas.has_body(state) and (record_id, state["body"]) not in found:
                    found[record_id, state["body"]] = replace(by_id[record_id], body=state["body"])
        return list(found.values())

    def tally(self, gone: Sequence[Change]) -> None:
        """Drop the log entries of messages that are gone. Those that reports count leave one tally for each hour."""
        for change in sorted(gone, key=lambda change: change.id):
            if change.operation != NOT_SAVED:
                self._drop(change)
                continue
            last = self._tally_in_hour_of(change)
            if last is None:
                self._make_tally(change, 1, change.time)
            else:
                self._make_tally(last, _tally_of(last) + 1, max(change.time, last.time))
                self._drop(change)

    def tally_orphans(self) -> None:
        """Format 1 kept every entry of the messages that it trimmed."""
        orphaned = ~select(records.c.id).where(records.c.id == changes.c.record_id).exists()
        self.tally(
            self._select([changes.c.type.in_([Type.MESSAGE, Type.STASHED]), changes.c.key.is_(None), orphaned], None)
        )

    def drop_all(self, record: Record) -> None:
        self._transaction.write(changes.delete().where(*self._of(record)))

    def move(self, record: Record, project: str) -> None:
        moving = changes.update().where(*self._of(record), changes.c.project == record.project)
        self._transaction.write(moving.values(project=project))

    def drop_since(self, time: float) -> int:
        return self._transaction.write(changes.delete().where(*self._mine(), changes.c.time >= time)).rowcount

    def _drop(self, change: Change) -> None:
        self._transaction.write(changes.delete().where(changes.c.id == change.id))

    def _tally_in_hour_of(self, change: Change) -> Change | None:
        """The newest tally of the change's layer, if it is of the same hour."""
        tallies = [changes.c.record_id == NO_RECORD, changes.c.operation == NOT_SAVED, changes.c.key.is_not(None)]
        newest = History(self._transaction, change.layer, Extent.only(change.project))._select(tallies, 1)
        if newest and newest[0].time // _HOUR == change.time // _HOUR:
            return newest[0]
        return None

    def _make_tally(self, change: Change, count: int, time: float) -> None:
        tally = changes.update().values(record_id=NO_RECORD, key=str(count), time=time)
        self._transaction.write(tally.where(changes.c.id == change.id))

    def _of(self, record: Record) -> list[ColumnElement[bool]]:
        return [changes.c.owner == self._transaction.owner, changes.c.record_id == record.id]

    def _mine(self) -> list[ColumnElement[bool]]:
        conditions = [changes.c.owner == self._transaction.owner, *within(changes, self._extent)]
        if self._layer is not None:
            conditions.append(changes.c.layer == self._layer)
        return conditions

    def _select(self, conditions: list[ColumnElement[bool]], limit: int | None, offset: int = 0) -> list[Change]:
        query = select(*CHANGE_COLUMNS).where(*self._mine(), *conditions).order_by(changes.c.id.desc())
        query = query.limit(limit).offset(offset or None)
        return [as_change(row) for row in self._transaction.connection.execute(query)]

    def _insert(self, operation: str, record: Record, before: str | None, after: str | None) -> None:
        call = self._transaction
        row: dict[str, Any] = {"owner": call.owner, "actor": call.actor, "batch": call.batch, "time": call.now}
        row |= {"layer": record.layer, "record_id": record.id, "type": record.type, "key": record.key}
        row["project"] = record.project
        call.write(_INSERT, row | {"operation": operation, "before": before, "after": after})


def _tally_of(change: Change) -> int:
    if change.key and change.key.isdecimal():
        return int(change.key)
    return 1
