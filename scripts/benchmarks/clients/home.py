"""A scratch home: its project, its servers, and Ariel's command and data there."""

import json
import os
import subprocess

from mcp_server.audit_log import FILE_NAME as AUDIT_FILE
from tests.support.wire import ARIEL

SECONDS = 180


class Failure(Exception):
    """A program failed, so a scenario cannot go on."""


class Home:
    def __init__(self, root, programs):
        self.root = root
        self.programs = programs
        self.path = root / "home"
        self.project = self.path / "project"
        self.graph = self.path / "graph.jsonl"
        self.project.mkdir(parents=True)
        (root / "tmp").mkdir()
        self.environment = {
            "HOME": str(self.path),
            "TMPDIR": str(root / "tmp"),
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "DO_NOT_TRACK": "1",
        }
        self.run("git", "init", "--quiet")

    def servers(self):
        """The entries of five real servers, by name."""
        entries = {
            "files": ("mcp-server-filesystem", [str(self.project)], {}),
            "graph": ("mcp-server-memory", [], {"MEMORY_FILE_PATH": str(self.graph)}),
            "everything": ("mcp-server-everything", [], {}),
            "git": ("mcp-server-git", ["--repository", str(self.project)], {}),
            "time": ("mcp-server-time", [], {}),
        }
        return {
            name: {"command": self.programs[program], "args": args, "env": env}
            for name, (program, args, env) in entries.items()
        }

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def run(self, *command):
        options = {"cwd": self.project, "env": self.environment, "stdin": subprocess.DEVNULL, "timeout": SECONDS}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        if done.returncode:
            raise Failure(f"`{' '.join(command)}` exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def ariel(self, *arguments):
        return self.run(ARIEL, *arguments)

    def audited_calls(self):
        """The server and tool of each successful call in Ariel's audit log."""
        lines = [line for path in self.path.rglob(AUDIT_FILE) for line in path.read_text().splitlines()]
        done = [record for record in map(json.loads, lines) if record["outcome"] == "ok"]
        return [(record["server"] if record.get("wrapped") else None, record["tool"]) for record in done]
