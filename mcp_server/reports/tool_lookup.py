"""Finding the tool that a person means, and saying what to change when it is unknown or hidden."""

import shlex

from mcp_server.assembly import AssembledGateway
from mcp_server.errors import INVALID_PARAMS, RpcError
from mcp_server.gateway import Gateway, costs
from tiers import PRIMITIVES, Exposure, Rule, nearest, resolve
from tiers.items import tools_of


def full_name(given: str, gateway: Gateway) -> str | None:
    """A tool, dispatcher or discovery tool by its name, or by its name without the prefix where that is clear."""
    surface = costs.current_surface(gateway)
    cards = {**surface.catalog.cards, **gateway.inventory.own_cards}
    if given in cards or given in surface.dispatchers:
        return given
    shortened = [name for name, card in cards.items() if card.short_name == given]
    if len(shortened) == 1 and given not in surface.catalog.tiers:
        return shortened[0]
    return None


def callable_name(given: str, gateway: AssembledGateway) -> str:
    """The full name of a tool that may be called. Raises RpcError or ToolError, with the fix, for any other."""
    name = full_name(given, gateway)
    if name is None:
        for server in gateway.upstreams.servers.values():
            server.local_view.refuse_if_withheld(given)
        raise RpcError(INVALID_PARAMS, why_unknown(given, gateway))
    surface = costs.current_surface(gateway)
    if name in surface.verdicts and name not in surface.permitted and name not in surface.app_only:
        reason = surface.verdicts[name].reason
        raise RpcError(INVALID_PARAMS, f"{name} is hidden: {reason}. {how_to_expose(name, gateway)}")
    return name


def why_unknown(given: str, gateway: Gateway) -> str:
    """Why no tool has this name, and what to do."""
    surface = costs.current_surface(gateway)
    catalog = surface.catalog
    reason = gateway.inventory.why_left_out(given)
    if reason:
        return reason
    if given in catalog.tiers and catalog.members(given):
        return f"'{given}' is a tier, and has no dispatcher under these settings. Add --expose {given} --meta."
    namesakes = [name for name, card in catalog.cards.items() if card.short_name == given]
    if namesakes:
        return f"'{given}' is ambiguous. Use one of: {', '.join(namesakes)}."
    hint = nearest(given, [*catalog.cards, *surface.dispatchers])
    return f"There is no tool '{given}'.{hint} `ariel catalog WORD` finds tools."


def how_to_expose(name: str, gateway: Gateway) -> str:
    """What to change so that a hidden tool can be called."""
    config = gateway.config
    surface = costs.current_surface(gateway)
    card = surface.catalog.cards[name]
    rule = surface.verdicts[name].rule
    if rule is Rule.APP_ONLY:
        return "No setting offers it to a model"
    if rule is Rule.UNSEEN:
        return "Its server decides that, and no setting of Ariel's"
    caller = gateway.local_caller
    own = caller.viewer.narrowing
    edit = f"ariel keys edit {caller.key}"
    steps = []
    if rule is Rule.ALLOWLIST:
        owner = caller.viewer.owner
        steps.append(f"add '{card.tiers[0]}' to the row of '{owner}' under [mcp.allowlist] in {config.path}")
    elif rule is Rule.KEY and own:
        flag = "--profile" if own.profile else "--expose"
        steps.append(f"run `{edit} {flag} {shlex.quote(selection_with(name, gateway))}`")
    elif rule is Rule.OPERATOR:
        steps.append(f"run `{edit} --operator`")
    elif rule is Rule.SELECTION and own:
        steps.append(f"have the server expose it, as `ariel explain {name}` says without --key")
    elif rule is Rule.SELECTION:
        steps.append(f"use --{config.surface_setting} {shlex.quote(selection_with(name, gateway))}")
    if own and own.read_only and not card.can_read:
        steps.append(f"run `{edit} --clear read-only`")
    if gateway.inventory.exposure.read_only and not card.can_read:
        steps.append(f"turn off read-only mode ({config.source_of('read_only')})")
    sentence = ", and ".join(steps)
    return sentence[0].upper() + sentence[1:]


def selection_with(name: str, gateway: Gateway) -> str:
    """The selection in force, less whatever removes the tool, plus the tool if it is still missing."""
    surface = costs.current_surface(gateway)
    selection = surface.selection
    removals = [item for item in selection.removals if name in tools_of(item, surface.catalog)]
    if name in selection.withheld:
        removals.append(selection.withheld[name])
    items = selection.written
    if any(item.via for item in removals):  # a preset removes it, so the presets are spelled out
        items = (*selection.additions, *selection.removals)
    words = [str(item) for item in items if item not in removals]
    widened = resolve(surface.catalog, Exposure(",".join(words), profile=surface.discovery))
    if name not in widened.permitted:
        words.append(f"tool:{name}")
    words.sort(key=lambda word: word.startswith("-"))
    return ",".join(words) or PRIMITIVES
