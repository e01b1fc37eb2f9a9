"""What the one client of a gateway on stdio offers to servers."""

from dataclasses import dataclass, field

from mcp_server.messages import Json


@dataclass(eq=False)
class LocalClient:
    """It outlives reloads, and identifies its gateway to the instances that several share. On HTTP it stays empty."""

    roots: list[Json] | None = None
    """None for a client without the roots capability."""
    extensions: Json = field(default_factory=dict)
    """Its apps capability, if it has one."""
