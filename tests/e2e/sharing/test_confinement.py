"""Which fronts share a background process: those that are confined alike, and name the same config."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from mcp_server.confinement import cgroup_limits
from mcp_server.ipc import connect
from mcp_server.sharing import hook
from tests.support.fronts import Fronts
from tests.support.upstreams import is_running
from tests.support.web import eventually
from tests.support.wire import ARIEL, Wire

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs util-linux")
SHARED = {"ARIEL_SHARED": 1, "ARIEL_SHARED_LINGER": 60, "ARIEL_SEMANTIC": 0}
SHOW = [sys.executable, "-c", "from mcp_server.confinement import confinement; print(confinement())"]
NO_NEW_PRIVILEGES = ["setpriv", "--no-new-privs"]


@pytest.fixture
def fronts(tmp_path):
    with Fronts(tmp_path) as made:
        made.configure({"up": made.server().entry | {"share": "all"}})
        yield made


def allowed(prefix):
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip(f"this machine refuses {' '.join(prefix)}")
    return prefix


def confinement_under(*prefix):
    return subprocess.check_output([*prefix, *SHOW], text=True)


def join_under(fronts, *prefix):
    return fronts.enter_context(Wire([*prefix, ARIEL, "serve", *fronts.place], env=SHARED))


@on_linux
@pytest.mark.parametrize(
    "prefix",
    [
        "prlimit --as=8000000000",
        "prlimit --cpu=1000:",
        "prlimit --nofile=500",
        "nice",
        "chrt --idle 0",
        "setpriv --no-new-privs",
        "setpriv --groups 4242",
        "setpriv --bounding-set -chown",
        "unshare --user --map-current-user",
        *(f"unshare --{kind}" for kind in ("net", "mount", "ipc", "uts", "pid --fork")),
    ],
)
def test_each_kind_of_confinement_is_seen(prefix):
    assert confinement_under(*allowed(prefix.split())) != confinement_under()


@on_linux
def test_what_differs_between_terminals_is_not():
    assert confinement_under("setsid", "--wait", "prlimit", "--nofile=256:", "env", "TERM=vt100") == confinement_under()


@on_linux
def test_filters_that_cannot_be_read_count_as_alike_only_inside_one_sandbox():
    if "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("the tests themselves run in such a sandbox")
    first, second = confinement_under(*NO_NEW_PRIVILEGES, "sh", "-c", '"$@"; "$@"; true', "sh").splitlines()
    assert first == second != confinement_under(*NO_NEW_PRIVILEGES).strip()


def test_a_cgroup_counts_by_its_limits_and_its_parents(tmp_path):
    files = {
        "user/tab1/pids.max": "18000",
        "user/tab1/memory.max": "max",
        "user/tab2/cpu.max": "max 100000",
        "job/memory.max": "1048576",
        "job/step/pids.max": "50",
        "memory/memory.limit_in_bytes": "9223372036854771712",
        "cpu/cpu.cfs_quota_us": "-1",
        "cpu/job/cpu.cfs_quota_us": "5000",
    }
    for name, value in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(value + "\n")
    for terminal in ("0::/user/tab1", "0::/user/tab2", "4:memory:/\n1:cpu,cpuacct:/"):
        assert cgroup_limits(terminal, tmp_path) == []
    assert cgroup_limits("0::/job/step", tmp_path) == [("memory.max", "1048576"), ("pids.max", "50")]
    assert cgroup_limits("1:cpu,cpuacct:/job", tmp_path) == [("cpu.cfs_quota_us", "5000")]


@on_linux
def test_a_server_has_the_limits_of_its_own_client_whoever_came_first(fronts):
    limit = ("prlimit", "--fsize=900000000")
    pids = [join_under(fronts, *prefix)("up_pid") for prefix in (limit, (), limit, ("setsid", "--wait"))]
    assert pids[0] == pids[2] != pids[1] == pids[3]
    limits = [psutil.Process(pid).rlimit(psutil.RLIMIT_FSIZE) for pid in pids[:2]]
    assert limits == [(900_000_000, 900_000_000), psutil.Process().rlimit(psutil.RLIMIT_FSIZE)]


@on_linux
def test_a_sandbox_gets_its_own_servers_and_the_commands_reach_it_from_outside(fronts):
    sandbox = allowed(["unshare", "--net", "--pid", "--fork", "--mount-proc"])
    outside, inside = fronts.join(), join_under(fronts, *sandbox)
    assert outside("up_pid") and inside("up_pid")
    processes = [psutil.Process(row["pid"]) for row in fronts.status()["processes"]]
    servers = [process.children()[0].pid for process in processes]
    networks = [Path(f"/proc/{pid}/ns/net").readlink() for pid in (*servers, os.getpid())]
    assert networks[0] != networks[1] == networks[2]
    stopped = json.loads(fronts.command("stop", "--json").stdout)["stopped"]
    assert sorted(stopped) == sorted(process.pid for process in processes)
    assert not any(map(is_running, [*stopped, *servers]))


@on_linux
def test_hooks_do_not_pile_up_processes(fronts, monkeypatch):
    def sockets_after_a_hook():
        flags = {"shared": True, "config": str(fronts.config), "data_dir": str(fronts.data)}
        assert hook.ask(flags, "codex", "{}", "1") is None
        return fronts.address.sockets()

    monkeypatch.setattr(hook, "_MOST_PROCESSES", 1)
    with Wire(["nice", ARIEL, "serve", *fronts.place], env=SHARED):
        [other] = fronts.address.sockets()
    assert sockets_after_a_hook() == [other]
    fronts.kill()
    eventually(lambda: connect(other) is None)
    assert sockets_after_a_hook() == [fronts.address.socket_path()] != [other]


@pytest.mark.parametrize("linked", ["file", "folder"])
def test_a_config_whose_link_is_swapped_is_reloaded_and_still_found(fronts, tmp_path, linked):
    def publish(name):
        """As Kubernetes or Nix does it: equal sizes and times, a link renamed over the last, and no old file left."""
        (tmp_path / name).mkdir()
        target = tmp_path / name / "ariel.toml"
        target.write_text(fronts.toml({name: server}))
        os.utime(target, (1, 1))
        (tmp_path / "next").symlink_to(target if linked == "file" else target.parent)
        (tmp_path / "next").replace(fronts.config if linked == "file" else tmp_path / "current")
        return target

    server = fronts.server()
    if linked == "folder":
        fronts.config.unlink()
        fronts.config.symlink_to("current/ariel.toml")
    old = publish("old")
    wire = fronts.join()
    assert wire("old_pid")
    pid = fronts.status()["pid"]
    new = publish("new")
    old.unlink()
    eventually(lambda: "new_pid" in wire.names())
    assert "old_pid" not in wire.names() and fronts.join()("new_pid")
    for name in (fronts.config, new, tmp_path / "old" / ".." / "ariel.toml"):
        asked = subprocess.check_output([ARIEL, "status", "--json", "--config", name, "--data-dir", fronts.data])
        assert [client["process"] for client in json.loads(asked)["clients"]] == [pid, pid]
    assert str(pid) in fronts.command("stop").stdout and not is_running(pid)
