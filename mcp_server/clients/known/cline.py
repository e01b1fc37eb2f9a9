"""Cline, as a command and as an extension of VS Code."""

from mcp_server.clients.locations import VSCODE_EXTENSIONS, at
from mcp_server.clients.model import Client, Dialect, Habits, Places, Quirks, Rules
from mcp_server.clients.providers import ANY_MODEL
from mcp_server.clients.rule_reading import skills_in, under

_FOLDERS = ("${CLINE_DIR:-~/.cline}", "~/Documents/Cline")
_PROGRAMS = ("hooks/*ToolUse*", "plugins/**/*.js", "plugins/**/*.ts")

CLIENT = Client(
    name="cline",
    title="Cline",
    user_file=at(
        "${CLINE_MCP_SETTINGS_PATH:-~/.cline/data/settings/cline_mcp_settings.json}",
        f"{VSCODE_EXTENSIONS}/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    ),
    project_files=(),
    habits=Habits(tells_folder=False),
    dialect=Dialect(reference="${env:NAME}", timeout_unit="s", remote_types={"http": "streamableHttp", "sse": "sse"}),
    limits=ANY_MODEL,
    quirks=Quirks(approvals=("autoApprove",)),
    rules=Rules(
        tool_name="SERVER__TOOL",
        other_files=Places(
            user=(*under(_FOLDERS, "data/settings/global-settings.json", "agents/*"), *skills_in(*_FOLDERS)),
            project=(".cline/agents/*", *skills_in(".cline", ".clinerules", ".claude", ".agents")),
        ),
        hook_programs=Places(
            user=under(_FOLDERS, *_PROGRAMS, "Hooks/*ToolUse*", "Rules/Hooks/*ToolUse*", "Plugins/*"),
            project=under([".cline", ".clinerules"], *_PROGRAMS),
        ),
    ),
)
