"""Copying a client's servers to ariel.toml: where each goes, and how it compares with what is there."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from mcp_server.adoption.client_file import ClientFile
from mcp_server.adoption.editing.ariel_toml import ArielToml
from mcp_server.adoption.editing.merge import KeyPath
from mcp_server.adoption.editing.safe_write import is_private, may_be_committed
from mcp_server.adoption.wrapped_entry import spells_out_secret
from mcp_server.clients.draft import listed
from mcp_server.config.client_files.finding import is_accounts_elsewhere
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.entry import read_entry
from mcp_server.config.environment import Environment
from mcp_server.config.variables import variables_of
from mcp_server.errors import ConfigError
from mcp_server.messages import Json, compact, object_in

LAUNCH_KEYS = (
    *("command", "args", "env", "env_file", "pass_env", "cwd"),
    *("url", "openapi", "transport", "headers", "headers_command"),
)
"""They say what is started. An entry's other keys are the operator's own, and an import leaves them."""
_RESTRICTIONS = ("exclude_tools", "confirm", "confirm_writes")
_TIMEOUTS = ("timeout", "startup_timeout")
_INPUT = re.compile(r"(?<!\$)\$\{input:([^{}]+?)(?::-|\})")


class Status(StrEnum):
    """What an import does with a server."""

    ADDED = "added"
    REPLACED = "replaced"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    CONFLICT = "conflict"


WRITTEN = (Status.ADDED, Status.REPLACED)


@dataclass
class ImportedServer:
    """A client's server, and its place in ariel.toml."""

    server: ClientServer
    status: Status
    key: str = ""
    """Its name in ariel.toml."""
    entry: Json = field(default_factory=dict)
    detail: str = ""
    """Why it is skipped."""
    differing: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ImportRow:
    """What became of one server."""

    name: str
    status: Status
    detail: str
    key: str | None
    project: str | None
    warnings: list[str]


@dataclass(frozen=True)
class ImportReport:
    """What an import did, or would do."""

    file: Path
    written: bool
    servers: list[ImportRow]
    backup: Path | None
    notes: list[str]


def import_servers(
    source: ClientFile, target: ArielToml, *, only: Sequence[str], scoped: bool, replace: bool, dry_run: bool
) -> ImportReport:
    rules = source.apply_rules()
    servers, left_out = _chosen(source, only), list[ImportedServer]()
    if not scoped:
        servers, left_out = _for_this_folder(servers)
    for server in servers:
        _check_values(server)
        server.notes += rules.not_copied(server)
    imported = [*placements(servers, source.path, target, scoped=scoped), *left_out]
    changes: dict[KeyPath, Any] = {}
    for each in imported:
        if each.status is Status.ADDED:
            changes["servers", each.key] = each.entry
        elif each.status is Status.CONFLICT and replace:
            each.status = Status.REPLACED
            changes |= _replacement(each, target.servers[each.key])
    private = needs_privacy([each.entry for each in imported if each.status in WRITTEN], source.path)
    notes = [f"The administrator's rules in {managed} are not read." for managed in rules.managed]
    if source.client and is_accounts_elsewhere(source.path, source.client, Environment()):
        notes.append(f"{source.path} is taken for your account's file and not a project's, so no `cwd` is added.")
    if private and not is_private(target.path):
        notes.append(f"{target.path} may hold a secret, so it is for you alone to read.")
    if any(spells_out_secret(each.entry) for each in imported if each.status in WRITTEN):
        notes.append("To keep a secret out of that file, run `ariel secret set NAME`, and write ${secret:NAME} there.")
    target.changed(changes)  # a dry run is refused where the real one would be
    written = bool(changes) and not dry_run
    backup = target.save(changes, private=private) if written else None
    return ImportReport(target.path, written, [_row(each, scoped) for each in imported], backup, notes)


def _check_values(server: ClientServer) -> None:
    """Leave out a time-out that is no number, and name any other value that would stop the server."""
    for key in _TIMEOUTS:
        entry, _ = read_entry({key: server.entry.get(key)})
        if key not in entry.model_fields_set:
            del server.entry[key]
            server.notes.append(f"its `{key}` is not a number, so Ariel's default holds")
    _, problem = read_entry(server.entry)
    if problem:
        server.notes.append(f"it will not start until its entry is corrected: {problem}")


def _chosen(source: ClientFile, only: Sequence[str]) -> list[ClientServer]:
    names = [server.name for server in source.servers]
    for name in only:
        if name not in names:
            raise ConfigError(f"{source.path} has no server '{name}'. It has: {', '.join(names) or 'none'}.")
    return [server for server in source.servers if not only or server.name in only]


def _for_this_folder(servers: list[ClientServer]) -> tuple[list[ClientServer], list[ImportedServer]]:
    """Those that the client runs here, and the rest. A project's server overrides the user's of that name."""
    chosen = {server.name: server for server in servers if server.is_for(Path.cwd())}
    left_out = []
    for server in servers:
        if chosen.get(server.name) is not server:
            why = "this project has its own" if server.is_for(Path.cwd()) else f"it belongs to {server.project}"
            left_out.append(ImportedServer(server, Status.SKIPPED, detail=f"{why}; --scoped imports it too"))
    return list(chosen.values()), left_out


def _row(imported: ImportedServer, scoped: bool) -> ImportRow:
    name, project = imported.server.name, imported.entry.get("project")
    return ImportRow(
        name, imported.status, _detail(imported), imported.key or None, project, _warnings(imported, scoped)
    )


def _detail(imported: ImportedServer) -> str:
    differing = ", ".join(imported.differing)
    if imported.status is Status.ADDED and imported.entry.get("enabled") is False:
        return "switched off, as in the client"
    if imported.status is Status.CONFLICT:
        return f"it is already there with another {differing}; --replace updates it"
    if imported.status is Status.REPLACED:
        return f"its {differing}"
    return imported.detail


def _warnings(imported: ImportedServer, scoped: bool) -> list[str]:
    if imported.status is Status.SKIPPED:
        return []
    server = imported.server
    warnings = [f"{obstacle}, which Ariel cannot match" for obstacle in server.obstacles]
    warnings += server.notes
    for reference, name in inputs_of(imported.entry).items():
        warnings.append(f"Ariel cannot ask for {reference}, and reads the variable {name}")
    if server.project and not scoped:
        warnings.append(f"it was for {server.project} alone, and is now served in every project; see --scoped")
    return warnings


def placements(
    servers: Iterable[ClientServer], source: Path, target: ArielToml, *, scoped: bool
) -> list[ImportedServer]:
    """With `scoped`, a project's server stays that project's."""
    taken, found = dict(target.servers), []
    # A secret that is already in a file which git may commit is no worse off in another.
    public = may_be_committed(target.path) and (is_private(source) or not may_be_committed(source))
    for server in servers:
        entry = entry_of(server, scoped=scoped)
        reason = _reason_to_skip(server)
        if reason:
            found.append(ImportedServer(server, Status.SKIPPED, detail=reason))
            continue
        key = _key_of(server.name, entry, taken)
        if key != server.name:
            entry.setdefault("tier", server.name)
        placement = _compared(server, key, entry, target.servers.get(key))
        if public and placement.status is not Status.UNCHANGED and spells_out_secret(entry):
            placement.status = Status.SKIPPED
            placement.detail = (
                f"it holds a secret, and git may commit {target.path}. Have git ignore that file, or store the "
                "secret with `ariel secret set NAME` and write ${secret:NAME}"
            )
        taken.setdefault(key, entry)
        found.append(placement)
    return found


def needs_privacy(entries: Iterable[Json], source: Path) -> bool:
    """Whether ariel.toml must become private to hold these. From a private file, any plain value may be a secret."""

    def has_values(entry: Json) -> bool:
        values = [*object_in(entry, "env").values(), *object_in(entry, "headers").values()]
        values += [value for key in ("args", "url", "openapi", "headers_command") for value in listed(entry, key)]
        return any("${" not in str(value) for value in values)

    return any(spells_out_secret(entry) or (is_private(source) and has_values(entry)) for entry in entries)


def inputs_of(entry: Json) -> dict[str, str]:
    """The values that the client asks the person for, each with the variable that stands in for it."""
    references = (f"${{input:{name}}}" for name in _INPUT.findall(compact(entry)))
    return {reference: variables_of({"": reference})[0] for reference in references}


def _replacement(imported: ImportedServer, present: Json) -> dict[KeyPath, Any]:
    """The changes that bring the entry in ariel.toml up to date. Its own restrictions stay."""
    changes: dict[KeyPath, Any] = {}
    for key in imported.differing:
        value = imported.entry.get(key)
        if key in _RESTRICTIONS:
            value = list(dict.fromkeys(listed(present, key) + listed(imported.entry, key)))
        changes["servers", imported.key, key] = value
    return changes


def entry_of(server: ClientServer, *, scoped: bool) -> Json:
    entry = dict(server.entry)
    if server.project and entry.keys() & {"command", "headers_command"}:
        entry.setdefault("cwd", str(server.project))
    if server.project and scoped:
        entry["project"] = str(server.project)
    return entry


def _reason_to_skip(server: ClientServer) -> str | None:
    if server.built_in:
        return "it is a part or an extension of the client"
    if not server.entry.keys() & {"command", "url"}:
        return "it has no command or URL"
    if server.is_ariel:
        return "it is Ariel itself"
    return None


def _key_of(name: str, entry: Json, taken: Json) -> str:
    """Its own name, unless an entry of another project, or of none, has that."""
    project = entry.get("project", "")
    for key in taken:
        other = object_in(taken, key)
        is_renamed = key.startswith(f"{name}-") and other.get("tier") == name
        if (key == name or is_renamed) and other.get("project", "") == project:
            return key
    longer = f"{name}-{Path(project).name or 'user'}"
    keys = itertools.chain([name, longer], (f"{longer}-{number}" for number in itertools.count(2)))
    return next(key for key in keys if key not in taken)


def _compared(server: ClientServer, key: str, entry: Json, present: Any) -> ImportedServer:
    if present is None:
        return ImportedServer(server, Status.ADDED, key, entry)
    if not isinstance(present, dict):
        return ImportedServer(server, Status.SKIPPED, key, entry, "ariel.toml has that name, and it is not a table")
    differing = [name for name in dict.fromkeys((*LAUNCH_KEYS, *entry)) if differs(name, entry, present)]
    return ImportedServer(server, Status.CONFLICT if differing else Status.UNCHANGED, key, entry, differing=differing)


def differs(key: str, entry: Json, present: Json) -> bool:
    if key in _RESTRICTIONS:
        return any(name not in listed(present, key) for name in listed(entry, key))
    if key == "include_tools":  # here an empty list is not the same as none
        return entry.get(key) != present.get(key)
    empty: tuple[Any, ...] = (None, [], {})
    if entry.get(key) in empty and present.get(key) in empty:
        return False
    return entry.get(key) != present.get(key)
