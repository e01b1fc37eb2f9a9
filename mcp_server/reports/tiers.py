"""Tiers and presets side by side: their tools, and their tokens flat and collapsed into dispatchers."""

from dataclasses import dataclass

from mcp_server.gateway import Gateway, costs
from tiers import PRIMITIVES, Meta, Tier, parse


@dataclass(frozen=True)
class SelectionCost:
    """The tools that a selection reaches, and the tokens of its listing without and with dispatchers."""

    tools: int
    flat_tokens: int
    collapsed_tokens: int


@dataclass(frozen=True)
class TierRow:
    """A tier, with the cost of the whole surface when it alone is exposed."""

    name: str
    description: str
    restricted: bool
    tools: int
    flat_tokens: int
    collapsed_tokens: int
    adds: SelectionCost
    """What it adds to the primitives."""

    @property
    def own_cost(self) -> SelectionCost:
        """What it adds, or for the primitives themselves what they cost."""
        if self.name == PRIMITIVES:
            return SelectionCost(self.tools, self.flat_tokens, self.collapsed_tokens)
        return self.adds


@dataclass(frozen=True)
class PresetRow:
    """A preset, with the cost of the whole surface when it alone is exposed."""

    name: str
    expands_to: str
    tools: int
    flat_tokens: int
    collapsed_tokens: int
    problem: str | None
    """Why it cannot be served under these settings."""


@dataclass(frozen=True)
class TiersReport(costs.Overview):
    """Every tier and preset, and the overview of the surface in force."""

    tiers: list[TierRow]
    presets: list[PresetRow]


def tiers_report(gateway: Gateway) -> TiersReport:
    catalog = gateway.inventory.catalog
    base = _cost_of(gateway, PRIMITIVES)
    return TiersReport(
        **vars(costs.overview(gateway)),
        tiers=[_tier_row(gateway, tier, base) for tier in catalog.tiers.values() if not tier.placeholder],
        presets=[_preset_row(gateway, name) for name in catalog.presets],
    )


def _preset_row(gateway: Gateway, name: str) -> PresetRow:
    catalog = gateway.inventory.catalog
    errors = parse(name, catalog).errors
    if errors:
        return PresetRow(name, catalog.presets[name], 0, 0, 0, str(errors[0]))
    return PresetRow(name, catalog.presets[name], **vars(_cost_of(gateway, name)), problem=None)


def _tier_row(gateway: Gateway, tier: Tier, base: SelectionCost) -> TierRow:
    cost = _cost_of(gateway, tier.name)
    adds = SelectionCost(
        cost.tools - base.tools, cost.flat_tokens - base.flat_tokens, cost.collapsed_tokens - base.collapsed_tokens
    )
    return TierRow(tier.name, tier.description, tier.restricted, **vars(cost), adds=adds)


def _cost_of(gateway: Gateway, selection: str) -> SelectionCost:
    """What `serve --expose selection` would reach and list."""
    meta = Meta.SPLIT if gateway.config.settings.meta is Meta.SPLIT else Meta.ON
    flat = costs.what_if(gateway, selection=selection, profile=False, meta=Meta.OFF)
    collapsed = costs.what_if(gateway, selection=selection, profile=False, meta=meta)
    return SelectionCost(
        len(flat.permitted), costs.surface_tokens(gateway, flat), costs.surface_tokens(gateway, collapsed)
    )
