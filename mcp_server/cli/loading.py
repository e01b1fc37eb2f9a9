"""A gateway whose catalog is whole. Servers with no cached catalog are started once to learn theirs."""

import asyncio

from mcp_server.assembly import build_gateway
from mcp_server.cli.flags import Flags
from mcp_server.cli.terminal import warn
from mcp_server.gateway import Gateway


def known_gateway(flags: Flags) -> Gateway:
    """For a command that only looks."""
    gateway = build_gateway(flags.load())
    for warning in gateway.warnings:
        warn(warning)
    return gateway
