"""How `ariel status`, `ariel restart` and the page reach an `ariel serve` that runs its own servers."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import Awaitable, Iterator
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from mcp_server import ipc
from mcp_server.ipc import Message
from mcp_server.masking.known import mask_known
from mcp_server.sharing.address import Address
from mcp_server.tasks import Tasks
from slots.common import credentials
from slots.common.locks import folder_lock

if TYPE_CHECKING:
    from mcp_server.assembly import AssembledGateway
    from mcp_server.audit_log import CallRecord

logger = logging.getLogger(__name__)
_SUFFIX = ".serve"
_ANSWER_SECONDS = 2
_RESTART_SECONDS = 600


class ControlSocket:
    """The gateway's end. On stdio it is there once there is a server. Where there can be no socket, it runs without."""

    def __init__(self, gateway: "AssembledGateway", url: str | None = None) -> None:
        """`url` is where an HTTP server listens."""
        self._gateway, self._url, self._data_dir = gateway, url, gateway.config.settings.data_dir
        self._path = ipc.socket_folder(self._data_dir) / f"{ipc.host_mark()}-{os.urandom(4).hex()}{_SUFFIX}"
        self._client: str | None = None
        self._tasks = Tasks()

    async def beside(self, serving: Awaitable[None]) -> None:
        """Answer until `serving` has ended."""
        if sys.platform != "win32":
            if self._url:
                await self._open()
            else:
                self._tasks.spawn(self._open_at_first_server())
        try:
            await serving
        finally:
            await self._tasks.close()
            with suppress(OSError):
                self._path.unlink()

    async def _open_at_first_server(self) -> None:
        gateway, changed = self._gateway, asyncio.Event()
        gateway.on_catalog_change.append(changed.set)
        while not gateway.upstreams.servers:
            await changed.wait()
            changed.clear()
        gateway.on_call.append(self._note_client)
        await self._open()

    async def _open(self) -> None:
        try:
            listener = await asyncio.to_thread(self._bind)
        except OSError as error:
            if self._url:
                cause = error.strerror or error
                logger.warning(
                    "`ariel status` and `restart` cannot reach this server. %s: %s.", self._path.parent, cause
                )
            return
        self._tasks.spawn(self._accept(listener))

    async def _accept(self, listener: socket.socket) -> None:
        with listener:
            listener.setblocking(False)
            while True:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:  # out of open files, for now
                    await asyncio.sleep(_ANSWER_SECONDS)
                    continue
                self._tasks.spawn(self._answer(connection))

    def _bind(self) -> socket.socket:
        ipc.make_socket_folder(self._data_dir)
        with folder_lock(self._path.parent):
            ipc.remove_stale_sockets(self._path.parent, _SUFFIX)
            return ipc.listen(self._path)

    def _note_client(self, call: "CallRecord") -> None:
        self._client = call.client or self._client

    async def _answer(self, connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        with suppress(OSError, ValueError), closing(writer):
            request = ipc.decode(await reader.readline())
            if request.get("request") == "status":
                writer.write(ipc.encode(self._status()))
            elif request.get("request") == "restart":
                instances = await self._gateway.pool.restart(str(request.get("server")))
                writer.write(ipc.encode({"servers": [asdict(instance) for instance in instances]}))

    def _status(self) -> Message:
        config = self._gateway.config
        return {
            "pid": os.getpid(),
            "config": str(config.expected_path),
            "transport": config.settings.transport,
            "url": self._url,
            "rejection": credentials.mask(mask_known(self._gateway.rejection or ""))[0] or None,
            "client": self._client,
            "cwd": str(config.environment.cwd),
            "servers": [asdict(instance) for instance in self._gateway.pool.status()],
        }


def running(address: Address) -> list[Message]:
    """The status of each gateway of that config, and of each HTTP server if no config was named."""
    return [status for _, status in _gateways(address)]


def restart(address: Address, server: str) -> list[Message]:
    """The server's instances after the restart, in each gateway that has it."""
    request = {"request": "restart", "server": server}
    instances = []
    for path, status in _gateways(address):
        lost = {"server": server, "pid": None, "problem": f"process {status['pid']} gave no answer"}
        instances += _ask(path, request, _RESTART_SECONDS).get("servers", [lost])
    return instances


def _gateways(address: Address) -> Iterator[tuple[Path, Message]]:
    for path in sorted(address.folder.glob(f"{ipc.host_mark()}-*{_SUFFIX}")):
        status = _ask(path, {"request": "status"}, _ANSWER_SECONDS)
        if status and _is_meant(status, address):
            yield path, status


def _is_meant(status: Message, address: Address) -> bool:
    """A service's config is seldom in the usual place, so its data folder alone finds it."""
    if status["transport"] == "http" and not address.names_config:
        return True
    return os.path.realpath(str(status["config"])) == os.path.realpath(address.config)


def _ask(path: Path, request: Message, seconds: float) -> Message:
    try:
        return ipc.ask(path, ipc.encode(request), seconds)
    except OSError:  # it is suspended, with its client
        return {}
