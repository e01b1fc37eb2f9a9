"""Writing the audit log and the record, in a thread, so that no call waits for the disk or fails with it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from mcp_server.audit_log.exchange import Exchange, Setup
from mcp_server.audit_log.files import FILE_NAME, append_lines
from mcp_server.audit_log.lines import CallRecord, Withheld, line_of
from mcp_server.audit_log.record import Record, RecordLimits
from mcp_server.masking.watch import watch_of
from mcp_server.messages import Json
from mcp_server.project_folders import project_name
from mcp_server.turns import short_turns

_FLUSH_SECONDS = 0.5
_EXPIRY_SECONDS = 60
_KEYCHAIN_SECONDS = 3
_MOST_WAITING = 50_000
_MOST_WAITING_CHARACTERS = 16_000_000
_MOST_AT_ONCE = 1000
_LINE_BYTES = 400
_DEFAULT_LIMITS = RecordLimits()


class AuditLog:
    """Takes calls from any thread, and writes them twice a second."""

    def __init__(
        self,
        data_dir: Path,
        max_bytes: int,
        warn: Callable[[str], None],
        limits: RecordLimits = _DEFAULT_LIMITS,
        home: Path | None = None,
    ) -> None:
        """`home` is the client's home folder, which is no project."""
        self._data_dir, self._max_bytes, self._warn, self._limits = data_dir, max_bytes, warn, limits
        self._home = home or Path.home()
        self._record = Record(data_dir)
        self._secrets = watch_of(data_dir)
        self._waiting: deque[tuple[CallRecord, Path | None, Exchange | None]] = deque()
        self._waiting_characters = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._writer: threading.Thread | None = None
        self._warned: set[str] = set()

    def exchange(self, parts: Json, setup: Setup) -> Exchange:
        """A copy for `record`, which later changes to the parts do not reach."""
        return Exchange(parts, setup, self._limits.characters, self._secrets)

    def record(self, call: CallRecord, folder: Path | None = None, exchange: Exchange | None = None) -> None:
        """`folder` decides the project of a call that names none."""
        if len(self._waiting) >= _MOST_WAITING:
            self._log_loses("its disk does not keep up")
            return
        if exchange and self._waiting_characters > _MOST_WAITING_CHARACTERS:
            self._record_loses("they come faster than it can be written")
            call, exchange = call._replace(withheld=Withheld.LOST), None
        with self._lock:
            self._waiting.append((call, folder, exchange))
            if exchange:
                self._waiting_characters += exchange.size
            if self._writer is None:
                self._writer = threading.Thread(target=self._keep_writing, name="ariel-audit", daemon=True)
                self._writer.start()

    def close(self) -> None:
        self._closing.set()
        with self._lock:  # another thread may be starting it
            writer = self._writer
        if writer is not None:
            writer.join(timeout=5)

    def _keep_writing(self) -> None:
        closing, next_expiry = False, 0.0
        while not closing:
            closing = self._closing.wait(_FLUSH_SECONDS)
            while self._waiting:
                try:
                    self._write_some()
                except OSError as error:
                    self._log_loses(f"it cannot be written ({error.strerror or error})")
            if time.monotonic() >= next_expiry:
                self._record.remove_expired()
                next_expiry = time.monotonic() + _EXPIRY_SECONDS

    def _write_some(self) -> None:
        with suppress(TimeoutError):  # a line has only names, so it is not lost to a keychain that is stuck
            self._secrets.current(_KEYCHAIN_SECONDS)
        project_at = cache(self._project_name)
        most = min(max(self._max_bytes // 16 // _LINE_BYTES, 1), _MOST_AT_ONCE)
        calls: list[Json] = []
        recorded: list[Json] = []
        exchanges = bytearray()
        with short_turns():
            while self._waiting and len(calls) < most and len(exchanges) <= self._limits.file_bytes // 4:
                call, folder, exchange = self._waiting.popleft()
                fields = call._asdict()
                calls.append(fields)
                if folder:
                    fields["project"] = project_at(folder)
                if exchange:
                    exchanges += self._encoded(exchange, call, len(exchanges), fields)
                    if not fields["withheld"]:
                        recorded.append(fields)
        if exchanges:
            note = self._keep(bytes(exchanges))
            for fields in recorded:
                fields.update(note)
        append_lines(self._data_dir, b"".join(map(line_of, calls)), self._max_bytes)

    def _encoded(self, exchange: Exchange, call: CallRecord, bytes_before: int, fields: Json) -> bytes:
        """Empty for one that cannot be kept, and its audit line's `fields` then say so."""
        with self._lock:
            self._waiting_characters -= exchange.size
        if self._secrets.current_problem():
            fields["withheld"] = Withheld.SECRETS_UNREADABLE
            return b""
        try:
            line = exchange.line(call.id, call.owner)
        except Exception as error:  # its text might quote a value
            self._record_loses(f"one could not be encoded ({type(error).__name__})")
        else:
            if bytes_before + len(line) <= self._limits.max_bytes:
                return line
            self._record_loses("one is larger than `record_max_bytes`")
        fields["withheld"] = Withheld.LOST
        return b""

    def _keep(self, exchanges: bytes) -> Json:
        """Gives what their audit lines are to say."""
        try:
            return {"record": self._record.append(exchanges, self._limits)}
        except OSError as error:
            self._record_loses(f"it cannot be written ({error.strerror or error})")
            return {"withheld": Withheld.LOST}

    def _project_name(self, folder: Path) -> str | None:
        with suppress(OSError, ValueError):  # the line is worth more than its project
            return project_name(folder, self._home)
        return None

    def _log_loses(self, problem: str) -> None:
        self._warn_once(f"The audit log {self._data_dir / FILE_NAME} is losing records", problem)

    def _record_loses(self, problem: str) -> None:
        self._warn_once(f"The record {self._record.folder} is losing calls", problem)

    def _warn_once(self, loss: str, problem: str) -> None:
        if loss not in self._warned:
            self._warned.add(loss)
            self._warn(f"{loss}: {problem}.")
