"""The gateway: one config, its sources of tools, and the calls under way."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import cache
from weakref import WeakSet

import anyio

from mcp_server.audit_log import AuditLog, CallRecord
from mcp_server.audit_log.record import RecordLimits
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.gateway.audit import Audit, keep, record_of
from mcp_server.gateway.call import Call
from mcp_server.gateway.call_path import follow_path, own_cards, tool_list
from mcp_server.gateway.call_projects import CallProjects
from mcp_server.gateway.call_spans import CallSpans
from mcp_server.gateway.caller import Caller, local_viewer
from mcp_server.gateway.client_channel import Confirmations
from mcp_server.gateway.inventory import Inventory, Surfaces
from mcp_server.gateway.listing.instructions import instructions_for
from mcp_server.gateway.results.cache import HeldResults, ResultCache
from mcp_server.gateway.routes.flat import app_only_entries, viewer_of
from mcp_server.gateway.sign_in import call_with_sign_in
from mcp_server.gateway.sources import Snapshot, Source
from mcp_server.masking.in_loop import masked_body
from mcp_server.masking.watch import SecretWatch
from mcp_server.messages import Json
from slots.call import Services
from tiers import Loaded, Surface

logger = logging.getLogger(__name__)
_NOTHING_LOADED = Loaded()


class Gateway:
    """Lists the tools that a caller may see, and takes their calls. `build_gateway` makes one."""

    def __init__(
        self,
        config: Config,
        services: Services,
        sources: Sequence[Source],
        results: ResultCache,
        confirmations: Confirmations,
        surfaces: WeakSet[Surfaces] | None = None,
    ) -> None:
        """`surfaces` are those of the other gateways in this process. Raises ConfigError."""
        self.services = services
        self.local_caller = Caller(local_viewer(config.settings))
        """Whoever started the process: the client on stdio, or the operator at the command line."""
        self._surfaces = WeakSet() if surfaces is None else surfaces
        self._is_running = False
        self._logged: set[str] = set()
        self.configure(config, sources)
        self.projects = CallProjects(config)
        self.results = HeldResults(services, results, config, self.projects)
        self.confirmations = confirmations
        self.busy = 0
        """Calls under way."""
        self.audit: Audit | None = None
        self.secrets: SecretWatch | None = None
        """The stored secrets that it masks, if it has a data folder."""
        self.spans = CallSpans()
        self.on_call: list[Callable[[CallRecord], None]] = []
        self.on_catalog_change: list[Callable[[], None]] = []

    @property
    def inventory(self) -> Inventory:
        """The local caller's. It may hold text that is for no other caller."""
        return self.inventory_for(self.local_caller)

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
            async with self.spans.running(), self._run():
                yield
        finally:
            self._is_running = False

    @asynccontextmanager
    async def _run(self) -> AsyncIterator[None]:
        settings = self.config.settings
        with ExitStack() as stack:
            stack.enter_context(self.results.holding())
            if settings.audit:
                limits = RecordLimits(settings.record_max_bytes, settings.record_days, settings.record_characters)
                self.audit = log = AuditLog(
                    settings.data_dir, settings.audit_max_bytes, logger.warning, limits, self.config.environment.home
                )
                stack.callback(log.close)
                stack.callback(setattr, self, "audit", None)
            elif _asks_to_record(self.config):
                logger.warning("Nothing is recorded, since the audit log is off. It needs `audit` and a `data_dir`.")
            try:
                for source in self.sources:
                    source.start(self.announce_change)
                yield
            finally:
                await _close(self.sources)

    def configure(self, config: Config, sources: Sequence[Source]) -> None:
        """Serve another config from now on. On ConfigError nothing has changed."""
        cards = own_cards(config)
        snapshots = {source: source.snapshot(self.local_caller) for source in sources}
        inventory = Inventory(config, snapshots, cards, self._surfaces)
        inventory.check()
        self.config, self.sources, self._own_cards = config, sources, cards
        self._inventories = {tuple(snapshots.values()): inventory}
        self._earlier: dict[tuple[Snapshot, ...], Inventory] = {}
        self._last_local = inventory
        self._log_warnings(inventory)

    async def wait_for_catalogs(self) -> None:
        await self.wait_for_catalogs_of(self.local_caller)

    async def wait_for_catalogs_of(self, caller: Caller) -> None:
        @cache
        def usable() -> set[str]:
            # A selection may name single tools of a server that the caller's owner has not started yet.
            likely = self.inventory.surface(caller.viewer, _NOTHING_LOADED)
            return {card.slot for card in likely.permitted.values()}.union(self.surface(caller).families)

        for source in self.sources:
            await source.wait_for_catalogs(caller, lambda tier: tier in usable())

    def inventory_for(self, caller: Caller) -> Inventory:
        """Callers with the same snapshots have the same one."""
        snapshots = tuple([source.snapshot(caller) for source in self.sources])
        inventory = self._inventories.get(snapshots)
        if inventory is None:
            inventory = self._earlier.get(snapshots) or self._new_inventory(snapshots)
            self._inventories[snapshots] = inventory
        return inventory

    def surface(self, caller: Caller) -> Surface:
        return self.surface_in(self.inventory_for(caller), caller)

    def surface_in(self, inventory: Inventory, caller: Caller) -> Surface:
        loaded = caller.session.loaded if caller.session else _NOTHING_LOADED
        return inventory.surface(viewer_of(caller), loaded)

    def listing(self, surface: Surface) -> list[Json]:
        """What `tools/list` offers a model for a surface."""
        return tool_list(self.inventory, surface)

    def instructions(self, surface: Surface) -> str:
        return instructions_for(surface)

    async def greeting(self, offered: Json, caller: Caller) -> Json:
        """The answer to `initialize` or `server/discover`, given what the MCP server would offer by itself."""
        instructions = await masked_body(self.secrets, self.instructions(self.surface(caller)))
        return offered | {"instructions": instructions} if instructions else offered

    def stamped(self, result: Json) -> Json:
        """A result of the stateless era, given with Ariel's name in its `_meta`."""
        return result

    async def list_tools(self, caller: Caller) -> list[Json]:
        await self.wait_for_catalogs_of(caller)
        surface = self.surface(caller)
        listed = self.listing(surface) + app_only_entries(self.inventory_for(caller), surface, caller)
        return await masked_body(self.secrets, listed)  # a cached catalog may be older than a secret

    async def call(self, name: str, arguments: Json, caller: Caller, *, whole: bool = False) -> Json:
        """The MCP result of a `tools/call`; with `whole`, never a preview. Raises RpcError."""

        async def make_call(caller: Caller) -> Call:
            call = Call(self, name, arguments, caller, whole=whole)
            await self.enter(call)
            return call

        return await call_with_sign_in(make_call, caller)

    async def enter(self, call: Call) -> Json:
        """Take a call along the call path, and audit it. A route's inner calls come in here too."""
        self.busy += 1
        try:
            with self.spans.start(call):
                return await follow_path(call)
        finally:
            self.busy -= 1
            call.report_to_parent()
            self.note_end(call)

    def note_end(self, call: Call) -> None:
        if self.audit or self.on_call or call.span:
            record = record_of(call)
            if call.span:
                call.span.end(record, (call.rejection or {}).get("code"))
            if self.audit:
                keep(call, record, self.audit)
            for observe in self.on_call:
                observe(record)

    def announce_change(self) -> None:
        """Some snapshot may have changed. An inventory that no one asks for between two changes is dropped."""
        self._earlier, self._inventories = self._inventories, {}
        self._logged = {warning for inventory in self._earlier.values() for warning in inventory.warnings}
        self.inventory_for(self.local_caller)  # its warnings are due even if no client listens
        for listener in self.on_catalog_change:
            listener()

    def _new_inventory(self, snapshots: tuple[Snapshot, ...]) -> Inventory:
        is_local = snapshots == tuple(source.snapshot(self.local_caller) for source in self.sources)
        by_source = dict(zip(self.sources, snapshots, strict=True))
        try:
            inventory = Inventory(self.config, by_source, self._own_cards, self._surfaces)
        except ConfigError as error:
            if not is_local:
                raise
            logger.error("The catalog stays as it was: %s", error)
            return self._last_local
        if is_local:
            self._last_local = inventory
        self._log_warnings(inventory)
        return inventory

    def _log_warnings(self, inventory: Inventory) -> None:
        """Those from before `running` are for the caller of that to show."""
        for warning in inventory.warnings:
            if self._is_running and warning not in self._logged:
                logger.warning("%s", warning)
        self._logged.update(inventory.warnings)


def _asks_to_record(config: Config) -> bool:
    entries = config.file.servers.values()
    return config.settings.record or any(isinstance(entry, dict) and entry.get("record") for entry in entries)


async def _close(sources: Sequence[Source]) -> None:
    with anyio.CancelScope(shield=True):
        await asyncio.gather(*(source.close() for source in sources))
