"""The ASGI application. A request passes, in order: Host and Origin, key or token, rate limit, its surface, size."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from functools import partial

import anyio
from mcp.server.auth.middleware.auth_context import AuthContextMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from mcp_server.gateway.caller import Caller, keyless_viewer
from mcp_server.http.address import MCP_PATH, AllowedHosts
from mcp_server.http.auth import Authenticator, Refusals
from mcp_server.http.limits import BodyReader, RateLimit, Sessions, check_unread, too_many
from mcp_server.http.metrics import Metrics
from mcp_server.http.principal import Principal, seal_with_callers_key
from mcp_server.http.responses import HttpError, OpenRequest, Unauthorized, unavailable
from mcp_server.http.token_auth import METADATA_PATH, resource_metadata
from mcp_server.messages import Json
from mcp_server.server.handlers import CALLER_IN_SCOPE, Server
from mcp_server.upstream.auth.own.logins import PAGES_PATH
from tiers import Viewer

logger = logging.getLogger(__name__)
_SWEEP_SECONDS = 1
_STOPPING = "This server is shutting down. Try again."
_METADATA_PATHS = (METADATA_PATH, METADATA_PATH + MCP_PATH)
_viewer: ContextVar[Viewer] = ContextVar("viewer")
MakePages = Callable[[Authenticator], Callable[[Request], Awaitable[Response]]]
"""Makes what answers under /logins. That is in web/, which stands above this folder."""


class App:
    """Checks each request, and serves MCP, health, metrics, OAuth metadata and the pages of logins."""

    def __init__(self, server: Server, hosts: AllowedHosts, pages: MakePages | None = None) -> None:
        self._gateway, self._hosts = server.gateway, hosts
        config = server.gateway.config
        self._settings = settings = config.settings
        self._auth = Authenticator(server.gateway)
        self._pages = pages(self._auth) if pages else None
        limited = settings.auth or "rate_limit" in config.sources
        self._rate = RateLimit(settings.rate_limit if limited else 0)
        self._bodies = BodyReader()
        self._sessions = Sessions(server)
        self._protocol = AuthContextMiddleware(self._sessions.handle_request)
        self._open: set[OpenRequest] = set()
        self._writing: set[OpenRequest] = set()
        self._stopping = False
        self._metrics = Metrics(server.gateway, self._sessions.count, lambda: len(self._streams()))
        server.gateway.on_call.append(self._metrics.count_call)
        server.protocol.get_tool_input_schema = self._schema_for_headers
        if settings.auth:
            seal_with_callers_key(server)
        elif config.oidc:
            logger.warning("[mcp.oidc] is ignored, because %s turns authentication off.", config.source_of("auth"))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._sessions.run(), anyio.create_task_group() as background:
            try:
                if self._settings.auth:
                    if self._gateway.config.oidc is None:
                        await self._auth.keys.warn_if_empty()
                    background.start_soon(self._sweep_credentials)
                yield
            finally:
                background.cancel_scope.cancel()
                with anyio.CancelScope(shield=True):
                    await self._auth.close()

    def begin_stopping(self) -> None:
        """Take no more requests and end the streams. Running calls go on."""
        self._stopping = True
        for stream in self._streams():
            stream.abort(unavailable(_STOPPING))

    def abort_all(self) -> None:
        for current in self._open:
            current.abort(unavailable("The server shut down during this request. It may or may not have been done."))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        current = OpenRequest(Request(scope, receive), send, self._writing)
        self._open.add(current)
        try:
            with current.cancel_scope, suppress(ClientDisconnect):
                response = await self._route(current)
                if response:
                    await response(scope, receive, current.send)
            if current.abort_reason:
                raise current.abort_reason
        except HttpError as error:
            if isinstance(error, Unauthorized) and self._gateway.config.oidc:
                metadata = self._base_url(current.request) + METADATA_PATH + MCP_PATH
                error.headers["WWW-Authenticate"] += f', resource_metadata="{metadata}"'
            await current.refuse(error)
        finally:
            self._open.discard(current)
            current.ended.set()
            if current.status:
                self._metrics.count_response(current.status)

    async def _route(self, current: OpenRequest) -> Response | None:
        request = current.request
        path = request.scope["path"].removesuffix("/")
        if path in ("/healthz", "/metrics", *_METADATA_PATHS) and request.method not in ("GET", "HEAD"):
            raise HttpError(405, f"{path} takes GET.", {"Allow": "GET, HEAD"})
        if path == "/healthz":  # a load balancer's probe names any host, and learns nothing private
            return await self._health()
        self._check_host(request)
        if self._pages and f"{path}/".startswith(f"{PAGES_PATH}/"):
            return await self._pages(request)  # they check for themselves where a form came from
        self._check_origin(request)
        if path == "/metrics":
            if not (await self._authenticate(current)).viewer.operator:
                raise HttpError(403, "/metrics needs an operator's key: `ariel keys create USER --operator`.")
            return self._metrics.response(request.headers.get("accept", ""))
        oidc = self._gateway.config.oidc
        if path in _METADATA_PATHS and self._settings.auth and oidc:
            return JSONResponse(resource_metadata(oidc, self._base_url(request) + MCP_PATH))
        if path != MCP_PATH:
            raise HttpError(404, f"Nothing is here. MCP is served at {MCP_PATH}, as streamable HTTP.")
        await self._serve_mcp(current)
        return None

    async def _health(self) -> Response:
        if self._settings.auth or self._settings.memory:
            try:
                await self._auth.keys.live([])
            except HttpError as error:
                return JSONResponse({"status": "database unavailable"}, error.status, error.headers)
        return JSONResponse({"status": "ok"})

    def _base_url(self, request: Request) -> str:
        return self._hosts.base_url(request.headers.get("host", ""))

    def _check_host(self, request: Request) -> None:
        if not self._hosts.allows_host(request.headers.get("host", "")):
            raise HttpError(421, "The Host header is not a name of this server. Add that name to ARIEL_PUBLIC_URL.")

    def _check_origin(self, request: Request) -> None:
        host = request.headers.get("host", "")
        if not all(self._hosts.allows_origin(origin, host) for origin in request.headers.getlist("origin")):
            raise HttpError(
                403, "Pages of that Origin may not call this server. ARIEL_PUBLIC_URL lists those that may."
            )

    async def _authenticate(self, current: OpenRequest) -> Principal:
        principal = current.principal = await self._auth.authenticate(current.request)
        self._rate.spend(principal.id)
        return principal

    async def _serve_mcp(self, current: OpenRequest) -> None:
        request = current.request
        settings = self._settings
        if settings.auth:
            principal = await self._authenticate(current)
            self._auth.check_surface(principal)
            viewer, project = principal.viewer, principal.project
        else:
            self._rate.spend(None)
            viewer, project = keyless_viewer(settings), None
        key = current.principal_id
        check_unread(self._writing, key)
        spend = partial(self._rate.spend_on_inner_call, key)
        request.scope[CALLER_IN_SCOPE] = Caller(
            viewer,
            remote=True,
            key=key,
            project=project,
            spend_rate_limit=spend,
            request_has_ended=current.ended.is_set,
        )
        _viewer.set(viewer)
        receive = await self._bodies.read(request, key, settings)
        # The SDK refuses a request whose Mcp-Method header is not its method.
        if request.method == "GET" or request.headers.get("mcp-method") == "subscriptions/listen":
            self._admit_stream(current)
        await self._protocol(request.scope, receive, current.send)

    def _schema_for_headers(self, name: str) -> Json | None:
        """The SDK checks arguments that a schema wants repeated in headers, and must not reveal a hidden tool."""
        card = self._gateway.surface(Caller(_viewer.get(), remote=True)).flat.get(name)
        return dict(card.schema) if card else None

    def _admit_stream(self, current: OpenRequest) -> None:
        if self._stopping:
            raise unavailable(_STOPPING)
        if sum(other.principal_id == current.principal_id for other in self._streams()) >= self._settings.max_sessions:
            raise too_many("streams", self._settings.max_sessions)
        current.is_stream = True

    def _streams(self) -> list[OpenRequest]:
        return [current for current in self._open if current.is_stream]

    async def _sweep_credentials(self) -> None:
        """End what a revoked, expired or edited key has open, and an expired token's streams: they make no request."""
        revoked: Refusals = {}
        while True:
            # Acting a round late lets a call that revokes its own key deliver its answer.
            await asyncio.sleep(_SWEEP_SECONDS)
            with suppress(HttpError):
                revoked = await self._auth.revoked(revoked)  # an edit may have mended a key meanwhile
            signed_in = [(current, current.principal) for current in self._open if current.principal]
            for current, principal in signed_in:
                if principal.client_id in revoked:
                    current.abort(revoked[principal.client_id]())
                elif current.is_stream and self._auth.has_expired(principal):
                    current.abort(Unauthorized("The access token has expired. Refresh it, or sign in again."))
            for client_id in revoked:
                self._sessions.end_all_of(client_id)
            in_use = self._sessions.client_ids() | {principal.client_id for _, principal in signed_in}
            with suppress(HttpError):
                revoked = await self._auth.revoked(in_use)
