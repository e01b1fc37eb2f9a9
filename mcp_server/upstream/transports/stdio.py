"""A server as a child process, spoken to over its stdio."""

import asyncio
import os
import sys
import time
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from mcp_server.config.launch import Launch
from mcp_server.messages import Json
from mcp_server.sandbox.mounted import MountedPaths
from mcp_server.sandbox.rules import Rules, SandboxError
from mcp_server.upstream.transports.command_line import NO_WINDOW, child_command
from mcp_server.upstream.transports.lines import Lines, Pace
from mcp_server.upstream.transports.process_tree import ProcessTree
from mcp_server.upstream.transports.transport import (
    Receiver,
    UndeliveredError,
    UpstreamError,
    deliver,
    fail_too_large,
)
from mcp_server.wire_json import encode_json
from mcp_server.wording import not_found

_STDERR_KEPT, _STDERR_SHOWN = 16_384, 600
_LAST_OUTPUT_SECONDS = 0.1
_SCAN_SECONDS = 1
_MOST_UNSENT_NOTICES = 10_000


class StdioTransport(asyncio.SubprocessProtocol):
    has_headers = False
    pid: int | None = None
    last_output = 0.0
    _process: asyncio.SubprocessTransport
    _stdin: asyncio.WriteTransport
    _receiver: Receiver

    def __init__(self, launch: Launch, limit: int) -> None:
        self._launch, self._pace = launch, Pace()
        self._lines = Lines(
            limit,
            self._pace,
            lambda line: deliver(line, self._receiver),
            lambda ends: fail_too_large(ends, self._receiver, limit),
        )
        self._stderr = b""
        self._exited = asyncio.Event()
        self._tree: ProcessTree | None = None
        self._scan: asyncio.Task[None] | None = None
        self._written = 0
        self._offsets: dict[Any, int] = {}
        """Where in the child's stdin each awaited request begins."""
        self._unsent: OrderedDict[object, bytes] = OrderedDict()
        """Lines that wait while the pipe is full. A request is under its id, so that it can be taken back whole."""
        self._is_full = False
        self._stdin_copy: int | None = None
        self._mounted: MountedPaths | None = None

    async def open(self, receiver: Receiver) -> None:
        self._receiver, launch = receiver, self._launch
        if not Path(launch.workdir).is_dir():
            place = "its `cwd`" if launch.cwd else "the client's working directory"
            raise UpstreamError(f"cannot start: {place}, {launch.workdir}, is not a folder")
        try:
            words, env = child_command((launch.command, *launch.args), launch)
            if launch.sandbox:
                await self._start_confined(launch.sandbox, words, env)
            else:
                await self._start(words, env)
        except SandboxError as error:
            raise UpstreamError(f"cannot start: {error}") from None
        except FileNotFoundError:
            raise UpstreamError(f"cannot start: the command {not_found(words[0], env.get('PATH'))}") from None
        except (OSError, ValueError) as error:
            raise UpstreamError(f"cannot start '{launch.command}': {getattr(error, 'strerror', error)}") from None

    async def _start(self, words: list[str], env: dict[str, str], files: tuple[int, ...] = ()) -> None:
        await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *words,
            env=env,
            cwd=self._launch.workdir,
            pass_fds=files,
            start_new_session=True,
            creationflags=NO_WINDOW,
        )

    async def _start_confined(self, rules: Rules, words: list[str], env: dict[str, str]) -> None:
        from mcp_server.sandbox.bubblewrap import confined

        with ExitStack() as stack:
            start = await asyncio.to_thread(stack.enter_context, confined(rules, words, env, self._launch.workdir))
            self._mounted = start.mounted
            await self._start(start.words, {}, start.files)

    def send(self, message: Json, headers: Mapping[str, str]) -> None:
        key = object()
        if "method" in message and "id" in message:
            key = message["id"]
            self._offsets[key] = sys.maxsize
            # A request may start a helper such as a browser, which must not outlive a crash of the server.
            self._scan = self._scan or asyncio.create_task(self._scan_soon())
        self._unsent[key] = encode_json(message) + b"\n"
        self._write_unsent()
        if len(self._unsent) > _MOST_UNSENT_NOTICES + len(self._offsets):
            self._receiver.lose(f"left more than {_MOST_UNSENT_NOTICES:,} messages on its stdin unread")

    def forget(self, request_id: int) -> None:
        self._unsent.pop(request_id, None)
        if self._offsets.pop(request_id, None) is not None:
            self._pace.excuse()

    def login_changed(self) -> bool:
        return False

    def is_stalled(self) -> bool:
        return self._is_full or bool(self._bytes_in_pipe())

    def replaced_path(self) -> str | None:
        return self._mounted.replaced() if self._mounted else None

    async def close(self) -> None:
        self._mounted = None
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

    def pause_writing(self) -> None:
        self._is_full = True

    def resume_writing(self) -> None:
        self._is_full = False
        self._write_unsent()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        pipe: Any = self._process.get_pipe_transport(fd)
        pipe.resume_reading()
        if fd == 1:
            rest = self._lines.feed(data)
        else:
            self._pace.begin()
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
            self.last_output = time.monotonic()
            rest = self._pace.rest()
        if rest is not None:
            pipe.pause_reading()
            asyncio.get_running_loop().call_later(rest, self.pipe_data_received, fd, b"")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd != 2:
            asyncio.get_running_loop().call_later(_LAST_OUTPUT_SECONDS, self._report_end)

    def process_exited(self) -> None:
        self._exited.set()
        self._pace.excuse(_LAST_OUTPUT_SECONDS)  # its last answer may be behind a flood
        for fd in (1, 2):
            self.pipe_data_received(fd, b"")
        asyncio.get_running_loop().call_later(_LAST_OUTPUT_SECONDS, self._report_end)

    def _write_unsent(self) -> None:
        while self._unsent and not self._is_full and not self._stdin.is_closing():
            key, line = self._unsent.popitem(last=False)
            if key in self._offsets:
                self._offsets[key] = self._written
            self._stdin.write(line)
            if not self._stdin.is_closing():
                self._written += len(line)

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
        unread = self._bytes_in_pipe()
        if unread is None or not self._stdin.is_closing():
            return []
        return [request_id for request_id, offset in self._offsets.items() if offset >= self._written - unread]

    def _bytes_in_pipe(self) -> int | None:
        if sys.platform != "linux" or self._stdin_copy is None:
            return None
        import fcntl
        import termios

        return int.from_bytes(fcntl.ioctl(self._stdin_copy, termios.FIONREAD, bytes(4)), sys.byteorder)

    def _drop_stdin(self) -> None:
        if self._stdin_copy is not None:
            os.close(self._stdin_copy)
            self._stdin_copy = None
        self._stdin.close()
        self._unsent.clear()
