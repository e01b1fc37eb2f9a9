"""One request and its response, which the server can cut short and still end properly."""

from dataclasses import dataclass, field

import anyio
from starlette.requests import Request
from starlette.types import Message, Send

from mcp_server.http.errors import HttpError
from slots.store.keys import Key


@dataclass(eq=False)
class OpenRequest:
    request: Request
    _send: Send
    key: Key | None = None
    standing: bool = False
    """It only waits for notifications, so it would never end by itself."""
    status: int | None = None
    cut_short: HttpError | None = None
    running: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    _complete: bool = False

    async def send(self, message: Message) -> None:
        starts = message["type"] == "http.response.start"
        if starts and all(name != b"cache-control" for name, _ in message["headers"]):
            # Every answer depends on the key, so no proxy may keep one.
            message = {**message, "headers": [*message["headers"], (b"cache-control", b"no-store")]}
        await self._send(message)
        if starts:
            self.status = message["status"]
        else:
            self._complete = not message.get("more_body", False)

    def cut(self, reason: HttpError) -> None:
        self.cut_short = reason
        self.running.cancel()

    async def refuse(self, refusal: HttpError) -> None:
        """Answer with the refusal or, if the answer has begun, end it."""
        if self.status is None:
            await refusal.response()(self.request.scope, self.request.receive, self.send)
        elif not self._complete:
            await self.send({"type": "http.response.body", "body": b""})
