"""A server that starts only with its owner's own credential, which the default owner lacks."""

import json

import pytest

from tests.support.auth_server import AuthServer
from tests.support.console import Cli
from tests.support.remote_server import RemoteServer
from tests.support.upstreams import Fixtures, is_running
from tests.support.web import Served, eventually
from tests.support.wire import LEGACY, WireError
from tiers import Exposure

FILE = "${file:creds/${owner}.token}"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    (folder / "creds").mkdir()
    with Fixtures(folder) as fixtures:
        toml = fixtures.toml({"fx": fixtures.server().entry | {"env": {"TOKEN": FILE}}})
        with Served(folder, toml=toml, memory=0) as server:
            yield server


@pytest.fixture
def cli(monkeypatch, capsys):
    return Cli(monkeypatch, capsys)


def give(team, name, token):
    path = team.settings["config"].parent / "creds" / f"{name}.token"
    path.write_text(f"{token}\n")
    return path


def token_of(client):
    """Or the words of the refusal."""
    try:
        result = client.call("fx_env", {})
    except WireError as error:
        return error.message
    text = result["content"][0]["text"]
    return text if result.get("isError") else json.loads(text)["env"]["TOKEN"]


def test_it_is_neither_down_nor_left_out_before_an_owner_comes(team, cli):
    assert 'ariel_upstream_down{tier="fx"} 0.0' in team.fetch("/metrics", team.key("ops", operator=True)).text
    assert "fx is per owner" in cli("status", "--data-dir", team.settings["data_dir"]).words
    assert cli("restart", "fx", "--data-dir", team.settings["data_dir"]).status == 0
    assert "not started" not in team.stderr


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        ("ann", "ann"),
        ("bo@example.org", "bo%40example.org"),
        ("../ann", "%2E.%2Fann"),
        ("..", "%2E%2E"),
        ("a/b", "a%2Fb"),
    ],
)
def test_each_owner_lists_and_calls_with_their_own_file(team, owner, name):
    give(team, name, f"token of {owner}")
    client = team.client(team.key(owner))
    eventually(lambda: "fx_env" in client.names())
    assert token_of(client) == f"token of {owner}"


def test_an_owner_without_a_file_is_told_its_name_and_served_once_it_is_there(team):
    client = team.client(team.key("new@example.org"))
    assert "creds/new%40example.org.token} cannot be read" in token_of(client)
    path = give(team, "new%40example.org", "late token")
    assert token_of(client) == "late token"
    path.unlink()  # before the server's own look at its files has seen it
    eventually(lambda: "cannot be read" in token_of(client))


def test_a_key_for_one_of_its_tools_lists_that(team):
    give(team, "ed", "token of ed")
    client = team.client(team.key("ed", surface=Exposure("tool:fx_env")))
    eventually(lambda: "fx_env" in client.names())


def test_a_changed_or_deleted_file_takes_effect_for_its_owner_alone(team, cli):
    path = give(team, "cy", "first token")
    give(team, "di", "steady token")
    cy, di = team.client(team.key("cy"), LEGACY), team.client(team.key("di"))
    steady = di("fx_pid")
    assert token_of(cy) == "first token"

    give(team, "cy", "second token")
    eventually(lambda: token_of(cy) == "second token")
    pid = cy("fx_pid")
    path.unlink()
    eventually(lambda: not is_running(pid))
    assert "fx_env" not in cy.names() and "cannot be read" in token_of(cy)

    give(team, "cy", "second token")  # whose catalog is cached
    eventually(lambda: "fx_env" in cy.names())
    assert di("fx_pid") == steady
    done = cli("restart", "fx", "--data-dir", team.settings["data_dir"])
    assert done.status == 0 and "fx was restarted for di" in done.words
    assert " token" not in team.stderr


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_doctor_and_catalog_explain_it_and_check_one_owner(cli, tmp_path, transport):
    (tmp_path / "creds").mkdir()
    (tmp_path / "creds/ann.token").write_text("A=1")
    with Fixtures(tmp_path) as fixtures:
        entry = fixtures.server().entry
        servers = {"fx": entry | {"env": {"TOKEN": FILE}}, "dotenv": entry | {"env_file": "creds/${owner}.token"}}
        servers["stored"] = entry | {"env": {"TOKEN": "${secret:shop/${owner}}"}}
        servers["broken"] = entry | {"env": {"WHO": "${owner}", "TOKEN": "${file:everyones.token}"}}
        flags = fixtures.flags(servers, mcp={"transport": transport})

    def verdicts(*more):
        findings = cli.json("doctor", *flags, *more, status=1)["findings"]
        assert not [finding for finding in findings if finding["area"] == "settings"]
        return {finding["name"]: finding["status"] for finding in findings if finding["name"] in servers}

    assert verdicts() == {"fx": "note", "dotenv": "note", "stored": "note", "broken": "fault"}
    assert verdicts("--user-id", "ann") == {"fx": "ok", "dotenv": "ok", "stored": "fault", "broken": "fault"}

    assert cli.json("catalog", *flags)["per_owner"] == ["fx", "dotenv", "stored"]
    shown = cli("catalog", "--slot", "fx", *flags).words
    assert "per owner" in shown and "--user-id" in shown and "dotenv" not in shown
    assert "fx_env" in cli("catalog", "--user-id", "ann", *flags).words


def test_doctor_does_not_fault_the_default_owners_missing_login_where_keys_name_the_owners(cli, tmp_path):
    with Fixtures(tmp_path) as fixtures, AuthServer() as provider, RemoteServer() as remote:
        provider.guard(remote)
        flags = fixtures.flags({"fx": {"url": remote.url, "share": "owner"}}, mcp={"transport": "http"})
        assert cli.json("doctor", *flags)["servers"][0]["per_owner"]
        assert cli.json("doctor", *flags, "--user-id", "ann")["servers"][0][
            "needs_sign_in"
        ]  # she may have a login by link
