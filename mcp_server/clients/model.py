"""What a client's record holds. Standard library only: `ariel hook` imports this, and must start fast."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from mcp_server.clients.locations import Location

ENTRY_NAME = "ariel"
"""What Ariel is called in a client's config. Some clients count it toward the length of each tool's name."""

Syntax = Literal["json", "toml", "yaml"]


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
class Dialect:
    """How a client writes a server's entry."""

    key: str = "mcpServers"
    """The top-level key that holds the servers."""
    nested_key: str | None = None
    """Newer versions keep the servers one level further down, under this key."""
    syntax: Syntax = "json"
    command_key: str = "command"
    command_is_list: bool = False
    """The program and its arguments are one list."""
    env_key: str = "env"
    pass_env_key: str | None = None
    """Lists the variables that are passed on by name."""
    keyring: bool = False
    """The client takes those variables from its own store of secrets, and fails on one that it lacks."""
    required: Mapping[str, Any] = field(default_factory=dict)
    """Keys that Ariel's own entry needs besides its command."""
    variables: Literal["none", "${NAME}", "$NAME", "{env:NAME}"] = "${NAME}"
    """The references that the client fills in. `$NAME` includes `${NAME}`, which includes `${env:NAME}`."""
    reference: str | None = None
    """How Ariel's entry refers to the variable NAME."""
    timeout_unit: Literal["s", "ms"] | None = None
    """None where versions disagree, or the docs do not say."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Keys that only this client has, and Ariel's name for each."""


@dataclass(frozen=True)
class Rules:
    """Where a client keeps the rules that deny a tool, ask before it, or switch a server off."""

    reader: Literal["claude-code", "codex", "cursor", "windsurf", "gemini", "opencode", "zed", "goose", "copilot"]
    tool_name: str
    """How a rule names a tool, with SERVER and TOOL."""
    user_files: tuple[str, ...] = ()
    project_files: tuple[str, ...] = ()
    managed_files: tuple[str, ...] = ()
    """An administrator's. Ariel says that they exist, and does not read them."""


@dataclass(frozen=True)
class Hooks:
    user_file: Location
    project_file: str
    start: str = "SessionStart"
    prompt: str = "UserPromptSubmit"
    turn_end: str = "Stop"
    compaction: str | None = None
    """These four are the client's names for the events that `ariel hook` is installed for."""
    reply_field: str = "last_assistant_message"
    """Where the event at a turn's end has the model's reply."""
    starts_after_compaction: bool = True
    timeout_unit: Literal["s", "ms"] = "s"
    most_characters: int = 10_000
    """Of the context in one answer. Claude Code's limit stands in where a client documents none."""
    remark: str = ""
    """What the person must still do once the entries are written."""

    @property
    def events(self) -> list[str]:
        return [event for event in (self.start, self.prompt, self.turn_end, self.compaction) if event]


@dataclass(frozen=True)
class Client:
    name: str
    title: str
    user_file: Location
    project_files: tuple[str, ...]
    dialect: Dialect
    limits: tuple[Limit, ...]
    rules: Rules | None = None
    hooks: Hooks | None = None
    elicits: bool = False
    """It is known to show a server's question to the person, which `confirm` needs."""

    @property
    def key(self) -> str:
        return self.dialect.key
