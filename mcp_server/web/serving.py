"""Running the page on a loopback port, and handing a link to the browser."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.web.access import HOST, Access
from mcp_server.web.app import build_app
from mcp_server.web.rendering import templates
from mcp_server.web.site import Site

_GRACE_SECONDS = 3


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
    config = uvicorn.Config(
        build_app(site, access),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    try:
        await uvicorn.Server(config).serve([listener])
    finally:
        await site.resources.close()


@contextmanager
def private_redirect(link: str) -> Iterator[Path]:
    """A file that leads to the link. Every account can read a browser's arguments, and only this one the file."""
    with tempfile.TemporaryDirectory(prefix="ariel-") as folder:
        path = Path(folder, "open.html")
        path.write_text(templates().get_template("open.html").render(link=link), encoding="utf-8")
        yield path
