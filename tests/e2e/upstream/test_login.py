"""`ariel login` and `logout`, with real gateways that share a data folder."""

import json
import shlex
import subprocess
import sys
from contextlib import ExitStack

import pytest

from mcp_server.cli.commands.login import command as login_command
from mcp_server.errors import ConfigError
from tests.support.auth_server import AuthServer
from tests.support.harness import text_of
from tests.support.remote_server import RemoteServer, Reply, rpc_error
from tests.support.wire import ARIEL, WireError, run, serve


@pytest.fixture
def servers():
    with AuthServer() as provider, RemoteServer() as remote:
        provider.guard(remote)
        yield provider, remote


def test_three_gateways_share_a_login_and_no_token_shows_anywhere(servers, fixtures, tmp_path):
    provider, remote = servers
    child = fixtures.server()
    flags = [flag for flag in fixtures.flags({"fx": {"url": remote.url}, "child": child}) if flag != "--no-memory"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([ARIEL, "login", "fx", "--no-browser", *flags], text=True, **pipes) as login:
        back = provider.approve(login.stdout.readline().strip())
        shown = list(login.communicate(f"\nnot an address\n{back}\n", timeout=60))
    assert (login.returncode, shown[0]) == (0, "")
    assert "not the address" in shown[1] and "Signed in to 'fx'. Scopes: read" in shown[1]

    provider.refresh_seconds = 0.3
    with ExitStack() as stack:
        gateways = [stack.enter_context(serve(*flags, "--expose", "all")) for _ in range(3)]
        shown += [json.dumps([gateway.tools(), gateway("fx_headers")]) for gateway in gateways]
        for expiry in range(2):
            provider.access.clear()
            calls = [
                (gateway, gateway.begin("tools/call", {"name": "fx_echo", "arguments": {"n": n}}), n)
                for n, gateway in enumerate(gateways * 4)
            ]
            assert all(json.loads(text_of(gateway.finish(call))) == {"n": n} for gateway, call, n in calls)
            assert len(provider.spent) == len(set(provider.spent)) == expiry + 1
        assert len(remote.ran) == 3 + 2 * 12

        ariel, guard = gateways[0], remote.fault
        shown.append(json.dumps(ariel("child_env")))
        remote.fault = lambda request: Reply(200, rpc_error(request.message.get("id"), str(request.headers)))
        with pytest.raises(WireError, match=r"Bearer \[masked\]"):
            ariel("fx_echo")
        remote.fault = guard
        provider.access.clear()
        provider.refresh.clear()
        shown += [gateway.error("fx_echo") for gateway in gateways] + [gateway.stderr for gateway in gateways]
        assert "Run `ariel login fx`" in shown[-4]
        shown.append(json.dumps([ariel("memory_backup", action="now"), ariel("memory_data", action="export")]))

    doctor = run("doctor", "--json", *flags)
    assert "ariel login fx" in doctor.stdout
    logins = tmp_path / "data" / "logins"
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    others = [path.read_bytes().decode("latin-1") for path in files if logins not in path.parents]
    assert "Listed for Bearer [masked]" in "".join(others)  # the catalog cache was searched
    everything = "".join([*shown, doctor.stdout, doctor.stderr, *others])
    assert not [token for token in provider.issued if token in everything]
    assert any(provider.issued[-1].encode() in path.read_bytes() for path in files)
    assert not [path for path in (logins, *logins.rglob("*")) if path.stat().st_mode & 0o077]

    assert run("logout", "fx", *flags).stdout == "Signed out of 'fx'.\n"
    assert [path.name for path in logins.iterdir()] == ["stamp"]


def test_login_opens_the_browser_and_takes_its_redirect(servers, fixtures, tmp_path, start):
    flags = fixtures.flags({"fx": {"url": servers[1].url, "share": "owner"}})
    flags.remove("--no-memory")
    visit = "import sys, urllib.request as r; r.urlopen(r.Request(sys.argv[1], headers={'account': 'bob'}))"
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-Sc", visit])} "$1"')
    browser.chmod(0o755)
    login = run("login", "fx", "--user-id", "ben", *flags, env={"BROWSER": browser, "no_proxy": "*"})
    assert (login.returncode, login.stdout) == (0, "Signed in to 'fx' for the owner 'ben'. Scopes: read\n")
    assert start(config=tmp_path / "ariel.toml", user_id="ben", memory=False)("fx_headers")["account"] == "bob"


def test_a_login_that_would_not_do_what_is_meant_is_refused(fixtures, monkeypatch):
    monkeypatch.setattr("mcp_server.cli.commands.login.log_to_stderr", lambda: None)  # pytest's handlers stay
    url = "http://127.0.0.1:1/mcp"
    entries = {
        "all": {"url": url, "login": "shared"},
        "local": {"command": "x"},
        "keyed": {"url": url, "headers": {"authorization": "x"}},
        "personal": {"url": url, "headers": {"authorization": "${personal:token}"}},
    }
    config = str(fixtures.flags(entries)[1])
    for server, owner, cause in [
        ("all", "ann", "one login, which all owners use"),
        ("personal", "ann", "takes a personal token"),
        ("local", None, "Only a server with a `url`"),
        ("keyed", None, "Remove the Authorization header"),
    ]:
        with pytest.raises(ConfigError, match=cause):
            login_command(server, config=config, user_id=owner)
