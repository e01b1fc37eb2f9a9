"""Pages of calls. A cursor is a place in the log, and stays good when the log is rotated."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from mcp_server.audit_log import CallRecord
from mcp_server.audit_log.files import LogFile, Span
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.reports.calls.blocks import Blocks
from mcp_server.reports.calls.indexes import indexed
from mcp_server.reports.calls.selection import EVERY_CALL, CallFilter, log_files, newest_first

_START = "00000000-0"
_CURSOR = re.compile(r"([0-9a-f]{8})-([0-9]{1,15})")


@dataclass(frozen=True)
class LoggedCall:
    """One call, with the fields of its audit line. That of an older Ariel has no id, and None for what it lacks."""

    id: str | None
    time: float
    """When it ended, in Unix seconds."""
    tool: str
    server: str | None
    wrapped: bool
    route: str
    outcome: str
    failed: bool
    cause: str | None
    duration_ms: float
    result_bytes: int
    tokens_sent: int
    tokens_produced: int
    owner: str
    actor: str | None
    key: str | None
    client: str | None
    project: str | None
    script: str | None
    replay_of: str | None
    repaired: list[str]
    recorded: bool
    """Its arguments and result went into the record. They may have expired since."""

    @classmethod
    def of(cls, call: CallRecord) -> "LoggedCall":
        fields = call._asdict()
        del fields["withheld"]
        fields["tokens_sent"], fields["tokens_produced"] = call.tokens
        fields["repaired"] = list(call.repaired)
        return cls(recorded=bool(fields.pop("record")), failed=call.failed, **fields)


@dataclass(frozen=True)
class CallPage:
    """Some calls, the newest first."""

    calls: list[LoggedCall]
    older: str | None
    """The `before` of the next page. None if there are no older calls."""
    newer: str
    """The `after` that gives the calls which have come since."""
    missed: bool = False
    """The cursor's place has left the log, so calls that followed it may be lost."""


class _Found(NamedTuple):
    cursor: str
    """Where its line starts."""
    call: CallRecord


def calls_report(
    config: Config, wanted: CallFilter = EVERY_CALL, *, limit: int = 50, before: str | None = None
) -> CallPage:
    """The latest calls, or with an earlier page's `older` those before it."""
    with log_files(config) as files:
        found = list(islice(_backwards(config, files, wanted, before), limit + 1))
    older = found[limit - 1].cursor if len(found) > limit else None
    return CallPage(_in_order(found[:limit]), older, _end_of(files))


def newer_calls_report(config: Config, wanted: CallFilter, after: str, *, limit: int = 1000) -> CallPage:
    """The calls that follow a page's `newer`. Past `limit`, this page's own `newer` gives the rest."""
    name, start = _place(after)
    with log_files(config) as files:
        found = list(islice(_forwards(files, wanted, name, start), limit + 1))
    newer = found[limit].cursor if len(found) > limit else _end_of(files)
    missed = after != _START and all(file.name != name for file in files)
    return CallPage(_in_order(found[:limit][::-1]), None, newer, missed)


def _backwards(config: Config, files: list[LogFile], wanted: CallFilter, before: str | None) -> Iterator[_Found]:
    ends = {file.name: file.size for file in files}
    first = 0
    if before:
        name, end = _place(before)
        if name not in ends:
            return
        first = list(ends).index(name)
        ends[name] = min(end, ends[name])
    for file in files[first:]:
        end = ends[file.name]
        spans: Iterable[Span] = file.spans_before(end)
        if wanted:
            with indexed(Blocks, file, files, config.settings.data_dir) as blocks:
                spans = chain([(min(blocks.end, end), end)], blocks.spans_for(wanted, end))
        for span in spans:
            yield from _fitting(file, span, wanted)


def _forwards(files: list[LogFile], wanted: CallFilter, name: str, start: int) -> Iterator[_Found]:
    names = [file.name for file in files]
    if name in names:
        files = files[: names.index(name) + 1]
    for file in reversed(files):
        for span in file.spans_from(start if file.name == name else 0):
            yield from reversed(list(_fitting(file, span, wanted)))


def _fitting(file: LogFile, span: Span, wanted: CallFilter) -> Iterator[_Found]:
    for start, call in newest_first(file, span, wanted.words):
        if wanted.fits(call):
            yield _Found(f"{file.name}-{start}", call)


def _in_order(found: list[_Found]) -> list[LoggedCall]:
    """Processes write in batches, so their lines may be half a second out of order."""
    return sorted((LoggedCall.of(call) for _, call in found), key=lambda call: -call.time)


def _end_of(files: list[LogFile]) -> str:
    return f"{files[0].name}-{files[0].size}" if files else _START


def _place(cursor: str) -> tuple[str, int]:
    match = _CURSOR.fullmatch(cursor)
    if not match:
        raise ConfigError("That is no place in the audit log. Start again from the newest calls.")
    return match[1], int(match[2])
