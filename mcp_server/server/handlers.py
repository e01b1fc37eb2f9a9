"""The MCP server over a gateway, for both protocol eras.

fastmcp hosts it, but the handlers sit directly on its protocol server: its tool objects would rebuild every schema
at each listing, rewrite results, and answer an unknown tool with `isError` where the protocol wants -32602.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mcp.server.context import CallNext, HandlerResult
from mcp.server.subscriptions import ListenHandler, ResourceUpdated, ServerEvent, ToolsListChanged
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import event_to_notification
from mcp_types import RequestParams, SubscriptionsListenRequestParams, SubscriptionsListenResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_server import __version__
from mcp_server.errors import INVALID_PARAMS, RpcError
from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import Caller, Session
from mcp_server.messages import Json, object_in
from mcp_server.server.change_notifications import ChangeNotifier, Subscriber
from mcp_server.server.prompts_and_resources import PromptsAndResources
from mcp_server.server.request_channel import RequestChannel
from mcp_server.server.sdk_adapter import Request, connection_of, host_server
from mcp_server.upstream.catalog import LISTS

CALLER_IN_SCOPE = "ariel.caller"
"""Where the HTTP layer leaves the authenticated `Caller`, in the request's ASGI scope."""

# A list depends on the caller's key and on the upstreams' state, so no one may cache or share it.
_UNCACHED: Json = {"ttlMs": 0, "cacheScope": "private"}
_MOST_WATCHES = 1000

Answer = Callable[[Request, Json], Awaitable[Json]]


@dataclass(eq=False)
class _Client:
    """What is kept for a connection of the handshake era."""

    subscriber: Subscriber
    log_level: str | None = None
    awaited_lists: int = 0


class _Stream:
    """The SDK's event bus, for one listening stream alone."""

    def __init__(self) -> None:
        self._listeners: list[Callable[[ServerEvent], None]] = []

    def send(self, event: ServerEvent) -> None:
        for listener in self._listeners:
            listener(event)

    async def publish(self, event: ServerEvent) -> None:
        self.send(event)

    def subscribe(self, listener: Callable[[ServerEvent], None]) -> Callable[[], None]:
        self._listeners.append(listener)
        return self._listeners.clear


class Server:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.fastmcp, self.protocol = host_server("ariel", __version__, self._lifespan)
        self.protocol.middleware.append(self._answer)
        self.protocol.add_request_handler("subscriptions/listen", SubscriptionsListenRequestParams, self._listen)
        self._passthrough = passthrough = PromptsAndResources(gateway)
        self._notifier = ChangeNotifier(gateway, passthrough)
        self._answers: dict[str, Answer] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        for kind, (method, _, _) in LISTS.items():
            self._serve(method, {kind: [], **_UNCACHED}, partial(self._list, kind))
        self._serve("tools/call", {"content": []}, self._call_tool)
        self._serve("prompts/get", {"messages": []}, self._as_caller(passthrough.get_prompt))
        self._serve("resources/read", {"contents": [], **_UNCACHED}, self._as_caller(passthrough.read_resource))
        self._serve("logging/setLevel", {}, self._set_log_level)
        if gateway.config.file.servers:
            self._serve("completion/complete", {"completion": {"values": []}}, self._as_caller(passthrough.complete))
            self._serve("resources/subscribe", {}, self._subscribe)
            self._serve("resources/unsubscribe", {}, self._unsubscribe)

    def caller_of(self, request: Request) -> Caller:
        caller = self._sender_of(request)
        if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return replace(caller, channel=RequestChannel(request, None))
        client = self._client_of(request)
        session = client.subscriber.caller.session
        return replace(caller, session=session, channel=RequestChannel(request, client.log_level))

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        async with self.gateway.running():
            self._spawn(
                self.gateway.wait_for_catalogs()
            )  # servers with no cached catalog start while the client says hello
            try:
                yield
            finally:
                for task in self._tasks:
                    task.cancel()

    def _serve(self, method: str, empty: Json, answer: Answer) -> None:
        """The SDK checks the request and shapes an empty result for the client's revision; `_answer` fills it in.

        Given the real result, the SDK would copy it, reorder it and drop the fields that it does not know.
        """
        shape = empty and empty | {"resultType": "complete"}  # older clients refuse any field in an empty result

        async def handler(request: Request, params: RequestParams) -> Json:
            return shape

        self.protocol.add_request_handler(method, RequestParams, handler)
        self._answers[method] = answer

    async def _answer(self, ctx: Request, call_next: CallNext) -> HandlerResult:
        shape = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover") and isinstance(shape, dict):
            return shape | self._greeting(ctx)
        if ctx.method not in self._answers or not isinstance(shape, dict):
            return shape
        try:
            result = await self._answers[ctx.method](ctx, dict(ctx.params or {}))
        except RpcError as error:
            raise MCPError(error.code, error.message, error.data) from None
        meta = object_in(result, "_meta") | object_in(shape, "_meta")
        return ({} if "resultType" in result else shape) | result | ({"_meta": meta} if meta else {})

    def _greeting(self, request: Request) -> Json:
        instructions = self.gateway.instructions(self.gateway.surface(self._sender_of(request)))
        return {"instructions": instructions} if instructions else {}

    def _as_caller(self, answer: Callable[[Json, Caller], Awaitable[Json]]) -> Answer:
        return lambda request, params: answer(params, self.caller_of(request))

    async def _call_tool(self, request: Request, params: Json) -> Json:
        return await self.gateway.call(params["name"], params.get("arguments") or {}, self.caller_of(request))

    async def _list(self, kind: str, request: Request, _: Json) -> Json:
        caller = self.caller_of(request)
        if kind != "tools":
            return {kind: await self._passthrough.listing(kind, caller)}
        if caller.session is None:
            return {kind: await self.gateway.list_tools(caller)}
        client = self._client_of(request)
        client.awaited_lists += 1
        try:
            return {kind: await self.gateway.list_tools(caller)}
        finally:
            client.awaited_lists -= 1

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
        stream = _Stream()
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
        return request.request.scope[CALLER_IN_SCOPE] if request.request else self.gateway.local_caller

    def _client_of(self, request: Request) -> _Client:
        connection = connection_of(request)

        def send(event: ServerEvent) -> None:
            if not (client.awaited_lists and event == ToolsListChanged()):  # the list on its way is the new one
                params = {"uri": event.uri} if isinstance(event, ResourceUpdated) else None
                self._spawn(connection.notify(event_to_notification(event, {}).method, params))

        if "ariel" not in connection.state:
            session = Session(connection.send_tool_list_changed)
            subscriber = Subscriber(replace(self._sender_of(request), session=session), send)
            connection.state["ariel"] = _Client(subscriber)
            connection.exit_stack.callback(self._notifier.leave, subscriber)
            self._notifier.join(subscriber)
        client: _Client = connection.state["ariel"]
        return client

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
