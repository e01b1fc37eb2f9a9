"""What an import from another memory server took, skipped and altered."""

from collections.abc import Mapping
from typing import Any

from mcp_server.cli.output import terminal
from mcp_server.cli.output.table import Column, ReportTable, paragraph

_COUNTS = ("added", "updated", "kept", "links")
_INDENT = 9
_NOUNS = {"forgotten": "forgotten record", "stashed": "stashed note", "branch_fact": "branch write"}
_PLURALS = {"branch": "branches", "stash": "stashes", "watch": "watches", "query": "queries"}


def print_import_report(done: Mapping[str, Any], own_user: str) -> None:
    console, owners = terminal.console(), done["owners"]
    if not owners:
        paragraph(console, f"{done['name']} holds no memories, so nothing was imported.")
        return
    paragraph(console, f"Imported {done['name']} ({done['source']}). The source is unchanged.")
    table = ReportTable(Column("User"), *(Column(name.capitalize(), right=True) for name in _COUNTS))
    for owner, counts in owners.items():
        table.row(owner, *(counts[name] for name in _COUNTS))
    console.print("", table, "", sep="")
    for owner, counts in owners.items():
        found = ", ".join(_counted(count, type) for type, count in counts["found"].items())
        paragraph(console, f"{owner}: {found}", "Took", _INDENT)
    masked = {"credentials were masked": done["masked"]} if done["masked"] else {}
    for label, counts in (("Skipped", done["skipped"]), ("Altered", done["altered"] | masked)):
        for what, count in counts.items():
            paragraph(console, f"{what}: {count:,}", label, _INDENT)
    if done["project"]:
        paragraph(console, f"project {done['project']}", "Into", _INDENT)
    else:
        paragraph(console, "no project, so they hold everywhere. `ariel memory move` gives them one", "Into", _INDENT)
    if owners.keys() != {own_user}:
        console.print()
        paragraph(console, "To look at one user's memory: ariel memory list --user-id NAME")


def _counted(count: int, type: str) -> str:
    noun = _NOUNS.get(type, type)
    if count != 1:
        noun = _PLURALS.get(noun, f"{noun}s")
    return f"{count:,} {noun}"
