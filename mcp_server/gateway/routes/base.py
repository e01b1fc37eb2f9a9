"""What a route is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from mcp_server.config import Config
from mcp_server.gateway.call import Call
from mcp_server.gateway.inventory import Inventory
from mcp_server.messages import Json
from tiers import Card, Surface


@dataclass(frozen=True)
class Forward:
    """The catalog's tool that a call is meant for, and the arguments for it."""

    tool: str
    arguments: Json
    reads_only: bool = False


class Route(ABC):
    indirect = True
    """The caller names the route, and not the tool."""

    def cards(self, config: Config) -> Iterable[Card]:
        """The gateway's own tools that this route serves. No upstream tool may take their names."""
        return ()

    @abstractmethod
    def entries(self, inventory: Inventory, surface: Surface) -> Iterable[Json]:
        """Its part of `tools/list`."""

    @abstractmethod
    def claims(self, call: Call) -> bool:
        """Whether the called name is this route's."""

    @abstractmethod
    async def follow(self, call: Call) -> Json | Forward:
        """The MCP result if the route answers the call itself; otherwise the tool that the steps run."""
