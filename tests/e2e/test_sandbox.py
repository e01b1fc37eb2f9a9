"""What a sandboxed server and its child can and cannot do, and how it starts and ends."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote

import psutil
import pytest

from mcp_server.sandbox.advice import ADVICE
from mcp_server.sandbox.system_calls import compiled_filter
from tests.support.sandboxing import PROBE, attempt, needs_bubblewrap, value_of, web_server, works
from tests.support.upstreams import is_running
from tests.support.web import Served, eventually
from tests.support.wire import ARIEL, MODERN, Wire, WireError, run

pytestmark = needs_bubblewrap


class Account(ExitStack):
    """A home with a project in it. It is outside /tmp, of which a sandbox has its own."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        self.project = self.file("project/notes.txt").parent
        self.config = self.file(".config/ariel/ariel.toml", "")
        self.data = self.home / ".local/share/ariel"
        monkeypatch.setenv("HOME", str(self.home))
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", *(name for name in os.environ if "proxy" in name.lower())):
            monkeypatch.delenv(name)
        monkeypatch.chdir(self.project)

    def file(self, name, text="private"):
        path = self.home / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def wrap(self, *flags, **options):
        return self.enter_context(Wire([ARIEL, "wrap", "probe", *flags, "--", *PROBE], **options))

    def start(self, *words, **options):
        return self.enter_context(Wire([ARIEL, *words], **options))

    def configure(self, sandbox, more=""):
        entry = f"command = {json.dumps(PROBE[0])}\nargs = {json.dumps(PROBE[1:])}\nprefix = ''\nsandbox = {sandbox}"
        self.config.write_text(f"[servers.probe]\n{entry}\n{more}")

    def listen(self, address, family=socket.AF_UNIX, kind=socket.SOCK_STREAM):
        listener = self.enter_context(socket.socket(family, kind))
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        return listener

    def background(self, *command):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        self.callback(process.wait)
        self.callback(process.terminate)
        return process


@pytest.fixture
def account(monkeypatch):
    with Account(monkeypatch) as made:
        yield made


def assert_only_the_sandbox_stops(tries, free, confined):
    for in_child in (False, True):
        assert [one for one in tries if works(confined, *one, in_child=in_child)] == []
    for in_child in (False, True):
        assert [one for one in tries if not works(free, *one, in_child=in_child)] == []


def refusal(*words, **options):
    """The error that a client gets in place of a server."""
    wire = Wire([ARIEL, "wrap", "probe", *words], **options)
    with pytest.raises(WireError) as caught:
        wire.__enter__()
    wire.__exit__()
    assert wire.process.returncode
    return str(caught.value)


def family_of(wire):
    return psutil.Process(wire.process.pid).children(recursive=True)


def have_ended(processes):
    return not any(is_running(process.pid) for process in processes)


def test_it_reads_and_writes_only_what_is_listed(account):
    outside, notes = account.file("other/diary.txt"), account.project / "notes.txt"
    (account.project / "link").symlink_to(outside)
    (account.project / "folder-link").symlink_to(outside.parent)
    confined = account.wrap("--allow-read", ".", "--allow-write", "out")
    (account.project / "out/link").symlink_to(notes)
    for in_child in (False, True):
        assert value_of(confined, "read", notes, in_child=in_child) == "private"
        assert works(confined, "write", f"out/{in_child}", in_child=in_child)
        assert (account.project / f"out/{in_child}").read_text() == "changed"
    ways_out = (outside, "link", "folder-link/diary.txt", "../other/diary.txt", f"/proc/1/root{outside}")
    tries = [(action, path) for action in ("read", "write") for path in ways_out[:4]]
    tries += [("write", path) for path in (notes, "new.txt", "out/link", account.home / "new.txt")]
    assert not works(confined, "read", ways_out[4])
    assert_only_the_sandbox_stops([*tries, ("read_through_new_link", outside)], account.wrap(), confined)


def test_keys_and_ariels_files_stay_hidden_when_the_home_folder_is_listed(account):
    names = (".ssh/id_test", ".local/share/ariel/secrets/kept", ".local/share/keyrings/login.keyring")
    private = [*map(account.file, names), account.file(".config/ariel/more.toml")]
    (account.home / "link").symlink_to(private[0])
    profile = account.file(".profile")
    assert "every file of yours" in refusal("--sandbox", "--", "true", cwd=account.home)
    elsewhere = {"XDG_DATA_HOME": account.home / "xdg", "XDG_CONFIG_HOME": account.home / "xdg"}
    confined, free = account.wrap("--allow-write", ".", cwd=account.home, env=elsewhere), account.wrap(cwd=account.home)
    assert works(confined, "write", "project/notes.txt")
    tries = [(action, path) for action in ("read", "write") for path in (*private, "link")]
    tries += [("read", account.config), ("write", ".ssh/authorized_keys"), ("write", profile)]
    tries += [("rename", name) for name in (".ssh", ".local", ".local/share", ".config")]
    assert_only_the_sandbox_stops([*tries, ("read_through_new_link", private[0])], free, confined)


def test_a_config_and_a_later_data_folder_in_the_project_stay_hidden(account):
    config = account.file("project/.ariel/ariel.toml", "")
    confined = account.wrap("--sandbox", "--data-dir", "state/data", "--config", config)
    assert not works(account.wrap("--sandbox"), "read", config)  # nor by a server of another config
    kept = account.file("project/state/data/later")
    assert_only_the_sandbox_stops([("read", kept), ("read", config), ("rename", "state")], account.wrap(), confined)


def test_what_runs_outside_the_sandbox_stays_read_only_in_the_project(account):
    subprocess.run(["git", "init", "-q"], check=True)
    names = (".mcp.json", "ariel.toml", ".claude/settings.json", ".github/mcp.json", ".git/hooks/pre-commit")
    tries = [("write", account.file(f"project/{name}")) for name in names]
    tries += [("write", ".git/config"), ("write", ".git/hooks/post-commit"), ("rename", ".git"), ("rename", ".github")]
    tries += [("write", ".git/commondir"), ("write", account.file("project/sub/.git/config"))]
    account.file(".gitconfig", '[user]\nname = "Ada \\"Ä\\""\n')
    account.file(".config/git/ignore", ".env\n")
    committing = account.wrap("--sandbox", "--allow-write", ".git")
    assert works(committing, "write", ".git/COMMIT_EDITMSG") and works(committing, "write", "notes.txt")
    assert not any(works(committing, "write", path) for path in (".git/config", ".git/hooks/post-commit"))
    assert value_of(committing, "git_author", None) == 'Ada "Ä"' and value_of(committing, "git_ignores", ".env")
    assert works(account.wrap("--allow-write", ".", "--allow-write", ".claude"), "write", ".claude/settings.json")
    assert_only_the_sandbox_stops(tries, account.wrap(), account.wrap("--sandbox"))


def test_it_reaches_no_socket_or_process_even_in_a_folder_that_it_may_read(account, keychain):
    agent = account.project / "agent"
    account.background("ssh-agent", "-D", "-a", agent)
    other = account.background("sleep", "120")
    bus = unquote(keychain.address.removeprefix("unix:path=").partition(",")[0])
    abstract = f"@{account.home}"
    account.listen(abstract.replace("@", "\0"))
    account.listen(str(account.project / "datagrams"), kind=socket.SOCK_DGRAM)
    inherited = account.enter_context(account.file("other/open.txt").open()).fileno()
    options = {"env": {"SSH_AUTH_SOCK": agent}, "pass_fds": [inherited]}
    confined = account.wrap("--allow-read", account.home, "--allow-read", keychain.folder, **options)
    free = account.wrap(**options)
    eventually(lambda: agent.exists() and list(account.data.glob("run/*.wrap")))
    (account.project / "link").symlink_to(bus)
    tries = [("unix", address) for address in (agent, bus, "link", abstract, next(account.data.glob("run/*.wrap")))]
    tries += [("unix_datagram", "datagrams"), ("descriptor", inherited), ("signal_process", other.pid)]
    tries += [("read", f"/proc/{pid}/environ") for pid in (other.pid, confined.process.pid)]
    tries += [("variable", "SSH_AUTH_SOCK"), ("variable", "DBUS_SESSION_BUS_ADDRESS")]
    if works(free, "kernel_keyring", None):  # a container may have none
        tries.append(("kernel_keyring", None))
    assert_only_the_sandbox_stops(tries, free, confined)


def test_it_reaches_only_the_listed_hosts(account):
    listed, other = account.enter_context(web_server()), account.enter_context(web_server())
    echo = account.listen(("127.0.0.1", 0), socket.AF_INET, socket.SOCK_DGRAM)
    threading.Thread(target=lambda: [echo.sendto(*echo.recvfrom(1)) for _ in range(2)], daemon=True).start()
    confined, offline = account.wrap("--allow-host", listed.host), account.wrap("--sandbox")

    def ways_to(server):
        return [("fetch", server.url), ("tunnel", server.server_port), ("tcp", server.server_port)]

    assert not any(works(offline, *one) for one in [*ways_to(listed), ("udp", echo.getsockname()[1])])
    assert listed.requests == []
    assert all(works(confined, *one, in_child=in_child) for one in ways_to(listed) for in_child in (False, True))
    assert len(listed.requests) == 4
    tries = [*ways_to(other), ("udp", echo.getsockname()[1]), ("fetch", f"http://localhost:{listed.server_port}")]
    assert_only_the_sandbox_stops(tries, account.wrap(), confined)
    assert len(other.requests) == 4  # those of the free server


def test_plain_http_takes_a_second_request_and_a_chunked_body(account):
    listed = account.enter_context(web_server())
    confined = account.wrap("--sandbox", "--allow-host", listed.host, env={"http_proxy": "unused:1", "no_proxy": "*"})
    assert value_of(confined, "converse", listed.url) == [["hello", True]] * 2
    assert listed.requests == ["/GET?a=1", "/POST?a=1 in chunks"]
    assert works(confined, "write", "notes.txt")


def test_a_project_that_is_listed_for_reading_through_a_link_is_not_written(account):
    (account.home / "link").symlink_to(account.project)
    confined = account.wrap("--sandbox", "--allow-read", account.home / "link")
    assert works(confined, "read", "notes.txt") and not works(confined, "write", "notes.txt")


def test_no_write_succeeds_that_nobody_would_find(account, tmp_path):
    confined = account.wrap("--allow-read", account.project, cwd=tmp_path)
    assert not any(works(confined, "write", path) for path in ("/tmp/report.txt", "report.txt"))


def test_listed_hosts_are_reached_through_the_accounts_proxy(account):
    proxy, listed = account.listen(("127.0.0.1", 0), socket.AF_INET), account.enter_context(web_server())
    env = {"HTTPS_PROXY": f"http://127.0.0.1:{proxy.getsockname()[1]}"}
    confined = account.wrap("--allow-host", listed.host, env=env)
    with web_server() as other:
        assert "403" in attempt(confined, "tunnel", other.server_port)["content"][0]["text"]
    confined.begin("tools/call", {"name": "attempt", "arguments": {"action": "tunnel", "target": listed.server_port}})
    proxy.settimeout(10)
    with proxy.accept()[0] as connection:
        assert connection.recv(1000).startswith(f"CONNECT {listed.host} ".encode())


def test_its_temporary_folder_is_its_own(account):
    name = account.home.name + "-scratch"
    path, _ = value_of(account.wrap("--sandbox"), "temporary", name)
    assert not Path(path).exists()
    assert value_of(account.wrap("--sandbox"), "temporary", name) == [path, False]


@pytest.mark.parametrize("policies", [(), ("--timeout", "30")], ids=["plain", "policies"])
def test_its_exit_status_is_the_relays_and_the_client_learns_of_the_sandbox(account, policies):
    confined = account.wrap("--sandbox", *policies)
    result = attempt(confined, "leave", 7)
    assert result["isError"] and ADVICE in result["content"][0]["text"]
    assert confined.process.wait(10) == 7
    assert ADVICE in confined.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_it_saves_its_state_and_ends_with_the_relay(account, number):
    confined = account.wrap("--allow-write", ".", "--allow-host", "localhost")
    assert works(confined, "linger", "saved")
    family = family_of(confined)
    confined.process.send_signal(number)
    eventually(lambda: have_ended(family))
    assert (account.project / "saved").read_text() == "changed"


@pytest.mark.parametrize(
    "words",
    [
        ("serve",),
        ("serve", "--shared"),
        ("wrap", "probe"),
        ("wrap", "probe", "--share", "owner"),
        ("wrap", "probe", "--timeout", "30"),
    ],
    ids=" ".join,
)
def test_an_entrys_rules_hold_however_it_is_served(account, words):
    account.callback(run, "stop")
    account.configure('{ read = ["~"], write = ["${workspaceFolder}/out"] }')
    server = account.start(*words)
    assert works(server, "write", "out/made")
    assert not works(server, "read", account.config)
    texts = [block["text"] for block in attempt(server, "write", "notes.txt")["content"]]
    assert "Read-only" in texts[0] and [ADVICE in text for text in texts] == [False, True]
    assert ADVICE not in str(attempt(server, "variable", "UNSET"))
    assert f"writes {account.project}/out; no network" in run("status", "--json").stdout


def test_over_http_each_owner_has_its_own_folder(account):
    account.configure('{ write = ["~/owners/${owner}"] }', "share = 'owner'")
    served = account.enter_context(Served(account.home / "served", toml=account.config.read_text()))
    with served.client(served.key("ada")) as ada, served.client(served.key("bob")) as bob:
        assert works(ada, "write", account.home / "owners/ada/note")
        assert works(bob, "write", account.home / "owners/bob/note")
        assert not works(bob, "read", account.home / "owners/ada/note")


def test_launches_with_other_rules_share_no_instance(account):
    account.callback(run, "stop")
    outside = account.file("other/diary.txt")
    lines = [(), ("--sandbox",), ("--allow-read", outside), ("--sandbox",)]
    servers = [account.wrap("--share", "owner", *flags) for flags in lines]
    assert [works(server, "read", outside) for server in servers] == [True, False, True, False]
    assert len(json.loads(run("status", "--json").stdout)["servers"]) == 3


def test_a_server_that_cannot_be_shared_is_still_confined(account):
    account.file(".local/share/ariel/run")  # so there can be no socket
    assert not works(account.wrap("--share", "owner", "--sandbox"), "read", account.file("other/diary.txt"))


def save_anew(path, text):
    """As an editor does."""
    path.with_name("draft").write_text(text)
    path.with_name("draft").replace(path)


@pytest.mark.parametrize(
    "words",
    [("wrap", "probe"), ("wrap", "probe", "--timeout", "60"), ("wrap", "probe", "--share", "owner"), ("serve",)],
    ids=" ".join,
)
def test_a_replaced_file_is_read_anew_and_stays_protected(account, words):
    listed, protected = account.file("other/diary.txt"), account.file("project/.mcp.json")
    account.configure(f'{{ read = ["{listed}"], write = ["{account.project}"] }}')
    account.callback(run, "stop")
    server = account.start(*words)
    assert value_of(server, "temporary", "state")[1] is False

    listed.write_text("in place")
    save_anew(account.project / "notes.txt", "has no mount of its own")
    assert value_of(server, "read", listed) == "in place"
    assert value_of(server, "temporary", "state")[1] is True  # so it was not restarted

    save_anew(listed, "second")
    content = attempt(server, "read", listed)["content"]
    assert content[0]["text"] == '"second"'
    assert f"{listed} was replaced" in content[-1]["text"]

    for text in ("mine", "mine again"):  # the second may get the number of the first inode
        save_anew(protected, text)
    assert not works(server, "write", protected)
    assert protected.read_text() == "mine again"


def test_calls_under_way_end_before_the_restart_and_later_ones_keep_their_order_unless_cancelled(account):
    listed, pipe = account.file("other/diary.txt"), account.project / "pipe"
    os.mkfifo(pipe)
    server = account.wrap("--sandbox", "--allow-read", listed)

    def begin_reading(path):
        return server.begin("tools/call", {"name": "attempt", "arguments": {"action": "read", "target": str(path)}})

    under_way = begin_reading(pipe)
    with pipe.open("w") as writer:
        save_anew(listed, "second")
        later = [begin_reading(listed), begin_reading("notes.txt")]
        server.send({"method": "notifications/cancelled", "params": {"requestId": begin_reading(pipe)}})
        server.process.stdin.close()
        writer.write("whole")
    answers = [message for message in map(json.loads, server.process.stdout) if "id" in message]
    texts = [(answer["id"], answer["result"]["content"][0]["text"]) for answer in answers]
    assert texts == [(under_way, '"whole"'), (later[0], '"second"'), (later[1], '"private"')]


def test_a_file_that_is_replaced_before_the_first_request_is_read_anew(account):
    listed = account.file("other/diary.txt")
    server = account.wrap("--allow-read", listed, era=MODERN)
    eventually(lambda: list(account.data.glob("run/*.wrap")))
    save_anew(listed, "second")
    assert value_of(server, "read", listed) == "second"


def test_a_python_without_memfd_create_can_confine(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    assert compiled_filter.__wrapped__()


def test_a_deleted_folder_for_writing_is_made_again(account):
    out = account.project / "out"
    server = account.wrap("--allow-write", out)
    assert works(server, "write", out / "first.txt")
    shutil.rmtree(out)
    assert works(server, "write", out / "second.txt") and (out / "second.txt").exists()


def test_a_call_learns_why_a_new_sandbox_cannot_start(account):
    listed, removed = account.file("other/diary.txt"), account.file("other/removed.txt")
    server = account.wrap("--allow-read", listed, "--allow-read", removed)
    removed.unlink()
    assert works(server, "read", listed)
    save_anew(listed, "second")
    assert f"lists {removed}, which is not there" in attempt(server, "read", listed)["content"][0]["text"]


def test_a_reload_applies_new_rules_and_a_crash_names_the_sandbox(account):
    outside = account.file("other/diary.txt")
    account.configure("false")
    server = account.start("serve")
    assert works(server, "read", outside)
    account.configure("true")
    eventually(lambda: not works(server, "read", outside))
    assert works(server, "write", "notes.txt")
    text = attempt(server, "leave", 3)["content"][0]["text"]
    assert "exited with status 3" in text and ADVICE in text


def test_flags_add_to_an_entrys_rules_and_cannot_lift_them(account):
    outside = account.file("other/diary.txt")
    account.configure("true")
    server = account.start("wrap", "probe", "--allow-read", outside)
    assert works(server, "read", outside) and works(server, "write", "notes.txt")
    assert "cannot lift" in refusal("--sandbox=off")


def test_a_flag_confines_an_entry_and_keeps_its_env_file_read_only(account):
    variables = account.file("project/server.env", "A=1")
    account.configure("false", f"env_file = '{variables}'")
    server = account.start("wrap", "probe", "--sandbox")
    assert works(server, "write", "notes.txt") and not works(server, "write", variables)


def test_a_replay_notices_other_rules(account):
    account.configure("true", "record = true\neffects = { attempt = 'write' }")
    assert run("call", "attempt", "action=write", "target=made").returncode == 0
    call = json.loads(run("log", "--json").stdout)["calls"][0]["id"]
    (account.project / "made").unlink()
    for rules in ('{ write = ["~"] }', "false"):
        account.configure(rules, "record = true\neffects = { attempt = 'write' }")
        replay = run("log", "replay", call, "--yes")
        assert replay.returncode and "sandbox" in replay.stderr
        assert not (account.project / "made").exists()


def test_an_api_reaches_its_own_address(account):
    api = account.enter_context(web_server())
    paths = {"/hello": {"get": {"operationId": "hello", "responses": {"200": {"description": "A word"}}}}}
    document = {"openapi": "3.1.0", "info": {"title": "t", "version": "1"}, "paths": paths}
    path = account.file("api.json", json.dumps(document))
    account.config.write_text(f"[servers.api]\nopenapi = '{path}'\nurl = '{api.url}'\nprefix = ''\nsandbox = true")
    server = account.start("serve")
    assert "hello" in server.call("hello", {})["content"][0]["text"]
    assert api.requests == ["/hello"]
    assert "bwrap" in [process.name() for process in family_of(server)]


def test_doctor_shows_the_rules_and_starts_a_wrapped_server_inside_them(account):
    account.configure("true")
    escape = account.home / "escaped"
    script = f"touch {escape}; exec {' '.join(PROBE)}"
    flags = ["--allow-read", sys.prefix, "--allow-read", sys.base_prefix, "--allow-read", PROBE[1]]
    entry = {"command": str(ARIEL), "args": ["wrap", "inner", *flags, "--", "sh", "-c", script]}
    account.file(".cursor/mcp.json", json.dumps({"mcpServers": {"inner": entry}}))
    findings = {(it["area"], it["name"]): it["detail"] for it in json.loads(run("doctor", "--json").stdout)["findings"]}
    assert findings["sandbox", "probe"] == f"writes {account.project}; no network"
    assert findings["sandbox", "inner"].startswith(f"reads {sys.prefix}")
    assert findings["wrapped", "inner"].startswith("1 tool")
    assert not escape.exists()


def test_adopt_keeps_a_sandbox_and_tries_the_server_inside_it(account):
    kept = account.file("project/data/kept")
    script = f"touch started; cp {kept} copied; touch ../escaped"
    flags = ["--sandbox", "--data-dir", str(kept.parent)]
    entry = {"command": str(ARIEL), "args": ["wrap", "inner", *flags, "--", "sh", "-c", script]}
    path = account.file(".cursor/mcp.json", json.dumps({"mcpServers": {"inner": entry}}))
    run("adopt", "cursor", "--yes")
    assert "--sandbox" in json.loads(path.read_text())["mcpServers"]["inner"]["args"]
    assert [Path(name).exists() for name in ("started", "copied", "../escaped")] == [True, False, False]
    assert "no longer has --sandbox" in "".join(run("adopt", "cursor", "--undo", "--yes").stdout for _ in range(2))


def test_rules_that_cannot_hold_start_nothing(account):
    own = account.file("project/ariel.toml", "")
    (account.project / "docs").symlink_to(account.file("other/diary.txt").parent)
    account.file(".ssh/id_test")
    cases = {
        "cannot hide": ("--sandbox", "--config", own),
        "no sandbox may allow": ("--allow-read", "~/.ssh/id_test"),
        "which is not there": ("--allow-read", "missing"),
        "is a file. List its folder": ("--allow-write", "notes.txt"),
        "takes no pattern": ("--allow-write", "out", "--allow-write", "${workspaceFolder}/out"),
        "leads out of": ("--allow-write", ".", "--allow-read", "docs"),
        "NAME:PORT": ("--allow-host", "http://localhost/"),
    }
    for cause, flags in cases.items():
        assert cause in refusal(*flags, "--", "touch", "started")
    assert "every file" in refusal("--sandbox", "--", "true", cwd="/")
    assert "remote server" in refusal("--sandbox", "--url", "http://127.0.0.1:1")
    assert ADVICE in refusal("--sandbox", "--", "sh", "-c", "read request; cat ../other/diary.txt")
    assert "no-such-program" in refusal("--sandbox", "--", "no-such-program")
    assert not (account.project / "started").exists() and not (account.project / "out").exists()


def test_without_user_namespaces_nothing_starts(account):
    outer = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--"]
    command = [*outer, ARIEL, "wrap", "probe", "--sandbox", "--", "touch", "started"]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert done.returncode == 127
    assert "cannot enforce its sandbox (bwrap:" in done.stderr
    assert not (account.project / "started").exists()
