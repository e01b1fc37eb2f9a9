"""Moving records to another project with their parts, and merging one project into another."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING

from slots.errors import ToolError
from slots.memory import forgetting
from slots.memory.records.pages import relink
from slots.memory.records.projects import find_or_create
from slots.store.model import EVERYWHERE, LONGEST_KEY, Extent, Project, Record, Scope, Type

if TYPE_CHECKING:
    from slots.store.space import Space, Transaction

_PARTS: dict[str, tuple[Type, ...]] = {
    Type.PROJECT: (Type.DECISION, Type.MAPPING),
    Type.BRANCH: (Type.BRANCH_FACT,),
    Type.STASH: (Type.STASHED,),
}
"""A part has its holder's key as its title."""
_HOLDER_OF: dict[str, Type] = {Type.BRANCH_FACT: Type.BRANCH, Type.STASHED: Type.STASH}
_RENAMED = (Type.SNAPSHOT, Type.BRANCH, Type.STASH)
"""Two of one name are not two versions of one thing."""


def move(
    transaction: Transaction, chosen: Sequence[Record], target: Project, *, show_copies: bool = False
) -> list[Record]:
    """All that moved, as it is now. Raises ToolError if a key is taken there, or a withheld text would show."""
    from slots.store.privacy.moves import keeping_copies_withheld  # listing tools must load no SQL

    whole = transaction.whole()
    moving: dict[int, Record] = {}
    for record in chosen:
        moving |= {part.id: part for part in _with_parts(whole.of(record), record, target)}
    for record in chosen:
        holder = _HOLDER_OF.get(record.type)
        if holder and not any(it.type == holder and it.key == record.title for it in moving.values()):
            raise ToolError(f"Record {record.id} is a part of the {holder} {record.title!r}. Move that instead.")
    leaving = [record for record in moving.values() if record.project != target.id]
    with keeping_copies_withheld(whole, leaving, show_copies=show_copies):
        moved = [whole.move(record, target) for record in leaving]
    _relink(whole, moved)
    _give_parts_a_holder(whole, moved)
    return moved


def merge(transaction: Transaction, project: Project, heir: Project) -> tuple[int, list[Record]]:
    """Move all of a project into another, and drop it. Gives how many records moved, and those that gave way.

    Of two records with one key, the older goes to the bin. A snapshot, branch or stash gets another name instead.
    """
    from slots.store.whole_projects import hand_over  # listing tools must load no SQL

    whole = transaction.whole()
    source = whole.within(Extent.only(project.id))
    gave_way = []
    for record in source.find(None, scope=Scope.LIVE, order=None):
        there = whole.within(Extent.only(heir.id)).in_layer(record.layer)
        holder = there.by_key(record.type, record.key) if record.key else None
        if holder and record.type in _RENAMED:
            gave_way.append(_rename(whole.of(record), there, record))
        elif holder:
            older, newer = sorted((holder, record), key=lambda it: (it.updated, it.id))
            whole.links.copy_all(older, newer)
            gave_way.append(whole.of(older).remove(older, "join"))
    transaction.projects.drop(project.id)  # first, so that a new heir can have its name
    transaction.projects.store(heir, follow=False)
    moved = [whole.move(record, heir) for record in source.find(None, scope=Scope.ANY, order=None)]
    hand_over(transaction, project, heir)
    _relink(whole, moved)
    return len(moved), gave_way


def _with_parts(space: Space, record: Record, target: Project) -> list[Record]:
    """The record and its parts. Unless they are to hold everywhere, also what they replaced, or had their key."""
    # A live holder of the same name keeps its own parts.
    found = [record, *(part for part in _parts_of(space, record) if record.deleted in (None, part.deleted))]
    if target.id == EVERYWHERE:
        return [part for part in found if part.deleted == record.deleted]
    if record.key and record.deleted is None:
        found += space.find(record.type, scope=Scope.BINNED, key=record.key)
    return forgetting.with_predecessors(space, found)


def _parts_of(space: Space, holder: Record) -> list[Record]:
    types = _PARTS.get(holder.type, ())
    return [part for type in types for part in space.find(type, scope=Scope.ANY, title=holder.key)]


def _rename(space: Space, there: Space, holder: Record) -> Record:
    names = (f"{(holder.key or '')[: LONGEST_KEY - 10]}-{number}" for number in count(2))
    name = next(name for name in names if not space.by_key(holder.type, name) and not there.by_key(holder.type, name))
    for part in _parts_of(space, holder):
        space.update(part, operation="join", title=name)
    return space.update(holder, operation="join", key=name)


def _relink(whole: Space, moved: Sequence[Record]) -> None:
    for record in moved:
        if record.type == Type.PAGE and record.deleted is None:
            relink(whole.of(record).within(Extent.of_call(record.project)), record)


def _give_parts_a_holder(whole: Space, moved: Sequence[Record]) -> None:
    """The `project` tool finds a decision or mapping only under a holder that its project can read."""
    parts = _PARTS[Type.PROJECT]
    names = {record.title for record in moved if record.type in parts}
    names |= {record.key or "" for record in moved if record.type == Type.PROJECT}
    for name in names:
        places = {(part.project, part.layer) for type in parts for part in whole.find(type, title=name)}
        for project, layer in sorted(places):
            find_or_create(whole.within(Extent.of_call(project)).in_layer(layer), name)
