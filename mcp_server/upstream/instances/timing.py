"""When to try a failing server again, and how long to wait for a busy one."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

MOST_EXTENSION = 10
"""Activity extends a time limit to this many times its length at most."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 30


class Backoff:
    """The first failure in a row is retried at once; each further one doubles the pause."""

    def __init__(self) -> None:
        self._failures, self._retry_at = 0, 0.0

    @property
    def remaining(self) -> float:
        return max(self._retry_at - time.monotonic(), 0)

    def failed(self, shortest_pause: float = 0) -> None:
        pause = _FIRST_PAUSE_SECONDS * 2 ** min(self._failures - 1, 16) if self._failures else 0
        self._failures += 1
        self._retry_at = time.monotonic() + max(min(pause, _LONGEST_PAUSE_SECONDS), shortest_pause)

    def reset(self) -> None:
        self._failures, self._retry_at = 0, 0.0


@asynccontextmanager
async def inactivity_timeout(seconds: float, last_activity: Callable[[], float]) -> AsyncIterator[None]:
    """Raises TimeoutError after `seconds` without activity, whose time is by `time.monotonic`."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        if (remaining := last_activity() + seconds - time.monotonic()) > 0:
            timer = loop.call_later(remaining, check)
        elif not limit.expired():
            limit.reschedule(loop.time())

    async with asyncio.timeout(seconds * MOST_EXTENSION) as limit:
        timer = loop.call_later(seconds, check)
        try:
            yield
        finally:
            timer.cancel()


async def wait_for(tasks: Iterable[asyncio.Task[None] | None], seconds: float) -> None:
    """Wait for tasks without cancelling them, and without raising when the time is up."""
    running = [task for task in tasks if task]
    if running and seconds > 0:
        await asyncio.wait(running, timeout=seconds)
