"""The transport to a server that is an object of this process."""

import asyncio
import logging
from collections.abc import Mapping
from contextvars import Context

from mcp_server.config.server_object import ServerObject
from mcp_server.messages import Json
from mcp_server.tasks import Tasks
from mcp_server.upstream.transports.transport import Receiver

logger = logging.getLogger(__name__)


class InProcessTransport:
    has_headers = False
    pid: int | None = None
    last_output = 0.0

    def __init__(self, server: ServerObject) -> None:
        self._server = server
        self._requests: asyncio.Queue[Json] = asyncio.Queue()
        self._tasks = Tasks()
        self._is_closed = False

    async def open(self, receiver: Receiver) -> None:
        self._tasks.spawn(self._serve(receiver), Context())  # it must not see the request that started it

    def send(self, message: Json, headers: Mapping[str, str]) -> None:
        self._requests.put_nowait(message)

    def forget(self, request_id: int) -> None:
        pass

    def is_stalled(self) -> bool:
        return False

    def login_changed(self) -> bool:
        return False

    def replaced_path(self) -> str | None:
        return None

    async def close(self) -> None:
        self._is_closed = True
        await self._tasks.close()

    def stderr_tail(self) -> str:
        return ""

    async def _serve(self, receiver: Receiver) -> None:
        try:
            await self._server.serve(self._requests.get, receiver.receive)
        except Exception:
            if self._is_closed:  # cancelled with a message on its way, the SDK raises an error in its place
                return
            logger.exception("A server in this process has failed")
        receiver.lose("has failed. The log has the cause")
