"""Splitting a server's output into lines, at a pace that leaves the event loop to everyone else."""

import time
from collections.abc import Callable

from mcp_server.messages import EDGE_BYTES

_SHARE = 0.2
_BURST_SECONDS, _TURN_SECONDS, _LONGEST_REST_SECONDS = 0.1, 0.00025, 2
_UNSEEN_SECONDS = 0.00005
"""About what it costs elsewhere to read a chunk, or to pass a message on."""


class Pace:
    """After a burst, one server's output gets a share of the time, in short turns. An awaited answer is free."""

    def __init__(self) -> None:
        self._work = self._since = self._due = self._free_until = 0.0

    def begin(self) -> None:
        """A chunk has come, or a rest is over."""
        self._since = time.perf_counter()
        self.spend()

    def spend(self, seconds: float = _UNSEEN_SECONDS) -> None:
        self._work += seconds

    def excuse(self, seconds: float = 0) -> None:
        """This turn's work is free, and so is that of the coming seconds."""
        self._work, self._since = 0, time.perf_counter()
        self._free_until = max(self._free_until, self._since + seconds)

    def rest(self) -> float | None:
        """For how many seconds to stop reading, if the turn is over."""
        now = time.perf_counter()
        self._work, self._since = self._work + now - self._since, now
        if self._work < _TURN_SECONDS or now < self._free_until:
            return None
        self._due = max(self._due, now - _BURST_SECONDS / _SHARE) + self._work / _SHARE
        self._due, self._work = min(self._due, now + _LONGEST_REST_SECONDS), 0
        return max(self._due - now, 0)


class Lines:
    """Of a line over the limit only the two ends are kept."""

    def __init__(self, limit: int, pace: Pace, line: Callable[[bytes], object], too_long: Callable[[bytes], None]):
        self._limit, self._pace, self._line, self._too_long = limit, pace, line, too_long
        self._held, self._searched, self._cut = bytearray(), 0, False

    def feed(self, data: bytes) -> float | None:
        """If it gives a number, wait for that many seconds and feed it `b""` before reading more."""
        self._pace.begin()
        self._held += data
        while True:
            end = self._held.find(b"\n", self._searched)
            if end < 0:
                break
            self._deliver(end)
            if end > 1 and self._held.startswith((b"\n", b"\r\n")):
                continue  # only the blank line that ends an event shows whether it was an awaited answer
            rest = self._pace.rest()
            if rest is not None:
                return rest
        if self._cut or len(self._held) > self._limit:
            self._cut = True
            del self._held[EDGE_BYTES:-EDGE_BYTES]
        self._searched = len(self._held)
        return self._pace.rest()

    def _deliver(self, end: int) -> None:
        line = bytes(memoryview(self._held)[:end])
        del self._held[: end + 1]
        deliver = self._too_long if self._cut or end > self._limit else self._line
        self._searched, self._cut = 0, False
        if b'"jsonrpc"' in line:
            self._pace.spend()
        deliver(line)
