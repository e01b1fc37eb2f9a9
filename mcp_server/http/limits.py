"""How often a key may ask, and how much it may send."""

import math
import time
from collections.abc import Callable

from starlette.requests import Request
from starlette.types import Message, Receive

from mcp_server.http.errors import HttpError
from slots.errors import LimitError


class RateLimit:
    """A token bucket per key that holds one minute's requests. 0 a minute is no limit."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_minute, self._clock = per_minute, clock
        self._buckets: dict[str | None, tuple[float, float]] = {}

    def spend(self, holder: str | None) -> None:
        if not self._per_minute:
            return
        now, per_second = self._clock(), self._per_minute / 60
        left, then = self._buckets.get(holder, (self._per_minute, now))
        left = min(self._per_minute, left + (now - then) * per_second)
        if left < 1:
            wait = math.ceil((1 - left) / per_second)
            message = f"Over the rate limit of {self._per_minute:,} requests a minute (ARIEL_RATE_LIMIT)."
            raise HttpError(429, f"{message} Try again in {wait} s.", {"Retry-After": str(wait)})
        self._buckets[holder] = (left - 1, now)


async def within_size(request: Request, limit: int) -> Receive:
    """Read the body, stopping as soon as it is known to be too large, and give it again to the next reader."""
    size = int(request.headers.get("content-length", 0))
    chunks: list[bytes] = []
    if size <= limit:
        size = 0
        async for chunk in request.stream():
            size += len(chunk)
            if size > limit:
                break
            chunks.append(chunk)
    if size > limit:
        raise HttpError(413, str(LimitError("The request's size in bytes", limit, "max_request_bytes")))
    unread: list[Message] = [{"type": "http.request", "body": b"".join(chunks)}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return receive
