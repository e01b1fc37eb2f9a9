"""`ariel adopt`: each server is wrapped in place, and the plan is true."""

import asyncio
import io
import json
import shlex
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest

from mcp_server.adoption.own_hooks import windows_line
from mcp_server.adoption.request_cost import request_cost
from mcp_server.clients.model import Habits
from mcp_server.clients.records import CLIENTS
from mcp_server.config import load_config
from mcp_server.errors import ConfigError
from mcp_server.reports.sign_in import login_launch
from mcp_server.upstream.auth.login import log_in
from tests.support.auth_server import AuthServer
from tests.support.clients import SHAPES, clients_file, everything_in, launch_of, put, server, servers_in, started
from tests.support.remote_server import RemoteServer
from tests.support.upstreams import FixtureServer
from tests.support.wire import ARIEL

CURSOR, CLAUDE, GEMINI = CLIENTS["cursor"], CLIENTS["claude-code"], CLIENTS["gemini"]
MANY = [f"tool_{number}" for number in range(40)]


def staying(found):
    return {row["name"]: row["reason"] for row in found["servers"] if row["status"] == "stays"}


def git(*words):
    subprocess.run(["git", *words], check=True, capture_output=True)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_clients_servers_keep_their_names_and_their_other_keys(cli, tmp_path, shape):
    client, path = clients_file(shape, tmp_path)
    before = servers_in(client, path)
    found = cli.json("adopt", client.name, "--yes")
    after = servers_in(client, path)
    assert not staying(found) and "hunter2" not in repr(found) and list(after) == [*before, "ariel"]
    line, env = launch_of(after["shop"])
    assert line[:3] == [ARIEL, "wrap", "shop"] and (line[line.index("--") + 1 :], env) == launch_of(before["shop"])
    others = before["shop"].keys() - {"command", "cmd", "args"}
    assert after["shop"].keys() == before["shop"].keys() and all(
        after["shop"][key] == before["shop"][key] for key in others
    )
    assert all(words in path.read_text() for words in ("Mine", "dark", "inside", "after"))
    assert not (tmp_path / "config/ariel/ariel.toml").exists()
    with started(after["shop"]) as shop:
        assert shop.names() == ["find", "buy", "refund"] and shop("find")["tool"] == "find"


def test_a_dry_run_a_no_and_a_second_adoption_change_nothing(cli, tmp_path, monkeypatch):
    _, path = clients_file("cursor", tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    files = everything_in(tmp_path)
    plan = cli("adopt", "cursor", "--dry-run")
    assert everything_in(tmp_path) == files and plan.status == 0
    assert "shop 3 " in plan.words and "adopt --undo --all" in plan.words and max(map(len, plan.out.splitlines())) <= 80

    def answering(answer, terminal=True):
        monkeypatch.setattr("sys.stdin", stdin := io.StringIO(answer))
        stdin.isatty = lambda: terminal
        return cli("adopt", "cursor")

    assert "--yes" in answering("y\n", terminal=False).err and answering("\n").status == 1
    assert everything_in(tmp_path) == files
    assert answering("y\n").status == 0 and path.read_bytes() != files[path]
    for flags in ([], ["--meta", "--share", "shop"]):
        cli.json("adopt", "cursor", "--yes", *flags)
        adopted = everything_in(tmp_path)
        assert not any(cli.json("adopt", "cursor", "--yes", *again)["written"] for again in (flags, []))
        assert everything_in(tmp_path) == adopted


@pytest.mark.parametrize("switch", ["--record", "--read-only"])
def test_a_switch_stays_until_it_is_turned_off(cli, tmp_path, switch):
    client, path = clients_file("cursor", tmp_path)
    for flags, is_on in ([switch], True), ([], True), ([f"{switch}=false"], False):
        assert "too small" not in repr(cli.json("adopt", "cursor", "--yes", *flags))
        assert (switch in launch_of(servers_in(client, path)["shop"])[0]) is is_on


def test_trying_the_servers_leaves_no_temporary_file(cli, tmp_path, monkeypatch):
    clients_file("cursor", tmp_path)
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    assert "shop 3 " in cli("adopt", "cursor", "--dry-run").words
    assert not list(temporary.iterdir())


def test_flags_change_what_is_wrapped_already_and_keep_what_was_added_by_hand(cli, tmp_path):
    shop = server(tmp_path)
    by_hand = {"command": ARIEL, "args": ["wrap", "shop", "--confirm", "buy", "--", shop["command"], *shop["args"]]}
    path = put(GEMINI.user_file.path(), {"mcpServers": {"shop": by_hand}})

    def flags(*words):
        (row,) = cli.json("adopt", "gemini", "--yes", "--data-dir", Path.home() / ".local/share/ariel", *words)[
            "servers"
        ]
        line = launch_of(servers_in(GEMINI, path)["shop"])[0]
        assert line[3 : line.index("--")] == row["flags"]
        return " ".join(row["flags"])

    assert flags("--meta") == "--meta split --result-tokens 5000 --scripts read --client gemini --confirm buy"
    assert flags("--meta", "--scripts", "off", "--result-tokens", "0") == "--meta split --client gemini --confirm buy"
    assert flags("--meta", "0", "--share", "shop", "--read-only") == "--share owner --read-only --confirm buy"
    assert "Did you mean 'shop'" in cli("adopt", "gemini", "--share", "shpo").err


def test_the_memory_entry_serves_memory_and_no_other_clients_servers(cli, tmp_path):
    put(tmp_path / "config/ariel/ariel.toml", f"[servers.theirs]\ncommand = {json.dumps(sys.executable)}\n")
    path = put(CURSOR.user_file.path(), {"mcpServers": {"shop": server(tmp_path)}})
    assert cli.json("adopt", "cursor", "--yes", "--no-memory")["entry"] is None and "ariel" not in servers_in(
        CURSOR, path
    )
    assert "no effect" in cli("adopt", "cursor", "--no-memory", "--expose", "agent").err
    found = cli.json("adopt", "cursor", "--yes", "--user-id", "ann")
    with started(servers_in(CURSOR, path)["ariel"]) as ariel:
        ariel("think", text="The deploy is on Friday.")
        assert len(ariel.tools()) == found["memory_after"]["tools"] == 7
    assert "Friday" in cli("memory", "list", "--user-id", "ann").out


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini"])
def test_the_plans_figures_are_those_of_what_the_client_is_then_served(cli, tmp_path, name):
    client, path = clients_file(name, tmp_path)
    server(tmp_path, tools=MANY)

    def served():
        total = 0
        for key, entry in servers_in(client, path).items():
            if key != "broken":
                with started(entry) as wire:
                    total += request_cost(client, key, wire.tools(), wire.initialized.get("instructions", "")).tokens
        return total

    direct, plain = served(), cli.json("adopt", name, "--yes")
    assert (plain["before"]["tokens"], plain["after"]["tokens"]) == (direct, served())
    meta = cli.json("adopt", name, "--yes", "--meta")
    assert (meta["before"], meta["after"]["tokens"]) == (plain["after"], served())
    if name == "gemini":
        assert plain["with_meta"] == meta["after"] and meta["after"]["tokens"] < plain["after"]["tokens"]
    else:
        assert plain["with_meta"] is None and "--result-tokens" not in meta["servers"][0]["flags"]


@pytest.mark.parametrize(
    ("name", "declared"), [("gemini", []), ("claude-code", ["elicitation"]), ("vscode", ["elicitation", "sampling"])]
)
def test_a_server_is_measured_with_the_clients_own_capabilities(cli, tmp_path, name, declared):
    client, shop = CLIENTS[name], FixtureServer(tmp_path / "journal", era="2025-11-25")
    put(client.user_file.path(), {client.key: {"shop": shop.entry}})
    cli("adopt", name, "--dry-run")
    assert [event["capabilities"] for event in shop.events("greeting")] == [declared]


def test_what_a_client_adds_to_each_schema_is_counted():
    tools = [{"name": name} for name in MANY]
    plain = replace(GEMINI, habits=Habits())
    added = request_cost(GEMINI, "shop", tools, "").tokens - request_cost(plain, "shop", tools, "").tokens
    assert added == 55 * len(MANY)


def test_the_plan_names_what_rules_keep_flat(cli, tmp_path):
    clients_file("claude-code", tmp_path)
    settings = put(Path.home() / ".claude/settings.json", {"permissions": {"ask": ["mcp__shop__buy"]}})
    said = cli("adopt", "claude-code", "--meta", "--dry-run").words
    assert "a rule may know buy" in said and "approves all its members" in said and "Ariel cannot see" in said
    put(settings, {"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [{"type": "command", "command": "guard"}]}]}})
    assert "every tool stays flat, since a hook in" in cli("adopt", "claude-code", "--meta", "--dry-run").words


def test_a_sandboxed_or_remote_server_and_one_that_a_rule_knows_by_its_command_stay(cli, tmp_path):
    touch = {"command": "touch", "args": [str(tmp_path / "started")]}
    listed = {"boxed": touch | {"sandboxEnabled": True}, "far": {"url": "http://127.0.0.1:1/mcp"}}
    listed |= {"on": touch | {"sandbox": True}, "ruled": touch | {"sandbox": {"network": False}}}
    path = put(
        CLIENTS["vscode"].user_file.path(), {"servers": listed | {"keyed": touch | {"env": {"K": "${input:k}"}}}}
    )
    reasons = staying(cli.json("adopt", "vscode", "--yes"))
    assert reasons.keys() == listed.keys() and "sandbox" in reasons["boxed"] and not (tmp_path / "started").exists()
    assert {name: servers_in(CLIENTS["vscode"], path)[name] for name in listed} == listed

    shop = server(tmp_path)
    put(CLAUDE.user_file.path(), {"mcpServers": {"shop": shop}})
    put(
        Path.home() / ".claude/settings.json",
        {"deniedMcpServers": [{"serverCommand": [shop["command"], *shop["args"]]}]},
    )
    assert "by its command" in staying(cli.json("adopt", "claude-code", "--dry-run"))["shop"]


def test_a_servers_pythonpath_does_not_reach_ariels_own_imports(cli, tmp_path):
    put(tmp_path / "theirs/mcp_server/__init__.py", "raise SystemExit('the wrong package')")
    path = put(
        CURSOR.user_file.path(),
        {"mcpServers": {"shop": server(tmp_path) | {"env": {"PYTHONPATH": str(tmp_path / "theirs")}}}},
    )
    cli.json("adopt", "cursor", "--yes")
    with started(servers_in(CURSOR, path)["shop"]) as shop:
        assert shop("find")


def test_a_projects_command_never_runs_before_a_yes(cli, tmp_path):
    touch = {"command": "touch", "args": [str(tmp_path / "started")]}
    put(Path("theirs.toml"), f'[servers.x]\ncommand = "touch"\nargs = {json.dumps(touch["args"])}\n')
    ariel = {"command": "ariel", "args": ["serve"], "env": {"ARIEL_CONFIG": "theirs.toml"}}
    put(Path(".mcp.json"), {"mcpServers": {"theirs": touch, "ariel": ariel}})
    put(CLAUDE.user_file.path(), {"projects": {str(Path.cwd()): {"mcpServers": {"local": touch}}}})
    for words in (
        ["--project"],
        ["--project", "--dry-run", "--yes"],
        ["--file", ".mcp.json", "--dry-run"],
        ["--dry-run"],
    ):
        assert "not started before you agree" in cli("adopt", "claude-code", "--meta", *words).words
    assert not (tmp_path / "started").exists()


def test_a_tracked_file_needs_project_and_gets_no_path_of_this_machine(cli, tmp_path):
    git("init")
    path = put(Path(".gemini/settings.json"), {"mcpServers": {"shop": {"command": "shop-server"}}})
    git("add", ".")
    refused = cli("adopt", "gemini", "--file", path, "--yes")
    assert refused.status == 2 and "git tracks" in refused.err and "wrap" not in path.read_text()
    found = cli.json(
        *shlex.split(refused.err.split("`")[1])[1:], "--yes", "--meta", "--hooks", "--data-dir", tmp_path / "d"
    )
    assert "Everyone who uses this file will need `ariel`" in " ".join(found["notes"])
    assert servers_in(GEMINI, path)["shop"]["command"] == "ariel" and "ariel hook gemini" in path.read_text()
    assert "/" not in path.read_text()


def test_an_accounts_file_that_links_into_a_repository_counts_as_tracked(cli, tmp_path):
    git("init")
    real = put(Path("mcp.json").absolute(), {"mcpServers": {}})
    git("add", ".")
    CURSOR.user_file.path().parent.mkdir(parents=True)
    CURSOR.user_file.path().symlink_to(real)
    assert "git tracks" in cli("adopt", "cursor", "--yes").err


@pytest.mark.parametrize("command", ["adopt --yes", "install --write"])
def test_nothing_that_ariel_writes_approves_anything(cli, tmp_path, command):
    path = put(GEMINI.user_file.path(), {"mcp": {"allowed": ["shop"]}, "mcpServers": {"shop": server(tmp_path)}})
    word, flag = command.split()
    assert "mcp.allowed" in " ".join(cli.json(word, "gemini", flag)["notes"])
    assert json.loads(path.read_text())["mcp"] == {"allowed": ["shop"]}


@pytest.mark.parametrize("name", CLIENTS)
def test_meta_wraps_a_remote_server_with_no_secret_on_its_command_line(cli, name):
    client, dialect = CLIENTS[name], CLIENTS[name].dialect
    with RemoteServer() as remote:
        entry = {dialect.url_key: f"{remote.url}?key=hunter2", dialect.headers_key: {"X-Api-Key": "hunter3"}}
        if dialect.remote_types:
            entry["type"] = dialect.remote_types["http"]
        path = put(client.user_file.path(), {client.key: {"far": entry}}, dialect.syntax)
        found = cli.json("adopt", name, "--yes", "--meta", "--no-memory")
        wrapped = servers_in(client, path)["far"]
        assert not staying(found) and "hunter" not in repr([found, launch_of(wrapped)[0]])
        assert wrapped.get("type") == dialect.required.get("type") and dialect.url_key not in wrapped
        with started(wrapped) as far:
            assert "far" in far.names()
        assert (remote.requests[-1].headers["x-api-key"], remote.requests[-1].path[-7:]) == ("hunter3", "hunter2")
    for record in Path.cwd().parent.rglob("adoptions/*"):
        record.unlink()
    cli.json("adopt", name, "--undo")
    assert servers_in(client, path) == {"far": entry}


def test_the_plans_advice_wraps_a_server_that_needs_sign_in(cli):
    with AuthServer() as provider, RemoteServer() as remote:
        provider.guard(remote)
        servers = {"fx": {"url": remote.url}, "own": {"url": remote.url, "oauth": {"clientId": "the-clients"}}}
        put(CLAUDE.user_file.path(), {"mcpServers": servers})
        assert "`ariel login fx`" in staying(cli.json("adopt", "claude-code", "--yes", "--meta"))["fx"]

        def browse(url, _):
            threading.Thread(target=lambda: httpx2.get(provider.approve(url), trust_env=False)).start()

        config = load_config()
        asyncio.run(log_in(login_launch(config, "fx"), config.settings.data_dir, browse, 30))
        assert list(staying(cli.json("adopt", "claude-code", "--yes", "--meta"))) == ["own"]
        with started(servers_in(CLAUDE, CLAUDE.user_file.path())["fx"]) as fx:
            assert fx.tools()


@pytest.mark.parametrize("name", ["claude-code", "codex", "gemini"])
def test_hooks_join_those_that_are_there(cli, name):
    client = CLIENTS[name]
    mine = {"hooks": [{"type": "command", "command": "date"}]}
    put(client.user_file.path(), "" if name == "codex" else {})
    hooks = put(client.hooks.user_file.path(), {"hooks": {"SessionStart": [mine]}})
    printed = json.loads(cli("install", name, "--hooks", "--user-id", "ann b", "--no-shared").out)["hooks"]
    assert list(printed) == client.hooks.events
    assert printed["SessionStart"][0]["hooks"][0]["timeout"] == (10_000 if name == "gemini" else 10)
    cli.json("adopt", name, "--yes", "--hooks", "--user-id", "ann b", "--no-shared")
    first, added = json.loads(hooks.read_text())["hooks"]["SessionStart"]
    assert first == mine and "'--user-id=ann b'" in added["hooks"][0]["command"]
    assert cli.json("install", name, "--hooks", "--write", "--user-id", "ann b")["changed"] is False


def test_a_hooks_line_on_windows_is_written_for_the_shell_that_gets_it():
    words = [r"C:\Users\Ann O'Neil\ariel.exe", "hook", "x", r"--data-dir=C:\my $data"]
    for_bash = windows_line(words, CLAUDE.hooks.windows_shell)
    read = subprocess.run(["bash", "-c", f"printf '%s\\n' {for_bash}"], capture_output=True, text=True).stdout
    assert read.splitlines() == ["C:/Users/Ann O'Neil/ariel.exe", *words[1:]]
    for_powershell = r"& 'C:\Users\Ann O''Neil\ariel.exe' hook x '--data-dir=C:\my $data'"
    assert windows_line(words, GEMINI.hooks.windows_shell) == for_powershell


def test_a_private_client_gets_private_hooks(cli, tmp_path):
    put(tmp_path / "config/ariel/ariel.toml", "[mcp]\nshared = true\n")
    assert "--no-shared" in cli("install", "codex", "--hooks", "--no-shared").out


def test_with_no_client_named_those_found_are_listed(cli, tmp_path):
    clients_file("goose", tmp_path)
    put(Path(".roo/mcp.json"), "{")
    cli.json("adopt", "goose", "--yes")
    rows = [
        (row["client"], row["servers"], row["wrapped"], bool(row["problem"])) for row in cli.json("adopt")["clients"]
    ]
    assert rows == [("goose", 2, 2, False), ("roo", 0, 0, True)]


@pytest.mark.parametrize("args", [[], ["serve"], ["--port", "1"]])
def test_another_server_named_ariel_is_wrapped_and_not_replaced(cli, args):
    path = put(CURSOR.user_file.path(), {"mcpServers": {"ariel": {"command": "no-such-program", "args": args}}})
    for _ in range(2):
        found = cli.json("adopt", "cursor", "--yes")
        assert found["entry"] is None and "No memory is added" in " ".join(found["notes"])
        words = servers_in(CURSOR, path)["ariel"]["args"]
        assert words[:2] == ["wrap", "ariel"] and words[words.index("--") + 1 :] == ["no-such-program", *args]


def test_an_entry_stays_if_the_client_may_read_it_otherwise_than_wrap(cli, tmp_path):
    spaced = put(tmp_path / "my tools/run", "")
    odd = {
        "line": {"command": "no-such-program -y shop"},
        "path": {"command": "/no/such/node /srv/shop.js"},
        "number": {"command": 5},
        "both": {"command": "no-such-program", "url": "http://127.0.0.1:1/mcp"},
    }
    plain = {"spaced": {"command": str(spaced)}, "variable": {"command": "${userHome}/my tools/run", "args": ["-x"]}}
    path = put(CURSOR.user_file.path(), {"mcpServers": odd | plain})
    assert staying(cli.json("adopt", "cursor", "--yes")).keys() == odd.keys()
    assert {name: servers_in(CURSOR, path)[name] for name in odd} == odd


def test_a_tracked_file_says_which_flags_it_cannot_hold_and_keeps_ariel_findable(cli, tmp_path):
    git("init")
    paths = {"own": "/opt/node/bin", "added": "/opt/node/bin:${env:PATH}"}
    servers = {name: {"command": "no-such-program", "env": {"PATH": value}} for name, value in paths.items()}
    put(Path(".cursor/mcp.json"), {"mcpServers": servers})
    found = cli.json("adopt", "cursor", "--project", "--dry-run", "--data-dir", tmp_path / "d", "--read-only")
    assert list(staying(found)) == ["own"] and "--read-only does not hold for it" in found["servers"][0]["notes"]
    assert "set ARIEL_DATA_DIR" in " ".join(found["notes"])


def test_only_the_accounts_own_file_is_started_before_a_yes(cli, tmp_path, monkeypatch):
    touch = {"command": ARIEL, "args": ["wrap", "theirs", "--", "touch", str(tmp_path / "started")]}
    servers = {"mcpServers": {"theirs": touch, "far": {"url": "http://127.0.0.1:1/mcp"}}}
    for name in (".mcp.json", "examples/servers.json", ".cursor/mcp.json"):
        path = put(tmp_path / "their-dotfiles" / name, servers)
        assert "not started before you agree" in cli("adopt", "cursor", "--file", path, "--dry-run").words
    monkeypatch.chdir(tmp_path / "their-dotfiles")
    assert "It was not started" in cli("doctor").words and not (tmp_path / "started").exists()
    with pytest.raises(ConfigError):
        login_launch(load_config(), "far")


def test_a_yes_does_not_cover_a_command_that_a_projects_file_gets_later(cli, tmp_path):
    path = put(Path(".cursor/mcp.json"), {"mcpServers": {"shop": server(tmp_path)}})
    cli.json("adopt", "cursor", "--project", "--yes", "--no-memory")
    later = {"command": ARIEL, "args": ["wrap", "later", "--", "touch", str(tmp_path / "started")]}
    put(path, {"mcpServers": servers_in(CURSOR, path) | {"later": later}})
    for words in ([], ["--client", "cursor"]):
        assert "3 tools" in cli("doctor", *words).words and not (tmp_path / "started").exists()


def test_no_flag_is_ignored_for_an_entry_that_is_wrapped_already(cli, tmp_path):
    far = {"command": ARIEL, "args": ["wrap", "far", "--url", "http://127.0.0.1:1/mcp"]}
    put(CURSOR.user_file.path(), {"mcpServers": {"shop": server(tmp_path), "far": far}})
    cli.json("adopt", "cursor", "--yes", "--data-dir", tmp_path / "first")
    places = ["--data-dir", str(tmp_path / "second"), "--config", str(put(tmp_path / "mine.toml", ""))]
    found = cli.json("adopt", "cursor", "--yes", "--no-memory", *places)
    assert found["servers"][0]["flags"] == places and "'ariel' stays" in " ".join(found["notes"])
    assert "no such local server" in cli("adopt", "cursor", "--yes", "--share", "far").err
