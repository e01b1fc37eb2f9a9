"""One call's access to one owner's records."""

from dataclasses import dataclass, field
from functools import cached_property

from slots.store.access import Access
from slots.store.index.search import Search
from slots.store.space import Space
from slots.store.withheld import Withheld


@dataclass
class Transaction(Access):
    search: Search = field(kw_only=True)

    @cached_property
    def withheld(self) -> Withheld:
        return Withheld(self)

    def space(self, layer: str | None) -> Space:
        return Space(self, self.search, self.withheld, layer)

    def finish(self) -> None:
        """The last step before the commit."""
        if self.writes:
            self.space(None).mark_copies()
