"""A wrapped server's stderr. It always passes through the relay, since a secret may be stored while the server runs."""

import os
import select
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mcp_server.masking.known import SERVER_ERROR
from mcp_server.masking.watch import SecretWatch
from mcp_server.wrap.masked_lines import masked_bytes

_LARGEST_PIPE = _LONGEST_LINE = 1 << 20
_WRITE_BYTES = 4096
_LAST_OUTPUT_SECONDS, _STALL_SECONDS = 0.5, 3

_copiers: list["_Copier"] = []


@contextmanager
def masked_stderr(secrets: SecretWatch) -> Iterator[int | None]:
    """The stderr for a process that starts in this block. None if the relay has none itself."""
    if sys.stderr is None:
        yield None
        return
    reading, writing = os.pipe()
    _copiers.append(_Copier(reading, secrets))
    try:
        yield writing
    finally:
        os.close(writing)


def finish_stderr() -> None:
    """Pass on the last words of the servers, which have ended."""
    for copier in _copiers:
        copier.finish()


class _Copier:
    """A thread that copies one pipe to the relay's stderr."""

    def __init__(self, reading: int, secrets: SecretWatch) -> None:
        self._reading, self._secrets = reading, secrets
        self._is_ending = False
        self._written = 0
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """It waits for a client that reads slowly, but not for one that has stopped, nor for a daemon's end."""
        self._thread.join(_LAST_OUTPUT_SECONDS)
        self._is_ending = True
        before = None
        while self._thread.is_alive() and self._written != before:
            before = self._written
            self._secrets.current()
            self._thread.join(_STALL_SECONDS)

    def _copy(self) -> None:
        held = b""
        for chunk in self._chunks():
            held = self._pass_on(held + chunk)
        self._write(held)
        os.close(self._reading)

    def _chunks(self) -> Iterator[bytes]:
        is_last = False
        while not is_last:
            is_last = self._is_ending  # one read takes all that the pipe holds
            if sys.platform == "win32" or select.select([self._reading], [], [], _LAST_OUTPUT_SECONDS)[0]:
                chunk = os.read(self._reading, _LARGEST_PIPE)
                if not chunk:
                    return
                yield chunk

    def _pass_on(self, data: bytes) -> bytes:
        """Gives what must wait: with secrets, the start of a line, since one may come in two writes."""
        masks = self._secrets.current()
        end = len(data)
        if masks and masks.longest:
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - end > _LONGEST_LINE:
            data = masked_bytes(data, self._secrets, SERVER_ERROR)
            end = max(len(data) - _LONGEST_LINE // 2, 0)
        self._write(data[:end])
        return data[end:]

    def _write(self, data: bytes) -> None:
        rest = memoryview(masked_bytes(data, self._secrets, SERVER_ERROR))
        with suppress(OSError):  # a stderr that is closed, or on a full disk, fails nothing
            while rest:
                try:
                    count = os.write(2, rest[:_WRITE_BYTES])
                except BlockingIOError:
                    select.select([], [2], [])
                    continue
                self._written += count
                rest = rest[count:]
