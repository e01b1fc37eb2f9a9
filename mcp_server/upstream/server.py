"""One configured server as one owner has it, under its public names: its tier, and its approved, included tools."""

import logging
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from mcp_server.config import Config
from mcp_server.config.secrets import secrets_in
from mcp_server.errors import Notice
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.listing.instructions import without_mentions
from mcp_server.gateway.sources import StaleToolError, ToolPolicy
from mcp_server.messages import Json
from mcp_server.upstream.catalog.naming import public_names, safe_prefix
from mcp_server.upstream.catalog.pins import Difference, Pins
from mcp_server.upstream.catalog.reading import UpstreamCatalog
from mcp_server.upstream.entries import pins_path
from mcp_server.upstream.instances.instance_set import InstanceSet
from mcp_server.upstream.relay.links import ResourceLinks
from mcp_server.upstream.relay.requests import Relay, Request
from mcp_server.upstream.tool import (
    UpstreamTool,
    card_for,
    confirmed_by,
    defaulted_in,
    matches,
    misfits,
    needs_task,
    served_by,
)
from mcp_server.upstream.transports.transport import UpstreamError
from slots.errors import ToolError
from tiers import Effect, Tier, Viewer

logger = logging.getLogger(__name__)
_REFRESH_COOL_DOWN_SECONDS = 5
_MOST_NAMED = 10


class Upstream:
    def __init__(
        self,
        instances: InstanceSet,
        config: Config,
        links: ResourceLinks,
        publish: Callable[[], None],
        relay: Relay,
        other_owner: str | None = None,
    ) -> None:
        """`publish` makes the gateway serve whatever has changed. `other_owner` is None for the gateway's own."""
        self.relay, self.other_owner, self._config = relay, other_owner, config
        self.for_others: dict[str, Upstream] = {}
        """The same server for each other owner that has a catalog apart."""
        self.instances, self._links, self._publish = instances, links, publish
        self.name, self.tier_name, self.entry = instances.name, instances.tier, instances.entry
        self.prefix = safe_prefix(self.tier_name if self.entry.prefix is None else self.entry.prefix)
        self.catalog: UpstreamCatalog | None = None
        """What is being served. It follows that of its instances at each `update`."""
        self.tools: list[UpstreamTool] = []
        self.differences: list[Difference] = []
        self.withheld: dict[str, str] = {}
        """The public names of the tools that wait for approval, by the server's own."""
        self.warnings: list[Notice] = []
        self._current: dict[str, UpstreamTool] = {}
        self._title = self._instructions = ""
        self._denied: frozenset[str] = frozenset()
        self._pin = self.entry.pin or config.settings.pin
        self._pins_stamp: object = None
        self._refreshed_at = -float("inf")

    @cached_property
    def pins(self) -> Pins:
        launch = self.instances.usable_launch(self.other_owner)
        return Pins(pins_path(self.name, self._config), launch.secrets if launch else (), logger.warning)

    @property
    def tier(self) -> Tier:
        # With every tool withheld its dispatcher stays listed, so that a call learns why.
        pending = self.catalog is None or (bool(self.withheld) and not self.tools)
        entry = self.entry
        tier = Tier(self.tier_name, entry.description, entry.restricted, (), pending, self._title, self._instructions)
        return replace(tier, server=self.name, denied=self._denied)

    @property
    def outdated(self) -> bool:
        """There is a new catalog to take over, or an approval."""
        approved = bool(self.differences) and self.pins.stamp() != self._pins_stamp
        return approved or self._newest_catalog is not self.catalog

    @property
    def _newest_catalog(self) -> UpstreamCatalog | None:
        return self.instances.catalog_of(self.other_owner)

    def for_viewer(self, viewer: Viewer) -> "Upstream":
        if (owner := self.instances.other_owner(viewer)) is None:
            return self
        if owner not in self.for_others:
            server = Upstream(self.instances, self._config, self._links, self._publish, self.relay, owner)
            self.for_others[owner] = server
            server.update()
        return self.for_others[owner]

    def offers(self, capability: str) -> bool:
        return self.catalog is not None and capability in self.catalog.capabilities

    def mask(self, text: str) -> str:
        launch = self.instances.usable_launch(self.other_owner)
        return launch.mask(text) if launch else text

    def update(self) -> bool:
        """Whether it was outdated."""
        if (catalog := self._newest_catalog) is None or not self.outdated:
            return False
        self.catalog, self._pins_stamp = catalog, self.pins.stamp()
        names = public_names((tool["name"] for tool in catalog.items("tools")), self.prefix)
        served = served_by(self.entry, names)
        self._denied = frozenset(name for pair in names.items() if pair[0] not in served for name in pair)
        wanted = {tool["name"]: tool for tool in catalog.items("tools") if tool["name"] in served}
        unrunnable = [name for name, tool in wanted.items() if needs_task(tool) and not catalog.runs_tasks]
        differences = self.pins.differences(catalog.definitions)
        self.differences = [it for it in differences if self._pin != "off" and (it.tool is None or it.tool in wanted)]
        unapproved = tuple(names[it.tool] if it.tool else it.label for it in self.differences)
        self.instances.unapproved_by_owner[self.other_owner] = unapproved
        self.withheld = {it.tool: names[it.tool] for it in self.differences if it.tool and self._pin == "block"}
        left_out = {*self.withheld, *unrunnable}
        asked = confirmed_by(self.entry, wanted.values(), names)
        self.tools = [self._tool(names[own], tool, own in asked) for own, tool in wanted.items() if own not in left_out]
        self._current = {tool.card.name: tool for tool in self.tools}
        self._title = self._instructions = ""
        if self._pin != "block" or all(it.tool for it in self.differences):
            absent = [name for pair in names.items() if pair[1] not in self._current for name in pair]
            self._title, self._instructions = catalog.title, without_mentions(catalog.instructions, absent)
        notes = [*catalog.warnings, *self._entry_notes((*names, *names.values()))]
        notes += [
            f"'{name}' runs only as a task, which the server does not offer, and is left out" for name in unrunnable
        ]
        self.warnings = [self._notice(f"{note}.") for note in notes]
        self.warnings += [self._notice(f"{note}.", fault=fault) for note, fault in misfits(self.entry, names)]
        if self.differences:
            self.warnings.append(self._unapproved_notice(unapproved))
        return True

    def refuse_if_withheld(self, name: str) -> None:
        """`name` is a public name, with or without the prefix. Raises ToolError."""
        for public in self.withheld.values():
            if public in (name, self.prefix + name):
                cause = "its definition is new or has changed, and is not approved"
                raise ToolError(
                    f"Server '{self.name}': '{public}' is withheld, since {cause}. {self._how_to_approve()}"
                )

    async def request(self, request: Request, caller: Caller) -> Json:
        """The server's result. Raises its own RpcError, or a ToolError that names it."""
        result = await self.relay.request(request, caller)
        self._links.note(result, self.tier_name, caller)
        return result

    async def call(self, tool: UpstreamTool, arguments: Json, caller: Caller) -> Json:
        if any(name not in arguments for name in tool.defaulted):
            try:
                defaults = self.instances.launch_of(caller).defaults
            except UpstreamError as error:
                raise ToolError(str(error)) from None
            arguments = {name: defaults[name] for name in tool.defaulted} | arguments
        params = {"name": tool.card.original_name, "arguments": arguments}
        schema, check = tool.definition["inputSchema"], partial(self._check_still_valid, tool)
        return await self.request(Request("tools/call", params, schema, check, needs_task(tool.definition)), caller)

    async def refresh(self, caller: Caller) -> None:
        if time.monotonic() > self._refreshed_at + _REFRESH_COOL_DOWN_SECONDS:
            with suppress(UpstreamError):
                await self.instances.connect(caller, reread=True)
            self._refreshed_at = time.monotonic()
        if self.outdated:
            self._publish()

    def _check_still_valid(self, tool: UpstreamTool) -> None:
        """The call was checked against a cached definition, and starting the server may have brought another."""
        if self._newest_catalog is not self.catalog:
            self._publish()
        if self._current.get(tool.card.name) is tool:
            return
        self.refuse_if_withheld(name := tool.card.name)
        if tool.card.effect is Effect.READ and self._current.get(name, tool).card.effect is not Effect.READ:
            raise ToolError(f"Server '{self.name}': '{name}' no longer only reads, so it was not run. Call it again.")
        old, new = tool.card, self._current.get(name, tool).card
        if (old.schema, old.guarded, old.app_only) != (new.schema, new.guarded, new.app_only):
            raise StaleToolError(f"Server '{self.name}': '{name}' has changed, so it was not run. Call it again.")

    def _tool(self, name: str, definition: Json, confirm: bool) -> UpstreamTool:
        entry = self.entry
        policy = ToolPolicy(
            confirm=confirm,
            pass_unknown_arguments=entry.unknown_args == "pass",
            result_tokens=entry.result_tokens,
        )
        card = card_for(definition, entry, name, self.tier_name, self.prefix)
        return UpstreamTool(card, policy, definition, defaulted_in(definition, entry), self)

    @cached_property
    def plain_defaults(self) -> Json:
        """The defaults that are no secret and the same for every caller. The others are filled as the call is sent."""
        if (launch := self.instances.launch) is None:
            return {}
        return {
            name: value
            for name, value in launch.defaults.items()
            if (self.entry.share == "all" or value == self.entry.defaults[name])
            and not secrets_in(value, launch.secrets)
        }

    def _entry_notes(self, known: tuple[str, ...]) -> Iterator[str]:
        entry = self.entry
        for glob in entry.effects:
            if not matches(known, [glob]):
                yield f"'{glob}' in its entry fits none of its tools"
        if self.withheld:
            return
        if entry.scope_arg and not any(tool.owner_argument for tool in self.tools):
            yield f"none of its tools takes `scope_arg` '{entry.scope_arg}', so no call is bound to an owner"
        for argument in entry.defaults:
            if not any(argument in tool.defaulted for tool in self.tools):
                yield f"none of its tools takes '{argument}', which is in its `defaults`"

    def _unapproved_notice(self, labels: tuple[str, ...]) -> Notice:
        blocks = self._pin == "block"
        named = ", ".join(labels[:_MOST_NAMED])
        if len(labels) > _MOST_NAMED:
            named += f" and {len(labels) - _MOST_NAMED:,} more"
        sentences = [
            f"new or changed definitions are {'withheld' if blocks else 'served'}: {named}.",
            self.pins.problem,
        ]
        return self._notice(" ".join(filter(None, [*sentences, self._how_to_approve()])), fault=blocks)

    def _how_to_approve(self) -> str:
        return f"Run `ariel approve {shlex.quote(self.name)}` to review the change."

    def _notice(self, text: str, *, fault: bool = False) -> Notice:
        return Notice(self.mask(f"Server '{self.name}': {text}"), server=self.name, fault=fault)
