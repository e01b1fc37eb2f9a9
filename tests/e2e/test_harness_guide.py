"""The examples of docs/guides/harnesses.md that need no framework. `scripts/bench frameworks` runs the others."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from scripts.benchmarks.frameworks import guide
from tests.support.replay_server import replay_config
from tests.support.wire import ARIEL, serve

STATUS = {"name": "git_status", "inputSchema": {"type": "object", "properties": {"repo_path": {"type": "string"}}}}
ARRIVED = {"server": "git", "tool": "git_status", "arguments": {"repo_path": "."}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder with the guide's config, in which `mcp-server-git` echoes its calls."""
    catalog = tmp_path / "catalog.json"
    catalog.write_text(json.dumps({"git": [STATUS]}))
    entry = replay_config(catalog)["mcpServers"]["git"]
    server = tmp_path / "mcp-server-git"
    server.write_text(f"#!/bin/sh\nexec {shlex.join([entry['command'], *entry['args']])}\n")
    server.chmod(0o755)
    (tmp_path / "ariel.toml").write_text(guide.patient_config())
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), str(Path(ARIEL).parent), os.environ["PATH"]]))
    return tmp_path


def test_the_commands_show_the_dispatcher_and_call_it(project):
    commands = guide.example("Ariel in a harness", "sh")
    *catalog, result = subprocess.check_output(["sh", "-ec", commands], cwd=project, text=True).splitlines()
    assert "git" in " ".join(catalog)
    assert json.loads(result) == ARRIVED


def test_args_as_text_arrive(project):
    arguments = json.loads(guide.example("Strict mode and Gemini", "json"))
    with serve("--config", "ariel.toml", "--meta", cwd=project) as ariel:
        assert ariel("git", **arguments) == ARRIVED
