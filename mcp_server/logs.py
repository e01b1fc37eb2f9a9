"""Logging: to stderr only, with credentials masked."""

import logging
import sys

from slots import credentials


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        return f"ariel: {level}{credentials.mask(super().format(record))[0]}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_MaskingFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("mcp_server").setLevel(logging.INFO)
