"""Fixture servers for a gateway to front, and a client that reaches their tools flat or through dispatchers."""

import asyncio
import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import tomlkit

from slots.common.atomic_write import write_atomically
from tests.support.fixture_server import ANYTHING
from tests.support.harness import Calls, text_of
from tests.support.wire import ERAS, LEGACY, MODERN, serve

SCRIPT = str(Path(__file__).with_name("fixture_server.py"))
ASKS = {"elicitation": {}}


def tool(name, **fields):
    return {"name": name, "inputSchema": ANYTHING, **fields}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


async def call(gateway, name, caller=None, **arguments):
    """The decoded answer of a gateway in this event loop, or the text of its error."""
    result = await gateway.call(name, arguments, caller or gateway.local_caller)
    return text_of(result) if result.get("isError") else json.loads(text_of(result))


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


class FixtureServer:
    """`entry` is its `[servers.NAME]` table. One on HTTP or SSE runs from the start; Ariel starts one on stdio."""

    def __init__(self, journal, transport="stdio", **options):
        self.journal, self.process, self.port = journal, None, 0
        options = {"journal": journal, "transport": transport, **options}
        if "script" in options:
            self._script = journal.with_suffix(".script")
            self.set_script(**options["script"])
            options["script"] = self._script
        texts = {name: json.dumps(value) if name == "tools" else value for name, value in options.items()}
        self.args = ["-I", "-S", SCRIPT, *(f"--{name}={value}" for name, value in texts.items())]
        self.entry = {"command": sys.executable, "args": self.args}
        if transport != "stdio":
            self.start()
            self.entry = {"url": f"http://127.0.0.1:{self.port}/mcp"}

    @property
    def shared(self):
        """Its table for one instance that serves everyone."""
        return self.entry | {"share": "all"}

    def set_script(self, **script):
        write_atomically(self._script, json.dumps(script).encode())

    def start(self):
        self.process = subprocess.Popen([sys.executable, *self.args, f"--port={self.port}"], stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def events(self, kind, **wanted):
        lines = self.journal.read_text().split("\n")[:-1] if self.journal.exists() else []
        return [event for event in map(json.loads, lines) if (wanted | {"event": kind}).items() <= event.items()]

    def calls(self, name):
        return self.events("call", name=name)

    def cancellations(self):
        return self.events("notifications/cancelled") + self.events("hung up", method="tools/call")


class Fixtures(ExitStack):
    """Makes fixture servers in a folder, and gateways in front of them."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self._count = folder, 0

    def server(self, transport="stdio", **options):
        self._count += 1
        server = FixtureServer(self.folder / f"journal-{self._count}", transport, **options)
        self.callback(server.stop)
        return server

    def toml(self, servers, **tables):
        entries = {name: getattr(server, "entry", server) for name, server in servers.items()}
        return tomlkit.dumps({**tables, "servers": entries})

    def flags(self, servers, **tables):
        (path := self.folder / "ariel.toml").write_text(self.toml(servers, **tables), encoding="utf-8")
        return ["--config", path, "--data-dir", self.folder / "data", "--no-memory"]

    def front(self, servers, era=LEGACY, meta=False, env=None, capabilities=ASKS):
        flags = self.flags(servers) + (["--meta"] if meta else [])
        return Front(self.enter_context(serve(*flags, era=era, env=env, capabilities=capabilities)), meta)


@pytest.fixture
def fixtures(tmp_path):
    with Fixtures(tmp_path) as made:
        yield made


ROUTES = {
    f"{'dispatched' if meta else 'flat'}-{'stateless' if era == MODERN else 'handshake'}": {"era": era, "meta": meta}
    for meta in (False, True)
    for era in ERAS
}


class Front(Calls):
    """Calls name a tool as `SERVER.TOOL`, and take the route that the gateway was started with."""

    def __init__(self, wire, meta):
        self.wire, self.meta = wire, meta

    def params(self, tool, arguments):
        server, name = tool.split(".")
        if self.meta:
            return {"name": server, "arguments": {"action": name, "args": arguments}}
        return {"name": f"{server}_{name}", "arguments": arguments}

    def begin(self, tool, arguments=None, **more):
        return self.wire.begin("tools/call", self.params(tool, arguments or {}) | more)

    def call(self, tool, arguments, **more):
        return self.wire.finish(self.begin(tool, arguments, **more))

    def tools(self):
        return self.wire.tools()

    def members(self, server):
        """The public names of a server's tools."""
        if self.meta:
            return list(self.wire(server, action="list")["tools"])
        return [name for name in self.names() if name.startswith(f"{server}_")]

    def heard(self, method):
        return [message.get("params") for message in self.wire.inbox if message.get("method") == method]

    def wait_for(self, method):
        """Take the next message of this kind out of the inbox."""
        inbox = self.wire.inbox
        while not (found := [message for message in inbox if message.get("method") == method]):
            inbox.append(self.wire.receive())
        inbox.remove(found[0])
        return found[0]

    def listen(self, **wanted):
        """In the stateless era, a client must ask for notifications."""
        if self.wire.era == MODERN:
            self.wire.begin("subscriptions/listen", {"notifications": wanted})
            return self.wait_for("notifications/subscriptions/acknowledged")["params"]["notifications"]
        return None
