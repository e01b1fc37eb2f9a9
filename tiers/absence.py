"""What a selection names that the catalog does not have. A removal of such a thing must not leave its target in."""

import re
from dataclasses import replace
from fnmatch import translate

from tiers.catalog import TAKEN_SUFFIX, Catalog
from tiers.errors import nearest
from tiers.items import Item, expand, name_hint, pattern_item
from tiers.tags import tag_name
from tiers.typos import names_meant

_IF_NEW = "If a server has gained it, `ariel doctor --expose all` reads their tools again."


def absent_parts(item: Item, catalog: Catalog) -> list[Item]:
    """The item itself if it is absent, or such parts of the preset or user's tier that it names."""
    item = replace(item, removes=False)
    parts = _parts_of(item, catalog)
    if parts is None:
        return [item] if _is_absent(item, catalog) else []
    found = [absent_parts(part, catalog) for part in parts]
    absent = [leaf for leaves in found for leaf in leaves]
    if all(found):
        return absent
    # A group may hold memory tools beside others, and be used with and without memory.
    return [leaf for leaf in absent if str(leaf) not in catalog.vacant]


def mistyped_globs(item: Item, catalog: Catalog) -> dict[str, list[str]]:
    """Each glob in the item that fits no tool but is one typo from some, with those tools."""
    parts = _parts_of(replace(item, removes=False), catalog)
    if parts is not None:
        return {glob: names for part in parts for glob, names in mistyped_globs(part, catalog).items()}
    is_deliberate = "[" in item.name  # the way to say that it is no typo
    if item.kind != "tool" or is_deliberate or _fits_a_tool(item.name, catalog):
        return {}
    meant = names_meant(item.name, catalog.cards)
    return {item.name: meant} if meant else {}


def is_awaited(part: Item, catalog: Catalog) -> bool:
    """A server whose tools are not known yet may bring it."""
    if part.kind in ("tag", "tool"):
        return catalog.pending
    is_free = part.kind == "tier" and part.name not in catalog.tiers
    return is_free and any(tier.pending and tier.parts is not None for tier in catalog.tiers.values())


def why_absent(part: Item, catalog: Catalog) -> str:
    if part.kind == "tool":
        return f"A glob is for a tool's whole name, such as 'tool:{_by_other_name(part.name, catalog)[0]}'."
    if part.kind == "tag":
        return f"No tool has the tag '{part.name}'.{nearest(tag_name(part.name), catalog.tags)} {_IF_NEW}"
    if str(part) not in catalog.vacant:
        return f"No tier or preset is called '{part.name}'.{name_hint(part.name, catalog)} {_IF_NEW}"
    cause = catalog.vacant[str(part)]
    if part.name in catalog.tags:
        return cause + name_hint(part.name, catalog)
    if part.kind == "tier" and catalog.has_tag_tiers:
        return f"{cause} No tool has the tag '{part.name}' either. {_IF_NEW}"
    return cause


def withheld_for(part: Item, catalog: Catalog) -> list[str]:
    """The tools that a removal of it may have been meant for."""
    if part.kind == "tool":
        return _by_other_name(part.name, catalog)
    if is_awaited(part, catalog):
        return [name for name, card in catalog.cards.items() if card.tags]
    return [name for name, card in catalog.cards.items() if card.original_name]  # a server may have lost its tags


def _parts_of(item: Item, catalog: Catalog) -> list[Item] | None:
    """What a preset or a user's tier adds. None for any other item."""
    if item.kind == "preset":
        return [leaf for leaf in expand(item, catalog) if not leaf.removes]
    tier = catalog.tiers.get(item.name)
    if item.kind == "tier" and tier and tier.patterns:
        return [pattern_item(pattern) for pattern in tier.patterns]
    return None


def _is_absent(item: Item, catalog: Catalog) -> bool:
    if item.kind == "tool":
        return _has_wrong_prefix(item.name, catalog)
    if item.kind == "tag":
        return tag_name(item.name) not in catalog.tags
    return str(item) in catalog.vacant or (item.kind == "tier" and item.name not in catalog.tiers)


def _has_wrong_prefix(glob: str, catalog: Catalog) -> bool:
    """Any other glob that fits nothing is for a tool that may come later."""
    return not _fits_a_tool(glob, catalog) and bool(_by_other_name(glob, catalog))


def _fits_a_tool(glob: str, catalog: Catalog) -> bool:
    """One in the catalog, or one that its server's entry leaves out."""
    if catalog.matching(glob, reach_restricted=True):
        return True
    fits = re.compile(translate(glob), re.IGNORECASE).match
    return any(fits(name) for tier in catalog.tiers.values() for name in tier.denied)


def _by_other_name(glob: str, catalog: Catalog) -> list[str]:
    """The tools that it fits without their prefix, or with the one that their server gets when its name is taken."""
    fits = re.compile(translate(glob), re.IGNORECASE).match
    return [
        name
        for name, card in catalog.cards.items()
        if fits(card.short_name) or fits(f"{card.slot}{TAKEN_SUFFIX}_{card.short_name}")
    ]
