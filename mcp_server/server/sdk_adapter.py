"""Every private name of fastmcp and the MCP SDK that Ariel uses. A contract test fails when one of them goes."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

import anyio
from mcp.server.auth.middleware.bearer_auth import AuthorizationContext
from mcp.server.connection import Connection
from mcp.server.context import ServerMiddleware, ServerRequestContext
from mcp.server.lowlevel.server import Server as ProtocolServer
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity
from mcp.server.streamable_http import EventMessage, StreamableHTTPServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter
from pydantic import BaseModel

from mcp_server.config.environment import process_variables
from mcp_server.messages import Json
from mcp_server.wire_json import encode_for_client

if TYPE_CHECKING:
    from fastmcp import FastMCP
    from fastmcp.utilities.versions import VersionSpec

Request = ServerRequestContext[Any, Any]
# fastmcp reads these as it is imported. It would otherwise load `.env` from the client's working directory.
_FASTMCP_SETTINGS = {"FASTMCP_ENV_FILE": os.devnull, "FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_LOG_ENABLED": "false"}


def import_fastmcp() -> None:
    """Call this before any import from fastmcp. It leaves the environment as it was."""
    with process_variables(_FASTMCP_SETTINGS):
        import_module("fastmcp")


def host_server(
    name: str, version: str, lifespan: Callable[[Any], AbstractAsyncContextManager[None]]
) -> tuple[object, ProtocolServer[Any]]:
    """A FastMCP server, which the caller must keep, and the protocol server inside it."""
    import_fastmcp()
    from fastmcp import FastMCP

    host = FastMCP(name, version=version, lifespan=lifespan, mask_error_details=True, dereference_schemas=False)
    return host, host._mcp_server


def hold_while_connected(server: "FastMCP[Any]", hold: Callable[[], AbstractAsyncContextManager[object]]) -> None:
    """Enter `hold` for each client. fastmcp ends a server's own lifespan when the first of them leaves."""
    protocol = server._mcp_server
    own = protocol.lifespan

    @asynccontextmanager
    async def lifespan(given: ProtocolServer[Any]) -> AsyncIterator[Any]:
        async with hold(), own(given) as state:
            yield state

    protocol.lifespan = lifespan


def protocol_layers(server: "FastMCP[Any]") -> list[ServerMiddleware[Any]]:
    return server._mcp_server.middleware


def lifespan_of(server: "FastMCP[Any]") -> AbstractAsyncContextManager[None]:
    return server._lifespan_manager()


async def serve_in_memory(
    server: "FastMCP[Any]", receive: Callable[[], Awaitable[Json]], send: Callable[[Json], None]
) -> None:
    async def write(message: Json) -> None:
        send(message)

    protocol = server._mcp_server
    await protocol.run(ReadStream(receive), WriteStream(write), protocol.create_initialization_options())


def current_request() -> Request | None:
    """The request that a FastMCP server is answering."""
    from fastmcp.server.dependencies import fastmcp_request_ctx

    request = fastmcp_request_ctx.get()
    return request._srctx if request else None


def requested_version(meta: Mapping[str, Any] | None) -> "VersionSpec | None":
    from fastmcp.server.middleware import authorization

    return authorization._requested_version(meta)


@contextmanager
def without_auth_checks() -> Iterator[None]:
    """fastmcp skips a component's `auth` on stdio."""
    from fastmcp.server import context

    token = context._current_transport.set("stdio")
    try:
        yield
    finally:
        context._current_transport.reset(token)


def connection_of(request: Request) -> Connection:
    return request.session._connection


async def notify_client(request: Request, method: str, params: Json) -> None:
    """On the request's own stream. The public `send_notification` would drop the fields that it does not know."""
    await request.session._request_outbound.notify(method, params)


async def request_client(request: Request, method: str, params: Json) -> Json:
    """On the request's own stream. The public `send_request` would rebuild the question and the answer."""
    return await request.session._request_outbound.send_raw_request(method, params)


def replace_request_state_security(protocol: ProtocolServer[Any], security: RequestStateSecurity) -> None:
    """fastmcp installs the middleware that seals `requestState` with the server, before the transport is known."""
    layers = protocol.middleware
    (place,) = (place for place, layer in enumerate(layers) if isinstance(layer, RequestStateBoundary))
    layers[place] = RequestStateBoundary(security, default_audience=protocol.name)


class Stream:
    async def aclose(self) -> None:
        """The stream's owner closes it."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass


class ReadStream(Stream):
    def __init__(self, receive: Callable[[], Awaitable[Json]]) -> None:
        self.receive_json = receive

    async def receive(self) -> SessionMessage:
        return SessionMessage(jsonrpc_message_adapter.validate_python(await self.receive_json()))

    def __aiter__(self) -> Self:
        return self

    __anext__ = receive


class WriteStream(Stream):
    """Takes the SDK's messages. Its own writer for stdio ends the session at the first one that it cannot encode."""

    def __init__(self, send: Callable[[Json], Awaitable[None]]) -> None:
        self.send_json = send

    async def send(self, item: SessionMessage) -> None:
        await anyio.lowlevel.checkpoint_if_cancelled()
        await self.send_json(_fields_of(item.message))


def _event_of(event_message: EventMessage) -> dict[str, str]:
    """In place of the SDK's own, which ends the event stream at a message that it cannot encode."""
    data = encode_for_client(_fields_of(event_message.message))
    if not data:
        return {"comment": "A message could not be written."}
    return {"event": "message", "data": data.decode()}


def _fields_of(message: BaseModel) -> Json:
    """Those that are set. Unlike `model_dump`, it does not copy a result."""
    fields = {name: value for name, value in message if name in message.model_fields_set}
    if "error" in fields:
        fields["error"] = _fields_of(fields["error"])
    return fields


class SessionManager(StreamableHTTPSessionManager):
    """The SDK's manager of HTTP sessions, with a view of them and a hook before each new one."""

    def before_open(self, client_id: str | None) -> None:
        """Raise to refuse the session."""

    def open_sessions(self) -> list[tuple[str | None, StreamableHTTPServerTransport]]:
        """Each with the `client_id` of the access token that opened it."""
        owners = self._session_owners
        return [
            (owners[name]["client_id"] if name in owners else None, session)
            for name, session in self._server_instances.items()
        ]

    def _admit_session(self, requestor: AuthorizationContext | None) -> StreamableHTTPServerTransport | None:
        self.before_open(requestor["client_id"] if requestor else None)
        session = super()._admit_session(requestor)
        if session:
            session._create_event_data = _event_of  # type: ignore[method-assign]
        return session
