"""The child process of an `openapi` entry: an HTTP API as an MCP server, through fastmcp's provider."""
