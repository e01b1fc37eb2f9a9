"""What a connection needs of stdio or HTTP, and the framing that both share."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

from pydantic_core import from_json

from mcp_server.messages import EDGE_BYTES, Json, sniff_id
from mcp_server.wire_json import parse_leniently


class UpstreamError(Exception):
    """The server gave no answer. The message continues a sentence that begins with the server's name."""

    retry_after: float = 0
    """Seconds for which the server asked not to be contacted."""


class UndeliveredError(UpstreamError):
    """The server certainly did not act on the request, so it is safe to send again."""


class RejectedError(UpstreamError):
    """An HTTP endpoint turned the request away: it may speak another revision or transport."""

    def __init__(self, cause: str, status: int = 0) -> None:
        super().__init__(cause)
        self.status = status


class RateLimitedError(UpstreamError):
    """The server asked for fewer requests. The connection is as good as before."""


class CredentialsError(UpstreamError):
    """Ariel has no credentials that the server takes. This says nothing about its protocol or the session."""


class SignInRequiredError(CredentialsError):
    """The server wants a sign-in that is missing or has ended. The caller adds how to get one."""

    def __init__(self, cause: str, challenge: Json | None = None) -> None:
        """`challenge` has the `status` and `header` with which the server asked."""
        super().__init__(cause)
        self.challenge = challenge or {}


class Receiver(Protocol):
    def receive(self, message: Json, related: int | None = None) -> None:
        """`related` is the request in whose own response stream the message came."""

    def fail(self, request_id: int, error: UpstreamError) -> None: ...

    def lose(self, reason: str) -> None:
        """The connection is over."""


class Transport(Protocol):
    has_headers: bool
    pid: int | None
    last_output: float
    """When the server last wrote to its stderr, by `time.monotonic`."""

    async def open(self, receiver: Receiver) -> None: ...

    def send(self, message: Json, headers: Mapping[str, str]) -> None:
        """It never waits: a failure reaches the receiver."""

    def forget(self, request_id: int) -> None:
        """No one waits for this request any longer."""

    def is_stalled(self) -> bool:
        """Whether the server has left some of its stdin unread."""

    def login_changed(self) -> bool:
        """Whether someone has signed in or out since it was made."""

    def replaced_path(self) -> str | None:
        """A file or folder that was replaced after the server's sandbox had mounted it."""

    async def close(self) -> None: ...

    def stderr_tail(self) -> str:
        """The end of the server's stderr, if it has one."""


def too_large(limit: int) -> UpstreamError:
    return UpstreamError(f"gave an answer over the limit of {limit:,} bytes. Ask less, or raise ARIEL_MAX_RESULT_BYTES")


def fail_too_large(ends: bytes, receiver: Receiver, limit: int) -> None:
    if (request_id := answered_id(ends)) is not None:
        receiver.fail(request_id, too_large(limit))


def answered_id(raw: bytes) -> int | None:
    """The request that an unreadable message answers, going by its two ends."""
    is_answer = re.match(rb'[^{]*\{[^{]*"(result|error)"\s*:', raw[:EDGE_BYTES])
    found = sniff_id(raw, raw) if is_answer else None
    return int(found) if found and found.isdecimal() else None


def deliver(raw: bytes, receiver: Receiver, related: int | None = None) -> list[Json]:
    """Pass on the messages in one line, event or body, and return them."""
    messages = messages_in(raw)
    for message in messages:
        receiver.receive(message, related)
    if not messages and b'"jsonrpc"' in raw and (request_id := answered_id(raw)) is not None:
        receiver.fail(request_id, UpstreamError("gave an answer that is not valid JSON, or is nested too deep"))
    return messages


def messages_in(raw: bytes) -> list[Json]:
    """Anything else there is skipped."""
    value = _parsed(raw) if b'"jsonrpc"' in raw else None
    batch = value if isinstance(value, list) else (value,)
    return [message for message in batch if isinstance(message, dict) and "jsonrpc" in message]


def _parsed(raw: bytes) -> Any:
    with suppress(ValueError):
        return from_json(raw)
    # A message may follow output that had no line end, or hold bytes and escapes that are not text.
    start = max(raw.find(b'{"jsonrpc"'), 0) or raw.find(b'{"')
    if start >= 0:
        with suppress(ValueError):
            return parse_leniently(raw[start:])
    return None
