"""The MCP server over a gateway. Importing it imports the MCP SDK, which takes a second."""

from mcp_server.server.handlers import Server

__all__ = ["Server"]
