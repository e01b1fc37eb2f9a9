"""The background process: a gateway for each front, over one pool of server instances and one store."""

import asyncio
import logging
import os
import signal
import socket
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from mcp_server import __version__
from mcp_server.assembly import AssembledGateway, Resources, build_gateway
from mcp_server.code_snapshot import keep_code
from mcp_server.config import Config, load_config
from mcp_server.config.environment import Environment
from mcp_server.errors import ConfigError
from mcp_server.gateway.scheduler import switch_threads_often
from mcp_server.ipc import decode, encode
from mcp_server.logs import log_readers, log_to
from mcp_server.messages import Json
from mcp_server.server.lines import READ_AHEAD_BYTES
from mcp_server.sharing.address import LOG_NAME, file_identity
from mcp_server.sharing.background_log import FILE_ONLY, BackgroundLog
from mcp_server.sharing.joined_front import JoinedFront
from mcp_server.sharing.liveness import lock_path
from mcp_server.sharing.orphans import end_orphans, forget_children, record_children
from mcp_server.sharing.protocol import VERSION
from mcp_server.sharing.sole_server import SoleServerGateway, sole_config
from mcp_server.sharing.startup import raise_open_files_limit
from mcp_server.wrap.policies.shared_results import answer_relay
from slots.common.locks import folder_lock

logger = logging.getLogger(__name__)
_CHECK_SECONDS = 0.5
_REQUEST_SECONDS = 10
_LAST_OUTPUT_SECONDS = 2


def main(listening_descriptor: int, socket_path: str, config_path: str) -> None:
    raise_open_files_limit()
    switch_threads_often()
    listener = socket.socket(fileno=listening_descriptor)
    listener.set_inheritable(False)
    keep_code()
    asyncio.run(BackgroundProcess(Path(socket_path), config_path).run(listener))


class _Requests(asyncio.StreamReader):
    """A connection's input. It ends as soon as the front has hung up, whatever is still unread.

    So a process that was suspended does not run the calls that its fronts have failed meanwhile.
    """

    def __init__(self) -> None:
        super().__init__(READ_AHEAD_BYTES)

    def set_transport(self, transport: asyncio.BaseTransport) -> None:
        super().set_transport(transport)
        self._socket = transport.get_extra_info("socket")

    async def read(self, n: int = -1) -> bytes:
        data = await super().read(n)
        try:
            os.write(self._socket.fileno(), b"")  # a front that has only ended its input still takes this
        except BlockingIOError:
            pass
        except OSError:
            return b""
        return data


class BackgroundProcess:
    """It answers the requests on its socket, and ends once it has been without a client for long enough."""

    def __init__(self, socket_path: Path, config_path: str) -> None:
        self._socket_path, self._config_path = socket_path, config_path
        self._socket_identity = file_identity(socket_path)
        self._data_dir = socket_path.parents[1]
        self._resources: Resources | None = None
        self._clients: list[JoinedFront] = []
        self._connections: set[asyncio.Task[None]] = set()
        """Those whose request is still being worked on."""
        self._linger = 0.0
        """The latest front's. With none yet, there is nothing to stay for."""
        self._started = self._last_used = time.monotonic()
        self._stopping = asyncio.Event()
        self._held_until_exit: list[asyncio.StreamWriter] = []

    async def run(self, listener: socket.socket) -> None:
        log_to(
            BackgroundLog(self._data_dir / LOG_NAME, lambda: [client.log for client in self._clients]), logging.DEBUG
        )
        log_readers.set(FILE_ONLY)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._stop, f"it got {number.name}")
        logger.info("Ariel %s started, for the config %s.", __version__, self._config_path)
        server = await asyncio.get_running_loop().create_unix_server(
            lambda: asyncio.StreamReaderProtocol(_Requests(), self._accept), sock=listener, backlog=socket.SOMAXCONN
        )
        tracking = asyncio.create_task(self._track_children())
        while await self._runs_on():
            self._stop_if_unneeded()
        with suppress(OSError), folder_lock(self._socket_path.parent):
            if not self._is_orphaned():
                self._socket_path.unlink()
                lock_path(self._socket_path).unlink()
        server.close()
        for client in self._clients:
            client.stop()
        while self._connections:
            await asyncio.wait(self._connections)
        if self._resources:
            await self._resources.close()
        await tracking
        forget_children(self._socket_path.parent)

    async def _runs_on(self) -> bool:
        """After a pause between two checks."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), _CHECK_SECONDS)
        return not self._stopping.is_set()

    async def _track_children(self) -> None:
        folder = self._socket_path.parent
        count = await asyncio.to_thread(end_orphans, folder)
        if count:
            logger.info("Ended %d processes that an earlier background process had left.", count)
        recorded: object = []
        while await self._runs_on():
            # Looking costs a pass over all processes, so it waits for a sign of new ones.
            activity = self._resources.pool.activity() if self._resources else []
            if activity != recorded:
                recorded = activity
                await asyncio.to_thread(record_children, folder)

    def _stop(self, reason: str) -> None:
        if not self._stopping.is_set() and self._data_dir.is_dir():
            logger.info("Stopping: %s.", reason)
        self._stopping.set()

    def _stop_if_unneeded(self) -> None:
        if self._is_orphaned():
            self._stop("its socket was removed")
        elif not self._connections and time.monotonic() - self._last_used >= self._linger:
            self._stop("it has no client")

    def _is_orphaned(self) -> bool:
        return self._socket_identity is None or file_identity(self._socket_path) != self._socket_identity

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._converse(reader, writer))
        self._connections.add(task)
        task.add_done_callback(self._connections.discard)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            request = decode(await asyncio.wait_for(reader.readuntil(), _REQUEST_SECONDS))
            if request:
                reply = await self._answer(request, reader, writer)
                if reply is not None:
                    writer.write(encode(reply))
        except (ConnectionError, TimeoutError, asyncio.IncompleteReadError):
            pass
        except asyncio.LimitOverrunError:
            writer.write(encode({"error": f"the flags and variables are over {READ_AHEAD_BYTES:,} bytes"}))
        except ConfigError as error:
            writer.write(encode({"bad_settings": str(error)}))
        except Exception:
            logger.exception("A connection failed.")
        if writer not in self._held_until_exit:
            await self._close(writer)

    async def _close(self, writer: asyncio.StreamWriter) -> None:
        writer.close()
        try:
            await asyncio.wait_for(writer.wait_closed(), _LAST_OUTPUT_SECONDS)
        except (OSError, TimeoutError):
            writer.transport.abort()

    async def _answer(self, request: Json, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Json | None:
        """None where the asker should start another process, and when a front has left."""
        kind = request.get("request")
        # These three keep their form in every version, so that a newer command can see and stop an older process.
        if kind == "ping":
            return {}
        if kind == "status":
            return self._status()
        if kind == "stop":
            self._stop("`ariel stop` was run")
            return {"pid": os.getpid()}
        if request.get("version") != VERSION or kind not in ("restart", "serve", "hook", "warm", "result"):
            return {"error": "the background process is of another version of Ariel"}
        if kind == "restart":
            return {"servers": await self._restart(request["server"])}
        config = await asyncio.to_thread(_config_of, request)
        if self._stopping.is_set():
            return None
        resources = self._resources = self._resources or Resources(linger=config.settings.shared_linger)
        if kind == "result":
            services, most_bytes = resources.services(config.options), config.settings.result_cache_bytes
            return await answer_relay(request, reader, resources.results, services, most_bytes)
        if kind == "serve":
            gateway = _gateway_for(request, config, resources)
            await self._serve(JoinedFront(gateway, request["pid"], reader, writer), writer)
            return None
        self._linger, self._last_used = config.settings.shared_linger, time.monotonic()
        if kind == "hook":
            writer.write(encode({"ready": True}))
            event = await asyncio.wait_for(reader.readexactly(request["event_bytes"]), _REQUEST_SECONDS)
            return await _answer_hook(request["client"], event.decode(), request["event_id"], config, resources)
        return {}

    async def _restart(self, server: str) -> list[Json]:
        if self._resources is None:
            return []
        return [asdict(instance) for instance in await self._resources.pool.restart(server)]

    def _servers(self) -> list[Json]:
        if self._resources is None:
            return []
        return [asdict(instance) for instance in self._resources.pool.status()]

    async def _serve(self, client: JoinedFront, writer: asyncio.StreamWriter) -> None:
        self._clients.append(client)
        logger.info("The front %d joined.", client.pid)
        try:
            await client.serve()
        finally:
            self._clients.remove(client)
            self._linger, self._last_used = client.gateway.config.settings.shared_linger, time.monotonic()
        if not self._stopping.is_set():
            logger.info("The front %d left.", client.pid)
            if not self._linger and self._connections == {asyncio.current_task()}:
                self._stop("it has no client")
                self._held_until_exit.append(writer)  # as with a private Ariel, the servers end before the front does

    def _status(self) -> Json:
        now = time.monotonic()
        seconds_left = round(max(self._last_used + self._linger - now, 0), 1)
        return {
            "pid": os.getpid(),
            "version": __version__,
            "config": self._config_path,
            "uptime_seconds": round(now - self._started, 1),
            "exits_in_seconds": None if self._clients else seconds_left,
            "clients": [client.status() for client in self._clients],
            "servers": self._servers(),
        }


def _config_of(request: Json) -> Config:
    environment = Environment(request["variables"], Path(request["cwd"]))
    if "wrapped" in request:
        return sole_config(request["wrapped"], request["flags"], environment)
    return load_config(request["flags"], environment)


def _gateway_for(request: Json, config: Config, resources: Resources) -> AssembledGateway:
    if "wrapped" in request:
        return SoleServerGateway(config, resources)
    return build_gateway(config, resources=resources)


async def _answer_hook(client: str, event: str, event_id: str, config: Config, resources: Resources) -> Json:
    from mcp_server.hooks.answer import answer

    services = resources.services(config.options)
    return dict(await asyncio.to_thread(answer, config, services, client, event, event_id))
