"""Backups and the replica. On either engine each is a SQLite file of the store's tables, without keys or logins."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError

from slots.common.progress import Progress, unwatched
from slots.errors import StoreError, ToolError
from slots.options import Options
from slots.store import meta, upgrading
from slots.store.database import Store
from slots.store.engines.backend import explaining_errors
from slots.store.engines.sqlite_files import REPLICA_NAME, SavedCopy, lock_file, store_files
from slots.store.transfer import files
from slots.store.transfer.copying import Meter, Side, copy, write_backup
from slots.store.transfer.kept_secrets import Secrets, keep_secrets, read_secrets
from slots.store.transfer.shown_again import first_exposed, name_of

_T = TypeVar("_T")


class ErasedSince(ToolError):
    """A restore may undo an erasure or show a secret, and is refused. The caller adds how to ask for it anyway."""


@contextmanager
def side_of(store: Store, *, writes: bool) -> Iterator[Side]:
    with store.connection(writes=writes) as connection:
        yield Side(store.backend, connection)


def require_store(store: Store) -> None:
    """Using a store creates it, which a command that only copies one must not do: its folder may be mistyped."""
    if store.options.database_url is None:
        if not store_files(store.backend):
            raise ToolError(f"There is no store in {store.options.data_dir}. Name its folder with --data-dir.")
        return
    with store.explaining_errors(), store.backend.reading() as connection:
        if upgrading.version_of(connection) is None:
            raise ToolError(f"There is no store in PostgreSQL at {store.backend.location}. Check ARIEL_DATABASE_URL.")


def back_up(store: Store, now: float, progress: Progress = unwatched) -> dict[str, Any]:
    """Write a verified copy of all memory, while others go on writing."""
    with side_of(store, writes=False) as source:
        return write_backup(source, files.backups(store.options.data_dir).fresh("backup", now), now, progress)


def refresh_replica(store: Store, now: float) -> dict[str, Any]:
    """Its folder is a data folder of its own, with a search index, that a server can read but not write."""
    folder = files.replicas(store.options.data_dir).path
    # One refresh at a time, or a slow one could replace a newer copy.
    with (
        closing(lock_file(folder.with_name(".replica-lock"))) as lock,
        explaining_errors(lock),
        lock.writing(None),
        side_of(store, writes=False) as source,
    ):
        return write_backup(source, folder / REPLICA_NAME, now, replica=True)


def restore(
    store: Store,
    path: Path,
    now: float,
    progress: Progress = unwatched,
    *,
    set_aside: bool = False,
    with_erased: bool = False,
) -> dict[str, Any]:
    """Replace all memory with a backup's, in one transaction. What was there is kept in a safety copy.

    A damaged store cannot be copied, so `set_aside` moves its files away instead. Raises ErasedSince for a backup from
    before an erasure, or one that shows what is private or hidden now, unless `with_erased` allows it.
    """
    with _opened(path) as source:
        checked_secrets_in = partial(_checked_secrets, source, path, store.options, now)
        secrets: list[Secrets] = []
        kept = {}
        if set_aside:
            erased = _despite_damage(store, lambda damaged: _last_erasure(damaged.connection)) or 0
            if not with_erased:
                _refuse_if_erased_since(erased, source, path)
                secrets = _despite_damage(store, checked_secrets_in) or []
            kept = {"set_aside": str(_set_aside(store, now))}
        with side_of(store, writes=True) as target:
            # Under the same lock, so that no write falls between the safety copy and the restore.
            if set_aside:
                meta.put(target.connection, meta.LAST_ASKED_ERASURE, repr(erased))  # for the other backups
            else:
                if not with_erased:
                    _refuse_if_erased_since(_last_erasure(target.connection), source, path)
                    secrets = checked_secrets_in(target)
                safety = files.backups(store.options.data_dir).fresh(files.SAFETY_COPY, now)
                kept = {"safety_copy": write_backup(target, safety, now, progress)["name"]}
            target.empty()
            copy(source, target, source.memory, progress, index=True)
            with store.explaining_errors():
                if source.version < upgrading.THIRD:
                    upgrading.upgrade_rows(target.connection, store.search, store.options, source.version)
                keep_secrets(target.connection, store, secrets, now)
        return {"restored": path.name, **kept, **source.counts(source.memory)}


def _last_erasure(connection: Connection) -> float:
    """A restore replaces everyone's memory, so anyone's counts."""
    return max(map(float, meta.read_all(connection, meta.LAST_ASKED_ERASURE)), default=0)


def _refuse_if_erased_since(erased: float, source: Side, path: Path) -> None:
    made = files.stamp_of(path)
    if made is None:  # a copied file's own time is that of the copying
        made = source.connection.scalar(select(func.max(source.table_named("records").c.updated)))
    if made is not None and made <= erased:
        raise ErasedSince(
            f"{path.name} is from before the erasure at {files.in_words(erased)}, so restoring it may bring erased "
            "text back, to be erased again. Nothing was restored."
        )


def _checked_secrets(source: Side, path: Path, options: Options, now: float, target: Side) -> list[Secrets]:
    """The store's secrets. Raises ErasedSince if the backup would show one."""
    secrets = read_secrets(target, options, now)
    if exposed := first_exposed(source, target, secrets, options, now):
        raise ErasedSince(
            f"{path.name} may show text that is private or hidden now, such as {name_of(exposed, target)}. "
            "Nothing was restored."
        )
    return secrets


def _despite_damage(store: Store, read: Callable[[Side], _T]) -> _T | None:
    """None if the damage leaves no way to tell, since it must not stand in the way of its own repair."""
    paths = store_files(store.backend)
    if paths:
        with suppress(DBAPIError, StoreError), closing(SavedCopy(paths[-1])) as damaged, damaged.reading() as reading:
            return read(Side(damaged, reading))
    return None


@contextmanager
def _opened(path: Path) -> Iterator[Side]:
    """The backup, once it has proved whole. It is read as it is, and never migrated."""
    with closing(SavedCopy(path)) as saved, ExitStack() as stack:
        with explaining_errors(saved):
            connection = stack.enter_context(saved.reading())
            version = upgrading.version_of(connection, f"The backup {path.name}")
            if version is None or not saved.is_sealed(connection):
                raise ToolError(f"{path.name} is not a backup that Ariel wrote. Nothing was changed.")
            source = Side(saved, connection, version)
            if not saved.has_checksum(connection, source.checksum(source.memory, Meter())):
                raise StoreError(saved.explain(ValueError("its checksum does not match")))
        yield source


def _set_aside(store: Store, now: float) -> Path:
    paths = store_files(store.backend)
    folder = files.Folder(store.options.data_dir, "", files.DAMAGED).fresh(files.DAMAGED, now)
    with files.explaining(folder, "written"):
        folder.mkdir(mode=0o700, parents=True)
        for path in paths:
            path.rename(folder / path.name)
    return folder
