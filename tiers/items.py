"""The items of a selection: reading them, and the tools that each stands for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from tiers.catalog import ALL, Catalog
from tiers.errors import ExposureError, nearest
from tiers.tags import tag_name

Kind = Literal["all", "preset", "tier", "slot", "tag", "tool"]
FLAT_KINDS = ("slot", "tag", "tool")
"""They are written with their kind, and name tools and no tier, so those get no dispatcher."""


@dataclass(frozen=True)
class Item:
    """One entry of a selection: what it names, and whether it adds or removes that."""

    kind: Kind
    name: str
    removes: bool = False
    via: tuple[str, ...] = field(default=(), compare=False)
    """The presets that led here, outermost first."""

    def __str__(self) -> str:
        prefix = f"{self.kind}:" if self.kind in FLAT_KINDS else ""
        return f"{'-' * self.removes}{prefix}{self.name}"

    def explained(self) -> str:
        if not self.via:
            return f"'{self}'"
        return f"'{self}' (through preset {' > '.join(self.via)})"


def check_presets(catalog: Catalog) -> None:
    """Fail now on a preset with a cycle or an unknown name, whether or not it is in use."""
    for name in catalog.presets:
        list(expand(Item("preset", name), catalog))


def tools_of(item: Item, catalog: Catalog) -> set[str]:
    """To remove a preset or a user's tier is to remove each of its items, which reaches restricted tools too."""
    match item.kind:
        case "all":
            return set(catalog.cards)
        case "tier":
            tier = catalog.tiers.get(item.name)
            if item.removes and tier and tier.patterns:
                return _removed_with(map(pattern_item, tier.patterns), catalog)
            return set(catalog.members(item.name))
        case "slot":
            return set(catalog.slots.get(item.name, ()))
        case "tag":
            return set(catalog.tagged(item.name, reach_restricted=item.removes))
        case "tool":
            return set(catalog.matching(item.name, reach_restricted=item.removes))
        case "preset":
            added: set[str] = set()
            removed: set[str] = set()
            for leaf in expand(replace(item, removes=False), catalog):
                if leaf.removes:
                    removed |= tools_of(leaf, catalog)
                elif item.removes:
                    added |= _removed_with([leaf], catalog)
                else:
                    added |= tools_of(leaf, catalog)
            return added - removed


def _removed_with(items: Iterable[Item], catalog: Catalog) -> set[str]:
    """The tools that would go if each item were written after a minus."""
    removals = [replace(item, removes=True) for item in items]
    removals += [renamed for item in removals for renamed in _renamed_tiers(item, catalog)]
    return {name for item in removals for name in tools_of(item, catalog)}


def pattern_item(pattern: str) -> Item:
    """What one of the patterns of a user's tier stands for."""
    if pattern.startswith("slot:"):
        return Item("slot", pattern.removeprefix("slot:"))
    if pattern.startswith("tag:"):
        return Item("tag", pattern.removeprefix("tag:"))
    return Item("tool", pattern.removeprefix("tool:"))


def expand(item: Item, catalog: Catalog) -> Iterator[Item]:
    """The item, with a preset replaced by what it holds."""
    if item.kind == "preset" and item.name in item.via:
        cycle = (*item.via[item.via.index(item.name) :], item.name)
        raise ExposureError(f"Presets form a cycle: {' -> '.join(cycle)}. Take one of them out of the other.")
    if item.kind != "preset":
        yield item
        return
    try:
        inner = read_items(catalog.presets[item.name], catalog, True, [])
    except ExposureError as error:
        raise ExposureError(f"Preset '{item.name}': {error.problem}", error.hint) from None
    leaves: list[Item] = []
    for part in inner:
        leaves += expand(replace(part, via=(*item.via, item.name)), catalog)
    if item.removes:
        # A removed preset stays whole, so that its own removals are not read as more things to remove.
        yield item
    else:
        yield from leaves


def read_items(text: str, catalog: Catalog, strict: bool, warnings: list[str]) -> list[Item]:
    items = []
    for word in map(str.strip, text.split(",")):
        if not word:
            continue
        removes = word.startswith("-")
        given = ":".join(part.strip() for part in word.removeprefix("-").split(":", 1))
        item = _lookup(given, removes, catalog)
        if item is None:
            problem = f"Unknown name '{given}'."
            hint = name_hint(given, catalog)
            if strict or removes:
                raise ExposureError(problem, f"{hint} Valid names: {', '.join(_valid_names(catalog))}, tool:GLOB.")
            warnings.append(f"{problem}{hint} It is ignored.")
        elif strict and str(item).removeprefix("-") != given:
            raise ExposureError(f"Names are lower case: write '{item}', not '{word}'.")
        else:
            items.append(item)
            items += _renamed_tiers(item, catalog)
    return items


def _renamed_tiers(item: Item, catalog: Catalog) -> list[Item]:
    """A tag whose name was taken has its tier under another. Removing the name removes that tier too."""
    if not item.removes or item.kind not in ("tier", "preset"):
        return []
    return [Item("tier", name, True) for name, tier in catalog.tiers.items() if tier.tag == item.name]


def _lookup(given: str, removes: bool, catalog: Catalog) -> Item | None:
    name = given.lower()
    if name.startswith("tool:") and name != "tool:":
        return Item("tool", given[len("tool:") :], removes)
    if name.startswith("tag:") and name != "tag:":
        return Item("tag", given[len("tag:") :], removes)
    slot = name.removeprefix("slot:")
    if name.startswith("slot:") and (slot in catalog.slots or name in catalog.vacant):
        return Item("slot", slot, removes)
    if name == ALL:
        return Item("all", name, removes)
    if name in catalog.presets:
        return Item("preset", name, removes)
    if name in catalog.tiers or name in catalog.vacant:
        return Item("tier", name, removes)
    if name == tag_name(name) and catalog.has_tag_tiers:
        return Item("tier", name, removes)  # a tag may make it, now or later
    return None


def name_hint(given: str, catalog: Catalog) -> str:
    if given in catalog.cards:
        return f" Did you mean 'tool:{given}'?"
    if tag_name(given) in catalog.tags:
        return f" Did you mean 'tag:{tag_name(given)}'?"
    return nearest(given, _valid_names(catalog))


def _valid_names(catalog: Catalog) -> list[str]:
    return [*catalog.tiers, *catalog.presets, ALL, *(f"slot:{slot}" for slot in catalog.slots)]
