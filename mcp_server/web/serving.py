"""Running the page on a loopback port, and handing a link to the browser."""

import asyncio
import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.http.uvicorn_options import PLAIN_HTTP
from mcp_server.web.access import HOST, Access
from mcp_server.web.app import build_app
from mcp_server.web.rendering import templates
from mcp_server.web.site import Site

_GRACE_SECONDS = 5


class _Actions:
    """Middleware that can cancel the POSTs under way, since one may wait minutes for a server."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._tasks: set[asyncio.Task[object]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        task = asyncio.current_task()
        if task and scope["method"] == "POST":
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        try:
            await self._app(scope, receive, send)
        except asyncio.CancelledError:  # uvicorn would log it as a fault
            with suppress(RuntimeError):  # the answer has begun
                await PlainTextResponse("`ariel ui` was ended before this had an outcome.", 503)(scope, receive, send)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()


class _Server(uvicorn.Server):
    """It cleans up in `shutdown`, because uvicorn raises the signal again after that."""

    def __init__(self, config: uvicorn.Config, site: Site, actions: _Actions) -> None:
        super().__init__(config)
        self._site, self._actions = site, actions

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._actions.cancel()
        await super().shutdown(sockets)
        await asyncio.get_running_loop().shutdown_default_executor()  # a change to the store is completed
        await self._site.resources.close()


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise ConfigError(f"Cannot listen on port {port}: {cause}. Leave out --port to take a free one.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer's body may wait 40 ms
    return listener


async def serve_page(flags: Flags, access: Access, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM."""
    site = Site(flags, access.root)
    actions = _Actions(build_app(site, access))
    config = uvicorn.Config(
        actions,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        **PLAIN_HTTP,
    )
    await _Server(config, site, actions).serve([listener])


@contextmanager
def private_redirect(link: str) -> Iterator[Path]:
    """A file that leads to the link. Every account can read a browser's arguments, and only this one the file."""
    with tempfile.TemporaryDirectory(prefix="ariel-") as folder:
        path = Path(folder, "open.html")
        path.write_text(templates().get_template("open.html").render(link=link), encoding="utf-8")
        yield path
