"""Which calls a report is about, and finding their lines in a span of the log."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from mcp_server.audit_log import CallRecord
from mcp_server.audit_log.files import LogFile, Span, opened_log
from mcp_server.audit_log.lines import FAILURES, OWN_SERVER, parse_line
from mcp_server.config import Config
from mcp_server.errors import ConfigError

_PLAIN_NAME = re.compile(r"[\w .@:-]+", re.ASCII)
"""JSON has one usual spelling for it, and it is no glob."""


@dataclass(frozen=True)
class CallFilter:
    """The calls that fit every field that is set."""

    server: str | None = None
    """`ariel` stands for Ariel's own tools."""
    tool: str | None = None
    """A name or a glob."""
    user_id: str | None = None
    """The owner."""
    failed: bool = False
    since: float | None = None
    """In Unix seconds."""

    def __bool__(self) -> bool:
        return any((self.server, self.tool, self.user_id, self.failed, self.since))

    def fits(self, call: CallRecord) -> bool:
        return call.time >= (self.since or 0) and self.fits_kind(call.server_name, call.tool, call.owner, call.failed)

    def fits_kind(self, server: str | None, tool: str, owner: str, failed: bool) -> bool:
        if self.server and self.server != server:
            return False
        if self.user_id and self.user_id != owner:
            return False
        return (failed or not self.failed) and self.fits_tool(tool)

    def fits_tool(self, tool: str) -> bool:
        return not self.tool or self.tool == tool or fnmatchcase(tool, self.tool)

    @cached_property
    def words(self) -> list[tuple[str, ...]]:
        """A line that fits has one of each, as a JSON string."""
        names = [self.tool, self.user_id]
        if self.server != OWN_SERVER:
            names.append(self.server)
        words: list[tuple[str, ...]] = [(name,) for name in names if name and _PLAIN_NAME.fullmatch(name)]
        if self.failed:
            words.append(FAILURES)
        return words


EVERY_CALL = CallFilter()


@contextmanager
def log_files(config: Config) -> Iterator[list[LogFile]]:
    """The newer first. Raises ConfigError."""
    try:
        with opened_log(config.settings.data_dir) as files:
            yield files
    except OSError as error:
        raise ConfigError(f"The audit log {error.filename} cannot be read: {error.strerror}.") from None


def newest_first(file: LogFile, span: Span, words: list[tuple[str, ...]]) -> Iterator[tuple[int, CallRecord]]:
    """The calls whose lines have one of each of the words, with where each line starts. No other line is parsed."""
    text = file.lines_in(span)
    needles = [[f'"{word}"'.encode() for word in choices] for choices in words] or [[b"\n"]]
    rarest = needles[0]
    if len(needles) > 1:
        rarest = min(needles, key=lambda choices: sum(map(text.count, choices)))
    places = [text.rfind(needle) for needle in rarest]
    while max(places) >= 0:
        start = text.rfind(b"\n", 0, max(places)) + 1
        call = parse_line(text[start : text.find(b"\n", start)])
        if call:
            yield span[0] + start, call
        for at, needle in enumerate(rarest):
            if places[at] >= start:
                places[at] = text.rfind(needle, 0, start)
