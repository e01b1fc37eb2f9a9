"""What concerns all the rows of a project at once: counting, handing over and erasing them."""

from sqlalchemy import ColumnElement, Table, exists, func, select

from slots.store import hook_notes
from slots.store.model import Extent, Project, Scope
from slots.store.privacy.erasure import Erasure
from slots.store.space import Transaction
from slots.store.tables import api_keys, changes, links, marks, records

_BESIDE_RECORDS = (links, changes, marks)


def record_counts(transaction: Transaction) -> dict[str, tuple[int, float]]:
    """By project id: how many records it has, of any type and state, and when one last changed."""
    c = records.c
    query = select(c.project, func.count(), func.max(c.updated)).where(c.owner == transaction.owner)
    return {
        project: (count, last) for project, count, last in transaction.connection.execute(query.group_by(c.project))
    }


def hand_over(transaction: Transaction, project: Project, heir: Project) -> None:
    """For a project whose records have moved: the links, changes and marks that belong to none of them follow."""
    twin = links.alias("twin")
    same = (twin.c[name] == links.c[name] for name in ("owner", "origin_id", "target_id", "relation"))
    doubled = exists().where(*same, twin.c.project == heir.id)
    transaction.write(links.delete().where(*_of(transaction, links, project), doubled))
    for table in _BESIDE_RECORDS:
        transaction.write(table.update().where(*_of(transaction, table, project)).values(project=heir.id))
    hook_notes.hand_over_secret(transaction, project.id, heir.id)


def erase_project(transaction: Transaction, project: Project) -> int:
    """Erase its records, history, links, marks and name for good. Gives the number of records."""
    space = transaction.whole().within(Extent.only(project.id))
    doomed = space.find(None, scope=Scope.ANY, order=None)
    erasure = Erasure(space)
    erasure.records(doomed)
    erasure.finish()
    for table in _BESIDE_RECORDS:
        transaction.write(table.delete().where(*_of(transaction, table, project)))
    transaction.projects.drop(project.id)
    return len(doomed)


def keys_bound_to(transaction: Transaction, project: Project) -> list[str]:
    """The ids of the owner's live API keys that name it."""
    c = api_keys.c
    query = select(c.id).where(c.owner == transaction.owner, c.project == project.name, c.revoked.is_(None))
    return [f"{number:08x}" for number in transaction.connection.scalars(query.order_by(c.id))]


def _of(transaction: Transaction, table: Table, project: Project) -> list[ColumnElement[bool]]:
    return [table.c.owner == transaction.owner, table.c.project == project.id]
