"""The background process's log: a line about a front goes to that front's stderr, and the rest to a bounded file."""

import logging
import os
from collections.abc import Callable, Collection
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from mcp_server.logs import LogReader, MaskingFormatter, log_readers
from mcp_server.sharing.address import open_private
from slots.options import MIB

MAX_BYTES = MIB
"""Of the file, and of its one predecessor."""
FILE_ONLY: Collection[LogReader] = ()
"""For `log_readers`."""


class _File(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        stream = open(self.baseFilename, "a", encoding="utf-8", errors="replace", opener=open_private)  # noqa: SIM115
        for descriptor in (1, 2):  # whatever else prints follows the rotation
            os.dup2(stream.fileno(), descriptor)
        return stream


class BackgroundLog(logging.Handler):
    """The handler that decides who gets each line."""

    def __init__(self, path: Path, everyone: Callable[[], Collection[LogReader]]) -> None:
        super().__init__()
        self._everyone = everyone
        self._file = _File(path, maxBytes=MAX_BYTES, backupCount=1, delay=True)
        self._file.setFormatter(logging.Formatter("%(asctime)s [%(process)d] %(message)s"))
        self.setFormatter(MaskingFormatter())

    def emit(self, record: logging.LogRecord) -> None:
        text, readers = self.format(record), log_readers.get()
        # A thread of the store or the audit log names no readers. Its trouble concerns every front.
        fronts = self._everyone() if readers is None else readers
        for read in list(fronts):
            read(text, record.levelno)
        if not readers and record.levelno >= logging.INFO:
            self._file.handle(logging.makeLogRecord({"msg": text[: MAX_BYTES // 8]}))
