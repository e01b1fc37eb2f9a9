"""Running the application on a socket, until a signal asks it to stop."""

import asyncio
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn

from mcp_server.gateway.scheduler import switch_threads_often
from mcp_server.http.address import AllowedHosts
from mcp_server.http.app import App
from mcp_server.http.connections import OpenFiles, connection_class
from mcp_server.server import Server

logger = logging.getLogger(__name__)
_KEEP_ALIVE_SECONDS = 75  # longer than the usual proxy's 60, so that the proxy is the one to close
_POLL_SECONDS = 0.05
_CLEAN_UP_SECONDS = 10


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """sse-starlette hooks uvicorn's own handler, and would drop the answers of older clients' running calls."""
        yield


async def serve_http(server: Server, listener: socket.socket, hosts: AllowedHosts, ready: Callable[[], None]) -> None:
    """Serve until SIGTERM or SIGINT, then let running calls finish. A second signal does not wait for them."""
    app, loop = App(server, hosts), asyncio.get_running_loop()
    switch_threads_often()
    open_files = OpenFiles()
    loop.set_exception_handler(open_files.handle_loop_error)
    web = _Uvicorn(
        uvicorn.Config(
            app,
            interface="asgi3",
            http=connection_class(server.gateway, open_files),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
    )
    signals = asyncio.Semaphore(0)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: loop.call_soon_threadsafe(signals.release))

    async with app.running(), asyncio.TaskGroup() as tasks:
        serving = tasks.create_task(web.serve([listener]))
        ready()
        await signals.acquire()
        web.should_exit = True
        app.begin_stopping()
        grace = server.gateway.config.settings.shutdown_grace
        if running := server.gateway.busy:
            logger.info("stopping: waiting up to %g s for running calls (%d)", grace, running)
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                # An older client's call outlives its connection, so the gateway is asked too.
                while signals.locked() and (server.gateway.busy or not serving.done()):
                    await asyncio.sleep(_POLL_SECONDS)
        if running := server.gateway.busy:
            logger.warning("Calls still running were cancelled (%d).", running)
        app.abort_all()
        await asyncio.wait([serving], timeout=1)
        serving.cancel()  # all that can be left is a client that does not read its answer
        forced_exit = threading.Timer(_CLEAN_UP_SECONDS, _force_exit)
        forced_exit.daemon = True
        forced_exit.start()


def _force_exit() -> None:
    """Python waits for every thread as it exits, and one may hang on a database that never answers."""
    logger.warning("Exiting without the work that is still blocked after %d s.", _CLEAN_UP_SECONDS)
    os._exit(1)
