"""A wrapped server's lines, with the stored secrets masked."""

import json

from mcp_server.ipc import Message, decode, decode_batch
from mcp_server.masking.known import RESULT, SERVER_ERROR
from mcp_server.masking.watch import SecretWatch


def read_line(line: bytes, secrets: SecretWatch) -> tuple[bytes, Message]:
    """The line to pass on, and its message. One that holds no secret stays as it is. It waits for the keychain."""
    message, masks = decode(line), secrets.current()
    if masks is None:
        return line, message
    parsed = message or decode_batch(line)
    if not parsed:
        kind = RESULT if b'"jsonrpc"' in line else SERVER_ERROR
        return masked_bytes(line, secrets, kind), message
    masked = masks.message(parsed)
    if masked is parsed:
        return line, message
    return json.dumps(masked, separators=(",", ":")).encode() + b"\n", masked if message else {}


def masked_bytes(data: bytes, secrets: SecretWatch, kind: int) -> bytes:
    masks = secrets.current()
    if masks is None:
        return data
    return masks.text(data.decode(errors="surrogateescape"), kind).encode(errors="surrogateescape")
