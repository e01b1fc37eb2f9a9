"""A small blocking MCP client over a real process's stdio, for either protocol era. It shows the wire as it is.

With TEST_THROUGH_FRONT=1 in the environment, every `ariel serve` that is started here runs as a front.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.harness import Calls
from tests.support.log_file import LogFile

ARIEL = str(Path(sys.executable).with_name("ariel"))
LEGACY, MODERN = "2025-11-25", "2026-07-28"
ERAS = (LEGACY, MODERN)
SHARED = {"ARIEL_SHARED": "1", "ARIEL_SHARED_LINGER": "0"}
"""With no linger, the last front exits only once the background process and its servers have ended."""


class WireError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code, self.message, self.data = error["code"], error["message"], error.get("data")


class Wire(Calls):
    """`with Wire([ARIEL, "serve"]) as server:`. Messages that answer no awaited request collect in `inbox`."""

    client = {"name": "wire", "version": "1"}  # noqa: RUF012

    def __init__(self, command, *, env=None, era=LEGACY, capabilities=None, **popen):
        self.era, self.capabilities, self.inbox = era, capabilities or {}, []
        self._ids = itertools.count(1)
        self._stderr = LogFile()
        self.process = subprocess.Popen(
            [str(part) for part in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
            **popen,
        )

    def __enter__(self):
        if self.era != MODERN:
            hello = {"protocolVersion": self.era, "capabilities": self.capabilities, "clientInfo": self.client}
            self.initialized = self.request("initialize", hello)
            self.send({"method": "notifications/initialized"})
        return self

    def __exit__(self, *_):
        try:
            self.process.communicate(timeout=10)
        except (subprocess.TimeoutExpired, ValueError):
            self.process.kill()
            self.process.wait()

    @property
    def stderr(self):
        return self._stderr.text

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        if not line:
            raise EOFError(f"the server closed stdout:\n{self.stderr}")
        return json.loads(line)

    def begin(self, method, params=None):
        """Send a request without waiting. Returns its id, for `finish`."""
        params = dict(params or {})
        if self.era == MODERN:
            envelope = {"protocolVersion": MODERN, "clientCapabilities": self.capabilities, "clientInfo": self.client}
            named = {f"io.modelcontextprotocol/{name}": value for name, value in envelope.items()}
            params["_meta"] = named | params.get("_meta", {})
        request_id = next(self._ids)
        self.send({"id": request_id, "method": method, "params": params})
        return request_id

    def finish(self, request_id):
        def answers(message):
            return message.get("id") == request_id and "method" not in message

        if (message := next(filter(answers, self.inbox), None)) is not None:
            self.inbox.remove(message)
        while message is None or not answers(message):
            if message is not None:
                self.inbox.append(message)
            message = self.receive()
        if "error" in message:
            raise WireError(message["error"])
        return message["result"]

    def request(self, method, params=None):
        return self.finish(self.begin(method, params))

    def call(self, name, arguments):
        return self.request("tools/call", {"name": name, "arguments": arguments})

    def tools(self):
        return self.request("tools/list")["tools"]


def sharing_variables():
    return SHARED if os.environ.get("TEST_THROUGH_FRONT") else {}


def serve(*flags, env=None, **options):
    """The installed `ariel serve`, with its store in the test's own folder."""
    return Wire([ARIEL, "serve", *flags], env=sharing_variables() | (env or {}), **options)


def run(*arguments, env=None, **options):
    """One run of the installed `ariel`."""
    sharing = sharing_variables() if arguments[:1] == ("serve",) else {}
    environment = {**os.environ, **sharing, **{name: str(value) for name, value in (env or {}).items()}}
    options = {"stdin": subprocess.DEVNULL, "timeout": 120, **options}
    return subprocess.run([ARIEL, *map(str, arguments)], capture_output=True, text=True, env=environment, **options)
