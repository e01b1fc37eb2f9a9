"""Starting servers once, to learn whether they run and what they cost."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp_server.assembly import build_gateway
from mcp_server.cli.loading import start_servers
from mcp_server.config import Config
from mcp_server.gateway import Gateway
from mcp_server.logs import log_to_stderr
from mcp_server.messages import Json
from mcp_server.upstream.auth.changes import logins_folder
from mcp_server.upstream.server import Upstream
from mcp_server.upstream.source import ServerReport, Upstreams
from mcp_server.upstream.tool import matches


@dataclass(frozen=True)
class Trial:
    report: ServerReport
    tools: list[Json]
    """As a client lists them when it runs the server itself."""


def with_servers(config: Config, servers: Json) -> Config:
    return replace(config, file=config.file.model_copy(update={"servers": servers}))


def with_settings(config: Config, **settings: object) -> Config:
    return replace(config, settings=config.settings.model_copy(update=settings))


@contextmanager
def scratch_data_dir(data_dir: Path) -> Iterator[Path]:
    """A data folder that leaves no cache or pin behind. Sign-ins are the real ones: a token may refresh only once."""
    with TemporaryDirectory(prefix="ariel-") as name:
        if logins_folder(data_dir).is_dir():
            with suppress(OSError):  # Windows may refuse a link
                logins_folder(Path(name)).symlink_to(logins_folder(data_dir))
        yield Path(name)


def quiet_gateway(config: Config) -> Gateway:
    log_to_stderr()
    logging.getLogger("mcp_server").setLevel(logging.ERROR)  # a command words its own warnings, once
    return build_gateway(config)


def started(config: Config, *, only_unknown: bool = False) -> tuple[Gateway, list[ServerReport]]:
    """A gateway that knows its servers' tools. Nothing is left running."""

    async def start() -> list[ServerReport]:
        async with gateway.running():
            return await start_servers(gateway, only_unknown=only_unknown)

    gateway = quiet_gateway(config)
    return gateway, asyncio.run(start())


def try_servers(config: Config, entries: Json) -> dict[str, Trial]:
    """Start each, whatever its project, apart from the config's own servers and selection."""
    anywhere = {key: {k: v for k, v in entry.items() if k not in ("project", "tier")} for key, entry in entries.items()}
    file = config.file.model_copy(update={"servers": anywhere, "tiers": {}, "presets": {}})
    gateway, reports = started(with_settings(replace(config, file=file, allowlist={}), expose="", profile=None))
    servers = upstreams_of(gateway)
    return {report.name: Trial(report, _listed_directly(servers[report.name])) for report in reports}


def upstreams_of(gateway: Gateway) -> dict[str, Upstream]:
    """By their names in the config."""
    sources = (source for source in gateway.sources if isinstance(source, Upstreams))
    return {server.name: server for source in sources for server in source.servers.values()}


def hidden_servers(gateway: Gateway) -> list[str]:
    """Those that have tools, none of which the surface reaches."""
    reached = {card.slot for card in gateway.surface(gateway.local_caller).permitted.values()}
    return [name for name, server in upstreams_of(gateway).items() if server.tools and server.tier_name not in reached]


def _listed_directly(server: Upstream) -> list[Json]:
    included, excluded = server.entry.include_tools, server.entry.exclude_tools
    return [
        tool
        for tool in (server.catalog.items("tools") if server.catalog else ())
        if (included is None or matches((tool["name"],), included)) and not matches((tool["name"],), excluded)
    ]
