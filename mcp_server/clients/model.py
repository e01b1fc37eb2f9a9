"""What a client's record holds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from mcp_server.clients.draft import Draft, Table
from mcp_server.clients.locations import Location

ENTRY_NAME = "ariel"
"""What Ariel is called in a client's config. Some clients count it toward the length of each tool's name."""

Syntax = Literal["json", "toml", "yaml"]
Verdict = Literal["deny", "ask", "allow", "off", "hook"]


class Kind(StrEnum):
    """What a limit is about."""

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
    """Something that a client refuses in a listing. Limits move, so each names the docs or report that it is from."""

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
    needs_args: bool = False
    """An entry must have `args`, even if that is empty."""
    url_key: str = "url"
    headers_key: str = "headers"
    remote_types: Mapping[str, str] = field(default_factory=dict)
    """A remote entry's `type`, for `http` and for `sse`."""
    variables: Literal["none", "${NAME}", "$NAME", "{env:NAME}"] = "${NAME}"
    """The references that the client fills in. `$NAME` includes `${NAME}`, which includes `${env:NAME}`."""
    has_own_commands: bool = False
    """`${command:NAME}` is a command of the client's, and no program."""
    reference: str | None = None
    """How Ariel's entry refers to the variable NAME."""
    timeout_unit: Literal["s", "ms"] | None = None
    """None where versions disagree, or the docs do not say."""
    timeout_key: str = "timeout"
    """Limits how long the client waits for a call."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Ariel's name for each key that has this meaning in this client's files alone."""
    allow_list: tuple[str, ...] = ()
    """The keys that lead to a list of servers. Where the file has that list, the client starts no other server."""
    recognises: Callable[[Table, Syntax], bool] | None = None
    """Whether a file's content shows that it is this client's. Without this function, having `key` shows it."""


@dataclass(frozen=True)
class Section:
    """A part of a file, below its top, that has servers of its own."""

    place: tuple[str, ...]
    """The keys that lead to it."""
    project: Path | None = None
    """Its servers run only there."""


@dataclass(frozen=True)
class Quirks:
    """What only this client writes in its file.

    It is understood in every file, since entries get copied and a file need not show whose it is. So each function
    here must leave alone what lacks this client's keys.
    """

    renamed: Mapping[str, str] = field(default_factory=dict)
    """Ariel's name for each of an entry's keys. `oauth.NAME` is a key of the `oauth` table."""
    obstacles: Mapping[str, str] = field(default_factory=dict)
    """Keys with which Ariel cannot run a server as the client does, and why."""
    approvals: tuple[str, ...] = ()
    """Keys that let calls through without asking."""
    built_in_types: tuple[str, ...] = ()
    """Each `type` of entry that is a part of the client, in lower-case letters alone."""
    sections: Callable[[Table], Iterable[Section]] | None = None
    before: Callable[[Draft], None] | None = None
    """Translates what the tables above cannot, before keys are renamed."""
    after: Callable[[Draft], None] | None = None
    """The same, once keys and variables are in Ariel's form."""


@dataclass(frozen=True)
class ClientRule:
    """One rule of a client's files, in the form that all clients' rules are read into."""

    verdict: Verdict
    pattern: str
    """A glob over the client's names for tools. For `off`, a server's name; for `hook`, a regular expression."""
    conditional: bool = False
    """It holds only for some arguments, modes or agents."""
    project: Path | None = None
    """It holds only there."""
    file: Path = Path()
    reads_call: bool = False
    """It looks at the call's arguments or the tool's hints, which are not the same for a dispatcher."""
    any_case: bool = False
    """For `off`: the client compares the server's name without its case."""


@dataclass(frozen=True)
class Places:
    """Path templates, in which `**` stands for any depth of folders."""

    user: tuple[str, ...] = ()
    project: tuple[str, ...] = ()
    """Relative to a project's folder."""


@dataclass(frozen=True)
class Rules:
    """Where a client keeps the rules that deny a tool, ask before it, or switch a server off."""

    read: Callable[[Table, Path], Iterable[ClientRule]] | None = None
    """The rules in one of the files, given its content and its path."""
    tool_name: str = "TOOL"
    """How a rule names a tool, with SERVER and TOOL."""
    other_tool_names: tuple[str, ...] = ()
    """How its hooks, or its other versions, name one."""
    user_files: tuple[str, ...] = ()
    project_files: tuple[str, ...] = ()
    """`import` copies the rules of these two."""
    managed_files: tuple[str, ...] = ()
    """An administrator's."""
    other_files: Places = Places()
    """Further files that may name a tool or hold a hook, such as agents, commands and skills."""
    hook_programs: Places = Places()
    """Each file there is a program that may see every call."""
    linked: Callable[[Table, Path], Iterable[str]] | None = None
    """Templates for the further files that one of the files names. A relative one starts at a project's folder."""
    file_flags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The client's flags that name further files, each with templates in which PATH is its value."""
    inline_variables: tuple[str, ...] = ()
    """Variables whose value is a config in JSON."""
    knows_command: Callable[[Table, str, Table], bool] | None = None
    """Whether a file's content has a rule on the command or URL of a server, given its name and its entry."""
    unseen: str = "command-line flags, choices made in its interface, and an organisation's server-side settings"
    """The kinds of rule that are in none of these files."""
    harmless_keys: tuple[str, ...] = ()
    """They name servers, and restrict nothing."""
    from_markdown: Callable[[str], Table] | None = None
    """Turns the text of a `.md` file among them into content for `read`."""
    has_exceptions: bool = True
    """An allow rule can beat a deny or ask rule."""


@dataclass(frozen=True)
class Hooks:
    """Where a client keeps its hooks, and how it names and words their events."""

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
    windows_shell: Literal["cmd", "bash", "powershell"] = "cmd"
    """What runs a hook's command line on Windows."""
    remark: str = ""
    """What the person must still do once the entries are written."""

    @property
    def events(self) -> list[str]:
        return [event for event in (self.start, self.prompt, self.turn_end, self.compaction) if event]


@dataclass(frozen=True)
class Habits:
    """What a client does with its servers' tools. The defaults are those of one that saves no tokens by itself."""

    sends: Literal["schemas", "names", "nothing"] = "schemas"
    """What every request holds of each tool. With less than its schema, the model looks the tool up."""
    tokens_per_schema: int = 0
    """What it adds to each tool's name, description and schema, as `scripts/bench clients` finds it."""
    large_results: Literal["whole", "file", "script"] = "whole"
    """Whether a large result goes to the model, into a file, or to the model's own script."""
    greets_as: tuple[str, ...] = ()
    """The names that it gives in `clientInfo`. With `large_results="script"`, whoever gives one gets no previews."""
    tells_folder: bool = True
    """Its roots, or the folder in which it starts a server, are those of the person's work."""
    lists_once: bool = False
    """It ignores `list_changed`, so a server that misses its first listing is lost for the whole session."""
    trusts_harmless_writes: bool = False
    """It runs a writing tool unasked if its hints say that it is neither destructive nor open to the world."""
    passes_environment: bool = False
    """A server gets all of the client's own variables, and not a chosen few."""
    session_variables: tuple[str, ...] = ()
    """Globs for the variables that it gives its servers, and that differ from one session to the next."""
    session_folders: tuple[str, ...] = ()
    """Globs for the folders that it makes for one session, and puts on its servers' PATH."""


@dataclass(frozen=True)
class Client:
    """The record of one MCP client."""

    name: str
    title: str
    user_file: Location
    project_files: tuple[str, ...]
    dialect: Dialect
    limits: tuple[Limit, ...]
    quirks: Quirks = Quirks()
    habits: Habits = Habits()
    rules: Rules = Rules()
    hooks: Hooks | None = None
    backups: Location | None = None
    """Where it keeps copies of its file, other than beside it."""
    elicits: bool = False
    """It is known to show a server's question to the person, which `confirm` needs."""
    samples: bool = False
    """It is known to let a server ask its model."""

    @property
    def key(self) -> str:
        return self.dialect.key
