"""A request's response, which the server can abort and still end properly, and the refusals that it may send."""

import time
from dataclasses import dataclass, field

import anyio
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Send

from mcp_server.errors import INTERNAL_ERROR, INVALID_REQUEST, RpcError
from mcp_server.http.principal import Principal
from mcp_server.messages import Json
from mcp_server.wire_json import NOT_TEXT, encode_json, error_answer

_CHUNK_BYTES = 64 * 1024


class HttpError(Exception):
    """A request that is refused before it reaches the protocol."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}

    def response(self) -> Response:
        """A JSON-RPC error, which clients can show to their user."""
        return Response(encode_json(self._answer()), self.status, self.headers, "application/json")

    def _answer(self) -> Json:
        code = INTERNAL_ERROR if self.status >= 500 else INVALID_REQUEST
        return error_answer(None, RpcError(code, str(self)))


class NotText(HttpError):
    """A message that holds half of a surrogate pair."""

    def __init__(self, request_id: object) -> None:
        super().__init__(400, NOT_TEXT.message)
        self._request_id = request_id

    def _answer(self) -> Json:
        return error_answer(self._request_id, NOT_TEXT)


class Unauthorized(HttpError):
    """A request whose key or token is missing or not valid."""

    def __init__(self, message: str, *, presented: bool = True) -> None:
        error = ', error="invalid_token"' if presented else ""
        super().__init__(401, message, {"WWW-Authenticate": f'Bearer realm="ariel"{error}'})


def missing_key(*, tokens_accepted: bool) -> Unauthorized:
    needs = "an API key"
    if tokens_accepted:
        needs = "an access token of its identity provider, or an API key"
    message = f"This server needs {needs}. Send `Authorization: Bearer KEY`; `ariel keys create USER` makes one."
    return Unauthorized(message, presented=False)


def invalid_key() -> Unauthorized:
    return Unauthorized("The API key is wrong or has been revoked. Ask the server's operator for a new one.")


def unavailable(message: str) -> HttpError:
    return HttpError(503, message, {"Retry-After": "1"})


@dataclass(eq=False)
class OpenRequest:
    """A request that is being served, and how far its response has come."""

    request: Request
    _send: Send
    _writing: set["OpenRequest"]
    """The server's requests that are writing a large response. This one is in it while it does."""
    principal: Principal | None = None
    is_stream: bool = False
    """It only waits for notifications, so it would never end by itself."""
    status: int | None = None
    abort_reason: HttpError | None = None
    cancel_scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    ended: anyio.Event = field(default_factory=anyio.Event)
    held_bytes: int = 0
    last_write: float = 0
    _complete: bool = False

    @property
    def principal_id(self) -> str | None:
        return self.principal.id if self.principal else None

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            if all(name != b"cache-control" for name, _ in message["headers"]):
                # Every answer depends on the key, so no proxy may keep one.
                message = {**message, "headers": [*message["headers"], (b"cache-control", b"no-store")]}
            await self._send(message)
            self.status = message["status"]
            return
        more = message.get("more_body", False)
        if len(message.get("body", b"")) > _CHUNK_BYTES:
            await self._send_in_chunks(message["body"], more)
        else:
            await self._send(message)
        self._complete = not more

    def abort(self, reason: HttpError) -> None:
        self.abort_reason = reason
        self.cancel_scope.cancel()

    async def refuse(self, error: HttpError) -> None:
        """Answer with the error or, if the answer has begun, end it."""
        if self.status is None:
            await error.response()(self.request.scope, self.request.receive, self.send)
        elif not self._complete:
            await self.send({"type": "http.response.body", "body": b""})

    async def _send_in_chunks(self, body: bytes, more: bool) -> None:
        """Given the whole body, the socket's transport would buffer it where no limit sees it."""
        self.held_bytes = len(body)
        self._writing.add(self)
        try:
            with anyio.CancelScope(shield=True):  # half a message would break the response's framing
                for start in range(0, len(body), _CHUNK_BYTES):
                    self.last_write = time.monotonic()
                    end = start + _CHUNK_BYTES
                    chunk = {"body": body[start:end], "more_body": more or end < len(body)}
                    await self._send({"type": "http.response.body", **chunk})
        finally:
            self._writing.discard(self)
