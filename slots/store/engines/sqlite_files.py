"""SQLite files other than the live store: backups and the replica, which every engine writes in this form."""

import sqlite3
from pathlib import Path

from sqlalchemy import Connection

from slots.errors import ToolError
from slots.store.engines.backend import Backend
from slots.store.engines.sqlite import FILE_NAME, Sqlite, open_read_only, primary_code

# A copy is marked in two fields of SQLite's header: `application_id` holds this, `user_version` a checksum.
_APPLICATION_ID = int.from_bytes(b"ARIB")
REPLICA_NAME = FILE_NAME


class DraftCopy(Sqlite):
    """A copy being written. It needs no journal on disk, because an unfinished one is thrown away."""

    def seal(self, connection: Connection, checksum: bytes) -> None:
        connection.exec_driver_sql(f"PRAGMA application_id={_APPLICATION_ID}")
        connection.exec_driver_sql(f"PRAGMA user_version={_short(checksum)}")

    def explain(self, error: Exception) -> str:
        fix = "Check that the disk is not full, and try again"
        return f"The copy cannot be written in {self.path.parent}: {error}. {fix}."

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.executescript("PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF")
        return connection


class SavedCopy(Sqlite):
    """A finished copy, which reading never changes."""

    def is_sealed(self, connection: Connection) -> bool:
        return connection.exec_driver_sql("PRAGMA application_id").scalar() == _APPLICATION_ID

    def has_checksum(self, connection: Connection, checksum: bytes) -> bool:
        return connection.exec_driver_sql("PRAGMA user_version").scalar() == _short(checksum)

    def explain(self, error: Exception) -> str:
        if primary_code(error) == sqlite3.SQLITE_CANTOPEN:
            return f"The backup {self.path} cannot be opened. Check its rights."
        return f"The backup {self.path.name} is damaged ({error}). Nothing was changed; restore another one."

    def _connect(self) -> sqlite3.Connection:
        return open_read_only(self.path)


def lock_file(path: Path) -> Backend:
    """An empty database, whose write lock works between processes on any platform."""
    return Sqlite(path)


def store_files(backend: Backend) -> list[Path]:
    """A store's files, the log first: left behind alone, it would be taken for a new store's."""
    if not isinstance(backend, Sqlite):
        raise ToolError("Only a SQLite store can be set aside. For PostgreSQL, restore into a new, empty database.")
    paths = (backend.path.with_name(backend.path.name + suffix) for suffix in ("-wal", "-shm", ""))
    return [path for path in paths if path.exists()]


def _short(checksum: bytes) -> int:
    return int.from_bytes(checksum[:4], signed=True)
