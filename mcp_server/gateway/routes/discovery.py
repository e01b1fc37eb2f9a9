"""The four tools of a profile, through which an agent finds and uses what is not loaded."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from inspect import Parameter
from typing import Any, Literal

from pydantic import BaseModel

from mcp_server.errors import METHOD_NOT_FOUND, RpcError
from mcp_server.gateway import manifest, schemas
from mcp_server.gateway.calls import Caller, Forward
from mcp_server.gateway.listing import tool_entry
from mcp_server.gateway.routes.dispatcher import PAGE, how_to_call, signatures, summary_of, unpack
from mcp_server.messages import Json
from slots.errors import ArgumentError, LimitError, ToolError
from slots.options import Options
from slots.parameters import Positive, Text, model_of, schema_of, validated
from slots.search.tools.index import ToolHits, ToolIndex
from tiers import PRIMITIVES, Card, Catalog, Effect, Loaded, Surface, nearest

CAPABILITIES, LOAD_FAMILY, SMART_LOAD, CALL = "capabilities", "load_family", "smart_load", "call"


def _parameter(name: str, annotation: Any, default: Any = Parameter.empty) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


_TOOLS = {
    CAPABILITIES: (
        "Show which tools and families exist, and which are loaded. With family, that family's tools.",
        [
            _parameter("accept", Literal["v3", "v2", "v1"], "v3"),
            _parameter("family", str, ""),
            _parameter("include_schema", bool, False),
        ],
    ),
    LOAD_FAMILY: ("Load a family of tools and get their signatures.", [_parameter("family", Text)]),
    SMART_LOAD: (
        "Find and load tools for a need stated in plain words. Use it whenever no listed tool fits.",
        [_parameter("intent", Text), _parameter("limit", Positive, 5)],
    ),
    CALL: (
        "Call any available tool by name, loaded or not.",
        [_parameter("tool", Text), _parameter("args", dict[str, Any] | None, None)],
    ),
}


class Discovery:
    """Discovery over one catalog."""

    def __init__(
        self, catalog: Catalog, prefix: str, options: Options, max_depth: int, health: Callable[[str], str | None]
    ) -> None:
        self.prefix = prefix
        self._catalog, self._options, self._max_depth, self._health = catalog, options, max_depth, health
        self.cards = {prefix + name: self._card(name) for name in _TOOLS}

    def entries(self, surface: Surface) -> list[Json]:
        """Their part of `tools/list`. The calling tool is as harmful as the worst that it can reach."""
        pending = any(self._catalog.tiers[family].pending for family in surface.families) and not surface.read_only
        effects = (card.effect for card in surface.permitted.values())
        worst = Effect.DESTRUCTIVE if pending else max(effects, default=Effect.READ)
        cards = (replace(card, effect=worst) if card.short_name == CALL else card for card in self.cards.values())
        return [tool_entry(card) for card in cards]

    async def route(self, name: str, arguments: Json, surface: Surface, caller: Caller) -> Json | Forward:
        tool = self.cards[name].short_name
        if tool == CALL:
            target, args = unpack(arguments, "tool", self._max_depth)
            if target in self.cards and target != name:
                return await self.route(target, args, surface, caller)
            return Forward(self._permitted(target, surface), args)
        given = validated(self._models[tool], {key: value for key, value in arguments.items() if key != "user_id"})
        if tool == LOAD_FAMILY:
            return await self._load_family(given["family"], surface, caller)
        if tool == SMART_LOAD:
            return await self._smart_load(given["intent"], given["limit"], surface, caller)
        family = self._family(given["family"], surface) if given["family"].strip() else None
        view = manifest.Manifest(surface, self.prefix, len(self.cards), self._health)
        return view.render(given["accept"], family, given["include_schema"])

    def not_loaded(self, tool: str, surface: Surface) -> RpcError:
        family = surface.family_of(tool)
        return RpcError(
            METHOD_NOT_FOUND,
            f"'{tool}' is in family '{family}', which is not loaded. Load it with "
            f'{self.prefix}{LOAD_FAMILY}(family="{family}"), or call {self.prefix}{CALL}(tool="{tool}", args={{...}}).',
            {"tool": tool, "family": family},
        )

    def suggest(self, surface: Surface, intent: str, limit: int) -> list[Json]:
        """Tools for an intent, each with the call that reaches it in this surface. It blocks."""
        names = self._search(intent, limit, surface).names if intent.strip() else list(surface.permitted)
        suggestions = []
        for card in (surface.permitted[name] for name in names):
            arguments = schemas.example(card.schema)
            call = how_to_call(card, surface, arguments)
            if not surface.is_loaded(card.name):
                call = {"tool": self.prefix + CALL, "arguments": {"tool": card.name, "args": arguments}}
            suggestions.append({"tool": call["tool"], "reason": summary_of(card), "example": call["arguments"]})
        return suggestions

    @cached_property
    def _index(self) -> ToolIndex:
        return ToolIndex(self._catalog.cards.values(), self._options)

    @cached_property
    def _models(self) -> dict[str, type[BaseModel]]:
        return {name: model_of(name, parameters) for name, (_, parameters) in _TOOLS.items()}

    def _search(self, intent: str, limit: int, surface: Surface) -> ToolHits:
        return self._index.search(intent, limit, surface.permitted)

    def _card(self, name: str) -> Card:
        description, parameters = _TOOLS[name]
        schema = schema_of(parameters, self._options)
        if name == CALL:
            schema["properties"]["args"]["additionalProperties"] = True
        return Card(self.prefix + name, description, schema, "discovery", (), Effect.READ, prefix=self.prefix)

    def _permitted(self, name: str, surface: Surface) -> Card:
        if name in surface.permitted:
            return surface.permitted[name]
        shortened = [card for card in surface.permitted.values() if card.short_name == name]
        if len(shortened) == 1:
            return shortened[0]
        hint = nearest(name, [card.name for card in shortened] or surface.permitted)
        raise ToolError(f"No tool '{name[:80]}' is available.{hint} {self.prefix}{SMART_LOAD} finds tools by need.")

    def _family(self, given: str, surface: Surface) -> str:
        name, families = given.strip().lower(), manifest.families_of(surface)
        if name not in families:
            known = f"Families: {', '.join(families)}."
            raise ArgumentError(f"No family '{given[:80]}' is available.{nearest(name, families)} {known}")
        return name

    async def _load_family(self, given: str, surface: Surface, caller: Caller) -> Json:
        family = self._family(given, surface)
        cards = surface.family_members(family)
        if family != PRIMITIVES and not all(surface.is_loaded(card.name) for card in cards):
            await self._load(caller, Loaded(tiers=frozenset([family])))
        loaded = {"family": family, "tools": signatures(cards[:PAGE]), "next": self._way_on(caller)}
        if len(cards) > PAGE:
            loaded["more"] = {"names": [card.name for card in cards[PAGE:]], "signatures": self.prefix + SMART_LOAD}
        return loaded

    async def _smart_load(self, intent: str, limit: int, surface: Surface, caller: Caller) -> Json:
        if limit > self._options.max_limit:
            raise LimitError("`limit`", self._options.max_limit, "max_limit")
        hits = await asyncio.to_thread(self._search, intent, limit, surface)
        if new := frozenset(name for name in hits.names if not surface.is_loaded(name)):
            await self._load(caller, Loaded(tools=new))
        cards = [surface.permitted[name] for name in hits.names]
        tools = [{"name": card.name, "description": card.description, "inputSchema": card.schema} for card in cards]
        nothing = f"Nothing fits. Try other words, or see the families in {self.prefix}{CAPABILITIES}."
        return {"tools": tools, "method": hits.method, "next": self._way_on(caller) if tools else nothing}

    async def _load(self, caller: Caller, more: Loaded) -> None:
        """Only a session can load: without one, the list may not depend on earlier calls."""
        if session := caller.session:
            session.loaded = Loaded(session.loaded.tiers | more.tiers, session.loaded.tools | more.tools)
            await session.tools_changed()

    def _way_on(self, caller: Caller) -> str:
        through = f"{self.prefix}{CALL}(tool=NAME, args={{...}})"
        return (
            f"Call them by name if you now see them listed, else with {through}."
            if caller.session
            else f"Call them with {through}."
        )
