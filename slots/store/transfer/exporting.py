"""Writing everything that one owner has to an export file."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from sqlalchemy import Row, Table, func, select

from slots.common.progress import Progress, unwatched
from slots.errors import ToolError
from slots.store.access import Access
from slots.store.model import Type
from slots.store.privacy.visibility import is_secret
from slots.store.tables import changes, from_json, links, marks, projects, records, rows_by_id, to_json
from slots.store.transfer import files
from slots.store.transfer.copying import MEMORY, Meter
from slots.store.transfer.export_format import FORMAT, VERSION
from slots.store.transfer.files import File

_LONGEST_HEADER = 2000


def export(transaction: Access, path: Path, progress: Progress = unwatched) -> dict[str, Any]:
    """One item to a line, written as it is read. Records are named by uid, because ids belong to one store."""
    with files.explaining(path, "written"):
        if path.exists() or path.is_symlink():
            raise ToolError(f"{path} exists already. Choose another name.")
    counts = (select(func.count()).where(part.current.c.owner == transaction.owner) for part in MEMORY)
    meter = Meter(progress, sum(transaction.connection.scalar(count) or 0 for count in counts))
    uids: dict[int, str] = {}
    types: Counter[str] = Counter()

    def record_items() -> Iterator[dict[str, Any]]:
        for row in _rows(transaction, records, meter):
            uids[row.id] = row.uid
            types[row.type] += row.deleted is None
            yield _fields(row) | {"tags": from_json(row.tags, list) or [], "data": from_json(row.data, dict) or {}}

    link_items = (
        {"origin": uids[row.origin_id], "target": uids[row.target_id], **_fields(row)}
        for row in _rows(transaction, links, meter)
        if row.origin_id in uids and row.target_id in uids
    )
    change_items = (
        {"record": uids.get(row.record_id), **_fields(row)}
        | {"before": from_json(row.before, dict), "after": from_json(row.after, dict)}
        for row in _rows(transaction, changes, meter)
    )
    # The other marks follow from the records.
    mark_items = (_fields(row) for row in _rows(transaction, marks, meter) if is_secret(row.visibility))
    header = {"format": FORMAT, "version": VERSION, "owner": transaction.owner, "exported_at": transaction.now}
    with files.publishing(path, transaction.now) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(to_json(header).removesuffix("}"))
        sections = {"records": record_items(), "links": link_items, "changes": change_items, "marks": mark_items}
        sections["projects"] = (_fields(row) for row in _rows(transaction, projects, meter))
        written = {name: _write_section(file, name, items) for name, items in sections.items()}
        file.write("}\n")
    return File.at(path).described() | {"user_id": transaction.owner, **written, **familiar_counts(types)}


def familiar_counts(by_type: Mapping[str, int]) -> dict[str, int]:
    """Facts and episodes, under the names that agents know from a-memory's results."""
    return {"core_memory": by_type.get(Type.FACT, 0), "episodes": by_type.get(Type.EPISODE, 0)}


def owner_of(path: Path) -> str | None:
    """Whose export a file is, by its first line. None if that does not say."""
    with suppress(OSError, ValueError, KeyError, TypeError), path.open(encoding="utf-8") as file:
        return str(json.loads(file.readline(_LONGEST_HEADER).rstrip(",\n") + "}")["owner"])
    return None


def copies_since(data_dir: Path, owner: str, time: float) -> dict[str, list[str]]:
    """The files made since a time that may hold an owner's memory."""
    found = {
        "backups": [*files.backups(data_dir).files(), *files.set_aside_stores(data_dir)],
        "replica": files.replicas(data_dir).files(),
        "exports": [file for file in files.exports(data_dir).files() if owner_of(file.path) in (owner, None)],
    }
    return {name: [str(file.path) for file in made if file.created >= time] for name, made in found.items()}


def _rows(transaction: Access, table: Table, meter: Meter) -> Iterator[Row[Any]]:
    for rows in rows_by_id(transaction.connection, table, table.c.owner == transaction.owner):
        yield from rows
        meter.advance(len(rows))


def _fields(row: Row[Any]) -> dict[str, Any]:
    return {name: value for name, value in row._asdict().items() if name != "owner" and name.split("_")[-1] != "id"}


def _write_section(file: IO[str], name: str, items: Iterable[Mapping[str, Any]]) -> int:
    file.write(f',\n"{name}":[')
    count = 0
    for count, item in enumerate(items, 1):
        separator = "\n" if count == 1 else ",\n"
        file.write(separator + to_json(item))
    file.write("\n]")
    return count
