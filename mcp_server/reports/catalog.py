"""Every tool by slot: its tiers, its effect, how the surface shows it, and its tokens."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from mcp_server.assembly import AssembledGateway
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.gateway import costs
from mcp_server.messages import Json, hinted_effect
from mcp_server.wrap.known import KnownServer, KnownServers
from slots.search.text.terms import fold
from tiers import Catalog, Effect, Item, Placement, Surface, nearest
from tiers.items import tools_of


@dataclass(frozen=True)
class ToolRow:
    """A tool of the catalog, as one surface shows it."""

    name: str
    slot: str
    tiers: list[str]
    tags: list[str]
    effect: str
    restricted: bool
    placement: Placement
    reason: str
    dispatchers: list[str]
    tokens: int
    """What it costs when it is listed flat."""
    description: str


@dataclass(frozen=True)
class OwnToolRow:
    """A tool of the gateway's own, such as a dispatcher or a discovery tool."""

    name: str
    tiers: list[str]
    effect: str
    placement: Placement
    tokens: int
    description: str


@dataclass(frozen=True)
class SlotRow:
    """The sums of one slot's tools."""

    name: str
    tools: int
    placements: dict[Placement, int]
    tokens: int
    listed_tokens: int


@dataclass(frozen=True)
class WrappedTool:
    """A tool of a wrapped server."""

    name: str
    effect: str
    tokens: int
    description: str


@dataclass(frozen=True)
class WrappedServer:
    """A server that a client runs through `ariel wrap`, as it last listed itself. It is no part of the surface."""

    name: str
    tools: list[WrappedTool]


@dataclass(frozen=True)
class CatalogReport(costs.Overview):
    """The tools that pass the filters, and the overview of the whole surface."""

    tools: list[ToolRow]
    slots: list[SlotRow]
    dispatchers: list[OwnToolRow]
    discovery: list[OwnToolRow]
    wrapped: list[WrappedServer]
    per_owner: list[str]
    """The servers whose tools are not known, since they start only with an owner's own credential."""


def catalog_report(
    gateway: AssembledGateway, text: str = "", *, slots: Sequence[str] = (), tiers: Sequence[str] = ()
) -> CatalogReport:
    """The tools that have every word of `text`, and are in one of `slots` and in one of `tiers` or presets."""
    surface = costs.current_surface(gateway)
    known = KnownServers(gateway.config.settings.data_dir).all()
    wrapped = wrapped_servers(known, text)
    wrapped_names = [server.name.lower() for server in known if server.tools]
    tools = [tool_row(name, surface) for name in _matching(surface.catalog, text, slots, tiers, wrapped_names)]
    servers = gateway.upstreams.servers
    per_owner = [tier for tier, server in servers.items() if server.served.needs_an_owner and _has_words(text, tier)]
    for chosen in filter(None, (slots, tiers)):
        wrapped = [server for server in wrapped if server.name.lower() in _names_in(chosen)]
        per_owner = [tier for tier in per_owner if tier in _names_in(chosen)]
    own = [own_tool_row(entry, surface) for entry in gateway.listing(surface) if entry["name"] not in surface.flat]
    return CatalogReport(
        **vars(costs.overview(gateway)),
        tools=tools,
        slots=[_slot_row(name, members) for name, members in by_slot(tools).items()],
        dispatchers=[tool for tool in own if tool.name in surface.dispatchers],
        discovery=[tool for tool in own if tool.name not in surface.dispatchers],
        wrapped=wrapped,
        per_owner=per_owner,
    )


def wrapped_servers(known: list[KnownServer], text: str = "") -> list[WrappedServer]:
    """With those of their tools that have every word of `text` in their name, their server's or their description."""
    servers = []
    for server in known:
        tools = [
            _wrapped_tool(tool)
            for tool in server.tools
            if _has_words(text, server.name, tool["name"], tool.get("description"))
        ]
        if tools:
            servers.append(WrappedServer(server.name, tools))
    return servers


def wrapped_definition(config: Config, server: str, name: str) -> tuple[WrappedTool, Json] | None:
    """A wrapped server's tool, with its definition as it was last listed."""
    known = KnownServers(config.settings.data_dir).get(server)
    for tool in known.tools if known else ():
        if tool["name"] == name:
            return _wrapped_tool(tool), tool
    return None


def _wrapped_tool(tool: Json) -> WrappedTool:
    summary = str(tool.get("description", "")).strip().partition("\n")[0]
    return WrappedTool(tool["name"], hinted_effect(tool), costs.entry_tokens({"inputSchema": {}} | tool), summary)


def _has_words(text: str, *places: object) -> bool:
    return all(word in fold(" ".join(map(str, filter(None, places)))) for word in fold(text).split())


def by_slot(tools: list[ToolRow]) -> dict[str, list[ToolRow]]:
    slots: dict[str, list[ToolRow]] = {}
    for tool in tools:
        slots.setdefault(tool.slot, []).append(tool)
    return slots


def tool_row(name: str, surface: Surface) -> ToolRow:
    card = costs.shown_card(name, surface)
    verdict = surface.verdicts[name]
    return ToolRow(
        name=name,
        slot=card.slot,
        tiers=list(surface.catalog.tiers_of(name)),
        tags=sorted(card.tags),
        effect=card.effect.label,
        restricted=card.restricted,
        placement=verdict.placement,
        reason=verdict.reason,
        dispatchers=[holder.name for holder in surface.holders(name)],
        tokens=costs.tool_tokens(name, surface),
        description=card.summary,
    )


def own_tool_row(entry: Json, surface: Surface) -> OwnToolRow:
    dispatcher = surface.dispatchers.get(entry["name"])
    return OwnToolRow(
        name=entry["name"],
        tiers=[dispatcher.tier.name] if dispatcher else [],
        effect=_effect_of(entry["annotations"]).label,
        placement=Placement.FLAT,
        tokens=costs.entry_tokens(entry),
        description=entry["description"],
    )


def _effect_of(hints: Json) -> Effect:
    if hints["readOnlyHint"]:
        return Effect.READ
    if hints["destructiveHint"]:
        return Effect.DESTRUCTIVE
    return Effect.WRITE


def _slot_row(name: str, tools: list[ToolRow]) -> SlotRow:
    placed = Counter(tool.placement for tool in tools)
    return SlotRow(
        name=name,
        tools=len(tools),
        placements={placement: placed[placement] for placement in Placement},
        tokens=sum(tool.tokens for tool in tools),
        listed_tokens=sum(tool.tokens for tool in tools if tool.placement is Placement.FLAT),
    )


def _matching(catalog: Catalog, text: str, slots: Sequence[str], tiers: Sequence[str], wrapped: list[str]) -> list[str]:
    """A wrapped server's name may be given as a slot or a tier, and has no tools here."""
    names = {name for name, card in catalog.cards.items() if _has_words(text, name, card.description)}
    if slots:
        names &= _tools_in_slots(catalog, _checked_names("slot", slots, list(catalog.slots), wrapped))
    if tiers:
        names &= _tools_in_tiers(catalog, _checked_names("tier", tiers, [*catalog.tiers, *catalog.presets], wrapped))
    return catalog.in_order(names)


def _tools_in_slots(catalog: Catalog, slots: Sequence[str]) -> set[str]:
    return {tool for slot in slots for tool in catalog.slots[slot]}


def _tools_in_tiers(catalog: Catalog, tiers: Sequence[str]) -> set[str]:
    tools: set[str] = set()
    for name in tiers:
        item = Item("preset" if name in catalog.presets else "tier", name)
        tools.update(tools_of(item, catalog))
    return tools


def _checked_names(kind: str, given: Sequence[str], valid: list[str], wrapped: list[str]) -> list[str]:
    """The valid ones. Any other that is no wrapped server's is an error."""
    known = [*valid, *wrapped]
    for name in _names_in(given):
        if name not in known:
            hint = nearest(name, known) or f" Use one of: {', '.join(known)}."
            raise ConfigError(f"There is no {kind} '{name}'.{hint}")
    return [name for name in _names_in(given) if name in valid]


def _names_in(given: Sequence[str]) -> list[str]:
    """Each may be a comma list."""
    return [name.strip().lower() for name in ",".join(given).split(",") if name.strip()]
