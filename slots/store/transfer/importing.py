"""Merging an export file into one owner's memory, inside the caller's transaction."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import Table, select

from slots.common.progress import Progress, unwatched
from slots.errors import ToolError
from slots.store import meta
from slots.store.database import Store
from slots.store.deltas import KEPT
from slots.store.history import NO_RECORD
from slots.store.model import EVERYWHERE, Project, Record, Scope, Type
from slots.store.privacy.marks import Mark
from slots.store.space import Transaction
from slots.store.tables import changes, links, records, to_json
from slots.store.transfer import files
from slots.store.transfer.copying import Meter
from slots.store.transfer.export_format import (
    Export,
    FileChange,
    FileLink,
    FileMark,
    FileProject,
    FileRecord,
    LoggedState,
    checked,
)
from slots.store.transfer.exporting import familiar_counts
from slots.store.upgrading import upgraded

_ROWS_PER_BATCH = 200
_MOST_NAMED = 20
_BULK = 1000
_Item = TypeVar("_Item")
_Slot = tuple[str, str, str, str]


def import_export(
    store: Store, transaction: Transaction, export: Export, progress: Progress = unwatched
) -> dict[str, Any]:
    """A record is the same as one here if it has its key and project, or else its uid. The newer state wins."""
    total = 2 * len(export.records) + len(export.links) + len(export.changes) + len(export.marks)
    total += len(export.projects)
    merge = _Merge(transaction, export, Meter(progress, total))
    merge.projects()
    outcomes = merge.records()
    counts = {name: outcomes[name] for name in ("added", "updated", "kept")}
    counts |= {"links": merge.links(), "changes": merge.changes()}
    merge.marks()
    if counts["added"] >= _BULK:
        store.backend.after_bulk_load(transaction.connection)
    result = {"name": export.path.name, "user_id": transaction.owner, **counts, **familiar_counts(merge.written)}
    erased = meta.read_time(transaction.connection, meta.LAST_ASKED_ERASURE + transaction.owner)
    warnings = []
    if merge.revived:
        ids = ", ".join(map(str, merge.revived[:_MOST_NAMED])) + (", …" if len(merge.revived) > _MOST_NAMED else "")
        warnings.append(f"Records that you had forgotten are back from the bin ({len(merge.revived):,}): {ids}.")
    if export.made < erased and (counts["added"] or counts["updated"]):
        warnings.append(
            f"{export.path.name} is from before the erasure at {files.in_words(erased)}. "
            "Erased text may have come back with it: erase that again."
        )
    if warnings:
        result["warning"] = " ".join(warnings)
    return result


class _Merge:
    def __init__(self, transaction: Transaction, export: Export, meter: Meter) -> None:
        self._transaction = transaction
        self._export = export
        self._meter = meter
        self._space = transaction.whole()
        self.written: Counter[str] = Counter()
        """Live records added or updated, by type."""
        self.revived: list[int] = []
        self._ids: dict[str, int] = {}
        """The id here of each uid in the file."""
        self._local_uids: dict[str, str] = {}
        self._added: dict[str, Record] = {}
        self._by_uid: dict[str, int] = {}
        self._by_slot: dict[_Slot, int] = {}
        self._moved: dict[str, str] = {}
        """The project here of each uid in the file that has been moved since."""
        self._projects_here: dict[str, str] = {}
        self._projects_in_file = {EVERYWHERE}
        c = records.c
        for row in self._mine(records, c.id, c.uid, c.layer, c.type, c.key, c.deleted, c.project):
            self._projects_here[row.uid] = row.project
            self._by_uid[row.uid] = row.id
            slot = _slot_of(row)
            if slot:
                self._by_slot[slot] = row.id

    def projects(self) -> None:
        for project in self._each("projects", self._export.projects, partial(checked, FileProject)):
            self._transaction.projects.store(Project(*dict(project).values()), follow=False)
            self._projects_in_file.add(project.uid)

    def records(self) -> Counter[str]:
        whole = [upgraded(record) for record in self._each("records", self._export.records, self._record)]
        incoming = [record for record, *_ in whole]
        self._refuse_doubles(incoming)
        names = {name for record in incoming for name in (record.uid, _slot_of(record)) if name}
        incoming += [part for _, *parts in whole for part in parts if names.isdisjoint((part.uid, _slot_of(part)))]
        self._space.withheld.keep_erased_secret([value for record in incoming for value in _fact_values(record)])
        outcomes: Counter[str] = Counter()
        # Records that are here under their uid go first, as they may give up a key that another one now has.
        known = [record for record in incoming if record.uid in self._by_uid]
        for record in sorted(known, key=lambda record: self._holder(record) not in (None, self._by_uid[record.uid])):
            outcomes[self._merge(record, self._holder(record) or self._by_uid[record.uid])] += 1
        new = []
        for record in incoming:
            if record.uid in self._by_uid:
                continue
            holder = self._holder(record)
            if holder:
                outcomes[self._merge(record, holder)] += 1
            else:
                new.append(record)
        for batch in _batches(new):
            self._add(batch)
        return outcomes + Counter(added=len(new))

    def links(self) -> int:
        names = ("origin_id", "target_id", "relation", "project")
        seen = {tuple(row) for row in self._mine(links, *(links.c[name] for name in names))}
        rows = []
        for row in self._each("links", self._export.links, self._link):
            ends = tuple(row[name] for name in names)
            if ends not in seen:
                seen.add(ends)
                rows.append(row)
        return self._insert(links, rows)

    def changes(self) -> int:
        """History comes with the records that are new here. Mixing two histories of one record would falsify both."""
        known_batches = {row.batch for row in self._mine(changes, changes.c.batch)}
        rows = [
            row
            for uid, row in self._each("changes", self._export.changes, self._change)
            if uid in self._added or (uid is None and row["batch"] not in known_batches)
        ]
        return self._insert(changes, rows)

    def marks(self) -> None:
        """What was private or hidden there is so here, in every copy."""
        self._space.withheld.learn(self._added.values())
        self._space.withheld.adopt(list(self._each("marks", self._export.marks, self._mark)))

    def _mark(self, item: Any) -> Mark:
        mark = Mark(**dict(checked(FileMark, item)))
        project = self._project_of(mark.project, mark.uid)
        return replace(mark, uid=self._local_uids.get(mark.uid, mark.uid), project=project)

    def _each(self, section: str, items: list[Any], convert: Callable[[Any], _Item]) -> Iterator[_Item]:
        for position, item in enumerate(items):
            try:
                converted = convert(item)
            except ToolError as error:
                raise self._export.refusal(f"{section}[{position}]", str(error)) from None
            items[position] = None  # a large file is not held twice
            self._meter.advance()
            yield converted

    def _record(self, item: Any) -> Record:
        record = Record(NO_RECORD, **self._space.cleaned(dict(checked(FileRecord, item))))
        if self._projects_here.get(record.uid, record.project) != record.project:
            self._moved[record.uid] = self._projects_here[record.uid]
        return replace(record, project=self._project_of(record.project, record.uid))

    def _project_of(self, in_file: str, *uids: str | None) -> str:
        """The project here of what belongs to these records. One that was moved stays where it is now."""
        if in_file not in self._projects_in_file:
            raise ToolError("it names a project that is not in the file")
        return next((self._moved[uid] for uid in uids if uid in self._moved), in_file)

    def _link(self, item: Any) -> dict[str, Any]:
        link = checked(FileLink, item)
        ends = {"origin_id": self._id_of(link.origin), "target_id": self._id_of(link.target)}
        fields = {"relation": self._label(link.relation), "weight": link.weight, "created": link.created}
        return ends | fields | {"project": self._project_of(link.project, link.origin, link.target)}

    def _change(self, item: Any) -> tuple[str | None, dict[str, Any]]:
        change = checked(FileChange, item)
        return change.record, {
            "record_id": NO_RECORD if change.record is None else self._id_of(change.record),
            "layer": change.layer,
            "type": change.type,
            "key": self._space.cleaned({"key": change.key})["key"],
            "operation": self._label(change.operation),
            "before": self._state(change.before),
            "after": self._state(change.after),
            "actor": self._label(change.actor),
            "batch": change.batch,
            "time": change.time,
            "project": self._project_of(change.project, change.record),
        }

    def _state(self, state: LoggedState | None) -> str | None:
        if state is None:
            return None
        return to_json(self._space.cleaned({name: value for name, value in state if name != KEPT or value}))

    def _label(self, text: str) -> str:
        return str(self._space.cleaned({"kind": text})["kind"])

    def _id_of(self, uid: str) -> int:
        if uid not in self._ids:
            raise ToolError("it names a record that is not in the file")
        return self._ids[uid]

    def _refuse_doubles(self, incoming: Sequence[Record]) -> None:
        seen: set[str | _Slot] = set()
        for position, record in enumerate(incoming):
            names = {record.uid, _slot_of(record) or record.uid}
            if not seen.isdisjoint(names):
                raise self._export.refusal(f"records[{position}]", "an earlier record has the same uid or key")
            seen |= names

    def _holder(self, record: Record) -> int | None:
        slot = _slot_of(record)
        return self._by_slot.get(slot) if slot else None

    def _merge(self, incoming: Record, local_id: int) -> str:
        self._ids[incoming.uid] = local_id
        self._meter.advance()
        local = self._space.get_many([local_id], Scope.ANY)[local_id]
        self._local_uids[incoming.uid] = local.uid
        if local.layer != incoming.layer:
            raise self._export.refusal(f"record {incoming.uid}", "the record with this uid is in the other layer")
        # People import to get back what they lost, so a record in the bin gives way to a live one, even an older.
        revives = local.deleted is not None and incoming.deleted is None and not self._was_succeeded(local)
        if (incoming.updated <= local.updated and not revives) or incoming.state() == local.state():
            return "kept"
        merged = replace(local, **incoming.state(), updated=incoming.updated)
        merged = self._space.withheld.guard(local, merged, stated=False)
        if merged.state() == local.state():
            return "kept"
        if local.deleted is not None and merged.deleted is None:
            self.revived.append(local_id)
        self._space.history.log("import", local, merged)
        self._space.overwrite(local, merged)
        old_slot, new_slot = _slot_of(local), _slot_of(merged)
        if old_slot:
            del self._by_slot[old_slot]
        if new_slot:
            self._by_slot[new_slot] = local_id
        self.written[merged.type] += merged.deleted is None
        return "updated"

    def _was_succeeded(self, record: Record) -> bool:
        """Nothing was lost with a stash that was popped, or a record that was replaced."""
        last = self._space.history.find(record_id=record.id, limit=1)
        return any(c.operation == "supersede" or (c.operation, c.type) == ("pop", Type.STASH) for c in last)

    def _add(self, batch: Sequence[Record]) -> None:
        # Snapshots and branches name their facts by uid, which is how an erasure finds those copies.
        for record in batch:
            if record.type in (Type.SNAPSHOT, Type.BRANCH):
                for fact in record.data.get("facts", ()):
                    fact["uid"] = self._local_uids.get(fact["uid"], fact["uid"])
        for record in self._space.insert_all(batch):
            self._ids[record.uid] = record.id
            self._added[record.uid] = record
            self.written[record.type] += record.deleted is None
        self._meter.advance(len(batch))

    def _insert(self, table: Table, rows: Sequence[dict[str, Any]]) -> int:
        for batch in _batches(rows):
            owned = [{**row, "owner": self._transaction.owner} for row in batch]
            self._transaction.connection.execute(table.insert(), owned)
        return len(rows)

    def _mine(self, table: Table, *columns: Any) -> Any:
        query = select(*columns).where(table.c.owner == self._transaction.owner)
        return self._transaction.connection.execute(query)


def _fact_values(record: Record) -> list[Record]:
    """The values of facts that a record holds, each as a fact that is as old as the record."""
    if record.type in (Type.SNAPSHOT, Type.BRANCH):
        return [
            replace(record, **{name: fact[name] for name in ("type", "uid", "key")}, body=fact.get("body", ""))
            for fact in record.data["facts"]
        ]
    if record.type in (Type.BRANCH_FACT, Type.PROPOSAL):
        return [replace(record, type=Type.FACT.value, key=record.data.get("key"))]
    if record.type == Type.FACT:
        return [record]
    return []


def _slot_of(record: Any) -> _Slot | None:
    """What only one live record can have."""
    if record.key is None or record.deleted is not None:
        return None
    return record.project, record.layer, record.type, record.key


def _batches(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    return (items[start : start + _ROWS_PER_BATCH] for start in range(0, len(items), _ROWS_PER_BATCH))
