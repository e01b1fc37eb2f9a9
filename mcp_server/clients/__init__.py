"""One record per MCP client: its paths, dialect, limits and hooks."""
