"""The catalog: every card, and the named groups of them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import translate

from tiers.cards import Card
from tiers.errors import ExposureError, nearest
from tiers.tags import tag_name

PRIMITIVES = "primitives"
ALL = "all"
READ_SUFFIX = "_read"
TAKEN_SUFFIX = "_server"
"""Added to a server's name when one of Ariel's own has it."""
_GROUP_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,58}")


@dataclass(frozen=True)
class Tier:
    """A named group of tools that is selected as one."""

    name: str
    description: str = ""
    restricted: bool = False
    patterns: tuple[str, ...] = ()
    """A user's tier lists its members as globs, `slot:NAME` and `tag:NAME`; any other tier is named by its cards."""
    pending: bool = False
    """Its members are not known yet, so its dispatcher is listed even while empty."""
    title: str = ""
    """What the server behind it calls itself."""
    instructions: str = ""
    """That server's own guidance for a model."""
    placeholder: bool = False
    """A selection may name it, but it never has members, so it is not offered."""
    server: str = ""
    """The name that the config gives the server behind it, which may not be fit to name a tool."""
    denied: frozenset[str] = frozenset()
    """That server's tools which its entry leaves out, by their own and their public names."""
    tags: frozenset[str] = frozenset()
    """That server's tags, with those of tools that are left out."""
    parts: tuple[str, ...] | None = None
    """The tiers that its server's tags make, or None if they make none. They come with it, and dispatch their tools."""
    tag: str = ""
    """For a tier that a tag makes, the tag's name."""


class Catalog:
    """Every card, with the slots, tiers and presets that group them. Making one refuses names that clash."""

    def __init__(
        self,
        cards: Iterable[Card],
        tiers: Iterable[Tier],
        presets: Mapping[str, str],
        slots: Iterable[str] = (),
        vacant: Mapping[str, str] | None = None,
    ) -> None:
        """`vacant` has the names, such as `admin` or `slot:admin`, that are accepted but hold nothing, with why."""
        self.vacant = dict(vacant or {})
        self.cards: dict[str, Card] = {}
        self.slots: dict[str, list[str]] = {slot: [] for slot in slots}
        self.tiers: dict[str, Tier] = {}
        self.presets = dict(presets)
        for tier in tiers:
            if tier.name in self.tiers or tier.name in self.presets:
                raise ExposureError(f"'{tier.name}' already names a tier or preset. Give yours another name.")
            self.tiers[tier.name] = tier
        self._members: dict[str, list[str]] = {name: [] for name in self.tiers}
        self.pending = any(tier.pending for tier in self.tiers.values())
        """Some server's tools are not known yet."""
        self.has_tag_tiers = any(tier.parts is not None for tier in self.tiers.values())
        """Some server's tags make tiers."""
        self.tags: dict[str, list[str]] = {tag_name(tag): [] for tier in self.tiers.values() for tag in tier.tags}
        for card in cards:
            self._add(card)
        self._position = {name: index for index, name in enumerate(self.cards)}
        self._check_names()
        self._tiers_of = {name: list(card.tiers) for name, card in self.cards.items()}
        for tier in self.tiers.values():
            if tier.patterns:
                self._fill(tier)

    def members(self, tier: str) -> list[str]:
        """The tier's tools, in catalog order."""
        return self._members.get(tier, [])

    def tiers_of(self, tool: str) -> list[str]:
        """Every tier that holds the tool, users' tiers last."""
        return self._tiers_of[tool]

    def in_order(self, tools: Iterable[str]) -> list[str]:
        return sorted(tools, key=self._position.__getitem__)

    def matching(self, glob: str, *, reach_restricted: bool = False) -> list[str]:
        """Tools whose name fits the glob. Unless asked, only its exact name reaches a restricted tool."""
        if glob in self.cards:
            return [glob]
        fits = re.compile(translate(glob), re.IGNORECASE).match
        return [
            name
            for name, card in self.cards.items()
            if fits(name) and (reach_restricted or not card.restricted or name.lower() == glob.lower())
        ]

    def tagged(self, tag: str, *, reach_restricted: bool = False) -> list[str]:
        """Tools that have the tag, however it is spelt. Unless asked, it skips restricted tools, as a glob does."""
        return [
            name for name in self.tags.get(tag_name(tag), ()) if reach_restricted or not self.cards[name].restricted
        ]

    def _add(self, card: Card) -> None:
        if card.name in self.cards:
            first = self.cards[card.name].slot
            raise ExposureError(f"'{first}' and '{card.slot}' both have a tool '{card.name}'. Give one a prefix.")
        self.cards[card.name] = card
        self.slots.setdefault(card.slot, []).append(card.name)
        for tier in card.tiers:
            self._members[tier].append(card.name)
        for tag in sorted(set(map(tag_name, card.tags))):
            self.tags.setdefault(tag, []).append(card.name)

    def _check_names(self) -> None:
        for name in (*self.tiers, *self.presets):
            if name == ALL or not _GROUP_NAME.fullmatch(name):
                raise ExposureError(
                    f"'{name}' cannot name a tier or preset. Use up to 59 lower-case letters, digits, _ and -, "
                    f"and not '{ALL}'."
                )
        for name in self.tiers:
            reader = name + READ_SUFFIX
            # A dispatcher may share its name with one of its own members, and then serves it.
            taken = [tool for tool in (name, reader) if tool in self.cards and name not in self.cards[tool].tiers]
            if reader in self.tiers:
                taken.append(reader)
            if taken:
                raise ExposureError(f"Tier '{name}' needs the name '{taken[0]}', which is taken. Rename the tier.")

    def _fill(self, tier: Tier) -> None:
        found: set[str] = set()
        for pattern in tier.patterns:
            if pattern.startswith("tag:"):
                found.update(self.tagged(pattern.removeprefix("tag:")))
                continue
            if not pattern.startswith("slot:"):
                found.update(self.matching(pattern.removeprefix("tool:")))
                continue
            slot = pattern.removeprefix("slot:")
            if slot not in self.slots and pattern not in self.vacant:
                raise ExposureError(
                    f"Tier '{tier.name}' lists the unknown slot '{slot}'.{nearest(slot, self.slots)} "
                    f"Slots: {', '.join(self.slots)}."
                )
            found.update(self.slots.get(slot, ()))
        self._members[tier.name] = self.in_order(found)
        for name in found:
            self._tiers_of[name].append(tier.name)
