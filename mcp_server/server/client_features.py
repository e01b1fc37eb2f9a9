"""Learning the roots and the apps capability of the client on stdio, for memory and the servers behind Ariel."""

import asyncio
import logging
import time
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mcp.server.connection import Connection
from mcp.shared.exceptions import MCPError

from mcp_server.gateway import Gateway
from mcp_server.messages import APPS_EXTENSION, INPUT_REQUIRED, Json, object_in
from mcp_server.upstream.passthrough import Passthrough

logger = logging.getLogger(__name__)
ROOTS_STATE = "ariel-roots:"
"""The `requestState` of Ariel's own question for a stateless client's roots."""
_ANSWER_SECONDS = 5
_FRESH_SECONDS = 2


class ClientFeatures:
    """Asks the client on stdio for its roots when they are needed, and passes on what it offers."""

    def __init__(self, gateway: Gateway, passthrough: Passthrough) -> None:
        self._gateway, self._passthrough = gateway, passthrough
        gateway.projects.wait_for_root = self._wait_for_answer
        self._has_roots = False
        self._capabilities: Json | None = None
        self._connection: Connection | None = None
        self._asking: asyncio.Task[None] | None = None
        self._asked_at: float | None = None

    def declare(self, capabilities: Json) -> bool:
        """Take the capabilities of `initialize` or of a stateless request. Gives whether they are new."""
        if capabilities == self._capabilities:
            return False
        self._capabilities = capabilities
        extensions = object_in(capabilities, "extensions")
        apps = {name: value for name, value in extensions.items() if name == APPS_EXTENSION}
        self._has_roots = isinstance(capabilities.get("roots"), dict)
        self._passthrough.declare_client(apps, has_roots=self._has_roots)
        return True

    def roots_changed(self, connection: Connection) -> None:
        """A client of the handshake era is ready, or has other roots."""
        self._connection = connection
        self._asked_at = None
        self._ask_if_due()

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()

    async def wait_for_roots(self, seconds: float = _ANSWER_SECONDS) -> None:
        """Before a request of the handshake era that may reach a server. A memory call waits by itself."""
        if self._passthrough.wants_roots:
            await self._wait_for_answer(seconds)

    async def _wait_for_answer(self, seconds: float = _ANSWER_SECONDS) -> None:
        """Until `seconds` after the question."""
        self._ask_if_due()
        while self._asking and not self._asking.done():  # a newer question may take its place
            remaining = (self._asked_at or 0) + seconds - time.monotonic()
            if remaining <= 0:
                return
            await asyncio.wait([self._asking], timeout=remaining)

    def question_for(self, params: Json) -> Json | None:
        """Before a call of the stateless era: the result that asks for the roots, if they are needed first.

        That era has no notice of a change, so the question is repeated while memory or a server relies on the answer.
        """
        if params.get("requestState") == ROOTS_STATE:
            self._asked_at = time.monotonic()
            self._take(object_in(object_in(params, "inputResponses"), "roots"))
            return None
        if not self._wants_roots or params.get("requestState") or params.get("inputResponses"):
            return None
        is_relied_on = self._passthrough.relies_on_roots or (
            self._memory_wants_root and self._gateway.projects.was_asked
        )
        if self._asked_at is not None and (time.monotonic() < self._asked_at + _FRESH_SECONDS or not is_relied_on):
            return None
        asked = {"roots": {"method": "roots/list", "params": {}}}
        return {"resultType": INPUT_REQUIRED, "inputRequests": asked, "requestState": ROOTS_STATE}

    @property
    def _memory_wants_root(self) -> bool:
        settings = self._gateway.config.settings
        return self._has_roots and settings.memory and not settings.project

    @property
    def _wants_roots(self) -> bool:
        return self._memory_wants_root or self._passthrough.wants_roots

    def _ask_if_due(self) -> None:
        if self._connection and self._asked_at is None and self._wants_roots:
            self.close()
            self._asked_at = time.monotonic()
            self._asking = asyncio.create_task(self._ask(self._connection))

    async def _ask(self, connection: Connection) -> None:
        try:
            self._take(await connection.send_raw_request("roots/list", None))
        except MCPError as error:
            logger.warning("The client did not give its roots, so the earlier ones still hold: %s", error.message)

    def _take(self, answer: Json) -> None:
        roots = answer.get("roots")
        if isinstance(roots, list):
            valid = [root for root in roots if isinstance(root, dict) and isinstance(root.get("uri"), str)]
            self._passthrough.set_roots(valid)
            folders = (_folder_of(root["uri"]) for root in valid)
            self._gateway.projects.root = next(filter(None, folders), None)


def _folder_of(uri: str) -> Path | None:
    """None for a root that is not a `file:` URI."""
    try:
        parts = urlsplit(uri)
    except ValueError:
        return None
    path = url2pathname(parts.path)
    if parts.netloc not in ("", "localhost"):
        path = f"//{parts.netloc}{path}"
    if parts.scheme != "file" or "\0" in path or not Path(path).is_absolute():
        return None
    return Path(path)
