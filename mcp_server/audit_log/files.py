"""The audit log's two files: appending to them, and reading them by ranges of whole lines."""

import os
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mcp_server.audit_log.lines import CallRecord, parse_line
from slots.common.locks import folder_lock

FILE_NAME = "audit.jsonl"
BLOCK_BYTES = 64 * 1024
_STEP_BYTES = 4096
Span = tuple[int, int]
"""Where some whole lines start and end in a file."""


def append_lines(data_dir: Path, lines: bytes, max_bytes: int) -> None:
    """Each file has at most half of `max_bytes`. Several processes can append at once. Raises OSError."""
    path, older = _paths(data_dir)
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Two processes that rotated at once would drop the newer half too.
    with folder_lock(data_dir):
        with suppress(FileNotFoundError):
            if path.stat().st_size + len(lines) >= max_bytes // 2:
                path.replace(older)
        append_privately(path, lines)


def append_privately(path: Path, lines: bytes) -> None:
    """A new file is for this account alone. The caller holds the folder's lock."""
    with open(path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.seek(max(file.tell() - 1, 0))
        if file.read(1) not in (b"", b"\n"):  # the last line was cut short
            file.write(b"\n")
        file.write(lines)


def read_audit(data_dir: Path) -> Iterator[CallRecord]:
    """Every readable record, oldest first."""
    with opened_log(data_dir) as files:
        for file in reversed(files):
            for span in file.spans_from(0):
                yield from file.calls_in(span)


def remove_log(data_dir: Path) -> None:
    with suppress(FileNotFoundError), folder_lock(data_dir):
        for path in _paths(data_dir):
            path.unlink(missing_ok=True)


class LogFile:
    """One open file of the log, up to the last whole line that it had when it was opened."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.name = f"{zlib.crc32(file.readline(BLOCK_BYTES).rstrip()):08x}"
        """It follows from the first line, so it stays the same when the file is rotated."""
        end = file.seek(0, os.SEEK_END)
        self.size = self._line_start(end)
        if parse_line(self.read((self.size, end))):  # it lacks only its newline
            self.size = end

    def read(self, span: Span) -> bytes:
        self._file.seek(span[0])
        return self._file.read(span[1] - span[0])

    def lines_in(self, span: Span) -> bytes:
        """Each ends in a newline."""
        text = self.read(span)
        return text if text.endswith(b"\n") else text + b"\n"

    def calls_in(self, span: Span) -> Iterator[CallRecord]:
        return filter(None, map(parse_line, self.read(span).splitlines()))

    def spans_from(self, start: int) -> Iterator[Span]:
        """To the end. Each but the last has at least BLOCK_BYTES."""
        while start < self.size:
            self._file.seek(start + BLOCK_BYTES)
            end = min(start + BLOCK_BYTES + len(self._file.readline()), self.size)
            yield start, end
            start = end

    def spans_before(self, end: int) -> Iterator[Span]:
        """Back to the start."""
        while end > 0:
            start = self._line_start(max(end - BLOCK_BYTES, 0))
            yield start, end
            end = start

    def _line_start(self, place: int) -> int:
        while place > 0:
            start = max(place - _STEP_BYTES, 0)
            newline = self.read((start, place)).rfind(b"\n")
            if newline >= 0:
                return start + newline + 1
            place = start
        return 0


@contextmanager
def opened_log(data_dir: Path) -> Iterator[list[LogFile]]:
    """The files that have lines, the newer first. Raises OSError."""
    with ExitStack() as stack:
        files: dict[str, LogFile] = {}
        for path in _paths(data_dir):
            with suppress(FileNotFoundError):
                file = LogFile(stack.enter_context(path.open("rb")))
                if file.size:
                    files[file.name] = file  # after a rotation just now, both are the same
        yield list(files.values())


def _paths(data_dir: Path) -> tuple[Path, Path]:
    return data_dir / FILE_NAME, data_dir / f"{FILE_NAME}.1"
