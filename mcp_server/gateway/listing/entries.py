"""A tool as `tools/list` shows it, and the actions that every dispatcher has."""

from mcp_server.gateway.listing.open_objects import with_json_text
from mcp_server.messages import Json
from tiers import Card, Dispatcher, Effect

LIST, DESCRIBE = "list", "describe"
LITERAL = "tool:"
"""Put before an action to mean the member of that name, even if it is `list` or `describe`."""


def tool_entry(card: Card) -> Json:
    entry: Json = {"name": card.name}
    if card.description:
        entry["description"] = card.description
    schema = card.schema
    if not card.original_name:  # a server's schema passes unchanged
        schema = with_json_text(schema)
    entry |= {"inputSchema": schema, "annotations": hints(card.effect)}
    # A server's tool that has no hints is listed without any.
    return {name: value for name, value in (entry | dict(card.extras)).items() if value is not None}


def hints(effect: Effect) -> Json:
    return {"readOnlyHint": effect is Effect.READ, "destructiveHint": effect is Effect.DESTRUCTIVE}


def action_for(card: Card, dispatcher: Dispatcher) -> str:
    """The shortest action that reaches a member. A user's tier mixes servers, so there names stay whole."""
    short = card.short_name
    if not dispatcher.tier.patterns and dispatcher.find(short) is card and short not in (LIST, DESCRIBE):
        return short
    if card.name in (LIST, DESCRIBE):
        return LITERAL + card.name
    return card.name
