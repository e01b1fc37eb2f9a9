"""The store: opened and migrated at first use, then handing out transactions."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, select

from slots.errors import StoreError
from slots.options import Options
from slots.store import meta, upgrading
from slots.store.engines.backend import Backend, explaining_errors
from slots.store.engines.choice import backend_for
from slots.store.index.search import Search
from slots.store.model import NO_PROJECT, Project
from slots.store.privacy.wiping import Wiper
from slots.store.space import Transaction
from slots.store.tables import records
from slots.store.transfer import files
from slots.store.transfer.copying import Side, write_backup

logger = logging.getLogger(__name__)


class Store:
    """The database of all owners' memories. It is migrated at first use, and hands out transactions."""

    def __init__(
        self,
        options: Options,
        backend: Backend | None = None,
        on_erasure: Sequence[Callable[[str], None]] = (),
        on_asked_erasure: Sequence[Callable[[str], None]] = (),
    ) -> None:
        """Listeners get the owner after the commit. Those of `on_erasure` also hear of housekeeping."""
        self.options = options
        self.backend = backend or backend_for(options)
        self.search = Search(options, self.backend.fulltext, self)
        self.wiper = Wiper(self.backend)
        self._on_erasure, self._on_asked_erasure = on_erasure, on_asked_erasure
        self.upgrade_notice: str | None = None
        """Set when this process has migrated the store, until a result has told of it."""
        self._current = False
        self._opening = threading.Lock()

    @contextmanager
    def connection(self, *, writes: bool, owner: str | None = None) -> Iterator[Connection]:
        """A transaction on the whole store. Writing for no owner in particular excludes every other writer."""
        with self.explaining_errors():
            self._migrate_once()
            opened = self.backend.writing(owner) if writes else self.backend.reading()
            with opened as connection:
                upgrading.refuse_if_upgraded(connection)
                yield connection

    @contextmanager
    def transaction(
        self,
        owner: str,
        actor: str,
        writes: bool,
        clock: Callable[[], float],
        *,
        project: Project = NO_PROJECT,
        wipe: bool = True,
    ) -> Iterator[Transaction]:
        """A transaction that can reach one owner's records and no others. Its spaces are those of `project`.

        After an erasure it wipes the engine's files. A caller with several to do passes `wipe=False`, and wipes once.
        """
        with self.connection(writes=writes, owner=owner) as connection:
            # The clock is read under the lock, so that times follow the order of writes.
            now = round(clock(), 3)
            transaction = Transaction(connection, self.options, owner, actor, writes, now, search=self.search)
            transaction.project = transaction.projects.resolve(project)
            yield transaction
            transaction.finish()
            if transaction.erased:
                meta.put(connection, meta.LAST_ERASURE + owner, repr(time.time()))
            if transaction.asked_to_erase:
                meta.put(connection, meta.LAST_ASKED_ERASURE + owner, repr(clock()))
            if transaction.erased and self.backend.can_wipe:
                meta.add(connection, meta.WIPE_PENDING, transaction.batch)
        if transaction.asked_to_erase:
            for listener in self._on_asked_erasure:
                listener(owner)
        if transaction.erased:
            for listener in self._on_erasure:
                listener(owner)
            transaction.wiped = wipe and self.wiper.wipe()

    def last_erasure(self, owner: str | None) -> float:
        """The system time of an owner's latest erasure by any process, or of anyone's. 0 if there was none."""
        with self.connection(writes=False) as connection:
            if owner is None:
                return max(map(float, meta.read_all(connection, meta.LAST_ERASURE)), default=0)
            return meta.read_time(connection, meta.LAST_ERASURE + owner)

    def exists(self) -> bool:
        """Whether the store has been created. Asking does not create it."""
        if self._current:
            return True
        with self.explaining_errors():
            if self.backend.is_missing():
                return False
            with self.backend.reading() as connection:
                return upgrading.version_of(connection) is not None

    def owners(self) -> list[str]:
        with self.connection(writes=False) as connection:
            return sorted(connection.scalars(select(records.c.owner).distinct()))

    def explaining_errors(self) -> AbstractContextManager[None]:
        return explaining_errors(self.backend)

    def close(self) -> None:
        self.search.close()
        self.wiper.close()
        self.backend.close()

    def _migrate_once(self) -> None:
        if self._current:
            return
        with self._opening:
            with self.backend.reading() as connection:
                version = upgrading.version_of(connection)
                ready = version == upgrading.CURRENT and upgrading.index_is_current(connection)
                unwiped = version == upgrading.CURRENT and meta.read(connection, meta.WIPE_PENDING)
            if not ready:
                self._migrate(version)
            if unwiped:
                self.wiper.wipe_later()
            self._current = True

    def _migrate(self, version: str | None) -> None:
        """Schema, rows and index change in one transaction, so a crash leaves the old format whole."""
        if version is not None and self.backend.is_read_only():
            raise StoreError(
                f"The store {self.backend.location} is from an older Ariel, and read-only, so it cannot be upgraded. "
                "If it is a replica, refresh it with memory_sync_replica; otherwise make it writable."
            )
        with self.backend.writing(None) as connection:
            version = upgrading.version_of(connection)
            backup = None
            if version not in (None, upgrading.CURRENT):
                now = time.time()
                path = files.backups(self.options.data_dir).fresh(files.BEFORE_UPGRADE, now)
                backup = write_backup(Side(self.backend, connection, version), path, now)["path"]
            upgrading.upgrade(connection)
            if version is not None and version < upgrading.THIRD:
                upgrading.upgrade_rows(connection, self.search, self.options, version)
                # Older formats did not tell an erasure from housekeeping.
                meta.copy_all(connection, meta.LAST_ERASURE, connection, meta.LAST_ASKED_ERASURE)
            if not upgrading.index_is_current(connection):
                upgrading.rebuild_index(connection, self.backend.fulltext)
        if version and backup:
            self.upgrade_notice = _upgrade_notice(version, backup)
            logger.warning("%s", self.upgrade_notice)


def _upgrade_notice(earlier: str, backup: str) -> str:
    sentences = [f"The store was upgraded to format {int(upgrading.CURRENT)}."]
    if earlier < upgrading.THIRD:
        sentences.append("Memory now belongs to a project, and earlier records hold everywhere.")
    sentences.append(f"The earlier Ariel can restore {backup} into a new store.")
    return " ".join(sentences)
