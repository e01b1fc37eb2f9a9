"""Telling a background process that is busy from one that is suspended or stuck, without its help.

It holds a lock on a file beside its socket. The kernel names a lock's holder, so the id is never stale, and it is
right for an asker in another PID namespace.
"""

import os
import socket
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BufferedReader
from pathlib import Path

from mcp_server.ipc import Message, connect, read_reply

LOCK_SUFFIX = ".lock"
SUSPENDED = "is suspended"
_TICK_SECONDS = 0.25
_SUSPENDED_TICKS = 4
"""A profiler also suspends a process, for a moment."""
_START_SECONDS = 30


class Unresponsive(Exception):
    """A background process does not answer. The message is a sentence without its capital and its full stop."""

    def __init__(self, pid: int | None, problem: str) -> None:
        name = f"the background process {pid}" if pid else "the background process"
        super().__init__(f"{name} {problem}")
        self.pid, self.problem = pid, problem


def lock_path(socket_path: Path) -> Path:
    return socket_path.with_suffix(LOCK_SUFFIX)


def hold_lock(socket_path: Path, config_path: str) -> None:
    """Until this process ends. The file holds the config's path."""
    import fcntl

    path = lock_path(socket_path)
    path.unlink(missing_ok=True)  # a process on its way out may still hold that one
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    fcntl.lockf(descriptor, fcntl.LOCK_EX)
    os.write(descriptor, os.fsencode(config_path))


def pid_at(socket_path: Path) -> int | None:
    """The id of the process that listens there: 0 if this PID namespace cannot see it, and None if it holds no lock."""
    import fcntl

    layout, names = "hhqqi4x", ("type", "whence", "start", "length", "pid")  # `struct flock`
    if sys.platform != "linux":
        layout, names = "qqihh8x", ("start", "length", "pid", "type", "whence")
    question = dict.fromkeys(names, 0) | {"type": fcntl.F_WRLCK}
    try:
        with lock_path(socket_path).open("rb") as file:
            packed = fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(layout, *question.values()))
    except OSError:
        return None
    lock: dict[str, int] = dict(zip(names, struct.unpack(layout, packed), strict=True))
    if lock["type"] == fcntl.F_UNLCK:
        return None
    return lock["pid"]


def wait_for(has_answered: Callable[[float], bool], find_pid: Callable[[], int | None], seconds: float) -> None:
    """Raises Unresponsive. Time is counted in short waits, so the hours that a laptop slept count as one of them."""
    suspended = 0
    for _ in range(round(seconds / _TICK_SECONDS)):
        if has_answered(_TICK_SECONDS):
            return
        pid = find_pid()
        suspended += 1
        if not pid or not _is_suspended(pid):
            suspended = 0
        if suspended == _SUSPENDED_TICKS:
            raise Unresponsive(pid, SUSPENDED)
    raise Unresponsive(find_pid(), f"gave no answer in {seconds:.0f} s")


def request(connection: socket.socket, path: Path, line: bytes, seconds: float) -> tuple[Message, BufferedReader]:
    """The reply, empty if the process ended first, and a reader of what follows it. Raises Unresponsive."""
    unsent = bytearray(line)

    def has_answered(tick: float) -> bool:
        connection.settimeout(tick)
        try:
            while unsent:
                del unsent[: connection.send(unsent)]
        except TimeoutError:
            return False
        except ConnectionError:
            return True
        return is_readable(connection, tick)

    wait_for(has_answered, partial(pid_at, path), seconds)
    try:
        return read_reply(connection, seconds)
    except TimeoutError:
        raise Unresponsive(pid_at(path), f"gave no answer in {seconds:.0f} s") from None


def ask(path: Path, line: bytes, seconds: float) -> Message:
    """A request on a connection of its own. Empty if nothing listens there. Raises Unresponsive or OSError."""
    try:
        connection = connect(path)
    except BlockingIOError:
        raise Unresponsive(pid_at(path), "takes no more connections") from None
    if connection is None:
        return {}
    with connection:
        reply, reader = request(connection, path, line, seconds)
        reader.close()
    return reply


def patience(socket_path: Path, seconds: float) -> float:
    """These seconds, or more for a process that may still be starting."""
    with suppress(OSError):
        age = max(time.time() - socket_path.stat().st_mtime, 0)
        return max(seconds, _START_SECONDS - age)
    return seconds


def is_readable(connection: socket.socket, seconds: float) -> bool:
    """Whether something arrives in this time, or the connection ends."""
    connection.settimeout(seconds)
    try:
        connection.recv(1, socket.MSG_PEEK)
    except TimeoutError:
        return False
    except ConnectionError:
        pass
    return True


def _is_suspended(pid: int) -> bool:
    """By a signal or a debugger. psutil is too heavy for a front."""
    try:
        if sys.platform == "linux":
            state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
        else:
            import subprocess

            state = subprocess.run(["/bin/ps", "-o", "state=", "-p", str(pid)], capture_output=True).stdout
    except OSError:
        return False
    return state.strip().upper().startswith(b"T")
