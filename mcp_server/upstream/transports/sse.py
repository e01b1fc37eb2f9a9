"""The older SSE transport. Every message of the server comes on one stream, whose first event says where to post."""

import asyncio
from collections.abc import Mapping

import httpx2

from mcp_server.messages import Json
from mcp_server.upstream.transports.event_stream import EVENT_STREAM, EventStream
from mcp_server.upstream.transports.http import POST_HEADERS, HttpTransport, request_id_of
from mcp_server.upstream.transports.transport import Receiver, RejectedError, UndeliveredError, UpstreamError, deliver


class Sse(HttpTransport):
    _session_refused = False

    async def open(self, receiver: Receiver) -> None:
        await super().open(receiver)
        self._endpoint: asyncio.Future[httpx2.URL] = asyncio.get_running_loop().create_future()
        self._order = asyncio.Lock()
        self._tasks.spawn(self._listen())
        if not self._is_own(await self._endpoint):
            raise UpstreamError("named an endpoint on another host, to which its headers are not sent")

    def send(self, message: Json, headers: Mapping[str, str]) -> None:
        self._start(message, self._send(message))

    async def _listen(self) -> None:
        failure = UpstreamError("closed its event stream")
        try:
            async with self._request("GET", self._url, {"accept": EVENT_STREAM}) as response:
                if not response.is_success:
                    raise await self._refusal(response, await self._body(response))
                await EventStream(self._limit, self._pace, self._event, self._skip_long_event).read(response)
        except UpstreamError as error:
            failure = error
        if not self._endpoint.done():
            self._endpoint.set_exception(failure)
        self._receiver.lose(str(failure))

    def _event(self, name: str, data: bytes) -> None:
        if name != "endpoint":
            deliver(self._credentials.mask(data), self._receiver)
        elif not self._endpoint.done():
            self._endpoint.set_result(self._url.join(data.decode(errors="replace").strip()))

    async def _send(self, message: Json) -> None:
        request_id = request_id_of(message)
        try:
            # Notifications keep their place in the order. A request does not hold the lock, because some servers
            # accept its POST only when they have answered it.
            async with self._order:
                if request_id is None:
                    await self._post(message)
            if request_id is not None:
                self._check_sendable()
                if self._session_refused:
                    raise UndeliveredError("no longer knows the session")
                await self._post(message)
        except UpstreamError as error:
            if request_id is not None:
                self._receiver.fail(request_id, error)

    async def _post(self, message: Json) -> None:
        async with self._request("POST", self._endpoint.result(), POST_HEADERS, message) as response:
            if response.status_code == 404:
                raise UndeliveredError("no longer knows the session")
            if not response.is_success:
                refusal = await self._refusal(response, await self._body(response))
                opening = message.get("method") in ("initialize", "server/discover")
                if isinstance(refusal, RejectedError) and not opening:
                    self._session_refused = True
                raise refusal
