"""The command line of `ariel wrap`: its options, reading one, and writing one into a client's entry."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mcp_server.errors import ConfigError
from mcp_server.flags import META_WORDS, CommandLine, flag_for, read_switch
from mcp_server.stderr import LEVELS

FROM_VARIABLE = re.compile(r"(?:^|(?<= ))env:(\w+)$")
"""Ends a URL or a header that a variable holds. Any account can read a command line, but not a variable."""
IN_ARGUMENT = re.compile(r"(?:^|(?<=[ =:]))env:(\w+)$")
"""Ends an argument of the server's command, which gets the variable if --secret fills that."""
_SECRET_PAIR = re.compile(r"[^=\s]+=[^=\s]+")
_PROGRAM = re.compile(r"(?:^|[/\\])(?:ariel(?:\.exe)?|mcp_server)$", re.IGNORECASE)
_USAGE = "See `ariel wrap --help`."


class Option(NamedTuple):
    """One flag of `ariel wrap`. Its name is that of the setting, or of the entry's key, that it stands for."""

    group: str
    help: str
    kind: str = "text"
    """`text`, `switch`, `count`, `seconds`, or one that can be repeated: `list`, `names` and `pairs`."""
    choices: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    """It has no effect without one of these options."""


SERVER, SANDBOX, SAVINGS, POLICIES, PLACES = "Server", "Sandbox", "Savings", "Policies", "Settings"
_SAVERS = ("meta", "result_tokens", "scripts")
OPTIONS = {
    "url": Option(SERVER, "Reach the server at this URL. `env:NAME` takes it from a variable."),
    "header": Option(
        SERVER, "`Name: VALUE`. A VALUE that ends in `env:NAME` gets that variable.", "list", (), ("url",)
    ),
    "secret": Option(
        SERVER,
        "`VARIABLE=NAME` fills a variable from `ariel secret`. An argument that ends in `env:VARIABLE` gets it too.",
        "pairs",
    ),
    "transport": Option(SERVER, "`http` or `sse`. Without it, both are tried.", "text", ("http", "sse"), ("url",)),
    "share": Option(
        SERVER,
        "`owner`: your sessions share one process, which starts at the first call. For a server that holds no state.",
        choices=("owner", "all", "session"),
    ),
    "startup_timeout": Option(SERVER, "Seconds that a shared server may take to start.", "seconds", (), ("share",)),
    "idle_timeout": Option(SERVER, "Seconds after which an idle shared server is stopped.", "seconds", (), ("share",)),
    "sandbox": Option(
        SANDBOX,
        "Confine the server to the current folder, with no network. A listed path in that folder narrows it.",
        "switch",
    ),
    "allow_read": Option(SANDBOX, "Confine it to what the --allow flags list. It may read this path.", "list"),
    "allow_write": Option(SANDBOX, "It may read and write this folder.", "list"),
    "allow_host": Option(SANDBOX, "It may reach this host: `NAME`, `*.NAME` or `NAME:PORT`.", "list"),
    "meta": Option(
        SAVINGS, "`1`, or the flag alone: one dispatcher. `split`: a reading and a writing one.", "text", META_WORDS
    ),
    "detail": Option(SAVINGS, "`signatures`, or `names` alone.", "text", ("signatures", "names"), ("meta",)),
    "result_tokens": Option(SAVINGS, "A larger result becomes a preview, and `ariel_result` reads the rest.", "count"),
    "scripts": Option(SAVINGS, "`read` or `write` lists `ariel_run`.", choices=("off", "read", "write")),
    "client": Option(SAVINGS, "Keep every tool flat that this client's rules or hooks may know.", needs=_SAVERS),
    "client_file": Option(SAVINGS, "The client's file, if it is not in its usual place.", needs=("client",)),
    "unknown_args": Option(
        SAVINGS,
        "`pass` lets a dispatched call have undeclared arguments.",
        "text",
        ("check", "pass"),
        ("meta", "scripts"),
    ),
    "read_only": Option(POLICIES, "Only reading tools.", "switch"),
    "include_tools": Option(POLICIES, "Only these tools: a comma list of names and globs.", "names"),
    "exclude_tools": Option(POLICIES, "Not these tools.", "names"),
    "confirm": Option(POLICIES, "Ask the person before each call of these tools.", "names"),
    "confirm_writes": Option(POLICIES, "The same, for those of these tools that can write.", "names"),
    "effects": Option(POLICIES, "`GLOB=read`, `write` or `destructive` corrects the server's hints.", "pairs"),
    "defaults": Option(POLICIES, "`NAME=VALUE` fills in an argument that a call leaves out.", "pairs"),
    "scope_arg": Option(POLICIES, "An argument that is hidden, and filled in with the owner."),
    "timeout": Option(POLICIES, "Seconds that a call may take.", "seconds"),
    "pin": Option(
        POLICIES, "What a changed definition gets: `warn`, `block` or `off`.", choices=("warn", "block", "off")
    ),
    "record": Option(PLACES, "Keep arguments and results, masked, for `ariel log show` and `replay`.", "switch"),
    "user_id": Option(PLACES, "The owner, for the audit log and --scope-arg."),
    "log_level": Option(
        PLACES, "Of Ariel's own lines on stderr: `debug`, `info`, `warning` or `error`.", choices=tuple(LEVELS)
    ),
    "data_dir": Option(PLACES, "Folder of the audit log, pins and logins."),
    "config": Option(PLACES, "Ariel's TOML file."),
}
REPEATABLE = tuple(name for name, option in OPTIONS.items() if option.kind in ("list", "names", "pairs"))


class WrapLine(NamedTuple):
    """What follows `ariel wrap`. A value is text as it was typed, a list of such texts, or True."""

    name: str
    options: dict[str, Any]
    command: list[str]

    def head(self) -> list[str]:
        """The words from `wrap` up to the server's own command."""
        words = ["wrap", self.name]
        for name in OPTIONS:
            value = self.options.get(name)
            if value is True:
                words.append(flag_for(name))
            elif value:
                for item in value if isinstance(value, list) else [value]:
                    words += [flag_for(name), item]
        if self.command:
            words.append("--")
        return words


class _Words(CommandLine):
    value_flags = {flag_for(name): name for name, option in OPTIONS.items() if option.kind != "switch"}  # noqa: RUF012
    switches = {flag_for(name): (name, True) for name, option in OPTIONS.items() if option.kind == "switch"}  # noqa: RUF012
    repeatable = REPEATABLE


def wrap_position(line: Sequence[object]) -> int | None:
    """Where `wrap` stands in a command line that runs `ariel wrap`."""
    for position, word in enumerate(line):
        if position and word == "wrap" and _PROGRAM.search(str(line[position - 1])):
            return position
    return None


def read_wrap_line(words: list[str]) -> WrapLine:
    """Raises ConfigError, which never quotes a value: it may be a secret."""
    own, command = words, []
    if "--" in words:
        own, command = words[: words.index("--")], words[words.index("--") + 1 :]
    read = _Words(own, takes_a_word=True)
    if len(read.others) != 1:
        raise ConfigError(f"Name one server, and put its command after `--`: ariel wrap NAME -- COMMAND... {_USAGE}")
    line = WrapLine(read.others[0], dict(read.flags), command)
    problems = [*read.problems, *filter(None, (_problem_with(name, line) for name in line.options))]
    if "--" in words and not command:
        problems.append("No command follows `--`.")
    if problems:
        raise ConfigError(f"{problems[0]} {_USAGE}")
    return line


def filled_argument(word: str, values: Mapping[str, str]) -> str:
    """With the value of the variable that it ends in, if that is one of these."""
    return IN_ARGUMENT.sub(lambda found: values.get(found[1], found[0]), word)


def is_on(value: object) -> bool:
    """Whether an option is given, and not as `0`, `off` or the like."""
    return bool(value) and value not in ("session", "auto") and read_switch(value) is not False


def _is_blank(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_is_blank, value))
    return not str(value).strip(", ")


def _problem_with(name: str, line: WrapLine) -> str | None:
    option, flag, value = OPTIONS[name], flag_for(name), line.options[name]
    if option.choices and value not in option.choices:
        return f"{flag} takes one of: {', '.join(option.choices)}."
    if name != "include_tools" and _is_blank(value):  # such as a variable that the client could not fill in
        return f"{flag} needs a value."
    if option.kind == "count" and not value.isdecimal():
        return f"{flag} takes a whole number."
    if option.kind == "seconds" and not re.fullmatch(r"\d*\.?\d+", value):
        return f"{flag} takes a number of seconds."
    if name == "secret" and not all(_SECRET_PAIR.fullmatch(item) for item in value):
        return f"{flag} takes VARIABLE=NAME, where NAME is that of `ariel secret set`."
    if option.kind == "pairs" and not all("=" in item for item in value):
        return f"{flag} takes NAME=VALUE."
    if name == "url" and (line.command or is_on(line.options.get("share"))):
        return "--url goes with neither a command nor --share."
    if option.group == SANDBOX and value and "url" in line.options:
        return f"{flag} does not go with --url: a remote server does not run on this machine."
    if option.group == SANDBOX and value and line.options.get("sandbox") is False:
        return f"{flag} does not go with --sandbox=off."
    if option.needs and not any(is_on(line.options.get(other)) for other in option.needs):
        return f"{flag} would have no effect without {' or '.join(map(flag_for, option.needs))}."
    return None
