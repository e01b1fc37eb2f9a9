"""Who makes a call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from mcp_server.gateway.client_channel import ClientChannel
from tiers import Loaded, Viewer

DEFAULT_OWNER = "default"


@dataclass(eq=False)
class Session:
    """A client's connection, on the protocol revisions that have one."""

    tools_changed: Callable[[], Awaitable[None]]
    loaded: Loaded = field(default_factory=Loaded)


def _no_rate_limit() -> None:
    pass


@dataclass(frozen=True)
class Caller:
    viewer: Viewer
    remote: bool = False
    session: Session | None = None
    channel: ClientChannel = field(default_factory=ClientChannel)
    key: str | None = None
    """Identifies the API key, or the subject of an access token. It is no secret."""
    spend_rate_limit: Callable[[], None] = _no_rate_limit
    """Counts a call that a route makes for this caller. Raises ToolError past the limit."""
