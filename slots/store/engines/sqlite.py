"""The SQLite engine: one file in WAL mode, shared by several processes, with FTS5."""

import errno
import json
import os
import sqlite3
import stat
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine

from slots.errors import StoreError
from slots.store.engines.backend import KEPT_CONNECTIONS, LOCK_WAIT_SECONDS, FullText, TokenQuery

FILE_NAME = "ariel.db"
_FULL = "the disk is full. Free some space and try again"
_BUSY = f"another process or call has held its lock for {LOCK_WAIT_SECONDS} s. Try again"
_MAKE_WRITABLE = "Make its folder and the files in it writable, or set ARIEL_DATA_DIR"
_RESTORE = (
    "Stop the servers that use it, then run `ariel store restore --set-aside`, "
    "which keeps the damaged files and puts back the newest backup"
)
_FIXES = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: "the disk is full, or failed a read or write. Check it and try again",
    sqlite3.SQLITE_READONLY: f"it is read-only. {_MAKE_WRITABLE}",
    sqlite3.SQLITE_CANTOPEN: f"it cannot be opened. {_MAKE_WRITABLE}",
    sqlite3.SQLITE_BUSY: _BUSY,
    sqlite3.SQLITE_CORRUPT: f"it is damaged. {_RESTORE}",
    sqlite3.SQLITE_NOTADB: f"it is damaged, or not a store. {_RESTORE}",
}


class Fts5:
    """SQLite's full-text index."""

    def put(self, connection: Connection, record_id: int, tokens: Sequence[str]) -> None:
        connection.exec_driver_sql(
            "INSERT OR REPLACE INTO record_terms (rowid, terms) VALUES (?, ?)", (record_id, " ".join(tokens))
        )

    def drop(self, connection: Connection, record_id: int) -> None:
        connection.exec_driver_sql("DELETE FROM record_terms WHERE rowid = ?", (record_id,))

    def matching(self, connection: Connection, queries: Sequence[TokenQuery], limit: int) -> list[list[int]]:
        if not queries:
            return []
        one = f"SELECT rowid FROM record_terms WHERE record_terms MATCH ? ORDER BY rowid DESC LIMIT {limit:d}"
        statement = "SELECT " + ", ".join([f"(SELECT json_group_array(rowid) FROM ({one}))"] * len(queries))
        texts = tuple(" AND ".join(f"({' OR '.join(group)})" for group in query) for query in queries)
        return [json.loads(ids) for ids in connection.exec_driver_sql(statement, texts).one()]

    def entries(self, connection: Connection, ids: Sequence[int]) -> dict[int, set[str]]:
        statement = "SELECT rowid, terms FROM record_terms WHERE rowid IN (SELECT value FROM json_each(?))"
        rows = connection.exec_driver_sql(statement, (json.dumps(list(ids)),))
        return {record_id: set(terms.split()) for record_id, terms in rows}

    def ids(self, connection: Connection) -> set[int]:
        return set(connection.exec_driver_sql("SELECT rowid FROM record_terms").scalars())

    def clear(self, connection: Connection) -> None:
        # Rebuilding from no content never reads the old index, which may be the damaged part.
        connection.exec_driver_sql("DELETE FROM record_terms_content")
        connection.exec_driver_sql("INSERT INTO record_terms (record_terms) VALUES ('rebuild')")


class Sqlite:
    """The store in one SQLite file, which several processes may share."""

    name = "sqlite"
    can_wipe = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self.location = str(path)
        self.fulltext: FullText = Fts5()
        self.engine = create_engine(
            "sqlite://",
            creator=self._connect,
            poolclass=QueuePool,
            pool_size=KEPT_CONNECTIONS,
            max_overflow=-1,
            pool_use_lifo=True,  # the connection used last has the warmest page cache
            hide_parameters=True,
        )
        # Writers of one process queue here, which is fairer and faster than SQLite's sleep and retry.
        self._writer = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._begun("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self, owner: str | None) -> Iterator[Connection]:
        # Taking the lock first avoids the upgrade from reader to writer, which fails without waiting.
        with self._turn_to_write() as patience, self._begun("BEGIN IMMEDIATE", patience) as connection:
            yield connection
            connection.commit()

    def last_ids(self, connection: Connection, tables: Sequence[str]) -> dict[str, int]:
        counters = {name: last for name, last in connection.exec_driver_sql("SELECT name, seq FROM sqlite_sequence")}  # noqa: C416
        return {table: counters.get(table, 0) for table in tables}

    def skip_ids(self, connection: Connection, last: Mapping[str, int]) -> None:
        for table, own in self.last_ids(connection, list(last)).items():
            connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
            connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, max(own, last[table])))

    def after_bulk_load(self, connection: Connection) -> None:
        """SQLite plans these queries without statistics."""

    def integrity(self, connection: Connection) -> str | None:
        verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()
        if verdict == "ok":
            return None
        return f"The store is damaged: {verdict.splitlines()[-1]}. {_RESTORE}."

    def is_missing(self) -> bool:
        return not self.path.exists()

    def is_read_only(self) -> bool:
        return self.path.exists() and not self.path.stat().st_mode & stat.S_IWUSR

    def compact(self) -> None:
        # FTS5 keeps deleted entries until their segments merge.
        with self.writing(None) as connection:
            connection.exec_driver_sql("INSERT INTO record_terms (record_terms) VALUES ('optimize')")
        # `secure_delete` is not enough: balancing a b-tree leaves old copies of rows in the pages' unused space.
        with self._turn_to_write() as patience, self._begun("VACUUM", patience):
            pass

    def clear_log(self) -> bool:
        # With no patience, a checkpoint gives up at once, rather than waiting for readers while it holds the lock.
        with self._turn_to_write(), self.engine.connect() as connection, _waiting_at_most(connection, 0):
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]

    def explain(self, error: Exception) -> str:
        if not isinstance(error, OSError):
            cause = _FIXES.get(primary_code(error), f"{error}. Run memory_diagnose")
        elif error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause = _FULL
        else:
            cause = f"{error.strerror}. {_MAKE_WRITABLE}"
        return f"The store {self.path} cannot be used: {cause}."

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _turn_to_write(self) -> Iterator[float]:
        """Wait for this process's other writers. Gives the seconds that are left to wait for other processes."""
        began = time.monotonic()
        if not self._writer.acquire(timeout=LOCK_WAIT_SECONDS):
            raise StoreError(f"The store {self.path} cannot be used: {_BUSY}.")
        try:
            yield LOCK_WAIT_SECONDS - (time.monotonic() - began)
        finally:
            self._writer.release()

    @contextmanager
    def _begun(self, begin: str, patience: float = LOCK_WAIT_SECONDS) -> Iterator[Connection]:
        with self.engine.connect() as connection:
            driver = connection.connection.driver_connection
            try:
                # Shortening the wait takes two statements, which only a writer that has queued for long needs.
                if patience < LOCK_WAIT_SECONDS - 0.1:
                    with _waiting_at_most(connection, patience):
                        connection.exec_driver_sql(begin)
                else:
                    connection.exec_driver_sql(begin)
                yield connection
            finally:
                if isinstance(driver, _ReadOnly):
                    # A replica is refreshed by replacing its file, which only a new connection sees.
                    connection.detach()

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            _create_private(self.path)
        elif self.is_read_only():
            return open_read_only(self.path)
        connection = sqlite3.connect(self.path, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            _enter_wal(connection)
            connection.execute("PRAGMA synchronous=FULL")
            connection.execute("PRAGMA secure_delete=ON")
            connection.execute("PRAGMA journal_size_limit=67108864")  # or one big import's log stays on disk
        except sqlite3.Error:
            connection.close()
            raise
        return connection


class _ReadOnly(sqlite3.Connection):
    """A connection that cannot write, even for root."""


def open_read_only(path: Path) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode=ro"
    return sqlite3.connect(
        address, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False, factory=_ReadOnly, uri=True
    )


def primary_code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


@contextmanager
def _waiting_at_most(connection: Connection, seconds: float) -> Iterator[None]:
    connection.exec_driver_sql(f"PRAGMA busy_timeout={max(int(seconds * 1000), 0)}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={int(LOCK_WAIT_SECONDS * 1000)}")


def _create_private(path: Path) -> None:
    # Exclusive, because closing any handle on an open database would drop this process's locks on it.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDONLY, 0o600))


def _enter_wal(connection: sqlite3.Connection) -> None:
    """Changing the journal mode ignores the busy time-out, so servers that start together must retry."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
