"""The plan of an adoption: which servers are wrapped, which stay and why, and what a request costs."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcp_server.adoption import finding, memory_entry, own_entry, own_hooks, trial
from mcp_server.adoption.client_file import ClientFile, settings_of
from mcp_server.adoption.consent import is_accounts_file
from mcp_server.adoption.conversion import Conversion
from mcp_server.adoption.editing import merge
from mcp_server.adoption.editing.ariel_toml import config_path, editing
from mcp_server.adoption.editing.safe_write import EditError, KeptFile, is_tracked, may_be_committed
from mcp_server.adoption.record import MergedRecord
from mcp_server.adoption.request_cost import Cost, request_cost
from mcp_server.adoption.secrets.moving import Moving
from mcp_server.adoption.secrets.spots import Spot, spots_in
from mcp_server.adoption.secrets.stores import refusing
from mcp_server.adoption.undo import Undoing
from mcp_server.adoption.wrap_options import Wrapping, check_savings, sets_python_variables
from mcp_server.adoption.wrapped_entry import ClientEntry, secrets_folder
from mcp_server.clients.model import ENTRY_NAME, Client
from mcp_server.config import Config
from mcp_server.config.client_files.mentions import RuleFiles
from mcp_server.config.client_files.rules import ClientRules
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.environment import Environment
from mcp_server.errors import ConfigError
from mcp_server.flags import Flags, flag_for
from mcp_server.messages import object_in
from mcp_server.wording import some_of
from mcp_server.wrap.line import WrapLine
from mcp_server.wrap.policies.tools import NO_MENTIONS, WrappedTools
from mcp_server.wrap.target import typed_options
from slots.common.progress import Progress, unwatched
from tiers import nearest

_MOST_NAMES = 6
_LEFT_OUT = "--only leaves it out"


@dataclass(frozen=True)
class Wishes:
    """What the person asked of `ariel adopt`."""

    flags: Flags
    project: bool = False
    hooks: bool = False
    share: Sequence[str] = ()
    agreed: bool = False
    """They have said yes already, so a project's commands may run."""
    secrets: bool = False
    only: Sequence[str] = ()


@dataclass
class Row:
    """One server of the client's file."""

    server: ClientServer
    entry: ClientEntry
    obstacle: str
    """What its entry asks of the client that Ariel cannot do, such as a sandbox."""
    restrictions: dict[str, Any]
    """The options that a merged adoption hands on."""
    reason: str | None = None
    """Why it stays as it is."""
    options: dict[str, Any] = field(default_factory=dict)
    changes: merge.Changes = field(default_factory=dict)
    secret_changes: list[merge.Changes] = field(default_factory=list)
    """They follow `changes`, in this order."""
    notes: list[str] = field(default_factory=list)
    tried: trial.Trial | None = None
    before: Cost | None = None
    after: Cost | None = None
    with_meta: Cost | None = None
    """These three are None for a server that was not started, or did not start."""

    @property
    def is_remote(self) -> bool:
        return not self.entry.words

    @property
    def is_in_use(self) -> bool:
        return self.server.entry.get("enabled") is not False and self.server.is_for(Path.cwd())


class Plan:
    """Making one starts the account's servers, to measure them. Raises ConfigError."""

    def __init__(self, client: Client, path: Path, wishes: Wishes, progress: Progress = unwatched) -> None:
        self.client, self.path, self.wishes = client, path, wishes
        _check(client, path, wishes)
        self.is_trusted = wishes.agreed or is_accounts_file(client, path)
        """Whether the file's commands may run."""
        self.records = finding.records_for(client, path, wishes.flags)
        self.conversion: Conversion | None = None
        if isinstance(self.records.of(path), MergedRecord):
            self.conversion = Conversion(client, path, Undoing(client, path, self.records), may_start=self.is_trusted)
        self.source, self._text = self._read()
        self.config = self._memory_config()
        had_hooks = self.conversion is not None and self.conversion.had_hooks
        self.hooks = wishes.hooks or (had_hooks and self.config.settings.memory)
        portable = wishes.project and may_be_committed(path)
        accounts_file = client.user_file.path() if self.source.project else path
        self.wrapping = Wrapping(client, accounts_file, wishes.flags, self.config, portable)

        self.rows = [self._row(server) for server in self.source.servers if not server.built_in and not server.is_ariel]
        rules = self.source.apply_rules()
        self.moving = Moving(client, path, self.config.settings.data_dir)
        self._is_teams = portable or (wishes.project and is_tracked(path))
        self._check_shared_names()
        self._check_chosen_names()
        self._try_servers(progress)
        for row in self.rows:
            row.reason = self._why_it_stays(row, rules) or self._wrap(row)
            self._check_restrictions(row)
            self._measure(row)
        with refusing():
            self._plan_secrets(rules)

    @property
    def configs(self) -> list[Path]:
        """Each ariel.toml that may hold a secret of this file."""
        paths = [config_path({}), config_path(self.wishes.flags), self.config.path]
        if self.conversion:
            paths.append(self.conversion.moved.record.config)
        return list(dict.fromkeys(path.resolve() for path in paths if path and path.suffix == ".toml"))

    @property
    def is_name_taken(self) -> bool:
        """Another server has the name of Ariel's entry."""
        return any(row.server.name == ENTRY_NAME and row.server.only_in is None for row in self.rows)

    @property
    def writes_memory_entry(self) -> bool:
        """One that is there changes only as flags ask, or if Ariel has moved."""
        if not self.config.settings.memory or self.is_name_taken:
            return False
        if self.source.ariel is None or self.conversion:
            return True
        entry = self.source.ariel.entry
        if entry.get("args") == ["serve"] and own_entry.is_gone(entry["command"]):
            return True
        return any(name in self.wishes.flags for name in memory_entry.SETTINGS)

    def _read(self) -> tuple[ClientFile, str]:
        if self.conversion:
            return self.conversion.source, self.conversion.text
        with editing(self.path):
            return ClientFile(self.path, self.client), KeptFile(self.path).text

    def _memory_config(self) -> Config:
        flags, ariel, conversion = self.wishes.flags, self.source.ariel, self.conversion
        if conversion is None:
            return memory_entry.memory_config(settings_of(ariel) if ariel else {}, flags, is_new=ariel is None)
        is_new = not conversion.keeps_earlier_entry
        config = memory_entry.memory_config(conversion.memory_variables, flags, is_new=is_new)
        staying = {key: entry for key, entry in config.file.servers.items() if key not in conversion.moved.leaving}
        return trial.with_servers(config, staying)

    def _row(self, server: ClientServer) -> Row:
        entry = ClientEntry(self.source.document, server.place, self.client.dialect)
        restrictions = self.conversion.restrictions(server.place) if self.conversion else {}
        return Row(server, entry, "; ".join(server.obstacles), restrictions)

    def _check_shared_names(self) -> None:
        local = [row.server.name for row in self.rows if "url" not in trial.direct_entry(row.server)]
        for name in self.wishes.share:
            if name not in local:
                hint = nearest(name, local) or f" It has: {', '.join(local) or 'none'}."
                raise ConfigError(f"--share names '{name}', and {self.path} has no such local server.{hint}")

    def _check_chosen_names(self) -> None:
        names = [row.server.name for row in self.rows]
        for name in self.wishes.only:
            if name not in names:
                hint = nearest(name, names) or f" It has: {', '.join(names) or 'none'}."
                raise ConfigError(f"--only names '{name}', and {self.path} has no such server.{hint}")
        for name in self.wishes.share:
            if not self._is_chosen(name):
                raise ConfigError(f"--share names '{name}', and {_LEFT_OUT}.")

    def _is_chosen(self, name: str) -> bool:
        return not self.wishes.only or name in self.wishes.only

    def _try_servers(self, progress: Progress) -> None:
        """Of two servers with one name, the client runs the project's, which comes later."""
        rows = {row.server.name: row for row in self.rows if row.is_in_use}
        entries = {}
        for name, row in rows.items():
            if row.obstacle or _why_unreadable(row) or not self._is_chosen(name):
                continue
            if self.wishes.agreed or (self.is_trusted and not row.server.project):
                entries[name] = trial.direct_entry(row.server)
            else:
                row.notes.append("it may be a project's, so it is not started before you agree, and not measured")
        for name, tried in trial.try_servers(self.config, entries, progress, self.client).items():
            rows[name].tried = tried

    def _why_it_stays(self, row: Row, rules: ClientRules) -> str | None:
        server = row.server
        if not self._is_chosen(server.name):
            return _LEFT_OUT
        if row.entry.is_wrapped:
            return None
        fault = _why_unreadable(row)
        if fault:
            return fault
        if row.obstacle:
            return row.obstacle
        if row.is_remote and not (self.wrapping.meta or row.restrictions or self._has_secret_to_move(row)):
            return "it is remote"
        if server.name.startswith("-") or not server.name.strip():
            return "its name would be taken for a flag"
        if self.wrapping.portable and sets_python_variables(server.entry):
            return "its PYTHONPATH or PYTHONHOME would also apply to Ariel"
        if self.wrapping.portable and _replaces_path(server):
            return "it sets a PATH of its own, on which the client might not find `ariel`"
        rule_file = rules.known_by_command(server)
        if rule_file:
            return f"a rule in {rule_file} knows it by its {'URL' if row.is_remote else 'command'}"
        return _why_no_sign_in(row) if row.is_remote else None

    def _wrap(self, row: Row) -> str | None:
        """Give the row its changes. Returns why the file cannot take them, if it cannot."""
        entry, server = row.entry, row.server
        try:
            present = entry.wrap_line.options if entry.is_wrapped else row.restrictions
            row.options = self.wrapping.options(present, shared=server.name in self.wishes.share)
            is_elsewhere = "secret" in present and secrets_folder(entry.wrap_line) != self.config.settings.data_dir
            if is_elsewhere and "data_dir" in self.wishes.flags:
                row.notes.append("it keeps its data folder, which has its secrets")
            program = self.wrapping.program(entry, server.entry)
            if row.is_remote:
                row.changes = entry.wrapped_remote(program, row.options, server.entry.get("transport"))
            elif not entry.is_wrapped or (program, row.options) != (entry.program, present):
                row.changes = entry.wrapped(program, row.options)
            merge.merged(self._text, row.changes, self.client.dialect.syntax)
        except EditError as refusal:
            row.changes = {}
            return str(refusal)
        return None

    def _has_secret_to_move(self, row: Row) -> bool:
        """For a remote entry, which is wrapped for no other reason."""
        if not self.wishes.secrets or self._is_teams:
            return False
        spots = spots_in(row.entry.remote_parts, self.client.dialect.variables)
        return any(not self.moving.why_not_movable(spot) for spot in spots)

    def _plan_secrets(self, rules: ClientRules) -> None:
        rows = {row.server.place: row for row in self.rows}
        for server in self.source.servers:
            spots, row = spots_in(trial.direct_entry(server)), rows.get(server.place)
            if not self.wishes.secrets:
                self.moving.leave(server, spots, None)
                continue
            reason = self._why_secrets_stay(server, row, rules)
            if reason or row is None:
                self.moving.leave(server, spots, reason)
                continue
            text = merge.merged(self._text, row.changes, self.client.dialect.syntax)
            row.secret_changes = self.moving.take(server, text, _in_other_keys(spots))

    def _why_secrets_stay(self, server: ClientServer, row: Row | None, rules: ClientRules) -> str | None:
        if self._is_teams:
            return "others use this file, and do not have your store. Write a variable there"
        if row is None:
            return "it is Ariel's own entry. Give that setting in ariel.toml" if server.is_ariel else "it is built in"
        if row.reason:
            return row.reason if row.reason == _LEFT_OUT else f"the server is not wrapped: {row.reason}"
        rule_file = rules.known_by_command(server)
        return f"a rule in {rule_file} knows the server by its command" if rule_file else None

    def _check_restrictions(self, row: Row) -> None:
        """A server that cannot be wrapped must not lose one unasked."""
        name, flags = row.server.name, ", ".join(map(flag_for, row.restrictions))
        if row.reason and row.restrictions:
            undo = shlex.join(["ariel", "adopt", self.client.name, "--file", str(self.path), "--undo"])
            raise ConfigError(
                f"Nothing was changed: '{name}' cannot be wrapped, and would lose what Ariel enforces now ({flags}). "
                f"Why: {row.reason}. To do without, run `{undo}`, and adopt again."
            )
        if row.restrictions:
            row.notes.append(f"it gets {flags}, for what Ariel enforces now")
        if row.reason and self.wishes.flags.get("read_only"):
            row.notes.append("--read-only does not hold for it")

    def _measure(self, row: Row) -> None:
        if row.tried is None:
            return
        if row.tried.report.problem:
            if not row.tried.report.needs_sign_in:
                row.notes.append(f"it is not measured. {row.tried.report.problem}")
            return
        present = row.entry.wrap_line.options if row.entry.is_wrapped and not row.reason else {}
        row.before = self._cost(row, present, [])
        if row.reason:
            row.after = row.with_meta = row.before
            return
        row.after = self._cost(row, row.options, row.notes)
        if "meta" in row.options and row.after.tokens > row.before.tokens:
            row.notes.append(f"it is too small to gain. To list it flat, adopt with --only {row.server.name} --meta 0")
        if self.client.habits.sends == "schemas":
            row.with_meta = self._cost(row, row.options | self.wrapping.savings(assume_meta=True), [])

    def _cost(self, row: Row, options: dict[str, Any], notes: list[str]) -> Cost:
        """Of what `ariel wrap` lists with these options."""
        assert row.tried
        name, definitions = row.server.name, row.tried.tools
        tools = WrappedTools(name, typed_options(WrapLine(name, options, [])), "default", self.client, None)
        mentions = NO_MENTIONS
        if "client" in options:
            files = RuleFiles(self.client, Environment(), self.wrapping.accounts_file)
            mentions = files.mentions(name, [tool["name"] for tool in definitions], tools.added_names(definitions))
            if mentions.whole:
                notes.append(f"every tool stays flat, since {mentions.whole}")
            elif mentions.tools:
                notes.append(f"a rule may know {some_of(sorted(mentions.tools), _MOST_NAMES)}, which stay flat")
        tools.take(definitions, mentions)
        listing = trial.seen_by_client(tools.listing(), row.server.entry)
        return request_cost(self.client, name, listing, row.tried.instructions)


def _check(client: Client, path: Path, wishes: Wishes) -> None:
    check_savings(wishes.flags)
    if wishes.hooks:
        own_hooks.hooks_of(client)
    if not path.exists():
        alone = f"add Ariel alone with `ariel install {client.name} --write`"
        raise ConfigError(f"{client.title} has no file at {path}. Name its file with --file, or {alone}.")
    if not wishes.project and is_tracked(path):
        command = shlex.join(["ariel", "adopt", client.name, "--file", str(path), "--project"])
        raise ConfigError(
            f"git tracks {path}, so everyone who uses it would need Ariel. If that is so, run `{command}`."
        )


def _in_other_keys(spots: list[Spot]) -> list[Spot]:
    return [spot for spot in spots if spot.value is None]


def _why_unreadable(row: Row) -> str | None:
    """Why it is not plain what the client starts for an entry that is not wrapped."""
    words = row.entry.words
    if not row.server.entry.keys() & {"command", "url"}:
        return "it has no command or URL"
    if "openapi" in row.server.entry:
        return "it names an OpenAPI document, which only Ariel can serve. `ariel import` copies it to ariel.toml"
    if row.is_remote or row.entry.is_wrapped:
        return None
    if "url" in row.server.entry:
        return "it has both a command and a URL"
    if not isinstance(words[0], str):
        return "its command is not text"
    if row.entry.has_line_as_command:
        return "its command holds its arguments, which only some clients take apart. Move them to `args`"
    return None


def _replaces_path(server: ClientServer) -> bool:
    """Rather than adding to it."""
    path = object_in(server.entry, "env").get("PATH")
    return path is not None and "PATH" not in str(path)


def _why_no_sign_in(row: Row) -> str | None:
    reason = row.entry.why_only_the_client_signs_in(row.server)
    if reason:
        return reason
    if row.tried is None:
        return "it was not tried, so it is not known whether Ariel can sign in"
    if row.tried.report.needs_sign_in:
        return f"only the client is signed in to it. Run `ariel login {shlex.quote(row.server.name)}`, and adopt again"
    return "Ariel cannot reach it" if row.tried.report.problem else None
