"""A FastMCP server's own tools as a catalog whose tiers are their tags, and what one caller has of it."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

from fastmcp.tools.base import Tool, ToolResult
from fastmcp.utilities.versions import dedupe_with_versions
from pydantic_core import from_json

from mcp_server.api.components import ListedTool
from mcp_server.assembly import Resources
from mcp_server.config import Config
from mcp_server.config.entry import Entry
from mcp_server.gateway import Gateway
from mcp_server.gateway.call import Call
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.group_names import reserved_names
from mcp_server.gateway.sources import Snapshot, Source, ToolPolicy
from mcp_server.messages import Json, tags_of
from mcp_server.upstream.catalog.naming import free_tier, safe_tier
from mcp_server.upstream.catalog.sanitize import sanitize_tool
from mcp_server.upstream.catalog.tag_tiers import TagTiers
from mcp_server.upstream.tool import UpstreamTool, card_for, needs_task
from tiers import PRIMITIVES, Placement, Rule, Tier, Viewer, tag_name

logger = logging.getLogger(__name__)
Calling = Callable[[str], Callable[[Json], Awaitable[ToolResult]]]
"""Gives the function that calls the server under a name."""
_CATALOGS_KEPT = 16


class View:
    """What one caller has of a server's tools at one moment."""

    def __init__(self, gateway: Gateway, tools: dict[str, Tool], calling: Calling) -> None:
        """`tools` are those that the server shows this caller."""
        self._gateway, self.tools, self._calling = gateway, tools, calling
        self._judged_by = {name: _what_exposure_reads(tool) for name, tool in tools.items()}
        unseen = frozenset(gateway.inventory.tools.keys() - tools.keys())
        self._caller = Caller(Viewer(hosts_apps=True, unseen=unseen), remote=True)
        self._surface = gateway.surface(self._caller)

    @cached_property
    def dispatchers(self) -> dict[str, Tool]:
        surface = self._surface
        entries = {entry["name"]: entry for entry in self._gateway.listing(surface)}
        return {name: ListedTool.of(entries[name], surface, self._calling(name)) for name in surface.dispatchers}

    def lists_flat(self, name: str) -> bool:
        return name in self._surface.flat or name in self._surface.app_only

    def knows(self, name: str) -> bool:
        return name in self._judged_by or name in self._surface.dispatchers

    def hides(self, name: str) -> bool:
        """Whether the settings hide it. What the server keeps from this caller is for the server to refuse."""
        verdict = self._surface.verdicts.get(name)
        if verdict is None or verdict.placement is not Placement.HIDDEN:
            return False
        return verdict.rule not in (Rule.APP_ONLY, Rule.UNSEEN)

    def holds(self, tool: Tool) -> bool:
        return self._judged_by.get(tool.name) == _what_exposure_reads(tool)

    async def check(self, name: str, arguments: Json) -> Call:
        """Take a call along the call path, whose last step runs nothing here. Raises RpcError."""
        call = Call(self._gateway, name, arguments, self._caller)
        await self._gateway.enter(call)
        if call.card and not call.indirect and not call.ran:
            # Only its arguments are at fault. The server judges them, since pydantic takes more than its schemas say.
            call.arguments, call.ran = arguments, True
        return call


class TaggedTools:
    """Makes views. Callers share a gateway as long as the server describes its tools to them alike."""

    def __init__(self, server: str, config: Config, calling: Calling) -> None:
        self._server, self._config, self._calling = server, config, calling
        self.all_tools: Sequence[Tool] = ()
        """Also those that are disabled, or that some callers may not see."""
        self._resources = Resources()
        self._gateway_of = lru_cache(_CATALOGS_KEPT)(self._new_gateway)
        self._logged: set[str] = set()

    def view(self, tools: Sequence[Tool]) -> View:
        """Raises ConfigError."""
        shown = _by_name(tools)
        every = _by_name(self.all_tools) | shown
        listed = (tool.to_mcp_tool().model_dump_json(by_alias=True, exclude_none=True) for tool in every.values())
        return View(self._gateway_of(tuple(listed)), shown, self._calling)

    def _new_gateway(self, listed: tuple[str, ...]) -> Gateway:
        config, resources = self._config, self._resources
        source = _Tools(self._server, [from_json(text) for text in listed], config)
        services = resources.services(config.options)
        gateway = Gateway(config, services, [source], resources.results, resources.confirmations)
        gateway.inventory.check()
        for warning in [*source.notes, *gateway.warnings]:
            if warning not in self._logged:
                self._logged.add(warning)
                logger.warning("%s", warning)
        return gateway


class _Tools(Source):
    """The tools under their own names. Those that have no tag make a tier that is named after the server."""

    def __init__(self, server: str, definitions: list[Json], config: Config) -> None:
        reserved = reserved_names(config)
        taken = reserved | {definition["name"] for definition in definitions}
        tags = {tag for definition in definitions for tag in tags_of(definition) if tag_name(tag) != PRIMITIVES}
        name = free_tier(safe_tier(server), taken | set(map(tag_name, tags)), set())
        tier = Tier(name, server=server, tags=frozenset(tags))
        by_tag = TagTiers([*taken, name])
        tier_of, notes = by_tag.add(tier)
        tools = []
        for given in definitions:
            definition = sanitize_tool(given, notes)
            card = card_for(definition, Entry(), given["name"], name, "")
            tiers = sorted({tier_of.get(tag, PRIMITIVES) for tag in card.tags})
            if PRIMITIVES not in tiers:
                tiers.append(name)
            card = replace(card, tiers=tuple(tiers), by_name=needs_task(definition))
            tools.append(UpstreamTool(card, ToolPolicy(), definition, [], self))
        whole = replace(tier, parts=tuple(by_tag.tiers))
        self.notes = [f"Server '{server}': {note}." for note in notes]
        self._renamed = {
            part.tag: part.name for part in by_tag.tiers.values() if part.tag and part.tag not in (part.name, *reserved)
        }
        self.plain_defaults: Json = {}
        self._snapshot = Snapshot([Tier(PRIMITIVES), whole, *by_tag.tiers.values()], tools)

    def snapshot(self, caller: Caller) -> Snapshot:
        return self._snapshot

    def presets(self) -> dict[str, str]:
        """A tag that is also a tool's name gives its tier another name, but still selects it."""
        return self._renamed

    async def call(self, tool: UpstreamTool, arguments: Json, caller: Caller) -> Json:
        """The middleware makes the call afterwards, so that its result and its errors stay the server's own objects."""
        return {"content": []}

    async def refresh(self, caller: Caller) -> None:
        """A refusal is always checked against a new view."""

    def take_note(self, caller: Caller) -> None:
        """The server keeps its own state."""

    def recording(self, caller: Caller) -> None:
        """It has no data folder."""


def _by_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    return {tool.name: tool for tool in dedupe_with_versions(list(tools), lambda tool: tool.name)}


def _what_exposure_reads(tool: Tool) -> tuple[object, ...]:
    return frozenset(tool.tags), tool.annotations, tool.version
