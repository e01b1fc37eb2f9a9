"""The audit line of a command that works on a named user's memory, and so makes no call."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mcp_server.audit_log import AuditLog, CallRecord, Cause, new_call_id
from mcp_server.audit_log.lines import COMMAND_ROUTE
from mcp_server.config.environment import Environment
from mcp_server.config.light import LightSettings
from mcp_server.flags import Flags
from mcp_server.gateway.caller import operator_name
from mcp_server.wrap.target import audit_bytes


@contextmanager
def audited(flags: Flags, action: str, client: str, warn: Callable[[str], None]) -> Iterator[None]:
    """`action` is such as `memory show`. Where no user is named, it is the account's own memory, and has no line."""
    started, outcome, cause = time.perf_counter(), "cancelled", None
    try:
        yield
        outcome = "ok"
    except Exception:
        outcome, cause = "error", Cause.TOOL_ERROR
        raise
    finally:
        settings = LightSettings(flags, Environment(), ("user_id", "project", "audit", "audit_max_bytes"))
        owner, max_bytes = settings.value("user_id"), audit_bytes(settings)
        if owner and max_bytes and settings.data_dir.is_dir():
            elapsed = round((time.perf_counter() - started) * 1000, 3)
            call = CallRecord(round(time.time(), 3), str(owner), action, COMMAND_ROUTE, outcome, elapsed, 0, 0, 0)
            call = call._replace(id=new_call_id(), actor=operator_name(), client=client, cause=cause)
            log = AuditLog(settings.data_dir, max_bytes, warn)
            log.record(call._replace(project=str(settings.value("project") or "") or None))
            log.close()
