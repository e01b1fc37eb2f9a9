"""Serving on stdio.

Threads read and write, since stdin and stdout may be files, or Windows pipes. A POSIX pipe or socket says when it is
ready, and then the event loop does it, which spares a call two switches of thread. Neither is made non-blocking: that
would also change it for every other process that holds it.
"""

import asyncio
import os
import select
import signal
import stat
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue

from mcp.os.win32.utilities import rebind_std_handle_to_fd

from mcp_server.server.handlers import Server
from mcp_server.server.lines import CHUNK_BYTES, MAX_UNSENT_BYTES, READ_AHEAD_BYTES, LineServer


def _take_over(descriptor: int, replacement: int) -> int:
    """Move a standard stream to a descriptor of its own, out of reach of libraries and children."""
    private = os.dup(descriptor)
    os.dup2(replacement, descriptor)
    with suppress(OSError):
        rebind_std_handle_to_fd(descriptor)
    return private


def _can_poll(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


def _open_stdin() -> asyncio.StreamReader:
    # On Windows, loading numpy inspects descriptor 0, and would hang behind a read that is waiting on it.
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        descriptor = _take_over(0, nothing.fileno())
    reader = asyncio.StreamReader(READ_AHEAD_BYTES)
    kind = _PolledStdin if _can_poll(descriptor) else _ThreadedStdin
    transport = kind(descriptor, reader)
    reader.set_transport(transport)
    transport.resume_reading()
    return reader


class _PolledStdin(asyncio.ReadTransport):
    def __init__(self, descriptor: int, reader: asyncio.StreamReader) -> None:
        super().__init__()
        self._descriptor, self._reader = descriptor, reader
        self._loop = asyncio.get_running_loop()

    def pause_reading(self) -> None:
        self._loop.remove_reader(self._descriptor)

    def resume_reading(self) -> None:
        self._loop.add_reader(self._descriptor, self._read)

    def _read(self) -> None:
        with suppress(OSError):
            chunk = os.read(self._descriptor, CHUNK_BYTES)
            if chunk:
                self._reader.feed_data(chunk)
                return
        self.pause_reading()
        self._reader.feed_eof()


class _ThreadedStdin(asyncio.ReadTransport):
    def __init__(self, descriptor: int, reader: asyncio.StreamReader) -> None:
        super().__init__()
        self._descriptor, self._reader = descriptor, reader
        self._loop = asyncio.get_running_loop()
        self._reading = threading.Event()
        self._chunks_on_their_way = threading.Semaphore(4)
        threading.Thread(target=self._keep_reading, name="ariel-stdin", daemon=True).start()

    def pause_reading(self) -> None:
        self._reading.clear()

    def resume_reading(self) -> None:
        self._reading.set()

    def _keep_reading(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError):
                while chunk := os.read(self._descriptor, CHUNK_BYTES):
                    self._chunks_on_their_way.acquire()
                    self._reading.wait()
                    self._loop.call_soon_threadsafe(self._feed, chunk)
            self._loop.call_soon_threadsafe(self._reader.feed_eof)

    def _feed(self, chunk: bytes) -> None:
        self._reader.feed_data(chunk)
        self._chunks_on_their_way.release()


class _Stdout:
    def __init__(self) -> None:
        self._descriptor = _take_over(1, 2)  # whatever else prints goes to stderr
        self._can_poll = _can_poll(self._descriptor)
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        self._queued_bytes = self._sent_bytes = 0
        self._room = asyncio.Event()
        self._room.set()
        self._broken = False
        self._writer = threading.Thread(target=self._keep_writing, name="ariel-stdout", daemon=True)
        self._writer.start()

    def write(self, data: bytes) -> None:
        if self._broken:
            return
        try:
            if self._takes_at_once(data):
                os.write(self._descriptor, data)
                return
        except OSError:
            self._broken = True
            return
        self._queued_bytes += len(data)
        self._queue.put(data)

    async def drain(self) -> None:
        while self._is_full():
            self._room.clear()
            if self._is_full():  # the thread may have caught up before the event was cleared
                await self._room.wait()
        if self._broken:
            raise BrokenPipeError

    def is_closing(self) -> bool:
        return self._broken

    def close(self) -> None:
        self._broken = True  # the thread closes the descriptor, whose number another file may then get
        self._queue.put(None)
        self._writer.join(timeout=1)

    def _takes_at_once(self, data: bytes) -> bool:
        """A pipe or socket that is ready takes PIPE_BUF bytes whole, without blocking."""
        if not self._can_poll or len(data) > select.PIPE_BUF or self._sent_bytes < self._queued_bytes:
            return False
        return bool(select.select((), (self._descriptor,), (), 0)[1])

    def _is_full(self) -> bool:
        return self._queued_bytes - self._sent_bytes > MAX_UNSENT_BYTES and not self._broken

    def _keep_writing(self) -> None:
        with suppress(OSError), os.fdopen(self._descriptor, "wb") as stream:
            while (data := self._queue.get()) is not None:
                stream.write(data)
                stream.flush()
                self._sent_bytes += len(data)
                self._wake_waiters()
        self._broken = True
        self._wake_waiters()

    def _wake_waiters(self) -> None:
        if not self._room.is_set():
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._room.set)


async def serve_stdio(server: Server) -> None:
    """Serve until stdin ends, or SIGTERM or SIGINT arrives."""
    stdout = _Stdout()
    lines = LineServer(server, _open_stdin(), stdout)
    loop = asyncio.get_running_loop()
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: loop.call_soon_threadsafe(lines.end))
    try:
        await lines.run()
    finally:
        stdout.close()
