"""`ariel serve`."""

import asyncio
import logging
from typing import Annotated

from cyclopts import Parameter

from mcp_server.assembly import build_gateway
from mcp_server.cli.flags import Flags
from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway
from mcp_server.gateway.access import keyless_viewer, signed_in_viewer
from mcp_server.gateway.caller import Caller
from mcp_server.logs import log_to_stderr

logger = logging.getLogger(__name__)
_HTTP = Parameter(group="HTTP", negative="")


def command(
    *,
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
    config = flags.load(transport=transport, **for_http)
    if config.settings.transport == "stdio" and (
        given := [name for name, value in for_http.items() if value not in (None, "")]
    ):
        raise ConfigError(f"{config.source_of(given[0])} is for HTTP. Add --transport http.")
    gateway = build_gateway(config)
    for warning in gateway.warnings:
        logger.warning("%s", warning)
    if config.settings.transport == "http":
        _serve_http(gateway)
    else:
        _serve_stdio(gateway)


def _serve_stdio(gateway: Gateway) -> None:
    logger.info("%s", _surface_line(gateway, gateway.local_caller))

    from mcp_server.server import Server  # importing fastmcp takes a second, so bad settings fail first
    from mcp_server.server.stdio import serve_stdio

    asyncio.run(serve_stdio(Server(gateway)))


def _serve_http(gateway: Gateway) -> None:
    from mcp_server.http.address import Names, listen, url_of

    settings = gateway.config.settings
    names = Names(gateway.config)
    with listen(gateway.config) as listener:
        if not settings.auth and settings.public_url:
            logger.warning("Keys are off: whoever the proxy lets through can read and write every user's memory.")
        widest = Caller(
            signed_in_viewer(settings.user_id, granted_operator=True) if settings.auth else keyless_viewer(settings),
            remote=True,
        )
        line = _surface_line(gateway, widest, f"; listening on {url_of(listener)}")

        from mcp_server.http.serving import serve_http
        from mcp_server.server import Server

        asyncio.run(serve_http(Server(gateway), listener, names, ready=lambda: logger.info("%s", line)))


def _surface_line(gateway: Gateway, caller: Caller, where: str = "") -> str:
    """Clients strip the environment, and users cannot tell: say what is served, and on whose word."""
    config, surface = gateway.config, gateway.surface(caller)
    values = {config.surface_setting: surface.selection.label}
    for name in dict.fromkeys(("meta", "read_only", "user_id", "memory", "data_dir", *config.sources)):
        values.setdefault(name, getattr(config.settings, name))
    settings = ", ".join(f"{name}={value} ({config.source_of(name)})" for name, value in values.items())
    return f"serving {len(gateway.listing(surface))} tools, {len(surface.permitted)} reachable: {settings}{where}"
