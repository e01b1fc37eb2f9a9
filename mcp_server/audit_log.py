"""The audit log: one JSON line per call, without argument values, written off the call's path."""

import json
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from mcp_server.messages import Json, compact, other_blocks, safe_message
from slots.common.locks import folder_lock

FILE_NAME = "audit.jsonl"
UNKNOWN_TOOL = "(unknown)"
_FLUSH_SECONDS = 0.5
_MOST_WAITING = 50_000
_BYTES_PER_TOKEN = 4
_masked = lru_cache(256)(safe_message)


class CallRecord(NamedTuple):
    """One line of the audit log."""

    time: float
    owner: str
    tool: str
    route: str
    """`flat`, or the dispatcher or calling tool that it went through."""
    outcome: str
    """`ok`, `error` (an `isError` result), `rejected` (a JSON-RPC error) or `cancelled`."""
    duration_ms: float
    result_bytes: int
    tokens_sent: int | None = None
    """An estimate of what reached the client: none of a script's inner call does. None in a line of an older Ariel."""
    tokens_produced: int | None = None
    """An estimate of what the tool gave."""
    server: str | None = None
    """The wrapped server that has the tool. None for a call to `ariel serve`, where a tool's name is enough."""


def outcome_of(result: Json | None, *, rejected: bool) -> str:
    if result is None:
        return "rejected" if rejected else "cancelled"
    return "error" if result.get("isError") else "ok"


def estimated_tokens(text_bytes: int) -> int:
    return -(-text_bytes // _BYTES_PER_TOKEN)


def sizes_of(result: Json) -> tuple[int, int]:
    """Bytes in all, and without images and other media. One text block is measured without encoding it as JSON."""
    match result:
        case {"content": [{"text": str(text)}]} if "structuredContent" not in result:
            size = len(text.encode(errors="replace"))
            return size, size
    if not result:
        return 0, 0
    size = _json_size(result)
    if not isinstance(result.get("content"), list):
        return size, size
    return size, size - sum(map(_json_size, other_blocks(result)))


def _json_size(value: object) -> int:
    return len(compact(value).encode(errors="replace"))


class AuditLog:
    """Writes records to two files of at most half the size each. Several processes can append to them."""

    def __init__(self, data_dir: Path, max_bytes: int, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._path, self._older = _files(data_dir)
        self._half = max_bytes // 2
        self._waiting: deque[CallRecord] = deque(maxlen=_MOST_WAITING)
        self._closing = threading.Event()
        self._writer: threading.Thread | None = None
        self._warned = False

    def record(self, call: CallRecord) -> None:
        if len(self._waiting) == _MOST_WAITING:
            self._warn_once("its disk does not keep up")
        self._waiting.append(call)
        if self._writer is None:
            self._writer = threading.Thread(target=self._keep_writing, name="ariel-audit", daemon=True)
            self._writer.start()

    def close(self) -> None:
        self._closing.set()
        if self._writer is not None:
            self._writer.join(timeout=5)

    def _keep_writing(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_FLUSH_SECONDS)
            try:
                while self._waiting:
                    self._append_some()
            except OSError as error:
                self._waiting.clear()
                self._warn_once(f"it cannot be written ({error.strerror or error})")

    def _append_some(self) -> None:
        lines = bytearray()
        while self._waiting and len(lines) <= self._half // 8:
            call = self._waiting.popleft()
            fields = call._asdict()
            for name in ("owner", "tool"):  # a model may pass anything
                fields[name] = _masked(fields[name])
            if call.server is None:
                del fields["server"]
            lines += compact(fields).encode(errors="replace") + b"\n"
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Two processes that rotated at once would drop the newer half too.
        with folder_lock(self._path.parent):
            with suppress(FileNotFoundError):
                if self._path.stat().st_size + len(lines) >= self._half:
                    self._path.replace(self._older)
            with open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.seek(max(file.tell() - 1, 0))
                if file.read(1) not in (b"", b"\n"):  # the last line was cut short
                    lines[:0] = b"\n"
                file.write(lines)

    def _warn_once(self, problem: str) -> None:
        if not self._warned:
            self._warn(f"The audit log {self._path} is losing records: {problem}.")
        self._warned = True


def read_audit(data_dir: Path) -> Iterator[CallRecord]:
    """Every readable record, oldest first."""
    for path in reversed(_files(data_dir)):
        with suppress(FileNotFoundError), path.open("rb") as file:
            for line in file:
                with suppress(ValueError, TypeError):  # a line cut short by a crash or a full disk
                    fields = json.loads(line)
                    yield CallRecord(**{name: fields[name] for name in CallRecord._fields if name in fields})


def _files(data_dir: Path) -> tuple[Path, Path]:
    return data_dir / FILE_NAME, data_dir / f"{FILE_NAME}.1"
