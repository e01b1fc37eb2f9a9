"""The calls on record: a page of them, one in full, and their sums over time.

Each function blocks, and raises ConfigError if the log cannot be read. Every text in an answer is untrusted.
`replay.py` makes a call again, and `clearing.py` removes the record.
"""

from mcp_server.reports.calls.details import CallDetails, call_report
from mcp_server.reports.calls.listing import CallPage, LoggedCall, calls_report, newer_calls_report
from mcp_server.reports.calls.selection import CallFilter
from mcp_server.reports.calls.summary import Bucket, CallSummary, ToolCost, summary_report

__all__ = [
    "Bucket",
    "CallDetails",
    "CallFilter",
    "CallPage",
    "CallSummary",
    "LoggedCall",
    "ToolCost",
    "call_report",
    "calls_report",
    "newer_calls_report",
    "summary_report",
]
