"""`ariel adopt --secrets`, and its undo."""

import base64
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
import tomlkit

from mcp_server.adoption.secrets.spots import spots_in
from mcp_server.clients.records import CLIENTS
from mcp_server.secret_store import SecretStore, store
from tests.mcp_server.adoption.test_undo import merged  # noqa: F401
from tests.support.clients import SHAPES, clients_file, everything_in, launch_of, put, servers_in
from tests.support.keychain import BUS
from tests.support.remote_server import RemoteServer
from tests.support.wire import ARIEL, Wire

CURSOR, CLAUDE, CODEX = CLIENTS["cursor"], CLIENTS["claude-code"], CLIENTS["codex"]
TOKEN, PASSWORD = "tok3n/Zq81xLm0Pw7Rt5Yv", "pa55-w0rd-Kd92"
DATABASE = f"postgres://ann:{PASSWORD}@db/shop"
WITNESS = ["-I", "-S", str(Path(__file__).parents[2] / "support/witness_server.py")]
SHOP = {"command": sys.executable, "args": [*WITNESS, DATABASE], "env": {"SHOP_TOKEN": TOKEN, "SHOP_SIZE": "small"}}
ABSENT = SHOP | {"command": "no-such-program"}
ORDINARY = {
    "CASSANDRA_KEYSPACE": "customer_analytics",
    "KEYCLOAK_REALM": "acme-prod",
    "JIRA_PROJECT_KEY": "SHOP",
    "PARTITION_KEY": "customer_id",
    "GIT_AUTHOR": "Annabel Lee-Smith",
    "AUTH_FLOW": "client_credentials",
    "TOKENIZER": "bert-base-uncased",
    "OAUTH_AUDIENCE": "https://api.acme.example",
    "BYPASS_LIST": "localhost,127.0.0.1",
    "BRAVE_API_KEY": "YOUR_API_KEY_HERE",
    "OPENAI_API_KEY": "ollama",
    "GOOGLE_APPLICATION_CREDENTIALS": "service-account.json",
    "projectId": "0a1b2c3d-1111-2222-3333-444455556666",
    "JIRA_PROJECT_KEYS": "PROJ,DEV,SUPPORT",
    "FIGMA_FILE_KEY": "Zq81xLm0Pw7Rt5YvZq81xL",
    "AUTH_SERVER": "login.example.com",
}
PASSWORDS = {
    **dict.fromkeys(("DBPASS", "SSHPASS", "DBPWD", "SNOWFLAKE_PASSCODE", "LITELLM_MASTERKEY"), "Tr0ub4dor&3x"),
    "DB_PASSWORD_RO": "correct-horse-battery-staple",
    "API_KEY_PROD": "my-super-secret-key",
    "BASICAUTH": "admin:s3cret99",
    "auth": "correct-horse-battery",
    "MYSQL_DSN": "root:Secr3t99@tcp(db:3306)/x",
}
AS_GIVEN = {"env": SHOP["env"], "args": [DATABASE]}


def adopt(cli, client="cursor", *flags):
    return cli.json("adopt", client, "--secrets", "--yes", "--no-memory", *flags)


def with_servers(client, **servers):
    return put(client.user_file.path(), {client.key: servers}, client.dialect.syntax)


def secrets(folder):
    return SecretStore(folder / "share/ariel", os.environ)


def holding(folder, *values):
    """The files that have one of the values, also in the base64 of a record."""

    def texts(raw):
        yield raw
        for run in re.findall(rb"[\w=-]{40,}", raw):
            with suppress(ValueError):
                yield base64.urlsafe_b64decode(run)

    wanted = [value.encode(encoding) for value in values or (TOKEN, PASSWORD) for encoding in ("utf-8", "utf-16-le")]
    files = everything_in(folder)
    return sorted(path.name for path in files if any(it in text for text in texts(files[path]) for it in wanted))


def given(entry, **passed):
    """What the server gets from a client that hands on almost no variable."""
    line, env = launch_of(entry)
    bare = {"HOME": os.environ["HOME"], "PATH": os.defpath} | env | passed
    with Wire(["env", "-i", *(f"{name}={value}" for name, value in bare.items()), *line]) as server:
        told = json.loads(server.request("tools/call", {"name": "given"})["content"][0]["text"])
    return {"env": {key: it[::-1] for key, it in told["env"].items()}, "args": [it[::-1] for it in told["args"]]}


def reasons(report):
    return {(it["server"], it["where"]): it["reason"] for it in report["secrets"]["found"]}


def test_secrets_move_to_the_keychain_reach_the_server_and_come_back(cli, tmp_path, keychain):
    path = with_servers(CODEX, shop=SHOP)
    before = path.read_bytes()
    outcome = cli("adopt", "codex", "--secrets", "--yes")
    assert "to codex/shop/SHOP_TOKEN" in outcome.words and "Moved 2 secrets to the keychain" in outcome.words
    assert TOKEN not in outcome.out + outcome.err and PASSWORD not in outcome.out + outcome.err
    entry = servers_in(CODEX, path)["shop"]
    assert given(entry) == AS_GIVEN and {TOKEN, DATABASE} < set(keychain.values())
    assert holding(tmp_path) == []

    assert entry["env_vars"] == [BUS]  # at the next login, the bus has another address
    index = secrets(tmp_path).path
    index.write_text(index.read_text().replace(keychain.address, "unix:path=/no/such/bus"))
    assert given(entry, **{BUS: keychain.address}) == AS_GIVEN

    assert cli.json("adopt", "codex", "--undo")["same_bytes"] and path.read_bytes() == before
    assert keychain.values() == [] and not secrets(tmp_path).listed()


@pytest.mark.parametrize("is_adopted", [False, True])
def test_a_locked_keychain_refuses_and_changes_nothing(cli, tmp_path, keychain, is_adopted):
    with_servers(CURSOR, shop=ABSENT)
    if is_adopted:
        adopt(cli)
    keychain.lock()
    store._known_values.clear()
    files = everything_in(tmp_path)
    outcome = cli("adopt", "cursor", *(["--undo"] if is_adopted else ["--secrets", "--yes"]))
    assert outcome.status == 2 and "locked" in outcome.err and everything_in(tmp_path) == files


def test_a_value_that_the_clients_servers_cannot_read_stays_in_the_file(cli, tmp_path, keychain, monkeypatch):
    path = with_servers(CURSOR, shop=ABSENT)
    before, store_values = path.read_bytes(), SecretStore.set

    def set_and_lock(self, values, **options):
        store_values(self, values, **options)
        if TOKEN in values.values():
            keychain.lock()

    monkeypatch.setattr(SecretStore, "set", set_and_lock)
    outcome = cli("adopt", "cursor", "--secrets", "--yes")
    assert outcome.status == 2 and "could not read it back" in outcome.err and path.read_bytes() == before


def test_a_client_that_cannot_find_the_next_logins_bus_keeps_its_secrets(cli, keychain):
    path = with_servers(CLIENTS["claude-desktop"], shop=ABSENT)
    assert BUS in reasons(adopt(cli, "claude-desktop"))["shop", "SHOP_TOKEN"] and TOKEN in path.read_text()


def test_with_no_keychain_it_names_the_private_file_and_a_second_run_changes_nothing(cli, tmp_path):
    path = with_servers(CURSOR, shop=SHOP)
    files = everything_in(tmp_path)
    plan = cli("adopt", "cursor", "--secrets", "--dry-run", "--no-memory").words
    assert "No keychain was found" in plan and TOKEN not in plan and everything_in(tmp_path) == files
    report = adopt(cli)
    assert report["secrets"]["kept_in"] == str(secrets(tmp_path).path) and TOKEN not in json.dumps(report)
    assert given(servers_in(CURSOR, path)["shop"]) == AS_GIVEN and holding(tmp_path) == ["secrets.json"]
    files = everything_in(tmp_path)
    again = adopt(cli)
    assert not again["changes"] and again["servers"][0]["after"]["tools"] == 1 and everything_in(tmp_path) == files


@pytest.mark.parametrize("shape", SHAPES)
def test_every_clients_file_loses_its_secret_and_gets_it_back_after_later_changes(cli, tmp_path, shape):
    client, path = clients_file(shape, tmp_path)
    listed = servers_in(client, path)["shop"]
    adopt(cli, client.name)
    assert holding(tmp_path, "hunter2") == ["secrets.json"]
    path.write_text(path.read_text().replace("dark", "light"))
    cli.json("adopt", client.name, "--undo")
    assert servers_in(client, path)["shop"] == listed and not secrets(tmp_path).listed()
    assert all(words in path.read_text() for words in ("Mine", "light", "inside", "after"))


ESCAPED = {
    "cursor": '{"mcpServers": {"a": {"command": "run", "args": [\n  "--token", // why\n'
    '  "\\u0041b1\\/x9ZkQ7wR\\"é", // it\n  "y"\n]}}}',
    "codex": "[mcp_servers.a]\ncommand = 'run'\n[mcp_servers.a.env]\nTOKEN = '''\nAb1/x9ZkQ7wR\"é''' # why # it\n",
    "goose": 'extensions:\n  a:\n    cmd: run\n    args:\n    - --token  # why\n    - "\\x41b1/x9ZkQ7wR\\"é"  # it\n',
}


@pytest.mark.parametrize("name", ESCAPED)
@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_an_undo_gives_back_any_escapes_and_encoding_and_comments_stay(cli, tmp_path, name, encoding):
    path = put(CLIENTS[name].user_file.path(), "")
    path.write_bytes(before := ESCAPED[name].replace("\n", "\r\n", 2).encode(encoding))
    (moved,) = adopt(cli, name)["secrets"]["found"]
    assert secrets(tmp_path).get(moved["name"]) == 'Ab1/x9ZkQ7wR"é' and holding(tmp_path, "x9ZkQ7wR") == [
        "secrets.json"
    ]
    assert "why" in path.read_text(encoding) and " it" in path.read_text(encoding)
    assert cli.json("adopt", name, "--undo")["same_bytes"] and path.read_bytes() == before


def test_after_a_plain_adoption_ariels_own_files_lose_the_secret_and_other_copies_are_named(cli, tmp_path):
    path = with_servers(CLAUDE, shop=SHOP)
    cli.json("import", "claude-code")
    cli.json("add", "more", "--url", "http://127.0.0.1:1/mcp")
    cli.json("install", "claude-code", "--write")
    copies = [Path.home() / ".claude/backups/.claude.json.backup.1", path.with_name(".claude.json.backup")]
    for copy in copies:
        put(copy, path.read_text().replace("/", "\\/"))
    other = with_servers(CURSOR, shop=SHOP)
    files = everything_in(tmp_path)
    assert "spells out 2 secrets" in cli("adopt", "claude-code", "--yes").words
    put(path.with_name(".partial-1"), path.read_text())
    put(tmp_path / "share/ariel/adoptions/.partial-1", next(tmp_path.glob("share/ariel/adoptions/*.json")).read_text())

    named = {Path(it["file"]) for it in adopt(cli, "claude-code")["secrets"]["still_in"]}
    assert named == {*copies, other} and holding(tmp_path) == sorted([*(it.name for it in named), "secrets.json"])
    assert TOKEN[::-1] in cli("call", "shop_given").out

    cli.json("adopt", "claude-code", "--undo")
    assert {each: each.read_bytes() for each in files} == files and not secrets(tmp_path).listed()


def test_a_merged_adoption_is_converted_and_its_ariel_toml_loses_the_secret(cli, tmp_path, merged):  # noqa: F811
    path, _, config = merged
    (stored,) = tmp_path.glob("share/ariel/adoptions/*.json")
    record, before = json.loads(stored.read_text()), json.dumps({"mcpServers": {"shop": SHOP}}).encode()
    record["files"][str(path)]["before"] = base64.urlsafe_b64encode(before).decode()
    record["servers"][0]["added"] = SHOP
    put(stored, record)
    put(config, tomlkit.dumps({"version": 1, "servers": {"shop": SHOP | {"description": "Mine"}}}))
    adopt(cli, "claude-code")
    assert holding(tmp_path) == ["secrets.json"] and given(servers_in(CLAUDE, path)["shop"]) == AS_GIVEN
    assert "${secret:" in tomllib.loads(config.read_text())["servers"]["shop"]["env"]["SHOP_TOKEN"]
    assert cli.json("adopt", "claude-code", "--undo")["same_bytes"] and path.read_bytes() == before


def test_names_never_collide_and_overwrite_nothing(cli, tmp_path):
    secrets(tmp_path).set({"claude-code/a-b/API_KEY": "mine-1234"})
    numbers = itertools.count()

    def servers():
        return {name: {"command": "run", "env": {"API_KEY": f"value-{next(numbers)}"}} for name in ("a b", "a-b")}

    projects = {str(tmp_path / folder / "shop"): {"mcpServers": servers()} for folder in "xy"}
    path = put(CLAUDE.user_file.path(), {"mcpServers": servers(), "projects": projects})
    other = put(tmp_path / "other.json", {"mcpServers": servers()})
    found = [it for flags in ([], ["--file", other]) for it in adopt(cli, "claude-code", *flags)["secrets"]["found"]]
    assert sorted(secrets(tmp_path).get(it["name"]) for it in found) == [f"value-{number}" for number in range(8)]
    cli.json("adopt", "--undo", "--all")
    assert secrets(tmp_path).read().values == {"claude-code/a-b/API_KEY": "mine-1234"} and "value-4" in path.read_text()


@pytest.mark.parametrize("adopts_again", [False, True])
def test_an_undo_writes_a_rotated_value_and_keeps_what_another_file_uses(cli, tmp_path, adopts_again):
    path = with_servers(CURSOR, shop=ABSENT)
    adopt(cli)
    secrets(tmp_path).set({"cursor/shop/SHOP_TOKEN": "n3w-value"})
    cli("add", "db", "--", "run", "${secret:cursor/shop/argument-4}")
    if adopts_again:
        cli.json("adopt", "cursor", "--yes")
        assert holding(tmp_path, "n3w-value", TOKEN, PASSWORD) == ["secrets.json"]
    rows = cli.json("adopt", "cursor", "--undo")["secrets"]
    assert servers_in(CURSOR, path) == {"shop": ABSENT | {"env": SHOP["env"] | {"SHOP_TOKEN": "n3w-value"}}}
    assert [row["status"] for row in rows] == ["removed", "kept"]
    assert secrets(tmp_path).read().values == {"cursor/shop/argument-4": DATABASE}


@pytest.mark.parametrize("lost", ["record", "secret", "file"])
def test_an_undo_loses_no_secret_when_a_part_is_gone(cli, tmp_path, lost):
    path = with_servers(CURSOR, shop=ABSENT)
    adopt(cli)
    put(path, json.loads(path.read_text()) | {"theme": "dark"})
    if lost == "record":
        shutil.rmtree(tmp_path / "share/ariel/adoptions")
    elif lost == "secret":
        secrets(tmp_path).remove("cursor/shop/SHOP_TOKEN")
    else:
        moved = path.rename(tmp_path / "moved.json")
        cli.json("adopt", "cursor", "--undo")
        moved.rename(path)
    cli.json("adopt", "cursor", "--undo")
    assert servers_in(CURSOR, path) == {"shop": ABSENT}


def test_an_undo_keeps_the_secrets_of_an_entry_that_has_moved_to_another_file(cli, tmp_path):
    path = with_servers(CURSOR, shop=ABSENT)
    adopt(cli)
    put(tmp_path / "elsewhere/mcp.json", path.read_text())
    with_servers(CURSOR)
    assert {row["status"] for row in cli.json("adopt", "cursor", "--undo")["secrets"]} == {"kept"}
    assert set(secrets(tmp_path).read().values.values()) == {TOKEN, DATABASE}


def test_doctor_names_a_value_that_was_typed_beside_its_secret(cli):
    path = with_servers(CURSOR, shop=SHOP)
    adopt(cli)
    listed = json.loads(path.read_text())
    listed["mcpServers"]["shop"]["env"]["SHOP_TOKEN"] = "n3w-value"
    put(path, listed)
    assert "ariel secret set cursor/shop/SHOP_TOKEN" in cli("doctor").words


def test_only_picks_servers_and_one_undo_takes_back_every_step(cli, tmp_path):
    path = with_servers(CURSOR, shop=SHOP, till={"command": "run", "env": {"TILL_KEY": "t1ll-key"}})
    before = path.read_bytes()
    assert reasons(adopt(cli, "cursor", "--only", "shop"))["till", "TILL_KEY"] == "--only leaves it out"
    assert servers_in(CURSOR, path)["till"] == json.loads(before)["mcpServers"]["till"]
    adopt(cli, "cursor", "--data-dir", tmp_path / "other")
    assert holding(tmp_path, TOKEN, "t1ll-key") == ["secrets.json"] * 2
    assert given(servers_in(CURSOR, path)["shop"]) == AS_GIVEN
    assert "no such server" in cli("adopt", "cursor", "--only", "shoe").err
    assert cli.json("adopt", "cursor", "--undo")["same_bytes"] and path.read_bytes() == before
    assert holding(tmp_path, TOKEN, "t1ll-key") == ["mcp.json"]


def test_a_remote_server_is_wrapped_for_its_secret_and_an_unreachable_one_stays(cli, tmp_path):
    with RemoteServer() as remote:
        headers = {"Authorization": f"Bearer {TOKEN}", "X-Region": "north"}
        tracker = {"url": f"{remote.url}?api_key={PASSWORD}", "headers": headers}
        gone = {"url": "http://127.0.0.1:1/mcp", "headers": {"X-Api-Key": "g0ne-key"}}
        path = with_servers(CURSOR, tracker=tracker, gone=gone, plain={"url": remote.url})
        listed = servers_in(CURSOR, path)
        assert "cannot reach" in reasons(adopt(cli))["gone", "X-Api-Key"]
        assert holding(tmp_path) == ["secrets.json"] and servers_in(CURSOR, path)["plain"] == listed["plain"]
        remote.requests.clear()
        line, env = launch_of(servers_in(CURSOR, path)["tracker"])
        with Wire(line, env=env) as server:
            assert server.names() and remote.requests[-1].headers["authorization"] == f"Bearer {TOKEN}"
    put(path, json.loads(path.read_text()) | {"theme": "dark"})
    cli.json("adopt", "cursor", "--undo")
    assert servers_in(CURSOR, path) == listed


def test_a_line_that_was_written_by_hand_keeps_its_own_secret_and_gets_back_its_header(cli, tmp_path):
    secrets(tmp_path).set({"mine": "my-0wn-value"})
    words = ["wrap", "a", "--url", "http://127.0.0.1:1/mcp", "--header", f"X-Key: {TOKEN}", "--secret", "K=mine"]
    path = with_servers(CURSOR, a={"command": ARIEL, "args": words})
    adopt(cli)
    assert holding(tmp_path, TOKEN, "my-0wn-value") == ["secrets.json"]
    secrets(tmp_path).set({"cursor/a/X-Key": "n3w-value"})
    cli.json("adopt", "cursor", "--undo")
    assert servers_in(CURSOR, path)["a"]["args"] == [word.replace(TOKEN, "n3w-value") for word in words]
    assert list(secrets(tmp_path).listed()) == ["mine"]


def test_a_teams_file_neither_loses_a_secret_nor_gets_one(cli, tmp_path):
    secrets(tmp_path).set({"mine": "my-0wn-value"})
    own = {"command": "ariel", "args": ["wrap", "own", "--secret", "KEY=mine", "--", "run"]}
    path = put(Path(".cursor/mcp.json").absolute(), {"mcpServers": {"shop": ABSENT, "own": own}})
    subprocess.run(["git", "init", "--quiet"], check=True)
    assert "others use this file" in reasons(adopt(cli, "cursor", "--project"))["shop", "SHOP_TOKEN"]
    assert TOKEN in path.read_text()
    cli.json("adopt", "--undo", "--all")
    assert servers_in(CURSOR, path) == {"shop": ABSENT, "own": own}


def test_a_secret_stays_where_moving_it_would_change_what_the_server_gets(cli):
    env = {"DB": f"postgres://ann:{PASSWORD}@${{env:HOST}}/shop", "TOKEN": TOKEN, "PASSWORD": 12345678}
    path = with_servers(CURSOR, shop={"command": "run", "args": ["--from", "env:TOKEN"], "env": env})
    found = reasons(adopt(cli))
    assert all(found["shop", name] for name in env) and servers_in(CURSOR, path)["shop"]["env"] == env


@pytest.mark.parametrize(
    ("entry", "values"),
    [
        ({"args": ["--api-key", "abc123", "--port", "8080"]}, ["abc123"]),
        ({"args": ["--token=abc123", "-e", "API_KEY=xyz789", "-e", "OTHER_TOKEN"]}, ["abc123", "xyz789"]),
        ({"args": ["--header", f"Authorization: Bearer {TOKEN}"]}, [f"Bearer {TOKEN}"]),
        ({"args": ["--password", "ABC=def1"]}, ["ABC=def1"]),
        ({"args": ["--header", "Authorization:${AUTH}", "--token", "${TOKEN}", "--no-auth", "--quiet"]}, []),
        ({"args": ["image@sha256:" + "a1" * 32, "--key-file", "/etc/key.pem", "-y", "@scope/token-server@1.2"]}, []),
        (
            {"env": {"AWS_SECRET_ACCESS_KEY": "/Jalr1XUt/K7MDENG", "DB_PASSWORD": "secret"}},
            ["/Jalr1XUt/K7MDENG", "secret"],
        ),
        ({"env": {"MAX_TOKENS": "4096", "AUTH_MODE": "oauth", "SSH_KEY": "~/.ssh/id", "TOKEN": ""}}, []),
        ({"env": {"HEADERS": '{"Authorization": "Bearer x1y2z3a4b5"}'}}, ['{"Authorization": "Bearer x1y2z3a4b5"}']),
        ({"url": "https://a.example/s/Zq81xLm0Pw7Rt5Yv/mcp"}, ["https://a.example/s/Zq81xLm0Pw7Rt5Yv/mcp"]),
        ({"env": {"TENANT_ID": "0a1b2c3d-1111-2222-3333-444455556666", "AUTH_URL": "https://a.example/login"}}, []),
        ({"env": {"DATABASE_URL": DATABASE, "GIT_AUTHOR_NAME": "Ann Lee"}}, [DATABASE]),
        ({"env": ORDINARY, "args": ["--authentication", "interactive", "postgres://postgres:postgres@db/x"]}, []),
        (
            {
                "env": {
                    "PGPASSWORD": "tulip-field",
                    "GITHUB_PAT": "a1b2c3",
                    "API_KEY_PROD": "x9y8z7",
                    "apiKey": "q5" * 3,
                }
            },
            ["tulip-field", "a1b2c3", "x9y8z7", "q5q5q5"],
        ),
        ({"env": PASSWORDS}, list(PASSWORDS.values())),
        ({"url": "https://a.example/v1/mcp", "headers": {"Authorization": "Bearer ${TOKEN}"}}, []),
    ],
)
def test_what_counts_as_a_secret(entry, values):
    assert [spot.value for spot in spots_in(entry)] == values


def test_an_imported_entry_still_gets_its_secrets_and_counts_as_holding_none(cli, tmp_path):
    with_servers(CURSOR, shop=SHOP)
    assert "ariel secret set" in cli("import", "cursor", "--dry-run").words
    adopt(cli)
    assert "ariel secret set" not in cli("import", "cursor").words
    other = put(tmp_path / "other.json", {"mcpServers": {"till": SHOP | {"args": WITNESS}}})
    put(other, other.read_text().replace(TOKEN, "${secret:cursor/shop/SHOP_TOKEN}"))
    cli.json("import", other)
    assert all(TOKEN[::-1] in cli("call", tool).out for tool in ("shop_given", "till_given"))
    assert holding(tmp_path) == ["secrets.json"]


def test_an_import_keeps_a_stored_secret_and_takes_no_command_of_vs_code_for_a_program(cli, tmp_path):
    secrets(tmp_path).set({"mine": TOKEN})
    with_servers(CODEX, shop=SHOP | {"env": {"SHOP_TOKEN": "${secret:mine}"}})
    with_servers(CLIENTS["vscode"], till=SHOP | {"args": [*WITNESS, "${command:pickFolder}"]})
    cli.json("import", "codex")
    assert "stays plain text" in cli("import", "vscode").words
    assert (
        TOKEN[::-1] in cli("call", "shop_given").out and "${command:pickFolder}"[::-1] in cli("call", "till_given").out
    )


def killed_at(step, cli, *arguments):
    """Whether a copy of this process got SIGKILL, just before that many changes of a file or the keychain."""
    steps = itertools.count(1)

    def count(event, details):
        is_file = event in ("os.rename", "os.remove") and os.path.lexists(details[0]) and Path(details[0]).is_absolute()
        is_keychain = event == "subprocess.Popen" and BUS in os.environ and "keychain_child" in str(details[1])
        if (is_file or is_keychain) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    child = os.fork()
    if not child:
        status = 1
        try:
            sys.addaudithook(count)
            status = cli(*arguments).status
        finally:
            os._exit(status)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("command", ["--secrets", "--undo"])
@pytest.mark.parametrize("place", ["file", "keychain"])
def test_a_kill_at_any_write_loses_no_secret(cli, tmp_path, request, command, place):
    if place == "keychain":
        request.getfixturevalue("keychain")
    path = with_servers(CURSOR, shop={"command": "no-such-program", "env": {"SHOP_TOKEN": TOKEN}, "disabled": True})
    path.write_bytes(before := path.read_bytes().replace(b"\n", b"\r\n", 1))
    backup = put(path.with_name("mcp.json.bak"), path.read_text())
    backup.chmod(0o600)
    flags = ["--yes", "--no-memory"] if command == "--secrets" else []
    for step in itertools.count(1):
        cli.json("adopt", "cursor", "--yes", "--no-memory", *([] if flags else ["--secrets"]))
        was_killed = killed_at(step, cli, "adopt", "cursor", command, *flags)
        store._known_values.clear()
        assert TOKEN in path.read_text() or secrets(tmp_path).get("cursor/shop/SHOP_TOKEN") == TOKEN
        if place == "file" and flags:
            adopt(cli)
            assert holding(tmp_path) == ["secrets.json"]
        cli.json("adopt", "cursor", "--undo")
        assert path.read_bytes() == before and TOKEN in backup.read_text() and not secrets(tmp_path).listed()
        if not was_killed:
            break
    assert step > 5
