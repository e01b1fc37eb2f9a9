"""Calls, errors, latency and result tokens per tool, from the audit log."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from mcp_server.audit_log import UNKNOWN_TOOL, CallRecord, read_audit
from mcp_server.audit_log.lines import COMMAND_ROUTE
from mcp_server.config import Config
from mcp_server.errors import ConfigError
from mcp_server.gateway import Gateway, costs
from mcp_server.reports.catalog import wrapped_servers
from mcp_server.wrap.known import KnownServers
from tiers import PRIMITIVES, Card, Placement, Surface

_DAY = 86_400
Grouping = Literal["user", "server", "project"]


@dataclass(frozen=True)
class UsedTool:
    """The calls that reached one tool."""

    name: str
    server: str | None
    """The server that has it. None for a tool of Ariel's own, and where only an older Ariel has logged it."""
    wrapped: bool
    """It was called through `ariel wrap`, so `name` is the server's own name for it."""
    calls: int
    errors: int
    cancelled: int
    p50_ms: float
    p95_ms: float
    mean_bytes: int
    max_bytes: int
    tokens_sent: int
    tokens_produced: int
    tokens_held_back: int
    """What previews and scripts kept from the client."""
    last_used: str


@dataclass(frozen=True)
class UnusedTool:
    """A tool that the surface reaches, with no call on record."""

    name: str
    slot: str
    placement: Placement
    tokens: int
    primitive: bool
    wrapped: bool = False
    """Its slot is the name of a wrapped server."""


@dataclass(frozen=True)
class UsageGroup:
    """The calls of one user, server or project."""

    name: str | None
    """None for the lines of an older Ariel, which do not say."""
    calls: int
    errors: int
    tools: int
    tokens_sent: int
    tokens_held_back: int
    last_used: str


@dataclass(frozen=True)
class UsageReport:
    """The audit log, summed. Times are ISO 8601 in UTC, and the costliest tool comes first."""

    calls: int
    tokens_sent: int
    tokens_produced: int
    tokens_held_back: int
    since: str | None
    until: str | None
    tools: list[UsedTool]
    never_used: list[UnusedTool]
    user_id: str | None = None
    """The one owner whose calls are counted."""
    by: Grouping | None = None
    groups: list[UsageGroup] = field(default_factory=list)


def usage_report(
    gateway: Gateway, days: float | None = None, user_id: str | None = None, by: Grouping | None = None
) -> UsageReport:
    """Of the last so many days, or of the whole log."""
    records = [record for record in audited_calls(gateway.config, days) if user_id in (None, record.owner)]
    by_tool: dict[tuple[str | None, str], list[CallRecord]] = {}
    for record in records:
        by_tool.setdefault((_wrapper_of(record), record.tool), []).append(record)
    tools = sorted(map(_used, by_tool.values()), key=lambda tool: (-tool.tokens_sent, -tool.tokens_produced, tool.name))
    times = [record.time for record in records]
    surface = costs.current_surface(gateway)
    never_used = [_unused(card, surface) for name, card in surface.permitted.items() if (None, name) not in by_tool]
    for server in wrapped_servers(KnownServers(gateway.config.settings.data_dir).all()):
        unused = (tool for tool in server.tools if (server.name, tool.name) not in by_tool)
        never_used += [UnusedTool(tool.name, server.name, Placement.FLAT, tool.tokens, False, True) for tool in unused]
    return UsageReport(
        calls=len(records),
        tokens_sent=sum(tool.tokens_sent for tool in tools),
        tokens_produced=sum(tool.tokens_produced for tool in tools),
        tokens_held_back=sum(tool.tokens_held_back for tool in tools),
        since=_moment(min(times)) if times else None,
        until=_moment(max(times)) if times else None,
        tools=tools,
        never_used=never_used,
        user_id=user_id,
        by=by,
        groups=_groups(records, by) if by else [],
    )


def audited_calls(config: Config, days: float | None = None) -> list[CallRecord]:
    since = time.time() - days * _DAY if days else 0
    try:
        lines = read_audit(config.settings.data_dir)
        return [record for record in lines if record.time >= since and record.route != COMMAND_ROUTE]
    except OSError as error:
        raise ConfigError(f"The audit log {error.filename} cannot be read: {error.strerror}.") from None


def _groups(records: list[CallRecord], by: Grouping) -> list[UsageGroup]:
    members: dict[str | None, list[CallRecord]] = {}
    for record in records:
        members.setdefault(_group_of(record, by), []).append(record)
    groups = []
    for name, calls in members.items():
        sums = _used(calls)
        tools = len({(_wrapper_of(call), call.tool) for call in calls if call.tool != UNKNOWN_TOOL})
        groups.append(
            UsageGroup(name, sums.calls, sums.errors, tools, sums.tokens_sent, sums.tokens_held_back, sums.last_used)
        )
    return sorted(groups, key=lambda group: (-group.tokens_sent, -group.calls, group.name or ""))


def _group_of(record: CallRecord, by: Grouping) -> str | None:
    if by == "user":
        return record.owner
    if by == "project":
        return record.project
    return record.server_name


def _wrapper_of(record: CallRecord) -> str | None:
    """Under `ariel serve` a tool's name is enough, and lines of an older Ariel have no more."""
    return record.server if record.wrapped else None


def _used(records: list[CallRecord]) -> UsedTool:
    durations = sorted(record.duration_ms for record in records)
    sizes = [record.result_bytes for record in records]
    outcomes = Counter(str(record.outcome) for record in records)
    tokens = [record.tokens for record in records]
    return UsedTool(
        name=records[0].tool,
        server=next((record.server for record in reversed(records) if record.server), None),
        wrapped=records[0].wrapped,
        calls=len(records),
        errors=outcomes["error"] + outcomes["rejected"],
        cancelled=outcomes["cancelled"],
        p50_ms=durations[math.ceil(0.5 * len(durations)) - 1],
        p95_ms=durations[math.ceil(0.95 * len(durations)) - 1],
        mean_bytes=round(sum(sizes) / len(sizes)),
        max_bytes=max(sizes),
        tokens_sent=sum(sent for sent, _ in tokens),
        tokens_produced=sum(produced for _, produced in tokens),
        tokens_held_back=sum(max(produced - sent, 0) for sent, produced in tokens),
        last_used=_moment(max(record.time for record in records)),
    )


def _unused(card: Card, surface: Surface) -> UnusedTool:
    placement = surface.verdicts[card.name].placement
    return UnusedTool(card.name, card.slot, placement, costs.tool_tokens(card.name, surface), PRIMITIVES in card.tiers)


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
