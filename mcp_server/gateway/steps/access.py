"""The steps that decide what a caller may do: which tool, on whose data, and with what effect."""

from mcp_server.errors import INVALID_PARAMS, RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.listed_names import call_it_directly, called_name
from mcp_server.gateway.schema.reader import members, shapes_of
from mcp_server.gateway.schema.repair import folded
from mcp_server.settings import check_owner
from slots.errors import ArgumentError, ToolError
from tiers import Binding, Effect


async def check_exposure(call: Call) -> None:
    """Refuse a tool that the caller's surface does not hold, whichever route led to it."""
    name = call.target or ""
    card = call.surface.permitted.get(name)
    if card is None and not call.indirect:
        card = call.surface.app_only.get(name)
    if card is None:
        raise RpcError(INVALID_PARAMS, f"Unknown tool '{name}'.")
    call.note_server(card)
    if card.guarded and call.indirect:
        raise ToolError(f"The client must see each call of it. {call_it_directly(name, card)}")
    call.tool = call.inventory.tools[name]
    call.card, call.sent, call.setup = card, call.arguments, call.tool.recording(call.caller)
    if call.caller.session:
        call.caller.session.note_use(name)


async def bind_owner(call: Call) -> None:
    """Decide whose data the call touches, and take the owner argument away from the tool."""
    card = call.tool.card
    _refuse_other_spellings_of_owner(call)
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


async def check_effect(call: Call) -> None:
    """Refuse a writing call where only reading is allowed."""
    call.effect = call.tool.card.effect_of(call.arguments)
    if call.effect is not Effect.READ and (call.surface.read_only or call.reads_only):
        raise ToolError(_refusal(call))


def _refuse_other_spellings_of_owner(call: Call) -> None:
    """Some servers read `User_Id` or `userId` as `user_id`. A name that the tool declares is another parameter."""
    card = call.tool.card
    owner = card.owner_arg
    if owner is None or card.binding is not Binding.HIDDEN:
        return
    spelling = folded(owner)
    for name in call.arguments:
        if name != owner and folded(name) == spelling and name not in members(shapes_of(card).top)[0]:
            raise ToolError(f"`{name[:80]}` may be read as `{owner}`, which Ariel sets. Leave it out. Nothing was run.")


def _refusal(call: Call) -> str:
    card = call.tool.card
    surface = call.surface
    action = card.action_of(call.arguments)
    name = called_name(call, card)
    what = f"{name} can write"
    reading = ""
    if card.has_no_hints:
        what = f"{name} has no hints, so it counts as writing"
        entry = f'`effects = {{ "{card.original_name}" = "read" }}`'
        reading = f" If it only reads, the person can say so with {entry} in its server's entry, or `wrap --effects`."
    if action:
        what = f"{name} with its {card.selector} '{action}' writes"
    if action and card.can_read:
        reading = f" Its reading actions: {', '.join(card.reading_only().actions)}."
    if surface.read_only:
        return f"{what}, and this server is read-only.{reading}"
    if call.parent is not None:
        return f"{what}, and `{call.parent.name}` only reads. Make that call by itself.{reading}"
    writers = " or ".join(f"`{holder.name}`" for holder in surface.holders(card.name) if not holder.reads_only)
    return f"{what}, and this dispatcher only reads. Call it through {writers}.{reading}"
