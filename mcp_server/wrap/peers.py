"""What stands at the relay's other end: the server as a child process, or a thread that speaks for it."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any, Protocol

from mcp_server.wording import not_found

if TYPE_CHECKING:
    from mcp_server.sandbox.mounted import MountedPaths
    from mcp_server.sandbox.rules import Rules

GRACE_SECONDS = 3
_WATCHDOG = "trap '' HUP INT TERM; read line; kill -TERM 0; sleep 1; kill -KILL 0"
"""It leads the server's process group, and ends the group when its stdin closes: when the relay has been killed."""
_NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0


class CannotStart(Exception):
    """The message continues a sentence that begins with the server's name."""


class Peer(Protocol):
    """It reads a client's lines from `input`, and writes a server's to `output`."""

    input: IO[bytes]

    @property
    def output(self) -> Iterable[bytes]: ...

    @property
    def pid(self) -> int | None:
        """Of the server, if that is a child of this process."""

    def replaced_path(self) -> str | None:
        """A file or folder that was replaced after this process had mounted it in the server's sandbox."""

    def wait(self) -> int:
        """Its exit status, once it has ended."""

    def stop(self, number: int = signal.SIGTERM) -> None:
        """End it with this signal, and all that it has started."""


class Child:
    """A server's process. It has this process's limits and, outside a sandbox, open files."""

    def __init__(
        self,
        command: list[str],
        variables: Mapping[str, str],
        cwd: str | None,
        sandbox: "Rules | None",
        stderr: int | None,
    ) -> None:
        self._watchdog: subprocess.Popen[bytes] | None = None
        try:
            self._watchdog = _start_watchdog()
            self._process, self._mounted = start_process(
                _found(command, variables),
                variables,
                cwd,
                sandbox,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                close_fds=bool(sandbox),
                process_group=self._watchdog.pid if self._watchdog else None,
                creationflags=_NO_WINDOW,
            )
        except CannotStart:
            self._end_watchdog()
            raise
        except (OSError, ValueError) as error:
            self._end_watchdog()
            raise CannotStart(_why_not(error, command, variables.get("PATH"))) from None
        assert self._process.stdin and self._process.stdout
        self.input: IO[bytes] = self._process.stdin
        self.output: Iterable[bytes] = self._process.stdout
        if sandbox:
            from mcp_server.sandbox.advice import lines_with_advice

            self.output = lines_with_advice(self.output)

    @property
    def pid(self) -> int:
        return self._process.pid

    def replaced_path(self) -> str | None:
        return self._mounted.replaced() if self._mounted else None

    def wait(self) -> int:
        status = self._process.wait()
        return status if status >= 0 else 128 - status

    def stop(self, number: int = signal.SIGTERM) -> None:
        if self._watchdog is None:
            self._process.terminate()
            return
        deadline = time.monotonic() + GRACE_SECONDS
        self._signal_group(number)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)
        self._end_watchdog()
        # A launcher such as npx may end at once, while the real server is still saving its state.
        while self._signal_group(0) and time.monotonic() < deadline:
            time.sleep(0.02)
        self._signal_group(signal.SIGKILL)
        self._process.kill()  # it may have left the group

    def _signal_group(self, number: int) -> bool:
        """Whether the group still had a process."""
        assert self._watchdog
        try:
            os.killpg(self._watchdog.pid, number)
        except OSError:
            return False
        return True

    def _end_watchdog(self) -> None:
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.wait()


class InThread:
    """A function that serves lines, run in a thread of this process. It may pass them on to another peer."""

    def __init__(self, serve: Callable[[IO[bytes], IO[bytes]], None], inner: Peer | None = None) -> None:
        self._inner = inner
        self._status = 1
        requests, self.input = _pipe()
        self.output, answers = _pipe()
        self._thread = threading.Thread(target=self._run, args=(serve, requests, answers), daemon=True)
        self._thread.start()

    @property
    def pid(self) -> int | None:
        return self._inner.pid if self._inner else None

    def replaced_path(self) -> str | None:
        return self._inner.replaced_path() if self._inner else None

    def wait(self) -> int:
        self._thread.join()
        return self._status or (self._inner.wait() if self._inner else 0)

    def stop(self, number: int = signal.SIGTERM) -> None:
        end_input(self)
        if self._inner:
            self._inner.stop(number)
        self._thread.join(GRACE_SECONDS)

    def _run(self, serve: Callable[[IO[bytes], IO[bytes]], None], requests: IO[bytes], answers: IO[bytes]) -> None:
        with suppress(BrokenPipeError), answers:
            serve(requests, answers)
            self._status = 0


AskBackground = Callable[[str, dict[str, object], bytes], dict[str, Any]]
"""Sends a kind of request, its fields and a body to the background process. The reply is empty if there is none."""


class InBackground(InThread):
    """A front of the background process, which runs the server."""

    def __init__(
        self,
        serve: Callable[[IO[bytes], IO[bytes]], None],
        ask: AskBackground,
        mounted: "Callable[[], MountedPaths | None]",
    ) -> None:
        """`mounted` gives those of the sandbox that the front starts itself if it loses the background process."""
        super().__init__(serve)
        self.ask, self._mounted = ask, mounted

    def replaced_path(self) -> str | None:
        mounted = self._mounted()
        return mounted.replaced() if mounted else None


def start_process(
    command: list[str], variables: Mapping[str, str], cwd: str | None, sandbox: "Rules | None", **options: Any
) -> "tuple[subprocess.Popen[bytes], MountedPaths | None]":
    """Raises what `Popen` does, and CannotStart for a sandbox that cannot be enforced."""
    if sandbox is None:
        return subprocess.Popen(command, env=variables, cwd=cwd, **options), None
    from mcp_server.sandbox.bubblewrap import confined
    from mcp_server.sandbox.rules import SandboxError

    try:
        with confined(sandbox, command, variables, cwd) as start:
            return subprocess.Popen(start.words, env={}, cwd=cwd, pass_fds=start.files, **options), start.mounted
    except SandboxError as error:
        raise CannotStart(f"cannot start: {error}") from None


def send(stream: IO[bytes], line: bytes) -> bool:
    """False if its reader has gone."""
    try:
        stream.write(line)
        stream.flush()
    except (OSError, ValueError):
        return False
    return True


def end_input(peer: Peer) -> None:
    """Closing waits for a write under way, which a stuck server never takes, so it gets a thread."""
    threading.Thread(target=_close, args=(peer.input,), daemon=True).start()


def _close(stream: IO[bytes]) -> None:
    with suppress(OSError):
        stream.close()


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reading, writing = os.pipe()
    return os.fdopen(reading, "rb"), os.fdopen(writing, "wb")


def _start_watchdog() -> "subprocess.Popen[bytes] | None":
    if sys.platform == "win32":
        return None
    nowhere = subprocess.DEVNULL
    command = ["/bin/sh", "-c", _WATCHDOG]
    variables = {"PATH": os.defpath}
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, env=variables, process_group=0
    )


def _found(command: list[str], variables: Mapping[str, str]) -> list[str]:
    """As clients read a command: `npx` is `npx.cmd` on Windows, and some take a `~` or a whole line there."""
    path = variables.get("PATH")
    program, *arguments = command
    if " " in program and not shutil.which(program, path=path):
        from mcp_server.config.command_words import split_command_line

        program, *arguments = *split_command_line(program), *arguments
    if sys.platform == "win32":
        program = shutil.which(program, path=path) or program
    return [os.path.expanduser(program), *arguments]  # noqa: PTH111  (`Path` would drop a leading `./`)


def _why_not(error: OSError | ValueError, command: list[str], path: str | None) -> str:
    if isinstance(error, FileNotFoundError):
        return f"cannot start: {not_found(error.filename or command[0], path)}"
    if isinstance(error, OSError):
        return f"cannot start '{error.filename}': {error.strerror}"
    return f"cannot start: {error}"
