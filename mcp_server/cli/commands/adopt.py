"""`ariel adopt`."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from mcp_server.adoption import apply, own_entry
from mcp_server.adoption.plan import Plan, Wishes
from mcp_server.adoption.report import found_clients, plan_report
from mcp_server.adoption.secrets.report import note_place
from mcp_server.adoption.undo import undo as undo_file
from mcp_server.adoption.undo import undo_all
from mcp_server.cli.flags import ALL_BUT_HTTP, FILES, AsJson, Repeated, Switch, refuse_others, takes
from mcp_server.cli.output import terminal
from mcp_server.cli.output.adoption import show_clients, show_outcome, show_plan, show_undone
from mcp_server.clients.model import Client
from mcp_server.clients.records import CLIENTS, ClientName
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags

_WITHOUT_MEMORY = (*FILES, "memory", "meta", "detail", "result_tokens", "scripts", "read_only", "record")


@takes(*ALL_BUT_HTTP)
def command(
    client: ClientName | None = None,
    /,
    *,
    project: Switch = False,
    file: Path | None = None,
    share: Repeated = None,
    only: Repeated = None,
    secrets: Switch = False,
    hooks: Switch = False,
    dry_run: Switch = False,
    yes: Annotated[Switch, Parameter(alias="-y")] = False,
    undo: Switch = False,
    all: Switch = False,
    json: AsJson = False,
    flags: Flags,
) -> None:
    """Put `ariel wrap` before each of a client's local servers, and add memory. It shows the plan, and asks.

    Every name stays, so the client's own rules go on working. With --meta, each server's tools become two dispatchers,
    and remote servers are wrapped too. --expose, --profile, --user-id and --shared are for the memory entry.

    Example: ariel adopt claude-code

    Parameters
    ----------
    client
        The client. Without it, list those that are found on this machine.
    project
        Use the client's file in this folder, or allow a change to a --file that git tracks.
    file
        Use this file.
    share
        A comma list of servers that hold no state. Your sessions then share one process of each.
    only
        A comma list of servers. The others are left as they are.
    secrets
        Move the secrets that entries spell out to the store of `ariel secret`.
    hooks
        Also install the hooks that bring memories into each session.
    dry_run
        Show the plan, and write nothing.
    yes
        Do not ask.
    undo
        Unwrap the servers, put their secrets back, and remove Ariel's entry and hooks. Other changes are kept.
    all
        With --undo: in every client's files. Run it before you uninstall Ariel.
    """
    own = {"project": project, "file": file, "share": share, "hooks": hooks, "dry_run": dry_run, "all": all}
    own |= {"only": only, "secrets": secrets}
    given = {**flags, **{name: True for name, value in own.items() if value}}
    if undo and all and client is None:
        refuse_others(given, (*FILES, "all", "dry_run"), "ariel adopt --undo --all")
        _undo_all(flags, dry_run, json)
    elif all:
        raise ConfigError("--all goes with --undo, and with no client.")
    elif client is None:
        if undo or file or hooks or yes:
            raise ConfigError(f"Name the client: {', '.join(CLIENTS)}.")
        refuse_others(given, (), "ariel adopt")
        _list_clients(json)
    elif undo:
        refuse_others(given, (*FILES, "project", "file", "hooks", "dry_run"), "ariel adopt --undo")
        _undo(CLIENTS[client], own_entry.client_file(CLIENTS[client], project, file), flags, dry_run, json)
    else:
        if flags.get("memory") is False:
            refuse_others(flags, _WITHOUT_MEMORY, "ariel adopt --no-memory")
        if only and not _names_in(only):
            raise ConfigError("--only needs a server's name.")
        wishes = Wishes(flags, project, hooks, _names_in(share), yes and not dry_run, secrets, _names_in(only))
        _adopt(CLIENTS[client], file, wishes, dry_run, json)


def _names_in(lists: list[str] | None) -> list[str]:
    return [name.strip() for item in lists or () for name in item.split(",") if name.strip()]


def _adopt(client: Client, file: Path | None, wishes: Wishes, dry_run: bool, json: bool) -> None:
    path = own_entry.client_file(client, wishes.project, file)
    with terminal.progress("Starting servers") as progress:
        plan = Plan(client, path, wishes, progress)
    report = plan_report(plan)
    if not json:
        show_plan(terminal.console(), report)
    is_due = report.changes and not dry_run
    if is_due and (wishes.agreed or terminal.agrees("\nGo ahead?")):
        apply.adopt(plan)
        report.written = True
        note_place(plan, report.secrets)
    which = []
    if file:
        which = ["--file", str(path)]
    elif wishes.project:
        which = ["--project"]
    report.undo = shlex.join(["ariel", "adopt", client.name, *which, "--undo"])
    report.secrets.command = shlex.join(["ariel", "adopt", client.name, *which, "--secrets"])
    if json:
        terminal.print_json(asdict(report))
    else:
        show_outcome(terminal.console(), report, dry_run)
    if is_due and not report.written:
        sys.exit(1)


def _undo(client: Client, path: Path, flags: Flags, dry_run: bool, json: bool) -> None:
    report = undo_file(client, path, flags, dry_run=dry_run)
    if json:
        terminal.print_json(asdict(report))
    else:
        show_undone(terminal.console(), [report], dry_run)


def _undo_all(flags: Flags, dry_run: bool, json: bool) -> None:
    reports = undo_all(flags, dry_run=dry_run)
    if json:
        terminal.print_json({"files": [asdict(report) for report in reports]})
    else:
        show_undone(terminal.console(), reports, dry_run)
    if any(report.problem for report in reports):
        sys.exit(1)


def _list_clients(json: bool) -> None:
    clients = found_clients()
    if json:
        terminal.print_json({"clients": [asdict(client) for client in clients]})
    else:
        show_clients(terminal.console(), clients)
