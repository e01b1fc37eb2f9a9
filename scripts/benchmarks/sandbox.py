"""The real filesystem, git and fetch servers in the sandbox: whether they do their jobs, and what it costs.

Both rivals run behind `ariel wrap`, offline, from the same caches, in a network namespace that has only loopback.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.clients.programs import run_isolated
from benchmarks.measuring import calling, in_turn, report, spawning
from benchmarks.outside import FOLDER, pip_install
from tests.support.sandboxing import web_server
from tests.support.wire import ARIEL, Wire

HOME = FOLDER / "sandbox" / "home"
FILESYSTEM = ["npx", "-y", "@modelcontextprotocol/server-filesystem@2026.8.31"]
GIT = ["uvx", "mcp-server-git@2026.10.19"]
FETCH = ["uvx", "mcp-server-fetch"]
START_TARGET, CALL_TARGET = 1.2, 1.05
RULES = ("only_what_is_listed", "stay_hidden", "stays_read_only", "no_socket", "listed_hosts and not proxy")


def install():
    """The PATH for the servers. Each runs once with the network, which fills its cache."""
    if not (shutil.which("npx") and shutil.which("bwrap")):
        sys.exit("This benchmark needs Node's npx and bubblewrap on the PATH.")
    uv = pip_install(FOLDER / "sandbox" / "uv", ["uv"])
    path = os.pathsep.join([str(Path(shutil.which("npx")).parent), str(uv), os.defpath])
    stamp, wanted = HOME / "installed", repr([FILESYSTEM, GIT, FETCH])
    if not stamp.exists() or stamp.read_text() != wanted:
        HOME.mkdir(parents=True, exist_ok=True)
        kept = {name: value for name, value in os.environ.items() if "CERT" in name or "proxy" in name.lower()}
        env = kept | {"HOME": str(HOME), "PATH": path}
        for command in (["npx", "-y", "--package", FILESYSTEM[-1], "true"], [*GIT, "--help"], [*FETCH, "--help"]):
            subprocess.run(command, env=env, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        stamp.write_text(wanted)
    return path


def text_of(result):
    return " ".join(block.get("text", "") for block in result["content"])


def check_filesystem(free, confined, project, outside):
    confined.call("write_file", {"path": str(project / "made.txt"), "content": "made"})
    assert (project / "made.txt").read_text() == "made"
    arguments = {"path": str(outside / "diary.txt")}
    assert "private" in text_of(free.call("read_text_file", arguments))
    assert confined.call("read_text_file", arguments)["isError"]
    return "read_text_file", {"path": str(project / "made.txt")}


def check_git(free, confined, project, outside):
    here = {"repo_path": str(project)}
    confined.call("git_add", here | {"files": ["made.txt"]})
    confined.call("git_commit", here | {"message": "From the sandbox"})
    assert "From the sandbox" in subprocess.check_output(["git", "-C", project, "log"], text=True)
    assert not free.call("git_status", {"repo_path": str(outside)}).get("isError")
    assert confined.call("git_status", {"repo_path": str(outside)})["isError"]
    return "git_status", here


def check_fetch(free, confined, listed, other):
    assert "hello" in text_of(confined.call("fetch", {"url": listed.url}))
    assert listed.requests
    assert confined.call("fetch", {"url": other.url})["isError"]
    assert not other.requests
    assert "hello" in text_of(free.call("fetch", {"url": other.url}))
    return "fetch", {"url": listed.url}


def measure(name, command, flags, check, *places, rounds):
    lines = {"free": [ARIEL, "wrap", name, "--", *command], "confined": [ARIEL, "wrap", name, *flags, "--", *command]}
    with Wire(lines["free"]) as free, Wire(lines["confined"]) as confined:
        tool, arguments = check(free, confined, *places)
        print(f"{name}: it does its job in the sandbox, and fails outside its rules")
        rivals = {"free": calling(free, tool, arguments), "confined": calling(confined, tool, arguments)}
        calls = in_turn(rivals, rounds * 30)
    starts = in_turn({rival: spawning(line) for rival, line in lines.items()}, rounds)
    report(f"{name}: start, sandboxed / not", starts["confined"], starts["free"], START_TARGET)
    report(f"{name}: {tool}, sandboxed / not", calls["confined"], calls["free"], CALL_TARGET)


def measure_proxy_variables(command, listed, rounds):
    """The fetch server loads all certificates again for each proxy that a variable names, in each call."""
    unused = {"HTTP_PROXY": listed.url, "HTTPS_PROXY": listed.url, "NO_PROXY": "127.0.0.1"}
    with (
        Wire([ARIEL, "wrap", "fetch", "--", *command], env=unused) as free,
        Wire([ARIEL, "wrap", "fetch", "--allow-host", listed.host, "--", *command]) as confined,
    ):
        servers = {"free": free, "confined": confined}
        calls = in_turn({name: calling(it, "fetch", {"url": listed.url}) for name, it in servers.items()}, rounds * 10)
    report("fetch: the same, both with proxy variables", calls["confined"], calls["free"])


def test_rules():
    tests = Path(__file__).parents[2] / "tests/e2e/test_sandbox.py"
    chosen = " or ".join(f"({rule})" for rule in RULES)
    command = [sys.executable, "-m", "pytest", tests, "-k", chosen, "-q", "-rA", "--tb=short", "--show-capture=no"]
    subprocess.run(command, check=True, env=os.environ | {"CI": "1"})


def main(path, rounds):
    version = subprocess.check_output(["bwrap", "--version"], text=True).strip()
    print(f"Linux {platform.release()}, {version}, {time.strftime('%Y-%m-%d')}. The rules that are tried:", flush=True)
    if "--no-rules" not in sys.argv:
        test_rules()
    with ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        os.environ.clear()
        os.environ.update(HOME=str(HOME), PATH=path, ARIEL_DATA_DIR=str(top / "data"))
        os.environ.update(npm_config_offline="true", npm_config_update_notifier="false", UV_OFFLINE="1")
        project, outside = top / "project", top / "other"
        for folder in (project, outside):
            subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
        (outside / "diary.txt").write_text("private")
        os.chdir(project)
        listed, other = stack.enter_context(web_server()), stack.enter_context(web_server())
        measure("filesystem", [*FILESYSTEM, top], ["--sandbox"], check_filesystem, project, outside, rounds=rounds)
        measure("git", GIT, ["--sandbox", "--allow-write", ".git"], check_git, project, outside, rounds=rounds)
        fetch = [*FETCH, "--allow-private-ips"]
        measure("fetch", fetch, ["--allow-host", listed.host], check_fetch, listed, other, rounds=rounds)
        measure_proxy_variables(fetch, listed, rounds)


if __name__ == "__main__":
    if sys.argv[1:2] != ["--isolated"]:
        run_isolated(["--isolated", install(), *sys.argv[1:]], "benchmarks.sandbox")
    main(sys.argv[2], next((int(word) for word in sys.argv[3:] if word.isdecimal()), 9))
