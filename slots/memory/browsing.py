"""Memories as their owner lists, reads and corrects them, across types and layers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from slots.common import credentials
from slots.errors import ToolError
from slots.memory import forgetting
from slots.memory.facts.saving import save_fact
from slots.memory.records.pages import relink, save_page, snippet
from slots.memory.views import WENT_ON, caveat_of, excerpt, present, with_caveat
from slots.parameters import Result
from slots.store.model import EVERYWHERE, SEARCHABLE, UNNAMED, Change, Extent, Order, Record, Scope, Type
from slots.store.node_keys import node_key
from slots.store.privacy.visibility import listed_key

if TYPE_CHECKING:
    from slots.store.space import Space

LISTED = (*SEARCHABLE, Type.DISCLOSURE, Type.COUNTERFACTUAL, Type.REFLECTION)
TYPES = (*LISTED, Type.MESSAGE)
"""Snapshots, branches, stashes, proposals and rules are left to their tools."""
_UNNAMED_TYPES = (Type.NODE, Type.SESSION)
_EXCERPT = 160
_LARGEST_ID = 2**63 - 1


class NoSuchMemoryError(ToolError):
    """No memory has the given key, title or id."""


class States(StrEnum):
    """Which memories a listing has."""

    SHOWN = "shown"
    WITHHELD = "withheld"  # private, hidden or expired
    FORGOTTEN = "forgotten"
    ALL = "all"


_SCOPES = {
    States.SHOWN: (Scope.SHOWN,),
    States.WITHHELD: (Scope.WITHHELD,),
    States.FORGOTTEN: (Scope.BINNED,),
    States.ALL: (Scope.LIVE, Scope.BINNED),
}


def newest(space: Space, types: Sequence[str], limit: int | None, states: States) -> list[Record]:
    where = _is_live if states is States.WITHHELD else None
    records = []
    for type in types:
        for scope in _SCOPES[states]:
            records += space.find(type, scope=scope, order=Order.CHANGED, limit=limit, where=where)
    return sorted(records, key=lambda record: (record.updated, record.id), reverse=True)[:limit]


def _is_live(record: Record) -> bool:
    return record.deleted is None


def count(space: Space, types: Sequence[str], scope: Scope) -> int:
    return sum(space.count(type, scope=scope) for type in types)


def counts(space: Space, types: Sequence[str]) -> dict[States, int]:
    shown, not_shown, binned = (count(space, types, scope) for scope in (Scope.SHOWN, Scope.WITHHELD, Scope.BINNED))
    return {
        States.SHOWN: shown,
        States.WITHHELD: not_shown - binned,
        States.FORGOTTEN: binned,
        States.ALL: shown + not_shown,
    }


def find(space: Space, name: str, types: Sequence[str] = TYPES) -> Record:
    """The one record with this key, page title or id. `id:N` is only ever an id. A live one hides forgotten ones."""
    digits = name.removeprefix("id:")
    is_id = digits.isascii() and digits.isdigit() and len(digits) < 20 and int(digits) <= _LARGEST_ID
    found = []
    if is_id:
        found += space.unshadowed().find(None, scope=Scope.ANY, order=None, id=int(digits))
    if not is_id or digits == name:
        found += _named(space, _as_key(space, name), types)
    match list({record.id: record for record in found if record.type in types}.values()):
        case [record]:
            return record
        case []:
            owner = space.transaction.owner
            advice = "`ariel memory search` shows keys and ids, with --all-projects also those of other projects."
            raise NoSuchMemoryError(f"User {owner!r} has no memory {name[:120]!r} here. {advice}")
        case several:
            choices = ", ".join(_choice(space, record) for record in several)
            raise ToolError(f"{name[:120]!r} names several memories. Give one of: {choices}.")


def _choice(space: Space, record: Record) -> str:
    where = f" of {project_of(space, record)}" if space.extent.reads is None and record.project else ""
    return f"id:{record.id} ({record.layer} {record.type}{where})"


def project_of(space: Space, record: Record) -> str | None:
    """Its project's name. None if it holds everywhere."""
    if record.project == EVERYWHERE:
        return None
    return space.transaction.projects.name_of(record.project)


def _as_key(space: Space, name: str) -> str:
    key: str = space.cleaned({"key": name.encode(errors="replace").decode()})["key"]
    return key


def _named(space: Space, key: str, types: Sequence[str]) -> list[Record]:
    """The live records with this key, else the pages with this title, else the last one binned under the key."""
    live = [record for type in types for record in space.find(type, scope=Scope.LIVE, key=key)]
    if live:
        return live
    pages = space.find(Type.PAGE, scope=Scope.LIVE, title=key)
    if pages:
        return pages
    return space.find(None, scope=Scope.BINNED, order=Order.CHANGED, key=key, limit=1)


def name_of(record: Record) -> str:
    """What a person would call it. Empty if its key is made up."""
    if record.type in _UNNAMED_TYPES or record.data.get(UNNAMED):
        return ""
    return record.title or record.key or ""


def state_of(record: Record, now: float) -> str:
    if record.deleted is not None:
        return "forgotten"
    if record.is_expired(now):
        return "expired"
    return record.visibility


def row(space: Space, record: Record, query: str = "") -> Result:
    """A line of a listing. It never has withheld text: that takes the record's key or id."""
    text = snippet(record, query, _EXCERPT) if query else excerpt(record.text, length=_EXCERPT)
    text = text or record.kind  # an open session has no text yet
    if record.is_shown(space.now):
        return _identity(space, record) | {"text": with_caveat(record, text)}
    if record.key:
        record = replace(record, key=listed_key(record.key, [record.kind]))
    return _identity(space, record) | {"text": None}


def details(space: Space, record: Record, changes: int) -> Result:
    """All of a record, with its links and its latest `changes`."""
    history = _history(space, record, changes + 1)
    links = []
    for link in space.links.find([record.id], "both"):
        if link.origin.id == record.id:
            links.append({"relation": link.relation, "direction": "out", **row(space, link.target)})
        else:
            links.append({"relation": link.relation, "direction": "in", **row(space, link.origin)})
    data = {name: value for name, value in record.data.items() if name not in (UNNAMED, WENT_ON) and value}
    return _identity(space, record) | {
        "text": record.body,
        "importance": record.importance,
        "created_at": record.created,
        **present(kind=record.kind, tags=record.tags, source=record.source, expires_at=record.expires),
        **present(data=data | present(note=caveat_of(record))),
        "links": links,
        "history": history[:changes],
        "has_older_history": len(history) > changes,
    }


def rewrite(space: Space, record: Record, text: str) -> Record:
    """Give a record a new text, as the tools do, so that history has the old one."""
    space = _at_home(space, record)
    space.transaction.unclear = credentials.unclear_passwords(text)
    if record.type == Type.FACT:
        data = present(**{UNNAMED: record.data.get(UNNAMED)})
        return save_fact(space, record.key or "", text, stated=True, data=data, expires=record.expires)
    if record.type == Type.PAGE:
        return save_page(space, record.title, text, record.kind)
    if record.type == Type.NODE and record.key:
        return space.update(record, body=text, key=_key_after_renaming(space, record, text))
    return space.update(record, body=text)


def _at_home(space: Space, record: Record) -> Space:
    """As a call of the record's own project has it. A person who corrects what holds everywhere wants no copy."""
    return space.in_layer(record.layer).within(Extent.of_call(record.project))


def _around(space: Space, record: Record) -> Space:
    """What may go with a record. Nothing that holds everywhere goes with a project's own."""
    if record.project == EVERYWHERE:
        return space.in_layer(record.layer).unshadowed()
    return space.of(record)


def hidden_by(space: Space, record: Record) -> Record | None:
    """What holds everywhere under the key of a project's record, and shows there once that is gone."""
    if record.project == EVERYWHERE or not record.key:
        return None
    return space.in_layer(record.layer).within(Extent.only(EVERYWHERE)).by_key(record.type, record.key)


def _key_after_renaming(space: Space, node: Record, name: str) -> str | None:
    """A named node is found again by its new name, unless another node has that name already."""
    key = node_key(node.kind, space.cleaned({"body": name})["body"])
    holder = space.by_key(Type.NODE, key)
    if holder is None or holder.id == node.id:
        return key
    return None


def with_parts(space: Space, record: Record, scope: Scope) -> list[Record]:
    """The record, and a project's decisions and files, which go and come back with it."""
    around = _around(space, record)
    if record.key and space.is_borrowed(record) and around.own().by_key(record.type, record.key):
        around = space.of(record)  # the project's own parts belong to its own record of that name
    return forgetting.narrowed(around, [record], None, scope)


def undo(space: Space, record: Record) -> tuple[Record, list[str]]:
    """Bring a record back from the bin, or else reverse its last change. Also gives the notes that made room."""
    if record.deleted is not None:
        together = [part.id for part in with_parts(space, record, Scope.BINNED) if part.deleted == record.deleted]
        space = _at_home(space, record) if len(together) == 1 else _around(space, record)
        evicted = forgetting.undo(space, together, dry_run=False).get("evicted", [])
        return space.get_many([record.id], Scope.ANY)[record.id], evicted
    space = _at_home(space, record)
    last = reversible_change(space, record)
    if last is None:
        raise ToolError(f"The {record.type} {record.id} has no earlier state. `ariel memory forget` removes it.")
    record = space.put_back(record, space.history.whole(last, record).before, "undo")
    if record.type == Type.PAGE and record.deleted is None:
        relink(space, record)
    return record, []


def reversible_change(space: Space, record: Record) -> Change | None:
    """Its last change, unless that created it."""
    changes = _at_home(space, record).history.find(record_id=record.id)
    last = next((change for change in changes if change.after), None)
    if last is None or last.before is None:
        return None
    return last


def find_to_erase(space: Space, name: str) -> Record:
    """Also a fact that only a snapshot or branch still has. That has the id 0."""
    try:
        return find(space, name)
    except NoSuchMemoryError:
        key = _as_key(space, name)
        layers = [layer for layer in space.layers if forgetting.is_copied(space.in_layer(layer), key)]
        if not layers:
            raise
        if len(layers) > 1:
            raise ToolError(f"Both layers have copies of {name[:120]!r}. Choose one with --layer.") from None
        return Record(0, "", layers[0], Type.FACT, 0, 0, 0, key=key)


def erase(space: Space, record: Record, name: str) -> Result:
    """Erase the record that a name stood for. A key stands for all that have had it."""
    by_id = name.removeprefix("id:") == str(record.id) and name != record.key
    whole_key = record.key or ""
    if by_id and record.deleted is not None:
        whole_key = ""
    doomed = {part.id: part for part in with_parts(space, record, Scope.ANY) if part.id}
    if whole_key:
        earlier = _around(space, record).find(record.type, scope=Scope.BINNED, key=whole_key)
        doomed |= {it.id: it for it in earlier}
    fact_key = whole_key if record.type == Type.FACT else ""
    space = space.in_layer(record.layer)
    chosen = forgetting.with_predecessors(space, list(doomed.values()))
    return forgetting.erase(space, chosen, text="", key=fact_key, memory_type=None, preview=False)


def _history(space: Space, record: Record, limit: int) -> list[Result]:
    changes = space.history.find(record_id=record.id, limit=limit)
    return [_change_view(space.history.whole(change, record)) for change in changes]


def _identity(space: Space, record: Record) -> Result:
    names = {"id": record.id, "type": record.type, "layer": record.layer, "key": record.key, "name": name_of(record)}
    return names | {
        "project": project_of(space, record),
        "state": state_of(record, space.now),
        "updated_at": record.updated,
    }


def _change_view(change: Change) -> Result:
    before, after = change.before or {}, change.after or {}
    shown: dict[str, Any] = {"id": change.id, "time": change.time, "operation": change.operation, "by": change.actor}
    if "body" in after and (not before or after["body"] != before.get("body")):
        shown["text"] = after["body"]
    for name in ("importance", "visibility", "tags", "data"):
        if before and name in after and after[name] != before.get(name):
            shown[name] = after[name]
    return shown
