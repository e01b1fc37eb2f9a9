"""`ariel serve`."""

import asyncio
import logging

from mcp_server.assembly import build_gateway
from mcp_server.cli.flags import Flags
from mcp_server.gateway import Gateway
from mcp_server.logs import log_to_stderr

logger = logging.getLogger(__name__)


def command(*, flags: Flags = Flags()) -> None:
    """Serve MCP on stdio.

    Example: ariel serve --expose agent --meta
    """
    log_to_stderr()
    gateway = build_gateway(flags.load())
    for warning in gateway.warnings:
        logger.warning("%s", warning)
    logger.info("%s", _surface_line(gateway))

    from mcp_server.server import Server  # importing fastmcp takes a second, so bad settings fail first
    from mcp_server.stdio import serve_stdio

    asyncio.run(serve_stdio(Server(gateway)))


def _surface_line(gateway: Gateway) -> str:
    """Clients strip the environment, and users cannot tell: say what is served, and on whose word."""
    config, surface = gateway.config, gateway.surface(gateway.local_caller)
    values = {config.surface_setting: surface.selection.label}
    for name in dict.fromkeys(("meta", "read_only", "user_id", "memory", "data_dir", *config.sources)):
        values.setdefault(name, getattr(config.settings, name))
    settings = ", ".join(f"{name}={value} ({config.source_of(name)})" for name, value in values.items())
    return f"serving {len(gateway.listing(surface))} tools, {len(surface.permitted)} reachable: {settings}"
