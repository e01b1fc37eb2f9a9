"""Telling each client only of the changes that concern it: its own lists, and the resources that it watches."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from mcp.server.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ResourceUpdated,
    ServerEvent,
    ToolsListChanged,
)

from mcp_server.errors import RpcError
from mcp_server.gateway import Gateway
from mcp_server.gateway.call_path import tool_list
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.inventory import Inventory
from mcp_server.messages import compact
from mcp_server.tasks import Tasks
from mcp_server.upstream.passthrough import Passthrough
from tiers import Loaded


@dataclass(eq=False)
class Subscriber:
    """A session of the handshake era, or a listening stream of the stateless one."""

    caller: Caller
    send: Callable[[ServerEvent], None]
    watches: dict[str, Callable[[], None]] = field(default_factory=dict)
    """For each watched resource, the function that ends the watch."""


class Outbox:
    """Sends one client's notifications in order. While it does not read, repeats of one that waits are merged."""

    def __init__(self, send: Callable[[ServerEvent], Awaitable[None]]) -> None:
        self._send = send
        self._waiting: dict[ServerEvent, None] = {}
        self._sending: asyncio.Task[None] | None = None

    def put(self, event: ServerEvent) -> None:
        self._waiting[event] = None
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())

    def close(self) -> None:
        if self._sending:
            self._sending.cancel()

    async def _send_all(self) -> None:
        while self._waiting:
            event = next(iter(self._waiting))
            del self._waiting[event]
            await self._send(event)


class StreamBus:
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


class ChangeNotifier:
    """Tells each subscriber when one of its lists, or a resource that it watches, has changed."""

    def __init__(self, gateway: Gateway, passthrough: Passthrough, tasks: Tasks) -> None:
        self._gateway, self._passthrough, self._tasks = gateway, passthrough, tasks
        self._subscribers: dict[Subscriber, tuple[Inventory, dict[str, object]]] = {}
        """Each with the tools, and the prompts and resources, that it was last told of."""
        gateway.on_catalog_change.append(self._announce)

    def join(self, subscriber: Subscriber) -> None:
        caller = subscriber.caller
        self._subscribers[subscriber] = self._gateway.inventory_for(caller), self._passthrough.side_lists(caller)

    def leave(self, subscriber: Subscriber) -> None:
        self._subscribers.pop(subscriber, None)
        for uri in list(subscriber.watches):
            self.unwatch(subscriber, uri)

    async def watch(self, subscriber: Subscriber, uri: str) -> None:
        """Raises RpcError for a resource that this caller does not have."""
        end = await self._passthrough.watch(uri, subscriber.caller, lambda: subscriber.send(ResourceUpdated(uri)))
        self.unwatch(subscriber, uri)
        subscriber.watches[uri] = end
        if subscriber not in self._subscribers:
            self.unwatch(subscriber, uri)

    def unwatch(self, subscriber: Subscriber, uri: str) -> None:
        with suppress(KeyError):
            subscriber.watches.pop(uri)()

    def _announce(self) -> None:
        kinds: dict[str, ServerEvent] = {"prompts": PromptsListChanged(), "resources": ResourcesListChanged()}
        for subscriber, (before, told) in list(self._subscribers.items()):
            self.join(subscriber)
            now, current = self._subscribers[subscriber]
            if now is not before and _mark_of(before, subscriber.caller) != _mark_of(now, subscriber.caller):
                subscriber.send(ToolsListChanged())
            for kind, event in kinds.items():
                if current[kind] != told[kind]:
                    subscriber.send(event)
            if now.config is not before.config and subscriber.watches:
                self._tasks.spawn(self._renew_watches(subscriber))

    async def _renew_watches(self, subscriber: Subscriber) -> None:
        """After a reload a resource may be on another instance, or no longer this caller's."""
        for uri in list(subscriber.watches):
            try:
                if uri in subscriber.watches:
                    await self.watch(subscriber, uri)
            except RpcError:
                self.unwatch(subscriber, uri)


def _mark_of(inventory: Inventory, caller: Caller) -> int:
    """It differs when the caller's list of tools does. Clients with the same surface share the work."""
    surface = inventory.surface(caller.viewer, caller.session.loaded if caller.session else Loaded())
    if surface not in inventory.listing_marks:
        inventory.listing_marks[surface] = hash(compact(tool_list(inventory, surface)))
    return inventory.listing_marks[surface]
