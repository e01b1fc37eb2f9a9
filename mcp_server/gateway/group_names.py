"""Which names of tiers, slots and presets belong to Ariel under a config, and which of those hold nothing."""

from collections.abc import Iterable, Sequence, Set

from mcp_server.config import Config
from slots.catalog import LEGACY_NAME, PRESETS, SLOTS, TIERS, UPSTREAMS
from tiers import ALL, PRIMITIVES, Card

_ALWAYS = {ALL, PRIMITIVES, UPSTREAMS}
_TIERS_AND_PRESETS = {*(tier.name for tier in TIERS), *PRESETS}
_SLOTS = (*SLOTS, LEGACY_NAME)
_INSTEAD = "Take it out, or name a server's tools by its tier, `tag:NAME` or `tool:GLOB`."


def reserved_names(config: Config) -> set[str]:
    """Those that no server or tag may take."""
    names = {*_ALWAYS, "discovery", *config.file.tiers, *config.file.presets}
    if config.settings.memory:
        names.update(_TIERS_AND_PRESETS, _SLOTS)
    return names


def built_in_slots(config: Config) -> tuple[str, ...]:
    return _SLOTS if config.settings.memory else ()


def vacant_names(config: Config, groups: Set[str], cards: Sequence[Card], slots: Iterable[str]) -> dict[str, str]:
    """The built-in names that a selection may use though they hold nothing, with why. The given ones are in use."""
    if config.settings.memory:
        why = f"'{LEGACY_NAME}' has no tools. Take it out, or name `tool:daily_brief`."
        return {LEGACY_NAME: why, f"slot:{LEGACY_NAME}": why}
    free_slots = set(_SLOTS).difference(slots, (card.slot for card in cards))
    names = [*(_TIERS_AND_PRESETS - _ALWAYS - groups), *(f"slot:{slot}" for slot in free_slots)]
    if not any(PRIMITIVES in card.tiers for card in cards):
        names.append(PRIMITIVES)
    cause = f"has only memory tools, and {config.source_of('memory')} leaves those out"
    return {name: f"'{name}' {cause}. {_INSTEAD}" for name in sorted(names)}
