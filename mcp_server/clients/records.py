"""What is known of each MCP client. Standard library only: `ariel hook` imports this, and must start fast.

The limits come from the clients' docs and their users' reports, and they move. Each names its source.
"""

from typing import TYPE_CHECKING, Literal

from mcp_server.clients.locations import at
from mcp_server.clients.model import ENTRY_NAME, Client, Dialect, Hooks, Kind, Limit, Rules

_ANTHROPIC = (
    Limit(Kind.NAME_CHARACTERS, "anthropics/claude-code#19882"),
    Limit(Kind.ROOT_COMBINATOR, "makenotion/notion-mcp-server#340"),
)
_OPENAI = (
    Limit(Kind.NAME_LENGTH, "OpenAI's SDK", 64),
    Limit(Kind.NAME_CHARACTERS, "OpenAI's SDK"),
    Limit(Kind.ROOT_COMBINATOR, "makenotion/notion-mcp-server#340"),
    Limit(Kind.NO_PROPERTIES, "inboxapi/cli#106"),
    Limit(Kind.DESCRIPTION_LENGTH, "on Azure OpenAI, modelcontextprotocol/servers#799", 1024, advisory=True),
)
_GEMINI = (Limit(Kind.NO_ITEMS, "backstage/backstage#34038"),)
_ANY_MODEL = (*_OPENAI, *_GEMINI)
"""For a client in which the user picks the model. OpenAI's rules include Anthropic's."""
_ANY_SCHEMA = tuple(limit for limit in _ANY_MODEL if limit.kind is not Kind.NAME_LENGTH)

_CLAUDE_SETTINGS = "${CLAUDE_CONFIG_DIR:-~/.claude}/settings.json"
_CODEX_FOLDER = "${CODEX_HOME:-~/.codex}"
_COPILOT_FOLDER = "${COPILOT_HOME:-~/.copilot}"
_GEMINI_FOLDER = "${GEMINI_CLI_HOME:-~}/.gemini"
_GOOSE_FOLDERS = ("${GOOSE_PATH_ROOT}/config", "${APPDATA}/Block/goose/config", "${CONFIG}/goose")
_OPENCODE_NAMES = ("opencode.json", "opencode.jsonc")
_OPENCODE_FILES = tuple("${XDG_CONFIG_HOME:-~/.config}/opencode/" + name for name in _OPENCODE_NAMES)
_VSCODE_EXTENSIONS = "${APP}/Code/User/globalStorage"

_RECORDS = (
    Client(
        "claude-desktop",
        "Claude Desktop",
        at(
            "${LOCALAPPDATA}/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
            "${APP}/Claude/claude_desktop_config.json",
        ),
        (),
        Dialect(variables="none"),
        (
            Limit(Kind.NAME_LENGTH, "anthropics/claude-code#19882", 64),
            Limit(Kind.LIST_CHANGED, "anthropics/claude-ai-mcp#960", advisory=True),
            *_ANTHROPIC,
        ),
    ),
    Client(
        "claude-code",
        "Claude Code",
        at("${CLAUDE_CONFIG_DIR:-~}/.claude.json"),
        (".mcp.json",),
        Dialect(required={"type": "stdio"}, reference="${NAME}"),
        (
            Limit(Kind.NAME_LENGTH, "anthropics/claude-code#19882", 64, f"mcp__{ENTRY_NAME}__"),
            Limit(Kind.DESCRIPTION_LENGTH, "Claude Code's changelog, 2.1.84", 2048),
            Limit(Kind.LIST_CHANGED, "in some versions, anthropics/claude-code#79826", advisory=True),
            *_ANTHROPIC,
        ),
        Rules(
            "claude-code",
            "mcp__SERVER__TOOL",
            ("${CLAUDE_CONFIG_DIR:-~}/.claude.json", _CLAUDE_SETTINGS, "${CLAUDE_CONFIG_DIR:-~/.claude}/agents/*.md"),
            (".claude/settings.json", ".claude/settings.local.json", ".claude/agents/*.md"),
            (
                "/etc/claude-code/managed-settings.json",
                "/Library/Application Support/ClaudeCode/managed-settings.json",
                "${PROGRAMFILES}/ClaudeCode/managed-settings.json",
            ),
        ),
        Hooks(
            at(_CLAUDE_SETTINGS),
            ".claude/settings.local.json",
            compaction="PostCompact",
        ),
        elicits=True,
    ),
    Client(
        "cursor",
        "Cursor",
        at("~/.cursor/mcp.json"),
        (".cursor/mcp.json",),
        Dialect(reference="${env:NAME}", renamed={"auth": "oauth"}),
        (
            Limit(Kind.TOOL_COUNT, "as of September 2025, Snowflake-Labs/mcp#77", 80),
            Limit(Kind.NAME_LENGTH, "ComposioHQ/composio#2788", 60, ENTRY_NAME),
            *_ANY_SCHEMA,
        ),
        Rules(
            "cursor",
            "SERVER:TOOL",
            ("~/.cursor/cli-config.json", "~/.cursor/hooks.json"),
            (".cursor/cli.json", ".cursor/hooks.json"),
        ),
        elicits=True,
    ),
    Client(
        "vscode",
        "VS Code",
        at("${APP}/Code/User/mcp.json"),
        (".vscode/mcp.json",),
        Dialect("servers", required={"type": "stdio"}, reference="${env:NAME}"),
        (Limit(Kind.TOOL_COUNT, "VS Code's FAQ", 128), *_ANY_MODEL),
        elicits=True,
    ),
    Client(
        "codex",
        "Codex",
        at(f"{_CODEX_FOLDER}/config.toml"),
        (".codex/config.toml",),
        Dialect("mcp_servers", syntax="toml", pass_env_key="env_vars", variables="none"),
        (
            Limit(Kind.LIST_CHANGED, "openai/codex#37417", advisory=True),
            Limit(Kind.STARTUP_SECONDS, "Codex's default `startup_timeout_sec`", 10, advisory=True),
            *_OPENAI,
        ),
        Rules(
            "codex",
            "mcp__SERVER__TOOL",
            (f"{_CODEX_FOLDER}/config.toml", f"{_CODEX_FOLDER}/hooks.json"),
            (".codex/config.toml", ".codex/hooks.json"),
        ),
        Hooks(
            at(f"{_CODEX_FOLDER}/hooks.json"),
            ".codex/hooks.json",
            remark="Codex runs a hook only once you have trusted it there.",
        ),
        elicits=True,
    ),
    Client(
        "gemini",
        "Gemini CLI",
        at(f"{_GEMINI_FOLDER}/settings.json"),
        (".gemini/settings.json",),
        Dialect(variables="$NAME", reference="${NAME}", timeout_unit="ms"),
        (Limit(Kind.NAME_LENGTH, "Gemini CLI's docs", 63, f"mcp_{ENTRY_NAME}_"), *_GEMINI),
        Rules(
            "gemini",
            "mcp_SERVER_TOOL",
            tuple(
                f"{_GEMINI_FOLDER}/{name}"
                for name in ("settings.json", "mcp-server-enablement.json", "policies/*.toml")
            ),
            (".gemini/settings.json", ".gemini/policies/*.toml"),
            (
                "/etc/gemini-cli",
                "/Library/Application Support/GeminiCli",
                "${PROGRAMDATA}/gemini-cli",
            ),
        ),
        Hooks(
            at(f"{_GEMINI_FOLDER}/settings.json"),
            ".gemini/settings.json",
            prompt="BeforeAgent",
            turn_end="AfterAgent",
            compaction="PreCompress",
            reply_field="prompt_response",
            starts_after_compaction=False,
            timeout_unit="ms",
        ),
    ),
    Client(
        "windsurf",
        "Windsurf",
        at("${CONFIG}/devin/mcp_config.json", "~/.codeium/windsurf/mcp_config.json", default=1),
        (".devin/mcp_config.json",),
        Dialect(reference="${env:NAME}"),
        (Limit(Kind.TOOL_COUNT, "Windsurf's docs", 100), *_ANY_MODEL),
        Rules("windsurf", "SERVER:TOOL", ("~/.codeium/windsurf/hooks.json",), (".windsurf/hooks.json",)),
    ),
    Client(
        "opencode",
        "OpenCode",
        at(*_OPENCODE_FILES),
        _OPENCODE_NAMES,
        Dialect(
            "mcp",
            nested_key="servers",
            command_is_list=True,
            env_key="environment",
            required={"type": "local"},
            variables="{env:NAME}",
            reference="{env:NAME}",
            timeout_unit="ms",
        ),
        (Limit(Kind.NAME_LENGTH, "OpenAI's SDK", 64, f"{ENTRY_NAME}_"), *_ANY_SCHEMA),
        Rules("opencode", "SERVER_TOOL", _OPENCODE_FILES, _OPENCODE_NAMES),
    ),
    Client(
        "zed",
        "Zed",
        at("${CONFIG}/zed/settings.json"),
        (".zed/settings.json",),
        Dialect("context_servers", variables="none"),
        _ANY_MODEL,
        Rules("zed", "mcp:SERVER:TOOL", ("${CONFIG}/zed/settings.json",)),
    ),
    Client(
        "cline",
        "Cline",
        at(
            "${CLINE_MCP_SETTINGS_PATH:-~/.cline/data/settings/cline_mcp_settings.json}",
            f"{_VSCODE_EXTENSIONS}/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        ),
        (),
        Dialect(reference="${env:NAME}", timeout_unit="s"),
        _ANY_MODEL,
    ),
    Client(
        "roo",
        "Roo Code",
        at(f"{_VSCODE_EXTENSIONS}/rooveterinaryinc.roo-cline/settings/mcp_settings.json"),
        (".roo/mcp.json",),
        Dialect(reference="${env:NAME}", timeout_unit="s"),
        _ANY_MODEL,
    ),
    Client(
        "copilot",
        "Copilot CLI",
        at(f"{_COPILOT_FOLDER}/mcp-config.json"),
        (".github/mcp.json",),
        Dialect(required={"type": "local", "tools": ["*"]}, variables="$NAME", reference="${NAME}", timeout_unit="ms"),
        _ANY_MODEL,
        Rules("copilot", "SERVER(TOOL)", (f"{_COPILOT_FOLDER}/settings.json", f"{_COPILOT_FOLDER}/config.json")),
    ),
    Client(
        "kiro",
        "Kiro",
        at("~/.kiro/settings/mcp.json"),
        (".kiro/settings/mcp.json",),
        Dialect(reference="${NAME}", timeout_unit="ms"),
        _ANY_MODEL,
    ),
    Client(
        "goose",
        "Goose",
        at(*(f"{folder}/config.yaml" for folder in _GOOSE_FOLDERS)),
        (),
        Dialect(
            "extensions",
            syntax="yaml",
            command_key="cmd",
            env_key="envs",
            pass_env_key="env_keys",
            keyring=True,
            required={"type": "stdio", "name": ENTRY_NAME, "description": "MCP gateway", "enabled": True},
            timeout_unit="s",
            renamed={"uri": "url", "available_tools": "include_tools"},
        ),
        (Limit(Kind.NAME_LENGTH, "OpenAI's SDK", 64, f"{ENTRY_NAME}__"), *_ANY_SCHEMA),
        Rules("goose", "SERVER__TOOL", tuple(f"{folder}/permission.yaml" for folder in _GOOSE_FOLDERS)),
        elicits=True,
    ),
)
CLIENTS = {client.name: client for client in _RECORDS}

if TYPE_CHECKING:
    ClientName = str
else:
    ClientName = Literal[tuple(CLIENTS)]  # the command line offers these as its choices
