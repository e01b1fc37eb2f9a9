"""The record's files. Each is named for the moment when it expires, so any process can tell when to remove it."""

import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcp_server.audit_log.files import append_privately
from mcp_server.messages import Json, compact
from slots.common.atomic_write import make_private_folder, write_atomically
from slots.common.locks import folder_lock

_SUFFIX = ".v1.jsonl"
"""The version is in the name, so that releases which share a data folder leave each other's files alone."""
_NAME = re.compile(r"[0-9]{1,16}")
_LARGEST_FILE = 1024 * 1024
_DAY_MS, _HOUR_MS = 86_400_000, 3_600_000


class RecordLimits(NamedTuple):
    """The settings `record_max_bytes`, `record_days` and `record_characters`."""

    max_bytes: int = 64 * 1024 * 1024
    days: float = 7
    characters: int = 64_000

    @property
    def file_bytes(self) -> int:
        return min(self.max_bytes // 8, _LARGEST_FILE)


class Record:
    """The arguments and results on record in one data folder. Its methods block, and raise OSError."""

    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "record"

    def append(self, lines: bytes, limits: RecordLimits) -> str:
        """Gives the name of the file that has them."""
        make_private_folder(self.folder)
        age = limits.days * _DAY_MS
        with folder_lock(self.folder):
            expiry = int(time.time() * 1000 + age)
            names = self._names()
            name = max((name for name in names if name <= expiry), default=0)
            is_recent = name > expiry - min(age / 8, _HOUR_MS)
            if not is_recent or self._path(name).stat().st_size + len(lines) > limits.file_bytes:
                name = expiry
                while name in names:
                    name += 1
                self._make_room(names, limits.max_bytes - max(len(lines), limits.file_bytes))
            append_privately(self._path(name), lines)
        return str(name)

    def find(self, name: str, call_id: str) -> Json | None:
        """None if it has expired, or has been removed."""
        self.remove_expired()
        if not _NAME.fullmatch(name) or int(name) <= time.time() * 1000:
            return None
        try:
            lines = b"\n" + self._path(int(name)).read_bytes()
        except FileNotFoundError:
            return None
        start = lines.find(f'\n{{"id":"{call_id}"'.encode()) + 1
        with suppress(ValueError):  # it was cut short
            if start:
                found: Json = json.loads(lines[start : lines.index(b"\n", start)])
                return found
        return None

    def remove_expired(self) -> None:
        """It raises nothing: a reader may have no right to write."""
        with suppress(OSError):
            expired = [name for name in self._names() if name <= time.time() * 1000]
            if expired:
                with folder_lock(self.folder):
                    for name in expired:
                        self._path(name).unlink(missing_ok=True)

    def clear(self, owner: str | None = None) -> int:
        """Remove every call, or one owner's, and give their number."""
        if not self.folder.exists():
            return 0
        theirs = re.compile(rb'\{"id":"\w+","owner":' + re.escape(compact(owner).encode(errors="replace")))
        removed = 0
        with folder_lock(self.folder):
            for path in map(self._path, self._names()):
                lines = path.read_bytes().splitlines(keepends=True)
                kept = [line for line in lines if owner is not None and not theirs.match(line)]
                removed += len(lines) - len(kept)
                if not kept:
                    path.unlink()
                elif len(kept) < len(lines):
                    write_atomically(path, b"".join(kept))
        return removed

    def clear_after_erasure(self, owner: str) -> None:
        """An agent may have copied the erased text into a call of a server's tool. It raises nothing."""
        import logging  # `wrap` starts without it

        try:
            self.clear(owner)
        except OSError as error:
            problem = "The record %s may still hold what was erased: %s. Run `ariel log clear`."
            logging.getLogger(__name__).warning(problem, self.folder, error.strerror)

    def _make_room(self, names: list[int], most_bytes: int) -> None:
        total = 0
        for path in map(self._path, reversed(names)):
            total += path.stat().st_size
            if total > most_bytes:
                path.unlink()

    def _names(self) -> list[int]:
        stems = (path.name.removesuffix(_SUFFIX) for path in self.folder.glob(f"*{_SUFFIX}"))
        return sorted(int(stem) for stem in stems if _NAME.fullmatch(stem))

    def _path(self, name: int) -> Path:
        return self.folder / f"{name}{_SUFFIX}"
