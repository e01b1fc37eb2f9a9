"""Noticing that a sandbox is out of date. A mount stays with its inode, and an editor saves a file under a new one."""

import os
import weakref
from collections.abc import Collection, Iterable
from contextlib import suppress


class MountedPaths:
    """The inode that each of a sandbox's listed, protected and hidden paths had when it started."""

    def __init__(self, paths: Iterable[str], created: Collection[str]) -> None:
        """A start makes those of `created` that are missing."""
        self._created = created
        self._inodes: dict[str, os.stat_result] = {}
        for path in paths:
            with suppress(OSError):  # it is gone already, which bubblewrap reports
                descriptor = os.open(path, getattr(os, "O_PATH", os.O_RDONLY))
                weakref.finalize(self, os.close, descriptor)  # while it is open, no new file gets its inode's number
                self._inodes[path] = os.fstat(descriptor)

    def replaced(self) -> str | None:
        """A path that names another file or folder by now. It costs one `stat` for each."""
        for path, earlier in self._inodes.items():
            try:
                now = os.stat(path)  # noqa: PTH116  (it runs for every call)
            except OSError:
                if path in self._created:
                    return path
                continue  # an editor may be about to put it back, and no sandbox could start without it
            if not os.path.samestat(now, earlier):
                return path
        return None


def restart_cause(path: str) -> str:
    """It continues a sentence about the server."""
    return f"had a sandbox from before {path} was replaced"
