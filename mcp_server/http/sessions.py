"""The sessions of clients on revisions before 2026-07-28.

The SDK ties each to the key that opened it, and ends idle ones. Its one limit is for the whole server, so a single
careless client could lock everyone out: here the limit is per key.
"""

import math

from mcp.server.streamable_http import StreamableHTTPServerTransport

from mcp_server.http.errors import HttpError
from mcp_server.server import Server
from mcp_server.server.sdk_adapter import SessionManager


def too_many(what: str, limit: int) -> HttpError:
    message = f"This key has {limit:,} {what} in use, which is the limit. Close some, or raise ARIEL_MAX_SESSIONS."
    return HttpError(429, message, {"Retry-After": "5"})


class Sessions(SessionManager):
    """A session's `client_id` is that of the principal who opened it, or None without keys."""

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
