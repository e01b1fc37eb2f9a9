"""`ariel serve`."""

import asyncio
import logging
import sys
from typing import Annotated

from cyclopts import Parameter

from mcp_server.assembly import build_gateway
from mcp_server.cli.flags import Flags
from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway
from mcp_server.gateway.access import keyless_viewer, signed_in_viewer
from mcp_server.gateway.caller import Caller
from mcp_server.logs import log_to_stderr
from mcp_server.sharing.front import serve_if_shared
from mcp_server.sharing.front_settings import parse_flags
from mcp_server.sharing.startup import garbage_collection_paused, log_warnings, raise_open_files_limit, surface_line

logger = logging.getLogger(__name__)
_HTTP = Parameter(group="HTTP", negative="")


def command(
    *,
    shared: bool | None = None,
    transport: Annotated[str | None, _HTTP] = None,
    host: Annotated[str | None, _HTTP] = None,
    port: Annotated[str | None, _HTTP] = None,
    public_url: Annotated[str | None, _HTTP] = None,
    no_auth: Annotated[bool | None, _HTTP] = None,
    flags: Flags = Flags(),
) -> None:
    """Serve MCP on stdio, or to a team over HTTP.

    Example: ariel serve --expose agent --meta

    Example: ariel serve --transport http --port 8000 --expose operator

    Parameters
    ----------
    shared
        Join the account's background Ariel, which starts at once and shares servers between clients.
    transport
        `stdio` (the default), or `http` for streamable HTTP at /mcp.
    host
        Address to listen on; 127.0.0.1 by default.
    port
        Port to listen on; 8000 by default, and 0 takes a free one.
    public_url
        The URLs or hosts by which clients reach the server, such as a proxy's, as a comma list.
    no_auth
        Serve without keys, on loopback only.
    """
    log_to_stderr()
    for_http = {"host": host, "port": port, "public_url": public_url, "auth": False if no_auth else None}
    config = flags.load(shared=shared, transport=transport, **for_http)
    if config.settings.transport == "stdio" and (
        given := [name for name, value in for_http.items() if value not in (None, "")]
    ):
        raise ConfigError(f"{config.source_of(given[0])} is for HTTP. Add --transport http.")
    if shared and config.settings.transport == "http":
        raise ConfigError("--shared is for stdio. An HTTP server is already shared by its clients.")
    if parse_flags(sys.argv[2:]) is None:  # otherwise `main` has tried already
        serve_if_shared(config.flags)
    raise_open_files_limit()
    gateway = build_gateway(config)
    log_warnings(gateway)
    if config.settings.transport == "http":
        _serve_http(gateway)
    else:
        _serve_stdio(gateway)


def _serve_stdio(gateway: Gateway) -> None:
    logger.info("%s", surface_line(gateway, gateway.local_caller))

    with garbage_collection_paused():
        from mcp_server.server import Server  # importing fastmcp takes a second, so bad settings fail first
        from mcp_server.server.stdio import serve_stdio

        server = Server(gateway)
    asyncio.run(serve_stdio(server))


def _serve_http(gateway: Gateway) -> None:
    from mcp_server.http.address import AllowedHosts, listen, url_of

    settings = gateway.config.settings
    names = AllowedHosts(gateway.config)
    with listen(gateway.config) as listener:
        if not settings.auth and settings.public_url:
            logger.warning("Keys are off: whoever the proxy lets through can read and write every user's memory.")
        widest = Caller(
            signed_in_viewer(settings.user_id, granted_operator=True) if settings.auth else keyless_viewer(settings),
            remote=True,
        )
        line = f"{surface_line(gateway, widest)}; listening on {url_of(listener)}"

        with garbage_collection_paused():
            from mcp_server.http.serving import serve_http
            from mcp_server.server import Server

            server = Server(gateway)
        asyncio.run(serve_http(server, listener, names, ready=lambda: logger.info("%s", line)))
