"""Snapshots: named copies of a space's facts. A branch starts as one too."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slots.errors import ToolError
from slots.memory.views import listing, missing, paged
from slots.parameters import Result
from slots.store.model import Record, Scope, Type

if TYPE_CHECKING:
    from slots.store.space import Space


def copy_facts(space: Space, type: str, name: str) -> Record:
    """Make a snapshot or a branch. It never changes afterwards, unless a fact in it is erased."""
    if space.by_key(type, name):
        raise ToolError(f"The {type} {name!r} exists already. Choose another name.")
    facts = [fact.state() | {"uid": fact.uid} for fact in space.find(Type.FACT, scope=Scope.LIVE, order=None)]
    return space.add(type, key=name, kind=str(len(facts)), data={"facts": facts})


def find_copy(space: Space, type: str, name: str) -> Record:
    if copy := space.by_key(type, name):
        return copy
    raise missing(type, name, f"Action '{'snapshot_list' if type == Type.SNAPSHOT else 'list'}' shows the names")


def list_copies(space: Space, type: str, limit: int | None, offset: int) -> Result:
    copies, more = paged(space.find(type, contents=False), limit, offset)
    rows = [
        {"id": copy.id, "name": copy.key, "facts": int(copy.kind or 0), "created_at": copy.created} for copy in copies
    ]
    return listing("snapshots" if type == Type.SNAPSHOT else "branches", rows) | more


def restore_snapshot(space: Space, snapshot: Record) -> Result:
    wanted = {state["key"]: dict(state) for state in snapshot.data["facts"]}
    live = {fact.key: fact for fact in space.find(Type.FACT, scope=Scope.LIVE, order=None)}
    binned = {fact.uid: fact for fact in space.find(Type.FACT, scope=Scope.BINNED, order=None)}
    later = [space.remove(fact, "snapshot_restore") for key, fact in live.items() if key not in wanted]
    restored = 0
    for key, state in wanted.items():
        uid = state.pop("uid")
        if fact := live.get(key) or binned.get(uid):
            restored += space.put_back(fact, state, "snapshot_restore") is not fact
        else:
            # Under its old uid, by which an erasure finds its copies.
            space.add(state.pop("type"), operation="snapshot_restore", uid=uid, **state)
            restored += 1
    return {"restored": restored, "deleted": len(later)}
