"""Reading a sandbox's rules, and the parts of it that need no process."""

import json
import os
import sys
from pathlib import Path

import pytest

from mcp_server.clients.records import CLIENTS
from mcp_server.config.entry import read_entry
from mcp_server.config.environment import Environment
from mcp_server.config.launch import launch_of
from mcp_server.config.variables import EntryError
from mcp_server.sandbox.advice import ADVICE, lines_with_advice
from mcp_server.sandbox.bubblewrap import confined
from mcp_server.sandbox.links import is_within, resolve
from mcp_server.sandbox.mounts import RUN_UNCONFINED
from mcp_server.sandbox.rules import Rules, SandboxError
from mcp_server.sandbox.runtime import Runtime


def launch_with(sandbox, folder):
    entry, problem = read_entry({"command": "server", "sandbox": sandbox})
    assert problem is None
    return launch_of(entry, folder / "config", environment=Environment({"HOME": "/home/ada", "EMPTY": ""}, folder))


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"url": "http://127.0.0.1:1", "sandbox": True}, "does not go with `url`"),
        ({"url": "http://127.0.0.1:1", "sandbox": {}}, "does not go with `url`"),
        ({"command": "x", "sandbox": "yes"}, "true, false, or a table"),
        ({"command": "x", "sandbox": {"host": []}}, "`sandbox.host` is unknown. Did you mean"),
        ({"command": "x", "sandbox": {"read": "."}}, "`sandbox.read` should be a valid list"),
    ],
)
def test_a_wrong_sandbox_stops_its_entry(table, cause):
    assert cause in read_entry(table)[1]


def test_paths_are_filled_in_and_a_table_allows_only_what_it_lists(tmp_path):
    rules = launch_with({"read": ["~/docs", "near"], "write": ["${workspaceFolder}/out"]}, tmp_path).sandbox
    assert rules.read == ("/home/ada/docs", str(tmp_path / "config/near"))
    assert rules.write == (str(tmp_path / "out"),)
    assert (
        launch_with({"hosts": ["*.Example.com:443"]}, tmp_path).sandbox_summary == "no files; reaches *.example.com:443"
    )
    with pytest.raises(EntryError, match="empty path"):
        launch_with({"write": ["${EMPTY}"]}, tmp_path)


def test_each_set_of_rules_is_another_launch(tmp_path):
    launches = [launch_with(each, tmp_path) for each in (False, True, {}, {"read": ["."]}, {"write": ["."]})]
    for identity in ("instance_key", "catalog_key", "parts"):
        assert len({getattr(launch, identity) for launch in launches}) == len(launches)


def test_every_clients_project_file_stays_read_only():
    protected = [Path(name) for name in RUN_UNCONFINED]
    names = [name for client in CLIENTS.values() for name in client.project_files]
    assert names and [name for name in names if not is_within(Path(name), protected)] == []


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_other_systems_start_nothing(platform, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(SandboxError, match="only on Linux"):
        patch.setattr(sys, "platform", platform)
        confined(Rules(), ["true"], {}, None).__enter__()


def test_links_resolve_as_the_system_resolves_them(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "near").symlink_to("a/b")
    (tmp_path / "far").symlink_to(tmp_path / "near/..")
    (tmp_path / "loop").symlink_to("loop")
    for name in ("near/../x", "far/b", "missing/x", "loop"):
        assert str(resolve(tmp_path / name).real) == os.path.realpath(tmp_path / name)
    assert resolve(tmp_path / "far/b").links == [tmp_path / "far", tmp_path / "near"]


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox works only there")
def test_files_that_a_server_can_write_do_not_widen_its_runtime(tmp_path):
    project, diary = tmp_path / "project", tmp_path / "other/bin/diary.py"
    for folder in (project, diary.parent):
        folder.mkdir(parents=True)
    diary.write_text("private")
    (project / "server.py").symlink_to(diary)
    (project / "start").write_text(f"#!{diary}\n")
    (project / "start").chmod(0o700)
    for command in ([sys.executable, "server.py"], ["./start"]):
        shown = [resolve(path).real for path in Runtime(command, {}, project, [project]).read]
        assert not is_within(diary, shown)


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox works only there")
def test_a_script_has_its_checkouts_packages_and_a_users_program_its_libraries(tmp_path):
    names = ("n/package.json", "n/dist/index.js", "n/dist/util.js", "n/node_modules/a/index.js", "n/.env")
    names += (".local/lib/python3.12/site-packages/a.py", ".local/bin/serve", "bin/node", ".local/share/diary")
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch(0o700)

    def shown(*command):
        read = Runtime(command, {"HOME": str(tmp_path)}, tmp_path, []).read
        return [name for name in names if is_within(tmp_path / name, read)]

    assert shown("bin/node", "--import", "x", "n/dist/index.js") == [*names[:4], "bin/node"]
    assert shown(".local/bin/serve") == list(names[5:7])


def test_only_errors_that_look_like_a_denial_are_changed():
    kept = [
        b'{"id": 1, "result": {"content": [{"text": "ENOENT"}], "isError": false}}\n',
        b'{"id": 2, "result": {"content": [{"text": "no such issue"}], "isError": true}}\n',
        b'{"id": 3, "error": {"code": -32601, "message": "Unknown method"}}\n',
        b'not JSON, "isError": true\n',
    ]
    *same, changed = lines_with_advice([*kept, b'{"id": 4, "error": {"code": 1, "message": "EROFS"}}\n'])
    assert same == kept
    assert json.loads(changed) == {"id": 4, "error": {"code": 1, "message": f"EROFS\n{ADVICE}"}}
