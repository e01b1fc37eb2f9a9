"""Refuse a tool that the caller's surface does not hold, whichever route led to it."""

from mcp_server.errors import INVALID_PARAMS, RpcError
from mcp_server.gateway.call import Call
from slots.errors import ToolError


async def check_exposure(call: Call) -> None:
    name, surface = call.target or "", call.surface
    card = surface.permitted.get(name) or (None if call.indirect else surface.app_only.get(name))
    if card is None:
        raise RpcError(INVALID_PARAMS, f"Unknown tool '{name}'.")
    if card.guarded and call.indirect:
        raise ToolError(f"The client must see each call of `{name}`, so it is a tool of its own: call it directly.")
    call.tool, call.card = call.inventory.tools[name], card
    if session := call.caller.session:
        session.note_use(name)
