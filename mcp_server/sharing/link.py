"""A front's connection to the process that serves it."""

import os
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from io import BufferedReader
from pathlib import Path

from mcp_server.ipc import connect
from mcp_server.sharing.address import LOG_NAME, CannotShare, file_identity
from mcp_server.sharing.front_settings import FrontSettings
from mcp_server.sharing.liveness import Unresponsive, is_readable, patience, pid_at, request, wait_for
from mcp_server.sharing.protocol import request_line, settings_fields

_JOIN_SECONDS = 6
_WATCH_SECONDS = 1
_STUCK_SECONDS = 60
"""A process that runs, and answers no ping for this long, is more than busy. A slow call delays no ping."""
_JOIN_ATTEMPTS = 3


class BadSettings(Exception):
    """This front's config cannot be loaded."""


class FrontLink:
    """One connection. A front replaces it when the process at its other end is gone."""

    def __init__(self, connection: socket.socket, reader: BufferedReader, socket_path: Path | None = None) -> None:
        self._connection, self.reader = connection, reader
        self.socket_path = socket_path
        self._identity = socket_path and file_identity(socket_path)
        self._pid = pid_at(socket_path) if socket_path else None
        self._is_sending = False
        self.unresponsive: Unresponsive | None = None
        """Why the front gave up on the process, if it did."""
        self.has_state = False
        """The client has called a server through it."""
        self.stopping = False
        """It is ending in order, and takes no more requests."""
        self.closed = threading.Event()
        self.problem: str | None = None
        """Why no other has taken its place."""

    @property
    def is_orphaned(self) -> bool:
        """The socket is gone, perhaps with the data folder, where a write would now be lost."""
        return self.socket_path is not None and file_identity(self.socket_path) != self._identity

    def send(self, line: bytes) -> bool:
        """False if the line did not get through whole, so that nothing can have acted on it."""
        self._is_sending = True
        try:
            self._connection.sendall(line)
        except OSError:
            return False
        finally:
            self._is_sending = False
        return True

    def watch(self, awaits_answers: Callable[[], bool]) -> None:
        """Cut the link if the front waits for a process that does not answer. The process is left alone."""
        while self.socket_path and not self.closed.wait(_WATCH_SECONDS):
            if not (self._is_sending or self.stopping or awaits_answers()):
                continue
            try:
                self._ping(self.socket_path)
            except Unresponsive as problem:
                self.unresponsive = problem
                self._shut_down()
                return

    def _ping(self, path: Path) -> None:
        connection = None
        if not self.is_orphaned:
            with suppress(OSError):
                connection = connect(path)
        if connection is None:  # it no longer listens, so it must end
            wait_for(self.closed.wait, lambda: self._pid, _STUCK_SECONDS)
            return
        with connection, suppress(ConnectionError):
            connection.sendall(request_line("ping"))
            wait_for(partial(is_readable, connection), lambda: self._pid, _STUCK_SECONDS)

    def end_input(self) -> None:
        self.stopping = True
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._shut_down()
        self.reader.close()
        self._connection.close()

    def _shut_down(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)


def join(settings: FrontSettings, **more: object) -> tuple[FrontLink, int]:
    """A link to the background process, and the longest line that it takes. Raises CannotShare or BadSettings."""
    address = settings.address()
    # `os.path` gives False where `Path` would raise, for a folder that cannot be opened.
    if os.path.isfile(address.data_dir) or os.path.isdir(settings.config):  # noqa: PTH112, PTH113
        raise BadSettings("`data_dir` must be a folder, and `config` a file.")
    if os.path.exists(settings.config) and not os.path.isfile(settings.config):  # noqa: PTH110, PTH113
        raise CannotShare("the config is not an ordinary file, so another process cannot read it")
    log = address.data_dir / LOG_NAME
    line = request_line("serve", **settings_fields(settings), **more)
    for _ in range(_JOIN_ATTEMPTS):  # a process may be on its way out just as the front arrives
        connection, path, _ = address.connect_or_start()
        try:
            reply, reader = request(connection, path, line, patience(path, _JOIN_SECONDS))
        except Unresponsive as problem:
            connection.close()
            raise CannotShare(f"{problem}. `ariel stop` ends it") from None
        link = FrontLink(connection, reader, path)
        if "max_request_bytes" in reply:
            return link, reply["max_request_bytes"]
        link.close()
        if "bad_settings" in reply:
            raise BadSettings(reply["bad_settings"])
        if "error" in reply:
            raise CannotShare(reply["error"])
    raise CannotShare(f"the background process ended as it started. See {log}")


def link_to_child(
    command: list[str], variables: Mapping[str, str], cwd: str | None = None, stderr: int | None = None
) -> FrontLink:
    """For a front that loses sharing with its client already connected."""
    import subprocess

    ours, theirs = socket.socketpair()
    with theirs:
        subprocess.Popen(command, stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=stderr, env=variables, cwd=cwd)
    return FrontLink(ours, ours.makefile("rb"))
