"""The `ariel` command. A hook or a front is reached from here, before the command line's libraries are imported."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & {*sys.argv}:
        from mcp_server.hooks.command import run as run_hook

        run_hook(sys.argv[2:])

    from mcp_server.cli.app import run

    run()
