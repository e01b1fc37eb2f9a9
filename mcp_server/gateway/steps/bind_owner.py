"""Decide whose data the call touches, and take the owner argument away from the tool."""

from mcp_server.gateway.call import Call
from mcp_server.settings import check_owner
from slots.errors import ArgumentError
from tiers import Binding


async def bind_owner(call: Call) -> None:
    card = call.tool.card
    if card.owner_arg is None or card.owner_arg not in call.arguments:
        return
    call.arguments = dict(call.arguments)
    named = call.arguments.pop(card.owner_arg)
    may_name = card.binding is Binding.TARGET or (card.binding is Binding.OFFERED and call.caller.viewer.owner is None)
    if not may_name or named is None or named == "":
        return
    if not isinstance(named, str):
        raise ArgumentError(f"`{card.owner_arg}` should be a valid string.")
    try:
        call.owner = check_owner(named)
    except ValueError as error:
        raise ArgumentError(f"For `{card.owner_arg}`, {error}.") from None
