"""One catalog of a server under its public names: its tier, and its approved, included tools."""

import logging
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from mcp_server.audit_log.memory_servers import is_ariel
from mcp_server.config.launch import Launch
from mcp_server.config.tool_rules import confirmed_by, matches, misfits, served_by
from mcp_server.errors import Notice
from mcp_server.gateway.listing.instructions import without_mentions
from mcp_server.gateway.sources import StaleToolError, ToolPolicy
from mcp_server.masking.watch import watch_of
from mcp_server.messages import Json, tags_of
from mcp_server.upstream.catalog.naming import public_names
from mcp_server.upstream.catalog.pin_records import link_pins
from mcp_server.upstream.catalog.pins import Pins
from mcp_server.upstream.catalog.reading import UpstreamCatalog
from mcp_server.upstream.entries import ServedEntry
from mcp_server.upstream.sign_in_tool import SignInServer, SignInTool
from mcp_server.upstream.tool import UpstreamTool, card_for, defaulted_in, needs_task
from mcp_server.wording import some_of
from slots.errors import ToolError
from tiers import Effect, Tier

logger = logging.getLogger(__name__)
_MOST_NAMED = 10


class View:
    """What callers are shown of a server. It never changes: another catalog, entry or approval gets another view."""

    def __init__(
        self, served: ServedEntry, server: SignInServer, launch: Launch | None, catalog: UpstreamCatalog | None
    ) -> None:
        """With no catalog yet, it has a tier that is pending, and perhaps a tool to sign in with."""
        self.served, self.catalog, self._server, self._launch = served, catalog, server, launch
        entry = served.entry
        parts = () if entry.tiers == "tags" else None
        self.tier = Tier(
            served.tier, entry.description, entry.restricted, pending=True, server=served.name, parts=parts
        )
        self.tools: dict[str, UpstreamTool] = {}
        self.warnings: list[Notice] = []
        self.unapproved: tuple[str, ...] = ()
        """The public names of the definitions that are new or have changed."""
        self._withheld: list[str] = []
        if catalog:
            self._fill(catalog)
        elif served.asks_sign_in:
            tool = SignInTool(served, server)
            self.tools[tool.card.name] = tool
            self.tier = replace(self.tier, description=entry.description or f"{served.tier} tools, after a sign-in")

    @cached_property
    def pins(self) -> Pins:
        secrets = self._launch.secrets if self._launch else ()
        stored = watch_of(self.served.settings.data_dir)
        return Pins(link_pins(self.served.name, self.served.config), secrets, logger.warning, stored)

    @property
    def outdated(self) -> bool:
        """It has unapproved definitions, and `ariel approve` has been run since."""
        return bool(self.unapproved) and self.pins.stamp() != self._pins_stamp

    def items(self, kind: str) -> list[Json]:
        """One of its lists, as the server gave it."""
        return self.catalog.items(kind) if self.catalog else []

    def offers(self, capability: str) -> bool:
        return self.catalog is not None and capability in self.catalog.capabilities

    def refuse_if_withheld(self, name: str) -> None:
        """`name` is a public name, with or without the prefix. Raises ToolError."""
        for public in self._withheld:
            if public in (name, self.served.prefix + name):
                cause = "its definition is new or has changed, and is not approved"
                raise ToolError(self.notice(f"'{public}' is withheld, since {cause}. {self._how_to_approve()}"))

    def refuse_if_changed(self, tool: UpstreamTool) -> None:
        """A call was checked against `tool`, which may be from the cache or from before a reload. Raises ToolError."""
        name = tool.card.name
        if self.tools.get(name) is tool:
            return
        self.refuse_if_withheld(name)
        old, new = tool.card, self.tools.get(name, tool).card
        if old.effect is Effect.READ and new.effect is not Effect.READ:
            raise ToolError(self.notice(f"'{name}' no longer only reads, so it was not run. Call it again."))
        if (old.schema, old.guarded, old.app_only, old.tags) != (new.schema, new.guarded, new.app_only, new.tags):
            raise StaleToolError(self.notice(f"'{name}' has changed, so it was not run. Call it again."))

    def _fill(self, catalog: UpstreamCatalog) -> None:
        entry, pin = self.served.entry, self.served.pin
        names = public_names((tool["name"] for tool in catalog.items("tools")), self.served.prefix)
        self._is_memory = is_ariel(catalog.info, names)
        included = served_by(entry, names)
        wanted = {tool["name"]: tool for tool in catalog.items("tools") if tool["name"] in included}
        differences = self.pins.differences(catalog.definitions, catalog.client, strict=pin == "block")
        differences = [it for it in differences if pin != "off" and (it.tool is None or it.tool in wanted)]
        self._pins_stamp = self.pins.stamp()
        self.unapproved = tuple(names[it.tool] if it.tool else it.label for it in differences)
        blocked = {it.tool for it in differences if pin == "block"}
        self._withheld = [names[own] for own in wanted if own in blocked]
        unrunnable = [own for own, tool in wanted.items() if needs_task(tool) and not catalog.runs_tasks]
        confirmed = confirmed_by(entry, wanted.values(), names)
        for own, definition in wanted.items():
            if own not in blocked and own not in unrunnable:
                self.tools[names[own]] = self._tool(names[own], definition, own in confirmed)

        title = instructions = ""
        if None not in blocked:
            absent = [name for pair in names.items() if pair[1] not in self.tools for name in pair]
            title, instructions = catalog.title, without_mentions(catalog.instructions, absent)
        # With every tool withheld its dispatcher stays listed, so that a call learns why.
        pending = bool(self._withheld) and not self.tools
        denied = frozenset(name for pair in names.items() if pair[0] not in included for name in pair)
        tags = frozenset(tag for tool in catalog.items("tools") for tag in tags_of(tool))
        self.tier = replace(
            self.tier, pending=pending, title=title, instructions=instructions, denied=denied, tags=tags
        )

        notes = [*catalog.warnings, *self._entry_notes((*names, *names.values()))]
        notes += [
            f"'{own}' runs only as a task, which the server does not offer, and is left out" for own in unrunnable
        ]
        self.warnings = [self.notice(f"{note}.") for note in notes]
        self.warnings += [self.notice(f"{note}.", fault=fault) for note, fault in misfits(entry, names)]
        if self.unapproved:
            self.warnings.append(self.unapproved_notice())

    def _tool(self, name: str, definition: Json, confirm: bool) -> UpstreamTool:
        entry = self.served.entry
        passes = entry.unknown_args == "pass"
        policy = ToolPolicy(
            confirm=confirm, pass_unknown_arguments=passes, is_memory=self._is_memory, result_tokens=entry.result_tokens
        )
        card = card_for(definition, entry, name, self.served.tier, self.served.prefix)
        return UpstreamTool(card, policy, definition, defaulted_in(definition, entry), self._server)

    def _entry_notes(self, known: tuple[str, ...]) -> Iterator[str]:
        entry = self.served.entry
        for glob in entry.effects:
            if not matches(known, [glob]):
                yield f"'{glob}' in its entry fits none of its tools"
        if entry.tiers == "tags" and known and not self.tier.tags:
            yield 'none of its tools has a tag, so `tiers = "tags"` makes no tier'
        if self._withheld:
            return
        if entry.scope_arg and not any(tool.owner_argument for tool in self.tools.values()):
            yield f"none of its tools takes `scope_arg` '{entry.scope_arg}', so no call is bound to an owner"
        for argument in entry.defaults:
            if not any(argument in tool.defaulted for tool in self.tools.values()):
                yield f"none of its tools takes '{argument}', which is in its `defaults`"

    def unapproved_notice(self) -> Notice:
        blocks = self.served.pin == "block"
        fate = "withheld" if blocks else "served"
        named = f"new or changed definitions are {fate}: {some_of(self.unapproved, _MOST_NAMED)}."
        sentences = filter(None, [named, self.pins.problem, self._how_to_approve()])
        return self.notice(" ".join(sentences), fault=blocks)

    def _how_to_approve(self) -> str:
        return f"Run `ariel approve {shlex.quote(self.served.name)}` to review the change."

    def notice(self, text: str, *, fault: bool = False) -> Notice:
        text = f"Server '{self.served.name}': {text}"
        return Notice(self._launch.mask(text) if self._launch else text, server=self.served.name, fault=fault)
