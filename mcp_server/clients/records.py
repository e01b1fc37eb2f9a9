"""What is known of MCP clients: where each keeps its servers, and what it cannot take.

The limits come from the clients' docs and their users' reports, and they move. Each names its source.
"""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal

from platformdirs import user_config_path

ENTRY_NAME = "ariel"
"""What Ariel is called in a client's config. Some clients count it toward the length of each tool's name."""

ClientName = Literal["claude-desktop", "claude-code", "cursor", "vscode", "codex", "gemini", "windsurf"]


class Kind(StrEnum):
    TOOL_COUNT = "tool count"
    NAME_LENGTH = "name length"
    NAME_CHARACTERS = "name characters"
    DESCRIPTION_LENGTH = "description length"
    ROOT_COMBINATOR = "root combinator"
    NO_PROPERTIES = "no properties"
    NO_ITEMS = "array without items"
    LIST_CHANGED = "list changes"
    STARTUP_SECONDS = "start-up"


@dataclass(frozen=True)
class Limit:
    kind: Kind
    source: str
    most: int = 0
    name_prefix: str = ""
    """What the client puts before a tool's name, and counts."""
    advisory: bool = False
    """Passing it is worth a note but is no fault: it holds only in some set-ups, or Ariel works around it."""


@dataclass(frozen=True)
class Client:
    name: ClientName
    title: str
    user_file: str
    """From `~`, or else from the platform's folder for application settings."""
    project_file: str | None
    limits: tuple[Limit, ...]
    key: str = "mcpServers"
    typed: bool = False
    """Its entries say `"type": "stdio"`."""
    reference: str | None = None
    """How an entry refers to the variable NAME."""
    folder_variable: str | None = None
    """It moves the user's file to another folder."""

    @property
    def is_toml(self) -> bool:
        return self.user_file.endswith(".toml")

    def user_path(self) -> Path:
        path = Path(self.user_file).expanduser()
        if folder := os.environ.get(self.folder_variable or ""):
            return Path(folder).expanduser().absolute() / path.name
        return path if path.is_absolute() else user_config_path(roaming=True) / path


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

CLIENTS: dict[str, Client] = {
    client.name: client
    for client in (
        Client(
            "claude-desktop",
            "Claude Desktop",
            "Claude/claude_desktop_config.json",
            None,
            (
                Limit(Kind.NAME_LENGTH, "anthropics/claude-code#19882", 64),
                Limit(Kind.LIST_CHANGED, "anthropics/claude-ai-mcp#960", advisory=True),
                *_ANTHROPIC,
            ),
        ),
        Client(
            "claude-code",
            "Claude Code",
            "~/.claude.json",
            ".mcp.json",
            (
                Limit(Kind.NAME_LENGTH, "anthropics/claude-code#19882", 64, f"mcp__{ENTRY_NAME}__"),
                Limit(Kind.DESCRIPTION_LENGTH, "Claude Code's changelog, 2.1.84", 2048),
                Limit(Kind.LIST_CHANGED, "in some versions, anthropics/claude-code#79826", advisory=True),
                *_ANTHROPIC,
            ),
            typed=True,
            reference="${NAME}",
            folder_variable="CLAUDE_CONFIG_DIR",
        ),
        Client(
            "cursor",
            "Cursor",
            "~/.cursor/mcp.json",
            ".cursor/mcp.json",
            (
                Limit(Kind.TOOL_COUNT, "as of September 2025, Snowflake-Labs/mcp#77", 80),
                Limit(Kind.NAME_LENGTH, "ComposioHQ/composio#2788", 60, ENTRY_NAME),
                *(limit for limit in _ANY_MODEL if limit.kind is not Kind.NAME_LENGTH),
            ),
            reference="${env:NAME}",
        ),
        Client(
            "vscode",
            "VS Code",
            "Code/User/mcp.json",
            ".vscode/mcp.json",
            (Limit(Kind.TOOL_COUNT, "VS Code's FAQ", 128), *_ANY_MODEL),
            key="servers",
            typed=True,
            reference="${env:NAME}",
        ),
        Client(
            "codex",
            "Codex",
            "~/.codex/config.toml",
            ".codex/config.toml",
            (
                Limit(Kind.LIST_CHANGED, "openai/codex#37417", advisory=True),
                Limit(Kind.STARTUP_SECONDS, "Codex's default `startup_timeout_sec`", 10, advisory=True),
                *_OPENAI,
            ),
            key="mcp_servers",
            folder_variable="CODEX_HOME",
        ),
        Client(
            "gemini",
            "Gemini CLI",
            "~/.gemini/settings.json",
            ".gemini/settings.json",
            (Limit(Kind.NAME_LENGTH, "Gemini CLI's docs", 63), *_GEMINI),
            reference="${NAME}",
        ),
        Client(
            "windsurf",
            "Windsurf",
            "~/.codeium/windsurf/mcp_config.json",
            None,
            (Limit(Kind.TOOL_COUNT, "Windsurf's docs", 100), *_ANY_MODEL),
            reference="${env:NAME}",
        ),
    )
}
