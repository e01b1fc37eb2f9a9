"""A server that is an object of this process. Only a Python caller can put one in an entry."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from mcp_server.messages import Json


class ServerObject(ABC):
    """An MCP server that needs no process and no address."""

    @abstractmethod
    async def serve(self, receive: Callable[[], Awaitable[Json]], send: Callable[[Json], None]) -> None:
        """Serve one connection, until cancelled."""
