"""The catalog as it stands now: every source's tools, the user's tiers and presets, and surfaces over them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache, partial
from operator import attrgetter
from weakref import WeakKeyDictionary, WeakSet

from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.gateway.group_names import built_in_slots, vacant_names
from mcp_server.gateway.results.budget import listed_card
from mcp_server.gateway.sources import Snapshot, Source, Tool
from mcp_server.settings import Settings
from slots.catalog import TIERS, UPSTREAMS
from slots.search.tools.index import ToolIndex
from tiers import (
    PRIMITIVES,
    Card,
    Catalog,
    Exposure,
    ExposureError,
    Loaded,
    Resolution,
    Selection,
    Surface,
    Tier,
    Viewer,
    check_presets,
    parse,
)
from tiers.items import pattern_item, tools_of

_SURFACES_KEPT = 256
_FIELDS_OF = attrgetter(*(each.name for each in fields(Card)))


class Surfaces:
    """A catalog under one exposure, with its surfaces. Clients that have the same share one, and so all that work."""

    def __init__(self, parts: "_Parts") -> None:
        """Raises ExposureError."""
        self.parts = parts
        self.catalog = Catalog(parts.cards, parts.tiers, parts.presets, parts.slots, parts.vacant)
        check_presets(self.catalog)
        resolution = lru_cache(_SURFACES_KEPT)(partial(Resolution, self.catalog, parts.exposure))

        @lru_cache(_SURFACES_KEPT)
        def surface(viewer: Viewer, loaded: Loaded) -> Surface:
            return resolution(viewer).surface(loaded)

        self.surface = surface
        self.listing_marks: WeakKeyDictionary[Surface, int] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Parts:
    """All that surfaces and their listings are made from."""

    settings: Settings
    exposure: Exposure
    tiers: list[Tier]
    presets: dict[str, str]
    slots: list[str]
    vacant: dict[str, str]
    card_fields: Sequence[object]
    cards: list[Card] = field(compare=False)


class Inventory:
    """The tools of one snapshot of each source, and the catalog of them. It never changes."""

    def __init__(
        self,
        config: Config,
        snapshots: Mapping[Source, Snapshot],
        own_cards: Mapping[str, Card],
        known: WeakSet[Surfaces],
    ) -> None:
        """It takes its surfaces from `known`, or adds them there. Raises ConfigError."""
        self.config, self._snapshots = config, snapshots
        self.own_cards = own_cards
        """The gateway's own tools, which are in no tier."""
        tools = [tool for snapshot in snapshots.values() for tool in snapshot.tools]
        most = config.settings.max_tools
        if len(tools) > most:
            raise ConfigError(
                f"The catalog has {len(tools):,} tools, over the limit of {most:,}. Raise ARIEL_MAX_TOOLS."
            )
        self.tools: dict[str, Tool] = {tool.card.name: tool for tool in tools}
        self.exposure = config.exposure
        try:
            parts = self._parts(tools)
            self._surfaces = next((surfaces for surfaces in known if surfaces.parts == parts), None) or Surfaces(parts)
        except ExposureError as error:
            raise ConfigError(f"{config.path}: {error}" if config.path else str(error)) from None
        known.add(self._surfaces)
        self.catalog, self.surface = self._surfaces.catalog, self._surfaces.surface
        self.listing_marks = self._surfaces.listing_marks
        self.pending = self.catalog.pending
        self._errors: list[str] = []
        self.selection_warnings = self._check_selections()
        self.source_warnings = [warning for snapshot in snapshots.values() for warning in snapshot.warnings]
        self.warnings = [*self.selection_warnings, *self.source_warnings]

    def check(self) -> None:
        """For a start or a reload. A selection that turns wrong later only warns and withholds. Raises ConfigError."""
        if self._errors:
            raise ConfigError(self._errors[0])

    @cached_property
    def tool_index(self) -> ToolIndex:
        return ToolIndex(self.catalog.cards.values(), self.config.options)

    @cached_property
    def app_names(self) -> Mapping[str, Sequence[str]]:
        """The tools of servers that have an app, by the names that their own servers know them by."""
        cards = self.catalog.cards.values()
        with_app = {card.slot for card in cards if card.has_page or card.app_only}
        names: dict[str, list[str]] = {}
        for card in cards:
            if card.slot in with_app and card.original_name:
                names.setdefault(card.original_name, []).append(card.name)
        return names

    def health(self, tier: str) -> str | None:
        return next(filter(None, (source.health(tier) for source in self._snapshots)), None)

    def why_left_out(self, name: str) -> str | None:
        return next(filter(None, (source.why_left_out(name, self.config) for source in self._snapshots)), None)

    def _parts(self, tools: list[Tool]) -> _Parts:
        file = self.config.file
        provided = [tier for snapshot in self._snapshots.values() for tier in snapshot.tiers]
        servers = [tier for tier in provided if tier not in TIERS and tier.name != PRIMITIVES and not tier.tag]
        waiting = any(tier.pending for tier in servers)
        own = [
            Tier(name, tier.description, patterns=tuple(tier.tools), pending=waiting)
            for name, tier in file.tiers.items()
        ]
        presets = {name: text for source in self._snapshots for name, text in source.presets().items()}
        tiers = [*provided, *own]
        in_use = {*(tier.name for tier in tiers), *file.presets}
        if not self.config.settings.memory:
            presets = {name: text for name, text in presets.items() if name not in in_use}
        presets[UPSTREAMS] = ",".join(tier.name for tier in servers if not tier.restricted)
        if "operator" in presets:
            presets["operator"] = ",".join([presets["operator"], *(tier.name for tier in servers if tier.restricted)])
        slots = [*built_in_slots(self.config), *(tier.name for tier in servers)]
        taken = file.presets.keys() & presets.keys()
        if taken:
            raise ExposureError(f"'{min(taken)}' is a built-in preset. Give yours another name.")
        cards = [listed_card(tool, self.config) for tool in tools]
        card_fields = [*map(_FIELDS_OF, [*cards, *self.own_cards.values()])]
        presets |= file.presets
        vacant = vacant_names(self.config, in_use | presets.keys(), cards, slots)
        return _Parts(self.config.settings, self.exposure, tiers, presets, slots, vacant, card_fields, cards)

    def _check_selections(self) -> list[str]:
        config = self.config
        for owner, row in config.allowlist.items():
            self._parse(",".join(row), f"{config.path}: [mcp.allowlist] row '{owner}'", strict=True)
        setting = f"Setting `{config.surface_setting}` from {config.source_of(config.surface_setting)}"
        selection = self._parse(self.exposure.selection or "", setting, strict=self.exposure.profile)
        warnings = list(self._errors)
        if self.pending:
            # A glob may yet match a tool that has not arrived.
            return warnings + [f"{setting}: {text}" for text in selection.warnings if text not in selection.unmatched]
        warnings += [f"{setting}: {warning}" for warning in selection.warnings]
        for tier in self.catalog.tiers.values():
            for pattern in tier.patterns:
                item = pattern_item(pattern)
                if item.kind != "slot" and not tools_of(item, self.catalog):
                    warnings.append(f"Tier '{tier.name}': '{pattern.removeprefix('tool:')}' matches no tool.")
        return warnings

    def _parse(self, text: str, place: str, *, strict: bool) -> Selection:
        try:
            selection = parse(text, self.catalog, strict=strict)
        except ExposureError as error:
            raise ConfigError(f"{place}: {error}") from None
        self._errors += [f"{place}: {error}" for error in selection.errors]
        return selection
