"""Replacing an outdated record with a new one, and pointing out what a new one may replace."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from slots.errors import ToolError
from slots.memory.facts.saving import TODO
from slots.memory.views import excerpt, present, scope_of
from slots.parameters import Result
from slots.search.resemblance import content_terms, resemble
from slots.store.model import UNNAMED, Record, Scope, Type
from slots.store.privacy.visibility import VISIBLE, may_read, strictest

if TYPE_CHECKING:
    from slots.store.space import Space

REPLACES, SUPERSEDE = "replaces", "supersede"
_REPLACEABLE = (Type.FACT, Type.EPISODE, Type.NODE, Type.DECISION, Type.NOTE, Type.PAGE)
_IDS = re.compile(r"\s*(?:(?:agent )?[a-z]+ |#)?(\d{1,15})\s*")
_CANDIDATES = 10
_MOST_SIMILAR = 3
_REPEAT_SECONDS = 600


def find_outdated(space: Space, replaces: str | int) -> list[Record]:
    """The records that `replaces` names, in either layer: a fact key, an id, or ids with commas between."""
    name = str(replaces).strip()
    if not name:
        return []
    if isinstance(replaces, str):
        for layer in (*space.layers, None):
            fact = space.in_layer(layer).by_key(Type.FACT, name)
            if fact:
                return [fact]
    matches = [_IDS.fullmatch(part) for part in name.split(",")]
    ids = [int(match[1]) for match in matches if match]
    found = space.in_layer(None).get_many(ids, Scope.LIVE)
    if len(ids) < len(matches) or any(id not in found or found[id].type not in _REPLACEABLE for id in ids):
        raise ToolError(
            f"`replaces` names no current fact, episode or decision: {name[:120]!r}. Nothing was saved. "
            "Give a fact's key, or an id as `dream` shows it; one that is already replaced needs no more."
        )
    return list(found.values())


def retire(space: Space, outdated: list[Record]) -> None:
    """They leave every search and context. Cleanup keeps them for as long as their successor exists."""
    for record in outdated:
        space.remove(record, SUPERSEDE)


def _first_attempts(space: Space, saved: Record) -> list[Record]:
    """The same text, just saved as something else: a caller who saw `similar` has repeated the call with `replaces`."""
    found = space.search(saved.body, _CANDIDATES, (Type.FACT, Type.EPISODE), words_only=True).records
    return [
        twin
        for twin in found
        if twin.body == saved.body and twin.id != saved.id
        if twin.created > space.now - _REPEAT_SECONDS and (twin.type == Type.EPISODE or twin.data.get(UNNAMED))
    ]


def follow(space: Space, saved: Record, outdated: list[Record]) -> Result:
    """Link a new record to those that it replaced, and name others that it may."""
    if outdated:
        retire(space, _first_attempts(space, saved))
    for record in outdated:
        space.links.add(saved, record, REPLACES)
    result = present(replaced=[{"type": old.type, "id": old.id} | scope_of(space, old) for old in outdated])
    if saved.type != Type.PAGE:
        result |= _similar(space, saved)
    return result


def inherited(outdated: list[Record]) -> dict[str, Any]:
    """What a new fact takes over from the first fact that it replaces. Empty if there is none, or only a todo."""
    facts = [record for record in outdated if record.type == Type.FACT and record.kind != TODO]
    if not facts:
        return {}
    old = facts[0]
    # A typed fact's key quotes its text, which must not live on.
    is_named = not old.data.get(UNNAMED) and not (old.key or "").startswith(f"{old.kind}:")
    visibility = strictest(*(fact.visibility for fact in facts))
    fields = {"kind": old.kind, "importance": old.importance, "visibility": visibility}
    if is_named and old.key:
        fields["key"] = old.key
    return fields


def _similar(space: Space, saved: Record) -> Result:
    """Current facts and project decisions that the new record resembles. The caller decides; nothing is guessed."""
    terms = content_terms(saved.body)
    if not terms:
        return {}
    found = space.in_layer(None).search(saved.body, _CANDIDATES, (Type.FACT, Type.DECISION), words_only=True)
    alike = [other for other in found.records if other.id != saved.id and resemble(terms, content_terms(other.body))]
    rows = [
        {"id": other.id, "text": excerpt(other.body, length=160)} | scope_of(space, other)
        for other in alike[:_MOST_SIMILAR]
    ]
    if not rows:
        return {}
    hint = "If this outdates one of these, repeat the call with replaces=its id."
    if any("everywhere" in row for row in rows):
        hint += " That ends one marked `everywhere` in all projects, so not for an exception in this one."
    return {"similar": rows, "hint": hint}


def predecessors(space: Space, record: Record) -> list[Result]:
    """The records that one replaced. A withheld value needs its own id."""
    both_layers = space.in_layer(None)
    rows = []
    for old in both_layers.get_many(sorted(both_layers.links.targets(REPLACES, record)), Scope.ANY).values():
        row: Result = {"id": old.id, "type": old.type}
        if may_read(old.state(), space.now, exact=False) and space.withheld.secrecy_of(old) == VISIBLE:
            row |= present(value=excerpt(old.body))
        rows.append(row)
    return rows
