"""Removing the record, or the audit log with it."""

from dataclasses import dataclass

from mcp_server.audit_log.files import remove_log
from mcp_server.audit_log.record import Record
from mcp_server.config import Config
from mcp_server.reports.calls.indexes import remove_indexes
from slots.errors import ToolError


@dataclass(frozen=True)
class Cleared:
    """What was removed."""

    recorded_calls: int
    audit_log: bool


def clear_record(config: Config, user_id: str | None = None, *, audit_log: bool = False) -> Cleared:
    """Every owner's arguments and results, or one's. Raises ToolError."""
    data_dir = config.settings.data_dir
    try:
        removed = Record(data_dir).clear(user_id)
        if audit_log:
            remove_log(data_dir)
            remove_indexes(data_dir)
    except OSError as error:
        raise ToolError(f"{error.filename} cannot be removed: {error.strerror}.") from None
    return Cleared(removed, audit_log)
