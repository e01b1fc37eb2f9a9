"""Giving a person the link to sign in to a server: by URL elicitation if the client has it, and else in the text.

This comes after the call path, so no link reaches the audit log, the record, a span, a held result or a script.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace

from mcp_server.errors import RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.client_channel import InnerChannel
from mcp_server.gateway.sources import LINK_MINUTES, SignInNeededError
from mcp_server.messages import INPUT_REQUIRED, Json, block_text, object_in, text_block
from slots.errors import ToolError

_STATE, _ANSWER_KEY = "ariel-sign-in", "sign_in"
_WAIT_SECONDS = 45
"""For a person who has opened the link. Many clients give up on a call after a minute."""


async def call_with_sign_in(make_call: Callable[[Caller], Awaitable[Call]], caller: Caller) -> Json:
    """The result of a call. It is made once more if the person signs in while it waits."""
    caller, action = _without_answer(caller)
    call = await make_call(caller)
    need = call.sign_in
    try:
        if need and _can_elicit(call, need):
            if action is None and caller.channel.stateless:
                question = {"method": "elicitation/create", "params": await _question(need)}
                return {"resultType": INPUT_REQUIRED, "inputRequests": {_ANSWER_KEY: question}, "requestState": _STATE}
            elicitation = {"elicitationId": secrets.token_hex(16)}
            if action is None:
                action = await _ask_now(call, await _question(need) | elicitation)
            if action == "decline":
                return _with_text(call, "The person declined to sign in. Call again only if they ask for that.")
            if action == "accept" and await _has_signed_in(call, need):
                await caller.channel.notify("notifications/elicitation/complete", elicitation)
                call = await make_call(caller)
        if call.sign_in:
            return _with_text(call, await link_text(call.sign_in))
    except ToolError as error:
        return _with_text(call, f"No link to sign in can be made. {error}")
    assert call.result is not None
    return call.result


async def link_text(need: SignInNeededError) -> str:
    """For a model to pass on. Raises ToolError."""
    purpose = "enter their token for" if need.wants_token else "sign in to"
    start = "If the person's token is the cause, give them" if need.is_guess else "Give the person"
    return (
        f"{start} this link, to {purpose} '{need.server}' in their own browser. "
        f"It works once, within {LINK_MINUTES} minutes:\n{await need.new_link()}\n"
        "Do not open it yourself, and never ask for a password, key or token. Call again when they are done."
    )


def _without_answer(caller: Caller) -> tuple[Caller, str | None]:
    """A stateless client's answer to the question is for the gateway, and not for the tool."""
    continuation = caller.channel.continuation
    if continuation.get("requestState") != _STATE:
        return caller, None
    answer = object_in(object_in(continuation, "inputResponses"), _ANSWER_KEY)
    return replace(caller, channel=InnerChannel(caller.channel, {})), str(answer.get("action"))


def _can_elicit(call: Call, need: SignInNeededError) -> bool:
    """The call is made again afterwards, so it must have failed with nothing done."""
    has_failed = bool(call.result and call.result.get("isError"))
    is_repeatable = has_failed and not (need.is_guess or call.has_inner_writes)
    return is_repeatable and "url" in object_in(call.caller.channel.capabilities, "elicitation")


async def _question(need: SignInNeededError) -> Json:
    message = f"Sign in to '{need.server}', so that Ariel can call it as you."
    if need.wants_token:
        message = f"Enter your token for '{need.server}', so that Ariel can call it as you."
    return {"mode": "url", "message": message, "url": await need.new_link()}


async def _ask_now(call: Call, question: Json) -> str:
    try:
        async with asyncio.timeout(call.host.config.settings.call_timeout):
            answer = await call.caller.channel.request("elicitation/create", question)
    except (TimeoutError, RpcError):
        return "cancel"
    return str(answer.get("action"))


async def _has_signed_in(call: Call, need: SignInNeededError) -> bool:
    """To accept is only to agree to open the link."""
    try:
        await asyncio.wait_for(need.wait(), min(_WAIT_SECONDS, call.host.config.settings.call_timeout))
    except TimeoutError:
        return False
    return True


def _with_text(call: Call, text: str) -> Json:
    """An error stays one block, since some clients read only the first."""
    result = call.result
    assert result is not None
    blocks = list(result["content"])
    if result.get("isError") and len(blocks) == 1:
        text = f"{block_text(blocks.pop())}\n{text}"
    return result | {"content": [*blocks, text_block(text)]}
