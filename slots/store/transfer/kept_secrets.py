"""Taking the marks of private and hidden values across a restore, since other backups and exports may hold them."""

from collections.abc import Callable
from dataclasses import fields
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, TableClause, select

from slots.options import Options
from slots.store.access import Access
from slots.store.database import Store
from slots.store.model import SHOWN_VISIBILITIES, Project
from slots.store.privacy.gist_index import FIRST_ANCHOR
from slots.store.privacy.marks import Mark
from slots.store.projects import Projects
from slots.store.space import Transaction
from slots.store.tables import marks
from slots.store.transfer.copying import Side


class Secrets(NamedTuple):
    """One owner's secret marks, the rows of their gists, and the projects that they name."""

    owner: str
    marks: list[Mark]
    gists: list[Mark]
    projects: list[Project]


def read_secrets(store: Side, options: Options, now: float) -> list[Secrets]:
    owners = select(marks.c.owner).where(marks.c.visibility.not_in(SHOWN_VISIBILITIES)).distinct()
    found = []
    for owner in store.connection.scalars(owners).all():
        marked = secret_marks(store, owner)
        named = {mark.project for mark in marked}
        gists = _marks(store, owner, lambda rows: rows.c.anchor <= FIRST_ANCHOR)
        projects = Projects(Access(store.connection, options, owner, "restore", writes=False, now=now))
        found.append(Secrets(owner, marked, gists, [it for it in projects.by_id.values() if it.id in named]))
    return found


def keep_secrets(connection: Connection, store: Store, kept: list[Secrets], now: float) -> None:
    """Add those that the restored memory lacks. An earlier value is secret only through its record, so it is left."""
    for secrets in kept:
        transaction = Transaction(connection, store.options, secrets.owner, "restore", True, now, search=store.search)
        for project in secrets.projects:
            transaction.projects.store(project, follow=False)
        transaction.withheld.adopt([mark for mark in secrets.marks if mark.own], secrets.gists)
        transaction.finish()


def secret_marks(side: Side, owner: str) -> list[Mark]:
    return _marks(side, owner, lambda rows: rows.c.visibility.not_in(SHOWN_VISIBILITIES))


def _marks(side: Side, owner: str, condition: Callable[[TableClause], ColumnElement[bool]]) -> list[Mark]:
    rows = side.table_named("marks")
    columns = [rows.c[field.name] for field in fields(Mark) if field.name in rows.c]
    query = select(*columns).where(rows.c.owner == owner, condition(rows))
    return [Mark(*row) for row in side.connection.execute(query)]
