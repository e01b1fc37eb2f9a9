"""A wrapped server's lines and stderr, with the stored secrets masked."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mcp_server.ipc import Message, decode, decode_batch
from mcp_server.masking.known import RESULT, SERVER_ERROR
from mcp_server.masking.watch import SecretWatch

_CHUNK_BYTES, _LONGEST_LINE = 1 << 16, 1 << 20
_LAST_OUTPUT_SECONDS = 1

_copiers: list[tuple[threading.Thread, SecretWatch]] = []


def read_line(line: bytes, secrets: SecretWatch) -> tuple[bytes, Message]:
    """The line to pass on, and its message. One that holds no secret stays as it is. It waits for the keychain."""
    message, masks = decode(line), secrets.current()
    if masks is None:
        return line, message
    parsed = message or decode_batch(line)
    if not parsed:
        kind = RESULT if b'"jsonrpc"' in line else SERVER_ERROR
        return _masked_bytes(line, secrets, kind), message
    masked = masks.message(parsed)
    if masked is parsed:
        return line, message
    return json.dumps(masked, separators=(",", ":")).encode() + b"\n", masked if message else {}


@contextmanager
def masked_stderr(secrets: SecretWatch) -> Iterator[None]:
    """A process that starts in this block has its stderr masked. With no secret stored, it has the relay's own."""
    if secrets.is_current() and secrets.masks is None:
        yield
        return
    real = os.dup(2)
    reading, writing = os.pipe()
    os.dup2(writing, 2)
    os.close(writing)
    copier = threading.Thread(target=_copy, args=(reading, os.dup(real), secrets), daemon=True)
    copier.start()
    _copiers.append((copier, secrets))
    try:
        yield
    finally:
        os.dup2(real, 2)
        os.close(real)


def finish_stderr() -> None:
    """The last words of a server that has ended say why."""
    for copier, secrets in _copiers:
        if copier.is_alive():
            secrets.current()
            copier.join(_LAST_OUTPUT_SECONDS)


def _copy(reading: int, writing: int, secrets: SecretWatch) -> None:
    """Whole lines, since a secret may come in two writes."""

    def write(data: bytes) -> None:
        data = _masked_bytes(data, secrets, SERVER_ERROR)
        with suppress(OSError):  # a stderr that is closed or full fails nothing
            while data:
                data = data[os.write(writing, data) :]

    held = b""
    for chunk in iter(lambda: os.read(reading, _CHUNK_BYTES), b""):
        held += chunk
        end = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1
        if len(held) - end > _LONGEST_LINE:
            held = _masked_bytes(held, secrets, SERVER_ERROR)
            end = max(len(held) - _LONGEST_LINE // 2, 0)
        if end:
            write(held[:end])
            held = held[end:]
    write(held)
    os.close(reading)
    os.close(writing)


def _masked_bytes(data: bytes, secrets: SecretWatch, kind: int) -> bytes:
    masks = secrets.current()
    if masks is None:
        return data
    return masks.text(data.decode(errors="surrogateescape"), kind).encode(errors="surrogateescape")
