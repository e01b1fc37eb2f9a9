"""The list of commands, and running one. Each command is a module, imported only when it is used."""

import errno
import io
import keyword
import logging
import os
import sys

from cyclopts import App, CycloptsError, Group, UnknownOptionError

from mcp_server import __version__
from mcp_server.cli.output.terminal import visible
from mcp_server.errors import ConfigError
from mcp_server.flag_table import SWITCHES, VALUE_FLAGS
from mcp_server.flags import no_effect, with_meta_value
from mcp_server.logs import log_to_stderr
from mcp_server.stderr import with_time
from mcp_server.tracing.setup import ignore_other_propagators
from slots.errors import ToolError

_GROUPS = {
    "Set up": {
        "adopt": "Wrap a client's servers and add memory, or undo that.",
        "add": "Add a server to ariel.toml.",
        "remove": "Remove a server from ariel.toml.",
        "install": "Print a client's entry for Ariel, or write it into the client's file.",
        "import": "Add a client's servers to ariel.toml.",
        "login": "Sign in to a server.",
        "logout": "Revoke and forget a server's tokens.",
        "secret": "Set, list and remove the secrets that servers are given.",
        "approve": "Review and accept a server's changed definitions.",
    },
    "Serve": {
        "serve": "Serve MCP on stdio or HTTP.",
        "wrap": "Serve one server as itself.",
        "status": "What runs: servers, their clients, and the background process.",
        "stop": "End the background process.",
        "restart": "Restart a server wherever it runs.",
        "hook": "Answer a client's hook event with memories.",
    },
    "Inspect": {
        "ui": "Open a local page: servers, calls, the catalog and memory.",
        "catalog": "Every tool, how it is shown, and what it costs.",
        "tiers": "Tiers and presets side by side, flat and collapsed.",
        "explain": "Why a tool is in or out, and how to call it.",
        "call": "Call a tool.",
        "doctor": "Check the settings, the store, each server and a client's limits.",
        "log": "List calls, show one, or make it again.",
        "usage": "Calls and tokens per tool, and the tools that are never used.",
        "fit": "Settings that reach the same tools within a token budget.",
    },
    "Maintain": {
        "memory": "List, search, edit and forget memories.",
        "keys": "Create, list, edit, revoke and back up API keys.",
        "store": "Look after the memory store.",
        "model": "Fetch and inspect the embedding model.",
        "completion": "Print the completion script for a shell.",
    },
}
COMMANDS = tuple(name for group in _GROUPS.values() for name in group)
"""Each names a module of `commands`, whose `command` is a function or a cyclopts App."""

_HELP = """An MCP gateway: memory tools and any MCP server, for few tokens.

Example: ariel catalog --expose agent --meta"""
_TAKE_A_WORD = ("adopt", "install", "hook", "wrap", "catalog", "explain", "call")
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def build_app(wanted: str | None = None) -> App:
    """The summaries are for the list of commands. The `wanted` one speaks through its own docstring."""
    app = App(name="ariel", help=_HELP, version=__version__, group_commands=Group("Options", sort_key=len(_GROUPS)))
    for rank, (title, summaries) in enumerate(_GROUPS.items()):
        group = Group(title, sort_key=rank)
        for place, (name, summary) in enumerate(summaries.items()):
            module = f"{name}_" if keyword.iskeyword(name) else name
            target = f"mcp_server.cli.commands.{module}:command"
            app.command(target, name=name, group=group, sort_key=place, help=None if name == wanted else summary)
    return app


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a description may be in a script that this encoding lacks
    try:
        try:
            _dispatch(sys.argv[1:])
        finally:
            if not sys.stdout.closed:
                sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        if error.errno == errno.ENOSPC:
            _fail("The disk is full, so the output is incomplete. Free some space.", 1)
        sys.exit(_PIPE_CLOSED)


def _dispatch(arguments: list[str]) -> None:
    wanted = arguments[0] if arguments else None
    log_to_stderr()
    ignore_other_propagators()
    logging.getLogger("mcp_server").setLevel(logging.ERROR)  # a command words its own warnings, once
    if wanted != "__complete":
        arguments = with_meta_value(arguments, takes_a_word=wanted in _TAKE_A_WORD)  # cyclopts cannot express this
    try:
        build_app(wanted)(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        _fail(_usage_problem(error), 2)
    except ConfigError as error:
        _fail(str(error), 2)
    except ToolError as error:
        _fail(str(error), 1)


def _usage_problem(error: CycloptsError) -> str:
    command = " ".join(["ariel", *(error.command_chain or ())])
    problem = str(error).strip()
    if isinstance(error, UnknownOptionError):
        flag = (error.token.keyword or error.token.value).partition("=")[0]
        if flag in VALUE_FLAGS or flag in SWITCHES:
            problem = f"{no_effect(flag, command)} `ariel serve` takes it."
    return f"{problem} See `{command} --help`."


def _fail(message: str, status: int) -> None:
    line = f"ariel: {visible(message)}"
    if sys.argv[1:2] == ["serve"]:  # its stderr is a log
        line = with_time(line)
    print(line, file=sys.stderr)
    sys.exit(status)
