"""How `ariel status`, `restart` and `log replay` reach the relays: each listens on a socket in the data folder."""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from mcp_server import ipc
from mcp_server.ipc import Message
from mcp_server.wrap.journal import Journal
from mcp_server.wrap.target import Target
from slots.common.locks import folder_lock

_SUFFIX = ".wrap"
_ANSWER_SECONDS = 2
_RESTART_SECONDS = 300


class ControlSocket:
    """A relay's end. Where there can be no socket, the relay runs without."""

    def __init__(
        self,
        target: Target,
        journal: Journal,
        server_pid: Callable[[], int | None],
        restart: Callable[[], str | None],
        send: Callable[[Message], None],
    ) -> None:
        self._target, self._journal, self._server_pid, self._restart = target, journal, server_pid, restart
        self._send = send
        self._path = ipc.socket_folder(target.data_dir) / f"{ipc.host_mark()}-{os.urandom(4).hex()}{_SUFFIX}"
        self._restarting = threading.Lock()

    def open(self) -> None:
        if sys.platform != "win32":
            threading.Thread(target=self._listen, daemon=True).start()

    def close(self) -> None:
        if self._restarting.acquire(timeout=0.2):  # a failed restart is still told
            self._restarting.release()
        with suppress(OSError):
            self._path.unlink()

    def _listen(self) -> None:
        with suppress(OSError):
            ipc.make_socket_folder(self._target.data_dir)
            with folder_lock(self._path.parent):
                ipc.remove_stale_sockets(self._path.parent, _SUFFIX)  # those of relays that were killed
                listener = ipc.listen(self._path)
            while True:
                connection, _ = listener.accept()
                threading.Thread(target=self._answer, args=(connection,), daemon=True).start()

    def _answer(self, connection: socket.socket) -> None:
        with suppress(OSError), connection, connection.makefile("rb") as reader:
            request = ipc.decode(reader.readline())
            if request.get("request") == "status":
                connection.sendall(ipc.encode(self._status()))
            elif request.get("request") == "restart":
                with self._restarting:
                    problem = self._restart()
                    connection.sendall(ipc.encode(self._status() | {"problem": problem}))
            elif request.get("request") == "reads":
                connection.sendall(ipc.encode({"reads": request.get("name") in self._journal.replays.reading_tools}))
            elif request.get("request") == "compare" and self._journal.setup and self._journal.setup.launch:
                differences = self._journal.setup.launch.differences(request["launch"])
                connection.sendall(ipc.encode({"differences": differences}))
            elif request.get("request") == "replay" and self._journal.setup:
                connection.sendall(ipc.encode(self._journal.replays.make(request, self._send)))

    def _status(self) -> Message:
        journal, target = self._journal, self._target
        return {
            "server": target.name,
            "client": journal.client,
            "shared": target.is_shared,
            "cwd": str(target.environment.cwd),
            "pid": self._server_pid(),
            "relay_pid": os.getpid(),
            "calls": journal.calls,
            "active_calls": journal.active_calls,
            "idle_seconds": round(time.monotonic() - journal.last_call, 1),
            "changed": [] if target.pin == "off" else journal.pins.waiting(),
            "sandbox": journal.mask(target.sandbox.summary()) if target.sandbox else None,
            "owner": target.owner,
            "recording": journal.setup.source if journal.setup and journal.has_client else None,
            "confirms": bool(target.options.get("confirm")),
        }


def running(data_dir: Path) -> list[Message]:
    """The status of each relay."""
    return [status for _, status in relays(data_dir)]


def restart(data_dir: Path, server: str) -> list[Message]:
    """Restart that server in each relay whose child or connection it is. A reply has the status, and any `problem`."""
    paths = [path for path, status in relays(data_dir) if status["server"] == server and not status["shared"]]
    ended = {"server": server, "pid": None, "problem": "it ended as it started. Its stderr is in the client's log"}
    return [_ask(path, "restart", _RESTART_SECONDS) or ended for path in paths]


def only_reads(path: Path, tool: str) -> bool:
    """Whether one relay's server says so of a tool."""
    return bool(_ask(path, "reads", _ANSWER_SECONDS, {"name": tool}).get("reads"))


def launch_differences(path: Path, earlier: str) -> list[str]:
    """The parts of one relay's launch that are not as in a recorded one."""
    reply = _ask(path, "compare", _ANSWER_SECONDS, {"launch": earlier})
    return list(reply.get("differences", ["whatever its relay, which does not answer, has changed"]))


def replay(path: Path, call: Message) -> Message:
    """Have one relay make a call. The reply is empty if the relay has gone."""
    return _ask(path, "replay", call["seconds"] + _ANSWER_SECONDS, call)


def relays(data_dir: Path) -> Iterator[tuple[Path, Message]]:
    for path in sorted(ipc.socket_folder(data_dir).glob(f"{ipc.host_mark()}-*{_SUFFIX}")):
        status = _ask(path, "status", _ANSWER_SECONDS)
        if status:
            yield path, status


def _ask(path: Path, kind: str, seconds: float, fields: Message | None = None) -> Message:
    try:
        return ipc.ask(path, ipc.encode({"request": kind, **(fields or {})}), seconds)
    except OSError:  # it is suspended, with its client
        return {}
