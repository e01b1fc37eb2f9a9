"""Stored secrets on the call path. What a server sends is masked earlier, as it arrives."""

from mcp_server.gateway.call import Call
from mcp_server.masking.in_loop import mark_in, masked_body
from mcp_server.masking.known import OWN_TEXT, RESULT
from mcp_server.masking.marks import refusal
from slots.errors import ToolError


async def refuse_masks(call: Call) -> None:
    """Refuse a call that would write a secret's mask where the secret was."""
    name = await mark_in(call.host.secrets, call.arguments)
    if name:
        raise ToolError(refusal(name))


async def mask_own_result(call: Call) -> None:
    """A memory, a held result or a cached description may be older than the secret that it holds."""
    assert call.result is not None
    if call.result.get("isError"):
        call.result = await masked_body(call.host.secrets, call.result, OWN_TEXT)
    elif not (call.ran and call.server):
        call.result = await masked_body(call.host.secrets, call.result, RESULT)
