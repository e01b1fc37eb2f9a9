"""The MCP server over a gateway, for both protocol eras.

fastmcp hosts it, but the handlers sit directly on its protocol server: its tool objects would rebuild every schema
at each listing, rewrite results, and answer an unknown tool with `isError` where the protocol wants -32602.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mcp.server.connection import Connection
from mcp.server.context import CallNext, HandlerResult, ServerMiddleware
from mcp.server.runner import serve_dual_era_loop
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import ListenHandler, ResourceUpdated, ServerEvent, ToolsListChanged
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import event_to_notification
from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    RequestParams,
    SubscriptionsListenRequestParams,
    SubscriptionsListenResult,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_server import __version__
from mcp_server.assembly import AssembledGateway
from mcp_server.errors import INVALID_PARAMS, RpcError
from mcp_server.gateway.caller import Caller, Session
from mcp_server.messages import GREETINGS, META, Json, object_in
from mcp_server.server.change_notifications import ChangeNotifier, Outbox, StreamBus, Subscriber
from mcp_server.server.client_features import ClientFeatures
from mcp_server.server.direct_calls import DirectCalls
from mcp_server.server.fallback import connections_in
from mcp_server.server.request_channel import ConnectionChannel, RequestChannel
from mcp_server.server.sdk_adapter import Request, WriteStream, connection_of, host_server
from mcp_server.tasks import Tasks
from mcp_server.upstream.catalog.reading import LISTS

CALLER_IN_SCOPE = "ariel.caller"
"""Where the HTTP layer leaves the authenticated `Caller`, in the request's ASGI scope."""

# A list depends on the caller's key and on the upstreams' state, so no one may cache or share it.
_UNCACHED: Json = {"ttlMs": 0, "cacheScope": "private"}
_MOST_WATCHES = 1000
_MAY_ASK = ("tools/call", "prompts/get", "resources/read")
"""The requests that reach a server, and that the stateless era lets end in a question."""
_ROOTS_BEFORE_LIST_SECONDS = 0.5
_ROOTS_DUE = ("notifications/initialized", "notifications/roots/list_changed")

Answer = Callable[[Request, Json], Awaitable[Json]]


@dataclass(eq=False)
class _Client:
    """What is kept for a connection of the handshake era."""

    subscriber: Subscriber
    log_level: str | None = None
    awaited_lists: int = 0


def _without_fastmcp_on_calls(layer: ServerMiddleware[Any]) -> ServerMiddleware[Any]:
    """fastmcp's layer prepares contexts for its own tool objects, of which Ariel has none."""
    from fastmcp.server.low_level import FastMCPServerMiddleware  # only after `host_server` has imported fastmcp

    async def unless_call(ctx: Request, call_next: CallNext) -> HandlerResult:
        if ctx.method == "tools/call":
            return await call_next(ctx)
        return await layer(ctx, call_next)

    return unless_call if isinstance(layer, FastMCPServerMiddleware) else layer


class Server:
    """Answers MCP requests from a gateway, and runs that gateway while it serves."""

    def __init__(self, gateway: AssembledGateway) -> None:
        self.gateway = gateway
        self.fastmcp, self.protocol = host_server("ariel", __version__, self._lifespan)
        layers = map(_without_fastmcp_on_calls, self.protocol.middleware)
        self.protocol.middleware[:] = [*layers, self._stamp, self._answer]
        self.protocol.add_request_handler("subscriptions/listen", SubscriptionsListenRequestParams, self._listen)
        self._passthrough = passthrough = gateway.passthrough
        self._tasks = Tasks()
        self._notifier = ChangeNotifier(gateway, passthrough, self._tasks)
        self._features = ClientFeatures(gateway, passthrough)
        self._direct = DirectCalls()
        self._greeting: Json = {}
        self._answers: dict[str, Answer] = {}
        for kind, (method, _, _) in LISTS.items():
            self._serve(method, {kind: [], **_UNCACHED}, partial(self._list, kind))
        self._serve("tools/call", {"content": []}, self._call_tool)
        self._serve("prompts/get", {"messages": []}, self._as_caller(passthrough.get_prompt))
        self._serve("resources/read", {"contents": [], **_UNCACHED}, self._as_caller(passthrough.read_resource))
        self._serve("logging/setLevel", {}, self._set_log_level)
        self._serve_upstream_methods()
        gateway.on_catalog_change.append(self._serve_upstream_methods)

    async def serve_lines(self, lines: Any) -> None:
        """Serve one client. `lines` is its `LineServer`."""
        async with self.protocol.lifespan(self.protocol) as state:
            for connection in connections_in(lines):
                self._direct = DirectCalls()
                self._direct.send = lines.send
                for_the_sdk: Any = self._direct.lines_for_the_sdk(connection)
                async with stdio_server(for_the_sdk, lines) as (read_stream, refusals), refusals:
                    await serve_dual_era_loop(self.protocol, read_stream, WriteStream(lines.send), lifespan_state=state)

    def caller_of(self, request: Request) -> Caller:
        caller = self._sender_of(request)
        if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return replace(caller, channel=RequestChannel(request, None, self._greeting))
        client = self._client_of(request)
        session = client.subscriber.caller.session
        return replace(caller, session=session, channel=RequestChannel(request, client.log_level))

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        async with self.gateway.running():
            self._tasks.spawn(self.gateway.follow_config())
            if self.gateway.config.settings.transport == "http":
                self._tasks.spawn(self.gateway.wait_for_catalogs())
            try:
                yield
            finally:
                self._features.close()
                self._tasks.cancel()
                await self._direct.close()

    def _serve_upstream_methods(self) -> None:
        """They add capabilities, so they are offered only once there are servers."""
        if self.gateway.config.file.servers and "completion/complete" not in self._answers:
            complete = self._as_caller(self._passthrough.complete)
            self._serve("completion/complete", {"completion": {"values": []}}, complete)
            self._serve("resources/subscribe", {}, self._subscribe)
            self._serve("resources/unsubscribe", {}, self._unsubscribe)

    def _serve(self, method: str, empty: Json, answer: Answer) -> None:
        """The SDK checks the request and shapes an empty result for the client's revision; `_answer` fills it in.

        Given the real result, the SDK would copy it, reorder it and drop the fields that it does not know.
        """
        shape = dict(empty)
        if empty:  # older clients refuse any field in an empty result
            shape["resultType"] = "complete"

        async def handler(request: Request, params: RequestParams) -> Json:
            return shape

        self.protocol.add_request_handler(method, RequestParams, handler)
        self._answers[method] = answer

    async def _stamp(self, ctx: Request, call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if isinstance(result, dict) and META + "serverInfo" in object_in(result, "_meta"):
            return self.gateway.stamped(result)
        return result

    async def _answer(self, ctx: Request, call_next: CallNext) -> HandlerResult:
        shape = await call_next(ctx)
        if self._direct.opens(ctx.request_id) and isinstance(shape, dict):
            client = self._client_of(ctx)
            channel = RequestChannel(ctx, client.log_level)
            self._direct.open(partial(self._call_directly, client.subscriber.caller, channel, shape))
        question = None
        if not ctx.request:
            question = await self._note_client_features(ctx)
        is_greeting = ctx.method in GREETINGS
        if not isinstance(shape, dict) or not (is_greeting or ctx.method in self._answers):
            return shape
        try:
            if is_greeting:
                return await self.gateway.greeting(shape, self._sender_of(ctx))
            result = question or await self._answers[ctx.method](ctx, dict(ctx.params or {}))
        except RpcError as error:
            raise MCPError(error.code, error.message, error.data) from None
        meta = object_in(result, "_meta") | object_in(shape, "_meta")
        if "resultType" not in result:
            result = shape | result
        if meta:
            result = result | {"_meta": meta}
        return result

    async def _call_directly(
        self, sender: Caller, earlier: RequestChannel, shape: Json, params: Json, request_id: int | str
    ) -> Json:
        await self._features.wait_for_roots()
        caller = replace(sender, channel=ConnectionChannel(earlier, params, request_id))
        return shape | await self.gateway.call(params["name"], params.get("arguments") or {}, caller)

    async def _note_client_features(self, request: Request) -> Json | None:
        """On stdio. For a stateless client, it may give the question for its roots that has to come first."""
        params = dict(request.params or {})
        if request.method in GREETINGS:
            self._greeting = params
        features = self._features
        stateless = request.protocol_version in MODERN_PROTOCOL_VERSIONS
        declared = None
        if request.method == "initialize":
            declared = params.get("capabilities")
        elif stateless:
            declared = object_in(params, "_meta").get(CLIENT_CAPABILITIES_META_KEY)
        if (
            isinstance(declared, dict)
            and features.declare(declared)
            and (stateless or not self._passthrough.wants_roots)
        ):
            self._tasks.spawn(self.gateway.wait_for_catalogs())  # servers with no cached catalog start meanwhile
        if request.method in _MAY_ASK:
            if stateless:
                return features.question_for(params)
            await features.wait_for_roots()
        elif request.method.endswith("/list") and not stateless:
            await features.wait_for_roots(_ROOTS_BEFORE_LIST_SECONDS)
        elif request.method in _ROOTS_DUE and not stateless:
            features.roots_changed(connection_of(request))
        return None

    def _as_caller(self, answer: Callable[[Json, Caller], Awaitable[Json]]) -> Answer:
        return lambda request, params: answer(params, self.caller_of(request))

    async def _call_tool(self, request: Request, params: Json) -> Json:
        return await self.gateway.call(params["name"], params.get("arguments") or {}, self.caller_of(request))

    async def _list(self, kind: str, request: Request, _: Json) -> Json:
        caller = self.caller_of(request)
        if kind != "tools":
            return {kind: await self._passthrough.listing(kind, caller)}
        if caller.session is None:
            return await self._list_tools(caller)
        client = self._client_of(request)
        client.awaited_lists += 1
        try:
            return await self._list_tools(caller)
        finally:
            client.awaited_lists -= 1

    async def _list_tools(self, caller: Caller) -> Json:
        tools = await self.gateway.list_tools(caller)
        await self._passthrough.tell_of_changes(caller)
        return {"tools": tools}

    async def _set_log_level(self, request: Request, params: Json) -> Json:
        self._client_of(request).log_level = params["level"]
        return {}

    async def _subscribe(self, request: Request, params: Json) -> Json:
        subscriber = self._client_of(request).subscriber
        if len(subscriber.watches) >= _MOST_WATCHES:
            raise RpcError(INVALID_PARAMS, f"A session can watch {_MOST_WATCHES:,} resources. Unsubscribe from some.")
        await self._notifier.watch(subscriber, params["uri"])
        return {}

    async def _unsubscribe(self, request: Request, params: Json) -> Json:
        self._notifier.unwatch(self._client_of(request).subscriber, params["uri"])
        return {}

    async def _listen(self, request: Request, params: SubscriptionsListenRequestParams) -> SubscriptionsListenResult:
        stream = StreamBus()
        subscriber = Subscriber(self.caller_of(request), stream.send)
        self._notifier.join(subscriber)
        try:
            for uri in (params.notifications.resource_subscriptions or [])[:_MOST_WATCHES]:
                with suppress(RpcError):  # the acknowledgement leaves it out
                    await self._notifier.watch(subscriber, uri)
            params.notifications.resource_subscriptions = list(subscriber.watches)
            return await ListenHandler(stream)(request, params)
        finally:
            self._notifier.leave(subscriber)

    def _sender_of(self, request: Request) -> Caller:
        if not request.request:
            return self.gateway.local_caller
        sender: Caller = request.request.scope[CALLER_IN_SCOPE]
        return sender

    def _client_of(self, request: Request) -> _Client:
        connection = connection_of(request)
        client: _Client = connection.state.get("ariel") or self._add_client(connection, self._sender_of(request))
        return client

    def _add_client(self, connection: Connection, sender: Caller) -> _Client:
        async def notify(event: ServerEvent) -> None:
            params = {"uri": event.uri} if isinstance(event, ResourceUpdated) else None
            await connection.notify(event_to_notification(event, {}).method, params)

        def send(event: ServerEvent) -> None:
            if not (client.awaited_lists and event == ToolsListChanged()):  # the list on its way is the new one
                outbox.put(event)

        def leave() -> None:
            outbox.close()
            self._notifier.leave(client.subscriber)
            self._passthrough.end_session(session)

        outbox = Outbox(notify)
        session = Session(connection.send_tool_list_changed)
        connection.state["ariel"] = client = _Client(Subscriber(replace(sender, session=session), send))
        connection.exit_stack.callback(leave)
        self._notifier.join(client.subscriber)
        return client
