"""Promoting an episode to a fact, and reversing changes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from slots.errors import ToolError
from slots.memory.facts.saving import save_unnamed_fact
from slots.memory.records.pages import relink
from slots.store.model import Change, Record, Scope, Type

if TYPE_CHECKING:
    from slots.store.space import Space

DERIVED_FROM = "derived_from"
PROMOTE = "promote"
_CONSOLIDATED = "consolidated"


def promote_episode(space: Space, episode: Record) -> tuple[Record, int]:
    """Make a fact of an episode. Returns it with the transition's id, which `revert_transition` takes."""
    space = space.of(episode)
    fields = {"importance": episode.importance, "tags": episode.tags}
    fact = save_unnamed_fact(space, f"episode-{episode.uid[-6:]}", episode.body, operation=PROMOTE, **fields)
    space.links.add(fact, episode, DERIVED_FROM)
    space.history.note(_CONSOLIDATED, episode)  # the link goes when the fact is erased
    return fact, space.history.find(record_id=fact.id, limit=1)[0].id


def promoted_ids(space: Space) -> set[int]:
    """Episodes that have been promoted. One whose fact was reverted or forgotten counts: it must not come back."""
    noted = space.history.find(Type.EPISODE, operations=[_CONSOLIDATED])
    return space.links.targets(DERIVED_FROM) | {change.record_id for change in noted}


def reverse(space: Space, changes: Sequence[Change], operation: str, *, over_later_edits: bool) -> list[Record]:
    """Put back what was there before each change, newest first, as new logged changes."""
    restored = []
    for change in changes:
        record = space.get(None, change.record_id, Scope.ANY)
        if record is None or change.after is None:
            raise ToolError(f"Change {change.id} cannot be reversed: its record has been erased.")
        whole = space.history.whole(change, record)
        after = whole.after or {}
        if not over_later_edits and (record.body, record.deleted) != (after["body"], after["deleted"]):
            raise ToolError(
                f"'{record.key}' has changed or been removed since, and reverting would lose that. "
                "Set it as you want it directly, or use memory_history."
            )
        restored.append(space.put_back(record, whole.before, operation))
        if record.type == Type.PAGE:
            relink(space.in_layer(record.layer), restored[-1])
    return restored
