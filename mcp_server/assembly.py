"""Putting a gateway together from its config, and again when that changes. Building one starts nothing."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

import anyio

from mcp_server.config import Config
from mcp_server.config.reloading import applicable
from mcp_server.config.watch import FileStamp, FileWatcher, stamp_of
from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway
from mcp_server.gateway.builtin import Builtins
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.inventory import Inventory
from mcp_server.upstream.pool import InstancePool
from mcp_server.upstream.source import Upstreams
from mcp_server.upstream.tool_set import ToolSet
from slots.call import Services
from slots.options import Options
from tiers import Loaded, Viewer

logger = logging.getLogger(__name__)


class _SharedBuiltins(Builtins):
    async def close(self) -> None:
        """Other gateways may still use it."""

    async def shut_down(self) -> None:
        await super().close()


class Shared:
    """What the gateways of one process share. Whoever makes it closes it."""

    def __init__(self, clock: Callable[[], float] = time.time, *, linger: float = 0) -> None:
        """A server keeps running for `linger` seconds after the last gateway that used it has stopped."""
        self.pool, self.watcher = InstancePool(linger), FileWatcher()
        self._clock = clock
        self._services: list[Services] = []
        self._builtins: dict[tuple[Services, bool], _SharedBuiltins] = {}

    def services(self, options: Options) -> Services:
        """One for equal options. An erasure through any of them reaches the listeners of all."""
        if (services := next((known for known in self._services if known.options == options), None)) is None:
            self._services.append(services := Services(options, self._clock))
            services.on_erasure = self._services[0].on_erasure
        return services

    def builtins(self, services: Services, enabled: bool) -> Builtins:
        if (services, enabled) not in self._builtins:
            self._builtins[services, enabled] = _SharedBuiltins(services, enabled)
        return self._builtins[services, enabled]

    async def close(self) -> None:
        await asyncio.gather(self.pool.close(), *(builtins.shut_down() for builtins in self._builtins.values()))
        for services in set(self._services) - {services for services, _ in self._builtins}:
            services.close()


class AssembledGateway(Gateway):
    """A gateway over the built-in tools and the configured servers, which can follow its config file."""

    def __init__(self, config: Config, shared: Shared, *, closes_shared: bool) -> None:
        self._shared, self._closes_shared = shared, closes_shared
        self._stamp = stamp_of(config.expected_path)
        self._reported: str | None = None
        self._other_inventories: dict[str | None, tuple[ToolSet, Inventory]] = {}
        services = shared.services(config.options)
        builtins = shared.builtins(services, config.settings.memory)
        self.upstreams = Upstreams(config, builtins.tools(), shared.pool)
        super().__init__(config, services, [builtins, self.upstreams])

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with super().running():
                yield
        finally:
            if self._closes_shared:
                with anyio.CancelScope(shield=True):
                    await self._shared.close()

    def inventory_for(self, viewer: Viewer) -> Inventory:
        if (tool_set := self.upstreams.tool_set_for(viewer)) is None:
            return self.inventory
        known = self._other_inventories.get(viewer.owner)
        if known is None or known[0] is not tool_set:
            sources = [tool_set if source is self.upstreams else source for source in self.sources]
            known = tool_set, Inventory(self.config, sources, self.inventory.own_cards)
            self._other_inventories[viewer.owner] = known
        return known[1]

    async def wait_for_catalogs_of(self, caller: Caller) -> None:
        if self.upstreams.tool_set_for(caller.viewer) is None:
            await self.wait_for_catalogs()
            return
        # A selection may name single tools of a server that the caller's owner has not started yet.
        likely = self.inventory.surface(caller.viewer, Loaded())
        tiers = {card.slot for card in likely.permitted.values()}.union(self.surface(caller).families)
        await asyncio.gather(self.wait_for_catalogs(), self.upstreams.wait_for_catalogs_of(caller, tiers))

    async def follow_config(self) -> None:
        """Apply each saved change of the config file, until cancelled. Run it inside `running`."""
        async with aclosing(self._shared.watcher.saves(self.config.expected_path, self._stamp)) as saves:
            async for stamp in saves:
                try:
                    await self._reload(stamp)
                except ConfigError as error:
                    self._report(f"The config stays as it was. {error}")
                except Exception:
                    logger.exception("%s could not be applied", self.config.expected_path)

    async def _reload(self, stamp: FileStamp) -> None:
        path = self.config.expected_path
        if stamp is None:
            raise ConfigError(f"{path} is gone.")
        try:
            saved = await asyncio.to_thread(self.config.reload)
        except ConfigError:
            if stamp == stamp_of(path):
                raise
        if stamp != stamp_of(path):  # another save has begun, so this may be half of it
            return
        config, need_restart = applicable(self.config, saved)
        # Some clients rewrite their file all the time, for reasons of their own.
        if config != self.config or self.upstreams.launches_changed():
            await self._apply(config)
            logger.info("reloaded %s", path)
        self._report(f"Restart Ariel to apply {', '.join(need_restart)} from {path}." if need_restart else None)

    async def _apply(self, config: Config) -> None:
        builtins = self._shared.builtins(self.services, config.settings.memory)
        before, self.upstreams = self.upstreams, Upstreams(config, builtins.tools(), self._shared.pool, self.upstreams)
        try:
            await self.reconfigure(config, [builtins, self.upstreams])
        except ConfigError:
            self.upstreams = before
            raise
        self._other_inventories.clear()
        self.upstreams.start_unknown()

    def _report(self, problem: str | None) -> None:
        if problem and problem != self._reported:
            logger.warning("%s", problem)
        self._reported = problem


def build_gateway(
    config: Config, clock: Callable[[], float] = time.time, shared: Shared | None = None
) -> AssembledGateway:
    """Without `shared`, the gateway has its own store and servers, and ends them when it stops."""
    return AssembledGateway(config, shared or Shared(clock), closes_shared=shared is None)
