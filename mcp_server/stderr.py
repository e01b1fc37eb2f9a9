"""Ariel's own log lines on stderr: their level and their time. The front and the relay use it, so it stays light."""

import os
import sys
import time
from contextlib import suppress

TYPE_CHECKING = False  # importing `typing` would slow the start
if TYPE_CHECKING:
    from mcp_server.audit_log.lines import CallRecord

LEVELS = {"debug": 10, "info": 20, "warning": 30, "error": 40}
"""With the numbers that `logging` gives them."""
DEBUG, INFO, WARNING, ERROR = LEVELS.values()
_lowest = INFO


def set_level(written: object) -> bool:
    """Take `log_level` as it was written, if it was. False for a value that is no level."""
    global _lowest
    name = str(written or "info").strip().lower()
    _lowest = LEVELS.get(name, INFO)
    return name in LEVELS


def shows(level: int) -> bool:
    return level >= _lowest


def say(line: str, level: int) -> None:
    """Write a line if its level is shown. A stderr that is closed or full fails nothing."""
    if shows(level) and sys.stderr:
        with suppress(OSError, ValueError):
            sys.stderr.write(f"{with_time(line)}\n")
            sys.stderr.flush()


def call_line(call: "CallRecord") -> str:
    """What the level `debug` says of a call. Like the audit log, it has no argument and no result."""
    route = "" if call.route == "flat" else f" through {call.route}"
    return f"{call.tool}{route}: {call.outcome} in {call.duration_ms:.1f} ms, {call.result_bytes:,} bytes"


def with_time(line: str) -> str:
    """The line after the time in UTC, unless stderr is a terminal."""
    if os.isatty(2):
        return line
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}Z {line}"
