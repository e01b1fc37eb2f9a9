"""The selection grammar: a comma list of tiers, presets, `slot:NAME`, `tag:NAME`, `tool:GLOB`, `all` and `-ITEM`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from tiers.catalog import ALL, PRIMITIVES, Catalog
from tiers.errors import ExposureError, nearest
from tiers.tags import tag_name

Kind = Literal["all", "preset", "tier", "slot", "tag", "tool"]
_KIND_ORDER = ("all", "preset", "tier", "slot", "tag", "tool")
_STALE_TAGS = "Correct it or take it out. `ariel doctor --expose all` reads the servers' tags again."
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


@dataclass(frozen=True)
class Selection:
    """A parsed selection: what it adds, what it removes, and what was doubtful in it."""

    written: tuple[Item, ...]
    """The items as given, without repeats and in a fixed order."""
    additions: tuple[Item, ...]
    """What it adds, presets expanded."""
    removals: tuple[Item, ...]
    warnings: tuple[str, ...]
    unmatched: tuple[str, ...]
    """Those of the warnings that are about a glob or tag with no tool, which a server may yet bring."""
    void: tuple[Item, ...]
    """The removals that name what is not there. What they were meant to remove is unknown."""
    errors: tuple[str, ...]
    """Why it must not be served. They can arise while it is, as tags come and go, so parsing does not raise them."""

    def check(self) -> None:
        """Raises ExposureError."""
        if self.errors:
            raise ExposureError(self.errors[0])

    @property
    def label(self) -> str:
        named = [str(item) for item in self.written if item != Item("tier", PRIMITIVES)]
        return ",".join(named) or PRIMITIVES


def parse(text: str, catalog: Catalog, *, strict: bool = False) -> Selection:
    """Read a selection. Lenient reading forgives case and unknown additions; an unknown removal never passes."""
    warnings: list[str] = []
    unmatched, void, errors = [], [], []
    written = _in_fixed_order(_read(text, catalog, strict, warnings), catalog)
    items = list(dict.fromkeys(leaf for item in written for leaf in _expand(item, catalog)))
    for item in items:
        absent = _absent_parts(item, catalog)
        if item.removes and absent:
            void.append(item)
            known = [part for part in absent if not _is_awaited(part, catalog)]
            errors += [f"{item.explained()} removes nothing. {_why_absent(part, catalog)}" for part in known]
        elif item in absent and item.kind == "tier" and not _is_vacant(item, catalog):
            if not _is_awaited(item, catalog):
                (errors if strict or item.via else warnings).append(_why_absent(item, catalog))
        elif item.kind == "tag" and absent:
            unmatched.append(_why_absent(item, catalog))
            warnings.append(unmatched[-1])
        elif item.kind == "tool" and not tools_of(item, catalog):
            unmatched.append(f"'{item}' matches no tool.{nearest(item.name, catalog.cards)}")
            warnings.append(unmatched[-1])
        elif item.removes and _names_only_primitives(item, catalog):
            warnings.append(f"'{item}' does nothing: primitives cannot be removed.")
    return Selection(
        written=tuple(written),
        additions=tuple(item for item in items if not item.removes),
        removals=tuple(item for item in items if item.removes),
        warnings=tuple(warnings),
        unmatched=tuple(unmatched),
        void=tuple(void),
        errors=tuple(errors),
    )


def check_presets(catalog: Catalog) -> None:
    """Fail now on a preset with a cycle or an unknown name, whether or not it is in use."""
    for name in catalog.presets:
        list(_expand(Item("preset", name), catalog))


def tools_of(item: Item, catalog: Catalog) -> set[str]:
    match item.kind:
        case "all":
            return set(catalog.cards)
        case "tier":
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
            for leaf in _expand(replace(item, removes=False), catalog):
                if leaf.removes:
                    removed |= tools_of(leaf, catalog)
                else:
                    added |= tools_of(leaf, catalog)
            return added - removed


def tiers_of(item: Item, catalog: Catalog) -> set[str]:
    """The tiers that an item names whole. `all` leaves users' tiers out: they only regroup the others."""
    if item.kind == "all":
        return {name for name, tier in catalog.tiers.items() if not tier.patterns}
    if item.kind == "preset":
        leaves = _expand(replace(item, removes=False), catalog)
        return {name for leaf in leaves if not leaf.removes for name in tiers_of(leaf, catalog)}
    if item.kind == "tier":
        return {item.name}
    return set()


def _absent_parts(item: Item, catalog: Catalog) -> list[Item]:
    """What the item names that is not there: itself, or parts of the preset or user's tier that it is."""
    item = replace(item, removes=False)
    if item.kind == "preset":
        parts = [leaf for leaf in _expand(item, catalog) if not leaf.removes]
    elif item.kind == "tier" and item.name in catalog.tiers and catalog.tiers[item.name].patterns:
        parts = [pattern_item(pattern) for pattern in catalog.tiers[item.name].patterns]
    else:
        no_tag = item.kind == "tag" and tag_name(item.name) not in catalog.tags
        no_tier = item.kind == "tier" and item.name not in catalog.tiers
        return [item] if no_tag or no_tier or _is_vacant(item, catalog) else []
    found = [_absent_parts(part, catalog) for part in parts]
    absent = [leaf for leaves in found for leaf in leaves]
    if all(found):
        return absent
    return [leaf for leaf in absent if not _is_vacant(leaf, catalog)]


def pattern_item(pattern: str) -> Item:
    """What one of the patterns of a user's tier stands for."""
    if pattern.startswith("slot:"):
        return Item("slot", pattern.removeprefix("slot:"))
    if pattern.startswith("tag:"):
        return Item("tag", pattern.removeprefix("tag:"))
    return Item("tool", pattern.removeprefix("tool:"))


def _is_vacant(item: Item, catalog: Catalog) -> bool:
    return str(item) in catalog.vacant


def _is_awaited(item: Item, catalog: Catalog) -> bool:
    """A server whose tools are not known yet may bring it."""
    if item.kind == "tag":
        return catalog.pending
    is_free = item.kind == "tier" and item.name not in catalog.tiers
    return is_free and any(tier.pending and tier.parts is not None for tier in catalog.tiers.values())


def _why_absent(item: Item, catalog: Catalog) -> str:
    if _is_vacant(item, catalog):
        return catalog.vacant[str(item)]
    if item.kind == "tag":
        hint = nearest(tag_name(item.name), catalog.tags)
        return f"No tool has the tag '{item.name}'.{hint} {_STALE_TAGS}"
    return f"Unknown name '{item.name}'.{_hint(item.name, catalog)} {_STALE_TAGS}"


def _names_only_primitives(item: Item, catalog: Catalog) -> bool:
    tools = tools_of(item, catalog)
    return bool(tools) and tools <= set(catalog.members(PRIMITIVES))


def _expand(item: Item, catalog: Catalog) -> Iterator[Item]:
    if item.kind == "preset" and item.name in item.via:
        cycle = (*item.via[item.via.index(item.name) :], item.name)
        raise ExposureError(f"Presets form a cycle: {' -> '.join(cycle)}. Take one of them out of the other.")
    if item.kind != "preset":
        yield item
        return
    try:
        inner = _read(catalog.presets[item.name], catalog, True, [])
    except ExposureError as error:
        raise ExposureError(f"Preset '{item.name}': {error.problem}", error.hint) from None
    leaves: list[Item] = []
    for part in inner:
        leaves += _expand(replace(part, via=(*item.via, item.name)), catalog)
    if item.removes:
        # A removed preset stays whole, so that its own removals are not read as more things to remove.
        yield item
    else:
        yield from leaves


def _read(text: str, catalog: Catalog, strict: bool, warnings: list[str]) -> list[Item]:
    items = []
    for word in map(str.strip, text.split(",")):
        if not word:
            continue
        removes = word.startswith("-")
        given = ":".join(part.strip() for part in word.removeprefix("-").split(":", 1))
        item = _lookup(given, removes, catalog)
        if item is None:
            problem = f"Unknown name '{given}'."
            hint = _hint(given, catalog)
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
    if not item.removes or item.kind not in ("tier", "preset") or _is_vacant(replace(item, removes=False), catalog):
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
    if name == tag_name(name) and any(tier.parts is not None for tier in catalog.tiers.values()):
        return Item("tier", name, removes)  # a tag may make it, now or later
    return None


def _hint(given: str, catalog: Catalog) -> str:
    if given in catalog.cards:
        return f" Did you mean 'tool:{given}'?"
    if tag_name(given) in catalog.tags and tag_name(given) not in catalog.tiers:
        return f" Did you mean 'tag:{given}'?"
    return nearest(given, _valid_names(catalog))


def _valid_names(catalog: Catalog) -> list[str]:
    return [*catalog.tiers, *catalog.presets, ALL, *(f"slot:{slot}" for slot in catalog.slots)]


def _in_fixed_order(items: list[Item], catalog: Catalog) -> list[Item]:
    rank = {name: index for index, name in enumerate(catalog.tiers)}
    return sorted(
        set(items), key=lambda item: (item.removes, _KIND_ORDER.index(item.kind), rank.get(item.name, 0), item.name)
    )
