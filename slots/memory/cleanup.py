"""Removing what an owner no longer needs."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from slots.memory.context.sources import PENDING
from slots.memory.facts.superseding import REPLACES
from slots.store.model import Order, Record, Scope, Type
from slots.store.privacy.purging import discard

if TYPE_CHECKING:
    from slots.store.space import Space

# The same words on another day tell of another event.
_SAME_EVENT_SECONDS = 3600


def clean(space: Space, before: float) -> Counter[str]:
    """Erase expired facts, and bin entries and settled proposals from before a time; bin duplicate episodes."""
    space = space.unshadowed()
    duplicates = _bin_duplicates(space)
    withheld = space.find(None, scope=Scope.WITHHELD, order=None)
    expired = [fact for fact in withheld if fact.type == Type.FACT and not fact.deleted and fact.is_expired(space.now)]
    binned = [record for record in withheld if record.deleted is not None and record.deleted <= before]
    binned = _without_history(space, binned, {fact.id for fact in expired})
    proposals = space.find(Type.PROPOSAL, scope=Scope.LIVE, order=None, updated_until=before)
    settled = [proposal for proposal in proposals if proposal.kind != PENDING]
    space.destroy(settled)
    if expired or binned:
        discard(space, [*expired, *binned])
    return Counter(
        expired_facts=len(expired),
        duplicate_episodes=duplicates,
        bin_entries=len(binned),
        settled_proposals=len(settled),
    )


def _without_history(space: Space, binned: list[Record], expired: set[int]) -> list[Record]:
    """A replaced record is its successor's history, and stays for as long as that does."""
    going = {record.id for record in binned}
    pairs = space.links.pairs(REPLACES)
    while kept := {old for new, old in pairs if old in going and new not in going and new not in expired}:
        going -= kept
    return [record for record in binned if record.id in going]


def _bin_duplicates(space: Space) -> int:
    originals: dict[tuple[object, ...], Record] = {}
    count = 0
    for episode in space.find(Type.EPISODE, order=Order.OLDEST):
        content = (episode.project, episode.layer, episode.body, episode.importance, frozenset(episode.tags))
        original = originals.get(content)
        if original is None or episode.occurred - original.occurred > _SAME_EVENT_SECONDS:
            originals[content] = episode
            continue
        for link in space.links.find([episode.id]):
            origin = original if link.origin.id == episode.id else link.origin
            target = original if link.target.id == episode.id else link.target
            if origin.id != target.id:
                space.of(episode).links.add(origin, target, link.relation, link.weight)
        space.remove(episode, "deduplicate")
        count += 1
    return count
