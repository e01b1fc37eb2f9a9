"""The four tools of a profile, through which an agent finds and uses what is not loaded."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

from mcp_server.config import Config
from mcp_server.errors import METHOD_NOT_FOUND, RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.inventory import Inventory
from mcp_server.gateway.listed_names import call_it_directly, denial
from mcp_server.gateway.listing import manifest
from mcp_server.gateway.listing.entries import tool_entry
from mcp_server.gateway.listing.instructions import families_line, families_of, server_instructions
from mcp_server.gateway.routes.base import Forward, Route, checked_arguments, parameter
from mcp_server.gateway.routes.dispatcher import PAGE, empty_args_advice, how_to_call, signatures, summary_of, unpack
from mcp_server.gateway.schema import usage
from mcp_server.messages import Json, answer
from slots.declare import PREFIX
from slots.errors import ArgumentError, LimitError, ToolError
from slots.parameters import Positive, Text, schema_of
from tiers import PRIMITIVES, Card, Effect, Loaded, Surface, nearest

CAPABILITIES, LOAD_FAMILY, SMART_LOAD, CALL = "capabilities", "load_family", "smart_load", "call"
SLOT = "discovery"


_TOOLS = {
    CAPABILITIES: (
        "Show which tools and families exist, and which are loaded. With family, that family's tools.",
        [
            parameter("accept", Literal["v3", "v2", "v1"], "v3"),
            parameter("family", str, ""),
            parameter("include_schema", bool, False),
        ],
    ),
    LOAD_FAMILY: ("Load a family of tools and get their signatures.", [parameter("family", Text)]),
    SMART_LOAD: (
        "Find and load tools for a need stated in plain words. Use it whenever no listed tool fits.",
        [parameter("intent", Text), parameter("limit", Positive, 5)],
    ),
    CALL: (
        "Call any available tool by name, loaded or not.",
        [parameter("tool", Text), parameter("args", dict[str, Any] | None, None)],
    ),
}


def prefix_of(config: Config) -> str:
    return PREFIX if config.settings.memory else "ariel_"


class DiscoveryRoute(Route):
    """Answers the tools that find and load, and forwards what the calling tool is given."""

    def cards(self, config: Config) -> Iterable[Card]:
        prefix = prefix_of(config)
        for name, (description, parameters) in _TOOLS.items():
            schema = schema_of(parameters, config.options)
            yield Card(prefix + name, description, schema, SLOT, (), Effect.READ, prefix=prefix)

    def entries(self, inventory: Inventory, surface: Surface) -> Iterable[Json]:
        """The calling tool is as harmful as the worst that it can reach."""
        if not surface.discovery:
            return
        pending = any(surface.catalog.tiers[family].pending for family in surface.families) and not surface.read_only
        effects = (card.effect for card in surface.permitted.values())
        worst = Effect.DESTRUCTIVE if pending else max(effects, default=Effect.READ)
        for card in inventory.own_cards.values():
            if card.slot != SLOT:
                continue
            if card.short_name == SMART_LOAD:
                yield tool_entry(replace(card, description=card.description + families_line(surface)))
            elif card.short_name == CALL:
                yield tool_entry(replace(card, effect=worst))
            else:
                yield tool_entry(card)

    def claims(self, call: Call) -> bool:
        return call.surface.discovery and _own_card(call.name, call) is not None

    def advice(self, arguments: Json) -> str:
        return empty_args_advice(arguments)

    async def follow(self, call: Call) -> Json | Forward:
        call.target = call.name
        card = call.card = call.inventory.own_cards[call.name]
        arguments = call.arguments
        if card.short_name == CALL:
            target, arguments = unpack(arguments, "tool", call.host.config.settings.max_depth)
            inner = _own_card(target, call)
            if inner is None or inner is card:
                await call.find_unknown_tool(target)
                return Forward(_permitted(target, call).name, arguments)
            card = inner
        return answer(await _answer(card, arguments, call))


def not_loaded(tool: str, call: Call) -> RpcError:
    family = call.surface.family_of(tool)
    prefix = prefix_of(call.host.config)
    return RpcError(
        METHOD_NOT_FOUND,
        f"'{tool}' is in family '{family}', which is not loaded. Load it with "
        f'{prefix}{LOAD_FAMILY}(family="{family}"), or call {prefix}{CALL}(tool="{tool}", args={{...}}).',
        {"tool": tool, "family": family},
    )


def suggest(inventory: Inventory, surface: Surface, intent: str, limit: int) -> list[Json]:
    """Tools for an intent, each with the call that reaches it in this surface. It blocks."""
    names: Iterable[str] = surface.permitted
    if intent.strip():
        names = inventory.tool_index.search(intent, limit, surface.permitted).names
    suggestions = []
    for name in names:
        card = surface.permitted[name]
        arguments = usage.example(card.schema)
        call = how_to_call(card, surface, arguments)
        if not surface.is_loaded(card.name):
            call = {"tool": prefix_of(inventory.config) + CALL, "arguments": {"tool": card.name, "args": arguments}}
        suggestions.append({"tool": call["tool"], "reason": summary_of(card), "example": call["arguments"]})
    return suggestions


def _own_card(name: str, call: Call) -> Card | None:
    card = call.inventory.own_cards.get(name)
    return card if card and card.slot == SLOT else None


async def _answer(card: Card, arguments: Json, call: Call) -> Json:
    await call.wait_for_catalogs()
    tool = card.short_name
    given = checked_arguments(call, card.name, arguments, _TOOLS[tool][1], {})
    if given.get("family") in call.surface.families:
        await call.wait_for_tier(given["family"])
    if tool == LOAD_FAMILY:
        return await _load_family(given["family"], call)
    if tool == SMART_LOAD:
        return await _smart_load(given["intent"], given["limit"], call)
    family = None
    if given["family"].strip():
        family = _family(given["family"], call.surface)
    view = manifest.Manifest(call.surface, prefix_of(call.host.config), len(_TOOLS), call.inventory.health)
    return view.render(given["accept"], family, given["include_schema"])


def _permitted(name: str, call: Call) -> Card:
    surface = call.surface
    if name in surface.permitted:
        return surface.permitted[name]
    shortened = [card for card in surface.permitted.values() if card.short_name == name]
    if len(shortened) == 1:
        return shortened[0]
    if name in surface.dispatchers or name in call.inventory.own_cards:
        raise ToolError(call_it_directly(name))
    call.note_missing(name)
    denied = denial(name, call)
    if denied:
        raise ToolError(f"Tool '{name[:80]}' {denied}")
    hint = nearest(name, [card.name for card in shortened] or surface.permitted)
    search = prefix_of(call.host.config) + SMART_LOAD
    raise ToolError(f"No tool '{name[:80]}' is available.{hint} {search} finds tools by need.")


def _family(given: str, surface: Surface) -> str:
    name = given.strip().lower()
    families = families_of(surface)
    if name not in families:
        known = f"Families: {', '.join(families)}."
        raise ArgumentError(f"No family '{given[:80]}' is available.{nearest(name, families)} {known}")
    return name


async def _load_family(given: str, call: Call) -> Json:
    surface = call.surface
    family = _family(given, surface)
    cards = surface.family_members(family)
    if family != PRIMITIVES and not all(surface.is_loaded(card.name) for card in cards):
        await _load(call, Loaded(tiers=frozenset([family])))
    loaded = {"family": family, "tools": signatures(cards[:PAGE]), "next": _how_to_go_on(call)}
    instructions = server_instructions(family, surface)
    if instructions:
        loaded["instructions"] = instructions
    if len(cards) > PAGE:
        search = prefix_of(call.host.config) + SMART_LOAD
        loaded["more"] = {"names": [card.name for card in cards[PAGE:]], "signatures": search}
    return loaded


async def _smart_load(intent: str, limit: int, call: Call) -> Json:
    surface = call.surface
    inventory = call.inventory
    config = call.host.config
    if limit > config.settings.max_limit:
        raise LimitError("`limit`", config.settings.max_limit, "max_limit")
    hits = await asyncio.to_thread(lambda: inventory.tool_index.search(intent, limit, surface.permitted))
    kept = call.caller.session.loaded.tools if call.caller.session else ()
    wanted = [name for name in hits.names if name in kept or not surface.is_loaded(name)]
    await _load(call, Loaded(tools=frozenset(wanted)), wanted)
    cards = [surface.permitted[name] for name in hits.names]
    tools = [{"name": card.name, "description": card.description, "inputSchema": card.schema} for card in cards]
    advice = _how_to_go_on(call)
    if not tools:
        advice = f"Nothing fits. Try other words, or see the families in {prefix_of(config)}{CAPABILITIES}."
    return {"tools": tools, "method": hits.method, "next": advice}


async def _load(call: Call, more: Loaded, best_first: Sequence[str] = ()) -> None:
    """Only a session can load: without one, the list may not depend on earlier calls."""
    session = call.caller.session
    if session:
        before = session.loaded
        session.load(more, best_first, call.host.config.settings.max_loaded)
        if session.loaded != before:
            await session.tools_changed()


def _how_to_go_on(call: Call) -> str:
    through = f"{prefix_of(call.host.config)}{CALL}(tool=NAME, args={{...}})"
    if call.caller.session:
        return f"Call them by name if you now see them listed, else with {through}."
    return f"Call them with {through}."
