"""A server as a child process, spoken to over its stdio."""

import asyncio
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mcp_server.messages import Json
from mcp_server.upstream.launch import Launch
from mcp_server.upstream.transports.command_line import NO_WINDOW, child_command
from mcp_server.upstream.transports.process_tree import ProcessTree
from mcp_server.upstream.transports.transport import (
    Lines,
    Receiver,
    UndeliveredError,
    UpstreamError,
    answered_id,
    deliver,
    too_large,
)
from mcp_server.wire_json import encode_json

_STDERR_KEPT, _STDERR_SHOWN = 16_384, 600
_LAST_OUTPUT_SECONDS = 0.1
_SCAN_SECONDS = 1


class StdioTransport(asyncio.SubprocessProtocol):
    has_headers = False
    pid: int | None = None
    last_output = 0.0
    _process: asyncio.SubprocessTransport
    _stdin: asyncio.WriteTransport
    _receiver: Receiver

    def __init__(self, launch: Launch, limit: int) -> None:
        self._launch, self._limit = launch, limit
        self._lines = Lines(limit, lambda line: deliver(line, self._receiver), self._skip_long_line)
        self._stderr = b""
        self._exited = asyncio.Event()
        self._tree: ProcessTree | None = None
        self._scan: asyncio.Task[None] | None = None
        self._written = 0
        self._offsets: dict[int, int] = {}
        """Where in the child's stdin each awaited request begins."""
        self._stdin_copy: int | None = None

    async def open(self, receiver: Receiver) -> None:
        self._receiver, launch = receiver, self._launch
        if not Path(launch.workdir).is_dir():
            place = "its `cwd`" if launch.cwd else "the client's working directory"
            raise UpstreamError(f"cannot start: {place}, {launch.workdir}, is not a folder")
        try:
            words, env = child_command((launch.command, *launch.args), launch)
            await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *words, env=env, cwd=launch.workdir, start_new_session=True, creationflags=NO_WINDOW
            )
        except FileNotFoundError:
            fix = "Install it, or give its full path"
            raise UpstreamError(f"cannot start: the command '{launch.command}' was not found. {fix}") from None
        except (OSError, ValueError) as error:
            raise UpstreamError(f"cannot start '{launch.command}': {getattr(error, 'strerror', error)}") from None

    def send(self, message: Json, headers: Mapping[str, str]) -> None:
        line = encode_json(message) + b"\n"
        if "method" in message and "id" in message:
            self._offsets[message["id"]] = self._written
            # A request may start a helper such as a browser, which must not outlive a crash of the server.
            self._scan = self._scan or asyncio.create_task(self._scan_soon())
        if not self._stdin.is_closing():
            self._stdin.write(line)
        if not self._stdin.is_closing():
            self._written += len(line)

    def forget(self, request_id: int) -> None:
        self._offsets.pop(request_id, None)

    async def close(self) -> None:
        if self._tree is None:
            return
        if self._scan:
            self._scan.cancel()
        try:
            await self._tree.scan()
            self._drop_stdin()
            await self._tree.end(self._exited)
            self._tree.kill()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exited.wait(), _LAST_OUTPUT_SECONDS)
        except asyncio.CancelledError:
            self._tree.kill()
            raise
        finally:
            self._drop_stdin()
            self._process.close()

    def stderr_tail(self) -> str:
        # Masked before it is cut, or half a secret could show.
        return self._launch.mask(self._stderr.decode(errors="replace")).strip()[-_STDERR_SHOWN:]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        stdin = transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        self._process, self._stdin, self._tree = transport, stdin, ProcessTree(transport.get_pid())
        self.pid = transport.get_pid()
        if sys.platform == "linux" and not stdin.is_closing():
            self._stdin_copy = os.dup(stdin.get_extra_info("pipe").fileno())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._lines.feed(data)
        else:
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
            self.last_output = time.monotonic()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd != 2:
            asyncio.get_running_loop().call_later(_LAST_OUTPUT_SECONDS, self._report_end)

    def process_exited(self) -> None:
        self._exited.set()
        asyncio.get_running_loop().call_later(_LAST_OUTPUT_SECONDS, self._report_end)

    async def _scan_soon(self) -> None:
        await asyncio.sleep(_SCAN_SECONDS)
        self._scan = None
        if self._tree:
            await self._tree.scan()

    def _report_end(self) -> None:
        code = self._process.get_returncode()
        reason = f"was killed by signal {-code}" if code and code < 0 else f"exited with status {code}"
        reason = "closed its stdio" if code is None else reason
        for request_id in self._never_read():
            self._receiver.fail(request_id, UndeliveredError(reason))
        self._receiver.lose(reason)

    def _never_read(self) -> list[int]:
        """Requests still in the pipe of a child that has died. Only they can be sent again."""
        if sys.platform != "linux" or self._stdin_copy is None or not self._stdin.is_closing():
            return []
        import fcntl
        import termios

        unread = int.from_bytes(fcntl.ioctl(self._stdin_copy, termios.FIONREAD, bytes(4)), sys.byteorder)
        return [request_id for request_id, offset in self._offsets.items() if offset >= self._written - unread]

    def _drop_stdin(self) -> None:
        if self._stdin_copy is not None:
            os.close(self._stdin_copy)
            self._stdin_copy = None
        self._stdin.close()

    def _skip_long_line(self, ends: bytes) -> None:
        if (request_id := answered_id(ends)) is not None:
            self._receiver.fail(request_id, too_large(self._limit))
