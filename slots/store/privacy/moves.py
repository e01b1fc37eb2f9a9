"""A move between projects shows no withheld text, unless the owner asks for that."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from slots.errors import ToolError
from slots.store.model import Record, Scope
from slots.store.privacy.followers import borne_on_by, following
from slots.store.privacy.visibility import COPY_TYPES, is_secret
from slots.store.space import Space

_MOST_NAMED = 20


@contextmanager
def keeping_copies_withheld(whole: Space, moving: Sequence[Record], *, show_copies: bool) -> Iterator[None]:
    """Around the move of these records. Raises ToolError if it parts a copy from a value that withholds it."""
    withheld = whole.withheld
    before: dict[int, set[str]] = {}
    for project in {record.project for record in moving}:
        there = whole.within(borne_on_by(project))
        copies = (*there.every(*COPY_TYPES), *following(there))
        before |= {copy.id: withheld.withholders_of(copy) for copy in copies if is_secret(copy.visibility)}
    yield
    after = whole.get_many(list(before), Scope.ANY).values()
    parted = sorted(copy.id for copy in after if not before[copy.id] <= withheld.withholders_of(copy))
    if parted and not show_copies:
        named = ", ".join(map(str, parted[:_MOST_NAMED]))
        if len(parted) > _MOST_NAMED:
            named += f" and {len(parted) - _MOST_NAMED:,} more"
        raise ToolError(
            f"These records repeat a private, hidden or forgotten value, and could show once it is in another project: "
            f"{named}. Move them together with it, or erase them. To let them show, give `ariel memory move` the flag "
            "--show-copies. Nothing was moved."
        )
    withheld.judge_anew(parted)
