"""The `ariel` command."""


def main() -> None:
    from mcp_server.cli.app import run

    run()
