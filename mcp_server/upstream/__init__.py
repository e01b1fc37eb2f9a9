"""Other people's MCP servers as a source of tools: their config, connections, supervision and catalog cache."""
