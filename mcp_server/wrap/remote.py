"""A remote server behind the relay. The client's messages go to it as they are, so the two agree on a protocol."""

import asyncio
import shlex
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from mcp_server.config.launch import Launch
from mcp_server.errors import INVALID_REQUEST
from mcp_server.ipc import decode, encode
from mcp_server.messages import META, Json, object_in, safe_message
from mcp_server.tasks import Tasks
from mcp_server.upstream.transports.connection import routing_headers
from mcp_server.upstream.transports.sse import Sse
from mcp_server.upstream.transports.streamable_http import StreamableHttp
from mcp_server.upstream.transports.transport import (
    RejectedError,
    SignInRequiredError,
    Transport,
    UndeliveredError,
    UpstreamError,
)
from mcp_server.wrap.journal import tools_in
from mcp_server.wrap.peers import InThread, Peer, send
from mcp_server.wrap.session import Id, cancelled_id, failed_answer, id_in

_MOST_BYTES = 1 << 30
_INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
_OWN_ID = "ariel-initialize"


def connect(launch: Launch, data_dir: Path) -> Peer:
    return InThread(lambda requests, answers: asyncio.run(_Bridge(launch, data_dir, answers).serve(requests)))


class _Bridge:
    """It does what a client's own HTTP transport does: it keeps the session, and opens another when that is lost."""

    def __init__(self, launch: Launch, data_dir: Path, answers: IO[bytes]) -> None:
        self._launch, self._data_dir, self._answers = launch, data_dir, answers
        self._kind = launch.transport
        self._transport: Transport | None = None
        self._opening = asyncio.Lock()
        self._hello: Json | None = None
        """The client's `initialize`, once it has been accepted."""
        self._version: dict[str, str] = {}
        self._schemas: dict[str, Any] = {}
        self._waiting: dict[Id, asyncio.Future[Json]] = {}
        self._requests: dict[Id, asyncio.Task[None]] = {}
        self._tasks = Tasks()

    async def serve(self, requests: IO[bytes]) -> None:
        loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

        def read() -> None:
            for line in requests:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

        threading.Thread(target=read, daemon=True).start()
        while True:
            line = await lines.get()
            if not line:
                break
            if line.strip():
                await self._from_client(decode(line))
        calls = [task for task in self._requests.values() if task.get_name() != "subscriptions/listen"]
        await asyncio.gather(*calls, return_exceptions=True)
        await self._tasks.close()
        if self._transport:
            await self._transport.close()

    def receive(self, message: Json, related: int | None = None) -> None:
        request_id = id_in(message, "id")
        if "method" in message:
            send(self._answers, encode(message))
            return
        waiting = self._waiting.pop(related if request_id is None else request_id, None)  # type: ignore[arg-type]
        if waiting and not waiting.done():
            waiting.set_result(message)

    def fail(self, request_id: Id, error: UpstreamError) -> None:
        waiting = self._waiting.pop(request_id, None)
        if waiting and not waiting.done():
            waiting.set_exception(error)

    def lose(self, reason: str) -> None:
        for request_id in list(self._waiting):
            self.fail(request_id, UpstreamError(reason))
        self._drop(self._transport)

    async def _from_client(self, message: Json) -> None:
        request_id, cancelled = id_in(message, "id"), cancelled_id(message)
        has_bad_id = "method" in message and "id" in message and request_id is None
        if not message or has_bad_id:
            text = "Send one JSON object on each line. A request's id is text or a whole number."
            error = {"code": INVALID_REQUEST, "message": text}
            send(self._answers, encode({"jsonrpc": "2.0", "id": message.get("id"), "error": error}))
            return
        if "method" in message and request_id is not None:
            self._requests[request_id] = task = self._tasks.spawn(self._carry(message))
            task.set_name(str(message["method"]))
            task.add_done_callback(lambda _: self._requests.pop(request_id, None))
            if message["method"] == "initialize":  # what follows needs the session that it opens
                await asyncio.wait([task])
            return
        if cancelled is not None and cancelled in self._requests:
            self._requests[cancelled].cancel()
        if self._transport and self._hello:  # in the stateless era, closing the stream cancels
            self._transport.send(message, self._version)

    async def _carry(self, request: Json) -> None:
        try:
            answer = await self._answer_to(request)
        except UpstreamError as error:
            answer = self._failure(request, error)
        result = object_in(answer, "result")
        if request["method"] == "initialize" and result:
            self._hello = request
            self._version = {"mcp-protocol-version": str(result.get("protocolVersion"))}
        elif request["method"] == "tools/list":
            self._schemas |= {tool["name"]: object_in(tool, "inputSchema") for tool in tools_in(result)}
        send(self._answers, encode(answer | {"id": request["id"]}))

    async def _answer_to(self, request: Json) -> Json:
        transport = await self._connected()
        try:
            return await self._exchange(transport, request)
        except UndeliveredError:
            self._drop(transport)
            return await self._exchange(await self._connected(), request)
        except RejectedError as rejection:
            if self._kind or request["method"] != "initialize":
                raise
            return await self._try_sse(request, rejection)

    async def _try_sse(self, hello: Json, rejection: RejectedError) -> Json:
        self._drop(self._transport)
        self._kind = "sse"
        try:
            return await self._exchange(await self._connected(), hello)
        except UpstreamError:
            self._drop(self._transport)
            self._kind = None
            raise rejection from None

    async def _exchange(self, transport: Transport, request: Json) -> Json:
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._waiting[request["id"]] = answer
        transport.send(request, self._headers(request))
        try:
            return await answer
        finally:
            self._waiting.pop(request["id"], None)
            transport.forget(request["id"])

    async def _connected(self) -> Transport:
        async with self._opening:
            if self._transport is None:
                kind = Sse if self._kind == "sse" else StreamableHttp
                transport = kind(self._launch, _MOST_BYTES, self._data_dir)
                try:
                    await self._open(transport)
                except BaseException:
                    self._tasks.spawn(transport.close())
                    raise
                self._transport = transport
            return self._transport

    async def _open(self, transport: Transport) -> None:
        await transport.open(self)
        if self._hello:
            await self._exchange(transport, self._hello | {"id": _OWN_ID})
            transport.send(_INITIALIZED, self._version)

    def _drop(self, transport: Transport | None) -> None:
        """The next request opens another. Requests that are still under way on this one may finish."""
        if transport and transport is self._transport:
            self._transport = None
            self._tasks.spawn(self._close_after(transport, list(self._waiting.values())))

    async def _close_after(self, transport: Transport, waiting: list["asyncio.Future[Json]"]) -> None:
        if waiting:
            await asyncio.wait(waiting)
        await transport.close()

    def _headers(self, request: Json) -> Mapping[str, str]:
        params = object_in(request, "params")
        version = _stateless_version(request)
        if version is None:
            return {} if request["method"] == "initialize" else self._version
        schema = self._schemas.get(str(params.get("name")))
        return routing_headers(request["method"], params, schema) | {"mcp-protocol-version": version}

    def _failure(self, request: Json, error: UpstreamError) -> Json:
        text = f"Server '{self._launch.name}' {self._launch.mask(str(error)).rstrip('.')}."
        if isinstance(error, SignInRequiredError):
            text += f" Run `{shlex.join(['ariel', 'login', self._launch.name])}`."
        stateless = bool(_stateless_version(request))
        return {"jsonrpc": "2.0"} | failed_answer(request["method"], safe_message(text), stateless=stateless)


def _stateless_version(request: Json) -> str | None:
    version = object_in(object_in(request, "params"), "_meta").get(META + "protocolVersion")
    return version if isinstance(version, str) else None
