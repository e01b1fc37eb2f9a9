"""What both HTTP transports share: one request, with its credentials, redirects, rate limit and failures."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2

from mcp_server.config.launch import Launch
from mcp_server.messages import Json
from mcp_server.tasks import Tasks
from mcp_server.upstream.auth.credentials import Credentials
from mcp_server.upstream.transports.event_stream import EVENT_STREAM
from mcp_server.upstream.transports.http_errors import describe, retry_after
from mcp_server.upstream.transports.lines import Pace
from mcp_server.upstream.transports.network import new_client, proxy_for
from mcp_server.upstream.transports.transport import (
    RateLimitedError,
    Receiver,
    RejectedError,
    UndeliveredError,
    UpstreamError,
    fail_too_large,
    too_large,
)
from mcp_server.wire_json import encode_json

POST_HEADERS = {"accept": f"application/json, {EVENT_STREAM}", "content-type": "application/json"}
_MOST_REDIRECTS = 5
_MOST_RENEWALS = 2
"""One takes a token that another process has stored, and one refreshes that."""
_REASON_BYTES = 65_536
_POST_SECONDS, _NOTICE_SECONDS = 0.002, 30


class HttpTransport:
    has_headers = True
    pid: int | None = None
    last_output = 0.0
    _receiver: Receiver

    def __init__(self, launch: Launch, limit: int, data_dir: Path) -> None:
        self._launch, self._limit = launch, limit
        self._credentials = Credentials(launch, data_dir)
        self._client = new_client(launch)
        self._tasks, self._pace = Tasks(), Pace()
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._paused_until, self._pause_reason = 0.0, ""

    async def open(self, receiver: Receiver) -> None:
        self._receiver = receiver
        try:
            self._url = httpx2.URL(self._launch.url)
        except httpx2.InvalidURL as error:
            raise UpstreamError(f"cannot be used: its `url` is not valid. {error}") from None

    def forget(self, request_id: int) -> None:
        # An answered request is about to end by itself, and then its connection can be used again.
        if task := self._requests.pop(request_id, None):
            self._pace.excuse()
            asyncio.get_running_loop().call_later(0.05, task.cancel)

    def is_stalled(self) -> bool:
        return False

    def login_changed(self) -> bool:
        return self._credentials.login_changed()

    def replaced_path(self) -> str | None:
        return None

    async def close(self) -> None:
        await self._tasks.close()
        await self._client.aclose()

    def stderr_tail(self) -> str:
        return ""

    def _start(self, message: Json, sending: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """A request is sent until it is forgotten. No one waits for any other message, so that gets a time limit."""
        task = self._tasks.spawn(sending)
        request_id = request_id_of(message)
        if request_id is None:
            self._pace.spend(_POST_SECONDS)  # or a flood of pings would be free
            asyncio.get_running_loop().call_later(_NOTICE_SECONDS, task.cancel)
        else:
            self._requests[request_id] = task
        return task

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        url: httpx2.URL,
        headers: Mapping[str, str],
        message: Json | None = None,
        *,
        renew: bool = True,
    ) -> AsyncIterator[httpx2.Response]:
        """Any failure, also in reading the response, is an UpstreamError.

        It sends again only after a redirect or refused credentials, where the server did not act.
        """
        body = None if message is None else encode_json(message)
        redirects, renewals = 0, 0 if renew else _MOST_RENEWALS
        try:
            while True:
                credentials = await self._credentials.headers()
                async with self._client.stream(
                    method, url, headers={**credentials, **headers}, content=body
                ) as response:
                    if response.has_redirect_location:
                        url, redirects = self._redirected(response), redirects + 1
                        if redirects > _MOST_REDIRECTS:
                            raise UpstreamError(f"redirected more than {_MOST_REDIRECTS} times. Check its `url`")
                    elif renewals < _MOST_RENEWALS and await self._credentials.renew(credentials, response):
                        renewals += 1
                    else:
                        yield response
                        return
        except UpstreamError:
            raise
        except Exception as error:  # not all are httpx2's: a SOCKS proxy's and TLS's come as they are
            raise self._connection_failure(error) from None

    def _redirected(self, response: httpx2.Response) -> httpx2.URL:
        """Only within the origin, so that credentials go nowhere else. A 303 says that the POST was acted on."""
        target = response.url.join(response.headers["location"])
        if self._is_own(target) and not (response.status_code == 303 and response.request.method == "POST"):
            return target
        shown = self._masked(str(target.copy_with(userinfo=b"", query=None, fragment=None)))
        advice = "which is not followed. If the server has moved, put that address in its `url`"
        raise UpstreamError(f"{describe(response, '')}, a redirect to {shown}, {advice}")

    def _is_own(self, url: httpx2.URL) -> bool:
        return (url.scheme, url.netloc) == (self._url.scheme, self._url.netloc)

    def _check_sendable(self) -> None:
        """Before a request. Notifications and answers are sent regardless."""
        if (seconds := self._paused_until - time.monotonic()) > 0:
            raise _wait_error(self._pause_reason, seconds)
        if self.login_changed():
            raise UndeliveredError("was connected under an earlier login")

    async def _body(self, response: httpx2.Response) -> bytes:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > self._limit:
                raise too_large(self._limit)
        return self._credentials.mask(bytes(body))

    async def _refusal(self, response: httpx2.Response, body: bytes) -> UpstreamError:
        """The error for a failed response. It starts the pause that the response asks for."""
        reason = describe(response, self._masked(body[:_REASON_BYTES].decode(errors="replace")))
        if seconds := retry_after(response):
            self._paused_until, self._pause_reason = time.monotonic() + seconds, reason
            return _wait_error(reason, seconds)
        if response.status_code in (401, 403):
            return await self._credentials.refusal(response, reason)
        return RateLimitedError(reason) if response.status_code == 429 else RejectedError(reason, response.status_code)

    def _masked(self, text: str) -> str:
        return self._credentials.mask_error(text)

    def _skip_long_event(self, ends: bytes) -> None:
        fail_too_large(ends, self._receiver, self._limit)

    def _connection_failure(self, error: Exception) -> UpstreamError:
        cause = self._masked(str(error)).rstrip(".") or type(error).__name__
        if isinstance(error, httpx2.ConnectError | httpx2.ProxyError):
            return UndeliveredError(f"cannot be reached at {self._url.netloc.decode()}{self._route()}: {cause}")
        return UpstreamError(f"broke off the connection{self._route()}: {cause}")

    def _route(self) -> str:
        with suppress(httpx2.ConnectError):
            if proxy := proxy_for(self._url, self._launch.inherited | self._launch.env):
                return f" through the proxy {proxy.netloc.decode()}"
        return ""


def request_id_of(message: Json) -> int | None:
    """None for a notification, and for an answer to the server's own request."""
    return message.get("id") if "method" in message else None


def _wait_error(reason: str, seconds: float) -> UpstreamError:
    error = RateLimitedError(f"{reason}. It asks to wait: try again in {math.ceil(seconds)} s")
    error.retry_after = seconds
    return error
