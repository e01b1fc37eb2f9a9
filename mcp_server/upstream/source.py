"""Every configured server, as one source of tools for the gateway."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from mcp_server.config import Config
from mcp_server.errors import Notice
from mcp_server.gateway.call_path import own_cards
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.sources import Source, Tool
from mcp_server.upstream.client.transport import UpstreamError
from mcp_server.upstream.entries import served_entries
from mcp_server.upstream.server import Upstream
from mcp_server.upstream.supervisor import Supervisor, SupervisorContext
from slots.catalog import PRESETS, SLOTS, TIERS
from slots.errors import ToolError
from tiers import ALL, Surface, Tier
from tiers.catalog import READ_SUFFIX

_FIRST_LISTING_SECONDS = 7
_REREAD_SECONDS = 1
_GATHER_SECONDS = 0.5


@dataclass(frozen=True)
class ServerReport:
    name: str
    tier: str
    seconds: float
    tools: int
    problem: str | None


class Upstreams(Source):
    def __init__(self, config: Config, built_in: Sequence[Tool]) -> None:
        self._config = config
        self._room = config.settings.max_tools - len(built_in)
        self._own_tools = {tool.card.name for tool in built_in} | own_cards(config).keys()
        self._changed: Callable[[], None] = lambda: None
        self._deadline: float | None = None
        self._gathering: asyncio.TimerHandle | None = None
        self._unpublished = False
        self._tools: list[Tool] = []
        self._entry_warnings: list[str] = []
        self._catalog_warnings: list[str] = []
        self.servers: dict[str, Upstream] = {}
        """By tier, in the config's order."""
        self._read_entries()
        self._take_catalogs()

    def tiers(self) -> Sequence[Tier]:
        return [server.tier for server in self.servers.values()]

    def tools(self) -> Sequence[Tool]:
        return self._tools

    def warnings(self) -> Sequence[Notice]:
        found = [*self._entry_warnings, *self._catalog_warnings]
        return [text if isinstance(text, Notice) else Notice(text) for text in found]

    def health(self, tier: str) -> str | None:
        return self.servers[tier].supervisor.health if tier in self.servers else None

    def start(self, changed: Callable[[], None]) -> None:
        self._changed = changed

    async def close(self) -> None:
        self._changed = lambda: None
        await asyncio.gather(*(server.supervisor.stop() for server in self.servers.values()))

    async def wait_for_catalogs(self) -> None:
        """Start the servers whose tools are unknown. Only the first moments of serving wait for them."""
        unknown = [server.supervisor for server in self.servers.values() if server.supervisor.catalog is None]
        first_try = [supervisor for supervisor in unknown if supervisor.problem is None]
        for supervisor in unknown:
            supervisor.start()
        self._deadline = self._deadline or time.monotonic() + _FIRST_LISTING_SECONDS
        await _wait((supervisor.starting for supervisor in first_try), self._deadline - time.monotonic())
        await _wait((server.supervisor.rereading for server in self.servers.values()), _REREAD_SECONDS)
        self._publish()

    async def wait_for_tier(self, tier: str, caller: Caller) -> None:
        if server := self.servers.get(tier):
            if server.catalog is None:
                await self._connect(server)
            await _wait([server.supervisor.rereading], _REREAD_SECONDS)
            if self._unpublished or server.catalog is not server.supervisor.catalog:
                self._publish()

    async def find_unknown_tool(self, name: str, tier: str | None, surface: Surface, caller: Caller) -> None:
        """A name that is not known may be new, or belong to a server that is late or down."""
        reachable = {card.slot for card in surface.permitted.values()}.union(surface.families)
        hidden = {server for server in self.servers.values() if server.tier_name not in reachable and server.catalog}
        if tier in self.servers:
            candidates = [self.servers[tier]]
        else:
            fitting = [server for server in self.servers.values() if name.startswith(server.prefix)]
            candidates = sorted(fitting, key=lambda server: len(server.prefix))[::-1]
        for server in (server for server in candidates if server not in hidden):
            try:
                if server.supervisor.health == "up":
                    server.supervisor.reread()
                await self._connect(server)
            except ToolError:
                # Only a caller who may use the server learns of it.
                if server.tier_name in reachable and (server.prefix or tier == server.tier_name):
                    raise
            await _wait([server.supervisor.rereading], _REREAD_SECONDS)
        self._publish()

    async def probe(
        self, done: Callable[[ServerReport], None] | None = None, *, only_unknown: bool = False
    ) -> list[ServerReport]:
        """Really start every server, or those with no cached catalog, side by side."""

        async def report_on(server: Upstream) -> ServerReport:
            started, problem = time.monotonic(), None
            try:
                await self._connect(server)
            except ToolError:
                problem = server.supervisor.problem
            self._unpublished |= server.update()
            served = 0 if problem else len(server.tools)
            report = ServerReport(server.name, server.tier_name, time.monotonic() - started, served, problem)
            if done:
                done(report)
            return report

        chosen = [server for server in self.servers.values() if not (only_unknown and server.catalog)]
        reports = await asyncio.gather(*map(report_on, chosen))
        self._publish()
        return reports

    async def _connect(self, server: Upstream) -> None:
        try:
            await server.supervisor.connected()
        except UpstreamError as error:
            raise ToolError(str(error)) from None

    def _read_entries(self) -> None:
        config = self._config
        context = SupervisorContext(config.settings, self._gather_changes)
        groups = {ALL, *SLOTS, *PRESETS, *(tier.name for tier in TIERS), *config.file.tiers, *config.file.presets}
        entries, warnings = served_entries(config, groups | self._own_tools | {"discovery"})
        self._entry_warnings += warnings
        for served in entries:
            supervisor = Supervisor(served.name, served.entry, served.launch, context)
            self.servers[served.tier] = Upstream(served.tier, supervisor)
            self._entry_warnings += filter(None, [supervisor.problem])

    def _gather_changes(self) -> None:
        """Servers that arrive together cost one new catalog, not one each."""
        if self._gathering is None:
            more_to_come = any(server.supervisor.starting for server in self.servers.values())
            self._gathering = asyncio.get_running_loop().call_later(_GATHER_SECONDS * more_to_come, self._publish)

    def _publish(self) -> None:
        if self._gathering:
            self._gathering.cancel()
            self._gathering = None
        if self._take_catalogs():
            self._changed()

    def _take_catalogs(self) -> bool:
        if not sum(server.update() for server in self.servers.values()) and not self._unpublished:
            return False
        self._unpublished = False
        warnings = [warning for server in self.servers.values() for warning in server.warnings]
        holders = dict.fromkeys(self._own_tools, "Ariel's own tool")
        for tier in (*(tier.name for tier in TIERS), *self._config.file.tiers, *self.servers):
            holders |= dict.fromkeys((tier, tier + READ_SUFFIX), f"the dispatcher of tier '{tier}'")
        self._tools = []
        for server in self._within_limit(warnings):
            own_dispatchers = (server.tier_name, server.tier_name + READ_SUFFIX)
            for tool in server.tools:
                if (name := tool.card.name) in holders and name not in own_dispatchers:
                    warnings.append(
                        Notice(
                            f"Tool '{name}' of server '{server.name}' clashes with {holders[name]}, and is left out. "
                            f"Give '{server.name}' another `prefix`.",
                            server=server.name,
                            fault=True,
                        )
                    )
                else:
                    holders[name] = f"that of server '{server.name}'"
                    self._tools.append(tool)
        self._catalog_warnings = warnings
        return True

    def _within_limit(self, warnings: list[str]) -> list[Upstream]:
        """The largest servers go first, so that one runaway list cannot crowd out the rest."""
        kept = list(self.servers.values())
        while sum(len(server.tools) for server in kept) > max(self._room, 0):
            kept.remove(largest := max(kept, key=lambda server: len(server.tools)))
            warnings.append(
                Notice(
                    f"The {len(largest.tools):,} tools of server '{largest.name}' are left out: they take the catalog "
                    f"over the limit of {self._config.settings.max_tools:,}. "
                    "Raise ARIEL_MAX_TOOLS, or set `include_tools`.",
                    server=largest.name,
                    fault=True,
                )
            )
        return kept


async def _wait(tasks: Iterable[asyncio.Task[None] | None], seconds: float) -> None:
    if (running := [task for task in tasks if task]) and seconds > 0:
        await asyncio.wait(running, timeout=seconds)
