"""Ending a child together with everything that it started."""

import asyncio
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS = 0.7
_POLL_SECONDS = 0.02


class ProcessTree:
    """The child leads a session of its own. Where there is a /proc, descendants that left its group are found too."""

    def __init__(self, leader: int) -> None:
        self._leader = leader
        self._members: dict[int, str] = {}
        """Each with its start time, since an id may be used again."""

    def survey(self) -> None:
        """Call it while the child lives: once a parent has gone, nothing links its children to it."""
        waiting, self._members = [self._leader, *self._living()], {}
        while waiting:
            if (pid := waiting.pop()) not in self._members and (started := _start_time(pid)):
                self._members[pid] = started
                waiting += _children(pid)

    async def end(self, exited: asyncio.Event) -> None:
        """After its stdin was closed: a moment to leave, then SIGTERM, then SIGKILL."""
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(exited.wait(), _GRACE_SECONDS)
            if not exited.is_set():
                self.survey()
            self._signal(signal.SIGTERM)
            deadline = time.monotonic() + _GRACE_SECONDS
            while (self._signal(0) or self._living()) and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            self._signal(getattr(signal, "SIGKILL", signal.SIGTERM))

    def _living(self) -> list[int]:
        return [pid for pid, started in self._members.items() if _start_time(pid) == started]

    def _signal(self, number: int) -> bool:
        """Whether the group still had a process."""
        for pid in self._living():
            with suppress(OSError):
                os.kill(pid, number)
        with suppress(OSError):
            if sys.platform != "win32":
                os.killpg(self._leader, number)
                return True
        return False


def _children(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found += map(int, (thread / "children").read_text().split())
    return found


def _start_time(pid: int) -> str | None:
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (OSError, ValueError):
        return None
    return None if state == b"Z" else fields[18].decode()
