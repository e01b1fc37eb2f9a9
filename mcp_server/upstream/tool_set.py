"""The tools of several servers together, as one owner has them: without clashes, and within the limit."""

from collections.abc import Collection, Mapping, Sequence

from mcp_server.config import Config
from mcp_server.errors import Notice
from mcp_server.gateway.sources import Source, Tool
from mcp_server.upstream.server import Upstream
from slots.catalog import TIERS
from tiers import Tier
from tiers.catalog import READ_SUFFIX


class ToolSet(Source):
    """It never changes: when a server does, a new one is made."""

    def __init__(self, servers: Mapping[str, Upstream], config: Config, own_tools: Collection[str], room: int) -> None:
        """`own_tools` names Ariel's own, and `room` is how many more the catalog takes."""
        self._servers = servers
        self._tiers = [server.tier for server in servers.values()]
        self._tools: list[Tool] = []
        self._warnings = [warning for server in servers.values() for warning in server.warnings]
        holders = dict.fromkeys(own_tools, "Ariel's own tool")
        for tier in (*(tier.name for tier in TIERS), *config.file.tiers, *servers):
            holders |= dict.fromkeys((tier, tier + READ_SUFFIX), f"the dispatcher of tier '{tier}'")
        for server in self._within_limit(room, config.settings.max_tools):
            own_dispatchers = (server.tier_name, server.tier_name + READ_SUFFIX)
            for tool in server.tools:
                if (name := tool.card.name) in holders and name not in own_dispatchers:
                    self._report(
                        server,
                        f"Tool '{name}' of server '{server.name}' clashes with {holders[name]}, and is left out. "
                        f"Give '{server.name}' another `prefix`.",
                    )
                else:
                    holders[name] = f"that of server '{server.name}'"
                    self._tools.append(tool)

    def tiers(self) -> Sequence[Tier]:
        return self._tiers

    def tools(self) -> Sequence[Tool]:
        return self._tools

    def warnings(self) -> Sequence[Notice]:
        return self._warnings

    def health(self, tier: str) -> str | None:
        return self._servers[tier].instances.state if tier in self._servers else None

    def _within_limit(self, room: int, limit: int) -> list[Upstream]:
        """The largest servers go first, so that one runaway list cannot crowd out the rest."""
        kept = list(self._servers.values())
        while sum(len(server.tools) for server in kept) > max(room, 0):
            kept.remove(largest := max(kept, key=lambda server: len(server.tools)))
            self._report(
                largest,
                f"The {len(largest.tools):,} tools of server '{largest.name}' are left out: they take the catalog "
                f"over the limit of {limit:,}. Raise ARIEL_MAX_TOOLS, or set `include_tools`.",
            )
        return kept

    def _report(self, server: Upstream, text: str) -> None:
        self._warnings.append(Notice(text, server=server.name, fault=True))
