"""A surface: what one caller sees and may reach, with the reason for every tool."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from tiers.cards import Card, Effect
from tiers.catalog import Catalog, Tier
from tiers.grammar import Selection


class Placement(StrEnum):
    """How a tool is offered: under its own name, through a dispatcher, once loaded, or not at all."""

    FLAT = "flat"
    DISPATCHED = "dispatched"
    ON_DEMAND = "on demand"
    HIDDEN = "hidden"


class Detail(StrEnum):
    """How much a dispatcher shows of each member."""

    SIGNATURES = "signatures"
    NAMES = "names"


class Rule(StrEnum):
    """What decided a tool's placement."""

    PRIMITIVE = "primitive"
    SELECTION = "selection"
    READ_ONLY = "read_only"
    ALLOWLIST = "allowlist"
    OPERATOR = "operator"
    KEY = "key"
    LOADED = "loaded"
    APP_ONLY = "app_only"
    UNSEEN = "unseen"


@dataclass(frozen=True)
class Verdict:
    """A tool's placement, with the rule and the reason behind it."""

    placement: Placement
    rule: Rule
    reason: str


@dataclass(frozen=True, eq=False)
class Dispatcher:
    """One listed tool through which a tier's members are called."""

    name: str
    tier: Tier
    members: Mapping[str, Card]
    reads_only: bool = False
    """It refuses every writing action."""

    @cached_property
    def effect(self) -> Effect:
        if self.reads_only:
            return Effect.READ
        if self.tier.pending:
            return Effect.DESTRUCTIVE
        return max((card.effect for card in self.members.values()), default=Effect.READ)

    @cached_property
    def aliases(self) -> Mapping[str, Card]:
        """Members by their names without their own prefix or the tier's, where that is unambiguous."""
        holders: dict[str, list[Card]] = {}
        for card in self.members.values():
            for short in {card.short_name, card.name.removeprefix(f"{self.tier.name}_"), card.original_name} - {""}:
                holders.setdefault(short, []).append(card)
        return {short: cards[0] for short, cards in holders.items() if len(cards) == 1 and short not in self.members}

    def find(self, name: str) -> Card | None:
        return self.members.get(name) or self.aliases.get(name)


@dataclass(frozen=True, eq=False)
class Surface:
    """The tools and dispatchers that one caller sees and may reach, with a verdict on every tool of the catalog."""

    catalog: Catalog
    selection: Selection
    discovery: bool
    """It comes from a profile, so the discovery tools are on."""
    read_only: bool
    permitted: Mapping[str, Card]
    """Every tool that the caller may reach, in catalog order and as the caller sees it."""
    flat: Mapping[str, Card]
    dispatchers: Mapping[str, Dispatcher]
    families: tuple[str, ...]
    """The tiers that the caller may use whole, but for removed tools."""
    allowlisted: bool
    verdicts: Mapping[str, Verdict]
    detail: Detail = Detail.SIGNATURES
    app_only: Mapping[str, Card] = field(default_factory=dict)
    """Tools that the caller's apps may call. No model is offered them."""
    hosts_apps: bool = False
    """The caller's client renders an app's page."""

    def is_loaded(self, tool: str) -> bool:
        return tool in self.permitted and self.verdicts[tool].placement is not Placement.ON_DEMAND

    def is_open(self, tier: str) -> bool:
        """Whether the caller may use the tier itself. Removing all of its tools closes it; read-only mode does not."""
        members = self.catalog.members(tier)
        left = (
            name in self.permitted or self.verdicts[name].rule in (Rule.READ_ONLY, Rule.APP_ONLY) for name in members
        )
        return tier in self.families and (not members or any(left))

    def holders(self, tool: str) -> list[Dispatcher]:
        return [dispatcher for dispatcher in self.dispatchers.values() if tool in dispatcher.members]

    def family_members(self, family: str) -> list[Card]:
        return [self.permitted[name] for name in self.catalog.members(family) if name in self.permitted]

    def family_of(self, tool: str) -> str:
        tiers = self.catalog.tiers_of(tool)
        return next((tier for tier in tiers if tier in self.families), tiers[0])
