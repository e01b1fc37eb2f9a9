"""The vocabulary of the call path: who calls, what can be called, and what comes back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from mcp_server.gateway.client_channel import ClientChannel
from mcp_server.messages import Json
from tiers import Card, Effect, Loaded, Surface, Tier, Viewer

DEFAULT_OWNER = "default"


@dataclass(eq=False)
class Session:
    """A client's connection, on the protocol revisions that have one."""

    tools_changed: Callable[[], Awaitable[None]]
    loaded: Loaded = field(default_factory=Loaded)


@dataclass(frozen=True)
class Caller:
    viewer: Viewer
    remote: bool = False
    session: Session | None = None
    channel: ClientChannel = field(default_factory=ClientChannel)


@dataclass(frozen=True)
class Call:
    """A call that has passed every check."""

    caller: Caller
    owner: str
    effect: Effect
    surface: Surface
    suggest: Callable[[str, int], list[Json]]


@dataclass(frozen=True)
class Forward:
    """Where a route leads: a permitted tool, and the arguments for it."""

    card: Card
    arguments: Json
    reads_only: bool = False


class Tool(Protocol):
    @property
    def card(self) -> Card: ...

    def validate(self, arguments: Mapping[str, Any]) -> Json:
        """The arguments to run with, the owner argument aside. Raises ArgumentError."""

    async def run(self, arguments: Json, call: Call) -> Json:
        """The MCP result. Raises ToolError or RpcError."""


class Source(Protocol):
    """Somewhere that tools come from. Making one, and asking for its tiers and tools, starts nothing."""

    def tiers(self) -> Sequence[Tier]: ...

    def tools(self) -> Sequence[Tool]: ...

    def running(self, changed: Callable[[], None]) -> AbstractAsyncContextManager[None]:
        """Its life while the gateway serves. It calls `changed` when its tiers or tools have changed."""

    async def wait_for_catalogs(self) -> None:
        """Wait, briefly, for tools that are not known yet."""

    def health(self, tier: str) -> str | None:
        """The state of the server behind one of its tiers, `down` if it is known to be; None if there is none."""


@runtime_checkable
class Servers(Source, Protocol):
    """A source whose tools come from other programs, and so may be late, new or out of reach."""

    def warnings(self) -> Sequence[str]: ...

    async def wait_for_tier(self, tier: str) -> None:
        """Wait until a tier's members are known. Raises ToolError, with the cause, if its server is down."""

    async def find_unknown_tool(self, name: str, tier: str | None, surface: Surface) -> None:
        """Look for a tool that was called, flat or in a tier, and is not known. Raises as `prepare` does."""
