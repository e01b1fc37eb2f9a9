"""Erasing everything that an owner wrote since a time."""

from collections import Counter
from dataclasses import replace

from slots.store.erasure import Erasure
from slots.store.model import Scope, Type
from slots.store.space import Space
from slots.store.upgrading import upgrade_record


def purge_since(space: Space, time: float) -> Counter[str]:
    """Make it as if nothing had been written from this time on. Counts by record type, `changes` and `reverted`.

    A fact that was made private or hidden in that time stays so.
    """
    space, erasure = space.in_layer(None), Erasure(space)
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
        if space.in_layer(stashed.layer).by_key(Type.STASH, stashed.title) is None:
            space.overwrite(stashed, replace(stashed, title="", data={}, **stashed.data))
    surviving = {(value.id, value.body) for value in space.history.versions(reverted)}
    erasure.values += [value for value in values if (value.id, value.body) not in surviving]
    erasure.finish()
    return counts
