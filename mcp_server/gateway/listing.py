"""A surface as `tools/list` shows it."""

from mcp_server.messages import Json
from tiers import Card, Dispatcher, Effect, Surface

LIST, DESCRIBE = "list", "describe"
LITERAL = "tool:"
"""Put before an action to mean the member of that name, even if it is `list` or `describe`."""
_LONGEST_DESCRIPTION = 1023
_LONGEST_PURPOSE = 300
_DISPATCHER_SCHEMA = {
    "type": "object",
    "properties": {"action": {"type": "string"}, "args": {"type": "object", "additionalProperties": True}},
    "required": ["action"],
}


def listed_tools(surface: Surface) -> list[Json]:
    """The flat tools and the dispatchers."""
    return [*map(tool_entry, surface.flat.values()), *map(dispatcher_entry, surface.dispatchers.values())]


def tool_entry(card: Card) -> Json:
    described = {"description": card.description} if card.description else {}
    entry = {"name": card.name, **described, "inputSchema": card.schema, "annotations": hints(card.effect)}
    # A server's tool that has no hints is listed without any.
    return {name: value for name, value in (entry | dict(card.extras)).items() if value is not None}


def hints(effect: Effect) -> Json:
    return {"readOnlyHint": effect is Effect.READ, "destructiveHint": effect is Effect.DESTRUCTIVE}


def action_for(card: Card, dispatcher: Dispatcher) -> str:
    """The shortest action that reaches a member. A user's tier mixes servers, so there names stay whole."""
    short = card.short_name
    if not dispatcher.tier.patterns and dispatcher.find(short) is card and short not in (LIST, DESCRIBE):
        return short
    return LITERAL + card.name if card.name in (LIST, DESCRIBE) else card.name


def dispatcher_entry(dispatcher: Dispatcher) -> Json:
    return {
        "name": dispatcher.name,
        "description": _description(dispatcher),
        "inputSchema": _DISPATCHER_SCHEMA,
        "annotations": hints(dispatcher.effect),
    }


def _description(dispatcher: Dispatcher) -> str:
    tier = dispatcher.tier
    purpose = " ".join(tier.description.split())[:_LONGEST_PURPOSE].rstrip(".") or f"{tier.name} tools"
    text = (
        f"{purpose}{' (reading only)' * dispatcher.reads_only}. action: {LIST}, {DESCRIBE} (args.tool; shows its args)"
    )
    actions = [f", {action_for(card, dispatcher)}" for card in dispatcher.members.values()]
    if not tier.pending and len(text) + sum(map(len, actions)) <= _LONGEST_DESCRIPTION:
        return text + "".join(actions)
    more = f"; {LIST} has more"
    for action in actions:
        if len(text) + len(action) + len(more) > _LONGEST_DESCRIPTION:
            break
        text += action
    return text + more
