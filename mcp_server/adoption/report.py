"""An adoption's plan as a person or a program reads it, and the clients that are on this machine."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mcp_server.adoption import apply, memory_entry, own_entry, own_hooks
from mcp_server.adoption.client_file import ClientFile, usual_files
from mcp_server.adoption.plan import Plan, Row
from mcp_server.adoption.request_cost import Cost
from mcp_server.adoption.secrets.recording import planned_recording
from mcp_server.adoption.secrets.report import SecretsReport, secrets_report
from mcp_server.adoption.wrapped_entry import ClientEntry
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.errors import ConfigError
from mcp_server.messages import Json
from mcp_server.settings import variable_for
from mcp_server.wrap.line import WrapLine, is_on

_OWN_SAVINGS = {
    "names": "sends only the names of tools, and loads a schema when it is needed",
    "nothing": "sends no tools, and lets the model's script look them up",
}


@dataclass(frozen=True)
class PlannedServer:
    """One server in a plan. Its status is `wrapped`, or it `stays` as it is, for a reason."""

    name: str
    status: str
    reason: str | None
    project: str | None
    flags: list[str]
    before: Cost | None
    after: Cost | None
    """None where it was not measured."""
    notes: list[str]


@dataclass
class PlanReport:
    """What an adoption does. A cost is what the servers add to each request of this client."""

    client: str
    file: str
    hooks_file: str | None
    servers: list[PlannedServer]
    entry: Json | None
    """The one for memory, if it is written."""
    memory_before: Cost
    memory_after: Cost
    before: Cost
    after: Cost
    with_meta: Cost | None
    """What `after` would be with --meta, for a client that sends every schema."""
    secrets: SecretsReport
    notes: list[str]
    changes: bool
    written: bool = False
    undo: str = ""


@dataclass(frozen=True)
class FoundClient:
    """A client's file on this machine."""

    client: str
    file: str
    project: bool
    servers: int = 0
    wrapped: int = 0
    ariel: bool = False
    problem: str | None = None


def plan_report(plan: Plan) -> PlanReport:
    client, conversion = plan.client, plan.conversion
    earlier = conversion.config if conversion else memory_entry.config_of(plan.source.ariel)
    memory_before, served = Cost(), list[str]()
    if earlier:
        memory_before, _ = memory_entry.memory_cost(client, earlier, may_start=plan.is_trusted)
    memory_after, entry = memory_before, None
    if conversion and not conversion.keeps_earlier_entry:
        memory_after = Cost()
    if plan.writes_memory_entry:
        memory_after, served = memory_entry.memory_cost(client, plan.config, may_start=plan.is_trusted)
        entry = own_entry.entry_for(client, plan.config, portable=plan.wrapping.portable)
    servers = [_planned(row, plan) for row in plan.rows]
    with_meta = None
    if client.habits.sends == "schemas" and not plan.wrapping.meta:
        with_meta = _total([row.with_meta for row in plan.rows], memory_after)
    changes_files, text = apply.preview(plan)
    recording = planned_recording(plan)
    return PlanReport(
        client=client.name,
        file=str(plan.path),
        hooks_file=str(apply.hooks_file(plan)) if plan.hooks else None,
        servers=servers,
        entry=entry and own_entry.without_secrets(client, entry),
        memory_before=memory_before,
        memory_after=memory_after,
        before=_total([server.before for server in servers], memory_before),
        after=_total([row.after for row in plan.rows], memory_after),
        with_meta=with_meta,
        secrets=secrets_report(plan, recording, text),
        notes=[*_on_savings(plan), *_on_conversion(plan, served), *_on_memory(plan, served), *_on_files(plan)],
        changes=changes_files or bool(recording.copies or recording.leftovers),
    )


def found_clients() -> list[FoundClient]:
    return [_found(client, path) for client, path in usual_files()]


def _found(client: Client, path: Path) -> FoundClient:
    is_projects = path != client.user_file.path()
    try:
        source = ClientFile(path, client)
    except ConfigError as error:
        return FoundClient(client.name, str(path), is_projects, problem=str(error))
    servers = [server for server in source.servers if not server.built_in and not server.is_ariel]
    wrapped = sum(ClientEntry(source.document, server.place, client.dialect).is_wrapped for server in servers)
    return FoundClient(client.name, str(path), is_projects, len(servers), wrapped, source.ariel is not None)


def _total(costs: list[Cost | None], memory: Cost) -> Cost:
    return sum((cost for cost in costs if cost), memory)


def _planned(row: Row, plan: Plan) -> PlannedServer:
    server, before = row.server, row.before
    moved = plan.conversion.moved.record.servers if plan.conversion else []
    if before and any(each.place == server.place for each in moved):
        before = Cost(before.tools, 0)  # its tokens are among the merged entry's
    # A header or a URL that someone wrote by hand may hold a secret.
    shown = {name: value for name, value in row.options.items() if name not in ("url", "header", "defaults")}
    flags = [] if row.reason else WrapLine("", shown, []).head()[2:]
    status = "stays" if row.reason else "wrapped"
    project = str(server.project) if server.project else None
    return PlannedServer(server.name, status, row.reason, project, flags, before, row.after, row.notes)


def _on_savings(plan: Plan) -> Iterator[str]:
    client = plan.client
    if client.habits.sends in _OWN_SAVINGS:
        habit = _OWN_SAVINGS[client.habits.sends]
        yield f"{client.title} {habit}. There --meta saves little, and makes tools harder to find."
    if any(is_on(row.options.get("meta")) for row in plan.rows if row.changes):
        yield "Approving a dispatcher approves all its members: for NAME_read those that read, and for NAME the rest."
    if any("client" in row.options for row in plan.rows if row.changes):
        yield f"A tool that a rule file mentions stays flat. Ariel cannot see {client.rules.unseen}."
    if any(row.server.name in plan.wishes.share for row in plan.rows if not row.reason):
        yield "Sessions will share the servers that --share names, with any state that those hold."


def _on_conversion(plan: Plan, served: list[str]) -> Iterator[str]:
    conversion = plan.conversion
    if conversion is None:
        return
    yield "This converts a merged adoption: the servers come back from ariel.toml, and their tools get their own names."
    yield f"A rule that you have written since for a server's tool under '{ENTRY_NAME}' needs that server's name again."
    lost = [name for name in conversion.moved.never_the_clients() if name not in served]
    if lost:
        entry = "an entry that runs `ariel wrap NAME`"
        yield f"{plan.client.title} no longer gets {', '.join(lost)} from ariel.toml. To keep one, give it {entry}."
    for row in conversion.undoing.rows:
        if row.detail:
            yield f"{row.name}: {row.detail}."
    elsewhere = [row.server.name for row in plan.rows if not row.server.is_for(Path.cwd())]
    if elsewhere and conversion.narrows_servers:
        advice = "If that hid some of their tools, add --exclude-tools to their entries"
        yield f"Other projects have {', '.join(elsewhere)}, which were not held against the merged surface. {advice}."
    if conversion.had_hooks and not plan.hooks:
        yield "Ariel's hooks are removed, since memory is off."


def _on_memory(plan: Plan, served: list[str]) -> Iterator[str]:
    if served and (plan.source.ariel is None or plan.conversion):
        yield f"With this surface, '{ENTRY_NAME}' also serves these of ariel.toml: {', '.join(served)}."
    if plan.writes_memory_entry:
        yield from own_entry.notes_on_allow_list(plan.client, plan.source.document)
    if plan.is_name_taken and plan.config.settings.memory:
        yield f"No memory is added, since another server is named '{ENTRY_NAME}'. Rename it, and adopt again."
    if plan.source.ariel and plan.wishes.flags.get("memory") is False:
        yield f"The entry '{plan.source.ariel.name}' stays. --no-memory adds none, and removes none."


def _on_files(plan: Plan) -> Iterator[str]:
    client, config = plan.client, plan.config
    if plan.wrapping.portable:
        yield "Everyone who uses this file will need `ariel` on their PATH. It gets no path of this machine."
        usual = {"data_dir": config.environment.default_data_dir, "config": config.environment.default_config_path}
        for name, default in usual.items():
            place = getattr(config.settings, name)
            if name in config.sources and place != default:
                yield f"So it does not name {place}. To use that, set {variable_for(name)} for {client.title}."
    if plan.hooks:
        yield "The hooks store what you ask to remember and each session's last reply, unencrypted. They log no prompt."
    if plan.wishes.flags.get("record"):
        yield "Each call's arguments and result will be recorded. `ariel log clear` removes them."
    if plan.hooks and own_hooks.hooks_of(client).remark:
        yield own_hooks.hooks_of(client).remark
