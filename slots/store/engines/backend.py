"""All that differs between database engines: connecting, locking, id counters and full-text search."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from slots.errors import StoreError

LOCK_WAIT_SECONDS = 60
KEPT_CONNECTIONS = 10

TokenQuery = Sequence[Sequence[str]]
"""Groups of tokens. A record matches if it holds a token of every group."""
PREFIX = "*"
"""At the end of a query's token, it stands for any further characters."""


class FullText(Protocol):
    """The engine's full-text index. A token is a short run of lower-case letters and digits."""

    def put(self, connection: Connection, record_id: int, tokens: Sequence[str]) -> None: ...

    def drop(self, connection: Connection, record_id: int) -> None: ...

    def matching(self, connection: Connection, queries: Sequence[TokenQuery], limit: int) -> list[list[int]]:
        """For each query, the ids of the newest `limit` records that match it, newest first."""

    def entries(self, connection: Connection, ids: Sequence[int]) -> dict[int, set[str]]:
        """The tokens of those of these records that have an entry."""

    def ids(self, connection: Connection) -> set[int]: ...

    def clear(self, connection: Connection) -> None: ...


class Backend(Protocol):
    """What the store needs of a database engine."""

    name: str
    location: str
    """Where the store is, without secrets."""
    fulltext: FullText
    can_wipe: bool
    """Whether a client can get erased text out of the engine's own files."""

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one state of the store."""

    def writing(self, owner: str | None) -> AbstractContextManager[Connection]:
        """A transaction that excludes this owner's other writers, or with None everyone's. Durable on exit."""

    def last_ids(self, connection: Connection, tables: Sequence[str]) -> dict[str, int]:
        """The highest id that each table has given out, whether or not its row is still there."""

    def skip_ids(self, connection: Connection, last: Mapping[str, int]) -> None:
        """Make each table's next id higher than this one. A counter never moves back."""

    def after_bulk_load(self, connection: Connection) -> None:
        """Tell the query planner that the tables have changed a lot."""

    def integrity(self, connection: Connection) -> str | None:
        """What is wrong with the engine's own structures, or None."""

    def is_missing(self) -> bool:
        """Whether it is known, without connecting, that there is no store yet."""

    def is_read_only(self) -> bool:
        """Whether it is known, without trying, that no write can succeed."""

    def compact(self) -> None:
        """Rewrite the files without what was deleted. It holds the write lock, and never waits for readers."""

    def clear_log(self) -> bool:
        """Empty the write-ahead log, without waiting. False if a read or write is in the way."""

    def explain(self, error: Exception) -> str:
        """A database or file error as its cause and the fix, without statements, values or secrets."""

    def close(self) -> None: ...


@contextmanager
def explaining_errors(backend: Backend) -> Iterator[None]:
    """Raises StoreError for an error of the database or of its files."""
    try:
        yield
    except DBAPIError as error:
        cause = error.orig if isinstance(error.orig, Exception) else error
        raise StoreError(backend.explain(cause)) from None
    except OSError as error:
        raise StoreError(backend.explain(error)) from None
