"""The SQLite engine: one file in WAL mode, shared by several processes, with FTS5."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine

from slots.store.backend import FullText

FILE_NAME = "ariel.db"
_LOCK_WAIT_SECONDS = 60
_FIXES = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again",
    sqlite3.SQLITE_IOERR: "the disk failed a read or write, or is full. Check it and try again",
    sqlite3.SQLITE_READONLY: "it is read-only. Make it and its folder writable, or set ARIEL_DATA_DIR",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Make it and its folder writable, or set ARIEL_DATA_DIR",
    sqlite3.SQLITE_BUSY: f"another process has held its lock for {_LOCK_WAIT_SECONDS} s. Try again",
    sqlite3.SQLITE_CORRUPT: "it is damaged. Move it aside and restore a backup with memory_backup",
    sqlite3.SQLITE_NOTADB: "it is damaged, or not a store. Move it aside and restore a backup with memory_backup",
}


class Fts5:
    def put(self, connection: Connection, record_id: int, tokens: Sequence[str]) -> None:
        connection.exec_driver_sql(
            "INSERT OR REPLACE INTO record_terms (rowid, terms) VALUES (?, ?)", (record_id, " ".join(tokens))
        )

    def drop(self, connection: Connection, record_id: int) -> None:
        connection.exec_driver_sql("DELETE FROM record_terms WHERE rowid = ?", (record_id,))

    def holders(self, connection: Connection, groups: Sequence[Sequence[str]], limit: int) -> list[list[int]]:
        one = f"SELECT rowid FROM record_terms WHERE record_terms MATCH ? ORDER BY rowid DESC LIMIT {limit:d}"
        statement = "SELECT " + ", ".join([f"(SELECT group_concat(rowid) FROM ({one}))"] * len(groups))
        row = connection.exec_driver_sql(statement, tuple(" OR ".join(group) for group in groups)).one()
        return [list(map(int, ids.split(","))) if ids else [] for ids in row]


class Sqlite:
    name = "sqlite"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fulltext: FullText = Fts5()
        self.engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=QueuePool, max_overflow=-1, hide_parameters=True
        )
        # Writers of one process queue here, which is fairer and faster than SQLite's sleep and retry.
        self._writer = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self, owner: str | None) -> Iterator[Connection]:
        with self._writer, self.engine.connect() as connection:
            # Taking the lock first avoids the upgrade from reader to writer, which fails without waiting.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def wipe_freed_space(self) -> None:
        with self._writer, self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def explain(self, error: Exception) -> str:
        if isinstance(error, OSError):
            cause = f"{error.strerror}. Make its folder writable, or set ARIEL_DATA_DIR"
        else:
            cause = _FIXES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, f"{error}. Run memory_diagnose")
        return f"The store {self.path} cannot be used: {cause}."

    def close(self) -> None:
        self.engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():  # closing any handle on an open database would drop this process's locks
            os.close(os.open(self.path, os.O_CREAT | os.O_RDONLY, 0o600))
        connection = sqlite3.connect(self.path, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            _enter_wal(connection)
            connection.execute("PRAGMA synchronous=FULL")
            connection.execute("PRAGMA secure_delete=ON")
        except sqlite3.Error:
            connection.close()
            raise
        return connection


def _enter_wal(connection: sqlite3.Connection) -> None:
    """Changing the journal mode ignores the busy time-out, so servers that start together must retry."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
