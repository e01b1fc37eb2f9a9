"""The one function that decides exposure: (catalog, exposure, viewer) -> surface."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from tiers.cards import Card, Effect
from tiers.catalog import PRIMITIVES, READ_SUFFIX, Catalog, Tier
from tiers.grammar import Selection, parse, tiers_of
from tiers.items import FLAT_KINDS, Item, tools_of
from tiers.surface import Detail, Dispatcher, Placement, Rule, Surface, Verdict

EVERYONE_ELSE = "*"


class Meta(StrEnum):
    """Whether each tier is listed as a dispatcher: not at all, as one, or as one that reads and one that writes."""

    OFF = "off"
    ON = "on"
    SPLIT = "split"


@dataclass(frozen=True)
class Exposure:
    """What a server or a key is set to show: which tools, and in what form."""

    selection: str | None = None
    """In the grammar. On a key's exposure, None keeps the server's."""
    profile: bool = False
    meta: Meta = Meta.OFF
    read_only: bool = False
    allowlist: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    detail: Detail | None = None
    """None is `signatures`, or on a key's exposure the server's."""


@dataclass(frozen=True)
class Viewer:
    """The caller that a surface is resolved for."""

    owner: str | None = None
    """Set when the owner is bound."""
    operator: bool = False
    narrowing: Exposure | None = None
    """A key's own exposure. It can take away from the server's, never add."""
    hosts_apps: bool = False
    """Its client renders an app's page, for which it must see the tool by name."""
    unseen: frozenset[str] = frozenset()
    """The tools that their own server keeps from it."""


@dataclass(frozen=True)
class Loaded:
    """What one session has loaded on demand."""

    tiers: frozenset[str] = frozenset()
    tools: frozenset[str] = frozenset()


class _Reach:
    """What one selection names, and what it leaves within reach."""

    def __init__(self, text: str, profile: bool, catalog: Catalog) -> None:
        self.selection: Selection = parse(text, catalog, strict=profile)
        self.profile = profile
        additions, removals = self.selection.additions, self.selection.removals
        self.added = _first_item_by_tool(additions, catalog)
        self.removed = _first_item_by_tool(removals, catalog)
        self.pinned = _first_item_by_tool((item for item in additions if item.kind in FLAT_KINDS), catalog)
        dropped = _whole_tiers(removals, catalog)
        self.tiers = {name for item in additions for name in tiers_of(item, catalog)} - dropped
        on_demand = {name for name, tier in catalog.tiers.items() if profile and not tier.restricted}
        self.open_tiers = (_with_parts(_whole_tiers(additions, catalog) - dropped, catalog) | on_demand) - dropped

    def refusal(self, card: Card) -> str | None:
        if card.name in self.removed:
            return f"removed by {self.removed[card.name].explained()}"
        if card.name in self.added or (self.profile and not card.restricted):
            removal = self.selection.withheld.get(card.name)
            if removal:
                return f"withheld, since {removal.explained()} finds nothing to remove and may be meant for it"
            return None
        if card.restricted:
            return f"restricted, and '{self.selection.label}' does not name it or its tier"
        return f"'{self.selection.label}' selects none of its tiers ({', '.join(card.tiers)})"


class Resolution:
    """What one viewer may reach. It is decided once, so that loading a tool costs no pass over the catalog."""

    def __init__(self, catalog: Catalog, exposure: Exposure, viewer: Viewer) -> None:
        self.catalog = catalog
        self.viewer = viewer
        key = viewer.narrowing or Exposure()
        self.server = _Reach(exposure.selection or "", exposure.profile, catalog)
        self.chosen = self.server
        if key.selection is not None:
            self.chosen = _Reach(key.selection, key.profile, catalog)
        self.meta = exposure.meta if key.meta is Meta.OFF else key.meta
        self.detail = key.detail or exposure.detail or Detail.SIGNATURES
        self.read_only = exposure.read_only or key.read_only
        self.allowed: _Reach | None = None
        if exposure.allowlist and viewer.owner is not None:
            row = exposure.allowlist.get(viewer.owner, exposure.allowlist.get(EVERYONE_ELSE, ()))
            self.allowed = _Reach(",".join(row), False, catalog)
        self._grouped = Placement.FLAT if self.meta is Meta.OFF else Placement.DISPATCHED
        self._verdicts = {name: self._verdict(card) for name, card in catalog.cards.items()}
        self._permitted = {
            name: self._as_seen(card)
            for name, card in catalog.cards.items()
            if self._verdicts[name].placement is not Placement.HIDDEN
        }
        self._app_only = {
            name: card for name, card in catalog.cards.items() if self._verdicts[name].rule is Rule.APP_ONLY
        }
        self._positions = {name: position for position, name in enumerate(self._permitted)}
        self._selected = [name for name in self._permitted if self._verdicts[name].placement is not Placement.ON_DEMAND]
        self._families = tuple(name for name, tier in catalog.tiers.items() if self._is_family(tier))

    def surface(self, loaded: Loaded) -> Surface:
        changed = self._loaded_verdicts(loaded)
        verdicts = ChainMap(changed, self._verdicts)
        names = sorted([*self._selected, *changed], key=self._positions.__getitem__)
        usable = {name: self._permitted[name] for name in names}
        dispatchers = {dispatcher.name: dispatcher for dispatcher in self._dispatchers(usable, loaded)}
        for name in dispatchers.keys() & usable.keys():
            changed[name] = replace(verdicts[name], placement=Placement.DISPATCHED)
        return Surface(
            catalog=self.catalog,
            selection=self.chosen.selection,
            discovery=self.chosen.profile,
            read_only=self.read_only,
            permitted=self._permitted,
            flat={name: card for name, card in usable.items() if verdicts[name].placement is Placement.FLAT},
            dispatchers=dispatchers,
            families=self._families,
            allowlisted=self.allowed is not None,
            verdicts=verdicts,
            detail=self.detail,
            app_only=self._app_only,
            hosts_apps=self.viewer.hosts_apps,
        )

    def _loaded_verdicts(self, loaded: Loaded) -> dict[str, Verdict]:
        with_tier = Verdict(self._grouped, Rule.LOADED, "loaded on demand in this session")
        by_name = replace(with_tier, placement=Placement.FLAT)
        verdicts = {}
        for name in loaded.tools.union(*map(self.catalog.members, loaded.tiers)):
            if name not in self._permitted or self._verdicts[name].placement is not Placement.ON_DEMAND:
                continue
            is_flat = name in loaded.tools or self._shows_page(self._permitted[name])
            verdicts[name] = by_name if is_flat else with_tier
        return verdicts

    def _verdict(self, card: Card) -> Verdict:
        refused = self._refusal(card)
        if refused:
            return Verdict(Placement.HIDDEN, *refused)
        if card.app_only:
            return Verdict(Placement.HIDDEN, Rule.APP_ONLY, "its server offers it to its own app alone")
        if card.guarded:
            return Verdict(Placement.FLAT, Rule.SELECTION, "the client must see it by name to ask before each call")
        if PRIMITIVES in card.tiers:
            return Verdict(Placement.FLAT, Rule.PRIMITIVE, "primitives are always included, and always flat")
        item = self.chosen.pinned.get(card.name)
        if item:
            return Verdict(Placement.FLAT, Rule.SELECTION, f"selected by {item.explained()}, which keeps it flat")
        item = self.chosen.added.get(card.name)
        if item:
            if self._shows_page(card):
                return Verdict(Placement.FLAT, Rule.SELECTION, f"selected by {item.explained()}, and flat for its page")
            return Verdict(self._grouped, Rule.SELECTION, f"selected by {item.explained()}")
        return Verdict(Placement.ON_DEMAND, Rule.SELECTION, "not in the profile, but it can be loaded or called")

    def _shows_page(self, card: Card) -> bool:
        return card.has_page and self.viewer.hosts_apps

    def _refusal(self, card: Card) -> tuple[Rule, str] | None:
        if PRIMITIVES not in card.tiers:
            reason = self.server.refusal(card)
            if reason:
                return Rule.SELECTION, reason
            reason = self.chosen.refusal(card)
            if reason:
                return Rule.KEY, f"for this key, {reason}"
            if card.restricted and not self.viewer.operator:
                return Rule.OPERATOR, "restricted to operators"
            if self.allowed and self.allowed.refusal(card):
                return Rule.ALLOWLIST, f"the allowlist gives '{self.viewer.owner}' none of its tiers"
        elif card.original_name and card.name in self.server.removed:  # only Ariel's own primitives cannot be removed
            return Rule.SELECTION, f"removed by {self.server.removed[card.name].explained()}"
        if self.read_only and not card.can_read:
            return Rule.READ_ONLY, "read-only mode is on, and it has no reading action"
        if card.name in self.viewer.unseen:
            return Rule.UNSEEN, "its server does not show it to this caller"
        return None

    def _as_seen(self, card: Card) -> Card:
        if self.read_only:
            card = card.reading_only()
        if self.viewer.owner is not None:
            card = card.for_bound_owner()
        return card

    def _is_family(self, tier: Tier) -> bool:
        if tier.name == PRIMITIVES:
            return True
        if tier.restricted and not self.viewer.operator:
            return False
        if all(tier.name in reach.open_tiers for reach in (self.server, self.chosen, self.allowed) if reach):
            return True
        # A user's tier only regroups tools, so it is open wherever all of them are.
        members = self.catalog.members(tier.name)
        return bool(tier.patterns and members) and all(name in self._permitted for name in members)

    def _dispatchers(self, usable: Mapping[str, Card], loaded: Loaded) -> Iterator[Dispatcher]:
        if self.meta is Meta.OFF:
            return
        selected = _with_parts(self.chosen.tiers | loaded.tiers, self.catalog) - {PRIMITIVES}
        for tier in self.catalog.tiers.values():
            if tier.name not in selected:
                continue
            in_parts = {name for part in tier.parts or () for name in self.catalog.members(part)}
            members = {
                name: usable[name]
                for name in self.catalog.members(tier.name)
                if name in usable and not usable[name].guarded and name not in in_parts
            }
            awaited = tier.pending and tier.name in self._families
            if self.meta is Meta.ON:
                if members or awaited:
                    yield Dispatcher(tier.name, tier, members, reads_only=self.read_only)
                continue
            readers = {name: card.reading_only() for name, card in members.items() if card.can_read}
            writers = {name: card for name, card in members.items() if card.effect is not Effect.READ}
            if readers or awaited:
                yield Dispatcher(tier.name + READ_SUFFIX, tier, readers, reads_only=True)
            if writers or (awaited and not self.read_only):
                yield Dispatcher(tier.name, tier, writers)


def resolve(catalog: Catalog, exposure: Exposure, viewer: Viewer | None = None, loaded: Loaded = Loaded()) -> Surface:
    """What the viewer sees; with no viewer, all that the exposure selects. Raises ExposureError."""
    return Resolution(catalog, exposure, viewer or Viewer(operator=True)).surface(loaded)


def _first_item_by_tool(items: Iterable[Item], catalog: Catalog) -> dict[str, Item]:
    found: dict[str, Item] = {}
    for item in items:
        for tool in tools_of(item, catalog):
            found.setdefault(tool, item)
    return found


def _with_parts(tiers: set[str], catalog: Catalog) -> set[str]:
    return tiers.union(*(tier.parts or () for name, tier in catalog.tiers.items() if name in tiers))


def _whole_tiers(items: Iterable[Item], catalog: Catalog) -> set[str]:
    """Tiers that the items cover whole: by name, or through the slot that holds all of a tier's tools."""
    whole: set[str] = set()
    for item in items:
        whole |= tiers_of(item, catalog)
        if item.kind != "slot" or item.name not in catalog.tiers:
            continue
        if set(catalog.members(item.name)) <= tools_of(item, catalog):
            whole.add(item.name)
    return whole
