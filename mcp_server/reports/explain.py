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
from tiers import Card, Placement, Rule, Surface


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
    if rule is Rule.SELECTION:
        deciding.append(gateway.config.surface_setting)
    elif rule not in (Rule.PRIMITIVE, Rule.APP_ONLY):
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
    deciding = [gateway.config.surface_setting]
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
    fix = f"Use --profile {shlex.quote(surface.selection.label)}"
    return replace(explanation, placement=Placement.HIDDEN, call=None, fix=fix)


def _reason_for_own_tool(name: str, gateway: Gateway, surface: Surface) -> str:
    dispatcher = surface.dispatchers.get(name)
    if dispatcher:
        return f"the dispatcher of tier '{dispatcher.tier.name}', for {counted(len(dispatcher.members), 'tool')}"
    if gateway.inventory.own_cards[name].slot == SLOT:
        return "a profile brings the discovery tools, and `expose` does not"
    return "the setting `result_tokens` or `scripts` brings it"


def _settings(names: list[str], gateway: Gateway, surface: Surface) -> list[DecidingSetting]:
    config = gateway.config
    allowed = config.allowlist.get(config.settings.user_id or "*", config.allowlist.get("*", ()))
    values = {
        config.surface_setting: surface.selection.label,
        "meta": META_VALUES[config.settings.meta],
        "read_only": "1",
        "allowlist": ",".join(allowed),
    }
    sources = {name: config.source_of(name) for name in names}
    sources["allowlist"] = f"[mcp.allowlist] in {config.path}"
    return [DecidingSetting(name, values[name], sources[name]) for name in names]
