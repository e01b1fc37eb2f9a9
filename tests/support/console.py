"""The `ariel` command in the test's own process, and small real servers to give it."""

import json
import logging
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from mcp_server.cli import main
from tests.support.wire import ARIEL

REPLAY = Path(__file__).with_name("replay_server.py")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def words(self):
        """Stdout with its line breaks and padding taken out."""
        return " ".join(self.out.split())


class Cli:
    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys

    def __call__(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", [ARIEL, *map(str, arguments)])
        status = 0
        with _logging_restored():
            try:
                main()
            except SystemExit as stop:
                status = stop.code
        return Outcome(status, *self._capsys.readouterr())

    def json(self, *arguments, status=0):
        outcome = self(*arguments, "--json")
        assert outcome.status == status, outcome
        return json.loads(outcome.out)


@contextmanager
def _logging_restored():
    root, own = logging.getLogger(), logging.getLogger("mcp_server")
    handlers, levels = root.handlers[:], (root.level, own.level)
    root.handlers = []
    try:
        yield
    finally:
        root.handlers = handlers
        root.setLevel(levels[0])
        own.setLevel(levels[1])


def tool(name, description="Does one thing.", **schema):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": {}} | schema}


def with_servers(folder, catalogs, *, entries=None, **tables):
    """An ariel.toml whose servers list `{server: [tool]}` and echo each call."""
    listed, path = folder / "catalogs.json", folder / "ariel.toml"
    listed.write_text(json.dumps(catalogs))
    servers = {
        name: {"command": sys.executable, "args": ["-I", "-S", str(REPLAY), str(listed), name]} for name in catalogs
    }
    for name, more in (entries or {}).items():
        servers[name] = servers.get(name, {}) | more
    path.write_text(tomlkit.dumps({"servers": servers, **tables}), encoding="utf-8")
    return path
