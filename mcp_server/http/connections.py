"""Limits on connections: the process's open files, and clients that stop reading or never send a request."""

import asyncio
import errno
import logging
import math
import sys
import time
from typing import Any

from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from mcp_server.gateway import Gateway
from mcp_server.http.errors import HttpError

logger = logging.getLogger(__name__)
_RESERVED_FILES = 64
_QUIET_SECONDS = 60
_REFUSAL_SECONDS = 2


class OpenFiles:
    """Keeps some of the process's open files for the store, upstream servers and refusals."""

    def __init__(self) -> None:
        self._last_exhausted = -math.inf

    def admits(self, descriptor: int) -> bool:
        """The system gives out the lowest free descriptor, so every lower one is in use."""
        limit = _file_limit()
        if descriptor < limit - min(_RESERVED_FILES, limit / 4):
            return True
        self._note_exhausted()
        return False

    def handle_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """asyncio would log a traceback for each failed `accept`. It tries again by itself."""
        error = context.get("exception")
        if "socket" in context and isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
            self._note_exhausted()
        else:
            loop.default_exception_handler(context)

    def _note_exhausted(self) -> None:
        now = time.monotonic()
        if now - self._last_exhausted > _QUIET_SECONDS:
            logger.warning(
                "New connections get 503: the process is near its limit of %s open files. "
                "Raise the hard limit (`ulimit -Hn`, or LimitNOFILE for systemd), or add a replica.",
                _file_limit(),
            )
        self._last_exhausted = now


def connection_class(gateway: Gateway, open_files: OpenFiles) -> type[H11Protocol]:
    class Connection(H11Protocol):
        _first_request_timer: asyncio.TimerHandle | None = None
        _write_timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            transport.set_write_buffer_limits(0)  # so that any unsent byte starts the write timer
            wait: float = self.timeout_keep_alive
            if not open_files.admits(transport.get_extra_info("socket").fileno()):
                self.app, wait = _refuse, _REFUSAL_SECONDS
            self._first_request_timer = self.loop.call_later(wait, self._close_if_unused)

        def connection_lost(self, exc: Exception | None) -> None:
            for timer in (self._first_request_timer, self._write_timer):
                if timer:
                    timer.cancel()
            super().connection_lost(exc)

        def pause_writing(self) -> None:
            super().pause_writing()
            # Not `close`, which would wait for the client to read the rest.
            self._write_timer = self.loop.call_later(gateway.config.settings.body_timeout, self.transport.abort)

        def resume_writing(self) -> None:
            super().resume_writing()
            if self._write_timer:
                self._write_timer.cancel()

        def _close_if_unused(self) -> None:
            if not self.cycle:
                self.transport.close()

    return Connection


async def _refuse(scope: Scope, receive: Receive, send: Send) -> None:
    message = "This server is at its limit of open files, so nothing was done. Try again, or close some streams."
    await HttpError(503, message, {"Retry-After": "5", "Connection": "close"}).response()(scope, receive, send)


def _file_limit() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return math.inf if soft == resource.RLIM_INFINITY else soft
