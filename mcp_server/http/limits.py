"""Limits per key: its rate of requests, its bodies, the responses that it leaves unread, and its sessions."""

import asyncio
import math
import re
import time
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack, suppress
from weakref import WeakValueDictionary

from mcp.server.streamable_http import StreamableHTTPServerTransport
from pydantic_core import from_json
from starlette.requests import Request
from starlette.types import Message, Receive

from mcp_server.http.responses import HttpError, NotText, OpenRequest
from mcp_server.server import Server
from mcp_server.server.sdk_adapter import SessionManager
from mcp_server.settings import Settings
from mcp_server.wire_json import parse_leniently
from slots.errors import LimitError, ToolError
from slots.options import MIB

MAX_UNREAD_BYTES = 32 * MIB
_STALLED_SECONDS = 1
_SMALL_BODY_BYTES = 64 * 1024
_LARGE_BODIES_AT_ONCE = 4
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


class RateLimit:
    """A token bucket per key that holds one minute's requests. 0 a minute is no limit."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_minute, self._clock = per_minute, clock
        self._buckets: dict[str | None, tuple[float, float]] = {}

    def spend(self, principal: str | None) -> None:
        if not self._per_minute:
            return
        now = self._clock()
        per_second = self._per_minute / 60
        left, then = self._buckets.get(principal, (self._per_minute, now))
        left = min(self._per_minute, left + (now - then) * per_second)
        if left < 1:
            wait = math.ceil((1 - left) / per_second)
            message = f"Over the rate limit of {self._per_minute:,} requests a minute (ARIEL_RATE_LIMIT)."
            raise HttpError(429, f"{message} Try again in {wait} s.", {"Retry-After": str(wait)})
        self._buckets[principal] = (left - 1, now)

    def spend_on_inner_call(self, principal: str | None) -> None:
        try:
            self.spend(principal)
        except HttpError as error:
            raise ToolError(str(error)) from None


class BodyReader:
    """Reads request bodies within their size and time limits. A key's large bodies are read a few at a time.

    The SDK's size limit fails `test_our_size_limit_is_the_one_that_applies`: its 413 is plain text that names no
    setting. It also has no deadline, so it fails `test_a_stalled_body_is_refused_at_its_deadline`.
    """

    def __init__(self) -> None:
        self._large: WeakValueDictionary[str | None, asyncio.Semaphore] = WeakValueDictionary()

    async def read(self, request: Request, principal: str | None, settings: Settings) -> Receive:
        """Read the body, and return a `receive` that gives it again to the next reader."""
        try:
            async with asyncio.timeout(settings.body_timeout):
                body = await self._read(request, principal, settings.max_request_bytes)
        except TimeoutError:
            problem = f"The request's body did not arrive within {settings.body_timeout:g} s (ARIEL_BODY_TIMEOUT)"
            raise HttpError(408, f"{problem}, so nothing was done. Send it again.", {"Connection": "close"}) from None
        _check_is_text(body)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        return receive

    async def _read(self, request: Request, principal: str | None, limit: int) -> bytes:
        if int(request.headers.get("content-length", 0)) > limit:
            raise _too_large(limit)
        body = bytearray()
        permits = None
        async with AsyncExitStack() as stack:
            async for chunk in request.stream():
                if len(body) + len(chunk) > limit:
                    raise _too_large(limit)
                if permits is None and chunk and len(body) > _SMALL_BODY_BYTES:
                    permits = self._large.setdefault(principal, asyncio.Semaphore(_LARGE_BODIES_AT_ONCE))
                    await stack.enter_async_context(permits)
                body += chunk
        return bytes(body)


def _check_is_text(body: bytes) -> None:
    """The SDK would say "Parse error" of half of a surrogate pair, which is good JSON."""
    if not _SURROGATE.search(body):
        return
    with suppress(ValueError):
        from_json(body)
        return
    with suppress(ValueError):
        message = parse_leniently(body)
        raise NotText(message.get("id") if isinstance(message, dict) else None)


def _too_large(limit: int) -> HttpError:
    return HttpError(413, str(LimitError("The request's size in bytes", limit, "max_request_bytes")))


def check_unread(writing: Collection[OpenRequest], principal: str | None) -> None:
    """Refuse new work to a key whose client has stopped reading the large responses that it already has."""
    stalled_before = time.monotonic() - _STALLED_SECONDS
    unread = sum(
        other.held_bytes for other in writing if other.principal_id == principal and other.last_write < stalled_before
    )
    if unread > MAX_UNREAD_BYTES:
        problem = f"This key's client has left {unread // MIB:,} MiB of responses unread, so nothing was done."
        raise HttpError(429, f"{problem} Read them or close their connections.", {"Retry-After": "1"})


def too_many(what: str, limit: int) -> HttpError:
    message = f"This key has {limit:,} {what} in use, which is the limit. Close some, or raise ARIEL_MAX_SESSIONS."
    return HttpError(429, message, {"Retry-After": "5"})


class Sessions(SessionManager):
    """The sessions of clients on revisions before 2026-07-28.

    The SDK ties each to the key that opened it, and ends idle ones. Its one limit is for the whole server, so a single
    careless client could lock everyone out: here the limit is per key.
    A session's `client_id` is that of the principal who opened it, or None without keys.
    """

    def __init__(self, server: Server) -> None:
        settings = server.gateway.config.settings
        super().__init__(
            server.protocol,
            session_idle_timeout=settings.session_timeout,
            max_request_body_size=settings.max_request_bytes,
            max_sessions=None,
        )
        self._limit = settings.max_sessions

    def count(self) -> int:
        return len(self.open_sessions())

    def client_ids(self) -> set[str]:
        return {client_id for client_id, _ in self.open_sessions() if client_id}

    def end_all_of(self, client_id: str) -> None:
        for session in self._sessions_of(client_id):
            _end(session)

    def before_open(self, client_id: str | None) -> None:
        sessions = self._sessions_of(client_id)
        if len(sessions) >= self._limit:
            longest_idle = min(sessions, key=_expiry)
            if _expiry(longest_idle) == math.inf:
                raise too_many("sessions", self._limit)
            _end(longest_idle)

    def _sessions_of(self, client_id: str | None) -> list[StreamableHTTPServerTransport]:
        return [
            session
            for opener, session in self.open_sessions()
            if opener == client_id and not (session.idle_scope and session.idle_scope.cancel_called)
        ]


def _expiry(session: StreamableHTTPServerTransport) -> float:
    """Infinite while a request or stream of it is open."""
    return session.idle_scope.deadline if session.idle_scope else math.inf


def _end(session: StreamableHTTPServerTransport) -> None:
    if session.idle_scope:
        session.idle_scope.cancel()
