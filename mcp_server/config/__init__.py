"""ariel.toml, server entries, variables, and the reading of clients' files."""

from mcp_server.config.load import Config, load_config

__all__ = ["Config", "load_config"]
