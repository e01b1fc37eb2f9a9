"""One server's life: started when needed, held, read again when it changes, restarted with back-off."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp_server.config.entry import Entry
from mcp_server.errors import RpcError
from mcp_server.messages import Json, object_in
from mcp_server.settings import Settings
from mcp_server.upstream.catalog import Cache, UpstreamCatalog, read_catalog
from mcp_server.upstream.client.connect import connect
from mcp_server.upstream.client.connection import Connection, PendingRequest
from mcp_server.upstream.client.transport import Transport, UpstreamError
from mcp_server.upstream.launch import Launch

logger = logging.getLogger(__name__)
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 30
_WAITED_OUT_SECONDS = 1
"""A call waits for a pause this short to end, and is refused during a longer one."""
_REREAD_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class SupervisorContext:
    """What every supervisor of one gateway shares."""

    settings: Settings
    changed: Callable[[], None]


class Supervisor:
    def __init__(self, name: str, entry: Entry, launch: Launch | str, context: SupervisorContext) -> None:
        """`launch` is text for an entry that cannot be used: what is wrong with it."""
        self.name, self.entry, self._context = name, entry, context
        self.timeout = entry.timeout or context.settings.call_timeout
        self.startup_timeout = entry.startup_timeout or context.settings.startup_timeout
        self.problem: str | None = None
        """Why it is down, as a whole sentence."""
        self.catalog: UpstreamCatalog | None = None
        self.starting: asyncio.Task[None] | None = None
        self.rereading: asyncio.Task[None] | None = None
        self._watchers: dict[str, list[Callable[[], None]]] = {}
        self._launch = None if isinstance(launch, str) else launch
        self._connection: Connection | None = None
        self._listening: PendingRequest | None = None
        self._failures, self._retry_at, self._stale, self._stopped = 0, 0.0, False, False
        self._tasks: set[asyncio.Task[None]] = set()
        self._closings: set[asyncio.Task[None]] = set()
        if isinstance(launch, str):
            self.problem = self.explain(f"is not started: {launch}")
        else:
            fingerprint = launch.catalog_key()
            self._cache = Cache(context.settings.data_dir, fingerprint, launch.secrets)
            self.catalog = self._cache.load()

    @property
    def health(self) -> str:
        return "up" if self._connection else "down" if self.problem else "starting" if self.starting else "idle"

    def mask(self, text: str) -> str:
        return self._launch.mask(text) if self._launch else text

    def explain(self, cause: object, transport: Transport | None = None) -> str:
        sentence = f"Server '{self.name}' {self.mask(str(cause))}"
        words = transport.stderr_tail() if transport else ""
        return sentence + "." * (sentence[-1] not in ".?") + (f" The end of its stderr:\n{words}" if words else "")

    def start(self) -> None:
        """Begin to connect, unless it is up, on its way, or pausing after a failure."""
        due = time.monotonic() >= self._retry_at and not self._stopped
        if self._launch and due and not self._connection and not self.starting:
            self.starting = _spawn(self._start(self._launch), self._tasks)

    async def connected(self) -> Connection:
        """Raises UpstreamError, with a whole sentence."""
        if self._connection is None:
            if 0 < (pause := self._retry_at - time.monotonic()) <= _WAITED_OUT_SECONDS:
                await asyncio.sleep(pause + 0.01)
            self.start()
            if self.starting:
                await asyncio.wait([self.starting])  # a caller who gives up does not stop it
        if self._connection is None:
            pause = self._retry_at - time.monotonic()
            retry = f"\nA call after {pause:.0f} s tries again." if pause > _WAITED_OUT_SECONDS else ""
            raise UpstreamError((self.problem or self.explain("has been stopped")) + retry)
        if self._listening and self._listening.worth_repeating:
            self._listen(self._connection)  # news may have been missed meanwhile
            self.reread()
        return self._connection

    def answered(self) -> None:
        self._failures = 0

    def retire(self, connection: Connection) -> None:
        """Use a connection no more, but let the calls that are still on it end by themselves."""
        if connection is self._connection:
            self._connection = None
            _spawn(self._close_when_idle(connection), self._tasks)

    def reread(self) -> None:
        self._stale = True
        if self._connection and not self.rereading:
            self.rereading = _spawn(self._reread(self._connection), self._tasks)

    async def watch(self, uri: str, updated: Callable[[], None]) -> None:
        connection = await self.connected()
        if uri not in self._watchers and not connection.stateless:
            await asyncio.wait_for(connection.request("resources/subscribe", {"uri": uri}), self.timeout)
        self._watchers.setdefault(uri, []).append(updated)
        if len(self._watchers[uri]) == 1:
            self._listen(connection)

    def unwatch(self, uri: str, updated: Callable[[], None]) -> None:
        self._watchers[uri].remove(updated)
        if self._watchers[uri]:
            return
        del self._watchers[uri]
        if self._connection and self._connection.stateless:
            self._listen(self._connection)
        elif self._connection:
            self.tell(self._connection, "resources/unsubscribe", {"uri": uri})

    def tell(self, connection: Connection, method: str, params: Json) -> None:
        """A request whose answer changes nothing. It is sent at once, ahead of whatever follows."""
        with suppress(UpstreamError):
            exchange = connection.begin(method, params)
            asyncio.get_running_loop().call_later(self.timeout, connection.cancel, exchange)

    async def stop(self) -> None:
        self._stopped = True
        if connection := self._connection:
            connection.lose("was stopped, because the gateway is shutting down")
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*self._closings, return_exceptions=True)

    async def _start(self, launch: Launch) -> None:
        attempts: list[Connection] = []
        try:
            async with asyncio.timeout(self.startup_timeout):
                connection = await self._connect(launch, attempts)
                self._listen(connection)
                for uri in () if connection.stateless else self._watchers:
                    self.tell(connection, "resources/subscribe", {"uri": uri})
                await self._read(connection)
            if connection.end:
                raise UpstreamError(connection.end)
            self._connection, self.problem = connection, None
            if self._stale:
                self.reread()
        except Exception as error:
            self._fail(self._why_not_started(error), attempts[-1].transport if attempts else None)
        finally:
            self.starting = None
            for attempt in attempts:
                if attempt is not self._connection:
                    self._close(attempt)
            self._context.changed()

    def _why_not_started(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"timed out: no answer within {self.startup_timeout:g} s of its start (`startup_timeout`)"
        if isinstance(error, RpcError):
            return f"refused to start: {error.message} ({error.code})"
        return str(error) if isinstance(error, UpstreamError) else f"cannot be used: {error!r}"

    async def _connect(self, launch: Launch, attempts: list[Connection]) -> Connection:
        def new_connection(transport: Transport) -> Connection:
            connection: Connection = Connection(transport, self._notified, lambda: self._lost(connection))
            attempts.append(connection)
            return connection

        known_old = bool(self.catalog and not self.catalog.stateless)
        return await connect(launch, self._context.settings, new_connection, expect_handshake=known_old)

    async def _read(self, connection: Connection) -> None:
        self._stale = False
        catalog = await read_catalog(connection, self._context.settings.max_tools, self.startup_timeout / 3)
        if catalog != self.catalog:
            await asyncio.to_thread(self._cache.save, catalog)
            self.catalog = catalog

    async def _reread(self, connection: Connection) -> None:
        try:
            while True:
                await asyncio.wait_for(self._read(connection), self.startup_timeout)
                self._context.changed()
                if not self._stale:
                    break
                await asyncio.sleep(_REREAD_PAUSE_SECONDS)
        except (RpcError, UpstreamError, TimeoutError) as error:
            logger.warning("%s", self.explain(f"keeps its last catalog, since no new one came: {error!r}"))
        finally:
            self.rereading = None

    def _listen(self, connection: Connection) -> None:
        """In the stateless era, news comes only on a stream that asks for it."""
        previous, self._listening = self._listening, None
        if not connection.stateless or connection.end:
            return
        kinds = ("tools", "prompts", "resources")
        changing = (kind for kind in kinds if object_in(connection.capabilities, kind).get("listChanged"))
        wanted: Json = {f"{kind}ListChanged": True for kind in changing}
        wanted |= {"resourceSubscriptions": list(self._watchers)} if self._watchers else {}
        if wanted:
            self._listening = connection.begin("subscriptions/listen", {"notifications": wanted})
        if previous:
            connection.cancel(previous)

    def _notified(self, method: str, params: Json) -> None:
        if method.endswith("/list_changed"):
            self.reread()
        elif method == "notifications/resources/updated" and isinstance(uri := params.get("uri"), str):
            for updated in self._watchers.get(uri, ()):
                updated()

    def _lost(self, connection: Connection) -> None:
        if connection is self._connection:
            self._connection = self._listening = None
            self._close(connection)
            if not self._stopped:
                self._fail(connection.end, connection.transport)

    def _fail(self, cause: object, transport: Transport | None) -> None:
        """The first failure in a row is retried at once; each further one doubles the pause."""
        pause = _FIRST_PAUSE_SECONDS * 2 ** min(self._failures - 1, 16) if self._failures else 0
        self._failures += 1
        self._retry_at = time.monotonic() + min(pause, _LONGEST_PAUSE_SECONDS)
        problem = self.explain(cause, transport)
        if problem != self.problem:
            logger.warning("%s", problem)
        self.problem = problem

    def _close(self, connection: Connection) -> None:
        connection.lose("was disconnected")
        _spawn(connection.transport.close(), self._closings)

    async def _close_when_idle(self, connection: Connection) -> None:
        try:
            while not connection.idle:
                await asyncio.sleep(0.1)
        finally:
            self._close(connection)


def _spawn(work: Coroutine[Any, Any, None], tasks: set[asyncio.Task[None]]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task
