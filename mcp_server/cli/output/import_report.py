"""What an import from another memory server took, skipped and altered."""

from collections.abc import Mapping
from typing import Any

from mcp_server.cli.output import terminal
from mcp_server.cli.output.table import Column, ReportTable, paragraph

_COUNTS = ("added", "updated", "kept", "links")
_INDENT = 9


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
        found = ", ".join(f"{count:,} {type}" for type, count in counts["found"].items())
        paragraph(console, f"{owner}: {found}", "Took", _INDENT)
    masked = {"credentials were masked": done["masked"]} if done["masked"] else {}
    for label, counts in (("Skipped", done["skipped"]), ("Altered", done["altered"] | masked)):
        for what, count in counts.items():
            paragraph(console, f"{what}: {count:,}", label, _INDENT)
    if owners.keys() != {own_user}:
        console.print()
        paragraph(console, "Each user has a memory of their own. To look at one: ariel memory list --user-id NAME")
