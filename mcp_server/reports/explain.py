"""Why a tool is in or out, which setting decided that, and the exact call that reaches it."""

import shlex
from dataclasses import dataclass, replace

from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway, costs
from mcp_server.gateway.listing.entries import LIST
from mcp_server.gateway.routes.discovery import CALL, SLOT, prefix_of
from mcp_server.gateway.routes.dispatcher import how_to_call
from mcp_server.gateway.schema import usage
from mcp_server.messages import Json
from mcp_server.reports import tool_lookup
from mcp_server.reports.catalog import OwnToolRow, ToolRow, own_tool_row, tool_row
from mcp_server.settings import META_VALUES
from mcp_server.wording import counted
from tiers import Card, Exposure, Meta, Placement, Rule, Surface


@dataclass(frozen=True)
class DecidingSetting:
    """A setting that decided a tool's placement, and where its value came from."""

    setting: str
    value: str
    source: str


@dataclass(frozen=True)
class ExampleCall:
    """The call that a client sends to reach a tool, with examples of the required arguments."""

    tool: str
    arguments: Json


@dataclass(frozen=True)
class ToolExplanation(ToolRow):
    """A tool of the catalog, with its whole description. A hidden one has a `fix`, and any other a `call`."""

    notes: str
    actions: dict[str, str]
    """The effect of each action."""
    rule: Rule
    decided_by: list[DecidingSetting]
    signature: str
    call: ExampleCall | None
    fix: str | None


@dataclass(frozen=True)
class OwnToolExplanation(OwnToolRow):
    """A dispatcher, or another tool of the gateway's own. A hidden one has a `fix`, and any other a `call`."""

    reason: str
    rule: Rule
    decided_by: list[DecidingSetting]
    signature: str
    call: ExampleCall | None
    fix: str | None


Explanation = ToolExplanation | OwnToolExplanation


def explain_report(gateway: Gateway, tool: str) -> Explanation:
    """Of a tool, with or without its prefix, or of a dispatcher. Raises ConfigError for an unknown name."""
    name = tool_lookup.full_name(tool, gateway)
    if name is None:
        raise ConfigError(tool_lookup.why_unknown(tool, gateway))
    surface = costs.current_surface(gateway)
    if name in surface.verdicts:
        return _of_tool(name, gateway, surface)
    return _of_own_tool(name, gateway, surface)


def _of_tool(name: str, gateway: Gateway, surface: Surface) -> ToolExplanation:
    card = costs.shown_card(name, surface)
    row = replace(tool_row(name, surface), description=card.description)
    rule = surface.verdicts[name].rule
    deciding = []
    if rule is Rule.SELECTION and row.placement is Placement.HIDDEN:
        deciding.append(gateway.config.surface_setting)
    elif rule in (Rule.SELECTION, Rule.KEY):
        deciding.append(_chooser(gateway))
    elif rule not in (Rule.PRIMITIVE, Rule.APP_ONLY, Rule.UNSEEN):
        deciding.append(rule.value)
    if row.placement is Placement.DISPATCHED:
        deciding.append("meta")
    return ToolExplanation(
        **vars(row),
        notes=card.notes,
        actions={action: effect.label for action, effect in card.actions.items()},
        rule=rule,
        decided_by=_settings(deciding, gateway, surface),
        signature=f"{name}({usage.signature(card.schema)})",
        call=_call_of(card, gateway, surface),
        fix=tool_lookup.how_to_expose(name, gateway) if row.placement is Placement.HIDDEN else None,
    )


def _call_of(card: Card, gateway: Gateway, surface: Surface) -> ExampleCall | None:
    placement = surface.verdicts[card.name].placement
    if placement is Placement.HIDDEN:
        return None
    arguments = usage.example(card.schema)
    if placement is Placement.ON_DEMAND:
        return ExampleCall(prefix_of(gateway.config) + CALL, {"tool": card.name, "args": arguments})
    return ExampleCall(**how_to_call(card, surface, arguments))


def _of_own_tool(name: str, gateway: Gateway, surface: Surface) -> OwnToolExplanation:
    entry = costs.definition_of(name, gateway)
    deciding = [_chooser(gateway)]
    arguments = usage.example(entry["inputSchema"])
    if name in surface.dispatchers:
        deciding.append("meta")
        arguments = {"action": LIST}
    explanation = OwnToolExplanation(
        **vars(own_tool_row(entry, surface)),
        reason=_reason_for_own_tool(name, gateway, surface),
        rule=Rule.SELECTION,
        decided_by=_settings(deciding, gateway, surface),
        signature=f"{name}({usage.signature(entry['inputSchema'])})",
        call=ExampleCall(name, arguments),
        fix=None,
    )
    if entry in gateway.listing(surface):
        return explanation
    flag = f"--profile {shlex.quote(surface.selection.label)}"
    fix = f"Use {flag}"
    if gateway.local_caller.key:
        fix = f"Run `ariel keys edit {gateway.local_caller.key} {flag}`"
    return replace(explanation, placement=Placement.HIDDEN, call=None, fix=fix)


def _reason_for_own_tool(name: str, gateway: Gateway, surface: Surface) -> str:
    dispatcher = surface.dispatchers.get(name)
    if dispatcher:
        return f"the dispatcher of tier '{dispatcher.tier.name}', for {counted(len(dispatcher.members), 'tool')}"
    if gateway.inventory.own_cards[name].slot == SLOT:
        return "a profile brings the discovery tools, and `expose` does not"
    return "the setting `result_tokens` or `scripts` brings it"


def _chooser(gateway: Gateway) -> str:
    """What selects the caller's tools: a key's own selection, or else the server's."""
    narrowing = gateway.local_caller.viewer.narrowing
    if narrowing and narrowing.selection is not None:
        return Rule.KEY.value
    return gateway.config.surface_setting


def _settings(names: list[str], gateway: Gateway, surface: Surface) -> list[DecidingSetting]:
    config = gateway.config
    viewer = gateway.local_caller.viewer
    allowed = config.allowlist.get(viewer.owner or "*", config.allowlist.get("*", ()))
    values = {
        config.surface_setting: costs.servers_selection(gateway),
        "meta": META_VALUES[config.settings.meta],
        "read_only": "1",
    }
    known = {name: DecidingSetting(name, value, config.source_of(name)) for name, value in values.items()}
    known["allowlist"] = DecidingSetting("allowlist", ",".join(allowed), f"[mcp.allowlist] in {config.path}")
    if viewer.narrowing:
        known |= _settings_of_key(viewer.narrowing, costs.key_in_words(gateway), surface)
    return [known[name] for name in names]


def _settings_of_key(own: Exposure, source: str, surface: Surface) -> dict[str, DecidingSetting]:
    known = {
        Rule.KEY.value: DecidingSetting("profile" if own.profile else "expose", surface.selection.label, source),
        Rule.OPERATOR.value: DecidingSetting("operator", "0", source),
    }
    if own.meta is not Meta.OFF:
        known["meta"] = DecidingSetting("meta", META_VALUES[own.meta], source)
    if own.read_only:
        known["read_only"] = DecidingSetting("read_only", "1", source)
    return known
