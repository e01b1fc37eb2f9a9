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

from mcp_server.calls import Caller
from mcp_server.gateway import Gateway
from mcp_server.listing import listed_tools
from mcp_server.upstream.passthrough import Passthrough
from tiers import Loaded, Viewer


@dataclass(eq=False)
class Audience:
    """A session of the handshake era, or a listening stream of the stateless one."""

    caller: Caller
    tell: Callable[[ServerEvent], None]
    watches: dict[str, Callable[[], None]] = field(default_factory=dict)


class News:
    def __init__(self, gateway: Gateway, passthrough: Passthrough) -> None:
        self._gateway, self._passthrough = gateway, passthrough
        self._inventory = gateway.inventory
        self._audiences: set[Audience] = set()
        gateway.on_catalog_change.append(self._announce)

    def join(self, audience: Audience) -> None:
        self._audiences.add(audience)

    def leave(self, audience: Audience) -> None:
        self._audiences.discard(audience)
        for uri in list(audience.watches):
            self.unwatch(audience, uri)

    async def watch(self, audience: Audience, uri: str) -> None:
        """Raises RpcError for a resource that this caller does not have."""
        end = await self._passthrough.watch(uri, audience.caller, lambda: audience.tell(ResourceUpdated(uri)))
        self.unwatch(audience, uri)
        audience.watches[uri] = end

    def unwatch(self, audience: Audience, uri: str) -> None:
        with suppress(KeyError):
            audience.watches.pop(uri)()

    def _announce(self) -> None:
        before, self._inventory = self._inventory, self._gateway.inventory
        changed = self._passthrough.take_changes()
        kinds: dict[str, ServerEvent] = {"prompts": PromptsListChanged(), "resources": ResourcesListChanged()}

        @cache
        def events(viewer: Viewer, loaded: Loaded) -> list[ServerEvent]:
            now = self._inventory.surface(viewer, loaded)
            found: list[ServerEvent] = [event for kind, event in kinds.items() if changed[kind] & set(now.families)]
            return [ToolsListChanged()] * (listed_tools(before.surface(viewer, loaded)) != listed_tools(now)) + found

        for audience in list(self._audiences):
            session = audience.caller.session
            for event in events(audience.caller.viewer, session.loaded if session else Loaded()):
                audience.tell(event)
