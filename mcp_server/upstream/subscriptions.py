"""One instance's subscriptions to resources and to list changes, in either protocol era."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from mcp_server.messages import Json, object_in
from mcp_server.upstream.client.connection import Connection, PendingRequest
from mcp_server.upstream.client.transport import UpstreamError

_ANSWER_SECONDS = 60


class Subscriptions:
    def __init__(self) -> None:
        self.watchers: dict[str, list[Callable[[], None]]] = {}
        self._stream: PendingRequest | None = None

    @property
    def interrupted(self) -> bool:
        """The stream of notifications has ended, so some may have been missed."""
        return self._stream is not None and self._stream.worth_repeating

    def restore(self, connection: Connection) -> None:
        """Subscribe on a new connection."""
        self._stream = None
        self.listen(connection)
        for uri in () if connection.stateless else self.watchers:
            send_and_forget(connection, "resources/subscribe", {"uri": uri})

    async def add(self, connection: Connection, uri: str, updated: Callable[[], None]) -> None:
        if uri not in self.watchers and not connection.stateless:
            await connection.request("resources/subscribe", {"uri": uri})
        self.watchers.setdefault(uri, []).append(updated)
        if len(self.watchers[uri]) == 1:
            self.listen(connection)

    def remove(self, connection: Connection | None, uri: str, updated: Callable[[], None]) -> None:
        self.watchers[uri].remove(updated)
        if self.watchers[uri]:
            return
        del self.watchers[uri]
        if connection and connection.stateless:
            self.listen(connection)
        elif connection:
            send_and_forget(connection, "resources/unsubscribe", {"uri": uri})

    def updated(self, uri: str) -> None:
        for updated in self.watchers.get(uri, ()):
            updated()

    def listen(self, connection: Connection) -> None:
        """In the stateless era, notifications come only on a stream that asks for them."""
        previous, self._stream = self._stream, None
        if not connection.stateless or connection.end:
            return
        kinds = ("tools", "prompts", "resources")
        changing = (kind for kind in kinds if object_in(connection.capabilities, kind).get("listChanged"))
        wanted: Json = {f"{kind}ListChanged": True for kind in changing}
        if self.watchers:
            wanted["resourceSubscriptions"] = list(self.watchers)
        if wanted:
            self._stream = connection.begin("subscriptions/listen", {"notifications": wanted})
        if previous:
            connection.cancel(previous)


def send_and_forget(connection: Connection, method: str, params: Json) -> None:
    """A request whose answer changes nothing. It is sent at once, ahead of whatever follows."""
    with suppress(UpstreamError):
        request = connection.begin(method, params)
        asyncio.get_running_loop().call_later(_ANSWER_SECONDS, connection.cancel, request)
