"""What `ariel adopt` prints: a plan, what an undo did, and the clients that were found."""

import re
from pathlib import Path

from rich.console import Console
from rich.text import Text

from mcp_server.adoption.report import FoundClient, PlannedServer, PlanReport
from mcp_server.adoption.request_cost import Cost
from mcp_server.adoption.secrets.report import SecretsReport
from mcp_server.adoption.undo import UndoReport
from mcp_server.cli.output.table import Bar, Column, ReportTable, heading, paragraph, verbatim
from mcp_server.cli.output.terminal import plain
from mcp_server.clients.model import ENTRY_NAME
from mcp_server.clients.records import CLIENTS
from mcp_server.wording import counted

_INDENT = 7
_DRY_RUN = "This was a dry run, so nothing was written."
_BY_HAND = (
    "By hand: in each entry, remove the words from `ariel` up to `--`, or put back the URL after `--url`. "
    "Then remove the entry 'ariel', and any hook that runs `ariel hook`."
)


def show_plan(console: Console, report: PlanReport) -> None:
    _labelled(console, "File", report.file)
    if report.hooks_file:
        _labelled(console, "Hooks", report.hooks_file)
    console.print()
    console.print(_costs(report))
    remarks = [(server.name, "; ".join(filter(None, [server.reason, *server.notes]))) for server in report.servers]
    remarks = [(name, text) for name, text in remarks if text]
    if remarks:
        console.print(heading("about servers", "", console.options))
    indent = min(max((len(name) for name, _ in remarks), default=0), 20) + 2
    for name, text in remarks:
        paragraph(console, at_home(text), plain(name, "bold"), indent)
    if report.secrets.asked:
        _show_secrets(console, report.secrets)
    console.print()
    for note in [*_on_costs(report), *_on_secrets(report.secrets), *report.notes]:
        _labelled(console, "Note", note)
    if report.changes:
        other = "Nothing else puts the secrets back." if report.secrets.kept_in else _BY_HAND
        _labelled(console, "Undo", f"Before you uninstall Ariel, run `ariel adopt --undo --all`. {other}")


def show_outcome(console: Console, report: PlanReport, dry_run: bool) -> None:
    title = CLIENTS[report.client].title
    console.print()
    if not report.changes:
        paragraph(console, f"Nothing to do: {title} already has all that this asks for.")
    elif report.written:
        wrapped = sum(server.status == "wrapped" for server in report.servers)
        done = f"Wrapped {counted(wrapped, 'server')}." if wrapped else "Wrote Ariel's entry."
        if report.secrets.kept_in:
            moved = sum(secret.name is not None for secret in report.secrets.found)
            place = "the keychain" if report.secrets.kept_in == "keychain" else at_home(report.secrets.kept_in)
            done += f" Moved {counted(moved, 'secret')} to {place}."
        paragraph(console, Text.assemble((done, "bold green"), f" Restart {title}. To go back:"))
        verbatim(console, report.undo, 2)
    else:
        paragraph(console, _DRY_RUN if dry_run else "Nothing was changed.")
    if report.secrets.found and not report.secrets.asked:
        seen = counted(len(report.secrets.found), "secret")
        paragraph(console, f"The file spells out {seen}. To move secrets to the keychain:")
        verbatim(console, report.secrets.command, 2)


def show_undone(console: Console, reports: list[UndoReport], dry_run: bool) -> None:
    if not reports:
        paragraph(console, "Nothing to undo: no client's file here is adopted.")
    for report in reports:
        for row in report.servers:
            line = Text.assemble(plain(row.name, "bold"), plain(f": {row.detail}" if row.detail else ""))
            paragraph(console, line, Text(row.status, "green" if row.status == "restored" else "yellow"), 10)
        for secret in report.secrets:
            line = plain(f"the stored secret {secret.name}" + (f": {at_home(secret.detail)}" if secret.detail else ""))
            paragraph(console, line, Text(secret.status, "green" if secret.status == "removed" else "yellow"), 10)
        paragraph(console, at_home(_outcome_of(report, dry_run)))
    if dry_run:
        paragraph(console, _DRY_RUN)


def show_clients(console: Console, clients: list[FoundClient]) -> None:
    if not clients:
        paragraph(console, f"No client's file was found. Name one, with --file if need be: {', '.join(CLIENTS)}.")
        return
    numbers = (Column("Servers", right=True), Column("Wrapped", right=True))
    table = ReportTable(Column("Client"), *numbers, Column("Ariel"), tail="File", spills=True)
    for row in clients:
        name = f"{row.client} --project" if row.project else row.client
        servers = "?" if row.problem else row.servers
        table.row(name, servers, row.wrapped, "yes" if row.ariel else "no", tail=at_home(row.file))
    console.print(table)
    console.print()
    for row in clients:
        if row.problem:
            paragraph(console, at_home(row.problem))
    paragraph(console, "`ariel adopt CLIENT` shows the plan, and asks before it changes anything.")


def at_home(text: str) -> str:
    """With `~` for the home folder at the start of a path."""
    return re.sub(rf"(?<![\w/.-]){re.escape(str(Path.home()))}(?=/)", "~", text)


def _costs(report: PlanReport) -> ReportTable:
    numbers = [Column(title, right=True) for title in ("Tools", "Tokens now", "Afterwards")]
    table = ReportTable(Column(""), *numbers)
    largest = max(report.before.tokens, report.after.tokens, 1)

    def add(name: Text | str, before: Cost | None, after: Cost | None, tools: int = 0) -> None:
        if before is None or after is None:
            table.row(name, "-", "-", "-")
            return
        bar = Bar(after.tokens / largest, before.tokens / largest)
        table.row(name, tools or before.tools or after.tools, before.tokens, after.tokens, tail=bar)

    for status, title in (("wrapped", "wrapped, under their own names"), ("stays", "left as they are")):
        servers = [server for server in report.servers if server.status == status]
        if servers:
            table.heading(title, counted(len(servers), "server"))
        for server in servers:
            add(_name_of(server), server.before, server.after)
    if report.memory_before.tools or report.memory_after.tools:
        table.heading("memory", "")
        add(ENTRY_NAME, report.memory_before, report.memory_after, report.memory_after.tools)
    table.heading(f"in each request of {CLIENTS[report.client].title}", _change(report.before, report.after))
    tools = sum(server.before.tools for server in report.servers if server.before) + report.memory_after.tools
    add(Text("in all", "bold"), report.before, report.after, tools)
    return table


def _show_secrets(console: Console, report: SecretsReport) -> None:
    console.print(heading("secrets", "", console.options))
    if not report.found:
        paragraph(console, "No entry spells out a secret.")
    for secret in report.found:
        server = f"{secret.server} ({Path(secret.project).name})" if secret.project else secret.server
        fate = f" to {secret.name}" if secret.name else f": {at_home(secret.reason or '')}"
        label = Text("moves", "green") if secret.name else Text("stays", "yellow")
        paragraph(console, Text.assemble(plain(server, "bold"), plain(f", {secret.where}{fate}")), label, _INDENT)


def _on_secrets(report: SecretsReport) -> list[str]:
    notes = []
    if report.kept_in not in (None, "keychain"):
        notes.append(f"No keychain was found, so the values go to {report.kept_in}: a private file, not encrypted.")
    for path in report.removed_backups:
        notes.append(f"The backup {path} holds a secret, so it is removed. An undo brings it back.")
    for path in report.edited_configs:
        notes.append(f"{path} has the same secrets, and gets references in their place.")
    return notes + [f"{copy.file} still holds a secret. {copy.advice}" for copy in report.still_in]


def _name_of(server: PlannedServer) -> str:
    return f"{server.name} ({Path(server.project).name})" if server.project else server.name


def _change(before: Cost, after: Cost) -> str:
    difference = after.tokens - before.tokens
    if not difference:
        return "no change"
    return f"{counted(abs(difference), 'token')} {'more' if difference > 0 else 'fewer'}"


def _on_costs(report: PlanReport) -> list[str]:
    notes = []
    if report.entry and report.memory_after.tokens > report.memory_before.tokens:
        notes.append(f"Memory costs {report.memory_after.tokens:,} tokens in each request. --no-memory leaves it out.")
    if report.with_meta and report.with_meta.tokens < report.after.tokens:
        notes.append(f"--meta would save {report.after.tokens - report.with_meta.tokens:,} tokens in each request.")
    return notes


def _outcome_of(report: UndoReport, dry_run: bool) -> str:
    if report.problem:
        return report.problem
    if not report.adopted:
        return f"Nothing to undo in {report.file}."
    if dry_run:
        return f"{report.file} would get its servers back."
    state = "is as it was before" if report.same_bytes else "has its servers back, and keeps all else"
    return f"{report.file} {state}. Restart {CLIENTS[report.client].title}."


def _labelled(console: Console, label: str, text: str) -> None:
    paragraph(console, at_home(text), Text(label, "bold yellow" if label == "Note" else "bold"), _INDENT)
