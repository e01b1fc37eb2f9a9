"""Memories on a terminal: a listing, and one in full."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mcp_server.cli.output.markdown import markdown
from mcp_server.cli.output.table import heading, paragraph
from mcp_server.cli.output.terminal import json_text, plain
from mcp_server.wording import local_time
from slots.memory.views import excerpt
from slots.store.model import NO_PROJECT

EVERYWHERE_LABEL = "(everywhere)"
_LABEL_WIDTH = 12
_CHANGE_EXCERPT = 200


def as_text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "; ".join(value)
    return value if isinstance(value, str) else json_text(value)


def print_listing(console: Console, rows: Sequence[Mapping[str, Any]]) -> None:
    table = _table("Id", "Project", "Type", "Changed", "Memory")
    table.columns[1].no_wrap, table.columns[1].overflow = False, "fold"
    table.columns[0].justify = "right"
    for row in rows:
        changed = local_time(row["updated_at"], "%Y-%m-%d")
        table.add_row(str(row["id"]), plain(row["project"] or EVERYWHERE_LABEL), row["type"], changed, _line(row))
    console.print(table)


def print_projects(console: Console, rows: Sequence[Mapping[str, Any]], notes: Sequence[str]) -> None:
    table = _table("Project", "Records", "Changed", "Folder and remote")
    table.columns[0].no_wrap, table.columns[0].overflow, table.columns[0].max_width = False, "fold", 40
    table.columns[1].justify = "right"
    for row in rows:
        name = plain(row["name"], "not dim bold cyan" if row["current"] else "not dim")
        changed = local_time(row["updated_at"], "%Y-%m-%d") if row["records"] else "-"
        place = "\n".join(filter(None, (row["path"], row["remote"])))
        if row["name"] == NO_PROJECT.name:
            place = EVERYWHERE_LABEL
        table.add_row(name, f"{row['records']:,}", changed, plain(place))
    console.print(table)
    for note in notes:
        paragraph(console, plain(note, "dim"))


def print_details(console: Console, memory: Mapping[str, Any]) -> None:
    console.print(heading(f"{memory['type']} {memory['id']}", f"{memory['layer']} layer", console.options))
    if memory["name"]:
        paragraph(console, plain(memory["name"], "bold"))
    render = markdown if memory["type"] == "page" else plain
    console.print(render(memory["text"]), overflow="fold")
    console.print()
    fields = {
        "project": memory["project"] or EVERYWHERE_LABEL,
        "key": memory["key"] != memory["name"] and memory["key"],
        "kind": memory.get("kind") != memory["type"] and memory.get("kind"),
        **{name: memory.get(name) for name in ("state", "importance", "tags", "source")},
        "created": local_time(memory["created_at"]),
        "expires": "expires_at" in memory and local_time(memory["expires_at"]),
    }
    for label, value in [*fields.items(), *memory.get("data", {}).items()]:
        if value:
            paragraph(console, as_text(value), plain(label, "dim"), _LABEL_WIDTH)
    if memory["links"]:
        table = _table("Link", "Record", "Memory")
        for link in memory["links"]:
            arrow = f"{link['relation']} ->" if link["direction"] == "out" else f"<- {link['relation']}"
            table.add_row(plain(arrow), f"{link['type']} {link['id']}", _line(link))
        console.print()
        console.print(table)
    if memory["history"]:
        console.print()
        console.print(_history_table(memory["history"]))
    if memory["has_older_history"]:
        console.print(Text("There are older changes; --limit shows more.", "dim"))


def _history_table(history: Sequence[Mapping[str, Any]]) -> Table:
    table = _table("When", "Change", "By", "To")
    for at, change in enumerate(history):
        parts = [
            f"{name}: {as_text(change[name])}"
            for name in ("importance", "visibility", "tags", "data")
            if name in change
        ]
        shown = [excerpt(part, length=_CHANGE_EXCERPT) for part in parts]
        if "text" in change:
            earlier = next((older["text"] for older in history[at + 1 :] if "text" in older), "")
            shown.insert(0, excerpt(change["text"], _first_difference(earlier, change["text"]), _CHANGE_EXCERPT))
        table.add_row(local_time(change["time"]), *map(plain, (change["operation"], change["by"], "\n".join(shown))))
    return table


def _first_difference(old: str, new: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _table(*titles: str) -> Table:
    """The last column takes the rest of the line, and wraps."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, expand=True)
    for title in titles[:-1]:
        table.add_column(title, no_wrap=True, max_width=20, style="dim")
    table.add_column(titles[-1], ratio=1, overflow="fold")
    return table


def _line(row: Mapping[str, Any]) -> Text:
    marks = [word for word in (row["layer"], row["state"]) if word not in ("user", "visible")]
    name = " ".join(row["name"].split())
    if row["name"] and row["text"]:
        name += ":"
    parts = [plain(name, "bold cyan"), plain(row["text"] or "")]
    if marks:
        parts.append(Text(f"({', '.join(marks)})", "yellow"))
    return Text(" ").join(part for part in parts if part)
