"""The instances and the cached catalogs of one process, which any number of gateways share."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakValueDictionary

from mcp_server.config.launch import Launch
from mcp_server.gateway.caller import DEFAULT_OWNER
from mcp_server.messages import Json, compact
from mcp_server.upstream.auth.login_files import LoginFiles
from mcp_server.upstream.catalog.cache import CachedCatalog
from mcp_server.upstream.instances.instance import IDLE, Holder, Instance, InstanceKey
from mcp_server.upstream.transports.transport import UpstreamError

NOT_SIGNED_IN = "not signed in"


@dataclass(frozen=True)
class InstanceStatus:
    """One row of `ariel status`. It holds no secret."""

    server: str
    state: str
    share: str
    owner: str | None = None
    cwd: str | None = None
    pid: int | None = None
    clients: int = 0
    """The gateways that hold it."""
    calls: int = 0
    active_calls: int = 0
    idle_seconds: float | None = None
    sign_in: str | None = None
    """`needed` of an operator, `not signed in` for a person, `signed in`, or None if the server has not asked."""
    changed: tuple[str, ...] = ()
    """The definitions that are not approved."""
    problem: str | None = None
    sandbox: str | None = None
    per_owner: bool = False
    """Its server runs only for owners who have a credential of their own."""


class InstancePool:
    """Finds an instance by its key, and stops it once no gateway holds it."""

    def __init__(self, linger: float = 0) -> None:
        """A shared instance keeps running for `linger` seconds after the last gateway that held it has stopped."""
        self._linger = linger
        self._instances: dict[InstanceKey, Instance] = {}
        self._expiries: dict[Instance, asyncio.TimerHandle] = {}
        self._leaving: dict[Instance, asyncio.Task[None]] = {}
        self._catalogs: WeakValueDictionary[tuple[Path, str], CachedCatalog] = WeakValueDictionary()
        self.unusable: dict[Holder, InstanceStatus] = {}
        """The rows of entries that have no launch."""
        self.version = 0
        """It grows whenever some catalog may have changed, so that a snapshot knows that it may be old."""
        self.listeners: list[Callable[[], None]] = []
        self.missed: list[CachedCatalog] = []
        """After `close`: the catalogs that a listing went without, and whose reading was then cut short."""

    def changed(self) -> None:
        self.version += 1
        for listener in self.listeners:
            listener()

    def cached(self, data_dir: Path, key: str, secrets: tuple[str, ...]) -> CachedCatalog:
        cached = self._catalogs.get((data_dir, key))
        if cached is None:
            cached = self._catalogs[data_dir, key] = CachedCatalog(data_dir, key, secrets)
            cached.load()
        elif cached.load():
            self.changed()
        return cached

    def hold(self, holder: Holder, key: InstanceKey, launch: Launch, cached: CachedCatalog) -> Instance:
        """The instance for a key. This does not start it."""
        instance = self._instances.get(key)
        if instance is None:
            instance = self._instances[key] = Instance(key, launch, cached, holder, self)
        if instance in self._expiries:
            self._expiries.pop(instance).cancel()
        instance.use_cache(cached)
        instance.holders.append(holder)
        instance.holders_changed()
        return instance

    def release(self, holder: Holder, instance: Instance, *, linger: bool) -> None:
        """Once no one holds it, it stops when its calls have ended."""
        instance.holders.remove(holder)
        instance.holders_changed()
        if instance.holders or self._instances.get(instance.key) is not instance:
            return
        # A call that was given up may be what hangs it, or may yet put a question to the next client.
        is_sound = instance.running and not (instance.connection and instance.connection.has_abandoned_calls)
        if linger and self._linger and is_sound and instance.key.scope.session is None:
            self._expiries[instance] = asyncio.get_running_loop().call_later(self._linger, self._remove, instance)
        else:
            # A client that only lists and leaves would otherwise never get the tools of a slow server.
            self._remove(instance, after_start=linger and not instance.cached.known)

    def change_roots(self, instance: Instance, roots: list[Json]) -> None:
        """Give an instance other roots, unless that could reach another client."""
        key = instance.key._replace(roots=compact(roots))
        # A server may ignore an empty list, and keep its earlier roots for the next client.
        is_safe = instance.key.scope.session or (roots and len(instance.holders) == 1)
        if instance.roots and is_safe and key not in self._instances:
            self._instances[key] = self._instances.pop(instance.key)
            instance.key = key
            instance.roots.replace(roots)

    def make_room(self, limit: int) -> bool:
        """Whether one more process may run. One that no client has called, or holds, gives way."""
        running = [instance for instance in self._instances.values() if instance.running and instance.launch.command]
        excess = len(running) - limit + 1
        if excess <= 0:
            return True
        spare = [instance for instance in running if instance.connection and not (instance.holders and instance.wanted)]
        if excess > len(spare):
            return False
        for instance in sorted(spare, key=lambda one: one.used_at)[:excess]:
            instance.retire(instance.connection)
        return True

    def activity(self) -> list[object]:
        """It differs after any start or call."""
        return [
            (it.connection.transport.pid, it.calls, it.active_calls) for it in self._instances.values() if it.connection
        ]

    def status(self) -> list[InstanceStatus]:
        """The instances that sessions have never started share a row."""
        rows: list[InstanceStatus] = []
        unused: dict[InstanceStatus, int] = {}
        for instance in self._instances.values():
            row = _status_of(instance)
            if row.state == IDLE and not row.calls:
                alike = replace(row, clients=0)
                unused[alike] = unused.get(alike, 0) + row.clients
            else:
                rows.append(row)
        rows += [replace(row, clients=clients) for row, clients in unused.items()]
        return sorted(_with_unusable(rows, self.unusable.values()), key=lambda row: row.server)

    async def restart(self, name: str) -> list[InstanceStatus]:
        """Restart a server's instances, by its entry's name or its tier. If none runs, one is started."""
        named = [it for it in self._instances.values() if name in (it.launch.name, it.served.tier)]
        chosen = [instance for instance in named if instance.state != IDLE] or named[:1]
        await asyncio.gather(*(instance.restart() for instance in chosen))
        unusable = [row for holder, row in self.unusable.items() if name in (row.server, holder.served.tier)]
        return _with_unusable([*map(_status_of, chosen)], unusable)

    async def wait_for_stops(self) -> None:
        """Until the instances that no one holds, and no call uses, are gone."""
        stopping = [task for instance, task in self._leaving.items() if not (instance.busy or instance.starting)]
        if stopping:
            await asyncio.wait(stopping)

    async def close(self) -> None:
        starting = (it.cached for it in (*self._instances.values(), *self._leaving) if it.starting)
        self.missed = [cached for cached in starting if cached.was_late and cached.catalog is None]
        for instance in list(self._instances.values()):
            self._remove(instance)
        leaving = dict(self._leaving)
        await asyncio.gather(*(instance.close() for instance in leaving))
        for task in leaving.values():
            task.cancel()
        await asyncio.gather(*leaving.values(), return_exceptions=True)

    def _remove(self, instance: Instance, *, after_start: bool = False) -> None:
        del self._instances[instance.key]
        if instance in self._expiries:
            self._expiries.pop(instance).cancel()
        self._leaving[instance] = task = asyncio.create_task(instance.close_when_idle(after_start=after_start))
        task.add_done_callback(lambda _: self._leaving.pop(instance))


def _with_unusable(rows: list[InstanceStatus], unusable: Iterable[InstanceStatus]) -> list[InstanceStatus]:
    """The row of a server that waits for owners gives way to theirs."""
    with_people = {row.server for row in rows if row.owner not in (None, DEFAULT_OWNER)}
    rows = [row for row in rows if not (_stands_for_nobody(row) and row.server in with_people)]
    shown = {row.server for row in rows}
    return rows + [row for row in dict.fromkeys(unusable) if not (row.per_owner and row.server in shown)]


def _stands_for_nobody(row: InstanceStatus) -> bool:
    return row.sign_in == NOT_SIGNED_IN and row.owner in (None, DEFAULT_OWNER)


def _status_of(instance: Instance) -> InstanceStatus:
    launch, connection = instance.launch, instance.connection
    idle = 0 if instance.busy else round(time.monotonic() - instance.used_at, 1)
    return InstanceStatus(
        server=launch.name,
        state=instance.state,
        share=instance.served.entry.share,
        owner=instance.key.scope.owner,
        cwd=launch.mask(launch.workdir) if launch.command else None,
        pid=connection.transport.pid if connection else None,
        clients=len(instance.holders),
        calls=instance.calls,
        active_calls=instance.active_calls,
        idle_seconds=idle if connection else None,
        sign_in=_sign_in_of(instance),
        changed=instance.holder.unapproved_in(instance),
        problem=None if instance.waits_for_person else instance.problem,
        sandbox=launch.sandbox_summary,
        per_owner=instance.served.waits_for_owners,
    )


def _sign_in_of(instance: Instance) -> str | None:
    login = instance.launch.own_login
    if instance.waits_for_person or (instance.served.asks_sign_in and login and not login.id):
        return NOT_SIGNED_IN
    if instance.needs_sign_in:
        return "needed"
    if login:
        return "signed in" if login.id else None
    try:
        is_signed_in = instance.launch.url and LoginFiles(instance.launch, instance.served.settings.data_dir).login_id()
    except UpstreamError:  # its `problem` says why
        return None
    return "signed in" if is_signed_in else None
