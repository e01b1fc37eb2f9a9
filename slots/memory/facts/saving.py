"""Writing a fact, whichever tool asks, and checking a typed fact's fields against its schema."""

from __future__ import annotations

import re
from collections.abc import Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from slots.common import credentials
from slots.errors import ArgumentError, ToolError
from slots.memory.views import required
from slots.options import FactSchema, Options
from slots.store.model import UNNAMED, Record, Scope, Type
from slots.store.privacy.visibility import is_secret
from tiers import nearest

if TYPE_CHECKING:
    from slots.store.space import Space

TODO = "todo"
INSTRUCTION = "instruction"
_TODO = re.compile(r"\W*(?i:todos?)(?![a-z])")
_BUILT_IN = {
    "decision": FactSchema(("decision",), ("rationale", "alternatives")),
    "error_pattern": FactSchema(("error",), ("cause", "fix", "symptom")),
    "relationship": FactSchema(("name",), ("relation", "notes")),
}


def save_fact(
    space: Space, key: str, value: str, *, operation: str | None = None, stated: bool = False, **fields: Any
) -> Record:
    """Create or correct a fact. A correction keeps the id, and every field that is not given.

    `stated`: the caller says this now. That makes an unchanged fact the newest, and lets a once private value show.
    """
    existing = space.by_key(Type.FACT, key)
    if stated:
        _refuse_a_password(key, value, fields.get("visibility"), existing)
    kind = "fact"
    if fields.get("kind"):
        kind = fields["kind"]
    elif existing and existing.kind != TODO:
        kind = existing.kind
    is_todo = key.lower().startswith(TODO) or _TODO.match(key) or _TODO.match(value)
    if is_todo and kind != INSTRUCTION:
        kind = TODO
    fields["kind"] = kind
    if existing is None:
        return space.add(Type.FACT, operation=operation or "create", stated=stated, key=key, body=value, **fields)
    if existing.is_expired(space.now):
        fields.setdefault("expires", None)
    if space.cleaned({"body": value})["body"] != existing.body:
        # Structured fields and notes describe the old value.
        fields = {"source": space.transaction.actor, "data": {}, **fields}
    only_its_visibility = "visibility" in fields and "source" not in fields
    if stated and space.is_borrowed(existing) and not only_its_visibility:
        return space.take_over(existing, operation=operation or "create", stated=True, body=value, **fields)
    fact = space.update(existing, operation=operation or "update", stated=stated, body=value, **fields)
    if stated and fact is existing:
        return space.touch(fact)
    return fact


def _refuse_a_password(key: str, value: str, visibility: str | None, existing: Record | None) -> None:
    """Under a key such as `wifi_password` the value has no cue of its own, so masking would miss it."""
    if existing:
        visibility = visibility or existing.visibility
    if (visibility and is_secret(visibility)) or (existing and existing.body == value):
        return
    if credentials.may_be_the_password(key, value):
        raise ToolError(
            "Nothing was saved: by its key, the value may be a password. Say where it is instead, as in: kept in the "
            'vault. If the user wants the password itself stored, call memory_remember with visibility="private".'
        )


def save_unnamed_fact(space: Space, stem: str, text: str, **fields: Any) -> Record:
    fact = save_fact(space, unnamed_key(space, stem, text), text, data={UNNAMED: True}, **fields)
    if is_secret(fact.visibility):
        space.withheld.kept_secret.add(fact.key or "")
    return fact


def unnamed_key(space: Space, stem: str, text: str) -> str:
    """A key for a text that nobody named. It has no word of the text, which must not outlive a correction."""
    stored = space.cleaned({"body": text})["body"]
    return free_key(space, f"{stem}:{sha256(stored.encode()).hexdigest()[:6]}", stored)


def free_key(space: Space, wanted: str, text: str) -> str:
    """The wanted key, numbered if need be until it is unused or already has this text."""
    key = wanted
    number = 1
    while True:
        holder = space.by_key(Type.FACT, key)
        if holder is None or holder.body == text:
            return key
        number += 1
        key = f"{wanted}-{number}"


def find_fact(space: Space, key_or_id: str | int) -> Record:
    """A fact by its exact key or id, which reaches any visibility."""

    def look(space: Space) -> Record | None:
        if isinstance(key_or_id, int):
            return space.get(Type.FACT, key_or_id, Scope.LIVE)
        return space.by_key(Type.FACT, key_or_id)

    return required(space, look, "fact", key_or_id, "A search shows keys and ids")


def schemas(options: Options) -> dict[str, FactSchema]:
    return _BUILT_IN | dict(options.schemas)


def checked_fields(options: Options, type_name: str, given: Mapping[str, Any]) -> dict[str, str | list[str]]:
    """The fields in the schema's order, the one that names the fact first."""
    known = schemas(options)
    if type_name not in known:
        raise ArgumentError(f"`type_name` should be one of: {', '.join(known)}.")
    schema = known[type_name]
    names = (*schema.required, *schema.optional)
    listed = [f"{name} (required)" if name in schema.required else name for name in names]
    usage = f"'{type_name}' takes {', '.join(listed)}."
    for name, value in given.items():
        if name not in names:
            raise ArgumentError(f"`fields.{name[:80]}` is not a field.{nearest(name, names)} {usage}")
        is_list = isinstance(value, list) and name != names[0] and all(isinstance(item, str) for item in value)
        if not (isinstance(value, str | None) or is_list):
            shape = "text" if name == names[0] else "text or a list of texts"
            raise ArgumentError(f"`fields.{name}` should be {shape}.")
    fields = {name: given[name] for name in names if given.get(name) and str(given[name]).strip()}
    absent = [name for name in schema.required if name not in fields]
    if absent:
        raise ArgumentError(f"`fields.{absent[0]}` is required. {usage}")
    return fields
