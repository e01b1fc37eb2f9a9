"""A server at a URL: streamable HTTP of either era, or the older SSE transport."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2

from mcp_server.messages import Json, compact
from mcp_server.upstream.client.transport import (
    Lines,
    Receiver,
    RejectedError,
    UndeliveredError,
    UpstreamError,
    answered_id,
    deliver,
    too_large,
)
from mcp_server.upstream.launch import Launch

_SESSION, _VERSION = "mcp-session-id", "mcp-protocol-version"
_EVENTS = "text/event-stream"
_POSTING = {"accept": f"application/json, {_EVENTS}", "content-type": "application/json"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_MOST_REDIRECTS = 3
_PARTING_SECONDS = 1
_LONGEST_RETRY_SECONDS = 30
_FAILURES = (httpx2.HTTPError, httpx2.InvalidURL, OSError)


class _Events:
    """A server-sent event stream, fed in pieces."""

    def __init__(self, limit: int, event: Callable[[str, bytes], None], too_long: Callable[[bytes], None]) -> None:
        self._limit, self._event, self._too_long = limit, event, too_long
        self._name, self._data = "message", bytearray()
        self.last_id, self.retry_seconds = "", 1.0

    async def read(self, response: httpx2.Response) -> None:
        self._name, self._data = "message", bytearray()
        lines = Lines(self._limit, self._line, self._too_long)
        async for chunk in response.aiter_bytes():
            lines.feed(chunk)

    def _line(self, line: bytes) -> None:
        field, colon, value = line.removesuffix(b"\r").partition(b":")
        if field == b"data" and len(self._data) <= self._limit:
            self._data += value + b"\n"
        elif field == b"event":
            self._name = value.strip().decode(errors="replace")
        elif field == b"id":
            self.last_id = value.strip().decode("ascii", errors="ignore")
        elif field == b"retry" and value.strip().isdigit():
            self.retry_seconds = min(max(int(value.strip()[:9]) / 1000, 0.05), _LONGEST_RETRY_SECONDS)
        elif not field and not colon:
            name, data, self._name, self._data = self._name, bytes(self._data), "message", bytearray()
            if len(data) > self._limit:
                self._too_long(data)
            elif data.strip():
                self._event(name, data)


class _Remote:
    has_headers = True
    pid: int | None = None
    last_output = 0.0
    _receiver: Receiver
    _client: httpx2.AsyncClient

    def __init__(self, launch: Launch, limit: int) -> None:
        self._launch, self._limit = launch, limit
        self._tasks: set[asyncio.Task[None]] = set()

    async def open(self, receiver: Receiver) -> None:
        self._receiver, self._url = receiver, httpx2.URL(self._launch.url)
        self._client = httpx2.AsyncClient(
            headers=self._launch.headers,
            timeout=None,  # the caller's own deadline covers every step
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=4),
            trust_env=self._url.host not in _LOOPBACK,
        )

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._client.aclose()

    def stderr_tail(self) -> str:
        return ""

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    @asynccontextmanager
    async def _exchange(
        self, method: str, url: httpx2.URL, headers: Mapping[str, str], message: Json | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """Redirects are followed within the origin only, so that the configured headers go nowhere else."""
        body = None if message is None else compact(message).encode(errors="replace")
        for remaining in range(_MOST_REDIRECTS, -1, -1):
            async with self._client.stream(method, url, headers=headers, content=body) as response:
                url = url.join(response.headers.get("location", ""))
                if response.status_code not in (307, 308) or not remaining or not self._is_own(url):
                    yield response
                    return

    def _is_own(self, url: httpx2.URL) -> bool:
        return (url.scheme, url.netloc) == (self._url.scheme, self._url.netloc)

    def _skip_long_event(self, ends: bytes) -> None:
        if (request_id := answered_id(ends)) is not None:
            self._receiver.fail(request_id, too_large(self._limit))

    def _broken(self, error: Exception) -> UpstreamError:
        cause = str(error).rstrip(".") or type(error).__name__
        if isinstance(error, httpx2.ConnectError):
            return UndeliveredError(f"cannot be reached at {self._url.netloc.decode()}: {cause}")
        return UpstreamError(f"broke off the connection: {cause}")

    def _refusal(self, response: httpx2.Response) -> UpstreamError:
        status = f"answered HTTP {response.status_code} {response.reason_phrase}".strip()
        if response.status_code in (401, 403):
            return UpstreamError(f"{status}. Check the credentials in its `headers`")
        return RejectedError(status)


class StreamableHttp(_Remote):
    def __init__(self, launch: Launch, limit: int) -> None:
        super().__init__(launch, limit)
        self._session: dict[str, str] = {}
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._initialized: asyncio.Task[None] | None = None

    def send(self, message: Json, headers: Mapping[str, str]) -> None:
        request_id = message.get("id") if "method" in message else None
        task = self._spawn(self._post(message, request_id, headers, self._initialized))
        if request_id is not None:
            self._requests[request_id] = task
        elif message.get("method") == "notifications/initialized":
            self._initialized = task
            self._session[_VERSION] = headers[_VERSION]
            self._spawn(self._keep_listening(task))

    def forget(self, request_id: int) -> None:
        # An answered request is about to end by itself, and then its connection can be used again.
        if task := self._requests.pop(request_id, None):
            asyncio.get_running_loop().call_later(0.05, task.cancel)

    async def close(self) -> None:
        if _SESSION in self._session:
            with suppress(*_FAILURES):
                await self._client.delete(self._url, headers=self._session, timeout=_PARTING_SECONDS / 2)
        await super().close()

    async def _post(
        self, message: Json, request_id: int | None, headers: Mapping[str, str], after: asyncio.Task[None] | None
    ) -> None:
        if after is not None and not after.done():
            await asyncio.wait([after])
        events = self._events(request_id)
        try:
            async with self._exchange("POST", self._url, {**_POSTING, **self._session, **headers}, message) as response:
                if message.get("method") == "initialize" and _SESSION in response.headers:
                    self._session[_SESSION] = response.headers[_SESSION]
                await self._read(response, events, request_id)
        except _FAILURES as error:
            failure = self._broken(error)
        except UpstreamError as error:
            failure = error
        else:
            failure = UpstreamError("ended its response without an answer")
        if request_id is not None:
            await self._resume(events, request_id)
            self._receiver.fail(request_id, failure)

    async def _read(self, response: httpx2.Response, events: _Events, request_id: int | None) -> None:
        if response.is_success and response.headers.get("content-type", "").startswith(_EVENTS):
            await events.read(response)
            return
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > self._limit:
                raise too_large(self._limit)
        unknown_session = response.status_code == 404 or (response.status_code == 400 and b"session" in body.lower())
        if unknown_session and _SESSION in self._session:
            raise UndeliveredError("no longer knows the session")
        deliver(bytes(body), self._receiver, request_id)
        if not response.is_success:
            raise self._refusal(response)

    async def _resume(self, events: _Events, request_id: int) -> None:
        """A server may close a stream whose events have ids, and expect to be asked for the rest."""
        with suppress(*_FAILURES):
            while events.last_id:
                await asyncio.sleep(events.retry_seconds)
                if request_id not in self._requests or not await self._get(events):
                    return

    async def _keep_listening(self, initialized: asyncio.Task[None]) -> None:
        """The stream on which a server of the handshake era speaks outside any request."""
        await asyncio.wait([initialized])
        events, pause = self._events(None), 0.5
        while True:
            with suppress(*_FAILURES):
                if not await self._get(events):
                    return
            await asyncio.sleep(pause := min(pause * 2, _LONGEST_RETRY_SECONDS))

    async def _get(self, events: _Events) -> bool:
        resuming = {"last-event-id": events.last_id} if events.last_id else {}
        async with self._exchange("GET", self._url, {"accept": _EVENTS, **self._session, **resuming}) as response:
            if streams := response.is_success and response.headers.get("content-type", "").startswith(_EVENTS):
                await events.read(response)
            return streams

    def _events(self, related: int | None) -> _Events:
        return _Events(self._limit, lambda _, data: deliver(data, self._receiver, related), self._skip_long_event)


class Sse(_Remote):
    """Every message of the server comes on one stream, whose first event says where to post."""

    async def open(self, receiver: Receiver) -> None:
        await super().open(receiver)
        self._endpoint: asyncio.Future[httpx2.URL] = asyncio.get_running_loop().create_future()
        self._turn = asyncio.Lock()
        self._spawn(self._listen())
        if not self._is_own(await self._endpoint):
            raise UpstreamError("named an endpoint on another host, to which its headers are not sent")

    def send(self, message: Json, headers: Mapping[str, str]) -> None:
        self._spawn(self._post(message))

    def forget(self, request_id: int) -> None:
        """No request has a stream of its own."""

    async def _listen(self) -> None:
        failure = UpstreamError("closed its event stream")
        try:
            async with self._exchange("GET", self._url, {"accept": _EVENTS}) as response:
                if response.is_success:
                    await _Events(self._limit, self._event, self._skip_long_event).read(response)
                else:
                    failure = self._refusal(response)
        except _FAILURES as error:
            failure = self._broken(error)
        if not self._endpoint.done():
            self._endpoint.set_exception(failure)
        self._receiver.lose(str(failure))

    def _event(self, name: str, data: bytes) -> None:
        if name != "endpoint":
            deliver(data, self._receiver)
        elif not self._endpoint.done():
            self._endpoint.set_result(self._url.join(data.decode(errors="replace").strip()))

    async def _post(self, message: Json) -> None:
        request_id = message.get("id") if "method" in message else None
        try:
            # Notifications keep their place in the order. A request does not hold the line: some servers
            # accept its POST only when they have answered it.
            async with self._turn:
                if request_id is None:
                    await self._hand_over(message)
            if request_id is not None:
                await self._hand_over(message)
        except UpstreamError as error:
            if request_id is not None:
                self._receiver.fail(request_id, error)

    async def _hand_over(self, message: Json) -> None:
        try:
            async with self._exchange("POST", self._endpoint.result(), _POSTING, message) as response:
                if response.status_code == 404:
                    raise UndeliveredError("no longer knows the session")
                if not response.is_success:
                    raise self._refusal(response)
        except _FAILURES as error:
            raise self._broken(error) from None
