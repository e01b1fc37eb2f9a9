"""Logging: to stderr only, with credentials masked. In the background process, to the stderr of the right fronts."""

import logging
import sys
import traceback
from collections.abc import Callable, Collection
from contextvars import ContextVar
from typing import Any

from mcp_server import stderr
from mcp_server.masking import known
from slots.common import credentials

LogReader = Callable[[str, int], None]
"""Takes a line and its level."""
log_readers: ContextVar[Collection[LogReader] | None] = ContextVar("log_readers", default=None)
"""The fronts that get what the current task logs. Work that several fronts share sets a collection of its own."""


class MaskingFormatter(logging.Formatter):
    """Writes a record after `ariel:`, with its credentials masked."""

    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return f"ariel: {level}{credentials.mask(known.mask_known(super().format(record)))[0]}"

    def formatException(self, ei: Any) -> str:
        """An exception's text may quote a value."""
        kind, _, frames = ei
        if not known.unreadable or kind is None:
            return super().formatException(ei)
        places = "".join(traceback.format_tb(frames))
        return f"{places}{kind.__name__}, whose text is left out while a stored secret cannot be read"


class _ServersLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            stderr.say(self.format(record), record.levelno)
        except Exception:
            self.handleError(record)


def log_to_stderr() -> None:
    """For a command that a person waits for."""
    log_to(logging.StreamHandler(sys.stderr), logging.INFO)


def log_while_serving(level: str) -> None:
    stderr.set_level(level)
    log_to(_ServersLog(), stderr.LEVELS[level])


def log_to(handler: logging.Handler, level: int) -> None:
    """`level` is for Ariel's own lines. Libraries stay at warnings: below, they quote messages, SQL and headers."""
    handler.setFormatter(MaskingFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("mcp_server").setLevel(level)
