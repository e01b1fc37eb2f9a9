"""The index that says which blocks of the log a search can skip."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from mcp_server.audit_log import CallRecord
from mcp_server.audit_log.files import Span
from mcp_server.reports.calls.indexes import Index
from mcp_server.reports.calls.selection import CallFilter

_ID_START = 5
"""Ids that share so many characters began within the same 32 seconds."""


class Blocks(Index):
    """A set of blocks is a number in hexadecimal, with one bit for each."""

    name = "blocks"

    def __init__(self) -> None:
        super().__init__()
        self.starts = [0]
        """Where each block starts, and where the last one ends."""
        self.latest: list[float] = []
        """The latest time in each block and all before it."""
        self.highest_id: list[str] = []
        """The same for the start of an id."""
        self.lowest_id: list[str] = []
        """In that block alone."""
        self.holding: dict[str, dict[str, str]] = {"server": {}, "tool": {}, "owner": {}, "failed": {}}

    def add(self, span: Span, calls: list[CallRecord]) -> None:
        bit = 1 << len(self.latest)
        ids = [call.id[:_ID_START] for call in calls if call.id]
        self.starts.append(span[1])
        self.latest.append(max([0, *self.latest[-1:], *(call.time for call in calls)]))
        self.highest_id.append(max(["", *self.highest_id[-1:], *ids]))
        self.lowest_id.append(min(ids, default="~"))
        values = {
            "server": {call.server_name for call in calls if call.server_name},
            "tool": {call.tool for call in calls},
            "owner": {call.owner for call in calls},
            "failed": {"yes" for call in calls if call.failed},
        }
        for field, found in values.items():
            for value in found:
                self.holding[field][value] = f"{self._holding(field, value) | bit:x}"

    def spans_for(self, wanted: CallFilter, end: int) -> Iterator[Span]:
        """The blocks before `end` that may have such calls, the last first. Later changes do not reach it."""
        first = bisect_left(self.latest, wanted.since or 0)
        count = min(bisect_right(self.starts, end), len(self.latest))
        blocks = (1 << count) - 1 >> first << first
        if wanted.server:
            blocks &= self._holding("server", wanted.server)
        if wanted.user_id:
            blocks &= self._holding("owner", wanted.user_id)
        if wanted.failed:
            blocks &= self._holding("failed", "yes")
        if wanted.tool:
            with_tool = 0
            for tool in filter(wanted.fits_tool, self.holding["tool"]):
                with_tool |= self._holding("tool", tool)
            blocks &= with_tool
        return self._spans(blocks, end)

    def spans_with_id(self, call_id: str) -> Iterator[Span]:
        """The likeliest first: a call's line is written when it ends, which is mostly soon after it got its id."""
        start = call_id[:_ID_START]
        blocks = range(bisect_left(self.highest_id, start), len(self.latest))
        return ((self.starts[block], self.starts[block + 1]) for block in blocks if self.lowest_id[block] <= start)

    def _holding(self, field: str, value: str) -> int:
        return int(self.holding[field].get(value, "0"), 16)

    def _spans(self, blocks: int, end: int) -> Iterator[Span]:
        while blocks:
            block = blocks.bit_length() - 1
            blocks ^= 1 << block
            yield self.starts[block], min(self.starts[block + 1], end)
