"""Serving one client over a stream of lines, with limits on a line's size and on what waits for a slow reader."""

import asyncio
import codecs
from collections.abc import AsyncIterator
from typing import Any, Protocol

import anyio
from pydantic_core import from_json

from mcp_server.errors import INVALID_REQUEST
from mcp_server.messages import EDGE_BYTES, Json, compact, map_texts, sniff_id, valid_text
from mcp_server.server.handlers import Server
from mcp_server.wire_json import NOT_TEXT, encode_for_client, encode_json, error_answer, parse_leniently
from slots.errors import LimitError
from slots.options import MIB

MAX_UNSENT_BYTES = MIB
"""With more output than this waiting for the client, no further request is started."""
READ_AHEAD_BYTES = 4 * MIB
"""Input is still taken meanwhile, up to twice this, for a client that writes all its requests before it reads."""
CHUNK_BYTES = 1 << 16
_LAST_ANSWERS_SECONDS = 2
_BURST, _PACE_SECONDS = 16, 0.01


class Writer(Protocol):
    """The part of `asyncio.StreamWriter` that is used."""

    def write(self, data: bytes) -> None: ...

    async def drain(self) -> None: ...

    def is_closing(self) -> bool: ...


class LineServer:
    """Serves one client over a stream. The server iterates over it for input, and calls `send`."""

    def __init__(self, server: Server, reader: asyncio.StreamReader, writer: Writer) -> None:
        self._server, self._reader, self._writer = server, reader, writer
        self._buffer = bytearray()
        self._unanswered = self._unflushed = 0
        self._wrote = asyncio.Event()
        self._sending = asyncio.Lock()
        self._ended = False
        self._waits: set[anyio.CancelScope] = set()
        self.first_line = b""
        """The start of it. In either protocol era it names the client."""

    async def run(self) -> None:
        """Serve until the input ends, or `end` is called."""
        await self._server.serve_lines(self)

    def end(self) -> None:
        """Take no more requests, and stop waiting for the client to read."""
        self._ended = True
        self._reader.set_exception(ConnectionAbortedError())
        for wait in self._waits:
            wait.cancel()

    async def __aiter__(self) -> AsyncIterator[tuple[bytes, Json]]:
        """Each line with its message, which is empty if the line holds none."""
        while True:
            line = await self._next_line()
            if not line:
                break
            try:
                message = from_json(line)
            except ValueError:
                line, message = self._mended(line)
            if line and not line.isspace():
                self.first_line = self.first_line or line[:CHUNK_BYTES]
                yield line, message if isinstance(message, dict) else {}
        # A script that pipes requests in closes stdin at once, and still wants its answers.
        with anyio.move_on_after(_LAST_ANSWERS_SECONDS):
            await anyio.sleep(0.02)
            while self._server.gateway.busy:
                await anyio.sleep(0.02)

    async def send(self, message: Json) -> None:
        """Messages go out in the order of these calls. It waits while the client has much left to read."""
        async with self._sending:
            await self.flush()
            data = encode_for_client(message)
            if data:
                self._write(data + b"\n")

    async def write(self, line: str) -> None:
        """The SDK's refusal of a line that is no message."""
        self._write(line.encode())

    async def flush(self) -> None:
        """Wait while the client has much left to read. After a few small lines it has not."""
        if self._unflushed <= CHUNK_BYTES and not self._writer.is_closing():
            return
        with anyio.CancelScope() as wait:
            self._waits.add(wait)
            try:
                if not self._ended:
                    await self._writer.drain()
            except ConnectionError:
                self.end()
            finally:
                self._waits.discard(wait)
        self._unflushed = 0

    def _write(self, line: bytes) -> None:
        self._writer.write(line)
        self._unflushed += len(line)
        self._unanswered = max(self._unanswered - 1, 0)
        self._wrote.set()

    async def _next_line(self) -> bytes:
        """Empty at the end."""
        try:
            line = await self._read_line()
        except ConnectionError:
            self.end()
            return b""
        if line:
            await self._wait_for_room()
        return b"" if self._ended else line

    def _mended(self, line: bytes) -> tuple[bytes, Any]:
        """What stands for a line that does not parse, and its message. One that is answered here becomes empty."""
        line = line.removeprefix(codecs.BOM_UTF8).decode(errors="replace").encode()
        try:
            return line, from_json(line)
        except ValueError:
            pass
        try:
            message = parse_leniently(line)
        except ValueError as error:
            if "recursion limit" not in str(error):
                return line, None
            depth = self._server.gateway.config.settings.max_depth  # the SDK would leave it unanswered
            self._refuse(line, line, LimitError("The nesting of the request", depth, "max_depth"))
            return b"", None
        match message:
            case {"id": request_id, "method": _}:
                self._write(encode_json(error_answer(request_id, NOT_TEXT)) + b"\n")
                return b"", None
            case {"id": question_id}:
                message = error_answer(question_id, NOT_TEXT)
        message = map_texts(message, valid_text)
        return encode_json(message), message

    async def _wait_for_room(self) -> None:
        """Past a burst, each line waits for an answer, so that results cannot pile up before `drain` notices.

        It waits only briefly: the calls under way may be slow, or may need this very line.
        """
        if self._unanswered >= _BURST:
            self._wrote.clear()
            with anyio.move_on_after(_PACE_SECONDS):
                await self._wrote.wait()
        await self.flush()
        self._unanswered = min(self._unanswered + 1, _BURST)

    async def _read_line(self) -> bytes:
        """Empty at the end of the input. A line over the limit is answered with an error, and never held whole."""
        limit = self._server.gateway.config.settings.max_request_bytes
        while True:
            line = await self._read_up_to(limit + 1)
            if len(line) <= limit or line.endswith(b"\n"):
                return line
            end = line[-EDGE_BYTES:]
            while not end.endswith(b"\n") and (more := await self._read_up_to(CHUNK_BYTES)):
                end = end[-EDGE_BYTES:] + more
            self._refuse(line, end, LimitError("The request's size in bytes", limit, "max_request_bytes"))

    async def _read_up_to(self, size: int) -> bytes:
        """Like a file's `readline(size)`."""
        buffer = self._buffer
        newline = buffer.find(b"\n", 0, size)
        while newline < 0 and len(buffer) < size:
            chunk = await self._reader.read(CHUNK_BYTES)
            if not chunk:
                break
            searched = len(buffer)
            buffer += chunk
            newline = buffer.find(b"\n", searched, size)
        line = bytes(buffer[: size if newline < 0 else newline + 1])
        del buffer[: len(line)]
        return line

    def _refuse(self, start: bytes, end: bytes, reason: LimitError) -> None:
        request_id = sniff_id(start, end) or "null"
        error = compact({"code": INVALID_REQUEST, "message": str(reason)})
        self._write(f'{{"jsonrpc":"2.0","id":{request_id},"error":{error}}}\n'.encode())
