"""The gateways behind one FastMCP server: when they run, and who calls them."""

import asyncio
import logging
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import Context
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anyio
from fastmcp import FastMCP
from fastmcp.server.dependencies import get_access_token
from mcp.server.auth.provider import principal_components

from mcp_server.api.server_objects import FastMCPObject
from mcp_server.assembly import AssembledGateway, build_gateway
from mcp_server.config import Config
from mcp_server.config.launch import digest
from mcp_server.gateway.caller import Caller, keyless_viewer, signed_in_viewer
from mcp_server.server.request_channel import RequestChannel
from mcp_server.server.sdk_adapter import current_request, lifespan_of
from mcp_server.settings import Settings
from mcp_server.tasks import Tasks
from slots.store.model import is_owner_name

logger = logging.getLogger(__name__)


class _Run:
    """The gateways from a first client's arrival until the last has left, in a task of their own.

    Callers over HTTP have their own gateway, whose servers get nothing of this person's desktop or logins.
    """

    local: AssembledGateway
    remote: AssembledGateway

    def __init__(self, config: Config, has_data: bool, changed: Callable[[], None]) -> None:
        self.holders = 0
        self.started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.stopping = asyncio.Event()
        self.task = asyncio.create_task(self._run(config, has_data, changed), context=Context())

    async def _run(self, config: Config, has_data: bool, changed: Callable[[], None]) -> None:
        async with AsyncExitStack() as stack:
            folder = config.settings.data_dir
            if not has_data:
                folder = Path(stack.enter_context(TemporaryDirectory(prefix="ariel-", ignore_cleanup_errors=True)))
            for entry in config.file.servers.values():
                if isinstance(entry, dict) and isinstance(entry.get("server"), FastMCPObject):
                    await stack.enter_async_context(lifespan_of(entry["server"].server))
            self.local, self.remote = _gateway(config, folder, "stdio"), _gateway(config, folder, "http")
            for warning in self.local.warnings:
                logger.warning("%s", warning)
            for gateway in (self.local, self.remote):
                gateway.on_catalog_change.append(changed)
                await stack.enter_async_context(gateway.running())
            self.started.set_result(None)
            await self.stopping.wait()


class Gateways:
    """Runs a config for as long as anyone holds it. Each event loop has a run of its own."""

    def __init__(self, config: Config, *, has_data: bool) -> None:
        """Unless it `has_data`, each run has a temporary data folder."""
        self._config, self._has_data = config, has_data
        self._runs: dict[asyncio.AbstractEventLoop, _Run] = {}
        self._notices = Tasks()
        self._server: weakref.ref[FastMCP[Any]] | None = None

    def notify_of_changes(self, server: FastMCP[Any]) -> None:
        self._server = weakref.ref(server)

    @asynccontextmanager
    async def held(self) -> AsyncIterator[_Run]:
        loop = asyncio.get_running_loop()
        if loop not in self._runs:
            self._runs[loop] = _Run(self._config, self._has_data, self._announce)
        run = self._runs[loop]
        run.holders += 1
        try:
            if not run.started.done():
                await asyncio.wait([run.started, run.task], return_when=asyncio.FIRST_COMPLETED)
            if run.task.done():
                run.task.result()
            yield run
        finally:
            run.holders -= 1
            if not run.holders:
                del self._runs[loop]
                await _end(run)

    @asynccontextmanager
    async def for_request(self) -> AsyncIterator[tuple[AssembledGateway, Caller]]:
        """The gateway of the request under way, and its caller. A call of the server's own methods is local."""
        async with self.held() as run:
            request = current_request()
            if request is None:
                yield run.local, run.local.local_caller
            elif request.request is None:
                yield run.local, replace(run.local.local_caller, channel=RequestChannel(request, None))
            else:
                yield run.remote, replace(_remote_caller(self._config.settings), channel=RequestChannel(request, None))

    def _announce(self) -> None:
        server = self._server and self._server()
        if server:
            self._notices.spawn(server.notify_tools_changed())


async def _end(run: _Run) -> None:
    run.stopping.set()
    if not run.started.done():
        run.task.cancel()
    with anyio.CancelScope(shield=True):
        await asyncio.wait([run.task])
    if run.started.done():
        run.task.result()


def _gateway(config: Config, folder: Path, transport: str) -> AssembledGateway:
    settings = config.settings.model_copy(update={"data_dir": folder, "transport": transport, "auth": True})
    return build_gateway(replace(config, settings=settings))


def _remote_caller(settings: Settings) -> Caller:
    """An access token's subject is its owner. A token that has none stands for its client."""
    token = get_access_token()
    if token is None:
        return Caller(keyless_viewer(settings), remote=True)
    client, issuer, subject = principal_components(token)
    subject = subject or token.claims.get("sub")
    owner = f"client:{client}" if subject is None else str(subject)
    if issuer:
        owner += f"@{issuer}"
    if not is_owner_name(owner):
        owner = digest(owner)
    return Caller(signed_in_viewer(owner, granted_operator=False), remote=True, key=digest([client, owner]))
