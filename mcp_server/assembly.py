"""Putting a gateway together from its config, and again when that changes. Building one starts nothing."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import count
from typing import TYPE_CHECKING
from weakref import WeakSet

import anyio

from mcp_server.audit_log.record import Record
from mcp_server.config import Config, load_config
from mcp_server.config.watch import FileStamp, saves, settled_stamp, stamp_of
from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway
from mcp_server.gateway.builtin import Builtins
from mcp_server.gateway.client_channel import Confirmations
from mcp_server.gateway.inventory import Surfaces
from mcp_server.gateway.results.cache import ResultCache
from mcp_server.masking.watch import watch_of
from mcp_server.upstream.catalog.late_reading import read_later
from mcp_server.upstream.instances.pool import InstancePool
from mcp_server.upstream.passthrough import Passthrough
from mcp_server.upstream.upstreams import ServerReport, Upstreams
from slots.call import Services
from slots.common.progress import Progress, unwatched
from slots.options import Options

if TYPE_CHECKING:
    from mcp_server.upstream.auth.own.logins import OwnLogins

logger = logging.getLogger(__name__)


class Resources:
    """What the gateways of one process share. Whoever makes it closes it."""

    def __init__(self, clock: Callable[[], float] = time.time, *, linger: float = 0) -> None:
        """A server keeps running for `linger` seconds after the last gateway that used it has stopped."""
        self.pool = InstancePool(linger)
        self.results = ResultCache()
        self.confirmations = Confirmations()
        self.surfaces: WeakSet[Surfaces] = WeakSet()
        self.reloading = asyncio.Lock()
        """Gateways reload one at a time, so that calls go on between them however many there are."""
        self._clock = clock
        self._services: list[Services] = []
        self._builtins: dict[tuple[Services, bool], Builtins] = {}

    def services(self, options: Options) -> Services:
        """One for equal options. An erasure through any of them reaches the listeners of all."""
        for known in self._services:
            if known.options == options:
                return known
        services = Services(options, self._clock)
        self._services.append(services)
        services.on_erasure = self._services[0].on_erasure
        services.on_asked_erasure.append(Record(options.data_dir).clear_after_erasure)
        return services

    def builtins(self, services: Services, enabled: bool) -> Builtins:
        if (services, enabled) not in self._builtins:
            self._builtins[services, enabled] = Builtins(services, enabled)
        return self._builtins[services, enabled]

    async def close(self) -> None:
        """Stop the servers and workers, and close the stores."""
        self.results.clear()
        for builtins in self._builtins.values():
            builtins.stop_workers()
        try:
            await self.pool.close()
        finally:
            for services in self._services:
                services.close()


class AssembledGateway(Gateway):
    """A gateway over the built-in tools and the configured servers, which can follow its config file."""

    def __init__(
        self, config: Config, resources: Resources, *, closes_resources: bool, for_people: bool = False
    ) -> None:
        self._resources, self._closes_resources = resources, closes_resources
        self._stamp = stamp_of(config.expected_path)
        self._reported: str | None = None
        self.rejection: str | None = None
        """Why the last reload was rejected, if it was."""
        self.on_rejected_reload: list[Callable[[], None]] = []
        self.pool = resources.pool
        services = resources.services(config.options)
        builtins = resources.builtins(services, config.settings.memory)
        self.own_logins = _own_logins(config, services) if for_people else None
        self.upstreams = Upstreams(config, builtins.tools, resources.pool, self.own_logins)
        self.passthrough = Passthrough(self, self.upstreams)
        self._has_run = False
        sources = [builtins, self.upstreams]
        super().__init__(config, services, sources, resources.results, resources.confirmations, resources.surfaces)
        self.secrets = watch_of(config.settings.data_dir)

    @asynccontextmanager
    async def _run(self) -> AsyncIterator[None]:
        if self._has_run and self._closes_resources:
            self.services.reopen()
        self._has_run = True
        if self.secrets:
            self.secrets.warn = logger.warning
            self.secrets.is_current()  # the keychain is read while the servers start
        try:
            async with super()._run():
                yield
        finally:
            if self._closes_resources:
                with anyio.CancelScope(shield=True):
                    await self._resources.close()

    async def probe(self, progress: Progress = unwatched, *, only_unknown: bool = False) -> list[ServerReport]:
        """Start every server, or those with no cached catalog, and report on each. Run it inside `running`."""
        await self.upstreams.look_up(self.upstreams.servers.values())
        servers = [it for it in self.upstreams.servers.values() if not (only_unknown and it.local_view.catalog)]
        if not servers:
            return []
        done = count(1)
        progress(0, len(servers))
        return await self.upstreams.probe(servers, lambda: progress(next(done), len(servers)), refresh=not only_unknown)

    def probe_once(self, progress: Progress = unwatched, *, only_unknown: bool = False) -> list[ServerReport]:
        """`probe`, for a caller with no event loop. Nothing is left running."""

        async def run() -> list[ServerReport]:
            async with self.running():
                return await self.probe(progress, only_unknown=only_unknown)

        return asyncio.run(run())

    def read_missed_catalogs_later(self) -> None:
        """For a private gateway that has stopped."""
        read_later(self.pool.missed, self.config)

    async def follow_config(self) -> None:
        """Apply each saved change of the config file, until cancelled. Run it inside `running`."""
        async for stamp in saves(self.config.expected_path, self._stamp):
            await self._try_reload(stamp, asked=False)

    async def reload(self) -> None:
        """Read the config and its credentials again, and log what came of it. Run it inside `running`."""
        path = self.config.expected_path
        is_missing = not path.exists()
        if path.is_file() or (is_missing and self.config.path):
            await self._try_reload(await settled_stamp(path), asked=True)
        else:  # a pipe would now read as empty
            logger.info("nothing has changed: there is no config file at %s", path)
        await self.upstreams.run_commands_again()

    async def _try_reload(self, stamp: FileStamp, *, asked: bool) -> None:
        path = self.config.expected_path
        try:
            async with self._resources.reloading:
                before = self.config
                if asked:
                    self._reported = None  # whoever asks is told again
                await self._reload(stamp, asked=asked)
            if self.config is not before:
                await self.pool.wait_for_stops()  # a successor may need the same port or lock
                self.upstreams.start_unknown()
        except ConfigError as error:
            self._reject(str(error))
            self._report(f"The config stays as it was. {error}")
        except Exception:
            self._reject(f"{path} could not be applied. The log has the cause.")
            logger.exception("%s could not be applied", path)

    async def _reload(self, stamp: FileStamp, *, asked: bool) -> None:
        path = self.config.expected_path
        if stamp is None:
            raise ConfigError(f"{path} is gone.")
        read = self.config.reload
        if asked:  # only a whole reading finds a setting that an earlier save left waiting for a restart
            read = partial(load_config, self.config.flags, self.config.environment)
        try:
            saved = await asyncio.to_thread(read)
        except ConfigError:
            if stamp == stamp_of(path):
                raise
        if stamp != stamp_of(path):  # another save has begun, so this may be half of it
            return
        config, need_restart = self.config.applicable_part_of(saved)
        # Some clients rewrite their file all the time, for reasons of their own.
        if config != self.config or any(it.served.is_outdated() for it in self.upstreams.servers.values()):
            self._apply(config)
            logger.info("reloaded %s", path)
        elif asked or self.rejection:
            logger.info("nothing has changed: %s is as it was last loaded", path)
        self.rejection = None
        problem = None
        if need_restart:
            problem = f"Restart Ariel to apply {', '.join(need_restart)} from {path}."
        self._report(problem)

    def _reject(self, cause: str) -> None:
        self.rejection = cause
        for listener in self.on_rejected_reload:
            listener()

    def _apply(self, config: Config) -> None:
        builtins = self._resources.builtins(self.services, config.settings.memory)
        self.upstreams.configure(config, builtins.tools)
        try:
            self.configure(config, [builtins, self.upstreams])
        except ConfigError:
            before = self._resources.builtins(self.services, self.config.settings.memory)
            self.upstreams.configure(self.config, before.tools)
            raise
        finally:
            self.upstreams.settle()
        self.announce_change()

    def _report(self, problem: str | None) -> None:
        if problem and problem != self._reported:
            logger.warning("%s", problem)
        self._reported = problem


def _own_logins(config: Config, services: Services) -> "OwnLogins":
    from mcp_server.upstream.auth.own.logins import OwnLogins  # it loads SQLAlchemy

    return OwnLogins(config, services, is_served=True)


def build_gateway(
    config: Config,
    clock: Callable[[], float] = time.time,
    resources: Resources | None = None,
    *,
    for_people: bool = False,
) -> AssembledGateway:
    """Without `resources`, the gateway has its own store and servers, and ends them when it stops.

    `for_people` is for HTTP with keys, where each caller signs in to servers for themselves.
    """
    return AssembledGateway(
        config, resources or Resources(clock), closes_resources=resources is None, for_people=for_people
    )
