"""The channel to an MCP client, over the SDK's context of one request."""

from contextlib import suppress
from functools import cached_property

import anyio
from mcp.shared.exceptions import MCPError
from mcp_types import LOG_LEVEL_META_KEY
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_server.errors import INTERNAL_ERROR, RpcError
from mcp_server.gateway.client_channel import LOG_LEVELS, ClientChannel
from mcp_server.messages import Json, McpRequest, client_info, object_in
from mcp_server.server.client_features import ROOTS_STATE
from mcp_server.server.sdk_adapter import Request, connection_of, notify_client, request_client
from mcp_server.wire_json import encode_for_client

_PROTOCOLS_OWN = ("io.modelcontextprotocol/", "progressToken")


class RequestChannel(ClientChannel):
    """Sends on the stream of one request, and reads what the client wants from that request."""

    def __init__(self, request: Request, session_log_level: str | None, greeting: Json | None = None) -> None:
        """`greeting` has the params of a stateless client's `server/discover` on stdio."""
        self._greeting = greeting or {}
        self.stateless = request.protocol_version in MODERN_PROTOCOL_VERSIONS
        self._request, self._params = request, request.params or {}
        self._request_id: object = request.request_id
        self._session_log_level = session_log_level

    @property
    def client_name(self) -> str | None:
        declared = self._request.session.client_params
        if declared is None:
            return client_info(self._greeting).get("name")
        return declared.client_info.name

    @cached_property
    def capabilities(self) -> Json:
        declared = self._request.session.client_capabilities
        if not declared:
            return {}
        return declared.model_dump(by_alias=True, mode="json", exclude_none=True)

    @property
    def continuation(self) -> Json:
        if not self.stateless or self._params.get("requestState") == ROOTS_STATE:
            return {}
        names = ("inputResponses", "requestState")
        return {name: self._params[name] for name in names if self._params.get(name) is not None}

    @cached_property
    def meta(self) -> Json:
        given = object_in(self._params, "_meta")
        return {name: value for name, value in given.items() if not name.startswith(_PROTOCOLS_OWN)}

    @property
    def mcp_request(self) -> McpRequest:
        transport = "tcp" if self._request.request else "pipe"
        return McpRequest(self._request_id, self._request.protocol_version, transport)

    @property
    def progress_token(self) -> str | int | None:
        return object_in(self._params, "_meta").get("progressToken")

    @property
    def chosen_log_level(self) -> str | None:
        level = self._session_log_level
        if self.stateless:
            level = object_in(self._params, "_meta").get(LOG_LEVEL_META_KEY)
        return level if level in LOG_LEVELS else None

    @property
    def log_level(self) -> str | None:
        if self.stateless:
            return self.chosen_log_level
        return self.chosen_log_level or LOG_LEVELS[0]

    async def notify(self, method: str, params: Json) -> None:
        if method == "notifications/progress":
            wanted = self.progress_token is not None
            params = params | {"progressToken": self.progress_token}
        elif method == "notifications/message":
            lowest = self.log_level
            wanted = lowest is not None and params.get("level") in LOG_LEVELS[LOG_LEVELS.index(lowest) :]
        else:
            wanted = not self.stateless
        if wanted:
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await self._send_notification(method, params)

    async def request(self, method: str, params: Json) -> Json:
        if not encode_for_client({"method": method, "params": params}):  # dropped later, it would never be answered
            raise RpcError(INTERNAL_ERROR, "The question cannot be written as JSON.")
        try:
            return await self._send_request(method, params)
        except MCPError as error:
            raise RpcError(error.code, error.message) from None

    async def _send_notification(self, method: str, params: Json) -> None:
        await notify_client(self._request, method, params)

    async def _send_request(self, method: str, params: Json) -> Json:
        return await request_client(self._request, method, params)


class ConnectionChannel(RequestChannel):
    """The channel of a call on stdio that the SDK has not seen. An earlier request leads to its connection."""

    def __init__(self, earlier: RequestChannel, params: Json, request_id: object) -> None:
        super().__init__(earlier._request, earlier._session_log_level)
        self._params, self.capabilities = params, earlier.capabilities
        self._request_id = request_id

    async def _send_notification(self, method: str, params: Json) -> None:
        await connection_of(self._request).notify(method, params)

    async def _send_request(self, method: str, params: Json) -> Json:
        return await connection_of(self._request).send_raw_request(method, params)
