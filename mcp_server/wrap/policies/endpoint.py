"""Requests of Ariel's own, to the client or to the server, among the lines that those two exchange."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import IO

from mcp_server.errors import INTERNAL_ERROR, RpcError
from mcp_server.gateway.caller import Caller
from mcp_server.gateway.client_channel import ClientChannel
from mcp_server.ipc import encode
from mcp_server.messages import META, Json, McpRequest, client_info, object_in, sniff_id
from mcp_server.wrap.peers import send

_OWN_ID = "ariel-"
_CONTINUATION = ("inputResponses", "requestState")


class Endpoint:
    """The writing end to one side. Make it in the event loop; `send` and `takes` are for other threads."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._writer = ThreadPoolExecutor(1)
        """It keeps the order, and a side that does not read holds up only this thread."""
        self._loop = asyncio.get_running_loop()
        self._ids = itertools.count(1)
        self._prefix = f"{_OWN_ID}{id(self):x}-"
        self._waiting: dict[str, asyncio.Future[Json]] = {}
        self._methods: dict[str, str] = {}

    def send(self, line: bytes) -> None:
        """It blocks until that side has taken the line."""
        self._writer.submit(send, self._stream, line).result()

    def send_soon(self, line: bytes) -> None:
        self._writer.submit(send, self._stream, line)

    def send_message(self, message: Json) -> None:
        self.send_soon(encode({"jsonrpc": "2.0", **message}))

    async def drain(self) -> None:
        await self._loop.run_in_executor(self._writer, send, self._stream, b"")

    async def request(self, method: str, params: Json) -> Json:
        """The result. Raises RpcError. If it is cancelled, the other side is told."""
        request_id = f"{self._prefix}{next(self._ids)}"
        self._waiting[request_id] = self._loop.create_future()
        self._methods[request_id] = method
        self.send_message({"id": request_id, "method": method, "params": params})
        try:
            answer = await self._waiting[request_id]
        except asyncio.CancelledError:
            self.send_message({"method": "notifications/cancelled", "params": {"requestId": request_id}})
            raise
        finally:
            del self._waiting[request_id], self._methods[request_id]
        if "error" in answer:
            error = object_in(answer, "error")
            raise RpcError(error.get("code", INTERNAL_ERROR), error.get("message", ""), error.get("data"))
        return object_in(answer, "result")

    def takes(self, message: Json) -> bool:
        """Whether a message from that side answers a request of this link."""
        request_id = message.get("id")
        if "method" in message or not isinstance(request_id, str) or not request_id.startswith(self._prefix):
            return False
        self._loop.call_soon_threadsafe(self._settle, request_id, message)
        return True

    def takes_unreadable(self, line: bytes) -> bool:
        """The same for a line that cannot be parsed. Its request fails."""
        request_id = sniff_id(line, line) or ""
        error = {"message": "The answer cannot be read: it is not valid JSON, or is nested too deep."}
        return self.takes({"id": request_id.strip('"'), "error": error})

    def settle_all(self, method: str, answer: Json) -> None:
        """Give this answer to each such request that waits."""
        for request_id, its_method in self._methods.items():
            if its_method == method:
                self._settle(request_id, answer)

    def _settle(self, request_id: str, answer: Json) -> None:
        waiting = self._waiting.get(request_id)
        if waiting and not waiting.done():
            waiting.set_result(answer)


class CallChannel(ClientChannel):
    """The way back to the client during one of its requests."""

    def __init__(self, client: Endpoint, params: Json, greeting: Json, request: McpRequest) -> None:
        """`greeting` has the params with which the client connected."""
        self._client, self.params, self._greeting = client, params, greeting
        self._meta, self._request = object_in(params, "_meta"), request
        self.stateless = META + "protocolVersion" in self._meta

    @property
    def client_name(self) -> str | None:
        return (client_info(self.params) or client_info(self._greeting)).get("name")

    @property
    def capabilities(self) -> Json:
        if self.stateless:
            return object_in(self._meta, META + "clientCapabilities")
        return object_in(self._greeting, "capabilities")

    @property
    def continuation(self) -> Json:
        return {name: self.params[name] for name in _CONTINUATION if name in self.params}

    @property
    def meta(self) -> Json:
        """With the protocol's own keys: the server speaks to this client, and not to Ariel."""
        return {name: value for name, value in self._meta.items() if name != "progressToken"}

    @property
    def mcp_request(self) -> McpRequest:
        return self._request

    @property
    def progress_token(self) -> str | int | None:
        return self._meta.get("progressToken")

    async def notify(self, method: str, params: Json) -> None:
        if method == "notifications/progress" and self.progress_token is not None:
            self._client.send_message({"method": method, "params": params | {"progressToken": self.progress_token}})

    async def request(self, method: str, params: Json) -> Json:
        return await self._client.request(method, params)


def sent_on(params: Json, caller: Caller) -> Json:
    """A request's params for the server, with all else that the client's own request had."""
    channel = caller.channel
    sent = dict(channel.params) if isinstance(channel, CallChannel) else {}
    sent |= params | channel.continuation
    meta = channel.meta | caller.trace_context
    if channel.progress_token is not None:
        meta["progressToken"] = channel.progress_token
    if meta:
        sent["_meta"] = meta
    return sent
