"""Carrying one request to a server and back, with its progress, logs and questions, within and between the eras.

In the handshake era a server asks by a request of its own, in the middle of a call. In the stateless era it ends
the call with `input_required`, and the client calls again with the answers.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from mcp_server.errors import INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, RpcError
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.client_channel import LOG_LEVELS
from mcp_server.gateway.sources import CallTimeoutError
from mcp_server.masking.in_loop import masked_message
from mcp_server.messages import INPUT_REQUIRED, META, Json, map_texts, object_in
from mcp_server.upstream.entries import ServedEntry
from mcp_server.upstream.instances.instance import Instance
from mcp_server.upstream.instances.scope import LocalClient
from mcp_server.upstream.instances.timing import MOST_EXTENSION
from mcp_server.upstream.relay.questions import (
    ask_and_reply,
    can_answer,
    gather_answers,
    is_for_roots,
    why_unable,
    without_roots,
)
from mcp_server.upstream.relay.subscriptions import send_and_forget
from mcp_server.upstream.transports.connection import (
    NO_ONE,
    QUESTIONS,
    Connection,
    PendingRequest,
    client_of,
    result_of,
)
from mcp_server.upstream.transports.transport import RejectedError, SignInRequiredError, UndeliveredError, UpstreamError
from slots.errors import ToolError

_HELD = "ariel-held:"
_ANSWER_KEY = "question"
_MOST_ROUNDS = 16
_SHORTEST_TTL_SECONDS = 10
"""Many servers give a `ttlMs` of 0, and reading their lists beside every call would double the work."""
_NOT_SENT_AGAIN = "which may have run and is not sent again"


@dataclass(frozen=True)
class Request:
    method: str
    params: Json
    schema: Mapping[str, Any] | None = None
    """The tool's, which may want arguments repeated in headers."""
    check: Callable[[Instance], Awaitable[None]] | None = None
    """Called once the server is up, and before anything is sent. It may raise."""
    as_task: bool = False


@dataclass(eq=False)
class _PendingCall:
    """A request at the server. Its instance counts as busy until it ends."""

    instance: Instance
    connection: Connection
    sent: PendingRequest
    deadline: float
    last_deadline: float
    """Activity moves `deadline` up to here."""
    task_id: str | None = None
    """The task whose result it waits for."""
    asking: set[asyncio.Task[None]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.instance.active_calls += 1

    def end(self) -> None:
        self.instance.active_calls -= 1
        self.instance.used_at = time.monotonic()
        self.connection.cancel(self.sent)
        if self.task_id is not None:
            send_and_forget(self.connection, "tasks/cancel", {"taskId": self.task_id})
        for task in self.asking:
            task.cancel()


@dataclass(frozen=True)
class _Held:
    """A call that waits while a stateless client fetches the answer to the server's question."""

    pending: _PendingCall
    question: Json
    caller: Caller
    expiry: asyncio.TimerHandle


class Server(Protocol):
    served: ServedEntry
    client: LocalClient

    def instance_for(self, caller: Caller) -> Instance: ...


class Relay:
    """Sends requests to the callers' instances of one server, and keeps the calls that wait for a client's answer."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._held: dict[str, _Held] = {}

    @property
    def timeout(self) -> float:
        return self._server.served.timeout

    async def request(self, request: Request, caller: Caller) -> Json:
        """The server's result. Raises its own RpcError, SignInRequiredError, or a ToolError that names it."""
        continuation = caller.channel.continuation
        try:
            if continuation and str(continuation.get("requestState")).startswith(_HELD):
                return await self._follow(self._resume(caller), caller)
            instance = self._server.instance_for(caller)
            instance.calls += 1
            with instance.in_use():
                if instance.connection and instance.connection.may_hang(client_of(caller, self._server.client)):
                    await instance.replace_if_hung()
                return await self._rounds(instance, request, continuation, caller)
        except SignInRequiredError:
            raise
        except UpstreamError as error:
            raise ToolError(str(error)) from None

    def drop_held_calls(self) -> None:
        """Their clients have left, so no answer will come."""
        for token, held in list(self._held.items()):
            held.expiry.cancel()
            self._expire(token)

    async def _rounds(self, instance: Instance, request: Request, continuation: Json, caller: Caller) -> Json:
        if continuation and not self._may_give_roots(caller):
            continuation = without_roots(continuation)
        for _ in range(_MOST_ROUNDS):
            result = await self._round(instance, request, continuation, caller)
            if result.get("resultType") != INPUT_REQUIRED:
                return result
            questions = object_in(result, "inputRequests")
            if not self._may_give_roots(caller) and any(is_for_roots(object_in(questions, key)) for key in questions):
                raise ToolError(instance.explain("asked for this client's roots, which it does not get (`roots`)"))
            if caller.channel.stateless:
                return result
            continuation = await gather_answers(instance, result, caller.channel, self.timeout)
        raise ToolError(instance.explain(f"still had questions after {_MOST_ROUNDS} rounds of answers"))

    async def _round(self, instance: Instance, request: Request, continuation: Json, caller: Caller) -> Json:
        channel = caller.channel
        for _ in range(2):
            connection = await instance.connected()
            if request.check:
                await request.check(instance)
            instance.reread_if_expired(_SHORTEST_TTL_SECONDS)
            params, meta = request.params | continuation, channel.meta | caller.trace_context
            if connection.stateless:
                meta = meta | self._on_behalf_of(caller, instance)
            elif channel.chosen_log_level:
                _lower_log_level(connection, channel.chosen_log_level)
            if meta:
                params["_meta"] = meta
            if request.as_task:
                params["task"] = {}
            try:
                pending = self._begin(instance, connection, request.method, params, caller, request.schema)
                result = await self._follow(pending, caller)
            except UndeliveredError as error:
                failure = error
                instance.retire(connection, error)
                continue
            if request.as_task and isinstance(task_id := object_in(result, "task").get("taskId"), str):
                return await self._result_of_task(instance, connection, task_id, caller)
            return result
        raise UpstreamError(instance.explain(failure))

    def _begin(
        self,
        instance: Instance,
        connection: Connection,
        method: str,
        params: Json,
        caller: Caller,
        schema: Mapping[str, Any] | None = None,
    ) -> _PendingCall:
        sent = connection.begin(method, params, caller, schema, self._server.client)
        now = asyncio.get_running_loop().time()
        return _PendingCall(instance, connection, sent, now + self.timeout, now + self.timeout * MOST_EXTENSION)

    async def _result_of_task(self, instance: Instance, connection: Connection, task_id: str, caller: Caller) -> Json:
        """`tasks/result` is answered when the task ends, and carries the task's questions meanwhile."""
        try:
            pending = self._begin(instance, connection, "tasks/result", {"taskId": task_id}, caller)
            pending.task_id = task_id
            return await self._follow(pending, caller)
        except UndeliveredError as error:
            raise ToolError(instance.explain(f"{error} during the call, {_NOT_SENT_AGAIN}")) from None

    async def _follow(self, pending: _PendingCall, caller: Caller) -> Json:
        instance, connection, held = pending.instance, pending.connection, None
        timed_out = False
        try:
            async with asyncio.timeout_at(pending.deadline) as limit:
                while isinstance(event := await pending.sent.events.get(), dict) and "method" in event:
                    pending.deadline = min(asyncio.get_running_loop().time() + self.timeout, pending.last_deadline)
                    limit.reschedule(pending.deadline)
                    event = await masked_message(instance.secrets, instance.launch.without_personal_tokens(event))
                    if "id" not in event:
                        await caller.channel.notify(event["method"], _masked(object_in(event, "params"), instance))
                    elif held := self._put_question(pending, event, caller):
                        return held
            pending.task_id = None
            if isinstance(event, dict):
                event = await masked_message(instance.secrets, instance.launch.without_personal_tokens(event))
            result = result_of(event)
        except TimeoutError:
            timed_out = True
            seconds = self.timeout * MOST_EXTENSION if pending.deadline == pending.last_deadline else self.timeout
            cause = f"timed out after {seconds:g} s, and the call was cancelled. `timeout` sets the limit"
            if connection.transport.is_stalled():
                cause += ". The server is not reading its stdin, so it is busy or hangs"
            raise CallTimeoutError(instance.explain(cause)) from None
        except SignInRequiredError as error:
            instance.retire(connection, "needed a new sign-in")
            raise instance.require_sign_in(error) from None
        except UndeliveredError:
            raise
        except UpstreamError as error:
            if connection.end is None:
                if isinstance(error, RejectedError) and connection.stateless:
                    instance.retire(connection)  # another server may have taken its address
                raise ToolError(instance.explain(error)) from None
            instance.take_note(client_of(caller, self._server.client))  # this error says it
            cause = f"{error} during the call, {_NOT_SENT_AGAIN}"
            raise ToolError(instance.explain(cause, connection.transport)) from None
        except RpcError as error:
            instance.backoff.reset()
            raise RpcError(error.code, instance.launch.mask(error.message), _masked(error.data, instance)) from None
        finally:
            if not held:
                pending.end()
            if timed_out and instance.key.scope.session is None:
                connection.silent_since = NO_ONE
        instance.backoff.reset()
        if result.get("isError") and instance.launch.evident_secrets:
            result = map_texts(result, instance.launch.mask_evident)
        return _without_hop(result, connection.stateless)

    def _put_question(self, pending: _PendingCall, question: Json, caller: Caller) -> Json | None:
        """For a stateless client this gives the result that carries the question."""
        if not can_answer(caller.channel, question):
            pending.connection.reply(question, RpcError(INVALID_REQUEST, why_unable(question)))
        elif not caller.channel.stateless:
            pending.asking.add(asyncio.create_task(ask_and_reply(pending.connection, question, caller.channel)))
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
            raise RpcError(
                INVALID_PARAMS, f"Server '{self._server.served.name}' no longer waits for this answer. Call again."
            )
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

    def _may_give_roots(self, caller: Caller) -> bool:
        """Roots are paths on the client's machine, which is this one on stdio, and on loopback without keys."""
        settings = self._server.served.settings
        return self._server.served.gets_roots and not (caller.remote and (settings.auth or settings.public_url))

    def _on_behalf_of(self, caller: Caller, instance: Instance) -> Json:
        """A stateless server is told with each request what its caller can do."""
        channel = caller.channel
        relayed = (name for name in QUESTIONS.values() if name != "roots" or self._may_give_roots(caller))
        declared = {name: channel.capabilities[name] for name in relayed if name in channel.capabilities}
        if "extensions" in instance.declared:
            declared["extensions"] = instance.declared["extensions"]
        meta: Json = {META + "clientCapabilities": declared}
        return meta | ({META + "logLevel": channel.log_level} if channel.log_level else {})


def _lower_log_level(connection: Connection, level: str) -> None:
    """The connection is shared, so it runs at the lowest level that anyone chose, and each channel filters."""
    current = connection.log_level
    if "logging" in connection.capabilities and (not current or LOG_LEVELS.index(level) < LOG_LEVELS.index(current)):
        connection.log_level = level
        send_and_forget(connection, "logging/setLevel", {"level": level})


def _masked(value: Any, instance: Instance) -> Any:
    return map_texts(value, instance.launch.mask)


def _without_hop(result: Json, stateless: bool) -> Json:
    """Without the fields that speak of the link to the server rather than of the answer."""
    result.pop("ttlMs", None)
    result.pop("cacheScope", None)
    if result.get("resultType") != INPUT_REQUIRED or not stateless:  # an older server would run the call again
        result.pop("resultType", None)
    if meta := object_in(result, "_meta"):
        meta.pop(META + "serverInfo", None)
        meta.pop(META + "related-task", None)
        if not meta:
            del result["_meta"]
    return result
