"""Every configured server, as one source of tools for the gateway."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakSet, WeakValueDictionary

from mcp_server.clients.records import client_greeting_as
from mcp_server.config import Config
from mcp_server.config.variables import ASKS_EACH_PERSON
from mcp_server.gateway.call_path import own_cards
from mcp_server.gateway.caller import Caller, Session
from mcp_server.gateway.group_names import reserved_names
from mcp_server.gateway.sources import Snapshot, Source, Tool
from mcp_server.tasks import Tasks
from mcp_server.upstream.auth.changes import login_stamp
from mcp_server.upstream.catalog.cache import CachedCatalog
from mcp_server.upstream.entries import served_entries
from mcp_server.upstream.instances.instance import NEEDS_SIGN_IN
from mcp_server.upstream.instances.pool import InstancePool
from mcp_server.upstream.instances.scope import LocalClient, owner_of
from mcp_server.upstream.instances.timing import wait_for
from mcp_server.upstream.people import People
from mcp_server.upstream.relay.links import ResourceLinks
from mcp_server.upstream.server import REREAD_SECONDS, Upstream
from mcp_server.upstream.sign_in_tool import SIGN_IN_TOOL, sign_in_tool_of
from mcp_server.upstream.snapshot import snapshot_of
from mcp_server.upstream.transports.transport import UpstreamError
from mcp_server.upstream.view import View
from mcp_server.wording import counted
from slots.errors import ToolError
from tiers import Surface

if TYPE_CHECKING:
    from mcp_server.upstream.auth.own.logins import OwnLogins

logger = logging.getLogger(__name__)
_ONLY_LISTING_SECONDS = 8
"""The wait for a client that never lists again. Such a client gives its servers 10 s."""
_LATE = (
    "Server '%s' has not started in %g s, so it is listed later. If the client lists only once, set ARIEL_LISTING_WAIT."
)
_GATHER_SECONDS = 0.5
_POLL_SECONDS, _LOOKUP_POLL_SECONDS = 1, 0.02
_SHORTEST_TTL_SECONDS = 1


@dataclass(frozen=True)
class ServerReport:
    """How a server's start went."""

    name: str
    tier: str
    seconds: float
    tools: int
    problem: str | None
    needs_sign_in: bool = False
    changed: tuple[str, ...] = ()
    """The definitions that are not approved."""
    per_owner: bool = False
    """Its `problem` is only the default owner's, who lacks a credential that each owner needs."""

    @property
    def lacks_login(self) -> bool:
        return self.needs_sign_in or ASKS_EACH_PERSON in (self.problem or "")


class Upstreams(Source):
    """A caller's snapshot is made from the servers' views when it is asked for, and kept until the pool changes."""

    def __init__(
        self, config: Config, built_in: Sequence[Tool], pool: InstancePool, logins: "OwnLogins | None" = None
    ) -> None:
        """With `logins`, callers sign in to servers for themselves."""
        self._people = People(logins, lambda: self.servers.values()) if logins else None
        self._polling = Tasks()
        self.client, self.links, self._pool = LocalClient(), ResourceLinks(), pool
        self.servers: dict[str, Upstream] = {}
        """By tier, in the config's order."""
        self._by_name: dict[str, Upstream] = {}
        """Until `settle`, also those that the config no longer has."""
        self._snapshots: dict[tuple[str | None, object], Snapshot] = {}
        self._by_views: WeakValueDictionary[tuple[int, tuple[View, ...]], Snapshot] = WeakValueDictionary()
        """Also by the number of the config. A snapshot that is in use keeps its views alive through this."""
        self._version, self._configs = pool.version, 0
        self._announcing: asyncio.TimerHandle | None = None
        self._late: WeakSet[Upstream] = WeakSet()
        """A listing has waited in vain for their values."""
        self.configure(config, built_in)

    def configure(self, config: Config, built_in: Sequence[Tool]) -> None:
        """Show another config. Nothing starts or stops before `settle`, so the earlier config can take its place."""
        self._built_in = built_in
        self._config, self._room = config, config.settings.max_tools - len(built_in)
        self._own_tools = {tool.card.name for tool in built_in} | own_cards(config).keys()
        earlier = [server.served for server in self._by_name.values()]
        reserved = reserved_names(config) | self._own_tools
        entries, self._warnings = served_entries(config, reserved, earlier, for_people=self._people is not None)
        self.servers = {}
        for served in entries:
            if served.name not in self._by_name:
                self._by_name[served.name] = Upstream(served, self._pool, self.client, self.links, self._people)
            self.servers[served.tier] = self._by_name[served.name]
            self.servers[served.tier].configure(served)
        self._configs += 1
        self._snapshots.clear()

    def settle(self) -> None:
        """Hold the instances that the config asks for, and release the others."""
        for name, server in list(self._by_name.items()):
            if self.servers.get(server.served.tier) is server:
                server.settle()
            else:
                self._by_name.pop(name).close(linger=False)
        self._snapshots.clear()

    def snapshot(self, caller: Caller) -> Snapshot:
        if self._version != self._pool.version:
            self._version = self._pool.version
            self._snapshots.clear()
        key = caller.viewer.owner, caller.session if caller.remote else self.client
        if key not in self._snapshots:
            views = tuple(server.view_for(caller) for server in self.servers.values())
            snapshot = self._by_views.get((self._configs, views))
            if snapshot is None:
                snapshot = snapshot_of(views, self._config, self._own_tools, self._room, self._warnings)
            self._snapshots[key] = self._by_views[self._configs, views] = snapshot
        return self._snapshots[key]

    def health(self, tier: str) -> str | None:
        return self.servers[tier].state if tier in self.servers else None

    def start(self, changed: Callable[[], None]) -> None:
        self._changed, self._context = changed, copy_context()
        self._pool.listeners.append(self._announce_soon)
        self._polling.spawn(self._poll())
        if self._people:
            self._polling.spawn(self._people.poll())
        self.settle()

    async def close(self) -> None:
        self._pool.listeners.remove(self._announce_soon)
        self._polling.cancel()
        if self._announcing:
            self._announcing.cancel()
        self._announcing = None
        for server in self._by_name.values():
            server.close(linger=True)
        self._snapshots.clear()

    def client_changed(self) -> None:
        """Call it after changing `client`."""
        for server in self.servers.values():
            server.client_changed()
        self._snapshots.clear()
        self._announce_soon()

    def end_session(self, session: Session) -> None:
        session.ended = True
        for server in self.servers.values():
            server.end_session(session)
        for key in [key for key in self._snapshots if key[1] is session]:
            del self._snapshots[key]

    def start_unknown(self) -> None:
        """Read the catalogs that no one knows or reads."""
        for server in self.servers.values():
            if server.served.is_waiting(None):
                server.served.lookups.start()
        self._follow_entries()
        for server in self.servers.values():
            _start_if_unknown(server, server.local_caller)

    async def run_commands_again(self) -> None:
        """Renew each ${command:...} that has given a value, and log what came of it. `_poll` takes up new values."""
        reruns = {server.served.name: server.served.lookups.run_commands_again() for server in self.servers.values()}
        while not all(rerun.is_done for rerun in reruns.values()):
            await asyncio.sleep(_LOOKUP_POLL_SECONDS)
        for name, rerun in reruns.items():
            for problem in dict.fromkeys(rerun.problems):
                logger.warning("Server '%s' keeps an earlier value. %s", name, problem)
            if rerun.commands:
                ran, new = counted(rerun.commands, "command"), counted(rerun.changed, "new value")
                logger.info("ran %s of server '%s' again: %s", ran, name, new)

    async def wait_for_catalogs(self, caller: Caller, may_use: Callable[[str], bool]) -> None:
        """A server is waited for in the first moments of its first attempt, and not if it has been late before."""
        client = client_greeting_as(caller.channel.client_name)
        seconds, is_patient = self._config.settings.listing_wait, "listing_wait" in self._config.sources
        if client and client.habits.lists_once:
            seconds, is_patient = max(seconds, _ONLY_LISTING_SECONDS), True
        if self._people and caller.remote:
            await self._people.before_listing(owner_of(caller))
        readers = {server: _reader_of(server, caller, may_use) for server in self.servers.values()}
        for server, reader in readers.items():
            _start_if_unknown(server, reader)  # these start while others wait for their values
        await self._look_up(readers, seconds)
        reading = {server.served.name: _start_if_unknown(server, reader) for server, reader in readers.items()}
        for name, cached in reading.items():
            if cached and cached.starts and (is_patient or not cached.was_late):
                await wait_for(cached.starts, min(cached.starts.values()) + seconds - time.monotonic())
                if cached.starts and not cached.known and not cached.was_late:
                    cached.mark_late()
                    logger.warning(_LATE, name, seconds)
        instances = list(filter(None, (server.held_for(caller) for server in self.servers.values())))
        for instance in instances:
            instance.reread_if_expired(_SHORTEST_TTL_SECONDS)
        signing_in = [instance.starting for instance in instances if instance.needs_sign_in]
        await wait_for([*signing_in, *(instance.rereading for instance in instances)], REREAD_SECONDS)
        self._announce()

    async def wait_for_tier(self, tier: str, caller: Caller) -> None:
        server = self.servers.get(tier)
        if server is None:
            return
        await self._look_up({server: caller})
        instance = server.held_for(caller)
        if server.view_for(caller).catalog is None:
            await server.connect(caller)
        elif instance and instance.rereading:
            await wait_for([instance.rereading], REREAD_SECONDS)
        self._announce()

    async def find_unknown_tool(self, name: str, tier: str | None, surface: Surface, caller: Caller) -> None:
        """A name that is not known may be new or withheld, or belong to a server that is late or down."""
        reachable = {card.slot for card in surface.permitted.values()}.union(surface.families)
        candidates = self._candidates(name, tier, surface)
        self._take_approvals()
        for server in candidates:
            served = server.served
            if served.tier not in reachable and server.view_for(caller).catalog:
                continue
            is_sign_in = name == sign_in_tool_of(served) or (tier == served.tier and name == SIGN_IN_TOOL)
            try:
                await self._look_up({server: caller})
                await server.connect(caller, reread=True)
                if is_sign_in and served.asks_sign_in and name not in server.view_for(caller).tools:
                    await server.confirm_sign_in(caller)  # the client's list is from before the sign-in
            except ToolError:
                # Only a caller who may use a server learns of it.
                is_named = is_sign_in or tier == served.tier or (served.prefix and name.startswith(served.prefix))
                if served.tier in reachable and is_named:
                    raise
        self._announce()
        for server in candidates:
            if server.served.tier in reachable:
                server.view_for(caller).refuse_if_withheld(name)

    def _candidates(self, name: str, tier: str | None, surface: Surface) -> list[Upstream]:
        """The servers that may have a tool or dispatcher of this name, the likeliest first."""
        if tier in self.servers:
            return [self.servers[tier]]
        fitting = [server for server in self.servers.values() if name.startswith(server.served.prefix)]
        candidates = sorted(fitting, key=lambda server: len(server.served.prefix))[::-1]
        for own in surface.catalog.tiers.values():
            if own.parts is not None and (own.pending or tier in own.parts) and own.name in self.servers:
                candidates.append(self.servers[own.name])
        return list(dict.fromkeys(candidates))

    async def probe(
        self, servers: Sequence[Upstream], done: Callable[[], None], *, refresh: bool
    ) -> list[ServerReport]:
        """After `look_up`, start these, side by side. With `refresh`, no client keeps an older catalog of them."""

        async def report_on(server: Upstream) -> ServerReport:
            started, caller, served = time.monotonic(), server.local_caller, server.served
            with suppress(ToolError):
                await server.connect(caller)
            instance, view = server.held_for(caller), server.local_view
            if instance and refresh and instance.connection:
                instance.cached.drop_other_clients()
            problem = instance.problem if instance else served.problem
            seconds, tools = time.monotonic() - started, 0 if problem else len(view.tools)
            done()
            needs_sign_in = server.state == NEEDS_SIGN_IN
            per_owner = served.needs_an_owner or (needs_sign_in and served.is_personal and served.serves_keys_only)
            return ServerReport(
                served.name, served.tier, seconds, tools, problem, needs_sign_in, view.unapproved, per_owner
            )

        return await asyncio.gather(*map(report_on, servers))

    async def look_up(self, servers: Iterable[Upstream]) -> None:
        """Wait for the stored secrets and the commands that these servers' entries name."""
        await self._look_up({server: server.local_caller for server in servers})

    async def _look_up(self, callers: Mapping[Upstream, Caller], seconds: float | None = None) -> None:
        """With `seconds`, it waits that long at most, and only once for each server."""
        lacking = {server: caller for server, caller in callers.items() if server.cached_for(caller) is None}
        if not lacking:
            return
        for server in lacking:
            server.served.lookups.start()
        awaited = [server for server in lacking if seconds is None or server not in self._late]
        try:
            async with asyncio.timeout(seconds):
                while True:
                    self._follow_entries()
                    awaited = [server for server in awaited if server.cached_for(lacking[server]) is None]
                    if not any(server.served.lookups.is_busy or server.served.has_news() for server in awaited):
                        return
                    await asyncio.sleep(_LOOKUP_POLL_SECONDS)
        except TimeoutError:
            self._late.update(awaited)

    def _follow_entries(self, *, with_files: bool = False) -> bool:
        """Take up the values that have arrived or changed. Gives whether a launch did."""
        entries = [server.served for server in self.servers.values()]
        if not any(served.has_news(of_files=with_files) and served.is_outdated() for served in entries):
            return False
        self.configure(self._config, self._built_in)
        self.settle()
        self._pool.changed()
        return True

    async def _poll(self) -> None:
        """Notice `ariel approve`, `ariel login`, and a changed secret or file of credentials."""
        logins: bytes | None = None
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            self._take_approvals()
            for server in self.servers.values():
                server.served.lookups.retry_quietly()
            if self._follow_entries(with_files=True):
                await self._pool.wait_for_stops()  # a successor may need the same port or lock
                self.start_unknown()
            held = (instance for server in self.servers.values() for instance in server.held.values())
            waiting = [instance for instance in held if instance.needs_sign_in]
            stamp = login_stamp(self._config.settings.data_dir) if waiting else logins
            if stamp != logins:
                logins = stamp
                for instance in waiting if stamp else ():
                    instance.start()

    def _take_approvals(self) -> None:
        if sum(server.drop_outdated_views() for server in self.servers.values()):
            self._pool.changed()

    def _announce_soon(self) -> None:
        """Servers that arrive together cost a client one new listing, not one each."""
        if self._announcing is None:
            arriving = any(it.starting for server in self.servers.values() for it in server.held.values())
            loop = asyncio.get_running_loop()
            self._announcing = loop.call_later(_GATHER_SECONDS * arriving, self._announce)

    def _announce(self) -> None:
        """Also for one who has waited for a catalog, so that the notice of it comes before the answer."""
        if self._announcing:
            self._announcing.cancel()
            self._announcing = None
            self._context.copy().run(self._changed)


def _reader_of(server: Upstream, caller: Caller, may_use: Callable[[str], bool]) -> Caller:
    """Whose instance gives the catalog for the caller's listing."""
    served = server.served
    differs_by_caller = served.is_personal or served.asks_sign_in or bool(served.logins)
    if differs_by_caller and may_use(served.tier):
        return caller
    if served.needs_an_owner and (caller.viewer.operator or not served.entry.restricted):
        return caller  # no other catalog can tell whether a `tool:` or `tag:` of its selection is this server's
    return server.local_caller


def _start_if_unknown(server: Upstream, caller: Caller) -> CachedCatalog | None:
    """Gives the catalog if it is being read, unless the server has failed before."""
    cached = server.cached_for(caller)
    if cached is None or cached.known:
        return None
    with suppress(UpstreamError):
        instance = server.instance_for(caller)
        if not cached.starts:
            instance.start()
        if cached.starts and instance.problem is None:
            return cached
    return None
