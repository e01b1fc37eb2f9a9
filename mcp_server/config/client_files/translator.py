"""Turning a client's entry into one of Ariel's `[servers.NAME]` form. Variables stay references.

Every key of the client's entry is carried over, is known to be harmless, or is named in a note or an obstacle.
The keys that several clients share are here. The others come from the clients' records.
"""

import math
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp_server.clients.draft import Draft, Table
from mcp_server.clients.model import Client, Dialect
from mcp_server.clients.records import CLIENTS
from mcp_server.config.client_files.server import ClientServer
from mcp_server.config.entry import Entry, OAuthTable, SandboxTable, read_entry
from mcp_server.config.openapi import is_url


def _renamed_in_any_file() -> dict[str, str]:
    """Of two spellings in one entry the later here is taken, so the order does not depend on the clients' names."""
    renamed = {"envFile": "env_file", "disabledTools": "exclude_tools"}
    for client in CLIENTS.values():
        renamed |= client.quirks.renamed
    spellings = sorted(renamed, key=lambda key: ("_" not in key, key), reverse=True)
    return {key: renamed[key] for key in spellings}


def _spellings(ours: str) -> set[str]:
    """Every client's name for one of Ariel's keys."""
    found = {ours}
    for client in CLIENTS.values():
        found.update(key for key, name in _renamed_in(client.dialect).items() if name == ours)
    return found


def _renamed_in(dialect: Dialect) -> dict[str, str]:
    renamed = {**_RENAMED, **dialect.renamed, dialect.command_key: "command", dialect.env_key: "env"}
    if dialect.pass_env_key:
        renamed[dialect.pass_env_key] = "pass_env"
    return renamed


_QUIRKS = [client.quirks for client in CLIENTS.values()]
_RENAMED = _renamed_in_any_file()
URL_KEYS = _spellings("url")
ADDRESS_KEYS = _spellings("command") | URL_KEYS
"""A table with one of them is a server's entry."""
_APPROVALS = {key for quirks in _QUIRKS for key in quirks.approvals}
"""They let calls through without asking."""
_OBSTACLES = {key: why for quirks in _QUIRKS for key, why in quirks.obstacles.items()}
_BUILT_IN_TYPES = {name for quirks in _QUIRKS for name in quirks.built_in_types}
_TRANSPORTS = {"stdio", "local", "remote", "http", "streamablehttp", "sse"}
_OAUTH_KEYS = {key.replace("_", ""): key for key in OAuthTable.model_fields} | {"scope": "scopes"}
"""Ariel's keys, by their letters alone: clients write `clientId`, `client_id` and `CLIENT_ID`."""
_HARMLESS = {"name", "display_name", "bundled", "source", "gallery", "version", "icon", "$comment", "_comment"}
"""Labels and bookkeeping, which change nothing about how a server runs."""
_BARE_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)", re.ASCII)
_CAPITAL_VARIABLE = re.compile(r"\$([A-Z_][A-Z0-9_]*)\b")
_PLAINLY_A_VARIABLE = re.compile(r"(Bearer )?\$[A-Z_][A-Z0-9_]*(/.*)?")
_BRACED_VARIABLE = re.compile(r"(?<!\$)\{((?:env|file):[^{}]+)\}")
_PROJECT_VARIABLE = re.compile(r"\$\{(?:workspaceFolder|workspaceRoot)\}")
_FILE_VARIABLE = re.compile(r"(?<!\$)\$\{file:([^~{}][^{}]*)\}")
_MILLISECONDS_FROM = 1000
"""Where the unit of `timeout` is not known, a number from here up is milliseconds."""
_LONGEST_SECONDS = 3600
"""The longest `timeout` in the clients that count in seconds."""


class Translator:
    """Translates the entries of one file. `known` says that the file's name is one that clients use."""

    def __init__(
        self, client: Client | None, document: Table, entries: Sequence[Any], folder: Path, *, known: bool
    ) -> None:
        self._dialect = client.dialect if client else Dialect()
        self._renamed = _renamed_in(self._dialect)
        self._document = document
        self._folder = folder
        self._known = known
        tables = [entry for entry in entries if isinstance(entry, dict)]
        self._may_have_bare_variables = any(dialect.variables == "$NAME" for dialect in _hinted_dialects(*tables))

    def server(self, place: tuple[str, ...], given: Any, project: Path | None, root: Path) -> ClientServer:
        """Translate one entry. Relative paths start at `root`."""
        if not isinstance(given, dict):
            return ClientServer(place, project)
        left = _flattened(given)
        draft = Draft(self._document, place, project, left, self._milliseconds_from(left))
        _take_transport(draft)
        for quirks in _QUIRKS:
            if quirks.before:
                quirks.before(draft)
        draft.set_timeout("timeout", left.pop("timeout", None), draft.milliseconds_from)
        _take_switch(left)
        self._take_renamed(draft)
        _normalize(draft.entry)
        self._take_oauth(draft)
        if self._dialect.has_own_commands and "${command:" in str(draft.entry):
            draft.notes.append("only the client can fill in its ${command:...}, so that stays plain text")
        draft.change_texts(lambda text: self._references(text, project))
        for quirks in _QUIRKS:
            if quirks.after:
                quirks.after(draft)
        _make_paths_absolute(draft.entry, root)
        _name_the_rest(draft)
        first = {key: draft.entry[key] for key in ("command", "args", "url") if key in draft.entry}
        return ClientServer(place, project, first | draft.entry, draft.notes, draft.obstacles, draft.built_in)

    def _milliseconds_from(self, given: Table) -> float:
        if self._dialect.timeout_unit == "ms":
            return 0
        if self._dialect.timeout_unit == "s":
            return math.inf
        if any(dialect.timeout_unit == "s" for dialect in _hinted_dialects(given)):
            return _LONGEST_SECONDS + 1
        return _MILLISECONDS_FROM

    def _take_renamed(self, draft: Draft) -> None:
        """Ariel's own keys go first, so that a client's spelling of the same key wins."""
        ariels = [key for key, value in draft.left.items() if _is_ariels(key, value)]
        for key in [*ariels, *self._renamed]:
            ours = self._renamed.get(key, key)
            if key in draft.left and not ours.startswith("oauth."):
                _put(draft, ours, key, draft.left.pop(key))

    def _take_oauth(self, draft: Draft) -> None:
        table = draft.entry.pop("oauth", None)
        given = dict(table) if isinstance(table, dict) else {}
        for key, ours in self._renamed.items():
            if key in draft.left and ours.startswith("oauth."):
                given[ours.removeprefix("oauth.")] = draft.left.pop(key)
        oauth = {}
        for key, value in given.items():
            name = _OAUTH_KEYS.get(str(key).lower().replace("_", ""))
            if name == "scopes" and isinstance(value, str):
                oauth[name] = value.split()
            elif name and value is not None:
                oauth[name] = value
            elif key != "enabled":  # Ariel signs in only when it is asked to
                draft.left[f"oauth.{key}"] = value
        if oauth:
            draft.entry["oauth"] = oauth

    def _references(self, text: str, project: Path | None) -> str:
        """The text, with the client's references to variables written as Ariel's."""
        style = self._dialect.variables
        if style == "none":
            return _escaped(text)
        if self._dialect.has_own_commands:
            text = re.sub(r"(?<!\$)\$\{command:", "$${command:", text)
        if style == "{env:NAME}":
            text = _BRACED_VARIABLE.sub(r"${\1}", _escaped(text))
        elif style == "$NAME" or (not self._known and _PLAINLY_A_VARIABLE.fullmatch(text)):
            text = _BARE_VARIABLE.sub(r"${\1}", text)
        elif self._may_have_bare_variables:
            text = _CAPITAL_VARIABLE.sub(r"${\1}", text)
        # These mean a folder of the client's file, wherever the entry is copied to.
        text = _FILE_VARIABLE.sub(lambda found: f"${{file:{self._folder / found[1]}}}", text)
        if project and style != "{env:NAME}":
            text = _PROJECT_VARIABLE.sub(lambda _: str(project), text)
            text = text.replace("${workspaceFolderBasename}", project.name)
        return text


def _escaped(text: str) -> str:
    """For a client to which `${` is plain text. Only Ariel can be meant by `${secret:NAME}`."""
    return re.sub(r"\$\{(?!secret:)", "$${", text)


def _hinted_dialects(*entries: Table) -> list[Dialect]:
    """The dialects of the clients that these entries may come from, as they have keys of theirs."""
    keys = set[str]().union(*entries)
    return [client.dialect for client in CLIENTS.values() if keys & {*client.quirks.renamed, *client.quirks.approvals}]


def _flattened(given: Table) -> Table:
    """The entry's keys on one level. Some clients nest the command line under `command` or `transport`."""
    flat = {str(key): value for key, value in given.items() if value is not None}
    for outer in ("command", "transport"):
        if not isinstance(flat.get(outer), dict):
            continue
        for key, value in flat.pop(outer).items():
            if value is not None:
                flat["command" if key == "path" else key] = value
    return flat


def _take_transport(draft: Draft) -> None:
    for key in ("type", "transport", "transportType"):
        kind = re.sub(r"[\W_]", "", str(draft.left.pop(key, "stdio"))).lower()
        if kind == "sse" and draft.left.keys() & URL_KEYS:
            draft.entry["transport"] = "sse"
        elif kind in _BUILT_IN_TYPES:
            draft.built_in = True
        elif kind not in _TRANSPORTS:
            draft.obstacles.append(f"its `{key}` is one that Ariel does not speak")


def _take_switch(left: Table) -> None:
    if str(left.pop("disabled", None)).lower() in ("true", "1", "yes"):
        left["enabled"] = False
    if left.get("enabled") is True:
        del left["enabled"]


def _is_ariels(key: str, value: Any) -> bool:
    """Ariel's own keys work in a client's file. A few are such common words that another program may be meant."""
    if key in ("roots", "defaults", "share", "confirm", "pin", "grant"):
        entry, _ = read_entry({key: value})
        return key in entry.model_fields_set
    if key == "sandbox":  # with one of Ariel's keys it counts even if it is wrong, so the server never runs unconfined
        return isinstance(value, bool) or (isinstance(value, dict) and bool(value.keys() & SandboxTable.model_fields))
    return key in Entry.model_fields and key != "project"


def _put(draft: Draft, key: str, spelling: str, value: Any) -> None:
    """Store a value. An entry may have two spellings of one key, as when it was copied from another client."""
    earlier = draft.entry.get(key)
    if key in ("exclude_tools", "confirm", "confirm_writes") and isinstance(earlier, list) and isinstance(value, list):
        value = earlier + [name for name in value if name not in earlier]
    elif earlier not in (None, value, [], {}):
        remarks = draft.obstacles if key.endswith("_tools") else draft.notes
        remarks.append(f"it gives `{key}` in two ways, and `{spelling}` is the one taken")
    draft.entry[key] = value


def _normalize(entry: Table) -> None:
    line = entry.get("command")
    if line and isinstance(line, list):
        entry["command"] = line[0]
        entry["args"] = [*line[1:], *entry.get("args", [])]
    if isinstance(entry.get("headers_command"), str):
        entry["headers_command"] = _words_of(entry["headers_command"])
    for key in ("args", "env", "pass_env", "headers", "description", "exclude_tools"):
        if entry.get(key) in ([], {}, ""):
            del entry[key]


def _words_of(line: str) -> list[str]:
    """The program and arguments for a line that the client gives to a shell."""
    if re.fullmatch(r"[\w ./:@,+-]+", line):
        return shlex.split(line)
    shell = ["cmd", "/c"] if sys.platform == "win32" else ["sh", "-c"]
    return [*shell, line]


def _make_paths_absolute(entry: Table, root: Path) -> None:
    for key in ("cwd", "env_file", "openapi"):
        path = entry.get(key)
        if path and isinstance(path, str) and not path.startswith(("$", "~")) and not is_url(path):
            entry[key] = str(root / path)


def _name_the_rest(draft: Draft) -> None:
    if draft.entry.get("sandbox") is True:
        draft.obstacles.append("the client may run it in a sandbox with rules of its own (`sandbox`)")
    unknown = []
    for key, value in draft.left.items():
        if key in _OBSTACLES:
            if value and value != "local":
                draft.obstacles.append(f"{_OBSTACLES[key]} (`{key}`)")
        elif key in _APPROVALS:
            if value:
                draft.notes.append(f"`{key}` is not carried over, so the client asks again")
        elif key not in _HARMLESS and value not in ([], {}, ""):
            unknown.append(f"`{key}`")
    if unknown:
        draft.notes.append(f"Ariel has nothing like {', '.join(unknown)}, and runs it without")
