"""Writing a fact, whichever tool asks."""

import re
from typing import Any

from slots.store.model import Record, Type
from slots.store.space import Space

TODO = "todo"
INSTRUCTION = "instruction"
_TODO = re.compile(r"\W*(?i:todos?)(?![a-z])")


def save_fact(space: Space, key: str, value: str, *, operation: str | None = None, **fields: Any) -> Record:
    """Create or correct a fact. A correction keeps the id, and every field that is not given."""
    existing = space.by_key(Type.FACT, key)
    earlier_kind = existing.kind if existing and existing.kind != TODO else "fact"
    fields["kind"] = TODO if _TODO.match(key) or _TODO.match(value) else fields.get("kind") or earlier_kind
    if existing is None:
        return space.add(Type.FACT, operation=operation or "create", key=key, body=value, **fields)
    if existing.is_expired(space.now):
        fields.setdefault("expires", None)
    if space.cleaned({"body": value})["body"] != existing.body:
        # Structured fields and notes describe the old value.
        fields = {"source": space.transaction.actor, "data": {}, **fields}
    return space.update(existing, operation=operation or "update", body=value, **fields)


def fresh_key(space: Space, stem: str, text: str) -> str:
    """A readable key for a fact that nobody named. Only the very same text gets a key that is in use."""
    text = space.cleaned({"body": text})["body"]
    opening = "-".join(re.findall(r"[^\W_]+", text[:200].lower())[:4])
    base = f"{stem}:{opening[:40] or 'note'}"
    key, number = base, 1
    while (holder := space.by_key(Type.FACT, key)) is not None and not (
        holder.body == text and holder.is_shown(space.now)
    ):
        number += 1
        key = f"{base}-{number}"
    return key
