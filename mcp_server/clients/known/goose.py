"""Goose. Its file is YAML, and lists its own parts among the servers."""

from collections.abc import Iterator
from pathlib import Path

from mcp_server.clients.draft import Draft, Table
from mcp_server.clients.locations import at
from mcp_server.clients.model import ENTRY_NAME, Client, ClientRule, Dialect, Habits, Kind, Limit, Places, Quirks, Rules
from mcp_server.clients.providers import ANY_SCHEMA
from mcp_server.clients.rule_reading import (
    TOOL_USE_EVENTS,
    hook_rules,
    names_in,
    plugin_parts,
    plugins_at,
    skills_in,
    under,
)
from mcp_server.messages import object_in

_FOLDERS = ("${GOOSE_PATH_ROOT}/config", "${APPDATA}/Block/goose/config", "${CONFIG}/goose")


def _drop_empty_tool_list(draft: Draft) -> None:
    """An empty list stands for all tools."""
    if draft.left.get("available_tools") == []:
        del draft.left["available_tools"]


def _rules(document: Table, _: Path) -> Iterator[ClientRule]:
    chosen = object_in(document, "user")
    for name in names_in(chosen, "never_allow"):
        yield ClientRule("deny", name)
    for name in names_in(chosen, "ask_before"):
        yield ClientRule("ask", name)
    yield from hook_rules(document, *TOOL_USE_EVENTS, plain_is_exact=False)


CLIENT = Client(
    name="goose",
    title="Goose",
    user_file=at(*(f"{folder}/config.yaml" for folder in _FOLDERS)),
    project_files=(),
    dialect=Dialect(
        "extensions",
        syntax="yaml",
        command_key="cmd",
        env_key="envs",
        pass_env_key="env_keys",
        keyring=True,
        required={"type": "stdio", "name": ENTRY_NAME, "description": "MCP gateway", "enabled": True},
        timeout_unit="s",
        needs_args=True,
        url_key="uri",
        remote_types={"http": "streamable_http", "sse": "sse"},
        renamed={"uri": "url", "available_tools": "include_tools"},
    ),
    limits=(Limit(Kind.NAME_LENGTH, "OpenAI's SDK", 64, f"{ENTRY_NAME}__"), *ANY_SCHEMA),
    quirks=Quirks(built_in_types=("builtin", "platform", "frontend", "inlinepython"), before=_drop_empty_tool_list),
    rules=Rules(
        read=_rules,
        tool_name="SERVER__TOOL",
        user_files=under(_FOLDERS, "permission.yaml"),
        other_files=Places(
            user=(
                *under(_FOLDERS, "recipes/*.yaml", "recipes/*.json"),
                *skills_in(*_FOLDERS, "~/.agents"),
                *plugins_at("~/.agents/plugins/*"),
            ),
            project=(
                *under([".goose"], "recipes/*.yaml", "recipes/*.json"),
                *skills_in(".goose", ".agents"),
                *plugins_at(".agents/plugins/*"),
            ),
        ),
        linked=plugin_parts,
        file_flags={"--recipe": ("PATH",)},
        unseen="recipes kept elsewhere, and the list of allowed commands at `GOOSE_ALLOWLIST`",
    ),
    habits=Habits(passes_environment=True),
    elicits=True,
)
