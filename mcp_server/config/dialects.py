"""Turning an MCP client's own config into entries of Ariel's `[servers.NAME]` form. Variables stay references."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mcp_server.config.environment import Environment
from mcp_server.errors import ConfigError

Table = dict[str, Any]

CODEX_KEY = "mcp_servers"
_SERVER_KEYS = ("mcpServers", "servers", CODEX_KEY)
_DESKTOP_FILE, _GEMINI_FILE = "claude_desktop_config.json", "settings.json"
_CLIENT_FILES = (_DESKTOP_FILE, _GEMINI_FILE, ".mcp.json", ".claude.json", "mcp.json", "mcp_config.json")
_PROJECT_FOLDERS = (".cursor", ".vscode", ".gemini", ".codex")
_GEMINI_KEYS = {"httpUrl", "includeTools", "excludeTools", "trust"}
_KEPT = (
    *(
        "command",
        "args",
        "env",
        "env_file",
        "pass_env",
        "cwd",
        "url",
        "headers",
        "description",
        "enabled",
        "startup_timeout",
    ),
    *("tier", "prefix", "restricted", "scope_arg", "effects", "protocol", "include_tools", "exclude_tools"),
)
_RENAMED = {
    "serverUrl": "url",
    "httpUrl": "url",
    "envFile": "env_file",
    "http_headers": "headers",
    "env_vars": "pass_env",
    "includeTools": "include_tools",
    "enabled_tools": "include_tools",
    "excludeTools": "exclude_tools",
    "disabledTools": "exclude_tools",
    "disabled_tools": "exclude_tools",
    "startup_timeout_sec": "startup_timeout",
    "tool_timeout_sec": "timeout",
}
_EXPANDED = ("command", "args", "env", "cwd", "env_file", "url", "headers")
_BARE_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)", re.ASCII)
_CAPITAL_VARIABLE = re.compile(r"\$([A-Z_][A-Z0-9_]*)\b")
_PLAINLY_A_VARIABLE = re.compile(r"(Bearer )?\$[A-Z_][A-Z0-9_]*(/.*)?")
_LONGEST_SECONDS = 1000
"""Clients disagree on the unit of `timeout`. Outside Gemini's file, a number from here up is milliseconds."""


def servers_of(document: Table, path: Path, environment: Environment) -> dict[str, Table]:
    listed = _listed(document, path, environment.cwd)
    dialect = _Dialect(document, listed, path, environment.home)
    return {name: dialect.entry(name, given) if isinstance(given, dict) else {} for name, given in listed.items()}


def _listed(document: Table, path: Path, cwd: Path) -> Table:
    # VS Code's settings nest them under `mcp`, and Claude Code keeps a project's own under its folder.
    holders = (document, _table(document.get("mcp")), _table(_table(document.get("projects")).get(str(cwd))))
    found = [(key, holder[key]) for holder in holders for key in _SERVER_KEYS if holder.get(key) is not None]
    for key, servers in found:
        if not isinstance(servers, dict):
            raise ConfigError(f'{path}: `{key}` must hold servers by name, as in {{"git": {{"command": "..."}}}}.')
    if found:
        return {name: entry for _, servers in found for name, entry in servers.items()}
    if all(_table(entry).keys() & {"command", "url"} for entry in document.values()):
        return document
    misspelt = any(re.sub(r"[\W_]", "", key).lower() in ("mcpservers", "mcpserver", "servers") for key in document)
    if misspelt or path.name not in _CLIENT_FILES:
        raise ConfigError(f"{path} has no `mcpServers` or `servers` key. Put the servers under one, spelt just so.")
    return {}


class _Dialect:
    def __init__(self, document: Table, listed: Table, path: Path, home: Path) -> None:
        self._literal = CODEX_KEY in document or path.name == _DESKTOP_FILE
        self._gemini = not self._literal and path.name == _GEMINI_FILE and "mcpServers" in document
        self._like_gemini = any(_table(entry).keys() & _GEMINI_KEYS for entry in listed.values())
        self._unknown = path.name not in _CLIENT_FILES
        folder = path.absolute().parent
        self._root = folder.parent if folder.name in _PROJECT_FOLDERS else folder
        self._in_project = folder.name in _PROJECT_FOLDERS and self._root != home
        self._switches = _table(document.get("mcp"))
        inputs = document.get("inputs") or self._switches.get("inputs")
        self._defaults = {
            given["id"]: given["default"]
            for given in (inputs if isinstance(inputs, list) else ())
            if isinstance(_table(given).get("id"), str) and isinstance(given.get("default"), str)
        }

    def entry(self, name: str, given: Table) -> Table:
        given = {key: value for key, value in given.items() if value is not None}
        entry = {key: value for key, value in given.items() if key in _KEPT}
        entry |= {ours: given[theirs] for theirs, ours in _RENAMED.items() if theirs in given}
        for key in entry.keys() & _EXPANDED:
            entry[key] = _each_text(entry[key], self._references)
        for key in ("cwd", "env_file"):
            if isinstance(place := entry.get(key), str) and place and not place.startswith(("$", "~")):
                entry[key] = str(self._root / place)
        if "sse" in (given.get("type"), given.get("transport")) and "url" in entry:
            entry["transport"] = "sse"
        if self._switched_off(name, given):
            entry["enabled"] = False
        if headers := _headers_from_variables(given):
            entry["headers"] = _table(entry.get("headers")) | headers
        if limit := _seconds(given.get("startup_timeout_ms"), milliseconds_from=0):
            entry.setdefault("startup_timeout", limit)
        if limit := _seconds(given.get("timeout"), milliseconds_from=0 if self._gemini else _LONGEST_SECONDS):
            entry["timeout"] = limit
        return entry

    def _switched_off(self, name: str, given: Table) -> bool:
        allowed, excluded = self._switches.get("allowed"), self._switches.get("excluded")
        return (
            str(given.get("disabled")).lower() in ("true", "1", "yes")
            or (isinstance(allowed, list) and name not in allowed)
            or (isinstance(excluded, list) and name in excluded)
        )

    def _references(self, text: str) -> str:
        if self._literal:
            return text.replace("${", "$${")
        if self._gemini or (self._unknown and _PLAINLY_A_VARIABLE.fullmatch(text)):
            text = _BARE_VARIABLE.sub(r"${\1}", text)
        elif self._like_gemini:
            text = _CAPITAL_VARIABLE.sub(r"${\1}", text)
        if self._in_project:  # they mean the folder of this file, wherever the entry is copied to
            text = text.replace("${workspaceFolder}", str(self._root))
            text = text.replace("${workspaceFolderBasename}", self._root.name)
        for name, default in self._defaults.items():
            text = text.replace(f"${{input:{name}}}", f"${{input:{name}:-{default}}}")
        return text


def _seconds(given: Any, milliseconds_from: int) -> Any:
    """None for no limit. What is not a number stays as it is, for the entry's own check to name."""
    try:
        number = float(given)
    except (TypeError, ValueError, OverflowError):
        return given
    if number <= 0:
        return None
    return number / 1000 if number >= milliseconds_from else number


def _headers_from_variables(given: Table) -> dict[str, str]:
    headers = {header: f"${{{variable}}}" for header, variable in _table(given.get("env_http_headers")).items()}
    if variable := given.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    return headers


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _table(value: Any) -> Table:
    return value if isinstance(value, dict) else {}
