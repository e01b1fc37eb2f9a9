"""Choosing what `forget` acts on, and reporting it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from slots.errors import ToolError
from slots.memory.facts import UNNAMED
from slots.memory.views import excerpt, present, required
from slots.parameters import Result
from slots.search.text.terms import mentions
from slots.store.model import Record, Scope, Type

if TYPE_CHECKING:
    from slots.store.space import Space

_FUZZY = (Type.FACT, Type.EPISODE, Type.NODE)
_HOLDERS = (Type.SNAPSHOT, Type.BRANCH, Type.STASH)
"""They hold older memories too, so being new does not doom them."""
_HELD = (Type.BRANCH_FACT, Type.STASHED)
"""Only an erasure reaches into a holder: from the bin there would be no sure way back."""
_MAY_REPEAT = (Type.MESSAGE, Type.PROPOSAL, *_HELD)
_GROUPS = {
    Type.FACT: ("deleted_l4", "entries"),
    Type.EPISODE: ("deleted_l3", "episodes"),
    Type.NODE: ("deleted_graph", "graph_nodes"),
}
_MOST_PREVIEWED = 100


def by_key(space: Space, key: str, scope: Scope) -> list[Record]:
    facts = space.find(Type.FACT, scope=scope, key=space.cleaned({"key": key})["key"])
    finder = "Scope 'fuzzy' matches by text"
    return facts or [required(space, lambda space: space.by_key(Type.FACT, key), "fact", key, finder)]


def by_text(space: Space, text: str, scope: Scope) -> list[Record]:
    def matches(record: Record) -> bool:
        named = record.type == Type.FACT and not record.data.get(UNNAMED)
        return mentions(record.body, text) or record.key == text or (named and mentions(record.key or "", text))

    return [record for type in _FUZZY for record in space.find(type, scope=scope, where=matches)]


def created_since(space: Space, time: float, scope: Scope) -> list[Record]:
    spared = _HOLDERS if scope is Scope.ANY else (*_HOLDERS, *_HELD)
    return [r for type in Type if type not in spared for r in space.find(type, scope=scope, created_since=time)]


def by_ids(space: Space, type: str | None, ids: list[int], scope: Scope) -> list[Record]:
    """All of them, or an error: a list with one wrong id may well have others."""
    found = {id: record for id, record in space.get_many(ids, scope).items() if type in (None, record.type)}
    if absent := [str(id) for id in ids if id not in found]:
        where = "in the bin" if scope is Scope.BINNED else "among the episodes of this layer"
        other = next((r for r in space.in_layer(None).get_many(ids, scope).values() if r.layer != space.layer), None)
        advice = f"{other.id} is in layer '{other.layer}'" if other and space.layer else "check the ids"
        raise ToolError(f"Not {where}: {', '.join(absent[:20])}. Nothing was changed; {advice}.")
    return list(found.values())


def report(records: list[Record], now: float, *, preview: bool) -> Result:
    result: Result = {}
    for type, (count, rows) in _GROUPS.items():
        of_type = [record for record in records if record.type == type]
        result |= {count: len(of_type)} | present(**{rows: preview and brief(of_type, now)})
    others = [record for record in records if record.type not in _GROUPS]
    return result | present(deleted_other=len(others), others=preview and brief(others, now))


def brief(records: list[Record], now: float) -> list[Result]:
    """Enough to recognise each record. Withheld text stays withheld, and some types may repeat it."""
    return [
        {"id": record.id, "type": record.type}
        | present(key=record.type != Type.NODE and record.key)
        | present(text=record.is_shown(now) and record.type not in _MAY_REPEAT and excerpt(record.body, length=120))
        for record in records[:_MOST_PREVIEWED]
    ]
