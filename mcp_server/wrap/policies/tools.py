"""A wrapped server's tools as a gateway of their own, so that savings and policies take the one call path."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from mcp_server.assembly import Resources
from mcp_server.audit_log.exchange import Setup
from mcp_server.clients.model import Client
from mcp_server.config import Config
from mcp_server.config.client_files.mentions import Mentions
from mcp_server.config.entry import Entry
from mcp_server.config.environment import Environment
from mcp_server.config.load import config_without_file
from mcp_server.config.tool_rules import confirmed_by, misfits, served_by
from mcp_server.errors import ConfigError
from mcp_server.flags import flag_for
from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.sources import Snapshot, Source, ToolPolicy
from mcp_server.messages import Json, hinted_effect, object_in
from mcp_server.upstream.catalog.naming import free_tier, safe_tier
from mcp_server.upstream.catalog.sanitize import sanitize_tool
from mcp_server.upstream.tool import UpstreamTool, card_for, defaulted_in, needs_task
from mcp_server.wrap.line import OPTIONS, POLICIES, SAVINGS
from slots.catalog import UPSTREAMS
from slots.common.validation import first_problem
from tiers import ALL, PRIMITIVES, Tier
from tiers.catalog import READ_SUFFIX

SendCall = Callable[[Json, Caller], Awaitable[Json]]
"""Sends the params of a `tools/call` to the server, and gives its result."""
NO_MENTIONS = Mentions(frozenset(), None)
_SETTINGS = ("meta", "detail", "result_tokens", "scripts", "read_only")
_KEYS = {name for name, option in OPTIONS.items() if option.group in (SAVINGS, POLICIES)} - {
    *_SETTINGS,
    "client",
    "client_file",
}


class WrappedTools(Source):
    """The server's tools under their own names. `take` gives it a catalog, and `listing` is what the client gets."""

    def __init__(
        self, name: str, options: Mapping[str, Any], owner: str, client: Client | None, send_call: SendCall | None
    ) -> None:
        """Without `send_call` it only lists. Raises ConfigError."""
        self._name, self._client, self._send_call = name, client, send_call
        self.entry = _entry_of(options)
        self.plain_defaults = self.entry.defaults
        self.setup: Setup | None = None
        """Set if its calls are recorded."""
        self.misfits: list[str] = []
        """A note for each restriction that fits no tool."""
        self._definitions: dict[str, Json] = {}
        self._tier = Tier(self._free_tier(()))
        self._tools: list[UpstreamTool] = []
        self._snapshot = Snapshot([self._tier], self._tools)
        config, resources = _config_of(options, owner), Resources()
        services = resources.services(config.options)
        self.gateway = Gateway(config, services, [self], resources.results, resources.confirmations)

    @property
    def protects(self) -> bool:
        """A call that the server would take may have to be refused, or changed."""
        entry = self.entry
        restrictions = (entry.exclude_tools, entry.confirm, entry.confirm_writes, entry.scope_arg)
        return any(restrictions) or entry.include_tools is not None or self.gateway.config.settings.read_only

    def added_names(self, definitions: Sequence[Json]) -> list[str]:
        """The names that Ariel may list beside these tools."""
        tier = self._free_tier([tool["name"] for tool in definitions])
        return [tier, tier + READ_SUFFIX, *self.gateway.inventory.own_cards]

    def take(self, definitions: Sequence[Json], mentions: Mentions, withheld: Collection[str] = ()) -> None:
        self._definitions = {tool["name"]: tool for tool in definitions}
        names = {name: name for name in self._definitions}
        denied = frozenset(names.keys() - served_by(self.entry, names))
        self._tier = Tier(self._free_tier(names), server=self._name, denied=denied)
        self.misfits = [note for note, _ in misfits(self.entry, names)]
        served = names.keys() - denied - set(withheld)
        confirmed = confirmed_by(self.entry, definitions, names)
        self._tools = [
            self._tool(tool, name in confirmed, self._stays_flat(tool, mentions))
            for name, tool in self._definitions.items()
            if name in served
        ]
        self._snapshot = Snapshot([self._tier], self._tools)
        self.gateway.announce_change()

    def listing(self, caller: Caller | None = None) -> list[Json]:
        """A flat tool is as its server gave it, but for what a policy changes."""
        gateway = self.gateway
        surface = gateway.surface(caller or gateway.local_caller)
        shown = {**surface.flat, **surface.app_only}
        flat = [self._as_listed(tool) for tool in self._tools if tool.card.name in shown]
        if all(card.guarded for card in surface.permitted.values()):
            return flat
        return flat + [entry for entry in gateway.listing(surface) if entry["name"] not in self._definitions]

    def knows(self, name: str) -> bool:
        return name in self._definitions

    def snapshot(self, caller: Caller) -> Snapshot:
        return self._snapshot

    async def call(self, tool: UpstreamTool, arguments: Json, caller: Caller) -> Json:
        assert self._send_call
        defaults = {name: self.entry.defaults[name] for name in tool.defaulted}
        return await self._send_call({"name": tool.card.name, "arguments": defaults | arguments}, caller)

    async def refresh(self, caller: Caller) -> None:
        """Nothing here is from a cache."""

    def take_note(self, caller: Caller) -> None:
        """The server lasts as long as its session."""

    def recording(self, caller: Caller) -> Setup | None:
        return self.setup

    def _free_tier(self, tools: Collection[str]) -> str:
        """A dispatcher never takes a tool's name, since a rule for that tool would then cover it."""
        return free_tier(safe_tier(self._name), {ALL, PRIMITIVES, UPSTREAMS, *map(str.lower, tools)}, set())

    def _stays_flat(self, tool: Json, mentions: Mentions) -> bool:
        if mentions.whole or tool["name"] in mentions.tools or needs_task(tool):
            return True
        # The writing dispatcher has the hints of its most harmful member, so such a client would ask first.
        is_harmless = hinted_effect(tool) == "write" and object_in(tool, "annotations").get("openWorldHint") is False
        return is_harmless and self._client is not None and self._client.habits.trusts_harmless_writes

    def _tool(self, given: Json, confirm: bool, by_name: bool) -> UpstreamTool:
        definition = sanitize_tool(given, [])
        card = replace(card_for(definition, self.entry, given["name"], self._tier.name, ""), by_name=by_name)
        policy = ToolPolicy(
            confirm=confirm,
            pass_unknown_arguments=self.entry.unknown_args == "pass",
            as_sent=True,
            result_tokens=0 if by_name else None,  # the rule that allows this tool does not allow `ariel_result`
        )
        return UpstreamTool(card, policy, definition, defaulted_in(definition, self.entry), self)

    def _as_listed(self, tool: UpstreamTool) -> Json:
        card = self.gateway.inventory.catalog.cards[tool.card.name]
        listed = dict(self._definitions[card.name])
        if card.schema != tool.definition["inputSchema"]:
            listed["inputSchema"] = card.schema
        if card.extras["annotations"] != tool.definition.get("annotations"):
            listed["annotations"] = card.extras["annotations"]
        if "outputSchema" in tool.definition and "outputSchema" not in card.extras:
            del listed["outputSchema"]
        return listed


def _entry_of(options: Mapping[str, Any]) -> Entry:
    try:
        return Entry.model_validate({key: value for key, value in options.items() if key in _KEYS})
    except ValidationError as error:
        problem = first_problem(error)
        raise ConfigError(f"{flag_for(problem.place[0])} cannot be used: {problem.fix}.") from None


def _config_of(options: Mapping[str, Any], owner: str) -> Config:
    """No variable and no config file has a say: they are for `ariel serve`."""
    given = {name: options[name] for name in _SETTINGS if name in options}
    return config_without_file(given | {"expose": UPSTREAMS, "user_id": owner, "audit": False}, Environment({}))
