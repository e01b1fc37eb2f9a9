"""One front, as the background process sees it."""

import asyncio
import logging
import time
from contextlib import suppress

from mcp_server.assembly import AssembledGateway
from mcp_server.audit_log import CallRecord
from mcp_server.ipc import decode, encode
from mcp_server.logs import log_readers
from mcp_server.messages import Json, client_info, object_in
from mcp_server.server import Server
from mcp_server.server.lines import MAX_UNSENT_BYTES, LineServer
from mcp_server.sharing.background_log import FILE_ONLY
from mcp_server.sharing.protocol import CONTROL
from mcp_server.sharing.sole_server import SoleServerGateway
from mcp_server.sharing.startup import log_calls, log_warnings, surface_line

logger = logging.getLogger(__name__)


class FrontLog:
    """Sends log lines to a front's stderr, from any thread. Tasks that outlive the front may keep it."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer, self._loop = writer, asyncio.get_running_loop()
        self._skipped = 0

    def __call__(self, text: str, level: int) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._send, text, level)

    def _send(self, text: str, level: int) -> None:
        if self._writer.is_closing():
            return
        if self._writer.transport.get_write_buffer_size() > 64 * MAX_UNSENT_BYTES:
            self._skipped += 1
            return
        if self._skipped:
            lost = f"ariel: warning: {self._skipped:,} log lines were lost while the client did not read."
            self._writer.write(CONTROL + encode({"stderr": lost, "level": logging.WARNING}))
            self._skipped = 0
        self._writer.write(CONTROL + encode({"stderr": text, "level": level}))


class JoinedFront:
    """A connected front, with the gateway that serves it."""

    def __init__(
        self, gateway: AssembledGateway, pid: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self.gateway, self.pid, self._writer = gateway, pid, writer
        self.log = FrontLog(writer)
        self._reader = reader
        self._lines: LineServer | None = None
        self._joined = self._last_call = time.monotonic()
        self._calls = 0
        self._has_state = False

    async def serve(self) -> None:
        gateway = self.gateway
        log_readers.set((self.log,))
        try:
            self._lines = LineServer(Server(gateway), self._reader, self._writer)
            gateway.on_call.append(self._count)
            self._writer.transport.set_write_buffer_limits(MAX_UNSENT_BYTES)
            self._writer.write(encode({"max_request_bytes": gateway.config.settings.max_request_bytes}))
            if not isinstance(gateway, SoleServerGateway):  # no surface, and no name of Ariel's, shapes that one
                log_warnings(gateway)
                log_calls(gateway)
                gateway.spans.export_as_in(gateway.config.environment)
                logger.info("%s", surface_line(gateway, gateway.local_caller))
            await self._lines.run()
        finally:
            log_readers.set(FILE_ONLY)

    def stop(self) -> None:
        if not self._writer.is_closing():
            self._writer.write(CONTROL + encode({"stopping": True}))
        if self._lines:
            self._lines.end()

    def status(self) -> Json:
        gateway, now = self.gateway, time.monotonic()
        surface = gateway.surface(gateway.local_caller)
        servers = gateway.upstreams.servers.values()
        return {
            "name": self._name(),
            "pid": self.pid,
            "cwd": str(gateway.config.environment.cwd),
            "owner": gateway.config.settings.user_id,
            "surface": surface.selection.label,
            "tools": len(gateway.listing(surface)),
            "calls": self._calls,
            "active_calls": gateway.busy,
            "connected_seconds": round(now - self._joined, 1),
            "idle_seconds": None if gateway.busy else round(now - self._last_call, 1),
            "servers": [it.served.name for it in servers if any(one.running for one in it.held.values())],
        }

    def _count(self, _: CallRecord) -> None:
        self._calls += 1
        self._last_call = time.monotonic()
        if self._has_state or self._writer.is_closing():
            return
        servers = self.gateway.upstreams.servers.values()
        if any(instance.calls for server in servers for instance in server.held.values()):
            self._has_state = True
            self._writer.write(CONTROL + encode({"has_state": True}))

    def _name(self) -> str | None:
        if self._lines is None:
            return None
        params = object_in(decode(self._lines.first_line), "params")
        name = client_info(params).get("name")
        return name[:100] if isinstance(name, str) else None
