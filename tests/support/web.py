"""The installed `ariel` serving HTTP on loopback, and a blocking client that shows the wire as it is."""

import http.client
import itertools
import json
import os
import re
import subprocess
import time
from collections import deque
from contextlib import closing
from pathlib import Path

from slots.options import Options
from slots.store.database import Store
from slots.store.keys import Keys
from tests.support.log_file import LogFile
from tests.support.wire import ARIEL, LEGACY, MODERN, Wire


def eventually(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return value


class Served:
    """`with Served(folder, expose="all") as server:`. Keywords are settings; nothing else of Ariel's is inherited."""

    def __init__(self, folder, *flags, toml="", **settings):
        Path(folder).mkdir(parents=True, exist_ok=True)
        config = Path(folder) / "served.toml"
        config.write_text(toml, encoding="utf-8")
        self.settings = {"data_dir": Path(folder) / "data", "config": config, "port": 0, **settings}
        self.env = {f"ARIEL_{name.upper()}": str(value) for name, value in self.settings.items()}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("ARIEL_")}
        self._stderr = LogFile()
        self.process = subprocess.Popen(
            [ARIEL, "serve", "--transport", "http", *flags],
            stdin=subprocess.DEVNULL,
            stderr=self._stderr,
            env=inherited | self.env,
        )
        self.store = Store(Options(data_dir=self.settings["data_dir"], database_url=settings.get("database_url")))
        self.keys = Keys(self.store)

    def __enter__(self):
        def announced():
            assert self.process.poll() is None, self.stderr
            return re.search(r"listening on (http://127\.0\.0\.1:(\d+)/mcp)", self.stderr)

        try:
            found = eventually(announced)
        except BaseException:
            self.__exit__()
            raise
        self.url, self.port = found[1], int(found[2])
        return self

    def __exit__(self, *_):
        self.store.close()
        self.process.terminate()
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    stderr = Wire.stderr

    def key(self, owner="alice", **options):
        return self.keys.create(owner, now=time.time(), **options)["api_key"]

    def revoke(self, key):
        self.keys.revoke(key, now=time.time())

    def client(self, key, era=MODERN, **options):
        """A client that has shaken hands, in the era that does."""
        return Web(self.port, key, era, **options).__enter__()

    def fetch(self, path, key=None, *, method="GET", body=None, headers=None):
        """One plain request. The response has been read into its `text`."""
        with closing(connect(self.port)) as connection:
            connection.request(method, path, body, bearer(key) | (headers or {}))
            response = connection.getresponse()
            response.text = response.read().decode()
            return response

    def metric(self, operator_key, sample):
        """The value of a sample, written with its labels; 0 if it is absent."""
        response = self.fetch("/metrics", operator_key)
        assert response.status == 200, response.text
        found = re.search(rf"^{re.escape(sample)} (\S+)$", response.text, re.MULTILINE)
        return float(found[1]) if found else 0


def refusal_of(action, *arguments):
    """The `Refused` that the action must raise."""
    try:
        answer = action(*arguments)
    except Refused as refused:
        return refused
    raise AssertionError(f"not refused: {answer}")


def connect(port):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=60)


def bearer(key):
    return {"Authorization": f"Bearer {key}"} if key else {}


class Refused(Exception):
    """An HTTP error status."""

    def __init__(self, response):
        self.status, self.headers, self.text = response.status, response.headers, response.read().decode()
        super().__init__(f"{self.status} {self.text}")


def messages_of(response):
    """The messages of a JSON or event-stream response, as they arrive."""
    if "event-stream" in response.getheader("content-type", ""):
        yield from (json.loads(line[5:]) for line in response if line.startswith(b"data:"))
    elif body := response.read():
        yield json.loads(body)


class Web(Wire):
    """`Wire` over HTTP. `response` is the latest, and connections are kept alive once their response is read."""

    def __init__(self, port, key=None, era=LEGACY, *, capabilities=None, headers=None):
        self.port, self.era, self.capabilities, self.inbox = port, era, capabilities or {}, []
        self.headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        self.headers |= bearer(key) | (headers or {})
        self._ids = itertools.count(1)
        self._unread, self._spare = deque(), []

    def __exit__(self, *_):
        for connection in [*self._spare, *(connection for connection, _ in self._unread)]:
            connection.close()

    def send(self, message):
        headers = {} if message.get("method") == "initialize" else {"MCP-Protocol-Version": self.era}
        if self.era == MODERN:
            headers["Mcp-Method"] = message["method"]
            headers |= {"Mcp-Name": name} if (name := message.get("params", {}).get("name")) else {}
        connection = self._open("POST", json.dumps({"jsonrpc": "2.0", **message}).encode(), headers)
        if "id" in message and "method" in message:
            self._unread.append((connection, messages_of(self.response)))
        else:
            self.response.read()
            self._spare.append(connection)

    def receive(self):
        """The next message of the oldest request that is still unanswered."""
        connection, messages = self._unread[0]
        message = next(messages, None)
        if message is None or "method" not in message:
            self._unread.popleft()
            list(messages)
            self._spare.append(connection)
        if message is None:
            raise EOFError("the response ended without an answer")
        return message

    def stream(self):
        """The server's notifications, in this era's way. It is open by the time this returns."""
        if self.era != MODERN:
            self._open("GET", None, {"MCP-Protocol-Version": self.era})
            return messages_of(self.response)
        self.begin("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        _, messages = self._unread.pop()
        assert next(messages)["method"] == "notifications/subscriptions/acknowledged"
        return messages

    def _open(self, method, body, headers):
        connection = self._spare.pop() if self._spare else connect(self.port)
        connection.request(method, "/mcp", body, self.headers | headers)
        self.response = connection.getresponse()
        if self.response.status >= 400:
            with closing(connection):
                raise Refused(self.response)
        if session := self.response.getheader("mcp-session-id"):
            self.headers["Mcp-Session-Id"] = session
        return connection
