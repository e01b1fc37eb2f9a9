"""Reading server-sent events.

`httpx2.EventSource` ends the whole stream at an event over its limit, and does not say whose answer that was. On the
SSE transport all calls share one stream, so it fails `test_an_event_over_the_limit_spares_the_other_calls`.
"""

import asyncio
from collections.abc import Callable

import httpx2

from mcp_server.upstream.transports.lines import Lines, Pace

EVENT_STREAM = "text/event-stream"
_SHORTEST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.05, 3600


def is_event_stream(response: httpx2.Response) -> bool:
    return response.is_success and response.headers.get("content-type", "").lower().startswith(EVENT_STREAM)


class EventStream:
    """One stream, which may span several responses."""

    def __init__(
        self, limit: int, pace: Pace, event: Callable[[str, bytes], None], too_long: Callable[[bytes], None]
    ) -> None:
        self._limit, self._pace, self._event, self._too_long = limit, pace, event, too_long
        self._name, self._data = "message", bytearray()
        self.last_id = ""
        self.retry_seconds: float | None = None
        """How long the server wants a client to wait before it opens the stream again."""

    async def read(self, response: httpx2.Response) -> None:
        self._name, self._data = "message", bytearray()
        lines = Lines(self._limit, self._pace, self._line, self._too_long)
        async for chunk in response.aiter_bytes():
            rest = lines.feed(chunk)
            while rest is not None:
                await asyncio.sleep(rest)
                rest = lines.feed(b"")

    def _line(self, line: bytes) -> None:
        field, colon, value = line.removesuffix(b"\r").partition(b":")
        if field == b"data" and len(self._data) <= self._limit:
            self._data += value
            self._data += b"\n"
        elif field == b"event":
            self._name = value.strip().decode(errors="replace")
        elif field == b"id":
            self.last_id = value.strip().decode("ascii", errors="ignore")
        elif field == b"retry" and value.strip().isdigit():
            seconds = int(value.strip()[:9]) / 1000
            self.retry_seconds = min(max(seconds, _SHORTEST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)
        elif not field and not colon:
            name, data, self._name, self._data = self._name, bytes(self._data), "message", bytearray()
            if len(data) > self._limit:
                self._too_long(data)
            elif data.strip():
                self._event(name, data)
