"""Codex. Its file is TOML, and an entry has a table of settings for each tool."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcp_server.clients.draft import Draft, Table, add_names
from mcp_server.clients.locations import at
from mcp_server.clients.model import (
    Client,
    Dialect,
    Habits,
    Hooks,
    Kind,
    Limit,
    Places,
    Quirks,
    Rules,
    Syntax,
)
from mcp_server.clients.providers import OPENAI
from mcp_server.clients.rule_reading import (
    names_in,
    plugin_parts,
    plugins_at,
    skills_in,
    tables_in,
    tool_use_hooks,
    under,
)
from mcp_server.messages import object_in

_FOLDER = "${CODEX_HOME:-~/.codex}"
_MANAGED = ("/etc/codex", "${PROGRAMDATA:-C:/ProgramData}/OpenAI/Codex")
_KEY = "mcp_servers"
_ELSEWHERE = "the client runs it elsewhere"


def _recognises(document: Table, syntax: Syntax) -> bool:
    if syntax == "toml" and "model" in document:
        return True
    return syntax != "yaml" and _KEY in document


def _take_timeouts_and_tools(draft: Draft) -> None:
    left = draft.left
    draft.set_timeout("startup_timeout", left.pop("startup_timeout_ms", None), milliseconds_from=0)
    draft.set_timeout("timeout", left.pop("tool_timeout_sec", None), milliseconds_from=math.inf)
    if not left.get("required"):
        left.pop("required", None)
    modes = {"*": left.pop("default_tools_approval_mode", "auto")}
    if isinstance(left.get("tools"), dict):
        modes |= _take_tool_tables(left)
    for name, mode in modes.items():
        if mode not in ("auto", "approve"):
            add_names(draft.entry, "confirm_writes" if mode == "writes" else "confirm", [name])
    if "approve" in modes.values():
        draft.notes.append('`approval_mode = "approve"` is not carried over, so the client asks again')


def _take_tool_tables(left: Table) -> dict[str, Any]:
    """Returns each tool's approval mode."""
    modes = {}
    for name, table in left.pop("tools").items():
        settings = dict(table) if isinstance(table, dict) else {"enabled": table}
        modes[name] = settings.pop("approval_mode", "auto")
        if settings.pop("enabled", True) is False:
            add_names(left, "disabled_tools", [name])
        for key, value in settings.items():
            left[f"tools.{name}.{key}"] = value
    return modes


def _take_variables(draft: Draft) -> None:
    """An entry refers to variables by keys of their own, and not inside its texts."""
    entry = draft.entry
    headers = _take_header_variables(draft.left)
    if headers:
        entry["headers"] = object_in(entry, "headers") | headers
    passed = entry.get("pass_env")
    if not isinstance(passed, list):
        return
    if any(item.get("source", "local") != "local" for item in tables_in(passed)):
        draft.obstacles.append("it takes a variable from the client's remote environment")
    entry["pass_env"] = [item.get("name", "") if isinstance(item, dict) else item for item in passed]


def _take_header_variables(left: Table) -> dict[str, str]:
    headers = {}
    if isinstance(left.get("env_http_headers"), dict):
        for header, variable in left.pop("env_http_headers").items():
            headers[header] = f"${{{variable}}}"
    token = left.pop("bearer_token_env_var", None)
    if token:
        headers["Authorization"] = f"Bearer ${{{token}}}"
    return headers


def _linked(document: Table, path: Path) -> Iterator[str]:
    """The files of its agents and of its enabled plugins."""
    yield from plugin_parts(document, path)
    for agent in tables_in(document.get("agents")):
        for name in names_in(agent, "config_file"):
            yield name if name.startswith("~") else str(path.parent / name)
    plugins = object_in(document, "plugins")
    for plugin in plugins:
        name, _, market = plugin.partition("@")
        if object_in(plugins, plugin).get("enabled") is not False:
            yield from plugins_at(f"{_FOLDER}/plugins/cache/{market}/{name}/*")


def _knows_command(document: Table, name: str, _: Table) -> bool:
    """In `requirements.toml`, a server runs only if it has the command or URL of its `identity`."""
    return "identity" in object_in(object_in(document, _KEY), name)


CLIENT = Client(
    name="codex",
    title="Codex",
    user_file=at(f"{_FOLDER}/config.toml"),
    project_files=(".codex/config.toml",),
    dialect=Dialect(
        _KEY,
        syntax="toml",
        pass_env_key="env_vars",
        variables="none",
        headers_key="http_headers",
        timeout_key="tool_timeout_sec",
        recognises=_recognises,
    ),
    limits=(
        Limit(Kind.LIST_CHANGED, "openai/codex#37417", advisory=True),
        Limit(Kind.STARTUP_SECONDS, "Codex's default `startup_timeout_sec`", 10, advisory=True),
        *OPENAI,
    ),
    quirks=Quirks(
        renamed={
            "http_headers": "headers",
            "http_headers_helper": "headers_command",
            "env_vars": "pass_env",
            "enabled_tools": "include_tools",
            "disabled_tools": "exclude_tools",
            "startup_timeout_sec": "startup_timeout",
            "scopes": "oauth.scopes",
            "oauth_resource": "oauth.resource",
        },
        obstacles={"experimental_environment": _ELSEWHERE, "environment_id": _ELSEWHERE},
        before=_take_timeouts_and_tools,
        after=_take_variables,
    ),
    habits=Habits(
        sends="nothing",
        large_results="script",
        greets_as=("codex-mcp-client",),
        lists_once=True,
        trusts_harmless_writes=True,
        session_folders=("*codex-arg0*",),
    ),
    rules=Rules(
        read=tool_use_hooks,
        tool_name="mcp__SERVER__TOOL",
        user_files=(f"{_FOLDER}/config.toml", f"{_FOLDER}/hooks.json"),
        project_files=(".codex/config.toml", ".codex/hooks.json"),
        other_tool_names=("SERVER__TOOL",),
        managed_files=(
            *under(_MANAGED, "requirements.toml", "managed_config.toml", "config.toml", "hooks.json"),
            *skills_in(*_MANAGED),
            f"{_FOLDER}/managed_config.toml",
        ),
        other_files=Places(
            user=(
                *under([_FOLDER], "*.config.toml", "agents/**/*.toml", "prompts/*.md"),
                *skills_in(_FOLDER, "~/.agents"),
            ),
            project=(".codex/agents/**/*.toml", *skills_in(".codex", ".agents")),
        ),
        linked=_linked,
        knows_command=_knows_command,
        unseen="`-c` flags, and an organisation's cloud or device-management requirements",
    ),
    hooks=Hooks(
        at(f"{_FOLDER}/hooks.json"),
        ".codex/hooks.json",
        remark="Codex runs a hook only once you have trusted it there.",
    ),
    elicits=True,
)
