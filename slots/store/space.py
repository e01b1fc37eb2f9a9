"""Spaces and the transaction that hands them out. Every write here is masked, checked, logged and indexed."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sqlalchemy import bindparam

from slots.errors import ToolError
from slots.store.access import Access
from slots.store.history import History
from slots.store.index.search import Search
from slots.store.links import Links
from slots.store.model import ALL_PROJECTS, CORE_TYPES, EVERYWHERE, Extent, Found, Project, Record
from slots.store.privacy.visibility import strictest
from slots.store.privacy.withheld import Withheld
from slots.store.projects import Projects
from slots.store.reader import Reader
from slots.store.tables import as_row, records

_INSERT = records.insert()
_THIS_RECORD = (records.c.id == bindparam("this"), records.c.owner == bindparam("whose"))
_UPDATE = records.update().where(*_THIS_RECORD)
_DELETE = records.delete().where(*_THIS_RECORD)


class Space(Reader):
    """One owner's records in one layer and some projects, to read and write.

    With `layer` None it reads both layers, and can change records but not add any.

    A call's space reads its project and what holds everywhere, and adds to its project. Its text never gets into a
    record that holds everywhere: `update` gives the project a copy of that record instead.

    A write never shows a value that was made private or hidden, unless it is `stated`: the caller says this value and
    its visibility now, rather than bringing back a stored copy.
    """

    transaction: Transaction

    def __init__(self, transaction: Transaction, layer: str | None, extent: Extent) -> None:
        super().__init__(transaction, layer, extent)
        self.index = transaction.search
        self.withheld = transaction.withheld
        self.history = History(transaction, layer, extent)
        self.links = Links(transaction, layer, extent)

    def in_layer(self, layer: str | None) -> Space:
        return Space(self.transaction, layer, self.extent)

    def within(self, extent: Extent) -> Space:
        return Space(self.transaction, self.layer, extent)

    def own(self) -> Space:
        """Without what holds everywhere, unless that is where it writes."""
        return self.within(Extent.only(self.extent.home))

    def unshadowed(self) -> Space:
        """Also with the records whose key the project has taken over."""
        return self.within(replace(self.extent, shadows=False))

    def other_projects(self) -> Space:
        """Those that it does not read. Nothing is to be added there."""
        others = tuple(project for project in self.transaction.projects.by_id if not self.extent.covers(project))
        return self.within(Extent(EVERYWHERE, others))

    def of(self, record: Record) -> Space:
        """Where a record is. It is changed in place there, even if it holds everywhere."""
        return Space(self.transaction, record.layer, Extent.only(record.project))

    def search(
        self,
        query: str,
        limit: int,
        types: Sequence[str] = CORE_TYPES,
        *,
        kind: str = "",
        words_only: bool = False,
        where: Callable[[Record], bool] | None = None,
    ) -> Found:
        """Shown records that match the query, best first, optionally of one kind."""
        return self.index.find(self, query, limit, types, kind=kind, words_only=words_only, where=where)

    def add(
        self, type: str, *, operation: str = "create", uid: str = "", stated: bool = False, **fields: Any
    ) -> Record:
        if self.layer is None:
            raise RuntimeError("a new record needs a layer")
        self.transaction.refuse_unclear(fields)
        # Time leads the uid so that new rows land at the end of its index.
        uid = uid or f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"
        fields = {"occurred": self.now, "source": self.transaction.actor, **self.cleaned(fields)}
        record = Record(0, uid, self.layer, str(type), self.now, self.now, project=self.extent.home, **fields)
        if record.project == self.transaction.project.id:
            self.transaction.projects.store(self.transaction.project)
        record = self.withheld.guard(None, record, stated=stated)
        record = replace(record, id=self.transaction.write(_INSERT, self._row(record)).inserted_primary_key[0])  # type: ignore[index]
        self.history.log(operation, None, record)
        self._written(None, record)
        return record

    def insert_all(self, new: Sequence[Record]) -> list[Record]:
        """Store whole records with their own uids, layers, projects and times, and without logging."""
        if not new:
            return []
        guarded = [self.withheld.guard(None, record, stated=False) for record in new]
        inserting = _INSERT.returning(records.c.uid, records.c.id)
        ids = {row.uid: row.id for row in self.transaction.write(inserting, list(map(self._row, guarded)))}
        stored = [replace(record, id=ids[record.uid]) for record in guarded]
        for record in stored:
            self._written(None, record)
        return stored

    def update(self, record: Record, *, operation: str = "update", stated: bool = False, **fields: Any) -> Record:
        """Change these fields. When they already have these values, nothing is written or logged."""
        self.transaction.refuse_unclear(fields, record)
        changed = replace(record, **self.cleaned(fields))
        if self.is_borrowed(record) and _said_in(changed) != _said_in(record):
            return self.take_over(record, operation=operation, stated=stated, **fields)
        changed = self.withheld.guard(record, changed, stated=stated)
        if changed == record:
            return record
        if changed.deleted is None and changed.key and (record.deleted is not None or changed.key != record.key):
            holder = self.of(record).by_key(changed.type, changed.key)
            if holder is not None and holder.id != record.id:
                raise ToolError(
                    f"'{changed.key}' now names another {changed.type} (id {holder.id}). Remove that first."
                )
        changed = replace(changed, updated=self.now)
        self.history.log(operation, record, changed)
        self._store(record, changed)
        self._note_if_everywhere(record)
        return changed

    def is_borrowed(self, record: Record) -> bool:
        """Whether it holds everywhere, while this space writes to a project."""
        return record.project == EVERYWHERE != self.extent.home

    def take_over(self, record: Record, *, operation: str, stated: bool, **fields: Any) -> Record:
        """Give the project its own version of a record that holds everywhere, with these changes."""
        own = self.in_layer(record.layer).own()
        state = record.state() | {"source": self.transaction.actor} | fields
        taken = own.by_key(record.type, state["key"]) if state["key"] else None
        if taken:
            return own.update(taken, operation=operation, stated=stated, **state)
        if not stated:
            state["visibility"] = strictest(state["visibility"], record.visibility)
        copy = own.add(state.pop("type"), operation=operation, stated=stated, **state)
        self.unshadowed().links.copy_all(record, copy)
        self.transaction.taken_over.append(record.id)
        return copy

    def put(self, type: str, key: str, **fields: Any) -> Record:
        """Create the record under this key, or update it."""
        existing = self.by_key(type, key)
        if existing is None:
            return self.add(type, key=key, **fields)
        return self.update(existing, **fields)

    def touch(self, record: Record) -> Record:
        """Date a record now, because it was said again. Its state is the same, so nothing is logged."""
        self.transaction.write(_UPDATE, {"updated": self.now, "this": record.id, "whose": self.transaction.owner})
        return replace(record, updated=self.now)

    def release_key(self, record: Record) -> None:
        """Free a record's key for a moment, so that keys can change hands. `overwrite` must follow."""
        self.transaction.write(_UPDATE, {"key": None, "this": record.id, "whose": self.transaction.owner})

    def remove(self, record: Record, operation: str = "delete") -> Record:
        """Move a record to the bin."""
        return self.update(record, operation=operation, deleted=record.deleted or self.now)

    def put_back(self, record: Record, state: Mapping[str, Any] | None, operation: str) -> Record:
        """Give a record an earlier state, as a new change. No state means that it did not exist."""
        if state is None:
            return self.remove(record, operation)
        return self.update(record, operation=operation, **state)

    def overwrite(self, record: Record, changed: Record) -> Record:
        """Write a record's new state without logging it, for erasure and import."""
        changed = self.withheld.guard(record, changed, stated=False)
        self._store(record, changed)
        self._note_if_everywhere(record)
        return changed

    def move(self, record: Record, project: Project) -> Record:
        """Give a record another project, with its links and marks. Raises ToolError if its key is taken.

        Its history goes along, but not to everywhere: the earlier wording was never meant for other projects.
        """
        moved = replace(record, project=project.id)
        if moved == record:
            return record
        holder = self.of(moved).by_key(record.type, record.key) if record.key and record.deleted is None else None
        if holder:
            raise ToolError(
                f"{record.type} {record.id} has the key of {holder.type} {holder.id}, which is there already. "
                "Forget one of them first. Nothing was moved."
            )
        self.transaction.projects.store(project, follow=False)
        self.transaction.write(_UPDATE, {"project": project.id, "this": record.id, "whose": self.transaction.owner})
        if project.id != EVERYWHERE:
            self.history.move(record, project.id)
        self.links.move(record, project.id)
        self.index.reindex(self.transaction, record, moved)
        self.withheld.move(record, moved)
        return moved

    def destroy(self, doomed: Iterable[Record], *, keep_history: bool = False) -> None:
        """Delete rows for good, with their links, index entries and history."""
        for record in doomed:
            self.transaction.write(_DELETE, {"this": record.id, "whose": self.transaction.owner})
            self._written(record, None)
            self._note_if_everywhere(record)
            self.links.drop_all(record)
            if not keep_history:
                self.history.drop_all(record)

    def mark_copies(self) -> None:
        """Withhold or show again the messages, notes and proposals that this transaction's writes concern."""
        for copy, marked in self.withheld.misjudged_copies():
            self._store(copy, marked)

    def cleaned(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return self.transaction.cleaned(fields)

    def _store(self, record: Record, changed: Record) -> None:
        row = {**as_row(changed.state()), "updated": changed.updated}
        self.transaction.write(_UPDATE, {**row, "this": record.id, "whose": self.transaction.owner})
        self._written(record, changed)

    def _note_if_everywhere(self, record: Record) -> None:
        if record.project == EVERYWHERE != self.transaction.project.id:
            self.transaction.changed_everywhere.add(record.id)

    def _written(self, before: Record | None, after: Record | None) -> None:
        self.index.reindex(self.transaction, before, after)
        self.withheld.track(before, after)

    def _row(self, record: Record) -> dict[str, Any]:
        own = {name: getattr(record, name) for name in ("uid", "layer", "project", "created", "updated")}
        return {**as_row(record.state()), **own, "owner": self.transaction.owner}


@dataclass
class Transaction(Access):
    """One call's access to one owner's records. Its spaces share one view of what is withheld."""

    search: Search = field(kw_only=True)

    @cached_property
    def withheld(self) -> Withheld:
        return Withheld(self, self.search.fulltext)

    @cached_property
    def projects(self) -> Projects:
        return Projects(self)

    def space(self, layer: str | None) -> Space:
        """What the call reads and writes."""
        return Space(self, layer, Extent.of_call(self.project.id))

    def whole(self) -> Space:
        """The owner's records of both layers and all projects."""
        return Space(self, None, ALL_PROJECTS)

    def finish(self) -> None:
        """The last step before the commit."""
        if self.writes:
            self.whole().mark_copies()
            self.withheld.lately_erased.drop_expired()


def _said_in(record: Record) -> tuple[object, ...]:
    """What a project says by a write, as against the record's state: binned, private, weighty, switched off."""
    return record.key, record.title, record.body, record.tags, record.data, record.source, record.expires
