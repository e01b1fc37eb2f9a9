"""How a surface is shown: its overview, and one tool's place in it."""

import shlex

from rich.console import Console
from rich.text import Text

from mcp_server.cli.arguments import as_pairs
from mcp_server.cli.output.table import heading, paragraph, verbatim
from mcp_server.cli.output.terminal import plain
from mcp_server.gateway.costs import Overview
from mcp_server.messages import compact
from mcp_server.reports.explain import Explanation, ToolExplanation
from mcp_server.wording import counted
from tiers import Detail

PLACEMENT_STYLES = {"flat": "green", "dispatched": "cyan", "on demand": "magenta", "hidden": "dim"}
EFFECT_STYLES = {"read": "", "write": "yellow", "destructive": "red"}
_OVERVIEW_INDENT = 9
_FIELD_INDENT = 13


def show_overview(console: Console, overview: Overview) -> None:
    choices = [f"{overview.setting}={overview.selection} ({overview.source})"]
    if overview.meta != "0":
        choices.append(f"meta={overview.meta}")
        if overview.detail is not Detail.SIGNATURES:
            choices.append(f"detail={overview.detail}")
    if overview.read_only:
        choices.append("read-only")
    paragraph(console, ", ".join(choices), Text("Surface", "bold"), _OVERVIEW_INDENT)
    cost = Text.assemble(
        (counted(overview.tokens, "token"), "bold green"),
        f" for {counted(overview.listed, 'listed tool')}; {overview.reachable:,} of {overview.total:,} reachable",
    )
    paragraph(console, cost, Text("Cost", "bold"), _OVERVIEW_INDENT)
    if overview.instructions_tokens:
        extra = f"{counted(overview.instructions_tokens, 'token')} of instructions, sent as a client connects"
        paragraph(console, extra, Text("Plus", "bold"), _OVERVIEW_INDENT)


def show_explanation(console: Console, tool: Explanation, call_flags: list[str] | None) -> None:
    """`call_flags` end the `ariel call` line, so that it meets the same surface. None leaves that line out."""
    console.print(heading(tool.name, _remark(tool), console.options))
    paragraph(console, tool.description.strip() or "(no description)")
    console.print()
    fields: dict[str, Text | str | None] = {
        "Shown": Text.assemble((tool.placement, PLACEMENT_STYLES[tool.placement]), ": ", plain(tool.reason)),
        "Decided by": "\n".join(f"{row.setting}={row.value} ({row.source})" for row in tool.decided_by),
        "To show it": tool.fix,
        "Effect": _effects(tool),
        "Signature": tool.signature.replace("|", " | "),  # so that a long choice wraps between words
    }
    if isinstance(tool, ToolExplanation):
        fields["Notes"] = tool.notes
    for label, text in fields.items():
        if text:
            paragraph(console, text, Text(label, "bold"), _FIELD_INDENT)
    if tool.call:
        console.print()
        console.print("A client calls", style="bold")
        verbatim(console, compact({"name": tool.call.tool, "arguments": tool.call.arguments}), 2)
    if tool.call and call_flags is not None:
        console.print("From here", style="bold")
        verbatim(console, shlex.join(["ariel", "call", tool.call.tool, *as_pairs(tool.call.arguments), *call_flags]), 2)


def _remark(tool: Explanation) -> str:
    parts = []
    if isinstance(tool, ToolExplanation):
        parts.append(f"slot {tool.slot}")
    if tool.tiers:
        parts.append(f"in {', '.join(tool.tiers)}")
    if isinstance(tool, ToolExplanation) and tool.tags:
        parts.append(f"tagged {', '.join(tool.tags)}")
    parts.append(counted(tool.tokens, "token"))
    return "; ".join(parts)


def _effects(tool: Explanation) -> Text:
    if not isinstance(tool, ToolExplanation) or not tool.actions:
        return Text(tool.effect, EFFECT_STYLES[tool.effect])
    by_effect: dict[str, list[str]] = {}
    for action, effect in tool.actions.items():
        by_effect.setdefault(effect, []).append(action)
    return Text("; ").join(
        Text.assemble((effect, EFFECT_STYLES[effect]), plain(f" ({', '.join(actions)})"))
        for effect, actions in by_effect.items()
    )
