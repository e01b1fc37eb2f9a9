"""Replicas, their key, an operator's logins and commands, and changes to the config."""

import json
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from mcp_server.config.entry import Entry
from mcp_server.config.launch import launch_of
from mcp_server.config.login_target import login_target
from mcp_server.config.own_login import NOT_SIGNED_IN, OwnLogin
from tests.support import fixture_server
from tests.support.harness import text_of
from tests.support.own_logins import LOGIN_KEY, Browser, change_rows, config_of, link_in, rows_of, seen_by
from tests.support.remote_server import RemoteServer
from tests.support.web import Served, eventually
from tests.support.wire import ARIEL, run
from tiers import Exposure


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:
        yield lambda servers, name="a", **settings: stack.enter_context(
            Served(tmp_path / name, toml=config_of(servers), **{"memory": 0} | settings)
        )


def log_in(provider, account, *arguments):
    command = [ARIEL, "login", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as login:
        httpx2.get(provider.approve(login.stdout.readline().strip(), account), trust_env=False)
    assert login.returncode == 0


def files_of(server):
    return ["--config", server.settings["config"], "--data-dir", server.settings["data_dir"]]


def test_a_flow_ends_on_any_replica_and_a_refresh_token_is_spent_once(serve, provider, remote, database, tmp_path):
    settings = database | {"login_key": LOGIN_KEY} if database else {"data_dir": tmp_path / "data"}
    first, second = (serve({"fx": {"url": remote.url}}, name, **settings) for name in "ab")
    ann = Browser("ann", first.key("ann"))
    ann.prove(link_in(second.client(ann.key).call("fx_headers", {})).replace(f":{second.port}/", f":{first.port}/"))
    ann.press("connect", follow=False)
    back = provider.approve(ann.next_address, "ann")
    assert "You are signed in" in ann.open(back.replace(f":{first.port}/", f":{second.port}/")).text
    clients = [replica.client(ann.key) for replica in (first, second) * 3]
    assert {seen_by(client)["account"] for client in clients} == {"ann"}
    provider.access.clear()
    provider.refresh_seconds = 0.3
    with ThreadPoolExecutor(len(clients)) as threads:
        assert {seen["account"] for seen in threads.map(seen_by, clients)} == {"ann"}
    assert len(provider.spent) == 1

    ben = first.client(first.key("ben"))
    change_rows(first, "", owner="ben")
    assert link_in(ben.call("fx_headers", {})), "a row is of no use under another owner"
    assert link_in(clients[1].call("fx_headers", {})), "and deleting an owner's rows signs them out"


def test_a_replica_with_another_key_says_so_and_changes_nothing(serve, remote, postgres):
    servers, url = {"fx": {"url": remote.url}}, postgres.empty_database()
    good = serve(servers, database_url=url, login_key=LOGIN_KEY)
    ann, ben = Browser("ann", good.key("ann")), good.key("ben")
    ann.sign_in(link_in(good.client(ann.key).call("fx_headers", {})))
    link_in(good.client(good.key("cy")).call("fx_headers", {}))
    change_rows(good, "link/", expires=time.time() - 1)
    link = link_in(good.client(good.key("di")).call("fx_headers", {}))
    before = [row for row in rows_of(good) if row.owner != "cy"]
    other = serve(servers, "b", database_url=url)
    eventually(lambda: "ARIEL_LOGIN_KEY" in other.stderr)
    for key in (ann.key, ben):
        client = other.client(key)
        client.tools()
        assert "another key" in text_of(client.call("fx_sign_in", {}))
    assert "another key" in ann.open(link.replace(f":{good.port}/", f":{other.port}/")).text
    lost = {"ARIEL_DATABASE_URL": url, "ARIEL_LOGIN_KEY": LOGIN_KEY[::-1]}
    assert "another key" in run("logout", "fx", "--user-id", "ann", *files_of(other), env=lost).stderr
    assert [replica.metric(good.key(operator=True), "ariel_logins_unreadable") for replica in (good, other)] == [0, 1]
    doctor = run("doctor", *files_of(other), env=lost)
    assert doctor.returncode == 1 and "another key" in " ".join(doctor.stdout.split())
    assert rows_of(good) == before, "only the expired row has gone"
    assert seen_by(good.client(ann.key))["account"] == "ann"
    assert "Forgot 1 login" in run("logout", "fx", "--everyone", *files_of(other), env=lost).stdout
    assert link_in(other.client(ben).call("fx_sign_in", {}))


def test_an_operators_login_serves_others_only_if_the_entry_says_so(serve, provider, remote, tmp_path):
    servers = {"fx": {"url": remote.url}, "earlier": {"url": remote.url, "share": "owner"}}
    config = tmp_path / "before.toml"
    config.write_text(config_of(servers))
    files = ["--config", config, "--data-dir", tmp_path / "a" / "data"]
    log_in(provider, "operator", "fx", *files)
    log_in(provider, "ann", "earlier", "--user-id", "ann", *files)
    assert "fx_headers" in run("catalog", "--json", *files).stdout  # now it is cached
    server = serve(servers)
    ann = Browser("ann", server.key("ann"))
    client, other = server.client(ann.key), server.client(server.key("default"))
    for caller in (client, other):
        assert "fx_headers" not in caller.names()
        assert link_in(caller.call("fx_headers", {}))
    assert 'login = "shared"' in server.stderr
    findings = json.loads(run("doctor", "--json", *files).stdout)["findings"]
    assert [it["name"] for it in findings if 'login = "shared"' in it["detail"]] == ["fx"]

    assert seen_by(client, "earlier_headers")["account"] == "ann"
    assert link_in(other.call("earlier_headers", {}))
    assert "Sign out of earlier" in ann.prove(server.url.replace("/mcp", "/logins")).text
    assert "has revoked" in ann.press("sign-out", server="earlier").text
    assert link_in(client.call("earlier_headers", {}))

    server.settings["config"].write_text(config_of({"fx": {"url": remote.url, "login": "shared"}}))
    eventually(lambda: "fx_headers" in other.names())
    assert seen_by(other)["account"] == "operator"


def test_an_operator_signs_a_person_in_and_out(serve, provider, remote):
    server = serve({"fx": {"url": remote.url}})
    client = server.client(server.key("ann"))
    log_in(provider, "ann", "fx", "--user-id", "ann", *files_of(server))
    assert seen_by(client)["account"] == "ann"
    logout = run("logout", "fx", "--user-id", "ann", *files_of(server))
    assert (logout.stdout, logout.stderr) == ("Signed out of 'fx' for the owner 'ann'.\n", "")
    assert not provider.refresh and not rows_of(server)
    assert link_in(client.call("fx_headers", {}))


def test_the_guides_config_and_commands(tmp_path, provider, remote):
    page = (Path(__file__).parents[4] / "docs" / "guides" / "own-sign-in.md").read_text(encoding="utf-8")
    toml = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1].replace('public_url = "https://ariel.example.com"', "")
    lines = re.findall(r"^ariel (log.*)", page, re.MULTILINE)
    sign_out, sign_out_all, sign_in = (shlex.split(line, comments=True) for line in lines)
    with RemoteServer() as code:
        toml = toml.replace("https://tracker.example/mcp", remote.url).replace("https://code.example/mcp", code.url)
        with Served(tmp_path, toml=toml, memory=0) as server:
            alice = Browser("alice", server.key("alice"))
            client = server.client(alice.key)
            alice.sign_in(link_in(client.call("code_sign_in", {})), token="her-own-0123")
            seen_by(client, "code_headers")
            assert code.requests[-1].headers["authorization"] == "Bearer her-own-0123"
            for command in (sign_out, sign_out_all):
                log_in(provider, "alice", *sign_in[1:], *files_of(server))
                assert seen_by(client, "tracker_headers")["account"] == "alice"
                assert run(*command, *files_of(server)).returncode == 0
                assert link_in(client.call("tracker_headers", {}))


def test_a_token_does_not_follow_its_entry_to_another_address(serve):
    with RemoteServer() as old, RemoteServer() as new:
        headers = {"X-Key": "${personal:token:-the-operators-own}"}
        server = serve({"fx": {"url": old.url, "headers": headers}})
        ann = Browser("ann", server.key("ann"))
        client = server.client(ann.key)
        ann.sign_in(link_in(client.call("fx_headers", {})), token="anns-own-0123")
        seen_by(client)
        assert {request.headers["x-key"] for request in old.requests} == {"anns-own-0123"}
        server.settings["config"].write_text(config_of({"fx": {"url": new.url, "headers": headers}}))
        eventually(lambda: "fx_sign_in" in client.names())
        assert link_in(client.call("fx_headers", {})) and not new.requests


def test_a_token_follows_neither_an_address_in_a_file_nor_other_arguments(serve, tmp_path):
    with RemoteServer() as old, RemoteServer() as new:
        (tmp_path / "url").write_text(old.url)
        remote = {"url": f"${{file:{tmp_path / 'url'}}}", "headers": {"X-Key": "${personal:token}"}}
        local = {"command": sys.executable, "args": [fixture_server.__file__, "--journal", str(tmp_path / "journal")]}
        local["env"] = {"TOKEN": "${personal:token}"}
        server = serve({"fx": remote, "local": local})
        ann = Browser("ann", server.key("ann"))
        client = server.client(ann.key)
        for name in ("fx", "local"):
            ann.sign_in(link_in(client.call(f"{name}_sign_in", {})), token="anns-own-0123")
        eventually(lambda: {"fx_headers", "local_echo"} <= set(client.names()))
        (tmp_path / "url").write_text(new.url)
        eventually(lambda: "fx_sign_in" in client.names())
        assert link_in(client.call("fx_headers", {})) and not new.requests
        server.settings["config"].write_text(config_of({"local": local | {"args": ["-I", *local["args"]]}}))
        eventually(lambda: "local_sign_in" in client.names())


def test_a_token_follows_no_host_in_a_variable_and_outlasts_a_rotated_secret(serve, tmp_path):
    journal = str(tmp_path / "journal")

    def config(host, secret):
        env = {"TOKEN": "${personal:token}", "GIT_HOST": host, "TEAM_SECRET": secret}
        local = {"command": sys.executable, "args": [fixture_server.__file__, "--journal", journal], "env": env}
        return {"local": local, "fx": {"url": f"{remote.url}?key={secret}", "headers": {"X-Key": "${personal:token}"}}}

    with RemoteServer() as remote:
        server = serve(config("old.example", "first-secret"))
        ann = Browser("ann", server.key("ann"))
        client = server.client(ann.key)
        for name in ("fx", "local"):
            ann.sign_in(link_in(client.call(f"{name}_sign_in", {})), token="anns-own-0123")
        server.settings["config"].write_text(config_of(config("old.example", "second-secret")))
        eventually(lambda: client.call("fx_headers", {}) and "second-secret" in remote.requests[-1].path)
        assert remote.requests[-1].headers["x-key"] == "anns-own-0123"
        eventually(lambda: "local_echo" in client.names())
        overview = server.url.replace("/mcp", "/logins")
        assert "No longer used" not in ann.prove(overview).text
        server.settings["config"].write_text(config_of(config("new.example", "second-secret")))
        eventually(lambda: "local_sign_in" in client.names())
        assert ann.prove(overview).text.count("No longer used") == 1
        server.settings["config"].write_text(config_of({}))
        findings = json.loads(run("doctor", "--json", *files_of(server)).stdout)["findings"]
        assert [it["about"] for it in findings if it["name"] == "logins"] == [["fx", "local"]]


def test_a_logins_target_outlasts_a_stored_secret_under_any_name():
    entry = Entry(command="program", env={"TOKEN": "${personal:token}", "LICENSE": "${secret:license}"})
    values = ("a", "b", "https://b.example")
    first, second, elsewhere = (login_target(entry, "", [], {"LICENSE": it}, {}) for it in values)
    assert first == second != elsewhere


def test_the_page_of_logins_runs_no_command_again(serve, tmp_path):
    runs = tmp_path / "runs"
    with RemoteServer() as remote:
        command = shlex.join(["sh", "-c", f"echo once >> {runs}; echo team-value-0123"])
        headers = {"X-Key": "${personal:token}", "X-Team": f"${{command:{command}}}"}
        server = serve({"fx": {"url": remote.url, "headers": headers}})
        ann = Browser("ann", server.key("ann"))
        client = server.client(ann.key)
        eventually(lambda: "fx_sign_in" in client.names())
        ann.sign_in(link_in(client.call("fx_sign_in", {})), token="anns-own-0123")
        page = ann.prove(server.url.replace("/mcp", "/logins")).text
    assert "Personal token" in page and "No longer used" not in page
    assert runs.read_text() == "once\n"


def test_catalog_and_doctor_agree_that_people_sign_in_for_themselves(serve, remote):
    server = serve({"fx": {"url": remote.url}})
    assert "ariel login" in run("catalog", *files_of(server)).stderr
    server.revoke(server.key("ben"))
    assert "ariel login" in run("catalog", *files_of(server)).stderr
    server.key("ann")
    assert "ariel login" in run("call", "fx_headers", *files_of(server)).stderr
    for command in ("catalog", "doctor"):
        result = run(command, *files_of(server))
        assert "each person signs in" in " ".join((result.stdout + result.stderr).split())


@pytest.mark.parametrize(
    ("entry", "is_a_host"),
    [
        ({"env": {"DATABASE": "postgres://ann:${personal:token}@${file:value}/db"}}, True),
        ({"env": {"DATABASE": "${personal:token}"}, "args": ["--host", "${file:value}"]}, True),
        ({"env": {"DATABASE": "${personal:token}"}, "args": ["--api=https://${file:value}/v1"]}, True),
        ({"env": {"DATABASE": "${personal:token}"}, "args": ["sync", "${file:value}"]}, True),
        ({"env": {"DATABASE": "${personal:token}"}, "args": ["--client-secret", "${file:value}"]}, False),
        ({"env": {"PGPASSWORD": "${personal:token}", "PGHOST": "${file:value}"}}, True),
        ({"env": {"TOKEN": "${personal:token}", "KAFKA_BROKERS": "${file:value}:9092"}}, True),
        ({"env": {"TOKEN": "${personal:token}", "VALKEY_NODES": "${file:value}"}}, True),
        ({"env": {"TOKEN": "${personal:token}", "HOSTS": "https://a.example,https://${file:value}"}}, True),
        ({"env": {"TOKEN": "${personal:token}"}, "args": ["--no-auth", "${file:value}"]}, True),
        ({"env": {"TOKEN": "${personal:token}"}, "args": ["--token=x", "${file:value}"]}, True),
        ({"env": {"TOKEN": "${personal:token}"}, "args": ["--header", "X-Api-Key: ${file:value}"]}, False),
        ({"env": {"TOKEN": "${personal:token}", "DB": "Server=db;Password=${file:value}"}}, False),
        ({"env": {"TOKEN": "${personal:token}", "DB": "postgres://app:${file:value}@db/x"}}, False),
        ({"env": {"TOKEN": "${personal:token}", "AUTH_HOST": "${file:value}"}}, True),
        ({"env": {"TOKEN": "${personal:token}", "API_KEY": "${file:value}", "CACHE": "/${file:value}"}}, False),
        ({"env": {"TOKEN": "${personal:token}"}, "command": "${file:value}"}, True),
        ({"headers": {"X-Key": "${personal:token}", "X-Grafana-URL": "https://${file:value}"}}, True),
        ({"headers": {"X-Key": "${personal:token}", "X-Instance": "${file:value}"}}, True),
        ({"headers": {"X-Key": "${personal:token}", "Authorization": "Bearer ${file:value}"}}, False),
        ({"headers": {"X-User": "${personal:token}", "Cookie": "${file:value}"}}, False),
    ],
)
def test_a_logins_target_follows_hosts_alone(tmp_path, entry, is_a_host):
    def target(value, login):
        (tmp_path / "value").write_text(value)
        server = {"url": "https://mcp.example"} if "headers" in entry else {"command": "program"}
        return launch_of(Entry(**server | entry), tmp_path, own_login=login).target

    signed_in = OwnLogin("id", values={"token": "mongodb://ann:secret@db.example/x"})
    assert target("old.example", NOT_SIGNED_IN) == target("old.example", signed_in)
    assert (target("old.example", signed_in) != target("new.example", signed_in)) is is_a_host


def test_a_narrowed_key_proves_its_owner_only_if_it_covers_their_other_keys(serve):
    code = {"url": "http://127.0.0.1:9/mcp", "headers": {"X-Key": "${personal:token}"}}
    server = serve({"code": code}, memory=1, expose="all")
    read_only, both = Exposure(read_only=True), Exposure("agent,code")
    cases = [
        ({}, {"surface": read_only}, [True, False]),
        ({}, {"project": "shop"}, [True, False]),
        ({"surface": both}, {"surface": Exposure("code")}, [True, False]),
        ({"surface": Exposure("code")}, {"surface": Exposure("context")}, [True, False]),
        ({"surface": read_only}, {"surface": Exposure("context")}, [True, False]),
        ({"surface": read_only}, {"surface": Exposure("code")}, [False, False]),
        ({"surface": Exposure("code")}, {"surface": Exposure("tool:code_sign_in,tool:code_echo")}, [True, False]),
        ({"surface": Exposure("code")}, {"surface": Exposure("code,-tool:code_delete")}, [True, False]),
        ({"surface": both}, {"surface": both}, [True, True]),
    ]
    for number, (*terms, accepted) in enumerate(cases):
        browsers = [Browser("x", server.key(f"person{number}", **own)) for own in terms]
        pages = [browser.prove(server.url.replace("/mcp", "/logins")).text for browser in browsers]
        assert ["That key is narrowed" not in page for page in pages] == accepted, terms


def test_a_jobs_key_ends_no_login_while_its_entry_is_off_or_afterwards(serve):
    code = {"url": "http://127.0.0.1:9/mcp", "headers": {"X-Key": "${personal:token}"}}
    server = serve({"code": code}, memory=1, expose="all")
    overview = server.url.replace("/mcp", "/logins")
    ann, job = Browser("ann", server.key("ann")), Browser("ann", server.key("ann", surface=Exposure("context")))
    client = server.client(ann.key)
    ann.sign_in(link_in(client.call("code_sign_in", {})), token="anns-own-0123")
    server.settings["config"].write_text(config_of({"code": code | {"enabled": False}}))
    eventually(lambda: "No longer used" in ann.prove(overview).text)
    job.prove(overview)
    assert "not narrowed" in job.press("sign-out", server="code").text
    server.settings["config"].write_text(config_of({"code": code}))
    eventually(lambda: "<strong>code</strong>" not in job.open(overview).text)
    assert "<strong>code</strong>" in ann.open(overview).text


def test_a_login_in_the_data_folder_is_named_while_its_entry_is_off(serve, provider, remote):
    entry = {"url": remote.url, "share": "owner"}
    server = serve({"fx": entry | {"enabled": False}})
    earlier = server.settings["config"].with_name("earlier.toml")
    earlier.write_text(config_of({"fx": entry}))
    log_in(provider, "ann", "fx", "--user-id=ann", "--config", earlier, "--data-dir", server.settings["data_dir"])
    assert "--user-id" in run("logout", "fx", "--everyone", *files_of(server)).stderr
    page = Browser("ann", server.key("ann")).prove(server.url.replace("/mcp", "/logins")).text
    assert "<strong>fx</strong>" in page


def test_nobody_is_signed_out_while_a_slip_in_the_entry_prevents_revoking(serve, provider, remote):
    server = serve({"fx": {"url": remote.url}})
    log_in(provider, "ann", "fx", "--user-id=ann", *files_of(server))
    server.settings["config"].write_text(config_of({"fx": {"url": remote.url, "timeot": 3}}))
    refused = run("logout", "fx", "--everyone", *files_of(server))
    assert refused.returncode == 2 and refused.stderr.strip().endswith("'timeout'?")
    page = Browser("ann", server.key("ann")).prove(server.url.replace("/mcp", "/logins")).text
    assert "<strong>fx</strong>" in page and "No longer used" not in page


def test_reports_say_who_has_not_signed_in(serve, remote):
    code = {"url": "http://127.0.0.1:9/mcp", "headers": {"X-Key": "${personal:token}"}}
    server = serve({"code": code, "fx": {"url": remote.url}}, meta=1)
    client = server.client(server.key("ann"))
    assert "after a sign-in" in str(client.tools())
    link_in(client.call("fx", {"action": "headers"}))
    rows = json.loads(run("status", "--json", *files_of(server)).stdout)["private"][0]["servers"]
    assert [(row["owner"], row["sign_in"]) for row in rows if row["server"] == "fx"] == [("ann", "not signed in")]
    warnings = run("catalog", "--summary", *files_of(server), env={"ARIEL_TRANSPORT": "http"}).stderr
    assert "--key" in warnings and "give it a default" not in warnings


def test_a_keys_view_has_no_operators_login_and_doctor_finds_a_missing_program(serve, provider, remote):
    missing = {"command": "no-such-program", "env": {"TOKEN": "${personal:token}"}}
    server = serve({"fx": {"url": remote.url}, "gone": missing})
    log_in(provider, "operator", "fx", *files_of(server))
    shown = run("catalog", "--json", "--expose", "upstreams", "--key", server.key("cy"), *files_of(server))
    assert "fx_sign_in" in shown.stdout and "fx_headers" not in shown.stdout
    assert "before cy signs in" in shown.stderr and "ariel login" not in shown.stderr
    findings = json.loads(run("doctor", "--json", *files_of(server)).stdout)["findings"]
    assert [it["name"] for it in findings if it["status"] == "fault"] == ["gone"]


def test_a_server_that_needs_no_sign_in_does_without_the_table(serve):
    with RemoteServer() as remote:
        server = serve({"fx": {"url": remote.url}})
        client = server.client(server.key())
        with server.store.connection(writes=True) as connection:
            connection.exec_driver_sql("DROP TABLE logins")
        assert "authorization" not in seen_by(client)


def test_a_link_under_the_public_url_is_given_as_text_once_the_wait_is_over(serve, remote):
    server = serve({"fx": {"url": remote.url}}, public_url="ariel.internal,https://ariel.example.com", call_timeout=0.5)
    client, call = server.client(server.key(), capabilities={"elicitation": {"url": {}}}), {"name": "fx_headers"}
    asked = client.request("tools/call", call)
    answer = {"requestState": asked["requestState"], "inputResponses": {"sign_in": {"action": "accept"}}}
    link = link_in(client.request("tools/call", call | answer)["content"])
    assert "ariel login" not in run("status", *files_of(server)).stdout
    assert link.startswith("https://ariel.example.com/logins/link/")
    cookie = server.fetch(link.removeprefix("https://ariel.example.com")).getheader("set-cookie")
    assert cookie.startswith("__Host-") and {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))


def test_without_keys_nothing_changes(serve, remote):
    server = serve({"fx": {"url": remote.url}}, auth=0, meta=1)
    assert "Run `ariel login fx`" in text_of(server.client(None).call("fx", {"action": "headers"}))
    assert server.fetch("/logins").status == 404
