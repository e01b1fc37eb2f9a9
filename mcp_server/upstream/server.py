"""One configured server under its public names: its tier, tools and prompts."""

from mcp_server.messages import Json
from mcp_server.upstream.catalog import UpstreamCatalog
from mcp_server.upstream.naming import public_names, safe_prefix
from mcp_server.upstream.relay import Relay
from mcp_server.upstream.sanitize import without_argument
from mcp_server.upstream.supervisor import Supervisor
from mcp_server.upstream.tool import UpstreamTool, effect_of, matches
from tiers import Binding, Card, Tier

_ON_THE_CARD = ("name", "description", "inputSchema")


class Upstream:
    def __init__(self, tier_name: str, supervisor: Supervisor) -> None:
        self.tier_name, self.supervisor, self.entry = tier_name, supervisor, supervisor.entry
        self.name = supervisor.name
        self.prefix = safe_prefix(tier_name if self.entry.prefix is None else self.entry.prefix)
        self.relay = Relay(supervisor)
        self.catalog: UpstreamCatalog | None = None
        """What is being served. It follows the supervisor's at each `update`."""
        self.tools: list[UpstreamTool] = []
        self.prompts: dict[str, Json] = {}
        self.warnings: list[str] = []

    @property
    def tier(self) -> Tier:
        return Tier(self.tier_name, self.entry.description, self.entry.restricted, pending=self.catalog is None)

    def items(self, kind: str) -> list[Json]:
        return self.catalog.items(kind) if self.catalog else []

    def offers(self, capability: str) -> bool:
        return self.catalog is not None and capability in self.catalog.capabilities

    def update(self) -> bool:
        """Whether there was a new catalog to take over."""
        catalog, entry = self.supervisor.catalog, self.entry
        if catalog is None or catalog is self.catalog:
            return False
        self.catalog, self.tools = catalog, []
        names = public_names((tool["name"] for tool in catalog.items("tools")), self.prefix)
        for tool in catalog.items("tools"):
            both = (tool["name"], names[tool["name"]])
            included = entry.include_tools is None or matches(both, entry.include_tools)
            if included and not matches(both, entry.exclude_tools):
                self.tools.append(UpstreamTool(self._card(both[1], tool), tool, self.relay))
        prompt_names = public_names((prompt["name"] for prompt in catalog.items("prompts")), self.prefix)
        self.prompts = {prompt_names[prompt["name"]]: prompt for prompt in catalog.items("prompts")}
        known = (*names, *names.values())
        unused = (glob for glob in (*entry.effects, *entry.exclude_tools) if not matches(known, [glob]))
        notes = [*catalog.warnings, *(f"'{glob}' in its entry fits none of its tools" for glob in unused)]
        if entry.scope_arg and not any(tool.owner_argument for tool in self.tools):
            notes.append(f"none of its tools takes `scope_arg` '{entry.scope_arg}', so no call is bound to an owner")
        self.warnings = [self.supervisor.mask(f"Server '{self.name}': {note}.") for note in notes]
        return True

    def _card(self, name: str, tool: Json) -> Card:
        entry, schema = self.entry, tool["inputSchema"]
        effect, hints = effect_of(tool, (tool["name"], name), entry.effects)
        return Card(
            name,
            tool.get("description", ""),
            without_argument(schema, entry.scope_arg) if entry.scope_arg else schema,
            self.tier_name,
            (self.tier_name,),
            effect,
            restricted=entry.restricted,
            prefix=self.prefix,
            owner_arg=entry.scope_arg or None,
            binding=Binding.HIDDEN,
            extras={key: value for key, value in tool.items() if key not in _ON_THE_CARD} | {"annotations": hints},
        )
