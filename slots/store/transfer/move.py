"""Moving a whole SQLite store, keys and logins included, to PostgreSQL."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from sqlalchemy import func, select

from slots.common.progress import Progress, unwatched
from slots.errors import ToolError
from slots.options import Options
from slots.store import meta
from slots.store.database import Store
from slots.store.engines.sqlite import FILE_NAME
from slots.store.tables import api_keys, logins
from slots.store.transfer.backup import side_of
from slots.store.transfer.copying import MEMORY, Meter, Part, Side, copy

_EVERYTHING = (*MEMORY, Part.of("api_keys", api_keys), Part.of("logins", logins))


def move(options: Options, progress: Progress = unwatched) -> dict[str, Any]:
    """Copy the data folder's store to the database of `options`, in one transaction. The source stays as it is."""
    if options.database_url is None:
        raise ToolError("Set ARIEL_DATABASE_URL to the PostgreSQL database that the store should move to.")
    if not (options.data_dir / FILE_NAME).is_file():
        raise ToolError(f"There is no SQLite store in {options.data_dir}. Name its folder with --data-dir.")
    options = replace(options, model=None)
    with (
        closing(Store(replace(options, database_url=None))) as old,
        closing(Store(options)) as new,
        # The source's write lock is held too, so that the copy is complete at the moment it is verified.
        side_of(old, writes=True) as source,
        side_of(new, writes=True) as target,
    ):
        counts = source.counts(_EVERYTHING)
        if not any(target.counts(_EVERYTHING).values()):
            copy(source, target, _EVERYTHING, progress, index=True)
            _skip_login_ids(target)
            meta.copy_all(source.connection, meta.LAST_ASKED_ERASURE, target.connection, meta.LAST_ASKED_ERASURE)
        elif source.checksum(_EVERYTHING, Meter()) != target.checksum(_EVERYTHING, Meter()):
            raise ToolError(
                f"PostgreSQL at {new.backend.location} already holds other memory or keys, and was left as it is. "
                "Move to an empty database, or merge each user with `ariel store export` and `ariel store import`."
            )
    return {"from": old.backend.location, "to": new.backend.location, "verified": True, **counts}


def _skip_login_ids(target: Side) -> None:
    """The rows came with their ids, which PostgreSQL would otherwise give out again."""
    last = target.connection.scalar(select(func.max(logins.c.id))) or 0
    target.backend.skip_ids(target.connection, {logins.name: last})
