"""The built-in slots, tiers and presets."""

from importlib import import_module

from slots.declare import RESTRICTED_TIER, Declared
from tiers import PRIMITIVES, Tier

SLOTS = ("core", "recall", "context", "episodes", "sessions", "graph", "wiki", "insight", "write", "review", "admin")
LEGACY_NAME = "brief"
"""Accepted as a slot and as a tier, and empty: `daily_brief` arrives with `review`."""

TIERS = (
    Tier(PRIMITIVES, "Everyday memory"),
    Tier("context", "Build prompt context"),
    Tier("insight", "Search and inspect memory"),
    Tier("write", "Store memories"),
    Tier("wiki", "Markdown pages"),
    Tier(LEGACY_NAME, placeholder=True),
    Tier("review", "Review memory writes"),
    Tier(RESTRICTED_TIER, "Operate the store", restricted=True),
)

UPSTREAMS = "upstreams"
PRESETS = {
    "core": PRIMITIVES,
    "graph": "slot:graph",
    "power": "insight,review",
    "agent": f"context,insight,write,wiki,review,{UPSTREAMS}",
    "operator": f"agent,{RESTRICTED_TIER}",
    "full": "all",
    UPSTREAMS: "",
}
PRESETS_WITHOUT_MEMORY = {"core": PRIMITIVES, "agent": UPSTREAMS, "operator": UPSTREAMS, "full": "all"}
"""Each holds until a server, tier or preset takes its name."""


def declared_tools() -> list[Declared]:
    """Every built-in tool, in catalog order."""
    declared = []
    for slot in SLOTS:
        module = import_module(f"slots.{slot}")
        declared += [value for value in vars(module).values() if isinstance(value, Declared)]
    return declared
