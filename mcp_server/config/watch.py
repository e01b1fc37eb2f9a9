"""Noticing that a config file has been saved, in place or by renaming another over it."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from importlib import import_module
from pathlib import Path

logger = logging.getLogger(__name__)
FileStamp = tuple[int, int, int, int] | None
_CHECK_SECONDS = 0.5
"""The file is also checked this often: no event tells of a link that is replaced, or of a file that is made later."""
_UNWATCHED_SECONDS = 60
_SETTLE_SECONDS, _EMPTY_SETTLE_SECONDS = 0.1, 1
"""A save in place first empties the file, so a file counts only once it has stayed the same for this long."""


def stamp_of(path: Path) -> FileStamp:
    """None for a file that is not there."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns


class FileWatcher:
    """It watches each file once, however many gateways read it."""

    def __init__(self) -> None:
        self._waiting: dict[Path, set[asyncio.Event]] = {}
        self._tasks: dict[Path, asyncio.Task[None]] = {}

    async def saves(self, path: Path, known: FileStamp) -> AsyncGenerator[FileStamp, None]:
        """Gives the file's stamp each time that it has settled on a new one."""
        touched = asyncio.Event()
        self._waiting.setdefault(path, set()).add(touched)
        try:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_CHECK_SECONDS):
                        await touched.wait()
                touched.clear()
                if path not in self._tasks or self._tasks[path].done():  # not at once, which would slow the start
                    self._tasks[path] = asyncio.create_task(self._watch(path))
                if (stamp := stamp_of(path)) != known:
                    await asyncio.sleep(_SETTLE_SECONDS if stamp and stamp[0] else _EMPTY_SETTLE_SECONDS)
                    if stamp == stamp_of(path):
                        yield (known := stamp)
        finally:
            self._waiting[path].discard(touched)
            if not self._waiting[path]:
                del self._waiting[path]
                if task := self._tasks.pop(path, None):
                    task.cancel()

    async def _watch(self, path: Path) -> None:
        """The file and not its folder, where logs may be written all the time. A renamed file needs a new watch."""
        watchfiles = await asyncio.to_thread(import_module, "watchfiles")
        try:
            async with aclosing(watchfiles.awatch(path, watch_filter=None, debounce=200, step=100)) as events:
                await anext(events)
        except Exception as error:
            logger.debug("%s gives no events: %r", path, error)
            await asyncio.sleep(_UNWATCHED_SECONDS)
        for touched in self._waiting.get(path, ()):
            touched.set()
