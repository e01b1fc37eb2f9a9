"""Named values about the store itself. They belong to one database, so no backup or export carries them."""

from sqlalchemy import Connection, select

from slots.store.tables import meta

INDEX_VERSION = "index_version"
WIPE_PENDING = "wipe_pending"
LAST_ERASURE = "last_erasure:"
LAST_ASKED_ERASURE = "last_asked_erasure:"
LATELY_ERASED = "lately_erased:"
"""Each is followed by an owner's name. Housekeeping is an erasure too, but nobody asked for what it took."""


def read(connection: Connection, name: str) -> list[str]:
    return list(connection.scalars(select(meta.c.value).where(meta.c.name == name)))


def read_time(connection: Connection, name: str) -> float:
    """0 if there is none."""
    return max(map(float, read(connection, name)), default=0)


def add(connection: Connection, name: str, value: str) -> None:
    connection.execute(meta.insert(), {"name": name, "value": value})


def drop(connection: Connection, name: str, values: list[str]) -> None:
    connection.execute(meta.delete().where(meta.c.name == name, meta.c.value.in_(values)))


def put(connection: Connection, name: str, value: str) -> None:
    connection.execute(meta.delete().where(meta.c.name == name))
    add(connection, name, value)


def read_all(connection: Connection, prefix: str) -> list[str]:
    return list(connection.scalars(select(meta.c.value).where(meta.c.name.startswith(prefix, autoescape=True))))


def copy_all(source: Connection, prefix: str, target: Connection, new_prefix: str) -> None:
    for name, value in source.execute(select(meta).where(meta.c.name.startswith(prefix, autoescape=True))).all():
        put(target, new_prefix + name.removeprefix(prefix), value)
