"""Erasing for good: records, their history, and the copies of them that other records hold."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from slots.search.text.terms import STOP_WORDS, fold, mentions, terms
from slots.store.model import Change, Record, Scope, Type

if TYPE_CHECKING:
    from slots.store.space import Space


_COMMONPLACE = STOP_WORDS | {"yes", "off", "true", "false", "none", "ok", "enabled", "disabled", *"0123456789"}


def repeats(text: str, original: Record) -> bool:
    """Whether the text holds a copy of the record's, as whole words. A value such as `on` counts only with its key."""
    wanted = fold(original.body).strip()
    if wanted in _COMMONPLACE and not (original.key and set(terms(original.key)) <= set(terms(text))):
        return False
    if not wanted[-1:].isalnum() or not wanted[-1].isascii():
        return mentions(text, original.body)
    return re.search(rf"(?<![a-z0-9]){re.escape(wanted)}(?![a-z0-9])", fold(text)) is not None


def erase(space: Space, records: Iterable[Record], *, spare_snapshots: bool = False) -> None:
    """Housekeeping spares snapshots and branches, which were made in order to outlast a deletion."""
    doomed = list(records)
    if not doomed:
        return
    space = space.in_layer(None)
    versions = space.history.versions(doomed)
    space.destroy(doomed)
    # A key that lives on names a newer record now, whose copies stay.
    gone = {(r.layer, r.key) for r in doomed if r.key and not space.in_layer(r.layer).by_key(r.type, r.key)}
    space.destroy(_copies(space, versions, set() if spare_snapshots else gone))
    uids = {record.uid for record in doomed}
    # A restore may have put a copy's value into a newer record of the same key.
    values = {(version.layer, version.key, version.body) for version in versions if version.type == Type.FACT}
    for holder in [] if spare_snapshots else _every(space, Type.SNAPSHOT, Type.BRANCH):
        facts = holder.data.get("facts", [])
        kept = [f for f in facts if f["uid"] not in uids and (holder.layer, f["key"], f["body"]) not in values]
        if len(kept) < len(facts):
            space.overwrite(holder, replace(holder, data={**holder.data, "facts": kept}))
    space.transaction.erased = True


def purge_since(space: Space, time: float) -> Counter[str]:
    """Make it as if nothing had been written from this time on. Counts by record type, `changes` and `reverted`."""
    space = space.in_layer(None)
    first_change: dict[int, Change] = {
        change.record_id: change for change in space.history.find(since=time) if change.before
    }
    created = space.find(None, scope=Scope.ANY, order=None, created_since=time)
    counts = Counter(record.type for record in created)
    counts["changes"] = space.history.drop_since(time)
    space.links.drop_since(time)
    space.destroy(created)

    older = list(space.get_many(list(first_change), Scope.ANY).values())
    # Keys may have changed hands, so every record gives up its key before any takes its old one back.
    for record in older:
        space.overwrite(record, replace(record, key=None))
    for record in older:
        earlier = space.history.find(record_id=record.id, limit=1)
        state = first_change[record.id].before or {}
        space.overwrite(record, replace(record, **state, updated=earlier[0].time if earlier else record.created))
    counts["reverted"] = len(older)

    # Stashing a message is logged without its text, so it is undone here.
    for stashed in space.find(Type.STASHED, where=lambda record: record.data.get("type") == Type.MESSAGE):
        if space.in_layer(stashed.layer).by_key(Type.STASH, stashed.title) is None:
            space.overwrite(stashed, replace(stashed, title="", data={}, **stashed.data))
    space.transaction.erased = True
    return counts


def _copies(space: Space, doomed: list[Record], gone: set[tuple[str, str]]) -> list[Record]:
    messages = [r for r in _every(space, Type.MESSAGE, Type.STASHED) if r.data.get("type", r.type) == Type.MESSAGE]
    said = fold("\n".join(message.body for message in messages))
    repeated = [record for record in doomed if fold(record.body).strip() in said] if messages else []
    texts = {record.body for record in doomed}
    episodes = [(record.layer, record.occurred) for record in doomed if record.type == Type.EPISODE]
    return [
        *(message for message in messages if any(repeats(message.body, record) for record in repeated)),
        *(
            copy
            for copy in _every(space, Type.PROPOSAL, Type.BRANCH_FACT)
            if (copy.layer, copy.data.get("key")) in gone
        ),
        *(note for note in space.find(Type.NOTE, scope=Scope.BINNED, order=None) if note.body in texts),
        *(
            reflection
            for reflection in _every(space, Type.REFLECTION)
            if any(
                layer == reflection.layer and reflection.data.get("since", 0) <= occurred <= reflection.created
                for layer, occurred in episodes
            )
        ),
    ]


def _every(space: Space, *types: str) -> list[Record]:
    """Live and binned are read apart, because each has an index and their union has none."""
    return [
        r for type in types for scope in (Scope.LIVE, Scope.BINNED) for r in space.find(type, scope=scope, order=None)
    ]
