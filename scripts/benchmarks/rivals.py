"""The yardsticks: `rivals.py floor` is a bare fastmcp server, and `rivals.py proxy COMMAND...` its stock proxy."""

import os
import sys

os.environ["FASTMCP_CHECK_FOR_UPDATES"] = "off"


def floor():
    from fastmcp import FastMCP

    server = FastMCP("floor")

    @server.tool
    async def echo(text: str) -> str:
        """Give the text back."""
        return text

    return server


def proxy(command, *arguments):
    from fastmcp.client.transports import StdioTransport
    from fastmcp.server import create_proxy

    return create_proxy(StdioTransport(command, list(arguments)))


if __name__ == "__main__":
    {"floor": floor, "proxy": proxy}[sys.argv[1]](*sys.argv[2:]).run(show_banner=False, log_level="ERROR")
