"""Backups and the replica. On either engine each is a SQLite file with the store's own tables, and no keys."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from slots.errors import StoreError, ToolError
from slots.store import schema
from slots.store.database import Store
from slots.store.engines.sqlite import FILE_NAME, Sqlite, open_read_only, primary_code
from slots.store.transfer import files
from slots.store.transfer.copying import MEMORY, Meter, Progress, Side, copy, side_of, unwatched
from slots.store.transfer.files import File

# A copy is marked in two fields of SQLite's header: `application_id` holds this, `user_version` a checksum.
_MARK = int.from_bytes(b"ARIB")


class _Draft(Sqlite):
    """A copy being written. It needs no journal on disk, because an unfinished one is thrown away."""

    def explain(self, error: Exception) -> str:
        fix = "Check that the disk is not full, and try again"
        return f"The copy cannot be written in {self.path.parent}: {error}. {fix}."

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.executescript("PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF")
        return connection


class _Saved(Sqlite):
    """A finished copy, which reading never changes."""

    def explain(self, error: Exception) -> str:
        if primary_code(error) == sqlite3.SQLITE_CANTOPEN:
            return f"The backup {self.path} cannot be opened. Check its rights."
        return f"The backup {self.path.name} is damaged ({error}). Nothing was changed; restore another one."

    def _connect(self) -> sqlite3.Connection:
        return open_read_only(self.path)


def back_up(store: Store, now: float, progress: Progress = unwatched) -> dict[str, Any]:
    """Write a verified copy of all memory, while others go on writing."""
    with side_of(store, writes=False) as source:
        return _write(source, files.backups(store.options.data_dir).fresh("backup", now), now, progress)


def refresh_replica(store: Store, now: float) -> dict[str, Any]:
    """Its folder is a data folder of its own, with a search index, that a server can read but not write."""
    folder = files.replicas(store.options.data_dir).path
    # Refreshes take turns, or a slow one could replace a newer copy. An empty database is a lock on any platform.
    with (
        closing(_store_on(store, Sqlite(folder.with_name(".replica-lock")))) as lock,
        lock.explaining_errors(),
        lock.backend.writing(None),
        side_of(store, writes=False) as source,
    ):
        return _write(source, folder / FILE_NAME, now, unwatched, replica=True)


def restore(
    store: Store, path: Path, now: float, progress: Progress = unwatched, *, set_aside: bool = False
) -> dict[str, Any]:
    """Replace all memory with a backup's, in one transaction. What was there is kept in a safety copy.

    A damaged store cannot be copied, so `set_aside` moves its files away instead.
    """
    with _opened(store, path) as source:
        kept = {"set_aside": str(_set_aside(store, now))} if set_aside else {}
        with side_of(store, writes=True) as target:
            # Under the same lock, so that no write falls between the safety copy and the restore.
            if not set_aside:
                safety = files.backups(store.options.data_dir).fresh(files.SAFETY_COPY, now)
                kept = {"safety_copy": _write(target, safety, now, progress)["name"]}
            target.empty()
            copy(source, target, MEMORY, progress, index=True)
        return {"restored": path.name, **kept, **source.counts(MEMORY)}


def _write(source: Side, path: Path, now: float, progress: Progress, *, replica: bool = False) -> dict[str, Any]:
    with (
        files.publishing(path, now, 0o400 if replica else 0o600) as partial,
        closing(_store_on(source.store, _Draft(partial))) as draft,
        side_of(draft, writes=True) as target,
    ):
        checksum = copy(source, target, MEMORY, progress, index=replica)
        target.connection.exec_driver_sql(f"PRAGMA application_id={_MARK}")
        target.connection.exec_driver_sql(f"PRAGMA user_version={_short(checksum)}")
        counts = target.counts(MEMORY)
    return File.at(path).described() | counts


@contextmanager
def _opened(store: Store, path: Path) -> Iterator[Side]:
    """The backup, once it has proved whole."""
    with closing(_store_on(store, _Saved(path))) as saved:
        with saved.explaining_errors(), saved.backend.reading() as connection:
            version = schema.version_of(connection, f"The backup {path.name}")
            mark = connection.exec_driver_sql("PRAGMA application_id").scalar()
            checksum = connection.exec_driver_sql("PRAGMA user_version").scalar()
        if version != schema.CURRENT or mark != _MARK:
            raise ToolError(f"{path.name} is not a backup that Ariel wrote. Nothing was changed.")
        with side_of(saved, writes=False) as source:
            if _short(source.checksum(MEMORY, Meter())) != checksum:
                raise StoreError(saved.backend.explain(ValueError("its checksum does not match")))
            yield source


def _set_aside(store: Store, now: float) -> Path:
    if not isinstance(store.backend, Sqlite):
        raise ToolError("Only a SQLite store can be set aside. For PostgreSQL, restore into a new, empty database.")
    folder = files.Folder(store.options.data_dir, "", "damaged").fresh("damaged", now)
    with files.explaining(folder, "written"):
        folder.mkdir(mode=0o700, parents=True)
        # The log goes first: left behind, it would be taken for the new store's.
        for name in (f"{FILE_NAME}-wal", f"{FILE_NAME}-shm", FILE_NAME):
            if (path := store.options.data_dir / name).exists():
                path.rename(folder / name)
    return folder


def _store_on(store: Store, backend: Sqlite) -> Store:
    return Store(replace(store.options, model=None), backend)


def _short(checksum: bytes) -> int:
    return int.from_bytes(checksum[:4], signed=True)
