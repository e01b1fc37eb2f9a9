"""The selection grammar: a comma list of tiers, presets, `slot:NAME`, `tag:NAME`, `tool:GLOB`, `all` and `-ITEM`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from tiers.absence import absent_parts, is_awaited, mistyped_globs, why_absent, withheld_for
from tiers.catalog import PRIMITIVES, Catalog
from tiers.errors import ExposureError, nearest
from tiers.items import Item, expand, read_items, tools_of

_KIND_ORDER = ("all", "preset", "tier", "slot", "tag", "tool")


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
    errors: tuple[ExposureError, ...]
    """Why it must not be served. They can arise while it is, as tools come and go, so parsing does not raise them."""
    withheld: Mapping[str, Item]
    """The tools that a removal may have been meant for, when it names something that is not there."""

    @property
    def label(self) -> str:
        named = [str(item) for item in self.written if item != Item("tier", PRIMITIVES)]
        return ",".join(named) or PRIMITIVES

    def check(self) -> None:
        """Raises ExposureError."""
        if self.errors:
            raise self.errors[0]


def parse(text: str, catalog: Catalog, *, strict: bool = False) -> Selection:
    """Read a selection. Lenient reading forgives case and unknown additions; an unknown removal never passes."""
    found = _Findings(catalog)
    written = _in_fixed_order(read_items(text, catalog, strict, found.warnings), catalog)
    items = list(dict.fromkeys(leaf for item in written for leaf in expand(item, catalog)))
    for item in items:
        if item.removes:
            found.check_removal(item)
        else:
            found.check_addition(item, strict)
    return Selection(
        written=tuple(written),
        additions=tuple(item for item in items if not item.removes),
        removals=tuple(item for item in items if item.removes),
        warnings=(*found.warnings, *found.unmatched),
        unmatched=tuple(found.unmatched),
        errors=tuple(found.errors),
        withheld=found.withheld,
    )


def tiers_of(item: Item, catalog: Catalog) -> set[str]:
    """The tiers that an item names whole. `all` leaves users' tiers out: they only regroup the others."""
    if item.kind == "all":
        return {name for name, tier in catalog.tiers.items() if not tier.patterns}
    if item.kind == "preset":
        leaves = expand(replace(item, removes=False), catalog)
        return {name for leaf in leaves if not leaf.removes for name in tiers_of(leaf, catalog)}
    if item.kind == "tier":
        return {item.name}
    return set()


class _Findings:
    """What is wrong with the items of one selection."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.warnings: list[str] = []
        self.unmatched: list[str] = []
        self.errors: list[ExposureError] = []
        self.withheld: dict[str, Item] = {}

    def check_addition(self, item: Item, strict: bool) -> None:
        catalog = self.catalog
        if item.kind in ("tool", "tag"):
            self._check_match(item)
            return
        names = catalog.slots if item.kind == "slot" else catalog.tiers
        if item.kind == "all" or item.name in names or is_awaited(item, catalog):
            return
        problem = ExposureError(f"{item.explained()} adds nothing.", f" {why_absent(item, catalog)}")
        if str(item) in catalog.vacant:
            if not item.via:  # a preset may serve with and without memory
                self.warnings.append(str(problem))
        elif strict or item.via:
            self.errors.append(problem)
        else:
            self.warnings.append(str(problem))

    def check_removal(self, item: Item) -> None:
        catalog = self.catalog
        absent = absent_parts(item, catalog)
        for part in absent:
            withheld = withheld_for(part, catalog)
            self.withheld |= dict.fromkeys(withheld, item)
            if not is_awaited(part, catalog):
                problem = f"{item.explained()} finds nothing to remove."
                self.errors.append(ExposureError(problem, f" {why_absent(part, catalog)}"))
            elif withheld or any(card.original_name for card in catalog.cards.values()):
                meanwhile = " Until then, those that it may be meant for are withheld." if withheld else ""
                self.warnings.append(
                    f"{item.explained()} finds nothing to remove, but a server has yet to list its tools.{meanwhile}"
                )
        mistyped = mistyped_globs(item, catalog)
        # `unmatched` is not shown while a server has yet to list its tools, but a withheld tool must be.
        notes = self.warnings if catalog.pending else self.unmatched
        for glob, meant in mistyped.items():
            self.withheld |= dict.fromkeys(meant, item)
            notes.append(f"'-tool:{glob}' matches no tool, and is taken to mean {', '.join(meant)}. Correct it.")
        if absent or mistyped:
            return
        if item.kind == "tool":
            self._check_match(item)
        tools = tools_of(item, catalog)
        fixed = {name for name in catalog.members(PRIMITIVES) if not catalog.cards[name].original_name}
        if tools and tools <= fixed:
            self.warnings.append(f"'{item}' does nothing: primitives cannot be removed.")

    def _check_match(self, item: Item) -> None:
        if not tools_of(item, self.catalog):
            choices = self.catalog.tags if item.kind == "tag" else self.catalog.cards
            self.unmatched.append(f"'{item}' matches no tool.{nearest(item.name, choices.keys() - {item.name})}")


def _in_fixed_order(items: list[Item], catalog: Catalog) -> list[Item]:
    rank = {name: index for index, name in enumerate(catalog.tiers)}
    return sorted(
        set(items), key=lambda item: (item.removes, _KIND_ORDER.index(item.kind), rank.get(item.name, 0), item.name)
    )
