"""Finding `expose`, `meta` and `detail` that reach the same tools within a token budget.

A tool is reached by pinning it flat or through a dispatcher. The cheapest mix is the floor; what the budget leaves
above it goes to pins. Sums of parts guide the search, and each result is checked by the resolver and a real count.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, product

from mcp_server.gateway import Gateway
from mcp_server.gateway.listing.entries import tool_entry
from mcp_server.gateway.listing.tokens import listing_tokens
from mcp_server.messages import Json
from slots.catalog import UPSTREAMS
from tiers import ALL, PRIMITIVES, Catalog, Detail, Exposure, Item, Meta, Surface, parse, resolve
from tiers.grammar import tiers_of
from tiers.items import tools_of

_MOST_OVERLAPPING = 8
"""Tiers that share tools are tried in every combination, so only this many of them are."""
_MOST_COUNTED = 20
"""An estimate must not cost a much-used tool its place, so this many of them are tried with a real count."""
_UPSTREAMS = Item("preset", UPSTREAMS)
_NEIGHBOUR = {"name": "x", "inputSchema": {}}


@dataclass(frozen=True)
class Fit:
    """Settings that reach the same tools as now, with their surface and what it costs."""

    expose: str
    meta: Meta
    surface: Surface
    tokens: int
    detail: Detail = Detail.SIGNATURES


def best_fit(gateway: Gateway, budget: int, calls: Mapping[str, int]) -> Fit:
    """The most tools flat within the budget, the most called first; if nothing fits, the cheapest there is."""
    exposure = gateway.inventory.exposure
    # Split dispatchers are a choice about approvals, so they stay if the budget allows. Signatures go before they do.
    metas = [Meta.ON]
    if exposure.meta is Meta.SPLIT:
        metas = [Meta.SPLIT, Meta.ON]
    details = [Detail.SIGNATURES, Detail.NAMES]
    if exposure.detail is Detail.NAMES:
        details = [Detail.NAMES]
    for meta, detail in product(metas, details):
        found = _Search(gateway, meta, detail).best(budget, calls)
        if found.tokens <= budget:
            break
    return found


class _Search:
    """The search under one `meta` and `detail`. A candidate is a set of tiers to dispatch and of tools to pin."""

    def __init__(self, gateway: Gateway, meta: Meta, detail: Detail) -> None:
        self.gateway = gateway
        self.meta = meta
        self.detail = detail
        self.catalog = gateway.inventory.catalog
        self.exposure = gateway.inventory.exposure
        self.now = gateway.surface(gateway.local_caller)
        # Read-only mode and the allowlist stay in force, so the selection is matched as it is without them.
        selected = resolve(self.catalog, Exposure(self.exposure.selection, self.exposure.profile))
        self.selected = set(selected.permitted)
        self.primitives = set(self.catalog.members(PRIMITIVES))
        self.removals = list(self.now.selection.removals)
        self.awaited = [
            name for name in selected.families if not self.catalog.members(name) and gateway.inventory.health(name)
        ]
        """Servers whose tools are not known. They stay selected."""
        self.open_ended = _admits_new_servers(gateway)
        self.upstreams = tiers_of(_UPSTREAMS, self.catalog) if self.open_ended else set()
        """Servers that are named as a group, so that the next one is admitted too. Each keeps its dispatcher."""

        everything = self._resolved(set(self.catalog.tiers), set())
        entries = {entry["name"]: entry for entry in gateway.listing(everything.surface)}
        self.price = {name: _price(tool_entry(card)) for name, card in self.now.permitted.items()}
        self.tier_price: dict[str, int] = {}
        self.holds: dict[str, set[str]] = {}
        for name, dispatcher in everything.surface.dispatchers.items():
            tier = dispatcher.tier.name
            self.tier_price[tier] = self.tier_price.get(tier, 0) + _price(entries[name])
            self.holds.setdefault(tier, set()).update(dispatcher.members.keys() - self.primitives)
        self.tier_price |= dict.fromkeys(self.upstreams & self.tier_price.keys(), 0)  # every result pays for these

    def best(self, budget: int, calls: Mapping[str, int]) -> Fit:
        flat = self._all_flat()
        if flat.tokens <= budget:
            return flat
        tiers, pins = min(self._covers(), key=lambda cover: self._estimate(*cover))
        best = min(flat, self._resolved(tiers, pins), key=lambda found: found.tokens)
        if best.tokens > budget:
            return best
        wanted = sorted(self.now.permitted, key=lambda name: -calls.get(name, 0))
        most_called = [name for name in wanted[:_MOST_COUNTED] if calls.get(name)]
        for name in most_called:
            more = self._spend(self.price[name], tiers, pins, [name])
            found = self._resolved(*more)
            if found.tokens <= budget:
                best = found
                tiers, pins = more
        spare = budget - best.tokens
        while spare >= 0:
            more = self._spend(spare, tiers, pins, wanted)
            if more == (tiers, pins):
                break
            found = self._resolved(*more)
            if found.tokens <= budget:  # a pinned tool shortens its dispatcher, which may leave room for another
                best = found
                tiers, pins = more
                spare = budget - found.tokens
            else:
                spare -= found.tokens - budget
        return best

    def _all_flat(self) -> Fit:
        if not self.exposure.profile:
            items = [item for item in self.now.selection.written if item != Item("tier", PRIMITIVES)]
            return self._measured(self._text(items), Meta.OFF)
        whole = {name for name, tier in self.catalog.tiers.items() if not tier.patterns and name in self.now.families}
        return self._resolved(whole, set(), Meta.OFF)

    def _covers(self) -> Iterator[tuple[set[str], set[str]]]:
        """Ways to reach every tool. A tier that shares no tool with another is simply worth its price, or not."""
        apart = []
        overlapping = []
        seen: set[str] = set()
        for tier, members in self.holds.items():
            if self.catalog.tiers[tier].patterns or members & seen:
                overlapping.append(tier)
            else:
                apart.append(tier)
                seen |= members
        overlapping.sort(key=lambda tier: (bool(self.catalog.tiers[tier].patterns), -len(self.holds[tier])))
        tried = overlapping[:_MOST_OVERLAPPING]
        for chosen in _subsets(tried):
            tiers = set(chosen)
            left = self.price.keys() - self.primitives.union(*(self.holds[tier] for tier in chosen))
            for tier in apart:
                if self.tier_price[tier] < sum(self.price[name] for name in self.holds[tier] & left):
                    tiers.add(tier)
                    left -= self.holds[tier]
            yield tiers, left

    def _estimate(self, tiers: set[str], pins: set[str]) -> int:
        return sum(self.tier_price[tier] for tier in tiers) + sum(self.price[name] for name in pins)

    def _spend(self, spare: int, tiers: set[str], pins: set[str], wanted: list[str]) -> tuple[set[str], set[str]]:
        """Pin each tool that still fits. A dispatcher goes once all its members are pinned, which pays some back."""
        tiers, pins = set(tiers), set(pins)
        before = -1
        while len(pins) > before:
            before = len(pins)
            for name in wanted:
                if name in pins or name in self.primitives:
                    continue
                holders = tiers.intersection(self.catalog.tiers_of(name))
                emptied = {tier for tier in holders if self.holds[tier] - pins == {name}}
                cost = self.price[name] - self._estimate(emptied, set())
                if cost <= spare:
                    spare -= cost
                    tiers -= emptied
                    pins.add(name)
        return tiers, pins

    def _resolved(self, tiers: set[str], pins: set[str], meta: Meta | None = None) -> Fit:
        """Tiers and pins as a selection: in as few items as will do, and with the same tools as now."""
        tiers = {*tiers, *self.awaited, *self.upstreams} - {PRIMITIVES}
        grouped = {name for tier in tiers for name in self.catalog.members(tier)}
        pins = pins | (self.selected - grouped - self.primitives)
        items = [*self._presets_and_tiers(tiers), *self._slots_and_tools(pins)]
        surplus = self._slots_and_tools(self._tools_of(items) - self.selected - self._tools_of(self.removals))
        items += [*self.removals, *(replace(item, removes=True) for item in surplus)]
        if meta is None:
            meta = self.meta if tiers else Meta.OFF
        return self._measured(self._text(items), meta)

    def _tools_of(self, items: list[Item]) -> set[str]:
        return {name for item in items for name in tools_of(item, self.catalog)}

    def _text(self, items: list[Item]) -> str:
        if self.open_ended and not any(_names_upstreams(str(item), self.catalog) for item in items):
            others = [item for item in items if item.removes or item.kind != "tier" or item.name not in self.upstreams]
            items = [_UPSTREAMS, *others]
        return ",".join(map(str, items)) or PRIMITIVES

    def _presets_and_tiers(self, tiers: set[str]) -> list[Item]:
        expanded = {}
        for preset in self.catalog.presets:
            selection = parse(preset, self.catalog)
            if not selection.removals and all(item.kind == "tier" for item in selection.additions):
                expanded[preset] = {item.name for item in selection.additions}
        items = []
        left = set(tiers)
        for preset, held in sorted(expanded.items(), key=lambda preset: -len(preset[1])):
            if len(held) > 1 and held <= left:
                items.append(Item("preset", preset))
                left -= held
        return items + [Item("tier", name) for name in self.catalog.tiers if name in left]

    def _slots_and_tools(self, names: set[str]) -> list[Item]:
        items = []
        for slot, members in self.catalog.slots.items():
            chosen = [name for name in members if name in names]
            if len(members) > 1 and chosen == members:
                items.append(Item("slot", slot))
            else:
                items += [Item("tool", name) for name in chosen]
        return items

    def _measured(self, expose: str, meta: Meta) -> Fit:
        exposure = replace(self.exposure, selection=expose, profile=False, meta=meta, detail=self.detail)
        surface = resolve(self.catalog, exposure, self.gateway.local_caller.viewer)
        if surface.permitted.keys() != self.now.permitted.keys():
            raise AssertionError(f"'{expose}' does not reach the same tools as '{self.now.selection.label}'")
        return Fit(expose, meta, surface, listing_tokens(self.gateway.listing(surface)), self.detail)


def _subsets(names: list[str]) -> Iterator[tuple[str, ...]]:
    for size in range(len(names) + 1):
        yield from combinations(names, size)


def _admits_new_servers(gateway: Gateway) -> bool:
    exposure = gateway.inventory.exposure
    is_default = not (gateway.config.settings.expose or "").replace(",", "").strip()
    return exposure.profile or is_default or _names_upstreams(exposure.selection or "", gateway.inventory.catalog)


def _names_upstreams(selection: str, catalog: Catalog) -> bool:
    for word in selection.split(","):
        name = word.strip().lower()
        if name in (ALL, UPSTREAMS):
            return True
        if name in catalog.presets and _names_upstreams(catalog.presets[name], catalog):
            return True
    return False


def _price(entry: Json) -> int:
    """What an entry adds to a listing, where its last characters share a token with the next one's first."""
    return listing_tokens([entry, _NEIGHBOUR]) - listing_tokens([_NEIGHBOUR])
