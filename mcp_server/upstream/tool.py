"""One tool of a server, as the call path sees it."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

from mcp_server.audit_log.exchange import Setup
from mcp_server.config.entry import Entry
from mcp_server.config.tool_rules import effect_of
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.schema import reader
from mcp_server.gateway.schema.editing import with_optional_argument, without_argument
from mcp_server.gateway.schema.validation import SchemaCheck
from mcp_server.gateway.sources import RunContext, Tool, ToolPolicy
from mcp_server.messages import Json, object_in, tags_of
from slots.errors import ArgumentError
from tiers import Binding, Card

_NOT_EXTRAS = ("name", "description", "inputSchema", "execution")


class ToolServer(Protocol):
    @property
    def plain_defaults(self) -> Json: ...

    async def call(self, tool: "UpstreamTool", arguments: Json, caller: Caller) -> Json: ...

    async def refresh(self, caller: Caller) -> None: ...

    def take_note(self, caller: Caller) -> str | None: ...

    def recording(self, caller: Caller) -> Setup | None: ...


class UpstreamTool(Tool):
    def __init__(
        self, card: Card, policy: ToolPolicy, definition: Json, defaulted: list[str], server: ToolServer
    ) -> None:
        """`defaulted` names the arguments that the entry's `defaults` fill."""
        self._card, self._policy, self._server = card, policy, server
        self.definition, self.defaulted = definition, defaulted

    @property
    def card(self) -> Card:
        return self._card

    @property
    def policy(self) -> ToolPolicy:
        return self._policy

    def in_tiers(self, tiers: tuple[str, ...]) -> "UpstreamTool":
        moved = copy(self)
        moved._card = replace(self._card, tiers=tiers)
        return moved

    async def refresh(self, caller: Caller) -> None:
        await self._server.refresh(caller)

    def take_note(self, caller: Caller) -> str | None:
        return self._server.take_note(caller)

    def recording(self, caller: Caller) -> Setup | None:
        return self._server.recording(caller)

    @property
    def takes_unchecked(self) -> bool:
        return True

    def with_defaults(self, arguments: Mapping[str, Any]) -> Json:
        plain = self._server.plain_defaults
        return {name: plain[name] for name in self.defaulted if name in plain} | dict(arguments)

    def validate(self, arguments: Mapping[str, Any]) -> Json:
        given = self.with_defaults(arguments)
        problems = self._schema_check.problems(given)
        if problems:
            raise ArgumentError(problems)
        return given

    async def run(self, arguments: Json, call: RunContext) -> Json:
        if self.owner_argument:
            arguments = arguments | {self.owner_argument: call.owner}
        return await self._server.call(self, arguments, call.caller)

    @cached_property
    def _schema_check(self) -> SchemaCheck:
        return SchemaCheck(self.card.schema, self.card.name)

    @cached_property
    def owner_argument(self) -> str | None:
        """It is left out for a tool that lists its parameters and does not have this one."""
        name, schema = self.card.owner_arg, self.definition["inputSchema"]
        if name is None:
            return None
        declared = name in reader.parameters(schema) or without_argument(schema, name) != schema
        return name if declared or schema.get("additionalProperties") not in (None, False) else None


def card_for(definition: Json, entry: Entry, name: str, tier: str, prefix: str) -> Card:
    """A server's tool under its public name, with the entry's changes to its schema and its hints."""
    schema = definition["inputSchema"]
    if entry.scope_arg:
        schema = without_argument(schema, entry.scope_arg)
    for argument in defaulted_in(definition, entry):
        schema = with_optional_argument(schema, argument)
    effect, hints = effect_of(definition, (definition["name"], name), entry.effects)
    return Card(
        name,
        definition.get("description", ""),
        schema,
        tier,
        (tier,),
        effect,
        restricted=entry.restricted,
        prefix=prefix,
        owner_arg=entry.scope_arg or None,
        binding=Binding.HIDDEN,
        extras={key: value for key, value in definition.items() if key not in _NOT_EXTRAS} | {"annotations": hints},
        original_name=definition["name"],
        tags=tags_of(definition),
    )


def defaulted_in(definition: Json, entry: Entry) -> list[str]:
    """The tool's arguments that the entry's `defaults` fill."""
    named = (argument for argument in entry.defaults if argument != entry.scope_arg)
    return [argument for argument in named if argument in reader.parameters(definition["inputSchema"])]


def needs_task(definition: Json) -> bool:
    return object_in(definition, "execution").get("taskSupport") == "required"
