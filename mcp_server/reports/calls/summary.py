"""Calls, failures and tokens over time, and the costliest tools, from sums that are kept for each period."""

import json
import math
import time
from dataclasses import dataclass
from functools import lru_cache

from mcp_server.audit_log import CallRecord
from mcp_server.audit_log.files import Span
from mcp_server.audit_log.lines import OWN_SERVER
from mcp_server.config import Config
from mcp_server.reports.calls.indexes import Index, indexed
from mcp_server.reports.calls.selection import EVERY_CALL, CallFilter, log_files

_DAY = 86_400
_WIDTHS = (60, 600, 3600, 6 * 3600, _DAY)
_MOST_BUCKETS = 62
_Kind = tuple[str | None, str, str, bool]
"""A call's server, tool and owner, and whether it failed."""


@dataclass(frozen=True)
class Bucket:
    """The calls that ended in one period."""

    start: float
    calls: int
    failures: int
    tokens_sent: int


@dataclass(frozen=True)
class ToolCost:
    """The calls of one tool."""

    tool: str
    server: str | None
    calls: int
    failures: int
    tokens_sent: int


@dataclass(frozen=True)
class CallSummary:
    """Sums of whole periods, which are aligned in UTC. So the first may begin a little before the filter's `since`."""

    calls: int
    failures: int
    tokens_sent: int
    bucket_seconds: int
    buckets: list[Bucket]
    """Oldest first and without gaps, up to now. There are at most 63, and none for an empty log with no `since`."""
    tools: list[ToolCost]
    """Every tool that was called, the costliest first."""


class _Sums(Index):
    """By width, period and kind: calls and tokens. A width below a day is kept only for its latest periods."""

    name = "sums"

    def __init__(self) -> None:
        super().__init__()
        self.earliest = math.inf
        self.kinds: dict[str, str] = {}
        """A short key for each kind, by its JSON."""
        self.sums: dict[str, dict[str, dict[str, list[int]]]] = {str(width): {} for width in _WIDTHS}

    def add(self, span: Span, calls: list[CallRecord]) -> None:
        now = time.time()
        for call in calls:
            self.earliest = min(self.earliest, call.time)
            key = self.kinds.setdefault(_text_of(_kind_of(call)), str(len(self.kinds)))
            tokens = call.tokens[0]
            for width in reversed(_WIDTHS):
                if not _is_kept(call.time, width, now):
                    break
                period = self.sums[str(width)].setdefault(str(int(call.time // width)), {})
                sums = period.setdefault(key, [0, 0])
                sums[0] += 1
                sums[1] += tokens

    def tidy(self) -> None:
        now = time.time()
        for width in _WIDTHS:
            periods = self.sums[str(width)].items()
            self.sums[str(width)] = {at: sums for at, sums in periods if _is_kept((int(at) + 1) * width, width, now)}


class _Totals:
    """Calls, failures and tokens, by bucket and by tool."""

    def __init__(self, wanted: CallFilter, since: float, now: float) -> None:
        self._wanted = wanted
        seconds = max(now - since, 0)
        self._width = next((width for width in _WIDTHS if seconds <= width * _MOST_BUCKETS), _DAY)
        self._seconds = self._width * max(math.ceil(seconds / self._width / _MOST_BUCKETS), 1)
        self._first = int(since // self._width) * self._width
        self._buckets = [[0, 0, 0] for _ in range(int(max(now - self._first, 0) // self._seconds) + 1)]
        self._tools: dict[tuple[str | None, str], list[int]] = {}

    def add_sums(self, index: _Sums) -> None:
        kinds = ((key, _kind_from(text)) for text, key in index.kinds.items())
        fitting = {key: (self._of_tool(kind), kind[3]) for key, kind in kinds if self._wanted.fits_kind(*kind)}
        if not fitting:
            return
        for period, sums in index.sums[str(self._width)].items():
            bucket = self._bucket_at(int(period) * self._width)
            if bucket is None:
                continue
            for key, (calls, tokens) in sums.items():
                if key not in fitting:
                    continue
                tool, failed = fitting[key]
                bucket[0] += calls
                bucket[2] += tokens
                tool[0] += calls
                tool[2] += tokens
                if failed:
                    bucket[1] += calls
                    tool[1] += calls

    def summary(self) -> CallSummary:
        buckets = [Bucket(self._first + at * self._seconds, *sums) for at, sums in enumerate(self._buckets)]
        tools = [ToolCost(tool, server, *sums) for (server, tool), sums in self._tools.items() if sums[0]]
        tools.sort(key=lambda tool: (-tool.tokens_sent, -tool.calls, tool.tool, tool.server or ""))
        calls, failures, tokens = map(sum, zip(*self._buckets, strict=True))
        return CallSummary(calls, failures, tokens, self._seconds, buckets, tools)

    def _bucket_at(self, moment: float) -> list[int] | None:
        """A time that a wrong clock put in the future counts as now."""
        if moment < self._first:
            return None
        return self._buckets[min(int((moment - self._first) // self._seconds), len(self._buckets) - 1)]

    def _of_tool(self, kind: _Kind) -> list[int]:
        server, tool, _, _ = kind
        return self._tools.setdefault((None if server == OWN_SERVER else server, tool), [0, 0, 0])


def summary_report(config: Config, wanted: CallFilter = EVERY_CALL) -> CallSummary:
    """From the filter's `since`, or else from the oldest call in the log."""
    data_dir = config.settings.data_dir
    with log_files(config) as files:
        since = wanted.since
        if not since and not files:
            return CallSummary(0, 0, 0, _WIDTHS[0], [], [])
        if not since:
            since = time.time()
            for file in files:
                with indexed(_Sums, file, files, data_dir) as index:
                    unsummed = [] if index.end else file.calls_in((0, file.size))
                    since = min([since, index.earliest, *(call.time for call in unsummed)])
        totals = _Totals(wanted, since, time.time())
        for file in files:
            with indexed(_Sums, file, files, data_dir) as index:
                totals.add_sums(index)
                rest, span = _Sums(), (index.end, file.size)
            rest.add(span, list(file.calls_in(span)))
            totals.add_sums(rest)
    return totals.summary()


def _is_kept(moment: float, width: int, now: float) -> bool:
    return width == _DAY or moment >= now - width * (_MOST_BUCKETS + 10)


def _kind_of(call: CallRecord) -> _Kind:
    return call.server_name, call.tool, call.owner, call.failed


_text_of = lru_cache(4096)(json.dumps)


@lru_cache(4096)
def _kind_from(text: str) -> _Kind:
    server, tool, owner, failed = json.loads(text)
    return server, tool, owner, failed
