"""One configured server in one gateway: the instance that a caller reaches, and the view that a caller has."""

import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from typing import NoReturn, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from mcp_server.audit_log.exchange import Setup
from mcp_server.audit_log.launch_digest import LaunchDigest
from mcp_server.config.launch import Launch, digest
from mcp_server.config.own_login import OwnLogin
from mcp_server.config.secrets import secrets_in
from mcp_server.errors import RpcError
from mcp_server.gateway.caller import Caller, Session, local_viewer
from mcp_server.gateway.sources import SignedInError, SignInNeededError
from mcp_server.logs import LogReader, log_readers
from mcp_server.messages import Json, compact, text_in
from mcp_server.sandbox.advice import error_with_advice, with_advice
from mcp_server.upstream.catalog.cache import CachedCatalog
from mcp_server.upstream.entries import ServedEntry
from mcp_server.upstream.instances.instance import DOWN, IDLE, NEEDS_SIGN_IN, STARTING, UP, Instance, InstanceKey
from mcp_server.upstream.instances.pool import InstancePool, InstanceStatus
from mcp_server.upstream.instances.scope import LocalClient, Scope, owner_of, scope_of
from mcp_server.upstream.instances.timing import wait_for
from mcp_server.upstream.people import People, sounds_like_refused_token, warn_of_unshared_login
from mcp_server.upstream.relay.links import ResourceLinks
from mcp_server.upstream.relay.requests import Relay, Request
from mcp_server.upstream.tool import UpstreamTool, needs_task
from mcp_server.upstream.transports.connection import ANSWERABLE, client_of
from mcp_server.upstream.transports.transport import SignInRequiredError, UpstreamError
from mcp_server.upstream.view import View
from slots.errors import ToolError

T = TypeVar("T")
REREAD_SECONDS = 1
"""How long anyone waits for a catalog that is being read again."""
_REFRESH_COOL_DOWN_SECONDS = 5


class Upstream:
    """It outlasts reloads, which give it another `served`. It holds one instance for each scope that has needed one."""

    def __init__(
        self, served: ServedEntry, pool: InstancePool, client: LocalClient, links: ResourceLinks, people: People | None
    ) -> None:
        self.served, self.client, self._pool, self._links = served, client, pool, links
        self._people = people
        self.held: dict[Scope, Instance] = {}
        self.log_readers: Collection[LogReader] = ()
        self._relay = Relay(self)
        self._cached: dict[str, CachedCatalog] = {}
        self._views: WeakValueDictionary[tuple[str | None, int, bool], View] = WeakValueDictionary()
        self._told: WeakKeyDictionary[Session, tuple[str, ...]] = WeakKeyDictionary()
        self._settled: ServedEntry | None = None
        """The entry that `held` follows. None unless the gateway runs."""

    @property
    def local_caller(self) -> Caller:
        return Caller(local_viewer(self.served.settings))

    @property
    def local_view(self) -> View:
        return self.view_for(self.local_caller)

    @property
    def roots(self) -> list[Json] | None:
        """Those that its instances get."""
        return self.client.roots if self.served.gets_roots else None

    @property
    def plain_defaults(self) -> Json:
        return self.served.plain_defaults

    @property
    def state(self) -> str:
        """Of all its instances, the best that is known."""
        states = {instance.state for instance in self.held.values()}
        is_personal = self.served.is_personal and any(scope != self._scope(self.local_caller) for scope in self.held)
        if (is_personal or self.served.runs_with_tokens) and UP not in states:
            return IDLE  # one owner's trouble says nothing about another's launch
        known = (state for state in (UP, STARTING, NEEDS_SIGN_IN, DOWN) if state in states)
        return next(known, DOWN if self.served.problem and not self.served.waits_for_owners else IDLE)

    def instance_for(self, caller: Caller) -> Instance:
        """This does not start it. Raises UpstreamError, with a whole sentence."""
        scope = self._scope(caller)
        if scope in self.held:
            return self.held[scope]
        if self._settled is None or (isinstance(scope.session, Session) and scope.session.ended):
            raise UpstreamError(f"Server '{self.served.name}' has been stopped.")
        return self._hold(scope)

    def held_for(self, caller: Caller) -> Instance | None:
        return self.held.get(self._scope(caller))

    def cached_for(self, caller: Caller) -> CachedCatalog | None:
        """None where the caller's owner has no launch."""
        launch = self.served.usable_launch(self._scope(caller).owner)
        return self._cached_catalog(launch) if launch else None

    def view_for(self, caller: Caller) -> View:
        """Of what the caller's own instance lists, and until that has started, of the cached catalog."""
        scope = self._scope(caller)
        launch = self.served.usable_launch(scope.owner)
        if launch is None:
            return self._view(None, None)
        cached, instance = self._cached_catalog(launch), self.held.get(scope)
        if instance and (self._settled is self.served or instance.cached is cached):
            return self._view(launch, instance)
        return self._view(launch, cached)

    def unapproved_in(self, instance: Instance) -> tuple[str, ...]:
        return self._view_of(instance).unapproved

    def configure(self, served: ServedEntry) -> None:
        """Show another entry. Its instances stay as they are until `settle`, so this can be taken back."""
        if served is self.served:
            return
        before, earlier = self.served, self._cached
        self.served, self._cached = served, {}
        self._views.clear()
        for owner, old in before.launches.items():
            new = served.usable_launch(owner)
            if new and isinstance(old, Launch) and old.instance_key in earlier:
                _stand_in(earlier[old.instance_key], old, self._cached_catalog(new), new)

    def settle(self) -> None:
        """Begin to serve, or go on after `configure`: hold the instances that the entry now asks for."""
        before, served = self._settled, self.served
        if before is served:
            return
        self._settled, self.log_readers = served, log_readers.get() or ()
        self._pool.unusable.pop(self, None)
        if served.has_own_logins and not (before and before.has_own_logins):
            warn_of_unshared_login(served)
        if served.waits_for_owners:
            self._pool.unusable[self] = InstanceStatus(served.name, IDLE, served.entry.share, per_owner=True)
        elif served.problem:
            self._pool.unusable[self] = InstanceStatus(served.name, DOWN, served.entry.share, problem=served.problem)
        same_scopes = before is not None and before.entry.share == served.entry.share
        self._renew([self._scope(self.local_caller), *(self.held if same_scopes else ())], linger=False)

    def take_login(self, owner: str, login: OwnLogin | None) -> None:
        """Another login is another launch, with instances and a catalog of its own."""
        served = self.served
        if login == served.logins.get(owner):
            return
        earlier = served.launches.get(owner)
        if isinstance(earlier, Launch):
            self._cached.pop(earlier.instance_key, None)
        served.set_login(owner, login)
        for scope in [scope for scope in self.held if scope.owner == owner]:
            self._pool.release(self, self.held.pop(scope), linger=False)
            with suppress(UpstreamError):
                instance = self._hold(scope)
                if not instance.cached.known:
                    instance.start()
        self._pool.changed()

    def client_changed(self) -> None:
        """Follow the local client's roots and capabilities. A session keeps an instance that it has called."""
        self._cached = {}
        instance = self.held_for(self.local_caller)
        if instance is None:
            return
        if self.roots is not None:
            self._pool.change_roots(instance, self.roots)
        if instance.key.scope.session and instance.wanted:
            instance.use_cache(self._cached_catalog(instance.launch))
        else:
            # One that was started before the roots were known is of no use to a later session.
            self._renew(
                list(self.held), linger=bool(instance.connection and (instance.roots is None or instance.roots.current))
            )

    def close(self, *, linger: bool) -> None:
        self._settled = None
        self._pool.unusable.pop(self, None)
        self._relay.drop_held_calls()
        instances = list(self.held.values())
        self._renew((), linger=linger)
        self._forget(self.client, instances)  # after the release, which asks about its cancelled calls

    def end_session(self, session: Session) -> None:
        self._forget(session, self.held.values())
        for scope in [scope for scope in self.held if scope.session is session]:
            self._pool.release(self, self.held.pop(scope), linger=True)

    def drop_outdated_views(self) -> bool:
        """Gives whether there were any."""
        outdated = [key for key, view in self._views.items() if view.outdated]
        for key in outdated:
            self._views.pop(key, None)
        return bool(outdated)

    async def connect(self, caller: Caller, *, reread: bool = False) -> None:
        """Start the caller's instance, and wait until its catalog is up to date. Raises ToolError."""
        await self._as_caller(caller, partial(self._connect, caller, reread))

    async def confirm_sign_in(self, caller: Caller) -> NoReturn:
        """Raises SignedInError if the caller needs no sign-in, and else the ToolError that says why."""
        await self.connect(caller)
        raise SignedInError(f"The person is signed in to '{self.served.name}'. Its tools can be listed and called now.")

    async def _connect(self, caller: Caller, reread: bool) -> None:
        instance = None
        try:
            while instance is not self.instance_for(caller):  # a reload may replace it meanwhile
                instance = self.instance_for(caller)
                if reread and instance.connection:
                    instance.reread(at_once=True)
                with instance.in_use():
                    await instance.connected()
                await wait_for([instance.rereading], REREAD_SECONDS)
        except SignInRequiredError:
            raise
        except UpstreamError as error:
            raise ToolError(str(error)) from None

    async def _as_caller(self, caller: Caller, work: Callable[[], Awaitable[T]]) -> T:
        """Under the caller's own login, if the entry takes those. A sign-in that is needed becomes a ToolError."""
        try:
            if self._people is None or not self.served.has_own_logins:
                return await work()
            return await self._people.as_owner(self, owner_of(caller), work)
        except SignInRequiredError as error:
            raise ToolError(str(error)) from None
        except SignInNeededError:
            raise
        except ToolError as error:
            instance = self.held_for(caller)
            if instance and instance.state == DOWN:
                self._suspect_token(caller, str(error))
            raise

    def _suspect_token(self, caller: Caller, problem: str) -> None:
        """Raises SignInNeededError if a program that runs with the caller's personal token has failed."""
        owner = owner_of(caller)
        if self._people and self.served.runs_with_tokens and self.served.login_of(owner):
            raise self._people.needed(self, owner, problem, {}, is_guess=True) from None

    async def refresh(self, caller: Caller) -> None:
        instance = self.held_for(caller)
        if instance is None or time.monotonic() > instance.refreshed_at + _REFRESH_COOL_DOWN_SECONDS:
            with suppress(ToolError, UpstreamError):
                self.instance_for(caller).refreshed_at = time.monotonic()
                await self.connect(caller, reread=True)

    async def request(self, request: Request, caller: Caller) -> Json:
        """The server's result. Raises its own RpcError, or a ToolError that names it."""
        is_sandboxed = self.served.entry.sandbox or self.served.config.sandbox
        try:
            result = await self._as_caller(caller, partial(self._relay.request, request, caller))
        except RpcError as error:
            if self.served.runs_with_tokens and sounds_like_refused_token(error.message):
                self._suspect_token(caller, error.message)
            if is_sandboxed:
                raise RpcError(error.code, error_with_advice(error.message), error.data) from None
            raise
        if self.served.runs_with_tokens and result.get("isError") and sounds_like_refused_token(text_in(result)):
            self._suspect_token(caller, text_in(result))
        if is_sandboxed:
            result = with_advice(result)
        self._links.note(result, self.served.tier, caller)
        return result

    async def call(self, tool: UpstreamTool, arguments: Json, caller: Caller) -> Json:
        async def check(instance: Instance) -> None:
            view = self._view_of(instance)
            view.refuse_if_changed(tool)
            await self.tell_of_changes(view, caller)

        if any(name not in arguments for name in tool.defaulted):
            try:
                defaults = self.served.launch(self._scope(caller).owner).defaults
            except UpstreamError as error:
                raise ToolError(str(error)) from None
            arguments = {name: defaults[name] for name in tool.defaulted if name in defaults} | arguments
        params = {"name": tool.card.original_name, "arguments": arguments}
        schema = tool.definition["inputSchema"]
        return await self.request(Request("tools/call", params, schema, check, needs_task(tool.definition)), caller)

    async def tell_of_changes(self, view: View, caller: Caller) -> None:
        """Warn a client of the view's unapproved definitions. A session is warned of the same ones once."""
        session = caller.session
        if not view.unapproved or (session and self._told.get(session) == view.unapproved):
            return
        if session:
            self._told[session] = view.unapproved
        message = {"level": "warning", "logger": "ariel", "data": str(view.unapproved_notice())}
        await caller.channel.notify("notifications/message", message)

    def take_note(self, caller: Caller) -> str | None:
        instance = self.held_for(caller)
        return instance.take_note(client_of(caller, self.client)) if instance else None

    def recording(self, caller: Caller) -> Setup | None:
        launch = self.served.usable_launch(self._scope(caller).owner) if self.served.record else None
        if launch is None:
            return None
        config = self.served.config
        digested = LaunchDigest(
            config.settings.data_dir, (*launch.parts, ("`scope_arg`", self.served.entry.scope_arg or ""))
        )
        return Setup(launch.unrecorded_secrets, str(config.environment.cwd), str(config.path or ""), digested)

    def _scope(self, caller: Caller) -> Scope:
        return scope_of(caller, self.served.entry.share, self.client)

    def _cached_catalog(self, launch: Launch) -> CachedCatalog:
        """A server may list other things to another kind of client, and for other roots."""

        def for_client(declared: Json, roots: list[str] | None) -> CachedCatalog:
            key = f"{launch.catalog_key}.{digest([declared, roots])}"
            return self._pool.cached(self.served.settings.data_dir, key, launch.possible_secrets)

        if launch.instance_key not in self._cached:
            usual = [self.served.config.environment.cwd.as_uri()]  # until the client has named its roots
            roots = None if self.roots is None else [root["uri"] for root in self.roots] or usual
            cached = self._cached[launch.instance_key] = for_client(self.client.declared, roots)
            for plain in (None, usual):
                if cached.catalog is None:
                    cached.stand_in(for_client(ANSWERABLE, plain).catalog)
        return self._cached[launch.instance_key]

    def _hold(self, scope: Scope) -> Instance:
        launch = self.served.launch(scope.owner)
        cached = self._cached_catalog(launch)
        size = self.served.settings.max_result_bytes
        key = InstanceKey(scope, launch.instance_key, compact(self.client.declared), compact(self.roots), size)
        self.held[scope] = instance = self._pool.hold(self, key, launch, cached)
        if instance.catalog is not cached.catalog or self.served.is_personal:  # that owner may have had no launch
            self._pool.changed()
        return instance

    def _renew(self, scopes: Iterable[Scope], *, linger: bool) -> None:
        """Hold these scopes alone. The new holds come first, so an instance whose key is the same goes on running."""
        before, self.held = self.held, {}
        for scope in dict.fromkeys(scopes):
            with suppress(UpstreamError):
                self._hold(scope)
        for instance in before.values():
            self._pool.release(self, instance, linger=linger)

    def _forget(self, client: LocalClient | Session, instances: Iterable[Instance]) -> None:
        """A server with `scope_arg` keeps owners apart by itself, so one's late question must not reach another."""
        for instance in instances:
            instance.forget(client, with_calls=not self.served.entry.scope_arg)

    def _view_of(self, instance: Instance) -> View:
        return self._view(self.served.usable_launch(instance.key.scope.owner), instance)

    def _view(self, launch: Launch | None, lister: Instance | CachedCatalog | None) -> View:
        catalog = lister.catalog if lister else None
        key = launch.instance_key if launch else None, id(catalog), catalog is None and self.served.asks_sign_in
        view = self._views.get(key)
        if view is None:
            view = self._views[key] = View(self.served, self, launch, catalog)
        return view


def _stand_in(earlier: CachedCatalog, old: Launch, cached: CachedCatalog, new: Launch) -> None:
    """Serve a program's catalog until its changed launch has given one, unless an old secret would go unmasked."""
    if cached.catalog or not earlier.catalog or (old.command, old.url) != (new.command, new.url):
        return
    if (old.owner, old.own_login) != (new.owner, new.own_login):  # it was read under someone else's login
        return
    if not secrets_in(vars(earlier.catalog), set(old.secrets) - set(new.secrets)):
        cached.stand_in(earlier.catalog)
