"""The calls in the audit log."""

from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.gateway.audit import CallRecord, read_audit


def audited_calls(config: Config, since: float = 0) -> list[CallRecord]:
    try:
        return [record for record in read_audit(config.settings.data_dir) if _sound(record) and record.time >= since]
    except OSError as error:
        raise ConfigError(f"The audit log {error.filename} cannot be read: {error.strerror}.") from None


def _sound(record: CallRecord) -> bool:
    numbers = (record.time, record.duration_ms, record.result_bytes)
    return isinstance(record.tool, str) and all(isinstance(n, int | float) and 0 <= n < 1e11 for n in numbers)
