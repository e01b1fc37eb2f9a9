"""Erasing by age: all that was written since a time, and what housekeeping removes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from slots.store.model import Record, Scope, Type
from slots.store.privacy.echoes import echoes_of
from slots.store.privacy.erasure import Erasure
from slots.store.privacy.visibility import is_secret
from slots.store.space import Space
from slots.store.upgrading import upgrade_record


def purge_since(space: Space, time: float) -> Counter[str]:
    """Make it as if nothing had been written from this time on. Counts by record type, `changes` and `reverted`.

    A fact that was made private or hidden in that time stays so.
    """
    erasure = Erasure(space)
    space = erasure.space.in_layer(None)
    first_change = {change.record_id: change for change in space.history.find(since=time) if change.before}
    created = space.find(None, scope=Scope.ANY, order=None, created_since=time)
    for record in created:
        first_change.pop(record.id, None)
    older = list(space.get_many(list(first_change), Scope.ANY).values())
    states = {record.id: space.history.whole(first_change[record.id], record).before or {} for record in older}
    values = space.history.versions([*created, *older])

    counts = Counter(record.type for record in created)
    counts["changes"] = space.history.drop_since(time)
    space.links.drop_since(time)
    space.destroy(created)
    # Keys may have changed hands, so every record gives up its key before any takes its old one back.
    for record in older:
        space.release_key(record)
    reverted = []
    for record in older:
        earlier = space.history.find(record_id=record.id, limit=1)
        updated = earlier[0].time if earlier else record.created
        reverted.append(space.overwrite(record, replace(record, **states[record.id], updated=updated)))
        upgrade_record(space, reverted[-1])
    counts["reverted"] = len(older)

    # Stashing a message is logged without its text, so it is undone here.
    for stashed in space.find(Type.STASHED, scope=Scope.LIVE, where=lambda r: r.data.get("type") == Type.MESSAGE):
        if space.of(stashed).by_key(Type.STASH, stashed.title) is None:
            space.overwrite(stashed, replace(stashed, title="", data={}, **stashed.data))
    surviving = {(value.id, value.body) for value in space.history.versions(reverted)}
    erasure.values += [value for value in values if (value.id, value.body) not in surviving]
    erasure.finish()
    return counts


def discard(space: Space, spent: Sequence[Record]) -> None:
    """Housekeeping. It spares secret values' marks, and snapshots and branches, which outlast a deletion."""
    erasure = Erasure(space)
    space = space.in_layer(None)
    values = space.history.versions(spent)
    space.destroy(spent)
    erasure.destroy_copies(echoes_of(space, values))
    erasure.redact_withheld_copies([value for value in values if not is_secret(value.visibility)])
    erasure.keep_similar_withheld([value for value in values if is_secret(value.visibility)])
    space.transaction.erased = True
