"""The capabilities manifest: what a caller has loaded, and what else they may reach."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mcp_server import __version__
from mcp_server.gateway.listing.instructions import description_of, families_of
from mcp_server.gateway.routes.dispatcher import summary_of
from mcp_server.messages import Json
from slots.declare import OWNER_ARG, PREFIX
from tiers import Card, Surface

MOST_ROWS = 100
_UNUSABLE = ("down", "needs_sign_in")

SUMMARY = (
    "{visible} of {total} tools visible under profile '{label}'; {unloaded} not directly callable.{dispatched} "
    "Options: (a) restart with --profile <family> or --profile full; "
    "(b) {prefix}load_family(family=<name>), preferred; "
    "(c) {prefix}smart_load(intent=...), easiest; "
    "(d) call the tool by name and act on JSON-RPC -32601. "
    "{prefix}call(tool, args) runs any of them, loaded or not."
)
DISPATCHED = " Of the visible tools, {count} sit behind dispatchers: those of {names}."
SOME_UNLOADED = (
    "I can use {usable} right now{usable_names}. There {are} {more} more{more_names}. "
    "I can load {them} on request, or you can restart me with another profile."
)
NONE_UNLOADED = "I can use {usable} right now{usable_names}. There is nothing left to load."
# An upstream's tool may be named anything, and the text for people must stay free of these.
_JARGON = ("memory_", "--profile", "-32601", "json-rpc", "mcp", "schema")


@dataclass(frozen=True)
class Manifest:
    """What the `capabilities` tool says of one surface."""

    surface: Surface
    prefix: str
    discovery_tools: int
    health: Callable[[str], str | None]

    def render(self, accept: str, family: str | None, include_schema: bool) -> Json:
        surface = self.surface
        manifest: Json = {"schema_version": accept[1:], "version": __version__, "profile": surface.selection.label}
        if accept == "v1":
            return manifest
        families = families_of(surface)
        shown = [family] if family else families
        manifest["families"] = [self._family_row(name) for name in shown]
        if accept == "v2":
            return manifest
        if family or len(surface.permitted) <= MOST_ROWS:
            cards = surface.family_members(family) if family else surface.permitted.values()
            manifest["tools"] = [self._tool_row(card, bool(family), include_schema) for card in cards]
        else:
            manifest["tools_by_family"] = f"Past {MOST_ROWS} tools, ask for one family's: pass family=<name>."
        if surface.allowlisted:
            manifest["agent_permitted_families"] = families
        return manifest | {"summary": self._summary(), "to_describe_to_user": self._for_people()}

    def _family_row(self, name: str) -> Json:
        members = self.surface.family_members(name)
        row = {
            "name": name,
            "description": description_of(name, self.surface),
            "tool_count": len(members),
            "loaded": bool(members) and all(self.surface.is_loaded(card.name) for card in members),
        }
        health = self.health(name)
        if health:
            row["health"] = health
        return row

    def _tool_row(self, card: Card, described: bool, include_schema: bool) -> Json:
        loaded = self.surface.is_loaded(card.name)
        row = {
            "name": card.name,
            "family": self.surface.family_of(card.name),
            "loaded": loaded,
            "callable_now": loaded and self.health(card.slot) not in _UNUSABLE,
        }
        if include_schema:
            return row | {"description": card.description, "inputSchema": card.schema}
        if described:
            row["description"] = summary_of(card)
        return row

    def _split(self) -> tuple[list[Card], list[Card]]:
        cards = self.surface.permitted.values()
        is_loaded = self.surface.is_loaded
        return [card for card in cards if is_loaded(card.name)], [card for card in cards if not is_loaded(card.name)]

    def _summary(self) -> str:
        usable, more = self._split()
        behind = len(usable) - len(self.surface.flat)
        dispatched = ""
        if behind:
            dispatched = DISPATCHED.format(count=behind, names=", ".join(self.surface.dispatchers))
        return SUMMARY.format(
            visible=len(usable) + self.discovery_tools,
            total=len(usable) + len(more) + self.discovery_tools,
            label=self.surface.selection.label,
            unloaded=len(more),
            dispatched=dispatched,
            prefix=self.prefix,
        )

    def _for_people(self) -> str:
        usable, more = self._split()
        only_memory = all(card.prefix == PREFIX and card.owner_arg == OWNER_ARG for card in (*usable, *more))
        noun = "tool" if len(usable) == 1 else "tools"
        counted = f"{len(usable) or 'no'} {'memory ' if only_memory else ''}{noun}"
        if not more:
            everything = f"all {counted}" if len(usable) > 1 else counted
            return NONE_UNLOADED.format(usable=everything, usable_names=_preview(usable, 5))
        return SOME_UNLOADED.format(
            usable=counted,
            usable_names=_preview(usable, 5),
            are="is" if len(more) == 1 else "are",
            more=len(more),
            more_names=_preview(more, 4),
            them="it" if len(more) == 1 else "them",
        )


def _preview(cards: Sequence[Card], count: int) -> str:
    names = [card.name.replace(PREFIX, "") for card in cards]
    plain = [name for name in names if not any(word in name.lower() for word in _JARGON)][:count]
    if not plain:
        return ""
    if len(cards) > len(plain):
        plain.append("...")
    return f" ({', '.join(plain)})"
