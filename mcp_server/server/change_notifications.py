"""Telling each client only of the changes that concern it: its own lists, and the resources that it watches."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from mcp.server.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    ResourceUpdated,
    ServerEvent,
    ToolsListChanged,
)

from mcp_server.gateway import Gateway
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.listing import listed_tools
from mcp_server.server.prompts_and_resources import PromptsAndResources
from tiers import Loaded, Viewer


@dataclass(eq=False)
class Subscriber:
    """A session of the handshake era, or a listening stream of the stateless one."""

    caller: Caller
    send: Callable[[ServerEvent], None]
    watches: dict[str, Callable[[], None]] = field(default_factory=dict)


class ChangeNotifier:
    def __init__(self, gateway: Gateway, passthrough: PromptsAndResources) -> None:
        self._gateway, self._passthrough = gateway, passthrough
        self._inventory = gateway.inventory
        self._subscribers: set[Subscriber] = set()
        gateway.on_catalog_change.append(self._announce)

    def join(self, subscriber: Subscriber) -> None:
        self._subscribers.add(subscriber)

    def leave(self, subscriber: Subscriber) -> None:
        self._subscribers.discard(subscriber)
        for uri in list(subscriber.watches):
            self.unwatch(subscriber, uri)

    async def watch(self, subscriber: Subscriber, uri: str) -> None:
        """Raises RpcError for a resource that this caller does not have."""
        end = await self._passthrough.watch(uri, subscriber.caller, lambda: subscriber.send(ResourceUpdated(uri)))
        self.unwatch(subscriber, uri)
        subscriber.watches[uri] = end

    def unwatch(self, subscriber: Subscriber, uri: str) -> None:
        with suppress(KeyError):
            subscriber.watches.pop(uri)()

    def _announce(self) -> None:
        before, self._inventory = self._inventory, self._gateway.inventory
        changed = self._passthrough.take_changes()
        kinds: dict[str, ServerEvent] = {"prompts": PromptsListChanged(), "resources": ResourcesListChanged()}

        @cache
        def events(viewer: Viewer, loaded: Loaded) -> list[ServerEvent]:
            now = self._inventory.surface(viewer, loaded)
            found: list[ServerEvent] = [event for kind, event in kinds.items() if changed[kind] & set(now.families)]
            return [ToolsListChanged()] * (listed_tools(before.surface(viewer, loaded)) != listed_tools(now)) + found

        for subscriber in list(self._subscribers):
            session = subscriber.caller.session
            for event in events(subscriber.caller.viewer, session.loaded if session else Loaded()):
                subscriber.send(event)
