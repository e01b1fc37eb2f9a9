"""Which servers get the local client's roots, and the roots that one instance was given."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from mcp_server.config.entry import Entry
from mcp_server.config.launch import Launch
from mcp_server.messages import Json
from mcp_server.upstream.transports.connection import Connection

_ASKING_SECONDS = 1
_APPLYING_SECONDS = 0.1


def gets_roots(entry: Entry, launch: Launch) -> bool:
    """Roots replace the folders that a server was started with, so an entry that names one gets none."""
    if entry.roots is not None:
        return entry.roots
    if entry.openapi:
        return False
    paths = (word.partition("=")[2] if word.startswith("-") else word for word in launch.args)
    # Path raises on a word that is too long for a path.
    return not any(path and os.path.isdir(os.path.join(launch.workdir, path)) for path in paths)  # noqa: PTH112, PTH118


class Roots:
    def __init__(self, roots: list[Json]) -> None:
        self.current = roots
        self.asked_at: float | None = None
        """When the server last asked for them; None if it does not use them."""
        self._announce: Callable[[], None] = lambda: None
        self._known = asyncio.Event()
        self._known.set()

    def answer(self) -> list[Json]:
        self.asked_at = time.monotonic()
        self._known.set()
        return self.current

    def replace(self, roots: list[Json]) -> None:
        self.current = roots
        self._announce()
        if self.asked_at is not None:
            self._known.clear()

    def announce_to(self, connection: Connection) -> None:
        """Changes go to this connection from now on. In the stateless era a server asks at each call instead."""
        if not connection.stateless:
            self._announce = partial(connection.notify, "notifications/roots/list_changed")

    async def wait_until_applied(self) -> None:
        """A server takes up roots in the background and confirms nothing, so a call right behind could miss them."""
        if not self._known.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._known.wait(), _ASKING_SECONDS)
            self._known.set()
        if self.asked_at is not None and (pause := self.asked_at + _APPLYING_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(pause)
