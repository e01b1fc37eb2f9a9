"""Bringing rows of an older format up to date, whether they are in the store, a backup or an export."""

from collections import defaultdict
from dataclasses import replace
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection, select

from slots.options import Options
from slots.store import meta
from slots.store.index.postings import INDEX_VERSION
from slots.store.index.search import Search
from slots.store.model import Record, Scope, Type, mapping_key, with_facts
from slots.store.space import Space
from slots.store.tables import changes, records, row_as_record, rows_by_id
from slots.store.transaction import Transaction

PROJECT_LISTS = ("decisions", "artifacts")
"""Where a project of format 1 kept its decisions and files."""


def upgrade_rows(connection: Connection, search: Search, options: Options) -> None:
    """Convert every owner's rows of format 1, inside the caller's exclusive transaction."""
    for owner in list(connection.scalars(select(records.c.owner).union(select(changes.c.owner)))):
        transaction = Transaction(connection, options, owner, "migration", True, 0, search=search)
        space = transaction.space(None)
        for record in space.every(Type.PROJECT, Type.SNAPSHOT, Type.BRANCH):
            upgrade_record(space, record)
        edited = space.get_many(space.history.edited_ids(Type.FACT), Scope.ANY)
        withheld = space.find(None, scope=Scope.EXCEPTIONAL, order=None)
        space.withheld.learn((edited | {record.id: record for record in withheld}).values())
        space.history.tally_orphans()
        transaction.finish()


def upgrade_record(space: Space, record: Record) -> None:
    converted, *parts = upgraded(record)
    if converted != record:
        space.overwrite(record, converted)
        space = space.in_layer(record.layer)
        known = {part.uid for part in space.every(Type.DECISION, Type.MAPPING)} if parts else set()
        space.insert_all(
            [p for p in parts if p.uid not in known and not (p.key and not p.deleted and space.by_key(p.type, p.key))]
        )


def upgraded(record: Record) -> list[Record]:
    """A record of format 1 in format 2, followed by the records that were parts of it."""
    if record.type in (Type.SNAPSHOT, Type.BRANCH):
        return [with_facts(record, record.data.get("facts", []))]
    if record.type != Type.PROJECT:
        return [record]
    name, parts = record.key or "", []
    seen: dict[str, int] = defaultdict(int)
    for entry in _entries(record, "decisions", "decision"):
        # Its uid comes from its time, so that one decision in a store and in an older export is one record.
        seen[time := str(entry.get("created_at"))] += 1
        parts.append(_part(record, Type.DECISION, f"{time} {seen[time]}", entry, "decision", "created_at"))
    for entry in {entry["path"]: entry for entry in _entries(record, "artifacts", "path")}.values():
        part = _part(record, Type.MAPPING, entry["path"], entry, "path", "updated_at")
        parts.append(replace(part, key=mapping_key(name, entry["path"])))
    return [replace(record, data={field: v for field, v in record.data.items() if field not in PROJECT_LISTS}), *parts]


def index_is_current(connection: Connection) -> bool:
    return meta.read(connection, meta.INDEX_VERSION) == [INDEX_VERSION]


def rebuild_index(connection: Connection, search: Search) -> None:
    """Fill the word index anew from the records."""
    search.fulltext.clear(connection)
    for rows in rows_by_id(connection, records):
        for row in rows:
            search.put(connection, row.owner, row_as_record(row))
    meta.put(connection, meta.INDEX_VERSION, INDEX_VERSION)


def _entries(project: Record, field: str, text: str) -> list[dict[str, Any]]:
    entries = project.data.get(field)
    given = entries if isinstance(entries, list) else []
    return [
        entry if isinstance(entry, dict) and isinstance(entry.get(text), str) else {text: str(entry)} for entry in given
    ]


def _part(project: Record, type: Type, identity: str, entry: dict[str, Any], text: str, time: str) -> Record:
    uid = sha256(f"{project.uid} {type} {identity}".encode()).hexdigest()[:32]
    when = (
        float(entry[time]) if isinstance(entry.get(time), int | float) and 0 <= entry[time] < 1e11 else project.updated
    )
    data = {field: value for field, value in entry.items() if field not in (text, time)}
    fields = {"title": project.key or "", "body": entry[text], "source": project.source, "deleted": project.deleted}
    return Record(0, uid, project.layer, type.value, when, when, when, data=data, **fields)
