"""The store: opened and migrated at first use, then handing out transactions."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from slots.errors import StoreError
from slots.options import Options
from slots.store import schema
from slots.store.engines.address import postgres_url
from slots.store.engines.backend import Backend
from slots.store.engines.sqlite import FILE_NAME, Sqlite
from slots.store.index.search import Search
from slots.store.tables import records
from slots.store.transaction import Transaction


class Store:
    def __init__(
        self, options: Options, backend: Backend | None = None, on_erasure: Sequence[Callable[[str], None]] = ()
    ) -> None:
        self.options = options
        self.backend = backend or _backend_for(options)
        self.search = Search(self)
        self._on_erasure = on_erasure
        self._current = False
        self._opening = threading.Lock()

    @contextmanager
    def connection(self, *, writes: bool, owner: str | None = None) -> Iterator[Connection]:
        """A transaction on the whole store. Writing for no owner in particular excludes every other writer."""
        with self.explaining_errors():
            self._migrate_once()
            with self.backend.writing(owner) if writes else self.backend.reading() as connection:
                yield connection

    @contextmanager
    def transaction(self, owner: str, actor: str, writes: bool, clock: Callable[[], float]) -> Iterator[Transaction]:
        """A transaction that can reach one owner's records and no others."""
        with self.connection(writes=writes, owner=owner) as connection:
            # The clock is read under the lock, so that times follow the order of writes.
            transaction = Transaction(connection, self.search, self.options, owner, actor, writes, round(clock(), 3))
            yield transaction
        if transaction.erased:
            for listener in self._on_erasure:
                listener(owner)
            with self.explaining_errors():
                self.backend.wipe_freed_space()

    def owners(self) -> list[str]:
        with self.connection(writes=False) as connection:
            return sorted(connection.scalars(select(records.c.owner).distinct()))

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            cause = error.orig if isinstance(error.orig, Exception) else error
            raise StoreError(self.backend.explain(cause)) from None
        except OSError as error:
            raise StoreError(self.backend.explain(error)) from None

    def close(self) -> None:
        self.search.close()
        self.backend.close()

    def _migrate_once(self) -> None:
        if self._current:
            return
        with self._opening:
            with self.backend.reading() as connection:
                version = schema.version_of(connection)
            if version != schema.CURRENT:
                with self.backend.writing(None) as connection:
                    schema.upgrade(connection)
            self._current = True


def _backend_for(options: Options) -> Backend:
    if options.database_url is None:
        return Sqlite(options.data_dir / FILE_NAME)
    try:
        url = postgres_url(options.database_url)
    except ValueError as error:
        raise StoreError(f"ARIEL_DATABASE_URL cannot be used: {error}.") from None
    from slots.store.engines.postgres import Postgres  # its driver is optional

    return Postgres(url)
