"""Stashes. A stashed note or message keeps its row and changes its type, so its text is never copied."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slots.errors import ToolError
from slots.memory.records.messages import trim_messages
from slots.parameters import Result
from slots.store.model import Order, Record, Scope, Type

if TYPE_CHECKING:
    from slots.store.space import Space


def save(space: Space, name: str) -> Result:
    if space.by_key(Type.STASH, name):
        raise ToolError(f"The stash {name!r} exists already. Pop or drop it, or choose another name.")
    space = space.own()
    stash = space.add(Type.STASH, key=name)
    for record in (*space.find(Type.NOTE, scope=Scope.LIVE), *space.find(Type.MESSAGE, scope=Scope.LIVE)):
        home = {"type": record.type, "key": record.key}
        space.update(record, operation="stash", type=Type.STASHED.value, key=None, title=stash.key, data=home)
    return view(space, stash)


def pop(space: Space, stash: Record) -> Result:
    space = space.of(stash)
    if space.count(Type.NOTE, scope=Scope.LIVE):
        raise ToolError("The scratch pad is in use. Stash, promote or clear its notes first.")
    popped = view(space, stash)
    for record in _contents(space, stash):
        space.update(record, operation="pop", title="", data={}, **record.data)
    space.remove(stash, "pop")
    trim_messages(space)
    return popped


def drop(space: Space, stash: Record) -> Result:
    for record in (*_contents(space, stash), stash):
        space.remove(record, "drop")
    return {"name": stash.key, "dropped": True}


def view(space: Space, stash: Record) -> Result:
    types = [record.data.get("type") for record in _contents(space, stash)]
    counts = {"l1_items": types.count(Type.MESSAGE), "scratchpad_items": types.count(Type.NOTE)}
    return {"id": stash.id, "name": stash.key, **counts, "created_at": stash.created}


def _contents(space: Space, stash: Record) -> list[Record]:
    return space.of(stash).find(Type.STASHED, scope=Scope.LIVE, title=stash.key, order=Order.OLDEST)
