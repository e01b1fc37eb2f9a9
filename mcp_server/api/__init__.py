"""Ariel inside another Python program. Importing it imports fastmcp."""

from mcp_server.api.building import build_server
from mcp_server.api.transform import TierTransform
from mcp_server.errors import ConfigError

__all__ = ["ConfigError", "TierTransform", "build_server"]
