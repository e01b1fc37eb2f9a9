"""The plan of an adoption: which servers move, which stay and why, and Ariel's entry. Making it changes no config."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from mcp_server.cli.adoption import importing, own_entry, trial
from mcp_server.cli.adoption.client_file import ClientFile, as_settings, layered, settings_of
from mcp_server.cli.adoption.importing import Placement, Status
from mcp_server.cli.adoption.record import Records
from mcp_server.cli.analysis import costs
from mcp_server.cli.config_edit.ariel_toml import ArielToml, config_path
from mcp_server.cli.config_edit.merge import value_at
from mcp_server.cli.flags import Flags
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.clients.records import CLIENTS
from mcp_server.config import Config, load_config
from mcp_server.config.client_entry import APPROVALS
from mcp_server.config.client_rules import ClientRules
from mcp_server.config.client_server import listed
from mcp_server.config.environment import Environment
from mcp_server.config.variables import variables_of
from mcp_server.gateway import Gateway
from mcp_server.gateway.tokens import listing_tokens
from mcp_server.messages import Json, object_in
from mcp_server.settings import ENV_PREFIX
from tiers import PRIMITIVES

RESULT_TOKENS = 5000
_MINOR_KEYS = ("timeout", "startup_timeout", "description")
_CLIENT_TIMEOUT_KEYS = ("timeout", "tool_timeout_sec")
_USUAL_CLIENT_TIMEOUT = 60


@dataclass
class Row:
    placement: Placement
    reason: str | None = None
    """Why it stays in the client. None if it moves."""
    tools: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_off(self) -> bool:
        return self.placement.entry.get("enabled") is False


@dataclass
class Plan:
    client: Client
    source: ClientFile
    target: ArielToml
    config: Config
    """What Ariel's entry will serve."""
    rows: list[Row]
    entry: Json
    before: Json
    after: Json
    notes: list[str]

    @property
    def moving(self) -> list[Row]:
        return [row for row in self.rows if row.reason is None]


def entry_config(source: ClientFile, flags: Flags, shared: bool | None) -> Config:
    """Flags beat this shell, then Ariel's earlier entry, then ariel.toml, then what an adoption turns on."""
    earlier = source.ariel if source.ariel and source.ariel.name == ENTRY_NAME else None
    environment = Environment(layered(settings_of(earlier) if earlier else {}, os.environ))
    path = config_path(flags.config, environment)
    given = as_settings(flags) | {"shared": shared, "config": str(path) if path.exists() else os.devnull}
    defaults = {"meta": "1", "result_tokens": RESULT_TOKENS, "shared": True}
    if find_spec("pydantic_monty"):
        defaults["scripts"] = "read"
    already = load_config(given, environment).sources
    config = load_config(given | {name: value for name, value in defaults.items() if name not in already}, environment)
    return replace(config, path=path)


def make_plan(client: Client, source: ClientFile, config: Config, trial_dir: Path) -> Plan:
    """Starts the servers. What Ariel learns of them goes to the data folder `trial_dir`."""
    rules, target = source.apply_rules(), ArielToml(config.expected_path)
    servers = [server for server in source.servers if server.name != ENTRY_NAME and not server.built_in]
    rows = [_row(client, placement) for placement in importing.placements(servers, source.path, target, scoped=True)]
    if rules.verdicts_on_ariel() & {"deny", "off"} or (source.ariel and source.ariel.entry.get("enabled") is False):
        for row in rows:
            row.reason = row.reason or f"Ariel is switched off or denied in {client.title}"
    here = Environment(config.environment.variables, source.project)
    tried = trial.with_settings(replace(config, environment=here), data_dir=trial_dir)
    _start(tried, [row for row in rows if row.reason is None and not row.is_off])

    gateway = _gateway(tried, rows)
    if _keep_unserved(gateway, rows):
        gateway = _gateway(tried, rows)
    notes = list(_notes(client, source, rules))
    if removals := _twins_of_staying(gateway, rows, notes):
        setting = config.surface_setting
        selection = {setting: ",".join([gateway.config.exposure.selection or PRIMITIVES, *removals])}
        config = replace(trial.with_settings(config, **selection), sources={**config.sources, setting: "adopt"})
        gateway = _gateway(trial.with_settings(tried, **selection), rows)
    config = trial.with_servers(config, gateway.config.file.servers)

    moving = [row for row in rows if row.reason is None]
    others = (
        trial.upstreams_of(gateway).keys() - {row.placement.key for row in moving} - set(trial.hidden_servers(gateway))
    )
    if others and not source.ariel:
        notes.append(f"It will also get the servers that ariel.toml already has: {', '.join(sorted(others))}.")
    notes += _kept_by_other_clients(source, config, moving)
    if any("command" in row.placement.entry for row in moving):
        notes.append("A server gets only basic variables and those that its entry names.")
    entry = own_entry.entry_for(client, config) | _longest_timeout(source, moving)
    if variables := ", ".join(own_entry.needed_variables(client, config)):
        notes.append(f"{client.title} must have {variables} in its environment.")
    overview = costs.overview(gateway)
    after = {"tools": overview["listed"], "tokens": overview["tokens"]}
    return Plan(client, source, target, config, rows, entry, _cost_before(source, tried, gateway, moving), after, notes)


def _row(client: Client, placement: Placement) -> Row:
    row = Row(placement, "; ".join(_obstacles(client, placement)) or None, notes=list(placement.server.notes))
    if row.reason is None:
        row.notes += [f"it keeps the `{key}` that it has in ariel.toml" for key in placement.differing]
        inputs = importing.inputs_of(placement.entry).items()
        row.notes += [f"it now takes {reference} from the variable {name}" for reference, name in inputs]
    return row


def _obstacles(client: Client, placement: Placement) -> Iterator[str]:
    entry = placement.entry
    if placement.status is Status.SKIPPED:
        yield placement.detail
        return
    yield from placement.server.obstacles
    if differing := [key for key in placement.differing if key not in _MINOR_KEYS]:
        yield f"ariel.toml has a server of this name with another {', '.join(differing)}"
    for reference, name in importing.inputs_of(entry).items():
        if name not in os.environ:
            yield f"only the client has {reference}. To move it, set {name}"
    passed_on = variables_of({"pass_env": entry.get("pass_env")}) if client.dialect.keyring else []
    if missing := [name for name in passed_on if name not in os.environ]:
        yield f"only the client has {', '.join(missing)}"
    if entry.get("confirm") and not client.elicits:
        yield f"a rule asks before its calls, and Ariel may be unable to ask through {client.title}"
    if "*" in listed(entry, "exclude_tools"):
        yield "a rule denies all of its tools"


def _start(config: Config, rows: list[Row]) -> None:
    trials = trial.try_servers(config, {row.placement.key: row.placement.entry for row in rows})
    for row in rows:
        found = trials.get(row.placement.key)
        row.reason = found.report.problem if found else "it would start Ariel again"
        if found and found.report.needs_sign_in:
            row.reason = (
                "only the client is signed in to it. Run `ariel import --scoped` and `ariel login`, then adopt again"
            )
        row.tools = found.tools if found and not row.reason else []


def _gateway(config: Config, rows: list[Row]) -> Gateway:
    added = {
        row.placement.key: row.placement.entry
        for row in rows
        if row.reason is None and row.placement.status is Status.ADDED
    }
    return trial.started(trial.with_servers(config, config.file.servers | added), only_unknown=True)[0]


def _keep_unserved(gateway: Gateway, rows: list[Row]) -> bool:
    """A server that Ariel's entry would not serve whole stays. Returns whether there is one."""
    surface = f"{gateway.config.surface_setting}={costs.current_surface(gateway).selection.label}"
    reasons = {notice.server: str(notice) for notice in gateway.inventory.source_warnings if notice.fault}
    reasons |= dict.fromkeys(trial.hidden_servers(gateway), f"Ariel's surface ({surface}) would hide it")
    for key in gateway.config.file.servers:
        if object_in(gateway.config.file.servers, key).get("enabled") is False:
            reasons[key] = "it is switched off in ariel.toml"
    unserved = [row for row in rows if row.reason is None and not row.is_off and row.placement.key in reasons]
    for row in unserved:
        row.reason = reasons[row.placement.key]
    served = trial.upstreams_of(gateway)
    for row in (row for row in rows if row.reason is None and row.placement.key in served):
        if (tier := served[row.placement.key].tier_name) != row.placement.server.name.lower():
            row.notes.append(f"it is served as '{tier}'")
    return bool(unserved)


def _twins_of_staying(gateway: Gateway, rows: list[Row], notes: list[str]) -> list[str]:
    """Removals for the selection: a server that stays must not be reached through Ariel, past the client's rules."""
    moving = {row.placement.key for row in rows if row.reason is None}
    staying = {row.placement.server.name for row in rows if row.reason}
    hidden, removals = trial.hidden_servers(gateway), []
    for key, server in trial.upstreams_of(gateway).items():
        if (server.entry.tier or key) in staying and key not in moving and key not in hidden and server.tools:
            globs = [f"{server.prefix}*"] if server.prefix else [tool.card.name for tool in server.tools]
            removals += [f"-tool:{glob}" for glob in globs]
            notes.append(f"The '{key}' of ariel.toml is hidden from this client, which keeps its own.")
    return removals


def _kept_by_other_clients(source: ClientFile, config: Config, moving: list[Row]) -> Iterator[str]:
    """Clients that were adopted earlier get these servers too, past any rule for their own of the same name."""
    names = {row.placement.server.name for row in moving if not row.is_off}
    for record in Records(config.settings.data_dir).into(config.expected_path):
        if record.file != source.path.resolve() and record.file.exists() and record.client in CLIENTS:
            other = CLIENTS[record.client]
            if both := sorted(names & {server.name for server in ClientFile(record.file, other).servers}):
                yield (
                    f"{other.title} keeps its own {', '.join(both)} in {record.file}, and would get Ariel's as well. "
                    "Adopt that file again to hide Ariel's from it."
                )


def _longest_timeout(source: ClientFile, moving: list[Row]) -> Json:
    """The client must wait for Ariel as long as it waited for the slowest server. Its own key has its own unit."""
    servers = [row.placement.server for row in moving] + ([source.ariel] if source.ariel else [])
    timed = [server for server in servers if isinstance(server.entry.get("timeout"), float)]
    slowest = max(timed, key=lambda server: server.entry["timeout"], default=None)
    if slowest is None or slowest.entry["timeout"] <= _USUAL_CLIENT_TIMEOUT:
        return {}
    given = value_at(source.document, slowest.place)
    return {key: given[key] for key in _CLIENT_TIMEOUT_KEYS if key in given}


def _cost_before(source: ClientFile, config: Config, gateway: Gateway, moving: list[Row]) -> Json:
    """Of the servers that move and are in use in this folder, and of Ariel's entry if there is one already."""
    served = trial.upstreams_of(gateway)
    listing = [tool for row in moving if row.placement.key in served for tool in row.tools]
    if source.ariel and source.ariel.name == ENTRY_NAME:
        variables = {name: value for name, value in os.environ.items() if not name.startswith(ENV_PREFIX)}
        environment = Environment(variables | settings_of(source.ariel), config.environment.cwd)
        flags = {"data_dir": config.settings.data_dir, "config": config.settings.config}
        earlier = trial.started(load_config(flags, environment), only_unknown=True)[0]
        listing += earlier.listing(costs.current_surface(earlier))
    return {"tools": len(listing), "tokens": listing_tokens(listing) if listing else 0}


def _notes(client: Client, source: ClientFile, rules: ClientRules) -> Iterator[str]:
    own = value_at(source.document, source.ariel.place) if source.ariel else {}
    if any(own.get(key) for key in APPROVALS) or "allow" in rules.verdicts_on_ariel():
        yield f"{client.title} is set to call Ariel without asking. That will hold for the servers that move."
    if source.project:
        yield "Others who use this project's file will need Ariel, and these servers in their own ariel.toml."
    for path in rules.managed:
        yield f"Ariel does not read the administrator's rules in {path}. One that names a moved server will not hold."
