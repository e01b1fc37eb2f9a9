"""JSON-RPC with one server, in either protocol era.

The SDK's client is not used. It would parse and rebuild every result, take a second to import, and hide which
request a question or a log line arrived with, which is what keeps one caller's from reaching another.
"""

import asyncio
import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mcp_server import __version__
from mcp_server.errors import INTERNAL_ERROR, METHOD_NOT_FOUND, RpcError
from mcp_server.gateway.caller import Caller
from mcp_server.messages import META, Json, object_in
from mcp_server.upstream.transports.transport import (
    CredentialsError,
    RateLimitedError,
    RejectedError,
    Transport,
    UndeliveredError,
    UpstreamError,
)
from tiers import Viewer

HANDSHAKE_VERSION, STATELESS_VERSION = "2025-11-25", "2026-07-28"
QUESTIONS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}
"""What a server may ask of a client, and the capability that the client needs for it."""
ANSWERABLE: Json = {"elicitation": {"form": {}, "url": {}}, "sampling": {}}
"""The capabilities of a client that can be asked for input and for a model's answer."""
NO_ONE = object()
"""Stands for the client of a call that timed out, or that no later call can be matched with."""

_IDENTITY = {"name": "ariel", "version": __version__}
_DISCOVERY_SECONDS = 3
_MOST_WAITING_NOTICES = 1000
_ABANDONED_SECONDS = 300
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


@dataclass(eq=False)
class PendingRequest:
    """One request under way. Its events are the server's messages about it, and last its answer or failure."""

    id: int
    method: str
    caller: Caller | None
    """None for Ariel's own requests."""
    origin: object = None
    """The gateway that the caller came through. Several may share a connection."""
    events: asyncio.Queue[Json | UpstreamError] = field(default_factory=asyncio.Queue)
    worth_repeating: bool = False
    """It has ended, and not because the server refused it."""

    @property
    def is_orphaned(self) -> bool:
        """Its client has hung up. In a session that cancels nothing, though the answer can no longer arrive."""
        return bool(self.caller and self.caller.session and self.caller.request_has_ended())


class _Abandoned(NamedTuple):
    """A cancelled call that the server may still be running."""

    viewer: Viewer
    origin: object
    session: object
    until: float


class Connection:
    def __init__(
        self,
        transport: Transport,
        notified: Callable[[str, Json], None],
        lost: Callable[[], None],
        *,
        declared: Json = ANSWERABLE,
        list_roots: Callable[[], list[Json]] | None = None,
    ) -> None:
        """The `declared` capabilities and the roots hold for every caller of this connection."""
        self.transport, self._notified, self._lost = transport, notified, lost
        self._list_roots = list_roots
        self._declared = declared
        self.declared = declared | ({"roots": {"listChanged": True}} if list_roots else {})
        self.greeting: Json = {}
        """The server's answer to `initialize` or `server/discover`."""
        self.stateless = False
        self.capabilities: Json = {}
        self.end: str | None = None
        """Why it is over, once it is."""
        self._version: str | None = None
        self._ids = itertools.count(1)
        self._pending: dict[int, PendingRequest] = {}
        self._abandoned: dict[int, _Abandoned] = {}
        self.was_called = False
        self.clients: set[object] = set()
        """Those that have called, and have not left."""
        self.silent_since: object = None
        """The client that gave up a call, while the server has said nothing since."""
        self.log_level: str | None = None
        """The level that it was last set to."""

    async def negotiate(self, protocol: str, *, expect_handshake: bool) -> None:
        if protocol != "auto":
            await (self._discover() if protocol == "stateless" else self._initialize())
        elif not expect_handshake:
            await self._try_both()
        else:
            try:
                await self._initialize()
            except (RpcError, RejectedError) as refusal:
                try:
                    await self._discover()
                except (RpcError, UpstreamError):
                    raise refusal from None

    def begin(
        self,
        method: str,
        params: Json,
        caller: Caller | None = None,
        schema: Mapping[str, Any] | None = None,
        origin: object = None,
    ) -> PendingRequest:
        """Send a request. `schema` is the tool's, which may want arguments repeated in headers."""
        if self.end is not None:
            raise UndeliveredError(self.end)
        pending = PendingRequest(next(self._ids), method, caller, origin)
        if caller is not None:
            self.was_called = True
            self.clients.add(client_of(caller, origin))
        progress = caller is not None and caller.channel.progress_token is not None
        meta = object_in(params, "_meta") | ({"progressToken": pending.id} if progress else {})
        headers = self._headers()
        if method == "server/discover" or (self.stateless and method != "initialize"):
            meta = _envelope(self._declared) | meta
            headers = routing_headers(method, params, schema) if self.transport.has_headers else {}
        self._pending[pending.id] = pending
        params = params | {"_meta": meta} if meta else params
        self.transport.send({"jsonrpc": "2.0", "id": pending.id, "method": method, "params": params}, headers)
        return pending

    async def request(self, method: str, params: Json) -> Json:
        """A request of Ariel's own."""
        pending = self.begin(method, params)
        try:
            return await self.answer_to(pending)
        finally:
            self.cancel(pending, tell=method not in ("initialize", "server/discover"))

    async def answer_to(self, pending: PendingRequest) -> Json:
        while isinstance(event := await pending.events.get(), dict) and "method" in event:
            pass
        return result_of(event)

    def cancel(self, pending: PendingRequest, *, tell: bool = True) -> None:
        """Does nothing to a request that has ended."""
        if not self._finish(pending.id):
            return
        if pending.caller is not None:
            caller, until = pending.caller, time.monotonic() + _ABANDONED_SECONDS
            self._still_running()[pending.id] = _Abandoned(caller.viewer, pending.origin, caller.session, until)
            is_anonymous = caller.remote and caller.session is None
            self.silent_since = NO_ONE if is_anonymous else client_of(caller, pending.origin)
        # Over stateless HTTP, closing the request's stream is the cancellation.
        if tell and not (self.stateless and self.transport.has_headers):
            self._send({"method": "notifications/cancelled", "params": {"requestId": pending.id}})

    def forget(self, client: object, *, with_calls: bool) -> None:
        """A client has left. `with_calls`, those that it cancelled no longer keep questions from the others."""
        self.clients.discard(client)
        if with_calls:
            calls = self._abandoned.items()
            self._abandoned = {number: call for number, call in calls if client not in (call.origin, call.session)}

    def may_hang(self, client: object) -> bool:
        """Whether another client has given up a call. One that did so itself knows why, and may count on the state."""
        if self.silent_since not in (None, client):
            return True
        return any(it.is_orphaned and it.caller and it.caller.session is not client for it in self._pending.values())

    async def ping(self) -> None:
        await self.request("server/discover" if self.stateless else "ping", {})

    def notify(self, method: str) -> None:
        self._send({"method": method})

    def reply(self, question: Json, answer: Json | RpcError) -> None:
        if isinstance(answer, RpcError):
            self._send({"id": question["id"], "error": {"code": answer.code, "message": answer.message}})
        else:
            self._send({"id": question["id"], "result": answer})

    def receive(self, message: Json, related: int | None = None) -> None:
        method, params = message.get("method"), object_in(message, "params")
        self.silent_since = None
        if method is None:
            self._abandoned.pop(request_id := self._answered_request(message, related), None)
            if pending := self._finish(request_id):
                pending.worth_repeating = "result" in message
                pending.events.put_nowait(message)
        elif "id" in message:
            self._receive_question(message, related)
        elif method == "notifications/progress":
            self._pass_on(message, self._pending.get(_own_id(params.get("progressToken"))))
        elif method in ("notifications/message", "notifications/elicitation/complete"):
            self._pass_on(message, next(iter(self._concerned(related)), None))
        elif isinstance(method, str):
            self._notified(method, params)

    def fail(self, request_id: int, error: UpstreamError) -> None:
        if pending := self._finish(request_id):
            pending.worth_repeating = not isinstance(error, RejectedError) or error.status >= 500
            pending.events.put_nowait(error)

    def lose(self, reason: str) -> None:
        if self.end is None:
            self.end = reason
            for request_id in list(self._pending):
                self.fail(request_id, UpstreamError(reason))
            self._lost()

    @property
    def idle(self) -> bool:
        return all(pending.caller is None for pending in self._pending.values())

    @property
    def has_abandoned_calls(self) -> bool:
        return bool(self._still_running()) or self.silent_since is not None

    @property
    def holds_state(self) -> bool:
        """Callers may have left state in it. A remote server of the stateless era keeps none by connection."""
        return self.was_called and not (self.stateless and self.transport.has_headers)

    async def _try_both(self) -> None:
        """The stateless era is preferred. An older server may do anything with its opening request."""
        discovery = asyncio.ensure_future(self._discover())
        try:
            await asyncio.wait([discovery], timeout=_DISCOVERY_SECONDS)
            if discovery.done() and not self._may_be_older(discovery.exception()):
                return discovery.result()
            try:
                await self._initialize()
            except (RpcError, RejectedError):
                if discovery.done() and discovery.exception():
                    raise
                await discovery  # it was only slow to start
        finally:
            discovery.cancel()
            await asyncio.gather(discovery, return_exceptions=True)

    def _may_be_older(self, error: BaseException | None) -> bool:
        not_about_the_era = isinstance(error, UndeliveredError | CredentialsError | RateLimitedError)
        return isinstance(error, RpcError | UpstreamError) and not not_about_the_era and self.end is None

    async def _discover(self) -> None:
        result = await self.request("server/discover", {})
        if STATELESS_VERSION not in str(result.get("supportedVersions")):
            raise RejectedError(f"does not speak revision {STATELESS_VERSION}")
        if self._version is None:
            self.stateless, self.capabilities = True, object_in(result, "capabilities")
            self.greeting = result

    async def _initialize(self) -> None:
        hello = {"protocolVersion": HANDSHAKE_VERSION, "capabilities": self.declared, "clientInfo": _IDENTITY}
        self.greeting = result = await self.request("initialize", hello)
        self.stateless, self.capabilities = False, object_in(result, "capabilities")
        self._version = str(result.get("protocolVersion", HANDSHAKE_VERSION))
        self.notify("notifications/initialized")

    def _headers(self) -> dict[str, str]:
        return {"mcp-protocol-version": self._version} if self._version else {}

    def _send(self, message: Json) -> None:
        if self.end is None:
            self.transport.send({"jsonrpc": "2.0", **message}, self._headers())

    def _finish(self, request_id: int) -> PendingRequest | None:
        self.transport.forget(request_id)
        return self._pending.pop(request_id, None)

    def _answered_request(self, answer: Json, related: int | None) -> int:
        """A server that cannot read a request gives an error with `id: null`. 0 is no request."""
        if answer.get("id") is not None or "error" not in answer:
            return _own_id(answer.get("id"))
        only_the_probe = [request.method for request in self._pending.values()] == ["server/discover"]
        return related or (next(iter(self._pending)) if only_the_probe else 0)

    def _receive_question(self, question: Json, related: int | None) -> None:
        if question["method"] == "ping":
            self.reply(question, {})
        elif question["method"] == "roots/list" and self._list_roots:
            self.reply(question, {"roots": self._list_roots()})
        elif question["method"] == "roots/list" or str(question["method"]) not in QUESTIONS:
            self.reply(question, RpcError(METHOD_NOT_FOUND, "Method not found"))
        elif (calls := self._concerned(related)) and (len(calls) == 1 or _share_a_session(calls)):
            if not self._pass_on(question, calls[0]):
                self.reply(question, RpcError(INTERNAL_ERROR, "Too many messages are waiting for the client."))
        else:
            refusal = "The gateway cannot tell which caller this question is for, so it asked no one."
            self.reply(question, RpcError(INTERNAL_ERROR, refusal))

    def _concerned(self, related: int | None) -> list[PendingRequest]:
        """The calls that a message may be about, newest first; none unless they are all one client's."""
        candidates = self._pending.values() if related is None else filter(None, [self._pending.get(related)])
        calls = {pending: pending.caller for pending in candidates if pending.caller}
        # A gateway on stdio has one client. Over HTTP, only a session shows that two calls are the same client's.
        clients = {caller.remote and (caller.session or pending) for pending, caller in calls.items()}
        keys = {(caller.viewer, pending.origin) for pending, caller in calls.items()}
        if related is None:
            keys.update((call.viewer, call.origin) for call in self._still_running().values())
        return list(calls)[::-1] if len(clients) == len(keys) == 1 else []

    def _still_running(self) -> dict[int, _Abandoned]:
        while self._abandoned and next(iter(self._abandoned.values())).until < time.monotonic():
            del self._abandoned[next(iter(self._abandoned))]
        return self._abandoned

    def _pass_on(self, message: Json, pending: PendingRequest | None) -> bool:
        if pending is None or pending.events.qsize() >= _MOST_WAITING_NOTICES:
            return False
        pending.events.put_nowait(message)
        return True


def client_of(caller: Caller, origin: object) -> object:
    """What stays the same from one call of a client to its next. Over stateless HTTP, only its key's rights do."""
    if caller.remote:
        return caller.session or caller.viewer
    return origin


def result_of(answer: Json | UpstreamError) -> Json:
    if isinstance(answer, UpstreamError):
        raise answer
    if isinstance(result := answer.get("result"), dict):
        return result
    if not isinstance(code := object_in(answer, "error").get("code"), int):
        raise UpstreamError("gave an answer that is neither a result nor an error")
    raise RpcError(code, str(answer["error"].get("message", "")), answer["error"].get("data"))


def _share_a_session(calls: list[PendingRequest]) -> bool:
    """Then the client is asked as a whole, and no one need know which of its calls a question is about."""
    return all(call.caller and call.caller.session for call in calls)


def _own_id(value: Any) -> int:
    """Ariel's ids are numbers from 1. Some servers hand them back as text."""
    return value if type(value) is int else int(text) if (text := str(value)[:18]).isdecimal() else 0


def _envelope(declared: Json) -> Json:
    fields = {"protocolVersion": STATELESS_VERSION, "clientInfo": _IDENTITY, "clientCapabilities": declared}
    return {META + name: value for name, value in fields.items()}


def routing_headers(method: str, params: Json, schema: Mapping[str, Any] | None) -> dict[str, str]:
    headers = {"mcp-protocol-version": STATELESS_VERSION, "mcp-method": method}
    if method in _NAMED_BY and isinstance(params.get(_NAMED_BY[method]), str):
        from mcp.shared.inbound import encode_header_value, mcp_param_headers, x_mcp_header_map

        headers["mcp-name"] = encode_header_value(params[_NAMED_BY[method]])
        headers |= mcp_param_headers(x_mcp_header_map(schema), object_in(params, "arguments"))
    return headers
