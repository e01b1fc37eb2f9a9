"""The ASGI application. A request passes, in order: Host and Origin, key, rate limit, the key's surface, size."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from weakref import WeakKeyDictionary

import anyio
from mcp.server.auth.middleware.auth_context import AuthContextMiddleware
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from mcp_server.gateway.access import keyless_viewer, signed_in_viewer
from mcp_server.gateway.caller import Caller
from mcp_server.http.address import MCP_PATH, Names
from mcp_server.http.errors import HttpError, invalid_key, missing_key, unavailable
from mcp_server.http.key_auth import Keyring
from mcp_server.http.limits import RateLimit, within_size
from mcp_server.http.metrics import Metrics
from mcp_server.http.open_request import OpenRequest
from mcp_server.http.request_state import seal_with_callers_key
from mcp_server.http.sessions import Sessions, too_many
from mcp_server.messages import Json
from mcp_server.server.handlers import CALLER_IN_SCOPE, Server
from slots.store.keys import Key
from tiers import Catalog, Exposure, ExposureError, Viewer, parse

_SWEEP_SECONDS = 1
_STOPPING = "This server is shutting down. Try again."
_viewer: ContextVar[Viewer] = ContextVar("viewer")


class App:
    def __init__(self, server: Server, names: Names) -> None:
        self._gateway, self._names = server.gateway, names
        config = server.gateway.config
        self._settings = settings = config.settings
        self._keyring = Keyring(server.gateway.services)
        self._rate = RateLimit(settings.rate_limit if settings.auth or "rate_limit" in config.sources else 0)
        self._sessions = Sessions(server)
        self._protocol = AuthContextMiddleware(self._sessions.handle_request)
        self._open: set[OpenRequest] = set()
        self._resolving: WeakKeyDictionary[Catalog, set[Exposure | None]] = WeakKeyDictionary()
        self._stopping = False
        self._metrics = Metrics(server.gateway, self._sessions.count, lambda: len(self._streams()))
        server.gateway.on_call.append(self._metrics.count_call)
        server.protocol.get_tool_input_schema = self._schema_for_headers
        if settings.auth:
            seal_with_callers_key(server)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._sessions.run(), anyio.create_task_group() as background:
            try:
                if self._settings.auth:
                    await self._keyring.warn_if_empty()
                    background.start_soon(self._drop_revoked_keys)
                yield
            finally:
                background.cancel_scope.cancel()
                self._keyring.close()

    def begin_stopping(self) -> None:
        """Take no more requests and end the streams. Running calls go on."""
        self._stopping = True
        for exchange in self._streams():
            exchange.cut(unavailable(_STOPPING))

    def cut_everything(self) -> None:
        for exchange in self._open:
            exchange.cut(unavailable("The server shut down during this request. It may or may not have been done."))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = OpenRequest(Request(scope, receive), send)
        self._open.add(exchange)
        try:
            with exchange.running, suppress(ClientDisconnect):
                if response := await self._route(exchange):
                    await response(scope, receive, exchange.send)
            if exchange.cut_short:
                await exchange.refuse(exchange.cut_short)
        except HttpError as refusal:
            await exchange.refuse(refusal)
        finally:
            self._open.discard(exchange)
            if exchange.status:
                self._metrics.count_response(exchange.status)

    async def _route(self, exchange: OpenRequest) -> Response | None:
        request = exchange.request
        path = request.scope["path"].removesuffix("/")
        if path in ("/healthz", "/metrics") and request.method not in ("GET", "HEAD"):
            raise HttpError(405, f"{path} takes GET.", {"Allow": "GET, HEAD"})
        if path == "/healthz":  # a load balancer's probe names any host, and learns nothing private
            return await self._health()
        self._check_names(request)
        if path == "/metrics":
            if not (await self._authenticate(exchange)).operator:
                raise HttpError(403, "/metrics needs an operator's key: `ariel keys create USER --operator`.")
            return self._metrics.response(request.headers.get("accept", ""))
        if path != MCP_PATH:
            raise HttpError(404, f"Nothing is here. MCP is served at {MCP_PATH}, as streamable HTTP.")
        await self._serve_mcp(exchange)
        return None

    async def _health(self) -> Response:
        if self._settings.auth or self._settings.memory:
            try:
                await self._keyring.live([])
            except HttpError as refusal:
                return JSONResponse({"status": "database unavailable"}, refusal.status, refusal.headers)
        return JSONResponse({"status": "ok"})

    def _check_names(self, request: Request) -> None:
        host = request.headers.get("host", "")
        if not self._names.knows_host(host):
            raise HttpError(421, "The Host header is not a name of this server. Add that name to ARIEL_PUBLIC_URL.")
        if not all(self._names.allows_origin(origin, host) for origin in request.headers.getlist("origin")):
            raise HttpError(
                403, "Pages of that Origin may not call this server. ARIEL_PUBLIC_URL lists those that may."
            )

    async def _authenticate(self, exchange: OpenRequest) -> Key:
        scheme, _, presented = exchange.request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not (presented := presented.strip()):
            raise missing_key()
        key = exchange.key = await self._keyring.check(presented)
        self._rate.spend(key.hash)
        # By this the SDK ties a session, or a question to the user, to the key.
        exchange.request.scope["user"] = AuthenticatedUser(AccessToken(token=presented, client_id=key.hash, scopes=[]))
        return key

    async def _serve_mcp(self, exchange: OpenRequest) -> None:
        request, settings = exchange.request, self._settings
        if settings.auth:
            viewer = self._viewer_of(await self._authenticate(exchange))
        else:
            self._rate.spend(None)
            viewer = keyless_viewer(settings)
        request.scope[CALLER_IN_SCOPE] = Caller(viewer, remote=True, key=_holder(exchange))
        _viewer.set(viewer)
        receive = await within_size(request, settings.max_request_bytes)
        # The SDK refuses a request whose Mcp-Method header is not its method.
        if request.method == "GET" or request.headers.get("mcp-method") == "subscriptions/listen":
            self._admit_stream(exchange)
        await self._protocol(request.scope, receive, exchange.send)

    def _viewer_of(self, key: Key) -> Viewer:
        catalog = self._gateway.inventory.catalog
        resolving = self._resolving.setdefault(catalog, set())
        if key.surface not in resolving:
            if problem := _problem_with(key, catalog):
                raise HttpError(403, f"The surface of key {key.id} no longer resolves. {problem} Ask for a new key.")
            resolving.add(key.surface)
        return signed_in_viewer(key.owner, granted_operator=key.operator, narrowing=key.surface)

    def _schema_for_headers(self, name: str) -> Json | None:
        """The SDK checks arguments that a schema wants repeated in headers, and must not reveal a hidden tool."""
        card = self._gateway.surface(Caller(_viewer.get(), remote=True)).flat.get(name)
        return dict(card.schema) if card else None

    def _admit_stream(self, exchange: OpenRequest) -> None:
        if self._stopping:
            raise unavailable(_STOPPING)
        holder = _holder(exchange)
        if sum(_holder(other) == holder for other in self._streams()) >= self._settings.max_sessions:
            raise too_many("streams", self._settings.max_sessions)
        exchange.standing = True

    def _streams(self) -> list[OpenRequest]:
        return [exchange for exchange in self._open if exchange.standing]

    async def _drop_revoked_keys(self) -> None:
        """A stream makes no next request, so its key is checked for it."""
        revoked: set[str] = set()
        while True:
            # Acting a round late lets a call that revokes its own key deliver its answer.
            await asyncio.sleep(_SWEEP_SECONDS)
            for exchange in self._open:
                if _holder(exchange) in revoked:
                    exchange.cut(invalid_key())
            for holder in revoked:
                self._sessions.end_all_of(holder)
            holders = self._sessions.holders() | {exchange.key.hash for exchange in self._open if exchange.key}
            with suppress(HttpError):
                revoked = holders - (await self._keyring.live(holders)).keys() if holders else set()


def _holder(exchange: OpenRequest) -> str | None:
    return exchange.key.hash if exchange.key else None


def _problem_with(key: Key, catalog: Catalog) -> str:
    if key.surface is None:
        return "It is damaged, or from a newer Ariel."
    try:
        parse(key.surface.selection or "", catalog, strict=True)
    except ExposureError as error:
        return error.problem  # its hint would name tiers that this key may not see
    return ""
