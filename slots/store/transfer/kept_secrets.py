"""Taking the marks of private and hidden values across a restore, since other backups and exports may hold them."""

from dataclasses import fields
from typing import NamedTuple

from sqlalchemy import Connection, select

from slots.options import Options
from slots.store.access import Access
from slots.store.database import Store
from slots.store.model import SHOWN_VISIBILITIES, Project
from slots.store.privacy.marks import Mark
from slots.store.projects import Projects
from slots.store.space import Transaction
from slots.store.tables import marks
from slots.store.transfer.copying import Side


class Secrets(NamedTuple):
    """One owner's secret marks, and the projects that they name."""

    owner: str
    marks: list[Mark]
    projects: list[Project]


def read_secrets(store: Side, options: Options, now: float) -> list[Secrets]:
    owners = select(marks.c.owner).where(marks.c.visibility.not_in(SHOWN_VISIBILITIES)).distinct()
    found = []
    for owner in store.connection.scalars(owners).all():
        marked = secret_marks(store, owner)
        named = {mark.project for mark in marked}
        projects = Projects(Access(store.connection, options, owner, "restore", writes=False, now=now))
        found.append(Secrets(owner, marked, [project for project in projects.by_id.values() if project.id in named]))
    return found


def keep_secrets(connection: Connection, store: Store, kept: list[Secrets], now: float) -> None:
    """Add those that the restored memory lacks."""
    for secrets in kept:
        transaction = Transaction(connection, store.options, secrets.owner, "restore", True, now, search=store.search)
        for project in secrets.projects:
            transaction.projects.store(project, follow=False)
        transaction.withheld.adopt(secrets.marks)
        transaction.finish()


def secret_marks(side: Side, owner: str) -> list[Mark]:
    rows = side.table_named("marks")
    columns = [rows.c[field.name] for field in fields(Mark) if field.name in rows.c]
    secret = rows.c.owner == owner, rows.c.visibility.not_in(SHOWN_VISIBILITIES)
    return [Mark(*row) for row in side.connection.execute(select(*columns).where(*secret))]
