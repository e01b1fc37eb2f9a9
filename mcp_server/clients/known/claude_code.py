"""Claude Code. The user's file also holds the servers of each project, under `projects`."""

import re
from collections.abc import Iterator
from pathlib import Path

from mcp_server.clients.draft import Draft, Table, listed
from mcp_server.clients.locations import at
from mcp_server.clients.model import (
    ENTRY_NAME,
    Client,
    ClientRule,
    Dialect,
    Habits,
    Hooks,
    Kind,
    Limit,
    Places,
    Quirks,
    Rules,
    Section,
    Verdict,
)
from mcp_server.clients.providers import ANTHROPIC
from mcp_server.clients.rule_reading import (
    CLAUDE_SETTINGS,
    lists_command,
    names_in,
    plugin_parts,
    plugins_at,
    tables_in,
    tool_use_hooks,
    under,
)
from mcp_server.messages import object_in

_USER_FILE = "${CLAUDE_CONFIG_DIR:-~}/.claude.json"
_FOLDER = "${CLAUDE_CONFIG_DIR:-~/.claude}"
_PLUGINS = ("${CLAUDE_CODE_PLUGIN_CACHE_DIR}", f"{_FOLDER}/plugins")
_MANAGED = (
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    "${PROGRAMFILES:-C:/Program Files}/ClaudeCode",
)
_MARKDOWN = ("agents/**/*.md", "commands/**/*.md", "skills/**/SKILL.md")
_SKILL_PLUGINS = ("skills/*/.claude-plugin/plugin.json", "skills/*/hooks/hooks.json")
_VERDICTS: tuple[Verdict, ...] = ("deny", "ask", "allow")
_DISALLOWED = re.compile(r"^disallowedTools:.*(?:\n[ \t-].*)*", re.MULTILINE)
_PROJECT_VARIABLE = re.compile(r"(?<!\$)\$\{CLAUDE_PROJECT_DIR(?::-[^{}]*)?\}")


def _projects(document: Table) -> list[Section]:
    return [Section(("projects", folder), Path(str(folder))) for folder in object_in(document, "projects")]


def _take_switch_and_port(draft: Draft) -> None:
    match draft.place:
        case ("projects", folder, _, name):
            project = object_in(object_in(draft.document, "projects"), folder)
            if name in listed(project, "disabledMcpServers"):
                draft.left["enabled"] = False
    oauth = dict(object_in(draft.left, "oauth"))
    if "callbackPort" in oauth:
        port = oauth.pop("callbackPort")
        oauth.setdefault("redirectUri", f"http://localhost:{port}/callback")
        draft.left["oauth"] = oauth


def _fill_in_project(draft: Draft) -> None:
    if draft.project:
        draft.change_texts(lambda text: _PROJECT_VARIABLE.sub(lambda _: str(draft.project), text))


def _subagent(text: str) -> Table:
    """Its `disallowedTools`, as deny rules with a condition. Claude Code takes front matter that is not valid YAML."""
    denied = " ".join(_DISALLOWED.findall(text))
    names = re.findall(r"mcp__[\w*.-]+", denied)
    return {"permissions": {"deny": [f"{name}(subagent)" for name in names]}}


def _rules(document: Table, path: Path) -> Iterator[ClientRule]:
    yield from _permissions(object_in(document, "permissions"))
    yield from _switched_off(document, None)
    projects = object_in(document, "projects")
    for folder in projects:
        yield from _switched_off(object_in(projects, folder), Path(folder))
    for denied in tables_in(document.get("deniedMcpServers")):
        yield ClientRule("off", str(denied.get("serverName")))
    yield from tool_use_hooks(document, path)


def _permissions(permissions: Table) -> Iterator[ClientRule]:
    for verdict in _VERDICTS:
        for name in names_in(permissions, verdict):
            pattern, _, condition = name.strip().partition("(")
            if not pattern.startswith("mcp__"):
                continue
            names_a_server = pattern.count("__") == 1 and not pattern.endswith("*")
            if names_a_server:
                pattern += "__*"
            yield ClientRule(verdict, pattern, conditional=bool(condition), reads_call=bool(condition))


def _switched_off(settings: Table, project: Path | None) -> Iterator[ClientRule]:
    for key in ("disabledMcpServers", "disabledMcpjsonServers"):
        for name in names_in(settings, key):
            yield ClientRule("off", name, project=project)


def _plugins(document: Table, path: Path) -> Iterator[str]:
    """The files of the enabled plugins, and of those that are used from a folder of the person's own."""
    yield from plugin_parts(document, path)
    for plugin, enabled in object_in(document, "enabledPlugins").items():
        name, _, market = plugin.partition("@")
        if enabled:
            yield from plugins_at(*under(_PLUGINS, f"cache/{market}/{name}/*", f"marketplaces/{market}/*/{name}"))
    if path.name == "known_marketplaces.json":
        for known in tables_in(document):
            if object_in(known, "source").get("source") in ("directory", "file"):
                yield from plugins_at(*under(names_in(known, "installLocation"), ".", "*", "*/*"))


def _knows_command(document: Table, _: str, entry: Table) -> bool:
    return lists_command(document.get("allowedMcpServers"), document.get("deniedMcpServers"), entry)


CLIENT = Client(
    name="claude-code",
    title="Claude Code",
    user_file=at(_USER_FILE),
    project_files=(".mcp.json",),
    dialect=Dialect(required={"type": "stdio"}, reference="${NAME}", remote_types={"http": "http", "sse": "sse"}),
    limits=(
        Limit(Kind.NAME_LENGTH, "anthropics/claude-code#19882", 64, f"mcp__{ENTRY_NAME}__"),
        Limit(Kind.DESCRIPTION_LENGTH, "Claude Code's changelog, 2.1.84", 2048),
        Limit(Kind.LIST_CHANGED, "in some versions, anthropics/claude-code#79826", advisory=True),
        *ANTHROPIC,
    ),
    quirks=Quirks(
        renamed={"headersHelper": "headers_command"},
        built_in_types=("sdk",),
        sections=_projects,
        before=_take_switch_and_port,
        after=_fill_in_project,
    ),
    habits=Habits(
        sends="names",
        large_results="file",
        passes_environment=True,
        session_variables=(
            *("CLAUDE_CODE_*SESSION_*", "CLAUDE_CODE_CHILD_NOTES_DIR", "CLAUDE_CODE_SSE_PORT"),
            *("CLAUDE_CODE_MESSAGING_*", "CLAUDE_PID"),
        ),
    ),
    rules=Rules(
        read=_rules,
        tool_name="mcp__SERVER__TOOL",
        user_files=(_USER_FILE, f"{_FOLDER}/settings.json", f"{_FOLDER}/agents/*.md"),
        project_files=(*CLAUDE_SETTINGS, ".claude/agents/*.md"),
        managed_files=(
            *under(_MANAGED, "managed-settings.json", "managed-settings.d/*.json", "managed-mcp.json"),
            *under(under(_MANAGED, ".claude"), *_MARKDOWN),
            f"{_FOLDER}/remote-settings.json",
        ),
        other_files=Places(
            user=(
                *under([_FOLDER], "settings.local.json", *_MARKDOWN, *_SKILL_PLUGINS),
                *under(_PLUGINS, "known_marketplaces.json"),
            ),
            project=under([".claude"], *_MARKDOWN, *_SKILL_PLUGINS),
        ),
        linked=_plugins,
        file_flags={
            "--settings": ("PATH",),
            "--mcp-config": ("PATH",),
            "--plugin-dir": plugins_at("PATH", "PATH/*"),
            "--add-dir": under(["PATH/.claude"], "settings*.json", *_MARKDOWN),
        },
        knows_command=_knows_command,
        unseen="command-line flags, an SDK's callbacks, and an organisation's server-side or MDM settings",
        harmless_keys=("enabledMcpjsonServers", "enabledMcpServers"),
        from_markdown=_subagent,
        has_exceptions=False,
    ),
    hooks=Hooks(
        at(f"{_FOLDER}/settings.json"), ".claude/settings.local.json", compaction="PostCompact", windows_shell="bash"
    ),
    backups=at(f"{_FOLDER}/backups/*"),
    elicits=True,
)
