"""The `ariel` command. Each command is a module, imported only when it is used."""

import sys

from cyclopts import App, CycloptsError

from mcp_server import __version__
from mcp_server.errors import ConfigError
from slots.errors import ToolError

COMMANDS = ("serve", "keys", "model", "store")
"""Each names a module of this package, whose `command` is a function or a cyclopts App."""


def build_app() -> App:
    app = App(
        name="ariel", help="An MCP gateway: memory tools and any MCP server, for few tokens.", version=__version__
    )
    for name in COMMANDS:
        app.command(f"mcp_server.cli.{name}:command", name=name)
    return app


def main() -> None:
    try:
        build_app()(_with_meta_value(sys.argv[1:]), exit_on_error=False)
    except CycloptsError:
        sys.exit(2)
    except (ConfigError, ToolError) as error:
        print(f"ariel: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)


def _with_meta_value(arguments: list[str]) -> list[str]:
    """`--meta` may stand alone or take a value, which cyclopts cannot express."""
    following = [*arguments[1:], "-"]
    return [
        "--meta=1" if argument == "--meta" and after.startswith("-") else argument
        for argument, after in zip(arguments, following, strict=False)
    ]
