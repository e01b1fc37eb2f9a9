"""The rows of people's own logins to servers. Their values arrive encrypted, and this file never reads one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import ColumnElement, Connection, or_, select

from slots.store.tables import in_chunks, logins

if TYPE_CHECKING:
    from slots.store.database import Store

LOGIN = "login"
"""The name of the row that says an owner is signed in to a server. Tokens and links have other rows."""
MOST_PENDING = 20
"""Rows of one kind that expire, for one owner and server. The oldest makes room."""
_LOCK = "\tlogins"  # never an owner's name, so these writes wait only for each other


class LoginRow(NamedTuple):
    owner: str
    server: str
    name: str
    """Its kind, and then perhaps a slash and more."""
    value: str


class LoginRows:
    """The rows that have not expired, within one transaction."""

    def __init__(self, connection: Connection, now: float) -> None:
        self._connection, self._now = connection, now

    def get(self, owner: str, server: str, name: str) -> LoginRow | None:
        return self._first(*_at(owner, server, name))

    def find(self, name: str) -> LoginRow | None:
        """For a name that is random, and so is one row's."""
        return self._first(logins.c.name == name)

    def oldest(self) -> LoginRow | None:
        return self._first()

    def of_owners(self, owners: Collection[str], name: str) -> list[LoginRow]:
        found: list[LoginRow] = []
        for chunk in in_chunks(list(owners)):
            found += self._rows(logins.c.owner.in_(chunk), logins.c.name == name)
        return found

    def of_server(self, server: str, name: str) -> list[LoginRow]:
        return self._rows(logins.c.server == server, logins.c.name == name)

    def servers(self) -> list[str]:
        return sorted(self._connection.scalars(select(logins.c.server).where(logins.c.expires.is_(None)).distinct()))

    def put(self, row: LoginRow, seconds: float | None) -> None:
        """With `seconds`, it expires after that long."""
        self.remove(row.owner, row.server, row.name)
        expires = None if seconds is None else self._now + seconds
        self._connection.execute(logins.insert(), row._asdict() | {"expires": expires})
        if expires is None:
            return
        kind = logins.c.name.startswith(row.name.partition("/")[0] + "/", autoescape=True)
        pending = select(logins.c.id).where(logins.c.owner == row.owner, logins.c.server == row.server, kind)
        excess = self._connection.scalars(pending.order_by(logins.c.id.desc()).offset(MOST_PENDING)).all()
        if excess:
            self._delete(logins.c.id.in_(excess))

    def remove(self, owner: str, server: str, name: str) -> None:
        self._delete(*_at(owner, server, name))

    def remove_owner(self, owner: str, server: str) -> None:
        self._delete(logins.c.owner == owner, logins.c.server == server)

    def remove_server(self, server: str) -> None:
        self._delete(logins.c.server == server)

    def has_expired_rows(self) -> bool:
        return self._connection.scalar(select(logins.c.id).where(logins.c.expires <= self._now).limit(1)) is not None

    def remove_expired_rows(self) -> None:
        self._delete(logins.c.expires <= self._now)

    def _first(self, *where: ColumnElement[bool]) -> LoginRow | None:
        return next(iter(self._rows(*where, limit=1)), None)

    def _rows(self, *where: ColumnElement[bool], limit: int | None = None) -> list[LoginRow]:
        is_live = or_(logins.c.expires.is_(None), logins.c.expires > self._now)
        query = select(*(logins.c[name] for name in LoginRow._fields)).where(is_live, *where)
        return [LoginRow(*row) for row in self._connection.execute(query.order_by(logins.c.id).limit(limit))]

    def _delete(self, *where: ColumnElement[bool]) -> None:
        self._connection.execute(logins.delete().where(*where))


@contextmanager
def login_rows(store: Store, now: float, *, writes: bool) -> Iterator[LoginRows]:
    """A transaction that writes excludes every other such one, on any replica."""
    with store.connection(writes=writes, owner=_LOCK) as connection:
        yield LoginRows(connection, now)


def _at(owner: str, server: str, name: str) -> list[ColumnElement[bool]]:
    return [logins.c.owner == owner, logins.c.server == server, logins.c.name == name]
