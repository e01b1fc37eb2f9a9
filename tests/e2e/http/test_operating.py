"""What an operator does to a running HTTP server: `status`, `restart`, and reloading by SIGHUP or a save."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcp_server.reports.restart import restart_server
from mcp_server.reports.status import status_report
from mcp_server.sharing.address import Address
from slots.common.atomic_write import write_atomically
from slots.errors import ToolError
from tests.support.console import Cli
from tests.support.harness import text_of
from tests.support.upstreams import Fixtures, is_running, tool
from tests.support.web import Served, eventually
from tests.support.wire import ARIEL, run, serve

REJECTIONS, REJECTED = "ariel_config_reloads_rejected_total", "ariel_config_last_reload_rejected"
NOBODY = 65534


@pytest.fixture
def fixtures(tmp_path):
    with Fixtures(tmp_path) as made:
        yield made


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


def hang_up(server, *expected):
    """Send SIGHUP, and give what is logged from then on, once it holds each expected text."""
    start = len(server.stderr)
    server.process.send_signal(signal.SIGHUP)

    def is_logged():
        assert server.process.poll() is None, server.stderr
        return all(text in server.stderr[start:] for text in ("SIGHUP", *expected))

    eventually(is_logged)
    return server.stderr[start:]


def save(server, text):
    write_atomically(server.settings["config"], text.encode())


def test_the_data_folder_alone_finds_an_http_server(fixtures, cli, tmp_path):
    elsewhere = {"XDG_RUNTIME_DIR": tmp_path / "run", "TMPDIR": tmp_path, "HOME": tmp_path / "home"}
    with Served(tmp_path, memory=0) as server:
        data = ("--data-dir", server.settings["data_dir"])
        [found] = json.loads(run("status", "--json", *data, env=elsewhere).stdout)["private"]
        assert (found["pid"], found["url"], found["servers"]) == (server.process.pid, server.url, [])
        assert cli.json("status", *data, "--config", tmp_path / "other.toml")["private"] == []

        save(server, fixtures.toml({"fx": fixtures.server()}))
        client = server.client(server.key("alice"))
        eventually(lambda: "fx_pid" in client.names())
        before = client("fx_pid")
        done = run("restart", "fx", *data, env=elsewhere)
        assert f"fx was restarted for alice as process {client('fx_pid')}." in done.stdout
        assert done.returncode == 0 and not is_running(before)


def test_another_accounts_data_folder_is_not_called_empty(tmp_path):
    (tmp_path / "run").mkdir(mode=0)
    address, account = Address(tmp_path, tmp_path / "ariel.toml"), os.geteuid()
    os.seteuid(account or NOBODY)  # root opens any folder
    try:
        for ask in (status_report, lambda address: restart_server(address, "fx")):
            with pytest.raises(ToolError, match=r"may not open .*run.*sudo -u"):
                ask(address)
    finally:
        os.seteuid(account)
        (tmp_path / "run").chmod(0o700)


def test_sighup_says_what_it_did_and_a_rejected_reload_is_a_metric(fixtures, cli, tmp_path):
    slow = fixtures.server(tools=[tool("pid"), tool("work")])
    servers = {"slow": slow, "missing": {"command": str(tmp_path / "missing")}}
    with Served(tmp_path, toml=fixtures.toml(servers), memory=0) as server:
        operator, client = server.key(operator=True), server.client(server.key())

        def metrics():
            return server.metric(operator, REJECTIONS), server.metric(operator, REJECTED)

        pid = client("slow_pid")
        worker = server.client(server.key())
        arguments = {"name": "slow_work", "arguments": {"until": str(tmp_path / "done")}}
        with ThreadPoolExecutor() as pool:
            working = pool.submit(worker.request, "tools/call", arguments)
            try:
                eventually(lambda: slow.calls("work"))
                hang_up(server, "nothing has changed")
                assert metrics() == (0, 0)

                save(server, "[servers")
                eventually(lambda: metrics() == (1, 1))
                hang_up(server, "The config stays as it was")
                assert metrics() == (2, 1) and client("slow_pid") == pid
                assert "last reload was rejected" in cli("status", "--data-dir", server.settings["data_dir"]).words

                assert server.metric(operator, 'ariel_upstream_down{tier="missing"}') == 1
                save(server, fixtures.toml({"slow": slow}, mcp={"max_limit": 5}))
                eventually(lambda: "Restart Ariel to apply `max_limit`" in server.stderr)
                assert metrics() == (2, 0) and "missing" not in server.fetch("/metrics", operator).text
                hang_up(server, "nothing has changed", "Restart Ariel to apply `max_limit`")
            finally:
                (tmp_path / "done").touch()
            assert text_of(working.result()) == '"done"'
        assert "Traceback" not in server.stderr


def test_sighup_runs_commands_again_and_a_failing_one_keeps_its_value(fixtures, tmp_path):
    vault = tmp_path / "alice"  # the default owner has none
    vault.write_text("first-value-of-the-token")
    entry = fixtures.server().entry | {"env": {"TOKEN": "${command:cat ${owner}}"}}
    with Served(tmp_path, toml=fixtures.toml({"fx": entry}), memory=0) as server:
        client = server.client(server.key("alice"))
        pid = client("fx_pid")
        hang_up(server, "ran 1 command of server 'fx' again: 0 new values")
        vault.unlink()
        hang_up(server, "Server 'fx' keeps an earlier value. The program `cat`")
        assert client("fx_pid") == pid

        vault.write_text("second-value-of-the-token")
        hang_up(server, "1 new value")
        eventually(lambda: client("fx_env")["env"]["TOKEN"] == "second-value-of-the-token")
        assert "value-of-the-token" not in server.stderr


def test_sighup_during_the_start_or_the_stop_does_not_kill_an_http_server(tmp_path):
    pipe, log = tmp_path / "piped.toml", tmp_path / "log"
    os.mkfifo(pipe)
    command = [ARIEL, "serve", "--transport", "http", "--port", "0", "--config", pipe, "--no-memory"]
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
        try:
            with pipe.open("w") as config:  # it opens once the server reads its config
                process.send_signal(signal.SIGHUP)
                config.write("[mcp]\nread_only = true\n")
            eventually(lambda: "there is no config file" in log.read_text() or process.poll() is not None)
        finally:
            process.terminate()
        eventually(lambda: process.send_signal(signal.SIGHUP) or process.poll() is not None)
    assert process.returncode == 0, log.read_text()


def test_a_hang_up_ends_a_front():
    with serve("--shared", "--no-memory", env={"ARIEL_SHARED_LINGER": 0}) as server:
        server.process.send_signal(signal.SIGHUP)
        assert server.process.wait(60) == -signal.SIGHUP


def test_a_hang_up_during_the_start_ends_a_server_on_stdio(tmp_path):
    pipe = tmp_path / "piped.toml"
    os.mkfifo(pipe)
    with subprocess.Popen([ARIEL, "serve", "--config", pipe], stdin=subprocess.PIPE) as process:
        with pipe.open("w"):
            process.send_signal(signal.SIGHUP)
        assert process.wait(60) == -signal.SIGHUP
