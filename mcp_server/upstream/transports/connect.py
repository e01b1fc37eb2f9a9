"""Making the transport for a launch, and falling back to what an older server needs."""

from collections.abc import Callable

from mcp_server.config.launch import Launch
from mcp_server.errors import RpcError
from mcp_server.settings import Settings
from mcp_server.upstream.transports.connection import Connection
from mcp_server.upstream.transports.in_process import InProcessTransport
from mcp_server.upstream.transports.stdio import StdioTransport
from mcp_server.upstream.transports.transport import (
    RejectedError,
    SignInRequiredError,
    Transport,
    UndeliveredError,
    UpstreamError,
)


async def connect(
    launch: Launch, settings: Settings, new_connection: Callable[[Transport], Connection], *, expect_handshake: bool
) -> Connection:
    """A connection whose protocol is agreed. The caller closes every other one that `new_connection` made."""
    attempts: list[Connection] = []

    async def attempt(transport: Transport, expect_handshake: bool) -> Connection:
        attempts.append(connection := new_connection(transport))
        await transport.open(connection)
        await connection.negotiate(launch.protocol, expect_handshake=expect_handshake)
        return connection

    if launch.lacks_token:
        raise SignInRequiredError("needs a personal token")
    if launch.server_object:
        return await attempt(InProcessTransport(launch.server_object), False)
    limit = settings.max_result_bytes
    if launch.command:
        try:
            return await attempt(StdioTransport(launch, limit), expect_handshake)
        except (UpstreamError, RpcError) as error:
            upset = isinstance(error, RpcError) or (attempts[-1].end and not isinstance(error, UndeliveredError))
            if expect_handshake or launch.protocol != "auto" or not upset:
                raise
        # Some older servers die or lock up when the first thing that they read is not `initialize`.
        return await attempt(StdioTransport(launch, limit), True)
    # An HTTP client is slow to import.
    from mcp_server.upstream.transports.sse import Sse
    from mcp_server.upstream.transports.streamable_http import StreamableHttp

    if launch.transport == "sse":
        return await attempt(Sse(launch, limit, settings.data_dir), True)
    try:
        return await attempt(StreamableHttp(launch, limit, settings.data_dir), expect_handshake)
    except RejectedError as rejection:
        if launch.transport is not None:
            raise
        try:
            return await attempt(Sse(launch, limit, settings.data_dir), True)
        except UpstreamError as error:
            raise (error if isinstance(error, SignInRequiredError) else rejection) from None
