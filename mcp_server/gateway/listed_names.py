"""How errors speak of tools: by the names that the caller's listing has, such as `git` with action `log`."""

from collections.abc import Iterable

from mcp_server.gateway.call import Call
from mcp_server.gateway.listing.entries import DESCRIBE, LIST, action_for
from mcp_server.gateway.schema import reader, usage
from mcp_server.messages import compact
from tiers import Card, Dispatcher, Rule, Surface, Tier, closest, nearest

_ACTION = "action"
_MOST_NAMED = 3


def called_name(call: Call, card: Card) -> str:
    """The tool as this call named it."""
    dispatcher = _dispatcher_of(call, card)
    if dispatcher is None:
        return card.name
    return f"Action '{_action(card, dispatcher)}' of `{dispatcher.name}`"


def signature_line(call: Call, card: Card) -> str:
    parameters = usage.signature(card.schema)
    dispatcher = _dispatcher_of(call, card)
    if dispatcher is None:
        return f"Signature: {card.name}({parameters})"
    action = _action(card, dispatcher)
    line = f"Signature: {action}({parameters}), an action of `{dispatcher.name}`."
    if _ACTION in reader.parameters(card.schema):
        line += f" Its own `{_ACTION}` goes inside `args`: {_nested_call(action, '...')}."
    return line


def call_it_directly(name: str, card: Card | None = None) -> str:
    advice = f"`{name}` is a tool of its own: call it directly."
    if card and card.by_name:
        return f"{advice} If it is not among your tools, a rule of the client denies it."
    return advice


def denial(name: str, call: Call, within: Dispatcher | None = None) -> str:
    """Why a tool of a tier that the caller uses is denied. A key's holder learns of nothing that it cannot reach."""
    surface = call.surface
    if call.caller.remote and not call.caller.viewer.operator:
        return ""
    tiers = [surface.catalog.tiers[family] for family in surface.families]
    for tier in [within.tier] if within else tiers:
        reason = _why_denied(name, tier, surface)
        if reason and (within or surface.is_open(tier.name)):
            return f"is denied: {reason}. No other route reaches it."
    return ""


def action_hint(name: str, dispatcher: Dispatcher, surface: Surface) -> str:
    """Sentences for an action that a dispatcher lacks, each with a leading space. Its own members come first."""
    if surface.is_loaded(name):
        return _where_it_is(surface.permitted[name], surface)
    own = own_action_hint(name, dispatcher)
    if not own:
        actions = [action_for(card, dispatcher) for card in dispatcher.members.values()]
        own = nearest(name.removeprefix(f"{dispatcher.tier.name}_"), [*actions, DESCRIBE])
    named = (card for card in surface.permitted.values() if name in (card.short_name, card.original_name))
    others = [card for card in named if surface.is_loaded(card.name)]
    others.sort(key=lambda card: dispatcher.tier.name not in card.tiers)
    elsewhere = _where_it_is(others[0], surface) if others else ""
    if own and elsewhere:
        elsewhere = f" If not:{elsewhere}"
    return f"{own}{elsewhere} Action '{LIST}' shows every member."


def own_action_hint(name: str, dispatcher: Dispatcher) -> str:
    """For a value of some members' own parameter `action`, which was given as the dispatcher's."""
    holders = [action_for(card, dispatcher) for card in dispatcher.members.values() if _has_own_action(card, name)]
    if not holders:
        return ""
    named = ", ".join(holders[:_MOST_NAMED]) + (", ..." if holders[_MOST_NAMED:] else "")
    right = _nested_call(holders[0], name)
    return f" '{name}' is a value for the parameter `{_ACTION}` of {named}, which goes inside `args`: {right}."


def tool_hint(name: str, call: Call) -> str:
    """A sentence for a name that is not listed, with a leading space. The server of its prefix comes first."""
    surface = call.surface
    cards = [card for card in surface.permitted.values() if call.parent or surface.is_loaded(card.name)]
    card = _nearest_of_its_server(name, cards) or next((card for card in cards if card.short_name == name), None)
    if card is None:
        listed = [] if call.parent else surface.dispatchers
        return nearest(name, [*listed, *(card.name for card in cards if call.parent or card.name in surface.flat)])
    if call.parent or card.name in surface.flat or not surface.holders(card.name):
        return f" Did you mean '{card.name}'?"
    holder = surface.holders(card.name)[0]
    return f" Did you mean `{holder.name}` with action '{_action(card, holder)}'?"


def _nearest_of_its_server(name: str, cards: Iterable[Card]) -> Card | None:
    """The prefix is left out of the comparison, or it would make any two names alike."""
    fitting = [card for card in cards if card.name != card.short_name and name.startswith(card.prefix)]
    prefix = max((card.prefix for card in fitting), key=len, default="")
    by_name = {card.short_name: card for card in fitting if card.prefix == prefix}
    return by_name.get(closest(name.removeprefix(prefix), by_name) or "")


def _where_it_is(card: Card, surface: Surface) -> str:
    holders = surface.holders(card.name)
    if card.name in surface.flat or not holders:
        return f" {call_it_directly(card.name, card)}"
    names = " or ".join(f"`{holder.name}`" for holder in holders)
    actions = {_action(card, holder) for holder in holders}
    return f" Call {names} with action '{actions.pop() if len(actions) == 1 else card.name}'."


def _why_denied(name: str, tier: Tier, surface: Surface) -> str:
    if tier.denied.intersection([name, f"{tier.name}_{name}"]):
        return f"the entry of server '{tier.server}' leaves it out"
    for member in surface.catalog.members(tier.name):
        card = surface.catalog.cards[member]
        if name in (card.name, card.short_name, card.original_name) and member not in surface.permitted:
            verdict = surface.verdicts[member]
            if verdict.rule in (Rule.SELECTION, Rule.READ_ONLY) and not card.restricted:
                return verdict.reason
    return ""


def _has_own_action(card: Card, value: str) -> bool:
    shapes = (shape for top in reader.shapes_of(card).top for shape in top.fields.get(_ACTION, ()))
    return any(value in shape.choices for shape in shapes)


def _nested_call(action: str, own_action: str) -> str:
    return compact({_ACTION: action, "args": {_ACTION: own_action}})


def _dispatcher_of(call: Call, card: Card) -> Dispatcher | None:
    """The one through which the call reached this tool."""
    dispatcher = call.surface.dispatchers.get(call.name)
    if dispatcher and call.indirect and call.parent is None and card.name in dispatcher.members:
        return dispatcher
    return None


def _action(card: Card, dispatcher: Dispatcher) -> str:
    """A reading dispatcher has cards of its own."""
    return action_for(dispatcher.members[card.name], dispatcher)
