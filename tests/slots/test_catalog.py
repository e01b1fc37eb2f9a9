import pytest

from mcp_server.gateway.listing.tokens import listing_tokens
from slots.catalog import SLOTS, declared_tools


def test_every_tool_has_one_slot_a_tier_and_a_description(start):
    catalog = start().gateway.inventory.catalog
    assert [len(catalog.slots[slot]) for slot in SLOTS] == [7, 5, 4, 4, 3, 4, 9, 10, 9, 4, 7]
    assert len(catalog.cards) == len(declared_tools()) == 66
    assert all(card.tiers and len(card.description) > 20 for card in catalog.cards.values())


def test_every_action_has_an_effect(start):
    for card in start().gateway.inventory.catalog.cards.values():
        choices = card.schema["properties"].get(card.selector or "action", {}).get("enum", [])
        assert set(card.actions) == set(choices), card.name


def test_no_admin_tool_is_reachable_from_agent(start):
    for settings in ({"expose": "agent,tool:*"}, {"profile": "agent"}):
        ariel = start(**settings)
        assert [card for card in ariel.gateway.surface(ariel.caller).permitted.values() if card.slot == "admin"] == []


@pytest.mark.parametrize(
    ("expose", "flat", "meta"),
    [
        ("core", 7, 7),
        ("graph", 11, 11),
        ("power", 28, 9),
        ("agent", 59, 12),
        ("operator", 66, 13),
        ("full", 66, 13),
        ("primitives,context,insight,write,wiki,brief,review", 59, 12),
    ],
)
def test_preset_sizes(start, expose, flat, meta):
    assert [len(start(expose=expose, meta=mode).tools()) for mode in ("0", "1")] == [flat, meta]
    assert start(expose=expose).gateway.warnings == []


@pytest.mark.parametrize(
    ("settings", "budget"),
    [
        ({}, 950),
        ({"expose": "agent"}, 6600),
        ({"expose": "all", "meta": "1"}, 2200),
        ({"profile": "core", "memory": False}, 500),
    ],
)
def test_token_budgets(start, settings, budget):
    assert listing_tokens(start(**settings).tools()) <= budget
