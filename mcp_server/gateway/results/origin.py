"""Where a result's content came from. That decides who may read it later, and which erasures drop it."""

import time
from dataclasses import dataclass, field

from slots.catalog import SLOTS
from tiers import Card


@dataclass
class Origin:
    tools: set[str] = field(default_factory=set)
    memory_owners: set[str | None] = field(default_factory=set)
    """Whose memories it may quote. None stands for every owner."""
    since: float = field(default_factory=time.time)
    """When the earliest of its calls began."""
    wrote: bool = False
    """A writing call made it, so it cannot be had again by repeating the call."""

    def add_call(self, card: Card, owner: str, wrote: bool) -> None:
        self.tools.add(card.name)
        self.wrote |= wrote
        if card.slot in SLOTS:
            self.memory_owners.add(None if card.restricted else owner)

    def add_held(self, other: "Origin") -> None:
        self.tools |= other.tools
        self.memory_owners |= other.memory_owners
        self.since = min(self.since, other.since)

    def quotes_memory_of(self, owner: str) -> bool:
        return owner in self.memory_owners or None in self.memory_owners
