"""What is worked out once from a file of the log, and extended as that grows. Deleting it loses nothing."""

import json
import shutil
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from mcp_server.audit_log import CallRecord
from mcp_server.audit_log.files import BLOCK_BYTES, LogFile, Span
from mcp_server.messages import Json, compact
from slots.common.atomic_write import write_private

_FOLDER = "log-index"
_SUFFIX = ".v1"
_SAVE_AFTER_BYTES = 8 * BLOCK_BYTES
_CHECKED_BYTES = 512
_MOST_LOADED = 8
_lock = threading.Lock()
_loaded: dict[Path, Any] = {}


class Index:
    """Covers a file's blocks of lines up to `end`. Its attributes are JSON values, and are saved as they are."""

    name: ClassVar[str]

    def __init__(self) -> None:
        self.end = self.saved_end = self.checksum = 0

    def add(self, span: Span, calls: list[CallRecord]) -> None:
        raise NotImplementedError

    def tidy(self) -> None:
        """Drop what will not be asked for again."""


_Kind = TypeVar("_Kind", bound=Index)


@contextmanager
def indexed(kind: type[_Kind], file: LogFile, files: list[LogFile], data_dir: Path) -> Iterator[_Kind]:
    """Up to date but for less than one block. Other threads wait until the block is left."""
    path = data_dir / _FOLDER / f"{file.name}.{kind.name}{_SUFFIX}"
    with _lock:
        index: _Kind = _loaded.pop(path, None) or _load(kind, path)
        if index.end > file.size or index.checksum != _checksum(file, index.end):  # someone has edited the log
            index = kind()
        for start, end in file.spans_from(index.end):
            if end - start >= BLOCK_BYTES:
                index.add((start, end), list(file.calls_in((start, end))))
                index.end = end
        index.checksum = _checksum(file, index.end)
        if index.end - index.saved_end >= _SAVE_AFTER_BYTES:
            _save(index, path, [known.name for known in files])
        if len(_loaded) >= _MOST_LOADED:
            del _loaded[next(iter(_loaded))]
        _loaded[path] = index
        yield index


def remove_indexes(data_dir: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(data_dir / _FOLDER)


def _checksum(file: LogFile, end: int) -> int:
    return zlib.crc32(file.read((max(end - _CHECKED_BYTES, 0), end)))


def _load(kind: type[_Kind], path: Path) -> _Kind:
    index = kind()
    with suppress(OSError, ValueError):
        checksum, _, text = path.read_bytes().partition(b"\n")
        if int(checksum) == zlib.crc32(text):
            saved: Json = json.loads(text)
            vars(index).update(saved)
    return index


def _save(index: Index, path: Path, in_use: list[str]) -> None:
    index.tidy()
    index.saved_end = index.end
    text = compact(vars(index)).encode(errors="backslashreplace")
    with suppress(OSError):  # the next process works it out again
        write_private(path, f"{zlib.crc32(text)}\n{text.decode()}")
        for other in path.parent.glob(f"*{_SUFFIX}"):
            if other.name.partition(".")[0] not in in_use:
                other.unlink()
