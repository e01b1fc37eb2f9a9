"""A shortcut for plain `tools/call` requests of the handshake era on stdio.

The SDK takes each request through three streams, two validations and its middleware, which is half of the time that
Ariel adds to a call. So once it has accepted a call, those that follow it go straight to the gateway. Any other line
goes to the SDK and closes the shortcut until the next call has passed that way, so no call overtakes a message.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable

import anyio
from mcp_types import CONNECTION_CLOSED

from mcp_server.errors import INTERNAL_ERROR, RpcError
from mcp_server.messages import Json, object_in
from mcp_server.wire_json import error_answer

logger = logging.getLogger(__name__)
AnswerCall = Callable[[Json, int | str], Awaitable[Json]]
"""Takes a request's params and its id."""
_PLAIN_PARAMS = frozenset({"name", "arguments", "_meta"})
_LAST_WRITE_SECONDS = 1


class DirectCalls:
    """Takes plain calls out of a client's lines and answers them. The SDK gets every other line."""

    send: Callable[[Json], Awaitable[None]]
    """The SDK writes through it too, so a result never overtakes a notification."""

    def __init__(self) -> None:
        self._answer: AnswerCall | None = None
        self._opening_id: object = None
        """The id of the last line that went to the SDK, if that was a plain call."""
        self._running: dict[asyncio.Task[None], tuple[str, anyio.CancelScope]] = {}
        self._closing = False

    def opens(self, request_id: object) -> bool:
        """Whether this call, which the SDK has accepted, is the last line that it was given."""
        return self._opening_id is not None and request_id == self._opening_id

    def open(self, answer: AnswerCall) -> None:
        self._answer = answer

    async def lines_for_the_sdk(self, lines: AsyncIterable[tuple[bytes, Json]]) -> AsyncIterator[bytes]:
        async for line, message in lines:
            plain = _is_plain_call(message)
            if plain and self._answer:
                scope = anyio.CancelScope()
                task = asyncio.create_task(self._run(message["id"], self._answer, message["params"], scope))
                self._running[task] = (str(message["id"]), scope)
                task.add_done_callback(self._running.pop)
                continue
            if message.get("method") == "notifications/cancelled":
                self._cancel(str(object_in(message, "params").get("requestId")))
            self._answer = None
            self._opening_id = message["id"] if plain else None
            yield line
        await self.close()

    async def close(self) -> None:
        """Calls under way are cancelled, and answered with an error as the SDK does."""
        self._closing = True
        self._cancel(None)
        if self._running:
            with anyio.CancelScope(shield=True):
                await asyncio.wait(self._running)

    def _cancel(self, request_id: str | None) -> None:
        for running_id, scope in self._running.values():
            if request_id in (None, running_id):
                scope.cancel()

    async def _run(self, request_id: int | str, answer: AnswerCall, params: Json, scope: anyio.CancelScope) -> None:
        with scope:
            try:
                reply = {"jsonrpc": "2.0", "id": request_id, "result": await answer(params, request_id)}
            except RpcError as error:
                reply = error_answer(request_id, error)
            except Exception:
                logger.exception("tools/call failed")
                reply = error_answer(request_id, RpcError(INTERNAL_ERROR, "Internal server error"))
            if not scope.cancel_called:
                await self.send(reply)
                return
        if self._closing:
            with anyio.move_on_after(_LAST_WRITE_SECONDS):
                await self.send(error_answer(request_id, RpcError(CONNECTION_CLOSED, "Connection closed")))


def _is_plain_call(message: Json) -> bool:
    """Whatever the SDK might refuse, or treat in a way of its own, is not plain."""
    if message.get("method") != "tools/call" or message.get("jsonrpc") != "2.0" or len(message) != 4:
        return False
    params = object_in(message, "params")
    meta = params.get("_meta", {})
    return (
        type(message.get("id")) in (int, str)
        and params.keys() <= _PLAIN_PARAMS
        and isinstance(params.get("name"), str)
        and isinstance(params.get("arguments", {}), dict)
        and isinstance(meta, dict)
        and type(meta.get("progressToken", 0)) in (int, str)
        and not any(name.startswith("io.modelcontextprotocol/") for name in meta)
    )
