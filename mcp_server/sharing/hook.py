"""Handing a client's hook event to the background process, which has the store open already."""

import socket
import sys
from pathlib import Path

from mcp_server.config.environment import Environment
from mcp_server.flags import Flags
from mcp_server.ipc import Message
from mcp_server.sharing.address import CannotShare
from mcp_server.sharing.front_settings import FrontSettings
from mcp_server.sharing.liveness import Unresponsive, pid_at, request
from mcp_server.sharing.protocol import request_line, settings_fields

_READY_SECONDS = 2
_ANSWER_SECONDS = 30  # the hook command keeps the real deadline
_MOST_PROCESSES = 4
"""A client may give each run of a hook a new sandbox, and so a process that no later run can use."""


def ask(flags: Flags, client: str, event: str, event_id: str) -> dict[str, str] | None:
    """What to print on `stdout` and `stderr`. None if the caller must answer by itself."""
    settings = FrontSettings(flags, Environment())
    if not settings.shared:
        return None
    try:
        return _ask(settings, client, event.encode(), event_id)
    except (CannotShare, Unresponsive) as reason:
        print(f"ariel: warning: Cannot share: {reason}. The hook answers by itself.", file=sys.stderr, flush=True)
        return None


def _ask(settings: FrontSettings, client: str, event: bytes, event_id: str) -> dict[str, str] | None:
    address = settings.address()
    running = [path for path in address.sockets() if pid_at(path) is not None]
    if len(running) >= _MOST_PROCESSES and address.socket_path() not in running:
        return None
    connection, path, started = address.connect_or_start()
    with connection:
        if started:  # it is there for the next event
            connection.sendall(request_line("warm", **settings_fields(settings)))
            return None
        # The event goes only to a process that asks for it. If both come to save it, its id makes that once.
        line = request_line(
            "hook", client=client, event_id=event_id, event_bytes=len(event), **settings_fields(settings)
        )
        reply, reader = request(connection, path, line, _READY_SECONDS)
        reader.close()
        if "ready" in reply:
            reply = _hand_over(connection, path, event)
    if "bad_settings" in reply:
        return {"stdout": "", "stderr": reply["bad_settings"]}
    return reply if "stdout" in reply else None


def _hand_over(connection: socket.socket, path: Path, event: bytes) -> Message:
    connection.settimeout(_READY_SECONDS)
    connection.sendall(event)  # the process drops a part of one
    return request(connection, path, b"", _ANSWER_SECONDS)[0]
