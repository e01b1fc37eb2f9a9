import ast
import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from mcp_server.config.command_words import split_command_line
from mcp_server.config.entry import Entry
from mcp_server.config.environment import Environment
from mcp_server.config.inherited import inherited_variables
from mcp_server.config.launch import launch_of
from mcp_server.upstream.transports.command_line import child_command


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def test_a_launcher_by_full_path_finds_the_runtime_beside_it(start, fixtures, tmp_path, monkeypatch):
    server = shlex.join([sys.executable, *fixtures.server().args])
    script(tmp_path / "old" / "runtime", "#!/bin/sh\nexit 1\n")
    monkeypatch.setenv("PATH", f"{tmp_path / 'old'}:/usr/bin:/bin")
    for name in ("runtime", "helper"):
        script(tmp_path / "my tools" / name, f"#!/bin/sh\nexec {server}\n")
    launchers = {"npx": "#!/usr/bin/env runtime\n", "wrapper": "#!/bin/sh\nexec helper\n"}
    entries = {name: {"command": script(tmp_path / "my tools" / name, text)} for name, text in launchers.items()}
    ariel = start(fixtures.toml(entries), memory=False)
    assert ariel("npx_echo", text="hi") == ariel("wrapper_echo", text="hi") == {"text": "hi"}


def test_a_child_that_answers_the_probe_with_id_null_gets_initialize_at_once(start, fixtures, monkeypatch):
    monkeypatch.setattr("mcp_server.upstream.transports.connection._DISCOVERY_SECONDS", 600)
    refusal = '{"jsonrpc": "2.0", "id": null, "error": {"code": -32600, "message": "What?"}}'
    server = shlex.join([sys.executable, *fixtures.server().args])
    entry = {"command": "sh", "args": ["-c", f"read probe; echo '{refusal}'; exec {server}"]}
    assert start(fixtures.toml({"fx": entry}), memory=False)("fx_echo", text="hi") == {"text": "hi"}


def test_a_whole_command_line_keeps_windows_paths_and_finds_the_home_folder(tmp_path):
    line = r"""cmd.exe /c C:\tools\new\server.cmd "D:\My Files" ~/notes #1"""
    launch = launch_of(Entry(command=line), tmp_path, environment=Environment({"HOME": "/home/a"}, tmp_path))
    words, _ = child_command([launch.command], launch)
    assert words == ["cmd.exe", "/c", r"C:\tools\new\server.cmd", r"D:\My Files", "/home/a/notes", "#1"]
    assert split_command_line(r"node my\ server.js 'a b'") == ["node", "my server.js", "a b"]


def test_on_windows_backslashes_and_apostrophes_are_text_and_names_have_no_case(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        words = split_command_line(r""""C:\Program Files\node.exe" dist\index.js O'Neil "D:\a b\"""")
        inherited = inherited_variables({"Path": "p", "SystemRoot": "s", "Other": "o"}, local=False)
    assert words == [r"C:\Program Files\node.exe", r"dist\index.js", "O'Neil", "D:\\a b\\"]
    assert inherited == {"PATH": "p", "SYSTEMROOT": "s"}


def test_a_child_gets_the_sdks_default_variables_of_every_platform():
    source = (Path(find_spec("mcp").origin).parent / "client" / "stdio.py").read_text()  # importing it takes a second
    assignments = (node for node in ast.parse(source).body if isinstance(node, ast.Assign))
    lists = next(node.value for node in assignments if node.targets[0].id == "DEFAULT_INHERITED_ENV_VARS")
    variables = dict.fromkeys([*ast.literal_eval(lists.body), *ast.literal_eval(lists.orelse)], "x")
    assert "COMSPEC" in variables and inherited_variables(variables, local=False) == variables


@pytest.mark.parametrize("local", [True, False])
def test_a_child_gets_the_network_always_and_the_desktop_on_stdio(local):
    network = dict.fromkeys(["https_proxy", "NO_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"], "x")
    desktop = dict.fromkeys(["SSH_AUTH_SOCK", "DOCKER_HOST", "DISPLAY", "WAYLAND_DISPLAY"], "x")
    private = dict.fromkeys(["GITHUB_TOKEN", "ARIEL_DATABASE_URL"], "x")
    assert inherited_variables(network | desktop | private, local=local) == network | (desktop if local else {})
