"""What travels on the background process's socket.

A connection opens with one JSON line each way: a request, whose `request` is `serve`, `hook`, `warm`, `result`,
`ping`, `status`, `restart` or `stop`, and its reply. After `serve` come MCP's own lines, and control lines for the
front among them. After `hook` come the event's bytes, and a line with the answer.
"""

import os

from mcp_server.ipc import Message, encode
from mcp_server.sharing.front_settings import FrontSettings

VERSION = 1
CONTROL = b"!"
"""Starts a control line: `stderr` has a log line, `has_state` follows a first call of a server, `stopping` ends."""


def request_line(kind: str, **fields: object) -> bytes:
    return encode({"version": VERSION, "request": kind, **fields})


def settings_fields(settings: FrontSettings) -> Message:
    """All that the background process needs to load a config as this process would."""
    environment = settings.environment
    flags = {name: value for name, value in settings.flags.items() if value is not None}
    return {"flags": flags, "variables": dict(environment.variables), "cwd": str(environment.cwd), "pid": os.getpid()}
