"""The audit log, with a line for each call and no value in it, and the record, which keeps arguments and results."""

from mcp_server.audit_log.files import FILE_NAME, read_audit
from mcp_server.audit_log.lines import UNKNOWN_TOOL, CallRecord, Cause, Withheld, new_call_id
from mcp_server.audit_log.writer import AuditLog

__all__ = ["FILE_NAME", "UNKNOWN_TOOL", "AuditLog", "CallRecord", "Cause", "Withheld", "new_call_id", "read_audit"]
