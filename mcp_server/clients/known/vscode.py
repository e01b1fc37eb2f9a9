"""VS Code. Its `settings.json` may hold the same servers and inputs as `mcp.json`, under `mcp`."""

from collections.abc import Iterator
from pathlib import Path

from mcp_server.clients.draft import Draft, Table
from mcp_server.clients.locations import at
from mcp_server.clients.model import Client, ClientRule, Dialect, Habits, Kind, Limit, Places, Quirks, Rules, Section
from mcp_server.clients.providers import ANY_MODEL
from mcp_server.clients.rule_reading import (
    CLAUDE_SETTINGS,
    TOOL_USE_EVENTS,
    broad_hooks,
    lists_command,
    names_in,
    plugin_parts,
    plugins_at,
    skills_in,
    tables_in,
    under,
)
from mcp_server.messages import object_in

_SANDBOXED = "the client runs it in a sandbox"
_PROFILES = ("${APP}/Code/User", "${APP}/Code/User/profiles/*")
_MANAGED = (
    "/etc/github-copilot",
    "/Library/Application Support/GitHubCopilot",
    "${PROGRAMFILES:-C:/Program Files}/GitHubCopilot",
)
_LOCATIONS = {
    "chat.hookFilesLocations": "*.json",
    "chat.agentFilesLocations": "*.md",
    "chat.modeFilesLocations": "*.md",
    "chat.promptFilesLocations": "*.md",
    "chat.agentSkillsLocations": "**/SKILL.md",
}


def _settings_section(_: Table) -> list[Section]:
    return [Section(("mcp",))]


def _give_inputs_their_defaults(draft: Draft) -> None:
    inputs = draft.document.get("inputs") or object_in(draft.document, "mcp").get("inputs")
    defaults = {}
    for given in tables_in(inputs):
        if isinstance(given.get("id"), str) and isinstance(given.get("default"), str):
            defaults[given["id"]] = given["default"]

    def with_defaults(text: str) -> str:
        for name, default in defaults.items():
            text = text.replace(f"${{input:{name}}}", f"${{input:{name}:-{default}}}")
        return text

    if defaults:
        draft.change_texts(with_defaults)


def _hooks(document: Table, _: Path) -> Iterator[ClientRule]:
    """VS Code runs a hook for every tool, whatever its matcher."""
    return broad_hooks(document, *TOOL_USE_EVENTS)


def _linked(document: Table, path: Path) -> Iterator[str]:
    yield from plugin_parts(document, path)
    yield from plugins_at(*_places_in(document, "chat.pluginLocations"))
    for setting, files in _LOCATIONS.items():
        for place in _places_in(document, setting):
            yield from (place, f"{place}/{files}")


def _places_in(settings: Table, key: str) -> list[str]:
    return names_in(settings, key) + [place for place, on in object_in(settings, key).items() if on]


def _knows_command(document: Table, _: str, entry: Table) -> bool:
    keys = [("allowedMcpServers", "deniedMcpServers"), ("chat.mcp.allowedServers", "chat.mcp.deniedServers")]
    return any(lists_command(document.get(allowed), document.get(denied), entry) for allowed, denied in keys)


CLIENT = Client(
    name="vscode",
    title="VS Code",
    user_file=at("${APP}/Code/User/mcp.json"),
    project_files=(".vscode/mcp.json",),
    dialect=Dialect(
        "servers",
        required={"type": "stdio"},
        reference="${env:NAME}",
        remote_types={"http": "http", "sse": "sse"},
        has_own_commands=True,
    ),
    limits=(Limit(Kind.TOOL_COUNT, "VS Code's FAQ", 128), *ANY_MODEL),
    quirks=Quirks(
        obstacles={"sandbox": _SANDBOXED, "sandboxEnabled": _SANDBOXED},
        sections=_settings_section,
        after=_give_inputs_their_defaults,
    ),
    habits=Habits(large_results="file", session_variables=("VSCODE_PID", "VSCODE_*IPC_*", "VSCODE_NONCE")),
    rules=Rules(
        read=_hooks,
        tool_name="SERVER/TOOL",
        other_tool_names=("mcp_SERVER_TOOL", "mcp__SERVER__TOOL"),
        managed_files=("/etc/vscode/policy.json", *under(_MANAGED, "managed-settings.json")),
        other_files=Places(
            user=(
                *under(_PROFILES, "settings.json", "mcp.json", "prompts/*.md", "prompts/*.jsonc"),
                *("~/.copilot/hooks/*.json", "~/.claude/settings.json"),
                *under(["~/.copilot", "~/.claude"], "agents/**/*.md"),
                *skills_in("~/.copilot", "~/.claude", "~/.agents"),
                *plugins_at("~/.copilot/installed-plugins/*/*"),
                *under(["${APP}/Code/agentPlugins", "~/.vscode/agent-plugins"], "**/hooks.json", "**/plugin.json"),
            ),
            project=(
                *(".vscode/settings.json", "*.code-workspace", ".mcp.json", *CLAUDE_SETTINGS, ".claude/agents/**/*.md"),
                *under([".github"], "hooks/*.json", "agents/**/*.md", "chatmodes/*.md", "prompts/**/*.md"),
                *skills_in(".github", ".claude", ".agents"),
            ),
        ),
        linked=_linked,
        knows_command=_knows_command,
        unseen="the tool picker and approvals in its interface, and an organisation's policies",
    ),
    elicits=True,
    samples=True,
)
