"""Carrying one request to a server and back, with its progress, logs and questions, within and between the eras.

In the handshake era a server asks by a request of its own, in the middle of a call. In the stateless era it ends
the call with `input_required`, and the client calls again with the answers.
"""

import asyncio
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from mcp_server.errors import INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, RpcError
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.client_channel import LOG_LEVELS, ClientChannel
from mcp_server.messages import INPUT_REQUIRED, Json, object_in
from mcp_server.upstream.client.connection import META, QUESTIONS, Connection, PendingRequest, result_of
from mcp_server.upstream.client.transport import RejectedError, UndeliveredError, UpstreamError
from mcp_server.upstream.supervisor import Supervisor
from slots.errors import ToolError

_HELD = "ariel-held:"
_ANSWER_KEY = "question"
_MOST_ROUNDS = 16
_OF_THIS_HOP = ("resultType", "ttlMs", "cacheScope")


@dataclass(eq=False)
class _PendingCall:
    """A request at the server."""

    connection: Connection
    exchange: PendingRequest
    deadline: float
    asking: set[asyncio.Task[None]] = field(default_factory=set)

    def end(self) -> None:
        self.connection.cancel(self.exchange)
        for task in self.asking:
            task.cancel()


@dataclass(frozen=True)
class _Held:
    """A pending that waits while a stateless client fetches the answer to the server's question."""

    pending: _PendingCall
    question: Json
    caller: Caller
    expiry: asyncio.TimerHandle


class Relay:
    def __init__(self, server: Supervisor) -> None:
        self._server = server
        self._held: dict[str, _Held] = {}
        self._log_levels: WeakKeyDictionary[Connection, str] = WeakKeyDictionary()

    async def request(self, method: str, params: Json, caller: Caller, schema: Mapping[str, Any] | None = None) -> Json:
        """The server's result. Raises its own RpcError, or a ToolError that names it."""
        channel = caller.channel
        try:
            if str(channel.continuation.get("requestState")).startswith(_HELD):
                return await self._follow(self._resume(caller), caller)
            continuation = channel.continuation
            for _ in range(_MOST_ROUNDS):
                result = await self._round(method, params, continuation, caller, schema)
                if channel.stateless or result.get("resultType") != INPUT_REQUIRED:
                    return result
                continuation = await self._answers(result, channel)
            raise ToolError(self._server.explain(f"still had questions after {_MOST_ROUNDS} rounds of answers"))
        except UpstreamError as error:
            raise ToolError(str(error)) from None

    async def _round(
        self, method: str, params: Json, continuation: Json, caller: Caller, schema: Mapping[str, Any] | None
    ) -> Json:
        channel, server = caller.channel, self._server
        for _ in range(2):
            connection = await server.connected()
            sent = params | continuation | {"_meta": channel.meta} if channel.meta else params | continuation
            if connection.stateless:
                sent |= {"_meta": channel.meta | _on_behalf_of(channel)}
            elif channel.chosen_log_level:
                self._lower_log_level(connection, channel.chosen_log_level)
            try:
                exchange = connection.begin(method, sent, caller, schema)
                deadline = asyncio.get_running_loop().time() + server.timeout
                return await self._follow(_PendingCall(connection, exchange, deadline), caller)
            except UndeliveredError as error:
                failure = error
                server.retire(connection)
        raise UpstreamError(server.explain(failure))

    async def _follow(self, pending: _PendingCall, caller: Caller) -> Json:
        server, held = self._server, None
        try:
            async with asyncio.timeout_at(pending.deadline):
                while isinstance(event := await pending.exchange.events.get(), dict) and "method" in event:
                    if "id" not in event:
                        await caller.channel.notify(event["method"], self._masked(object_in(event, "params")))
                    elif held := self._put_question(pending, event, caller):
                        return held
            result = result_of(event)
        except TimeoutError:
            cause = f"timed out after {server.timeout:g} s, and the call was cancelled. `timeout` sets the limit"
            raise ToolError(server.explain(cause)) from None
        except UndeliveredError:
            raise
        except UpstreamError as error:
            if isinstance(error, RejectedError) and pending.connection.stateless:
                server.retire(pending.connection)  # another server may have taken its address
            if pending.connection.end is None:
                raise ToolError(server.explain(error)) from None
            cause = f"{error} during the call, which may have run and is not sent again"
            raise ToolError(server.explain(cause, pending.connection.transport)) from None
        except RpcError as error:
            server.answered()
            raise RpcError(error.code, server.mask(error.message), self._masked(error.data)) from None
        finally:
            if not held:
                pending.end()
        server.answered()
        return _without_hop(result)

    def _put_question(self, pending: _PendingCall, question: Json, caller: Caller) -> Json | None:
        """For a stateless client this gives the result that carries the question."""
        if not _can_answer(caller.channel, question):
            pending.connection.reply(question, RpcError(INVALID_REQUEST, _unable(question)))
        elif not caller.channel.stateless:
            pending.asking.add(asyncio.create_task(_ask_and_reply(pending.connection, question, caller.channel)))
        else:
            token = _HELD + secrets.token_urlsafe(16)
            expiry = asyncio.get_running_loop().call_at(pending.deadline, self._expire, token)
            self._held[token] = _Held(pending, question, caller, expiry)
            asked = {"method": question["method"], "params": object_in(question, "params")}
            return {"resultType": INPUT_REQUIRED, "inputRequests": {_ANSWER_KEY: asked}, "requestState": token}
        return None

    def _resume(self, caller: Caller) -> _PendingCall:
        token = caller.channel.continuation["requestState"]
        if (held := self._held.get(token)) is None or held.caller.viewer != caller.viewer:
            raise RpcError(INVALID_PARAMS, self._server.explain("no longer waits for this answer. Call again"))
        del self._held[token]
        held.expiry.cancel()
        answer = object_in(caller.channel.continuation, "inputResponses").get(_ANSWER_KEY)
        unanswered = RpcError(INTERNAL_ERROR, "The client gave no answer.")
        held.pending.connection.reply(held.question, answer if isinstance(answer, dict) else unanswered)
        return held.pending

    def _expire(self, token: str) -> None:
        held = self._held.pop(token)
        held.pending.connection.reply(held.question, RpcError(INTERNAL_ERROR, "The client did not answer in time."))
        held.pending.end()

    async def _answers(self, result: Json, channel: ClientChannel) -> Json:
        """Put a stateless server's questions to a client of the handshake era."""
        questions, answers = object_in(result, "inputRequests"), {}
        try:
            async with asyncio.timeout(self._server.timeout):
                for key in questions:
                    if not _can_answer(channel, question := object_in(questions, key)):
                        raise ToolError(self._server.explain(f"has a question. {_unable(question)}"))
                    answers[key] = await channel.request(question["method"], _for_handshake_era(question))
        except (TimeoutError, RpcError) as error:
            cause = f"has a question that the client did not answer: {str(error) or 'it timed out'}"
            raise ToolError(self._server.explain(cause)) from None
        state = {"requestState": result["requestState"]} if "requestState" in result else {}
        return state | ({"inputResponses": answers} if answers else {})

    def _lower_log_level(self, connection: Connection, level: str) -> None:
        """The connection is shared, so it runs at the lowest level that anyone chose, and each channel filters."""
        current = self._log_levels.get(connection)
        if "logging" in connection.capabilities and (
            not current or LOG_LEVELS.index(level) < LOG_LEVELS.index(current)
        ):
            self._log_levels[connection] = level
            self._server.tell(connection, "logging/setLevel", {"level": level})

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._masked(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        return self._server.mask(value) if isinstance(value, str) else value


async def _ask_and_reply(connection: Connection, question: Json, channel: ClientChannel) -> None:
    try:
        connection.reply(question, await channel.request(question["method"], object_in(question, "params")))
    except RpcError as error:
        connection.reply(question, error)


def _on_behalf_of(channel: ClientChannel) -> Json:
    declared = channel.capabilities
    meta: Json = {
        META + "clientCapabilities": {name: declared[name] for name in QUESTIONS.values() if name in declared}
    }
    return meta | ({META + "logLevel": channel.log_level} if channel.log_level else {})


def _can_answer(channel: ClientChannel, question: Json) -> bool:
    needed = QUESTIONS.get(str(question.get("method")), "")
    wants_browser = object_in(question, "params").get("mode") == "url"
    return needed in channel.capabilities and (not wants_browser or "url" in object_in(channel.capabilities, needed))


def _unable(question: Json) -> str:
    return f"This client does not support {question.get('method')}."


def _for_handshake_era(question: Json) -> Json:
    params = object_in(question, "params")
    return {"elicitationId": secrets.token_hex(8)} | params if params.get("mode") == "url" else params


def _without_hop(result: Json) -> Json:
    """Without the fields that speak of the link to the server rather than of the answer."""
    asks = result.get("resultType") == INPUT_REQUIRED
    for name in _OF_THIS_HOP[asks:]:
        result.pop(name, None)
    if object_in(result, "_meta").pop(META + "serverInfo", None) and not result["_meta"]:
        del result["_meta"]
    return result
