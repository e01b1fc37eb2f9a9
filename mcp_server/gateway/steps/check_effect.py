"""Refuse a writing call where only reading is allowed."""

from mcp_server.gateway.call import Call
from slots.errors import ToolError
from tiers import Effect


async def check_effect(call: Call) -> None:
    call.effect = call.tool.card.effect_of(call.arguments)
    if call.effect is not Effect.READ and (call.surface.read_only or call.reads_only):
        raise ToolError(_refusal(call))


def _refusal(call: Call) -> str:
    card, surface = call.tool.card, call.surface
    action = card.action_of(call.arguments)
    what = f"{card.name} with {card.selector} '{action}' writes" if action else f"{card.name} can write"
    reading = f" Its reading actions: {', '.join(card.reading_only().actions)}." if action and card.can_read else ""
    if surface.read_only:
        return f"{what}, and this server is read-only.{reading}"
    if call.parent is not None:
        return f"{what}, and `{call.parent.name}` only reads. Make that call by itself.{reading}"
    writers = " or ".join(f"`{holder.name}`" for holder in surface.holders(card.name) if not holder.reads_only)
    return f"{what}, and this dispatcher only reads. Call it through {writers}.{reading}"
