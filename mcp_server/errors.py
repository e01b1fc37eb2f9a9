"""Failures of the edge. A tool's own failure is `slots.errors.ToolError`, and becomes an `isError` result."""

from typing import Any

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002


class ConfigError(Exception):
    """Settings that cannot be used. The message names the setting, its source and the fix; the command exits 2."""


class RpcError(Exception):
    """A failure that the client gets as a JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.message, self.data = code, message, data


class Notice(str):
    """A warning's sentence, with fields for the code that must tell warnings apart."""

    server: str | None
    """The configured server that it is about."""
    fault: bool
    """Something that was configured is not served, so `ariel doctor` fails."""

    def __new__(cls, text: str, *, server: str | None = None, fault: bool = False) -> "Notice":
        notice = super().__new__(cls, text)
        notice.server, notice.fault = server, fault
        return notice
