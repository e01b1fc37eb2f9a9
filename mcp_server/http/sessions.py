"""The sessions of clients on revisions before 2026-07-28.

The SDK ties each to the key that opened it, and ends idle ones. Its one limit is for the whole server, so a single
careless client could lock everyone out: here the limit is per key.
"""

import math

from mcp.server.auth.middleware.bearer_auth import AuthorizationContext
from mcp.server.streamable_http import StreamableHTTPServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from mcp_server.http.errors import HttpError
from mcp_server.server import Server


def too_many(what: str, limit: int) -> HttpError:
    message = f"This key has {limit:,} {what} in use, which is the limit. Close some, or raise ARIEL_MAX_SESSIONS."
    return HttpError(429, message, {"Retry-After": "5"})


class Sessions(StreamableHTTPSessionManager):
    """A session's holder is its key's hash, or None without keys."""

    def __init__(self, server: Server) -> None:
        settings = server.gateway.config.settings
        super().__init__(
            server.protocol,
            session_idle_timeout=settings.session_timeout,
            max_request_body_size=settings.max_request_bytes,
            max_sessions=None,
        )
        self._most = settings.max_sessions

    def count(self) -> int:
        return len(self._server_instances)

    def holders(self) -> set[str]:
        return {owner["client_id"] for owner in self._session_owners.values()}

    def end_all_of(self, holder: str) -> None:
        for session in self._held_by(holder):
            _end(session)

    def _admit_session(self, requestor: AuthorizationContext | None) -> StreamableHTTPServerTransport | None:
        held = self._held_by(requestor["client_id"] if requestor else None)
        if len(held) >= self._most:
            longest_idle = min(held, key=_expiry)
            if _expiry(longest_idle) == math.inf:
                raise too_many("sessions", self._most)
            _end(longest_idle)
        return super()._admit_session(requestor)

    def _held_by(self, holder: str | None) -> list[StreamableHTTPServerTransport]:
        owners = self._session_owners
        return [
            session
            for name, session in self._server_instances.items()
            if (owners[name]["client_id"] if name in owners else None) == holder
            and not (session.idle_scope and session.idle_scope.cancel_called)
        ]


def _expiry(session: StreamableHTTPServerTransport) -> float:
    """Infinite while a request or stream of it is open."""
    return session.idle_scope.deadline if session.idle_scope else math.inf


def _end(session: StreamableHTTPServerTransport) -> None:
    if session.idle_scope:
        session.idle_scope.cancel()
