"""A program that uses a framework, in a scratch home whose PATH has `ariel` and a real git server."""

import shlex
import sys
from contextlib import contextmanager

from benchmarks.clients.home import Home
from benchmarks.clients.model import Model
from benchmarks.clients.session import Session
from benchmarks.frameworks import guide
from benchmarks.frameworks.programs import FRAMEWORKS
from tests.support.wire import ARIEL

_KEYS = ("OPENAI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
_WITH_PLAIN_OBJECTS = """
from mcp_server.cli import main
from mcp_server.gateway.listing.open_objects import OBJECT_OR_TEXT
OBJECT_OR_TEXT.clear()
OBJECT_OR_TEXT.update(type="object", additionalProperties=True)
main()
"""


class Harness:
    """The driver of a `Session`."""

    def __init__(self, name, root, installed):
        self.name = name
        self.framework = FRAMEWORKS[name]
        self.installed = installed
        self.code = guide.example(self.framework.heading, self.framework.language)
        self.home = Home(root, {})
        self.home.environment["PATH"] = f"{self.home.path / 'bin'}:{self.home.environment['PATH']}"
        self.home.write("project/ariel.toml", guide.config())
        self.home.run(
            "git", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-mFirst"
        )
        if self.framework.language == "js":
            (self.home.project / "node_modules").symlink_to(installed[name].parent)
        self._starts = self.home.path / "starts"
        self.set_ariel()
        self.set_server()

    def set_ariel(self, *, plain_objects=False):
        command = [sys.executable, "-c", _WITH_PLAIN_OBJECTS] if plain_objects else [ARIEL]
        self._write_command("ariel", f"echo >> {shlex.quote(str(self._starts))}", command)

    def set_server(self, *, seconds_to_start=0):
        command = [self.installed["servers"] / "mcp-server-git"]
        self._write_command("mcp-server-git", f"sleep {seconds_to_start}", command)

    def _write_command(self, name, first, command):
        self.home.write(f"bin/{name}", f'#!/bin/sh\n{first}\nexec {shlex.join(map(str, command))} "$@"\n')
        (self.home.path / "bin" / name).chmod(0o755)

    def starts_of_ariel(self):
        return len(self._starts.read_text())

    def has_branch(self, name):
        return bool(self.home.run("git", "branch", "--list", name))

    @contextmanager
    def session(self, api):
        model = Model(api)
        try:
            with Session(self, model, [], "") as session:
                yield session
        finally:
            model.close()

    def launch(self, url, flags, prompt):
        variables = dict.fromkeys(_KEYS, "scripted") | {
            "OPENAI_BASE_URL": f"{url}/v1",
            "GOOGLE_GEMINI_BASE_URL": url,
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }
        if self.framework.language == "js":
            program, file = "node", "example.mjs"
        else:
            program, file = self.installed[self.name] / "python", "example.py"
        self.home.write(f"project/{file}", self.code)
        return [program, file], variables

    def last_reply(self, request):
        """It also fits a response format."""
        return "{}"
