"""Running the application on a socket, reloading and stopping on signals, with limits on its connections."""

import asyncio
import errno
import logging
import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from mcp_server import hangups
from mcp_server.assembly import AssembledGateway
from mcp_server.gateway import Gateway
from mcp_server.gateway.scheduler import switch_threads_often
from mcp_server.http.address import AllowedHosts
from mcp_server.http.app import App, MakePages
from mcp_server.http.responses import HttpError
from mcp_server.http.uvicorn_options import PLAIN_HTTP
from mcp_server.server import Server

logger = logging.getLogger(__name__)
_KEEP_ALIVE_SECONDS = 75  # longer than the usual proxy's 60, so that the proxy is the one to close
_POLL_SECONDS = 0.05
_CLEAN_UP_SECONDS = 10
_RESERVED_FILES = 64
_QUIET_SECONDS = 60
_REFUSAL_SECONDS = 2


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """sse-starlette hooks uvicorn's own handler, and would drop the answers of older clients' running calls."""
        yield


async def serve_http(
    server: Server, listener: socket.socket, hosts: AllowedHosts, ready: Callable[[], None], pages: MakePages | None
) -> None:
    """Serve until SIGTERM or SIGINT, then let running calls finish. A second signal does not wait for them."""
    app = App(server, hosts, pages)
    loop = asyncio.get_running_loop()
    switch_threads_often()
    open_files = OpenFiles()
    loop.set_exception_handler(open_files.handle_loop_error)
    web = _Uvicorn(
        uvicorn.Config(
            app,
            http=connection_class(server.gateway, open_files),
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            **PLAIN_HTTP,
        )
    )
    signals = asyncio.Semaphore(0)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: loop.call_soon_threadsafe(signals.release))

    async with app.running(), asyncio.TaskGroup() as tasks:
        serving = tasks.create_task(web.serve([listener]))
        reloading = tasks.create_task(_reload_on_hangups(server.gateway))
        ready()
        _tell_systemd("READY=1")
        await signals.acquire()
        reloading.cancel()
        web.should_exit = True
        app.begin_stopping()
        grace = server.gateway.config.settings.shutdown_grace
        if server.gateway.busy:
            logger.info("stopping: waiting up to %g s for running calls (%d)", grace, server.gateway.busy)
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                # An older client's call outlives its connection, so the gateway is asked too.
                while signals.locked() and (server.gateway.busy or not serving.done()):
                    await asyncio.sleep(_POLL_SECONDS)
        if server.gateway.busy:
            logger.warning("Calls still running were cancelled (%d).", server.gateway.busy)
        app.abort_all()
        await asyncio.wait([serving], timeout=1)
        serving.cancel()  # all that can be left is a client that does not read its answer
        forced_exit = threading.Timer(_CLEAN_UP_SECONDS, _force_exit)
        forced_exit.daemon = True
        forced_exit.start()


async def _reload_on_hangups(gateway: AssembledGateway) -> None:
    """Signals that come during a reload give one more."""
    loop, asked = asyncio.get_running_loop(), asyncio.Event()
    with hangups.calling(lambda: loop.call_soon_threadsafe(asked.set)):
        while True:
            await asked.wait()
            asked.clear()
            logger.info("SIGHUP: reading the config again")
            try:
                await gateway.reload()
            except Exception:
                logger.exception("The reload failed.")


def _tell_systemd(state: str) -> None:
    """For a unit of `Type=notify`, whose start then fails if Ariel's does."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address or sys.platform != "linux":
        return
    if address.startswith("@"):  # an abstract socket
        address = "\0" + address[1:]
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.sendto(state.encode(), socket.MSG_DONTWAIT, address)
    except OSError as error:
        logger.warning("systemd was not told that the server is ready (NOTIFY_SOCKET): %s.", error.strerror or error)


def _force_exit() -> None:
    """Python waits for every thread as it exits, and one may hang on a database that never answers."""
    logger.warning("Exiting without the work that is still blocked after %d s.", _CLEAN_UP_SECONDS)
    os._exit(1)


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
    class TimedConnection(H11Protocol):
        """Ends a connection whose client sends no request, or stops reading."""

        _first_request_timer: asyncio.TimerHandle | None = None
        _write_timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            transport.set_write_buffer_limits(0)  # so that any unsent byte starts the write timer
            wait: float = self.timeout_keep_alive
            if not open_files.admits(transport.get_extra_info("socket").fileno()):
                self.app = _refuse
                wait = _REFUSAL_SECONDS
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

    return TimedConnection


async def _refuse(scope: Scope, receive: Receive, send: Send) -> None:
    message = "This server is at its limit of open files, so nothing was done. Try again, or close some streams."
    await HttpError(503, message, {"Retry-After": "5", "Connection": "close"}).response()(scope, receive, send)


def _file_limit() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return math.inf if soft == resource.RLIM_INFINITY else soft
