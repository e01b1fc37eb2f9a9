"""Noticing that a config file has been saved, in place or by renaming another over it."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

FileStamp = tuple[int, int, int, int] | None
_CHECK_SECONDS = 0.25
_SETTLE_SECONDS, _EMPTY_SETTLE_SECONDS = 0.1, 1
"""A save in place first empties the file, so a file counts only once it has stayed the same for this long."""


def stamp_of(path: Path) -> FileStamp:
    """None for a file that is not there."""
    try:
        stat = path.stat()
    except (OSError, ValueError):  # or a name that no file can have
        return None
    return stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns


async def saves(path: Path, known: FileStamp) -> AsyncIterator[FileStamp]:
    """Gives the file's stamp each time that it has settled on a new one.

    It polls, since no event tells of a link that is replaced, or of a file that is made later.
    """
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        stamp = stamp_of(path)
        if stamp == known:
            continue
        if await _stays(path, stamp):
            known = stamp
            yield stamp


async def settled_stamp(path: Path) -> FileStamp:
    """The file's stamp, once no save is under way."""
    while True:
        stamp = stamp_of(path)
        if await _stays(path, stamp):
            return stamp


async def _stays(path: Path, stamp: FileStamp) -> bool:
    is_empty = stamp is None or stamp[0] == 0
    await asyncio.sleep(_EMPTY_SETTLE_SECONDS if is_empty else _SETTLE_SECONDS)
    return stamp == stamp_of(path)
