"""The table of `ariel usage`."""

from rich.console import Console
from rich.text import Text

from mcp_server.cli.output.table import Bar, Column, ReportTable, heading, paragraph
from mcp_server.cli.output.terminal import plain
from mcp_server.config import Config
from mcp_server.reports.usage import UnusedTool, UsageGroup, UsageReport, UsedTool
from mcp_server.wording import counted, some_of
from tiers import Placement

_MOST_ROWS = 25
_MOST_SLOTS = 12
_MOST_NAMES = 10
_LARGE_RESULT_BYTES = 20_000


def show_usage(console: Console, report: UsageReport, config: Config, everything: bool) -> None:
    if not config.settings.audit:
        paragraph(console, f"The audit log is off ({config.source_of('audit')}), so new calls are not counted.")
    whose = f" for {report.user_id}" if report.user_id else ""
    if report.since is None or report.until is None:
        paragraph(console, f"No calls{whose} are on record in {config.settings.data_dir}.")
        return
    remark = f"{counted(report.calls, 'call')}{whose}, {report.since[:10]} to {report.until[:10]}"
    rows = len(report.groups if report.by else report.tools)
    shown = rows if everything else min(rows, _MOST_ROWS)
    if report.by:
        console.print(_groups_table(report.groups[:shown], report.by, remark))
    else:
        console.print(_table(report.tools[:shown], remark))
    if shown < rows:
        paragraph(console, plain(f"and {rows - shown:,} more: --all shows each.", "dim"))
    console.print()
    paragraph(console, _token_summary(report, config))
    if report.never_used and not report.by:
        console.print()
        _show_unused(console, report.never_used, everything)


def _table(tools: list[UsedTool], remark: str) -> ReportTable:
    numbers = [Column(title, right=True) for title in ("Calls", "Errors", "p50 ms", "p95 ms", "Tokens", "Held back")]
    table = ReportTable(Column("Tool", widest=44), *numbers)
    table.heading("used", remark)
    largest = max(tools[0].tokens_sent, 1)
    for tool in tools:
        errors = Text(f"{tool.errors:,}", "red" if tool.errors else "dim")
        latencies = f"{tool.p50_ms:,.1f}", f"{tool.p95_ms:,.1f}"
        bar = Bar(tool.tokens_sent / largest)
        name = f"{tool.server}: {tool.name}" if tool.wrapped else tool.name
        table.row(name, tool.calls, errors, *latencies, tool.tokens_sent, tool.tokens_held_back, tail=bar)
    return table


def _groups_table(groups: list[UsageGroup], by: str, remark: str) -> ReportTable:
    numbers = [Column(title, right=True) for title in ("Calls", "Errors", "Tools", "Tokens", "Held back")]
    table = ReportTable(Column(by.capitalize(), widest=44), *numbers)
    table.heading(f"by {by}", remark)
    largest = max(groups[0].tokens_sent, 1)
    for group in groups:
        errors = Text(f"{group.errors:,}", "red" if group.errors else "dim")
        name = group.name or Text("(not logged)", "dim")
        tokens = group.tokens_sent, group.tokens_held_back
        table.row(name, group.calls, errors, group.tools, *tokens, tail=Bar(group.tokens_sent / largest))
    return table


def _token_summary(report: UsageReport, config: Config) -> str:
    summary = f"Results cost about {report.tokens_sent:,} tokens."
    if report.tokens_held_back:
        return f"{summary} Previews and scripts held back about {report.tokens_held_back:,} more."
    has_large = any(tool.max_bytes > _LARGE_RESULT_BYTES for tool in report.tools if not tool.wrapped)
    if has_large and not config.settings.result_tokens:
        return f"{summary} With `--result-tokens 5000`, the large ones would be previews."
    return summary


def _show_unused(console: Console, unused: list[UnusedTool], everything: bool) -> None:
    console.print(heading("never used", counted(len(unused), "exposed tool"), console.options))
    slots: dict[str, list[str]] = {}
    for tool in unused:
        slots.setdefault(tool.slot, []).append(tool.name)
    shown = list(slots)
    most_names = len(unused)
    if not everything:
        shown = shown[:_MOST_SLOTS]
        most_names = _MOST_NAMES
    indent = min(max(map(len, shown)) + 2, 24)
    for slot in shown:
        paragraph(console, some_of(slots[slot], most_names), plain(slot, "bold"), indent)
    if len(shown) < len(slots):
        paragraph(console, plain(f"and {counted(len(slots) - len(shown), 'more slot')}: --all shows each.", "dim"))
    movable = (tool for tool in unused if not tool.primitive and not tool.wrapped)
    wasted = sum(tool.tokens for tool in movable if tool.placement is Placement.FLAT)
    if wasted:
        console.print()
        advice = "`ariel fit --budget TOKENS` moves them behind dispatchers first."
        paragraph(console, f"Unused flat tools, primitives aside, cost about {wasted:,} tokens. {advice}")
