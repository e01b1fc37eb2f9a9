"""The tables of `ariel status`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from shlex import quote

from rich.console import Group, RenderableType
from rich.text import Text

from mcp_server.cli.output import terminal
from mcp_server.cli.output.table import Column, ReportTable
from mcp_server.cli.output.terminal import plain
from mcp_server.gateway.caller import DEFAULT_OWNER
from mcp_server.reports.status import (
    ClientRow,
    InstanceRow,
    PrivateRow,
    ProcessRow,
    StatusReport,
    WrappedRow,
    none_runs,
)
from mcp_server.sharing import control
from mcp_server.sharing.address import Address
from mcp_server.wording import duration, mebibytes, short_path, some_of

_WIDE = 120
_STATES = {
    "up": ("up", "green"),
    "starting": ("starting", "yellow"),
    "down": ("down", "bold red"),
    "needs_sign_in": ("sign in", "bold yellow"),
}
_NUMBERS = tuple(Column(title, right=True) for title in ("PID", "Memory", "Calls", "Idle"))


def status_view(report: StatusReport, address: Address) -> Group:
    parts: list[RenderableType] = []
    if report.wrapped:
        changes = dict.fromkeys(_changed(row) for row in report.wrapped if row.changed)
        parts += [*(plain(note, "yellow") for note in changes), _wrapped(report.wrapped)]
        parts += [*_sandboxes(report.wrapped), Text()]
    for gateway in report.private:
        parts += _private(gateway)
    parts += [plain(control.advice(row.pid, row.problem), "red") for row in report.unresponsive]
    if report.processes:
        parts += _parts(report)
    elif not parts:
        advice = "A client starts one with `ariel serve --shared`, or with `shared = true` under [mcp]."
        parts += [plain(none_runs(address, report.other_configs)), Text(advice, "dim")]
    if report.secrets.summary:
        parts.append(plain(f"Secrets: {report.secrets.summary}", "red" if report.secrets.problem else "dim"))
    return Group(*parts)


def _wrapped(rows: list[WrappedRow]) -> ReportTable:
    wide = terminal.console().width >= _WIDE
    table = ReportTable(Column("Server", widest=20), Column("Client", widest=16), *_NUMBERS, tail="Folder")
    table.heading("Wrapped", f"{len(rows):,} running, {_total(rows)}")
    for row in rows:
        where = _folder(row.cwd, wide) + (", shared" if row.shared else "")
        if row.sandbox:
            where += ", sandboxed"
        table.row(row.server, row.client or "(unnamed)", *_numbers(row), tail=plain(where, "dim"))
    return table


def _private(gateway: PrivateRow) -> list[RenderableType]:
    client = "HTTP" if gateway.transport == "http" else gateway.client or "(unnamed)"
    facts = plain(f"  process {gateway.pid}, for {client} in {short_path(gateway.cwd)}")
    table = _servers(gateway.servers, terminal.console().width >= _WIDE)
    heading = [Text.assemble(("ariel serve", "bold"), facts)]
    if gateway.url:
        heading.append(plain(f"URL    {gateway.url}\nConfig {short_path(gateway.config)}", "dim"))
    if gateway.rejection:
        heading.append(plain(f"Its last reload was rejected, so the earlier config holds. {gateway.rejection}", "red"))
    return [
        *heading,
        *_notes(gateway.servers),
        table,
        *_sandboxes(gateway.servers),
        Text(),
    ]


def _sandboxes(rows: Sequence[InstanceRow | WrappedRow]) -> list[Text]:
    lines = dict.fromkeys(f"Sandbox of {row.server}: {row.sandbox}" for row in rows if row.sandbox)
    return [plain(line, "dim") for line in lines]


def _changed(row: InstanceRow | WrappedRow) -> str:
    name = quote(row.server)
    return f"{name} has changed {some_of(row.changed, 3)}: run `ariel approve {name}`."


def _parts(report: StatusReport) -> Iterator[RenderableType]:
    yield from map(_process_line, report.processes)
    yield plain(f"Config {short_path(report.config)}\nLog    {short_path(report.log)}", "dim")
    yield from _notes(report.servers)
    wide = terminal.console().width >= _WIDE
    yield Text()
    yield _servers(report.servers, wide)
    yield from _sandboxes(report.servers)
    yield Text()
    yield _clients(report.clients, wide)
    for path in report.other_configs:
        yield plain(f"Another runs for --config {quote(path)}", "dim")
    yield Text()


def _process_line(process: ProcessRow) -> Text:
    facts = [f"process {process.pid}", f"up {duration(process.uptime_seconds)}", mebibytes(process.memory_bytes)]
    if process.exits_in_seconds is not None:
        facts.append(f"exits in {duration(process.exits_in_seconds)}")
    return Text.assemble((f"Ariel {process.version}", "bold"), "  ", ", ".join(facts))


def _notes(rows: list[InstanceRow]) -> list[Text]:
    """What needs doing, in full, and once however many instances it concerns."""
    styles: dict[str, str] = {}
    for row in rows:
        name = quote(row.server)
        if row.sign_in == "needed":
            styles[f"{name} needs a sign-in: run `ariel login {name}`."] = "yellow"
        elif row.problem:
            styles[" ".join(row.problem.split())] = "red"
        if row.changed:
            styles[_changed(row)] = "yellow"
        if row.per_owner:
            styles[f"{name} is per owner: `ariel doctor --user-id NAME` checks it for one."] = "dim"
    return [plain(note, style) for note, style in styles.items()]


def _servers(rows: list[InstanceRow], wide: bool) -> RenderableType:
    if not rows:
        return Text("No servers.", "dim")
    columns = (Column("Server", widest=20), Column("State"), *_NUMBERS, Column("Clients", right=True))
    table = ReportTable(*columns, tail="Note")
    running = sum(row.state == "up" for row in rows)
    table.heading("Servers", f"{running:,} of {len(rows):,} up, {_total(rows)}")
    instances = Counter(row.server for row in rows)
    for row in sorted(rows, key=lambda row: row.server):
        state = Text(*_STATES.get(row.state, (row.state, "dim")))
        remarks = []
        if row.share in ("all", "owner") and not row.per_owner:
            remarks.append("shared")
        if row.sandbox:
            remarks.append("sandboxed")
        if row.per_owner and not row.owner:
            remarks.append("per owner")
        if row.owner not in (None, DEFAULT_OWNER):
            remarks.append(row.owner)
        if row.sign_in in ("signed in", "not signed in"):
            remarks.append(row.sign_in)
        if row.cwd and instances[row.server] > 1:
            remarks.append(_folder(row.cwd, wide))
        table.row(row.server, state, *_numbers(row), row.clients, tail=plain(", ".join(remarks), "dim"))
    return table


def _clients(rows: list[ClientRow], wide: bool) -> RenderableType:
    if not rows:
        return Text("No clients.", "dim")
    columns = (Column("Client", widest=16), Column("Surface", widest=14), Column("Tools", right=True), *_NUMBERS)
    table = ReportTable(*columns, tail="Folder")
    table.heading("Clients", f"{len(rows):,} connected, {_total(rows)}")
    for row in rows:
        where = _folder(row.cwd, wide)
        if row.owner:
            where += f", as {row.owner}"
        table.row(row.name or "(unnamed)", row.surface, row.tools, *_numbers(row), tail=plain(where, "dim"))
    return table


def _numbers(row: ClientRow | InstanceRow | WrappedRow) -> tuple[str, str, int, Text]:
    idle = Text(duration(row.idle_seconds))
    if row.active_calls:
        idle = Text(f"{row.active_calls:,} busy", "cyan")
    return str(row.pid or "-"), mebibytes(row.memory_bytes), row.calls, idle


def _total(rows: Sequence[ClientRow | InstanceRow | WrappedRow]) -> str:
    return mebibytes(sum(row.memory_bytes or 0 for row in rows))


def _folder(path: str, wide: bool) -> str:
    """On a narrow screen, only the part that tells projects apart."""
    if wide:
        return short_path(path)
    return Path(path).name or path
