"""Recognising another server's data, and storing it for all its owners in one transaction."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import select

from slots.common.progress import Progress
from slots.common.textfile import read_text
from slots.store.database import Store
from slots.store.model import NO_PROJECT, Project, Type
from slots.store.space import Transaction
from slots.store.tables import records
from slots.store.transfer import files
from slots.store.transfer.export_format import Export
from slots.store.transfer.foreign import A_MEMORY_DATABASE, a_memory, server_memory
from slots.store.transfer.foreign.conversion import Conversion, Item, uid_of
from slots.store.transfer.importing import import_export

_COUNTS = ("added", "updated", "kept", "links", "changes")


def convert(path: Path, fallback_owner: str, most_bytes: int, progress: Progress) -> Conversion | None:
    """None for any other file, which Ariel's own reader then takes or explains."""
    with files.explaining(path, "read"):
        if path.is_dir():
            return a_memory.convert_folder(path, fallback_owner, progress)
        if path.name == A_MEMORY_DATABASE:
            return a_memory.convert_folder(path.parent, fallback_owner, progress)
        try:
            if path.stat().st_size > most_bytes:
                return None
            text = read_text(path)
        except ValueError:
            return None
        if server_memory.is_its_file(path, text):
            return server_memory.convert(path, text, fallback_owner, progress)
        if a_memory.is_its_export(text):
            return a_memory.convert_export(path, text, fallback_owner)
    return None


def store_all(
    store: Store,
    conversion: Conversion,
    actor: str,
    clock: Callable[[], float],
    progress: Progress,
    project: Project = NO_PROJECT,
) -> dict[str, Any]:
    total = sum(map(_size, conversion.exports.values()))
    done = masked = 0
    owners = {}
    with store.connection(writes=True) as connection:
        for owner, export in sorted(conversion.exports.items()):
            transaction = Transaction(connection, store.options, owner, actor, True, clock(), search=store.search)
            if project != NO_PROJECT:
                _give_project(export, transaction.projects.resolve(project))
            if conversion.dated_by_file:
                _keep_known_times(transaction, export)
            types = Counter(type for record in export.records for type in _types_in(record))
            counts = import_export(store, transaction, export, _part_of(progress, done, _size(export), total))
            transaction.finish()
            owners[owner] = {name: counts[name] for name in _COUNTS} | {"found": dict(types.most_common())}
            done += _size(export)
            masked += transaction.masked
    return {
        "name": conversion.path.name,
        "source": conversion.source,
        **{name: sum(counts[name] for counts in owners.values()) for name in _COUNTS},
        "project": None if project == NO_PROJECT else project.name,
        "masked": masked,
        "owners": owners,
        "skipped": dict(+conversion.skipped),
        "altered": dict(+conversion.altered),
        "warnings": conversion.warnings,
    }


def _give_project(export: Export, project: Project) -> None:
    """The uids change too: they derive from names, which another project's file may have as well."""
    export.projects.append({"uid": project.id, "name": project.name, "path": project.path, "remote": project.remote})
    for item in (*export.records, *export.links, *export.changes):
        item["project"] = project.id
    holders = [record for record in export.records if record["type"] in (Type.SNAPSHOT, Type.BRANCH)]
    for holder in holders:
        holder["data"]["facts"] = [fact | {"uid": uid_of(project.id, fact["uid"])} for fact in holder["data"]["facts"]]
    for items, names in (
        (export.records, ["uid"]),
        (export.links, ["origin", "target"]),
        (export.changes, ["record", "batch"]),
    ):
        for item in items:
            item.update({name: uid_of(project.id, item[name]) for name in names})


def _types_in(record: Item) -> list[str]:
    """A project brings its decisions and mappings along in its data."""
    if "deleted" in record:
        return ["forgotten"]
    if record["type"] != Type.PROJECT:
        return [record["type"]]
    data = record["data"]
    return [record["type"], *("decision" for _ in data["decisions"]), *("mapping" for _ in data["artifacts"])]


def _size(export: Export) -> int:
    return len(export.records) + len(export.links) + len(export.changes)


def _part_of(progress: Progress, start: int, size: int, total: int) -> Progress:
    return lambda done, steps: progress(start + size * done // max(steps, 1), total)


def _keep_known_times(transaction: Transaction, export: Export) -> None:
    query = select(records.c.uid, records.c.created).where(records.c.owner == transaction.owner)
    known = {row.uid: row.created for row in transaction.connection.execute(query)}
    for record in export.records:
        if record["uid"] in known:
            record.update(dict.fromkeys(("created", "updated", "occurred"), known[record["uid"]]))
