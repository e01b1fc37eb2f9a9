"""Masking for code in an event loop, which goes on serving while the keychain is read or a large value is searched."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from mcp_server.masking.json_texts import is_small
from mcp_server.masking.known import RESULT
from mcp_server.masking.watch import SecretWatch
from mcp_server.turns import short_turns

if TYPE_CHECKING:
    from mcp_server.masking.masks import Masks

T = TypeVar("T")
_POLL_SECONDS = 0.005
_MOST_IN_LOOP = 16_384


async def current_masks(watch: SecretWatch | None) -> "Masks | None":
    if watch is None:
        return None
    while not watch.is_current():  # a thread for each waiting call could fill the pool
        await asyncio.sleep(_POLL_SECONDS)
    return watch.masks


async def masked_message(watch: SecretWatch | None, message: T) -> T:
    masks = await current_masks(watch)
    return await _run(masks.message, message) if masks else message


async def masked_body(watch: SecretWatch | None, body: T, kind: int = RESULT) -> T:
    masks = await current_masks(watch)
    return await _run(lambda it: masks.body(it, kind), body) if masks else body


async def mark_in(watch: SecretWatch | None, value: object) -> str | None:
    masks = await current_masks(watch)
    return await _run(masks.mark_in, value) if masks else None


async def _run(work: Callable[[Any], T], value: object) -> T:
    def in_turns() -> T:
        with short_turns():
            return work(value)

    if is_small(value, _MOST_IN_LOOP):
        return work(value)
    return await asyncio.to_thread(in_turns)
