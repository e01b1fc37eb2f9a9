"""A gateway for a command. Servers with no cached catalog are started once, to learn theirs."""

import asyncio
import logging
from itertools import count

from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.cli.flags import Flags
from mcp_server.cli.output.terminal import progress, warn
from mcp_server.gateway import Gateway
from mcp_server.logs import log_to_stderr
from mcp_server.upstream.source import ServerReport, Upstreams


def new_gateway(flags: Flags) -> AssembledGateway:
    log_to_stderr()
    logging.getLogger("mcp_server").setLevel(logging.ERROR)  # a command words its own warnings, once
    return build_gateway(flags.load())


def known_gateway(flags: Flags) -> Gateway:
    """For a command that only looks: the catalog is as whole as it can be, and nothing is left running."""

    async def learn() -> list[ServerReport]:
        async with gateway.running():
            return await start_servers(gateway, only_unknown=True)

    gateway = new_gateway(flags)
    pending = any(tier.pending for tier in gateway.inventory.catalog.tiers.values())
    warn_of(gateway, asyncio.run(learn()) if pending else [])
    return gateway


async def start_servers(gateway: Gateway, *, only_unknown: bool = False) -> list[ServerReport]:
    """Inside `gateway.running()`."""
    upstreams = next((source for source in gateway.sources if isinstance(source, Upstreams)), None)
    if upstreams is None or not upstreams.servers:
        return []
    done = count(1)
    with progress("Starting servers", sum(tier.pending or not only_unknown for tier in upstreams.tiers())) as update:
        return await upstreams.probe(lambda _: update(next(done)), only_unknown=only_unknown)


def warn_of(gateway: Gateway, reports: list[ServerReport]) -> None:
    for warning in dict.fromkeys([*gateway.warnings, *(report.problem for report in reports if report.problem)]):
        warn(warning)
