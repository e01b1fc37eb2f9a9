"""Refuse a tool that the caller's surface does not hold, whichever route led to it."""

from mcp_server.errors import INVALID_PARAMS, RpcError
from mcp_server.gateway.call import Call


async def check_exposure(call: Call) -> None:
    if call.target is None or call.target not in call.surface.permitted:
        raise RpcError(INVALID_PARAMS, f"Unknown tool '{call.target}'.")
    call.tool, call.card = call.inventory.tools[call.target], call.surface.permitted[call.target]
