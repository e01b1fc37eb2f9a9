"""The way back to a client during one request: for progress, logs and questions."""

import secrets
import time
from dataclasses import dataclass

from mcp_server.errors import METHOD_NOT_FOUND, RpcError
from mcp_server.messages import Json, McpRequest

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_MOST_TOKENS = 10_000
_TOKEN_SECONDS = 600


class ClientChannel:
    """The way back to a client. This one leads nowhere, as at the command line; the MCP server subclasses it."""

    stateless = False
    """The client speaks the stateless era, so a question reaches it only inside a result."""

    @property
    def client_name(self) -> str | None:
        """What the client calls itself. Anyone can give any name, so no permission may depend on it."""
        return None

    @property
    def capabilities(self) -> Json:
        return {}

    @property
    def continuation(self) -> Json:
        """`inputResponses` and `requestState`, on a call that answers questions."""
        return {}

    @property
    def meta(self) -> Json:
        """The part of the request's `_meta` that is meant for the tool."""
        return {}

    @property
    def mcp_request(self) -> McpRequest | None:
        return None

    @property
    def progress_token(self) -> str | int | None:
        return None

    @property
    def chosen_log_level(self) -> str | None:
        return None

    @property
    def log_level(self) -> str | None:
        """The lowest level that the client gets; None if it gets no logs."""
        return None

    async def notify(self, method: str, params: Json) -> None:
        """Send a notification, if the client wants it."""

    async def request(self, method: str, params: Json) -> Json:
        """The client's answer."""
        raise RpcError(METHOD_NOT_FOUND, "There is no client to ask.")


class CommandChannel(ClientChannel):
    """That of one of Ariel's commands. It too leads nowhere."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def client_name(self) -> str:
        return self._name


class InnerChannel(ClientChannel):
    """Another channel, with a continuation of its own."""

    def __init__(self, outer: ClientChannel, continuation: Json) -> None:
        self.outer, self._continuation = outer, continuation
        self.stateless = outer.stateless

    @property
    def continuation(self) -> Json:
        return self._continuation

    @property
    def client_name(self) -> str | None:
        return self.outer.client_name

    @property
    def capabilities(self) -> Json:
        return self.outer.capabilities

    @property
    def meta(self) -> Json:
        return self.outer.meta

    @property
    def mcp_request(self) -> McpRequest | None:
        return self.outer.mcp_request

    @property
    def progress_token(self) -> str | int | None:
        return self.outer.progress_token

    @property
    def chosen_log_level(self) -> str | None:
        return self.outer.chosen_log_level

    @property
    def log_level(self) -> str | None:
        return self.outer.log_level

    async def notify(self, method: str, params: Json) -> None:
        await self.outer.notify(method, params)

    async def request(self, method: str, params: Json) -> Json:
        return await self.outer.request(method, params)


@dataclass(frozen=True)
class ConfirmationToken:
    """Ties a stateless client's answer to the call that the person was asked about."""

    call_digest: str
    expires: float
    granted: Json | None
    """After a yes: the `requestState`, if any, of a question that the tool itself went on to ask."""


class Confirmations:
    """The tokens of the confirmations that stateless clients have yet to answer."""

    def __init__(self) -> None:
        self._tokens: dict[str, ConfirmationToken] = {}

    def issue(self, call_digest: str, granted: Json | None) -> str:
        """The name of a new token, to send as `requestState`."""
        if len(self._tokens) >= _MOST_TOKENS:
            del self._tokens[next(iter(self._tokens))]  # its caller is asked again
        name = "ariel-confirm:" + secrets.token_urlsafe(16)
        self._tokens[name] = ConfirmationToken(call_digest, time.monotonic() + _TOKEN_SECONDS, granted)
        return name

    def redeem(self, name: str, call_digest: str) -> ConfirmationToken | None:
        """The token, if it is for this call and has not expired. It can be presented once."""
        token = self._tokens.pop(name, None)
        if token is None or token.call_digest != call_digest or time.monotonic() >= token.expires:
            return None
        return token
