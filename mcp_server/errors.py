"""Failures of the edge. A tool's own failure is `slots.errors.ToolError`, and becomes an `isError` result."""

from typing import Any

METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602


class ConfigError(Exception):
    """Settings that cannot be used. The message names the setting, its source and the fix; the command exits 2."""


class RpcError(Exception):
    """A failure that the client gets as a JSON-RPC error."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.message, self.data = code, message, data
