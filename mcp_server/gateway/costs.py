"""What a surface and its parts cost, and the words that every command uses for a surface."""

from dataclasses import dataclass, replace
from typing import Any

from mcp_server.gateway import Gateway
from mcp_server.gateway.listing.entries import tool_entry
from mcp_server.gateway.listing.tokens import count_tokens, listing_tokens, priced_part
from mcp_server.messages import Json, compact
from mcp_server.settings import META_VALUES
from tiers import Card, Detail, Exposure, Meta, Surface, parse, resolve


@dataclass(frozen=True)
class Overview:
    """The surface as served: the settings that chose it, and what its listing costs."""

    setting: str
    """`expose` or `profile`."""
    selection: str
    source: str
    """Where that setting came from."""
    meta: str
    read_only: bool
    tokens: int
    instructions_tokens: int
    detail: Detail
    listed: int
    reachable: int
    total: int


def shown_card(name: str, surface: Surface) -> Card:
    """A tool's card as the caller sees it, or as the catalog has it if the tool is hidden."""
    return surface.permitted.get(name) or surface.catalog.cards[name]


def definition_of(name: str, gateway: Gateway) -> Json:
    """A tool's entry in the listing. For one that is not listed, the entry that it would have."""
    surface = current_surface(gateway)
    if name in surface.verdicts:
        return tool_entry(shown_card(name, surface))
    listed = {entry["name"]: entry for entry in gateway.listing(surface)}
    return listed.get(name) or tool_entry(gateway.inventory.own_cards[name])


def entry_tokens(entry: Json) -> int:
    return count_tokens(compact(priced_part(entry)))


def tool_tokens(name: str, surface: Surface) -> int:
    """What the tool costs when it is listed flat."""
    return entry_tokens(tool_entry(shown_card(name, surface)))


def surface_tokens(gateway: Gateway, surface: Surface) -> int:
    return listing_tokens(gateway.listing(surface))


def current_surface(gateway: Gateway) -> Surface:
    return gateway.surface(gateway.local_caller)


def what_if(gateway: Gateway, **changes: Any) -> Surface:
    """The surface that `serve` would have with these fields of the exposure changed."""
    inventory = gateway.inventory
    return resolve(inventory.catalog, replace(inventory.exposure, **changes), gateway.local_caller.viewer)


def overview(gateway: Gateway) -> Overview:
    config = gateway.config
    surface = current_surface(gateway)
    listing = gateway.listing(surface)
    served = Overview(
        setting=config.surface_setting,
        selection=surface.selection.label,
        source=config.source_of(config.surface_setting),
        meta=META_VALUES[config.settings.meta],
        read_only=surface.read_only,
        tokens=listing_tokens(listing),
        instructions_tokens=count_tokens(gateway.instructions(surface)),
        detail=surface.detail,
        listed=len(listing),
        reachable=len(surface.permitted),
        total=len(surface.catalog.cards),
    )
    narrowing = gateway.local_caller.viewer.narrowing
    if narrowing is None:
        return served
    return _for_key(served, narrowing, gateway)


def servers_selection(gateway: Gateway) -> str:
    """The label of the server's own selection, whatever a key makes of it."""
    inventory = gateway.inventory
    return parse(inventory.exposure.selection or "", inventory.catalog, strict=inventory.exposure.profile).label


def key_in_words(gateway: Gateway) -> str:
    """The API key whose view the gateway shows, as the source of a setting."""
    caller = gateway.local_caller
    return f"key {caller.key} of {caller.viewer.owner}"


def _for_key(served: Overview, narrowing: Exposure, gateway: Gateway) -> Overview:
    if narrowing.meta is not Meta.OFF:
        served = replace(served, meta=META_VALUES[narrowing.meta])
    if narrowing.selection is None:
        return replace(served, source=f"{served.source}, for {key_in_words(gateway)}")
    servers = f"{served.setting}={servers_selection(gateway)} from {served.source}"
    setting = "profile" if narrowing.profile else "expose"
    return replace(served, setting=setting, source=f"{key_in_words(gateway)}, within {servers}")
