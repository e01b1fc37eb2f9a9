"""One process of a server, or one connection to it: started when needed, held, and restarted with back-off."""

import asyncio
import logging
import shlex
import time
from collections.abc import Collection, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any, NamedTuple, Protocol

from mcp_server.config.launch import Launch
from mcp_server.errors import RpcError
from mcp_server.logs import LogReader, log_readers
from mcp_server.masking.in_loop import current_masks, masked_body
from mcp_server.masking.known import CAUSE_LEFT_OUT, SERVER_ERROR, mask_known
from mcp_server.masking.watch import watch_of
from mcp_server.messages import Json
from mcp_server.sandbox.advice import advice_for
from mcp_server.sandbox.mounted import restart_cause
from mcp_server.tasks import Tasks
from mcp_server.upstream.catalog.cache import LAST_START_SECONDS, CachedCatalog
from mcp_server.upstream.catalog.reading import UpstreamCatalog, read_catalog
from mcp_server.upstream.entries import ServedEntry
from mcp_server.upstream.instances.scope import LocalClient, Scope
from mcp_server.upstream.instances.timing import Backoff, inactivity_timeout, wait_for
from mcp_server.upstream.relay.roots import Roots
from mcp_server.upstream.relay.subscriptions import Subscriptions
from mcp_server.upstream.transports.connect import connect
from mcp_server.upstream.transports.connection import Connection
from mcp_server.upstream.transports.transport import SignInRequiredError, Transport, UpstreamError

logger = logging.getLogger(__name__)
IDLE, STARTING, UP, DOWN, NEEDS_SIGN_IN = "idle", "starting", "up", "down", "needs_sign_in"
_WAITED_OUT_SECONDS = 1
"""A call waits for a pause this short to end, and is refused during a longer one."""
_SHORTEST_REREAD_PAUSE, _LONGEST_REREAD_PAUSE = 0.1, 5
_DRAIN_POLL_SECONDS = 0.1
STDERR_FOLLOWS = " The end of its stderr:\n"
_PING_SECONDS = 5


class InstanceKey(NamedTuple):
    """Callers share an instance when all of this is equal."""

    scope: Scope
    launch: str
    client: str
    roots: str
    max_result_bytes: int


class Holder(Protocol):
    """A server of some gateway that uses an instance."""

    served: ServedEntry
    client: LocalClient
    log_readers: Collection[LogReader]

    @property
    def roots(self) -> list[Json] | None: ...

    def unapproved_in(self, instance: "Instance") -> tuple[str, ...]: ...


class Pool(Protocol):
    def make_room(self, limit: int) -> bool: ...

    def changed(self) -> None: ...


class Instance:
    """It knows nothing of callers or names. All that it tells its pool is that its catalog has changed."""

    def __init__(self, key: InstanceKey, launch: Launch, cached: CachedCatalog, holder: Holder, pool: Pool) -> None:
        self.key, self.launch, self.cached, self._pool = key, launch, cached, pool
        self.roots = None if holder.roots is None else Roots(holder.roots)
        self.secrets = watch_of(holder.served.settings.data_dir)
        self.declared = holder.client.declared
        self.holders: list[Holder] = []
        self.holder = holder
        """The newest, or else the last. Its limits apply."""
        self.connection: Connection | None = None
        self.problem: str | None = None
        """Why it is down, as a whole sentence."""
        self._untold: dict[object, str] = {}
        """Why its state was lost, for each client that has yet to be told, and under None for whoever calls first."""
        self.needs_sign_in = False
        self._challenge: Json = {}
        self.starting: asyncio.Task[None] | None = None
        self.rereading: asyncio.Task[None] | None = None
        self.read_at = self.used_at = 0.0
        self.refreshed_at = -float("inf")
        self.calls = self.active_calls = 0
        self.wanted = False
        """Someone has asked for its connection, and not just for its catalog."""
        self.subscriptions = Subscriptions(self.reread)
        self.backoff = Backoff()
        self._catalog: UpstreamCatalog | None = None
        self._ttl: float | None = None
        self._stale = self._closed = self._had_other_roots = False
        self._pause_over = asyncio.Event()
        self._pause_over.set()
        self._idle_timeout = 0.0
        self._idle_timer: asyncio.TimerHandle | None = None
        self._log_readers: list[LogReader] = []
        self._tasks = Tasks()
        self._closings = Tasks()

    @property
    def served(self) -> ServedEntry:
        return self.holder.served

    @property
    def catalog(self) -> UpstreamCatalog | None:
        """What it has listed, which may tell of its state. Before its first start, what a fresh one lists."""
        return self._catalog or self.cached.catalog

    @property
    def state(self) -> str:
        if self.connection:
            return UP
        if self.waits_for_person:
            return IDLE
        return NEEDS_SIGN_IN if self.needs_sign_in else DOWN if self.problem else STARTING if self.starting else IDLE

    @property
    def waits_for_person(self) -> bool:
        """Its owner has not signed in, which is nothing for an operator to mend."""
        return self.needs_sign_in and self.served.has_own_logins

    @property
    def running(self) -> bool:
        return bool(self.connection or self.starting)

    @property
    def busy(self) -> bool:
        return self.active_calls > 0

    def use_cache(self, cached: CachedCatalog) -> None:
        """Its client's roots have changed, or are known now."""
        if cached is not self.cached:
            self.cached, self._had_other_roots = cached, self.running

    def take_note(self, client: object) -> str | None:
        """What to tell a client, once, of state that was lost."""
        causes = [self._untold.pop(key, None) for key in (client, None)]
        cause = causes[0] or causes[1]
        if cause is None:
            return None
        return self.explain(f"was started anew, since it {cause}. What it held from earlier calls is gone")

    def forget(self, client: object, *, with_calls: bool) -> None:
        """A client has left."""
        self._untold.pop(client, None)
        if self.connection:
            self.connection.forget(client, with_calls=with_calls)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """It is not stopped during this block, even if no one holds it any longer."""
        self.active_calls += 1
        try:
            yield
        finally:
            self.active_calls -= 1

    def holders_changed(self) -> None:
        """The longest of their idle timeouts applies."""
        self._log_readers[:] = {reader for holder in self.holders for reader in holder.log_readers}
        if self.holders:
            self.holder = self.holders[-1]
            timeouts = [holder.served.idle_timeout for holder in self.holders]
            self._idle_timeout = max(timeouts) if all(timeouts) else 0
            self._stop_if_idle()

    def explain(self, cause: object, transport: Transport | None = None) -> str:
        sentence = f"Server '{self.launch.name}' {self.launch.mask(mask_known(str(cause), SERVER_ERROR))}"
        if sentence[-1] not in ".?":
            sentence += "."
        if transport and self.launch.sandbox and transport.pid:
            sentence += f" {advice_for(self.launch.command)}"
        stderr = mask_known(transport.stderr_tail(), SERVER_ERROR) if transport else ""
        return sentence + STDERR_FOLLOWS + stderr if stderr else sentence

    def start(self) -> None:
        """Begin to connect, unless it is up, on its way, or pausing after a failure."""
        if self.running or self._closed or self.backoff.remaining:
            return
        limit = self.served.settings.max_instances
        if self.launch.command and not self._pool.make_room(limit):
            fix = "Raise ARIEL_MAX_INSTANCES, or set `idle_timeout`"
            self._report(self.explain(f"is not started: the limit of {limit:,} running instances is reached. {fix}"))
            return
        self.starting = self._spawn(self._start(), self._tasks)
        starts = self.cached.starts
        starts[self.starting] = time.monotonic()
        self.starting.add_done_callback(lambda task: starts.pop(task, None))

    async def connected(self) -> Connection:
        """Raises UpstreamError, with a whole sentence."""
        self.wanted = True
        if self.connection is None:
            if 0 < (pause := self.backoff.remaining) <= _WAITED_OUT_SECONDS:
                await asyncio.sleep(pause + 0.01)
            self.start()
            if self.starting:
                await asyncio.wait([self.starting])  # a caller who gives up does not stop it
        await self._renew_sandbox()
        if self.roots:
            await self.roots.wait_until_applied()
        if self.connection is None and self.needs_sign_in and self.problem:
            raise SignInRequiredError(self.problem, self._challenge)
        if self.connection is None:
            pause = self.backoff.remaining
            retry = f"\nA call after {pause:.0f} s tries again." if pause > _WAITED_OUT_SECONDS else ""
            raise UpstreamError((self.problem or self.explain("has been stopped")) + retry)
        self.subscriptions.reopen_if_ended(self.connection)
        return self.connection

    async def replace_if_hung(self) -> None:
        """For a connection on which a call was given up."""
        connection = self.connection
        if connection is None or not self.launch.command:
            return
        with suppress(RpcError, UpstreamError):  # any answer will do
            try:
                await asyncio.wait_for(connection.ping(), _PING_SECONDS)
            except TimeoutError:
                if connection is self.connection:
                    self.retire(connection, "had stopped answering")
                    logger.warning("%s", self.explain("has stopped answering, and is started anew"))
                    await self.restart()

    def retire(self, connection: Connection | None, cause: object = None) -> None:
        """Use a connection no more, but let its calls end by themselves. `cause` is for an unasked end."""
        if connection is not None and connection is self.connection:
            self.connection = None
            if cause and connection.holds_state:
                self._untold |= dict.fromkeys([None, *connection.clients], str(cause).partition(". ")[0])
            if self._catalog is not self.cached.catalog and connection.was_called:
                self._catalog = None  # it may tell of state that is gone
                self._pool.changed()
            if connection.idle:
                self._disconnect(connection)
            else:
                self._spawn(self._disconnect_when_idle(connection), self._tasks)

    def require_sign_in(self, error: SignInRequiredError) -> SignInRequiredError:
        """Enter that state, and give the error as a whole sentence. There is no back-off, so a login works at once."""
        self.needs_sign_in, self._challenge = True, error.challenge
        problem = self.explain(error)
        if self.served.has_own_logins:
            self.problem = problem  # it is for the person, and is no news for the log
            if not self.served.asks_sign_in:
                logger.info("Server '%s' asks for sign-in. A call gives each person a link.", self.launch.name)
                self.served.asks_sign_in = True
                self._pool.changed()
        else:
            words = ["ariel", "login", self.launch.name]
            if self.launch.owner is not None:
                words += ["--user-id", self.launch.owner]
            problem += f" Run `{shlex.join(words)}`."
            self._report(problem)
        return SignInRequiredError(problem, error.challenge)

    def reread(self, *, at_once: bool = False) -> None:
        """Without `at_once` it is paced, so that a server which keeps announcing changes holds up no one."""
        self._stale = True
        if at_once:
            self._pause_over.set()
        if self.connection and not self.rereading:
            self.rereading = self._spawn(self._reread(self.connection), self._tasks)

    def reread_if_expired(self, shortest: float) -> None:
        """Honour the `ttlMs` of its lists, taking one under `shortest` seconds as that long."""
        if self._ttl is not None and not self.rereading and time.monotonic() > self.read_at + max(self._ttl, shortest):
            self.reread(at_once=True)

    async def restart(self) -> None:
        """An idle process is gone before the next one starts, since it may hold a port or a lock."""
        self.retire(self.connection)
        if self._closings:
            await asyncio.wait(self._closings)
        self.backoff.reset()
        self.wanted = True
        self.start()
        if self.starting:
            await asyncio.wait([self.starting])

    async def close_when_idle(self, *, after_start: bool) -> None:
        if self.starting and after_start:
            self.cached.starts.pop(self.starting, None)  # it may hang, so the next client starts its own
            await wait_for([self.starting], LAST_START_SECONDS)
        while self.busy:
            await asyncio.sleep(_DRAIN_POLL_SECONDS)
        await self.close()

    async def close(self) -> None:
        self._closed = True
        self.subscriptions.close()
        if self._idle_timer:
            self._idle_timer.cancel()
        if connection := self.connection:
            connection.lose("was stopped, because the gateway is shutting down")
        await self._tasks.close()
        if self._closings:
            await asyncio.wait(self._closings)

    async def _renew_sandbox(self) -> None:
        """Otherwise the server would read a replaced file as it was, or could write one that is protected."""
        path = self.connection.transport.replaced_path() if self.connection else None
        if path:
            logger.info("%s", self.explain(f"is started anew, since it {restart_cause(path)}"))
            self.retire(self.connection, restart_cause(path))
            await self.restart()

    async def _start(self) -> None:
        attempts: list[Connection] = []
        self._had_other_roots = False
        try:
            async with inactivity_timeout(
                self.served.startup_timeout, lambda: attempts[-1].transport.last_output if attempts else 0
            ):
                connection = await self._connect(attempts)
            if connection.end:
                raise UpstreamError(connection.end)
            self.connection, self.problem, self.needs_sign_in = connection, None, False
            logger.debug("Server '%s' is connected.", self.launch.name)
            self.used_at = time.monotonic()
            self._stop_if_idle()
            if self._stale:
                self.reread()
        except SignInRequiredError as error:
            self.require_sign_in(error)
        except Exception as error:
            await current_masks(self.secrets)  # its stderr may hold one
            pause = error.retry_after if isinstance(error, UpstreamError) else 0
            self._fail(self._why_not_started(error), attempts[-1].transport if attempts else None, pause)
        finally:
            self.starting = None
            for attempt in attempts:
                if attempt is not self.connection:
                    self._disconnect(attempt)
        if not self.wanted and self.key.scope.owner and self.served.settings.transport == "http":
            self.retire(self.connection)  # it was started for its catalog, and its owner may never call

    async def _connect(self, attempts: list[Connection]) -> Connection:
        """With its catalog read. A failure under a login that has since been replaced says nothing of the new one."""

        def new_connection(transport: Transport) -> Connection:
            list_roots = self.roots.answer if self.roots else None
            made: Connection = Connection(
                transport, self._notified, lambda: self._lost(made), declared=self.declared, list_roots=list_roots
            )
            attempts.append(made)
            return made

        older = self.catalog is not None and not self.catalog.stateless
        while True:
            tried = len(attempts)
            try:
                connection = await connect(self.launch, self.served.settings, new_connection, expect_handshake=older)
                self.subscriptions.restore(connection)
                if self.roots:
                    self.roots.announce_to(connection)
                await self._read(connection)
                return connection
            except UpstreamError:
                if not any(attempt.transport.login_changed() for attempt in attempts[tried:]):
                    raise

    def _why_not_started(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"timed out: no answer within {self.served.startup_timeout:g} s of its start (`startup_timeout`)"
        if isinstance(error, RpcError):
            return f"refused to start: {error.message} ({error.code})"
        return str(error) if isinstance(error, UpstreamError) else f"cannot be used: {error!r}"

    async def _read(self, connection: Connection) -> None:
        """Only what a server lists before its first call is cached: anything later may tell of a caller's state."""
        self._stale, self.read_at = False, time.monotonic()
        await current_masks(self.secrets)
        can_mask = not self.secrets.problem
        catalog, self._ttl = await read_catalog(
            connection, self.served.settings.max_tools, self.served.startup_timeout / 3, quote_errors=can_mask
        )
        is_fresh = not (connection.was_called or self._had_other_roots)
        catalog = UpstreamCatalog(**await masked_body(self.secrets, self.launch.without_personal_tokens(vars(catalog))))
        changed = catalog != self.catalog
        if is_fresh:
            changed |= self.cached.take(catalog)
        self._catalog = next(known for known in (self.cached.catalog, self._catalog, catalog) if known == catalog)
        if changed:
            self._pool.changed()
        is_news = changed or connection is not self.connection
        is_masked = can_mask and not self.secrets.problem
        # Nothing tells when an object's tools are stale.
        if is_fresh and is_news and is_masked and not self.launch.server_object:
            await asyncio.to_thread(self.cached.save)

    async def _reread(self, connection: Connection) -> None:
        try:
            while self._stale:
                await self._pause_over.wait()
                self._pause_over.clear()
                try:
                    await asyncio.wait_for(self._read(connection), self.served.startup_timeout)
                finally:
                    pause = max(4 * (time.monotonic() - self.read_at), _SHORTEST_REREAD_PAUSE)
                    asyncio.get_running_loop().call_later(min(pause, _LONGEST_REREAD_PAUSE), self._pause_over.set)
        except (RpcError, UpstreamError, TimeoutError) as error:
            if connection is self.connection:
                event = "keeps its last catalog, since no new one came"
                self._warn(self.explain(f"{event}: {error!r}"), event)
        finally:
            self.rereading = None

    def _stop_if_idle(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if not self.connection or not self._idle_timeout:
            return
        if self.busy or self.subscriptions.watchers:
            self.used_at = time.monotonic()
        if (remaining := self.used_at + self._idle_timeout - time.monotonic()) > 0:
            self._idle_timer = asyncio.get_running_loop().call_later(remaining, self._stop_if_idle)
            return
        self.retire(self.connection, f"had no call for {self._idle_timeout:g} s" if self.served.expires else None)

    def _notified(self, method: str, params: Json) -> None:
        if method.endswith("/list_changed"):
            self.reread()
        elif method == "notifications/resources/updated" and isinstance(uri := params.get("uri"), str):
            self.subscriptions.updated(uri)

    def _lost(self, connection: Connection) -> None:
        if connection is self.connection:
            self.retire(connection, connection.end)
            if not self._closed:
                self._fail(connection.end, connection.transport)

    def _fail(self, cause: object, transport: Transport | None, shortest_pause: float = 0) -> None:
        self.backoff.failed(shortest_pause)
        self.needs_sign_in = False
        self._report(self.explain(cause, transport))

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            self._warn(problem, "is down")
        self.problem = problem

    def _warn(self, sentences: str, event: str) -> None:
        """`sentences` may quote the server, so only `event` is logged while they cannot be masked."""
        if self.secrets.problem:
            sentences = f"{self.explain(event)} {CAUSE_LEFT_OUT}"
        logger.warning("%s", sentences)

    def _disconnect(self, connection: Connection) -> None:
        connection.lose("was disconnected")
        self._spawn(connection.transport.close(), self._closings)

    async def _disconnect_when_idle(self, connection: Connection) -> None:
        try:
            while not connection.idle:
                await asyncio.sleep(_DRAIN_POLL_SECONDS)
        finally:
            self._disconnect(connection)

    def _spawn(self, work: Coroutine[Any, Any, None], tasks: Tasks) -> asyncio.Task[None]:
        """In a context of its own, so that its logs reach every holder and it keeps no request alive."""
        context = Context()
        context.run(log_readers.set, self._log_readers)
        return tasks.spawn(work, context)
