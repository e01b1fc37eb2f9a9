"""The files beside the store: backups, exports and the replica. Each is private, and appears whole or not at all."""

import errno
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from slots.common.atomic_write import PARTIAL, replacing
from slots.errors import StoreError, ToolError

SAFETY_COPY, BEFORE_UPGRADE, DAMAGED = "before-restore", "before-upgrade", "damaged"
_OWN_FOLDERS = ("backups", "exports", "replica")
_ABANDONED_SECONDS = 3600
_STAMP = re.compile(r"-(\d{8}T\d{9})Z-[0-9a-f]{4}\.\w+$")
_STAMP_FORMAT = "%Y%m%dT%H%M%S%f"


@dataclass(frozen=True)
class File:
    """A backup, export or replica on disk."""

    path: Path
    created: float
    size: int

    @classmethod
    def at(cls, path: Path) -> "File":
        status = path.stat()
        return cls(path, stamp_of(path) or status.st_mtime, status.st_size)

    def described(self) -> dict[str, str | int | float]:
        return {"name": self.path.name, "path": str(self.path), "created_at": self.created, "bytes": self.size}


@dataclass(frozen=True)
class Folder:
    """The folder of one sort of file. A caller's names reach nothing outside it."""

    path: Path
    suffix: str
    what: str

    def files(self) -> list[File]:
        """Newest first."""
        found = []
        with explaining(self.path, "read"), suppress(FileNotFoundError):
            for path in self.path.iterdir():
                if path.suffix == self.suffix and path.is_file() and not path.is_symlink():
                    with suppress(FileNotFoundError):
                        found.append(File.at(path))
        return sorted(found, key=lambda file: (file.created, file.path), reverse=True)

    def fresh(self, label: str, now: float) -> Path:
        safe = re.sub(r"[^A-Za-z0-9_]+", "-", label)[:60].strip("-") or self.what
        stamp = datetime.fromtimestamp(now, UTC).strftime(_STAMP_FORMAT)[:-3]
        return self.path / f"{safe}-{stamp}Z-{os.urandom(2).hex()}{self.suffix}"

    def named(self, name: str) -> Path:
        """The place that a caller's file argument names, which is directly in this folder wherever links lead."""
        given = name.strip().removeprefix(f"{self.path.name}/")
        if not given.endswith(self.suffix):
            given += self.suffix
        with suppress(OSError, RuntimeError, ValueError):
            resolved = (self.path / given).resolve()
            if resolved.parent == self.path.resolve() and not resolved.name.startswith("."):
                return resolved
        raise ToolError(f"Give the name of a {self.suffix} file directly in {self.path}. No other file can be used.")

    def existing(self, name: str) -> Path:
        path = self.named(name)
        with explaining(path, "read"):
            if path.is_file():
                return path
        newest = ", ".join(file.path.name for file in self.files()[:3])
        hint = f"The newest: {newest}" if newest else "There are none yet"
        raise ToolError(f"No {self.what} named {path.name[:120]!r} in {self.path}. {hint}.")


def stamp_of(path: Path) -> float | None:
    """The time in a file's name, which survives copying the folder."""
    stamp = _STAMP.search(path.name)
    if stamp:
        with suppress(ValueError):
            return datetime.strptime(stamp[1], _STAMP_FORMAT).replace(tzinfo=UTC).timestamp()
    return None


def in_words(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"


def backups(data_dir: Path) -> Folder:
    return Folder(data_dir / "backups", ".db", "backup")


def exports(data_dir: Path) -> Folder:
    return Folder(data_dir / "exports", ".json", "export")


def replicas(data_dir: Path) -> Folder:
    return Folder(data_dir / "replica", ".db", "replica")


def set_aside_stores(data_dir: Path) -> list[File]:
    """The folders that restores have moved a store's files to."""
    return [File.at(path) for path in sorted(data_dir.glob(f"{DAMAGED}-*")) if path.is_dir()]


def newest_backup(data_dir: Path) -> File | None:
    """A safety copy does not count: it holds the state that someone chose to leave."""
    return next((file for file in backups(data_dir).files() if not file.path.name.startswith(SAFETY_COPY)), None)


def prune_backups(data_dir: Path, before: float) -> list[str]:
    """Delete the older backups, but never the newest. Returns their names."""
    files = backups(data_dir).files()
    kept = (*files[:1], newest_backup(data_dir))
    old = [file.path for file in files if file.created < before and file not in kept]
    for path in old:
        with explaining(path, "deleted"):
            path.unlink(missing_ok=True)
    return [path.name for path in old]


@contextmanager
def publishing(path: Path, now: float, mode: int = 0o600) -> Iterator[Path]:
    """Yields an empty file to fill. If the block succeeds, it is flushed to disk and takes the name `path`."""
    with explaining(path, "written"):
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.parent.name in _OWN_FOLDERS:
            _sweep(path.parent)
        with replacing(path, mode) as partial:
            yield partial
            os.utime(partial, (now, now))


@contextmanager
def explaining(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            cause = "the disk is full. Free some space"
        else:
            cause = f"{error.strerror}. Check the path and its rights"
        raise StoreError(f"{str(path)[:400]} cannot be {verb}: {cause}, then try again.") from None


def _sweep(folder: Path) -> None:
    """Remove what killed processes left half written."""
    for partial in folder.glob(f"{PARTIAL}*"):
        with suppress(OSError):
            if partial.stat().st_ctime < time.time() - _ABANDONED_SECONDS:
                partial.unlink()
