"""The gateway: one config, its sources of tools, and the calls under way."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager

import anyio

from mcp_server.audit_log import AuditLog, CallRecord
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.gateway.audit import record_of
from mcp_server.gateway.call import Call
from mcp_server.gateway.call_path import follow_path, own_cards, tool_list
from mcp_server.gateway.caller import Caller, local_viewer
from mcp_server.gateway.client_channel import Confirmations
from mcp_server.gateway.inventory import Inventory
from mcp_server.gateway.listing.instructions import instructions_for
from mcp_server.gateway.results.cache import HeldResults, ResultCache
from mcp_server.gateway.routes.flat import app_only_entries, viewer_of
from mcp_server.gateway.sources import Source
from mcp_server.messages import Json
from slots.call import Services
from tiers import Loaded, Surface, Viewer

logger = logging.getLogger(__name__)
_NOTHING_LOADED = Loaded()


class Gateway:
    """Lists the tools that a caller may see, and takes their calls. `build_gateway` makes one."""

    def __init__(
        self,
        config: Config,
        services: Services,
        sources: Sequence[Source],
        cache: ResultCache,
        confirmations: Confirmations,
    ) -> None:
        self.config, self.services, self.sources = config, services, sources
        self.inventory = Inventory(config, sources, own_cards(config))
        self.local_caller = Caller(local_viewer(config.settings))
        """Whoever started the process: the client on stdio, or the operator at the command line."""
        self.results = HeldResults(services, cache, config)
        self.confirmations = confirmations
        self.busy = 0
        """Calls under way."""
        self.on_call: list[Callable[[CallRecord], None]] = []
        self.on_catalog_change: list[Callable[[], None]] = []
        self._is_running = False

    @property
    def warnings(self) -> list[str]:
        return [*self.config.warnings, *self.inventory.warnings]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Make calls inside this block. Once it has been left, it can be entered again."""
        if self._is_running:
            raise RuntimeError("This gateway is already running. Leave its `running()` block first, or build another.")
        self._is_running = True
        try:
            async with self._run():
                yield
        finally:
            self._is_running = False

    @asynccontextmanager
    async def _run(self) -> AsyncIterator[None]:
        settings = self.config.settings
        with ExitStack() as stack:
            stack.enter_context(self.results.holding())
            if settings.audit:
                audit = AuditLog(settings.data_dir, settings.audit_max_bytes, logger.warning)
                stack.callback(audit.close)
                self.on_call.append(audit.record)
                stack.callback(self.on_call.remove, audit.record)
            try:
                for source in self.sources:
                    source.start(self.rebuild_inventory)
                yield
            finally:
                await _close(self.sources)

    async def reconfigure(self, config: Config, sources: Sequence[Source]) -> None:
        """Serve another config from now on, and close the sources that go. On ConfigError nothing has changed."""
        inventory = Inventory(config, sources, own_cards(config))
        before = self.sources
        self.config, self.sources = config, sources
        for source in sources:
            if source not in before:
                source.start(self.rebuild_inventory)
        self._publish(inventory)
        await _close([source for source in before if source not in sources])

    async def wait_for_catalogs(self) -> None:
        for source in self.sources:
            await source.wait_for_catalogs()

    async def wait_for_catalogs_of(self, caller: Caller) -> None:
        """Also for the tools that this caller's owner has alone."""
        await self.wait_for_catalogs()

    def inventory_for(self, viewer: Viewer) -> Inventory:
        """Use it for whatever reaches a caller: `inventory` may hold text that is for the gateway's own owner alone."""
        return self.inventory

    def surface(self, caller: Caller) -> Surface:
        loaded = caller.session.loaded if caller.session else _NOTHING_LOADED
        return self.inventory_for(caller.viewer).surface(viewer_of(caller), loaded)

    def listing(self, surface: Surface) -> list[Json]:
        """What `tools/list` offers a model for a surface."""
        return tool_list(self.inventory, surface)

    def instructions(self, surface: Surface) -> str:
        return instructions_for(surface)

    async def greeting(self, offered: Json, caller: Caller) -> Json:
        """The answer to `initialize` or `server/discover`, given what the MCP server would offer by itself."""
        instructions = self.instructions(self.surface(caller))
        return offered | {"instructions": instructions} if instructions else offered

    async def list_tools(self, caller: Caller) -> list[Json]:
        await self.wait_for_catalogs_of(caller)
        surface = self.surface(caller)
        return self.listing(surface) + app_only_entries(self.inventory_for(caller.viewer), surface, caller)

    async def call(self, name: str, arguments: Json, caller: Caller, *, whole: bool = False) -> Json:
        """The MCP result of a `tools/call`; with `whole`, never a preview. Raises RpcError."""
        return await self.enter(Call(self, name, arguments, caller, whole=whole))

    async def enter(self, call: Call) -> Json:
        """Take a call along the call path, and audit it. A route's inner calls come in here too."""
        self.busy += 1
        try:
            return await follow_path(call)
        finally:
            self.busy -= 1
            if self.on_call:
                record = record_of(call)
                for observe in self.on_call:
                    observe(record)

    def rebuild_inventory(self) -> None:
        """For a source whose tiers or tools have changed."""
        try:
            inventory = Inventory(self.config, self.sources, self.inventory.own_cards)
        except ConfigError as error:
            logger.error("The catalog stays as it was: %s", error)
        else:
            self._publish(inventory)

    def _publish(self, inventory: Inventory) -> None:
        known = set(self.inventory.warnings)
        self.inventory = inventory
        for warning in inventory.warnings:
            if warning not in known:
                logger.warning("%s", warning)
        for listener in self.on_catalog_change:
            listener()


async def _close(sources: Sequence[Source]) -> None:
    with anyio.CancelScope(shield=True):
        await asyncio.gather(*(source.close() for source in sources))
