"""The audit log: one JSON line per call, without argument values, written off the call's path."""

import json
import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mcp_server.gateway.call import Call
from mcp_server.messages import Json, compact
from slots import credentials

logger = logging.getLogger(__name__)
FILE_NAME = "audit.jsonl"
UNKNOWN_TOOL = "(unknown)"
_FLUSH_SECONDS = 0.5
_MOST_WAITING = 50_000


class CallRecord(NamedTuple):
    time: float
    owner: str
    tool: str
    route: str
    """`flat`, or the dispatcher or calling tool that it went through."""
    outcome: str
    """`ok`, `error` (an `isError` result), `rejected` (a JSON-RPC error) or `cancelled`."""
    duration_ms: float
    result_bytes: int


def record_of(call: Call) -> CallRecord:
    if call.result is None:
        outcome = "rejected" if call.rejected else "cancelled"
    else:
        outcome = "error" if call.result.get("isError") else "ok"
    elapsed = round((time.perf_counter() - call.started) * 1000, 3)
    tool, route = call.target or UNKNOWN_TOOL, call.via or "flat"
    return CallRecord(round(time.time(), 3), call.owner, tool, route, outcome, elapsed, _size(call.result or {}))


def _size(result: Json) -> int:
    """Bytes of content. The usual result, one text block, is measured without encoding it as JSON again."""
    match result:
        case {"content": [{"text": str(text)}]} if "structuredContent" not in result:
            return len(text.encode(errors="replace"))
    return len(compact(result).encode(errors="replace")) if result else 0


class AuditLog:
    """Two files of at most half the size each. Several processes can append to them."""

    def __init__(self, data_dir: Path, max_bytes: int) -> None:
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
                self._warn_once(f"it cannot be written ({error.strerror})")

    def _append_some(self) -> None:
        lines = bytearray()
        while self._waiting and len(lines) <= self._half // 8:
            call = self._waiting.popleft()
            fields = call._replace(owner=credentials.mask(call.owner)[0])._asdict()  # a model may pass anything
            lines += compact(fields).encode(errors="replace") + b"\n"
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _taking_turns(self._path.parent):
            with suppress(FileNotFoundError):
                if self._path.stat().st_size + len(lines) >= self._half:
                    self._path.replace(self._older)
            with open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.seek(max(file.tell() - 1, 0))
                cut_short = file.read(1) not in (b"", b"\n")
                file.write(b"\n" * cut_short + lines)

    def _warn_once(self, problem: str) -> None:
        if not self._warned:
            logger.warning("The audit log %s is losing records: %s.", self._path, problem)
        self._warned = True


@contextmanager
def _taking_turns(folder: Path) -> Iterator[None]:
    """Two processes that rotated at once would drop the newer half too."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with suppress(OSError):  # some network file systems cannot lock a folder
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def read_audit(data_dir: Path) -> Iterator[CallRecord]:
    """Every readable record, oldest first."""
    for path in reversed(_files(data_dir)):
        with suppress(FileNotFoundError), path.open("rb") as file:
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # a line cut short by a crash or a full disk
                    fields = json.loads(line)
                    yield CallRecord(*(fields[name] for name in CallRecord._fields))


def _files(data_dir: Path) -> tuple[Path, Path]:
    return data_dir / FILE_NAME, data_dir / f"{FILE_NAME}.1"
