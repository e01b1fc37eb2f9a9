"""Serving on stdio. Unlike the SDK's transport, this one bounds a line's size and can stop while stdin is open."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, cast

import anyio
from mcp.server.stdio import stdio_server
from pydantic_core import from_json

from mcp_server.errors import INVALID_REQUEST
from mcp_server.messages import EDGE_BYTES, compact, sniff_id
from mcp_server.server.handlers import Server
from mcp_server.settings import Settings
from slots.errors import LimitError

_LAST_ANSWERS_SECONDS = 2
_PARSER_DEPTH = 200
_CHUNK = 1 << 16


class _Output:
    """Protocol lines go out through a thread, so that a client that stops reading cannot freeze the server."""

    def __init__(self) -> None:
        self._descriptor = os.dup(1)
        os.dup2(2, 1)  # whatever else prints goes to stderr
        self._lines: SimpleQueue[bytes | None] = SimpleQueue()
        self._writer = threading.Thread(target=self._keep_writing, name="ariel-stdout", daemon=True)
        self._writer.start()

    def send(self, line: str) -> None:
        self._lines.put(line.encode())

    async def write(self, line: str) -> None:
        self.send(line)

    async def flush(self) -> None:
        """Nothing is held back."""

    def close(self) -> None:
        self._lines.put(None)
        self._writer.join(timeout=1)

    def _keep_writing(self) -> None:
        with suppress(OSError), os.fdopen(self._descriptor, "wb") as stream:
            while (line := self._lines.get()) is not None:
                stream.write(line)
                stream.flush()


class _Input:
    """Lines of stdin. One over a limit is answered with an error, and a long one is never held whole."""

    def __init__(self, settings: Settings, send: Callable[[str], None], busy: Callable[[], bool]) -> None:
        self._limit, self._depth = settings.max_request_bytes, settings.max_depth
        self._send, self._busy = send, busy
        self._stream = os.fdopen(os.dup(0), "rb", closefd=False)
        self._lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._keep_reading, name="ariel-stdin", daemon=True).start()

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self._lines.get()) is not None:
            yield line.decode("utf-8-sig", errors="replace")
        # A script that pipes requests in closes stdin at once, and still wants its answers.
        with anyio.move_on_after(_LAST_ANSWERS_SECONDS):
            await anyio.sleep(0.02)
            while self._busy():
                await anyio.sleep(0.02)

    def end(self) -> None:
        self._lines.put_nowait(None)

    def _keep_reading(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                while line := self._stream.readline(self._limit + 1):
                    if len(line) > self._limit and not line.endswith(b"\n"):
                        self._skip_long_line(line)
                    elif _is_too_deep_to_parse(line):
                        self._refuse(line, line, LimitError("The nesting of the request", self._depth, "max_depth"))
                    elif not line.isspace():
                        self._loop.call_soon_threadsafe(self._lines.put_nowait, line)
            self._loop.call_soon_threadsafe(self.end)

    def _skip_long_line(self, start: bytes) -> None:
        end = start[-_CHUNK:]
        while not end.endswith(b"\n") and (more := self._stream.readline(_CHUNK)):
            end = end[-EDGE_BYTES:] + more
        self._refuse(start, end, LimitError("The request's size in bytes", self._limit, "max_request_bytes"))

    def _refuse(self, start: bytes, end: bytes, reason: LimitError) -> None:
        request_id = sniff_id(start, end) or "null"
        error = compact({"code": INVALID_REQUEST, "message": str(reason)})
        self._send(f'{{"jsonrpc":"2.0","id":{request_id},"error":{error}}}\n')


def _is_too_deep_to_parse(line: bytes) -> bool:
    """The SDK would leave such a request unanswered."""
    if line.count(b"[") + line.count(b"{") < _PARSER_DEPTH:
        return False
    try:
        from_json(line)
    except ValueError as error:
        return "recursion limit" in str(error)
    return False


async def serve_stdio(server: Server) -> None:
    """Serve until stdin ends, or SIGTERM or SIGINT arrives."""
    output = _Output()
    lines = _Input(server.gateway.config.settings, output.send, lambda: server.gateway.busy > 0)
    loop = asyncio.get_running_loop()
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: loop.call_soon_threadsafe(lines.end))
    try:
        async with stdio_server(cast(Any, lines), cast(Any, output)) as (read_stream, write_stream):
            await server.protocol.run(read_stream, write_stream, server.protocol.create_initialization_options())
    finally:
        output.close()
