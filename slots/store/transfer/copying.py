"""Copying whole tables between stores of any engine. Backup, restore, replica and move are all built on it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Table, TableClause, column, func, select, table

from slots.common.progress import Progress, unwatched
from slots.errors import StoreError
from slots.store import upgrading
from slots.store.engines.backend import Backend, explaining_errors
from slots.store.engines.sqlite_files import DraftCopy
from slots.store.index.search import fill
from slots.store.tables import changes, links, marks, projects, records
from slots.store.transfer import files
from slots.store.transfer.files import File

_CURRENT = {"records": records, "links": links, "changes": changes, "marks": marks, "projects": projects}
_ROWS_PER_BATCH = 200
_as_text = json.JSONEncoder(default=repr).encode


class Meter:
    """Counts the steps of a job for its `Progress`."""

    def __init__(self, progress: Progress = unwatched, total: int = 0) -> None:
        self._progress = progress
        self._total = total
        self._done = 0

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        self._progress(self._done, self._total)


class Part(NamedTuple):
    """A table as one format has it."""

    name: str
    """As reports, checksums and older formats call it."""
    current: Table
    columns: tuple[str, ...]

    @classmethod
    def of(cls, name: str, current: Table, *, without: str = "") -> "Part":
        return cls(name, current, tuple(column.name for column in current.c if column.name != without))


MEMORY = tuple(Part.of(name, current) for name, current in _CURRENT.items())
_BEFORE_PROJECTS = tuple(Part.of(part.name, part.current, without="project") for part in MEMORY)
_MEMORY_BY_FORMAT = {
    upgrading.FIRST: _BEFORE_PROJECTS[:3],
    upgrading.SECOND: _BEFORE_PROJECTS[:4],
    upgrading.THIRD: MEMORY,
    upgrading.CURRENT: MEMORY,
}


@dataclass(frozen=True)
class Side:
    """One end of a copy: a database, in a transaction on all of it. Each end explains its own errors."""

    backend: Backend
    connection: Connection
    version: str = upgrading.CURRENT

    @property
    def memory(self) -> Sequence[Part]:
        return _MEMORY_BY_FORMAT[self.version]

    def table_of(self, part: Part) -> TableClause:
        name = part.current.name if self.version >= upgrading.THIRD else part.name
        return table(name, *(column(each, part.current.c[each].type) for each in part.columns))

    def table_named(self, name: str) -> TableClause:
        return self.table_of(next(part for part in self.memory if part.name == name))

    def counts(self, parts: Sequence[Part]) -> dict[str, int]:
        counting = {part.name: select(func.count()).select_from(self.table_of(part)) for part in parts}
        with explaining_errors(self.backend):
            return {name: self.connection.scalar(query) or 0 for name, query in counting.items()}

    def batches(self, part: Part) -> Iterator[Sequence[Row[Any]]]:
        source = self.table_of(part)
        first = query = select(source).order_by(source.c.id).limit(_ROWS_PER_BATCH)
        while True:
            with explaining_errors(self.backend):
                rows = self.connection.execute(query).all()
            if not rows:
                return
            yield rows
            query = first.where(source.c.id > rows[-1].id)

    def checksum(self, parts: Sequence[Part], meter: Meter) -> bytes:
        """Equal for equal rows, on either engine."""
        digest = sha256()
        for part in parts:
            for rows in self.batches(part):
                digest.update(_fingerprint(part, rows))
                meter.advance(len(rows))
        return digest.digest()

    def empty(self) -> None:
        """Remove all memory, and what is derived from it. Keys and id counters stay."""
        with explaining_errors(self.backend):
            for doomed in (*_CURRENT.values(), table("record_vectors")):
                self.connection.execute(doomed.delete())
            self.backend.fulltext.clear(self.connection)

    def index(self, meter: Meter) -> None:
        """Fill an empty search index from the records. An index is never copied, so it cannot arrive stale."""
        for rows in self.batches(MEMORY[0]):
            with explaining_errors(self.backend):
                fill(self.backend.fulltext, self.connection, rows)
            meter.advance(len(rows))


def copy(source: Side, target: Side, parts: Sequence[Part], progress: Progress, *, index: bool) -> bytes:
    """Copy rows with their ids into empty tables, then read them back and compare. Returns their checksum."""
    counts = source.counts(parts)
    steps = 2 * sum(counts.values())
    if index:
        steps += counts["records"]
    meter = Meter(progress, steps)
    digest = sha256()
    for part in parts:
        inserting = target.table_of(part).insert()
        for rows in source.batches(part):
            digest.update(_fingerprint(part, rows))
            with explaining_errors(target.backend):
                target.connection.execute(inserting, [row._asdict() for row in rows])
            meter.advance(len(rows))
    if target.checksum(parts, meter) != digest.digest() or target.counts(parts) != counts:
        raise StoreError("The copy differs from its source, so it was discarded. Run memory_diagnose on the source.")
    _carry_ids(source, target)
    if index:
        target.index(meter)
        with explaining_errors(target.backend):
            target.backend.after_bulk_load(target.connection)
    return digest.digest()


def write_backup(
    source: Side, path: Path, now: float, progress: Progress = unwatched, *, replica: bool = False
) -> dict[str, Any]:
    """A verified SQLite file in the source's format. A replica has a search index, and is read-only."""
    with (
        files.publishing(path, now, 0o400 if replica else 0o600) as partial,
        closing(DraftCopy(partial)) as draft,
        explaining_errors(draft),
        draft.writing(None) as connection,
    ):
        upgrading.upgrade(connection, source.version)
        if replica:
            upgrading.rebuild_index(connection, draft.fulltext)
        target = Side(draft, connection, source.version)
        draft.seal(connection, copy(source, target, source.memory, progress, index=replica))
        counts = target.counts(source.memory)
    return File.at(path).described() | counts


def _carry_ids(source: Side, target: Side) -> None:
    names = {source.table_of(part).name: target.table_of(part).name for part in source.memory}
    with explaining_errors(source.backend):
        last_ids = source.backend.last_ids(source.connection, list(names))
    with explaining_errors(target.backend):
        target.backend.skip_ids(target.connection, {names[name]: last for name, last in last_ids.items()})


def _fingerprint(part: Part, rows: Sequence[Row[Any]]) -> bytes:
    return _as_text([part.name, *map(tuple, rows)]).encode()
