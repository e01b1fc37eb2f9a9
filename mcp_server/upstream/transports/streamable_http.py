"""Streamable HTTP, in either protocol era.

The SDK's `streamable_http_client` is not used. It takes only a 404 for a forgotten session, follows no 301 for a POST,
and gives up the notification stream after two 502s: see tests/mcp_server/upstream/client/test_http_faults.py.
"""

import asyncio
import itertools
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from mcp_server.config.launch import Launch
from mcp_server.errors import METHOD_NOT_FOUND
from mcp_server.messages import Json, object_in
from mcp_server.upstream.transports.event_stream import EVENT_STREAM, EventStream, is_event_stream
from mcp_server.upstream.transports.http import POST_HEADERS, HttpTransport, request_id_of
from mcp_server.upstream.transports.http_errors import retry_after
from mcp_server.upstream.transports.transport import (
    CredentialsError,
    RateLimitedError,
    RejectedError,
    UndeliveredError,
    UpstreamError,
    deliver,
    messages_in,
)

_SESSION, _VERSION = "mcp-session-id", "mcp-protocol-version"
_CHECK = "check-"
_DELETE_SECONDS = 0.5
_NOTICES_AT_ONCE = 16
_RETRY_SECONDS, _LONGEST_BACKOFF_SECONDS = 1, 30
_FORGOTTEN = "no longer knows the session"


class StreamableHttp(HttpTransport):
    """Servers have many ways to say that they forgot a session, so none is recognized by its words.

    After any refusal the session is in doubt, and the next request is preceded by a harmless one. If that is refused
    too, the next request fails as undelivered, and its caller sends it on a new connection.
    """

    def __init__(self, launch: Launch, limit: int, data_dir: Path) -> None:
        super().__init__(launch, limit, data_dir)
        self._session: dict[str, str] = {}
        self._notices = asyncio.Semaphore(_NOTICES_AT_ONCE)
        self._initialized: asyncio.Task[None] | None = None
        self._in_doubt = False
        self._checking, self._check_ids = asyncio.Lock(), itertools.count(1)
        self._check_method = "ping"
        """A listing, once one has worked. A server that has lost its state may still answer a ping."""

    def send(self, message: Json, headers: Mapping[str, str]) -> None:
        task = self._start(message, self._send(message, headers, self._initialized))
        if message.get("method") == "notifications/initialized":
            self._initialized, self._in_doubt = task, False
            self._session[_VERSION] = headers[_VERSION]
            self._tasks.spawn(self._keep_listening(task))

    async def close(self) -> None:
        if _SESSION in self._session and time.monotonic() >= self._paused_until:
            with suppress(Exception):  # a courtesy: the server also ends idle sessions by itself
                headers = self._credentials.latest | self._session
                await self._client.delete(self._url, headers=headers, timeout=_DELETE_SECONDS)
        await super().close()

    async def _send(self, message: Json, headers: Mapping[str, str], after: asyncio.Task[None] | None) -> None:
        if after is not None and not after.done():
            await asyncio.wait([after])
        request_id = request_id_of(message)
        events = self._events(lambda data: self._deliver(data, message))
        try:
            if request_id is not None:
                self._check_sendable()
                await self._confirm_session()
                if request_id not in self._requests:
                    return  # it was cancelled meanwhile
            async with self._notices if request_id is None else nullcontext():
                await self._post(message, headers, events, lambda data: self._deliver(data, message))
            failure = UpstreamError("ended its response without an answer")
        except UpstreamError as error:
            failure = error
        if request_id in self._requests:
            self._in_doubt = self._in_doubt or _casts_doubt(failure)
            await self._resume(events, request_id)
            self._receiver.fail(request_id, failure)

    async def _post(
        self, message: Json, headers: Mapping[str, str], events: EventStream, take: Callable[[bytes], None]
    ) -> None:
        """The answer goes to `events` if it is a stream, and else to `take`."""
        # A stateless server may have issued a session id along with its refusal of `initialize`.
        session = {} if "mcp-method" in headers else self._session
        async with self._request("POST", self._url, {**POST_HEADERS, **session, **headers}, message) as response:
            if message.get("method") == "initialize" and _SESSION in response.headers:
                self._session[_SESSION] = response.headers[_SESSION]
            if is_event_stream(response):
                return await events.read(response)
            body = await self._body(response)
        if response.is_success and (not body.strip() or b'"jsonrpc"' in body):
            return take(body)
        refusal = await self._refusal(response, body)
        self._in_doubt = self._in_doubt or response.is_server_error  # also one that asks for a pause
        request_id = request_id_of(message)
        if _casts_doubt(refusal) and request_id is not None and not str(request_id).startswith(_CHECK):
            if isinstance(refusal, RejectedError) and await self._is_about_the_session(refusal):
                raise UndeliveredError(_FORGOTTEN)
            if any(answer.get("id") == request_id for answer in messages_in(body)):
                take(body)  # the server's own JSON-RPC error, with its code
        raise refusal

    def _deliver(self, data: bytes, request: Json) -> None:
        for message in deliver(data, self._receiver, request_id_of(request)):
            if "error" in message:
                self._in_doubt = True
            elif "result" in message and self._check_method == "ping" and request.get("method", "").endswith("/list"):
                self._check_method = request["method"]

    async def _is_about_the_session(self, refusal: RejectedError) -> bool:
        """Whether the request certainly did not run. A 5xx may come from a proxy whose server died while running it."""
        if self._initialized is None or not 400 <= refusal.status < 500:
            return False
        if refusal.status == 404 and _SESSION in self._session:
            return True
        with suppress(UpstreamError):
            return str(await self._check_session()) == str(refusal)
        return False

    async def _confirm_session(self) -> None:
        if not self._in_doubt or self._initialized is None:
            return
        async with self._checking:
            if self._in_doubt and await self._check_session():
                raise UndeliveredError(_FORGOTTEN)
            self._in_doubt = False

    async def _check_session(self) -> UpstreamError | None:
        """How a harmless request was refused, if it was. A failure that is not about the session is raised."""
        check = {"jsonrpc": "2.0", "id": f"{_CHECK}{next(self._check_ids)}", "method": self._check_method, "params": {}}
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

        def take(data: bytes) -> None:
            for message in messages_in(data):
                if "method" not in message and not answer.done():
                    answer.set_result(message)

        # The response need not end with its answer.
        posting = asyncio.create_task(self._post(check, {}, self._events(take), take))
        either: list[asyncio.Future[Any]] = [posting, answer]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                posting.result()
        except UpstreamError as error:
            if not _casts_doubt(error):
                raise
            return error
        finally:
            posting.cancel()
        message = answer.result() if answer.done() else {}
        lacks_ping = self._check_method == "ping" and object_in(message, "error").get("code") == METHOD_NOT_FOUND
        return None if "result" in message or lacks_ping else UpstreamError(_FORGOTTEN)

    async def _resume(self, events: EventStream, request_id: int) -> None:
        """A server may close a stream whose events have ids, and expect to be asked for the rest."""
        with suppress(UpstreamError):
            while events.last_id and request_id in self._requests:
                await asyncio.sleep(events.retry_seconds or _RETRY_SECONDS)
                await self._get(events)

    async def _keep_listening(self, initialized: asyncio.Task[None]) -> None:
        """The stream on which a server of the handshake era speaks outside any request. Only a 405 ends it."""
        await asyncio.wait([initialized])
        events, backoff = self._events(lambda data: self._deliver(data, {})), 0.0
        while not self._is_outdated():
            opened, pause = time.monotonic(), 0.0
            try:
                await self._get(events)
            except UpstreamError as error:
                if isinstance(error, RejectedError) and error.status == 405:
                    return
                failed, pause = True, error.retry_after
                self._in_doubt = self._in_doubt or isinstance(error, UndeliveredError)
            else:
                failed = events.retry_seconds is None
            backoff = backoff if failed and time.monotonic() - opened < _RETRY_SECONDS else 0
            await asyncio.sleep(max(events.retry_seconds or _RETRY_SECONDS, backoff, pause))
            await asyncio.sleep(self._paused_until - time.monotonic())
            backoff = min(max(backoff, events.retry_seconds or _RETRY_SECONDS) * 2, _LONGEST_BACKOFF_SECONDS)

    def _is_outdated(self) -> bool:
        with suppress(UpstreamError):
            return self._credentials.login_changed()
        return True

    async def _get(self, events: EventStream) -> None:
        resuming = {"last-event-id": events.last_id} if events.last_id else {}
        headers = {"accept": EVENT_STREAM, **self._session, **resuming}
        # A server may refuse every GET with 401, and that must not use up refresh tokens.
        async with self._request("GET", self._url, headers, renew=False) as response:
            if is_event_stream(response):
                return await events.read(response)
        if response.status_code in (400, 404, 410):
            events.last_id = ""  # the server no longer has that event
        refusal = RejectedError(f"answered HTTP {response.status_code}", response.status_code)
        refusal.retry_after = retry_after(response)
        raise refusal

    def _events(self, take: Callable[[bytes], None]) -> EventStream:
        mask = self._credentials.mask
        return EventStream(self._limit, self._pace, lambda _, data: take(mask(data)), self._skip_long_event)


def _casts_doubt(failure: UpstreamError) -> bool:
    """A rate limit or a missing login says nothing about the session."""
    return not isinstance(failure, RateLimitedError | CredentialsError)
