"""`ariel serve`."""

import asyncio
import logging
import sys
from functools import partial

from mcp_server import hangups
from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.cli.flags import takes
from mcp_server.code_snapshot import keep_code
from mcp_server.config import Config, load_config
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags
from mcp_server.gateway.caller import Caller, keyless_viewer, signed_in_viewer
from mcp_server.logs import log_while_serving
from mcp_server.settings import FLAGS
from mcp_server.sharing.front import serve_if_shared
from mcp_server.sharing.front_settings import front_flags
from mcp_server.sharing.private import ControlSocket
from mcp_server.sharing.startup import (
    garbage_collection_paused,
    log_calls,
    log_warnings,
    raise_open_files_limit,
    surface_line,
)

logger = logging.getLogger(__name__)


@takes(*FLAGS)
def command(*, flags: Flags) -> None:
    """Serve MCP on stdio, or to a team over HTTP.

    Example: ariel serve --expose agent --meta

    Example: ariel serve --transport http --port 8000 --expose operator
    """
    config = load_config(flags)
    if config.settings.transport == "stdio":
        hangups.release()
    log_while_serving(config.settings.log_level)
    _refuse_flags_of_the_other_transport(config)
    if front_flags(sys.argv[2:]) is None:  # otherwise `main` has tried already
        serve_if_shared(flags)
    raise_open_files_limit()
    gateway = build_gateway(config, for_people=config.settings.transport == "http" and config.settings.auth)
    log_warnings(gateway)
    log_calls(gateway)
    gateway.spans.export_as_in(config.environment)
    if config.settings.transport == "http":
        _serve_http(gateway)
    else:
        _serve_stdio(gateway)


def _refuse_flags_of_the_other_transport(config: Config) -> None:
    if config.settings.transport == "http":
        if config.flags.get("shared"):
            raise ConfigError("--shared is for stdio. An HTTP server is already shared by its clients.")
        return
    for setting, value in config.flags.items():
        if FLAGS[setting].http and setting != "transport" and value != "":
            raise ConfigError(f"{config.source_of(setting)} is for HTTP. Add --transport http.")


def _serve_stdio(gateway: AssembledGateway) -> None:
    logger.info("%s", surface_line(gateway, gateway.local_caller))

    with garbage_collection_paused():
        from mcp_server.server import Server  # importing fastmcp takes a second, so bad settings fail first
        from mcp_server.server.stdio import serve_stdio

        server = Server(gateway)
    keep_code()
    asyncio.run(ControlSocket(gateway).beside(serve_stdio(server)))
    gateway.read_missed_catalogs_later()


def _serve_http(gateway: AssembledGateway) -> None:
    from mcp_server.http.address import AllowedHosts, listen, url_of

    settings = gateway.config.settings
    names = AllowedHosts(gateway.config)
    with listen(gateway.config) as listener:
        if not settings.auth and settings.public_url:
            logger.warning("Keys are off: whoever the proxy lets through can read and write every user's memory.")
        viewer = keyless_viewer(settings)
        if settings.auth:
            viewer = signed_in_viewer(settings.user_id, granted_operator=True)
        widest = Caller(viewer, remote=True)
        line = f"{surface_line(gateway, widest)}; listening on {url_of(listener)}"

        with garbage_collection_paused():
            from mcp_server.http.serving import serve_http
            from mcp_server.server import Server
            from mcp_server.web.own_logins.pages import Pages

            server = Server(gateway)
        pages = None
        if gateway.own_logins:
            gateway.own_logins.base_url = names.url_for_browsers(listener)
            pages = partial(Pages, gateway, gateway.own_logins)
        keep_code()
        serving = serve_http(server, listener, names, ready=lambda: logger.info("%s", line), pages=pages)
        asyncio.run(ControlSocket(gateway, url_of(listener)).beside(serving))
