"""Replacing a file so that a reader, or a crash, sees the old content or the new and never a part."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL = ".partial-"


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """Gives a temporary file to fill. It takes the place of `path` unless the block raises."""
    descriptor, name = tempfile.mkstemp(prefix=PARTIAL, dir=path.parent)
    os.close(descriptor)
    partial = Path(name)
    try:
        yield partial
        _sync(partial, os.O_RDWR)
        partial.chmod(mode)
        _allow_removal(path)
        partial.replace(path)
        with suppress(OSError):  # Windows cannot open a folder
            _sync(path.parent, os.O_RDONLY)
    finally:
        _allow_removal(partial)
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    with replacing(path, mode) as partial:
        partial.write_bytes(data)


def write_private(path: Path, text: str) -> None:
    """Write a file one folder below the data folder, for this account alone."""
    make_private_folder(path.parent)
    write_atomically(path, text.encode(errors="replace"))


def make_private_folder(folder: Path) -> None:
    """Make a folder in the data folder, and that one too, for this account alone."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)


def _allow_removal(path: Path) -> None:
    """Windows can neither replace nor delete a read-only file."""
    if os.name == "nt":
        with suppress(FileNotFoundError):
            path.chmod(0o600)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
