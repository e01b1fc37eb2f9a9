"""Who sees what: tool cards, tiers and presets, the grammar and the resolver. Pure, with no I/O."""

from tiers.cards import Binding, Card, Effect
from tiers.catalog import ALL, PRIMITIVES, Catalog, Tier
from tiers.errors import ExposureError, closest, nearest
from tiers.grammar import Selection, parse
from tiers.items import Item, check_presets
from tiers.resolver import Exposure, Loaded, Meta, Resolution, Viewer, resolve
from tiers.surface import Detail, Dispatcher, Placement, Rule, Surface, Verdict
from tiers.tags import tag_name

__all__ = [
    "ALL",
    "PRIMITIVES",
    "Binding",
    "Card",
    "Catalog",
    "Detail",
    "Dispatcher",
    "Effect",
    "Exposure",
    "ExposureError",
    "Item",
    "Loaded",
    "Meta",
    "Placement",
    "Resolution",
    "Rule",
    "Selection",
    "Surface",
    "Tier",
    "Verdict",
    "Viewer",
    "check_presets",
    "closest",
    "nearest",
    "parse",
    "resolve",
    "tag_name",
]
