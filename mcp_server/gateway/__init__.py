"""What a caller sees, and the one path that every call takes."""

from mcp_server.gateway.core import Gateway

__all__ = ["Gateway"]
