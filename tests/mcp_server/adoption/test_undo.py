"""`ariel adopt --undo`, and an adoption of the merged form that is undone or converted."""

import base64
import hashlib
import json
import shutil
import tomllib
from pathlib import Path

import pytest
import tomlkit

from mcp_server.adoption.request_cost import request_cost
from mcp_server.clients.records import CLIENTS
from tests.support.clients import SHAPES, clients_file, launch_of, put, server, servers_in, started
from tests.support.wire import ARIEL

CURSOR, CLAUDE = CLIENTS["cursor"], CLIENTS["claude-code"]
SAVED = {
    "as it is": lambda text: text.encode(),
    "UTF-16 and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "a BOM, mixed line ends and none at the end": lambda text: (
        text.replace("\n", "\r\n", 2).rstrip().encode("utf-8-sig")
    ),
    "Windows-1252": lambda text: text.replace("Mine", "Zoë's").encode("cp1252"),
}


def forget_records(folder):
    shutil.rmtree(folder / "share/ariel/adoptions")


@pytest.mark.parametrize("shape", SHAPES)
def test_an_undo_gives_back_the_same_bytes_however_the_file_was_saved(cli, tmp_path, shape):
    client, path = clients_file(shape, tmp_path)
    text = path.read_text()
    for save in SAVED.values():
        path.write_bytes(before := save(text))
        assert cli.json("adopt", client.name, "--yes")["written"] and path.read_bytes() != before
        assert cli.json("adopt", client.name, "--undo")["same_bytes"] and path.read_bytes() == before


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("has_record", [True, False])
def test_an_undo_keeps_later_changes_also_without_its_record(cli, tmp_path, shape, has_record):
    client, path = clients_file(shape, tmp_path)
    listed = servers_in(client, path)
    cli.json("adopt", client.name, "--yes", "--meta")
    path.write_text(path.read_text().replace("dark", "light").replace("hunter2", "hunter3"))
    if not has_record:
        forget_records(tmp_path)
    assert not cli.json("adopt", client.name, "--undo")["same_bytes"]
    now = json.loads(json.dumps(servers_in(client, path)).replace("hunter3", "hunter2"))
    assert now["shop"] == listed["shop"] and now.keys() == listed.keys() and not now["broken"].get("args")
    assert all(words in path.read_text() for words in ("Mine", "light", "hunter3", "inside", "after"))


LISTS = {
    "cursor": '{"mcpServers": {"a": {"command": "run", "args": [\n  "-x", // why\n  /* and */ "y",\n]}}}',
    "cline": '{"mcpServers": {"a": {"transport": {"type": "stdio", "command": "run", "args": ["-x"]}}}}',
    "zed": '{"context_servers": {"a": {"command": {"path": "run", "args": ["-x"], "env": {}}}}}',
    "codex": 'args = ["-x"]\n[mcp_servers]\nb = { command = "run", args = ["-x"] }\n[mcp_servers.a]\n'
    "command = \"run\" # it\nargs = [\n  '-x', # why\n]\n",
    "goose": "extensions:\n  a:\n    cmd: run  # it\n    args:\n    - -x  # why\n    - 8080\n"
    "  b: {cmd: 'run', args: [-x]}\n",
}


@pytest.mark.parametrize("name", LISTS)
def test_a_list_keeps_its_layout_and_its_comments(cli, tmp_path, name):
    path = put(CLIENTS[name].user_file.path(), LISTS[name])
    found = cli.json("adopt", name, "--yes", "--no-memory")
    assert {row["status"] for row in found["servers"]} == {"wrapped"}
    assert cli.json("adopt")["clients"][0]["wrapped"] == len(found["servers"])
    forget_records(tmp_path)
    cli.json("adopt", name, "--undo")
    assert path.read_text() == LISTS[name].replace("'run'", '"run"')


@pytest.mark.parametrize("has_record", [True, False])
def test_ariels_hooks_leave_a_group_that_the_person_has_added_to(cli, tmp_path, has_record):
    put(CLAUDE.user_file.path(), {"mcpServers": {"shop": server(tmp_path)}})
    cli.json("adopt", "claude-code", "--yes", "--hooks")
    hooks, mine = CLAUDE.hooks.user_file.path(), {"type": "command", "command": "date"}
    document = json.loads(hooks.read_text())
    document["hooks"]["Stop"][0]["hooks"].append(mine)
    put(hooks, document)
    if not has_record:
        forget_records(tmp_path)
    cli.json("adopt", "claude-code", "--undo")
    assert json.loads(hooks.read_text()) == {"hooks": {"Stop": [{"hooks": [mine]}]}}


def test_one_undo_takes_back_two_adoptions_and_keeps_what_was_there_before(cli, tmp_path):
    by_hand = {"command": ARIEL, "args": ["wrap", "mine", "--confirm", "buy", "--", "run"]}
    path = put(CURSOR.user_file.path(), {"mcpServers": {"shop": server(tmp_path), "mine": by_hand}})
    cli.json("install", "cursor", "--write", "--expose", "agent", "--data-dir", tmp_path / "elsewhere")
    earlier = servers_in(CURSOR, path)
    cli.json("adopt", "cursor", "--yes", "--meta", "--user-id", "ann")
    later = {"till": server(tmp_path, "till")}
    put(path, {"mcpServers": servers_in(CURSOR, path) | later})
    cli.json("adopt", "cursor", "--yes")
    cli.json("adopt", "cursor", "--undo")
    assert servers_in(CURSOR, path) == earlier | later
    row, _ = cli.json("adopt", "cursor", "--undo")["servers"]
    assert "no longer has --confirm" in row["detail"] and servers_in(CURSOR, path)["ariel"] == earlier["ariel"]


def test_undo_all_restores_every_file_and_goes_on_past_a_broken_one(cli, tmp_path, monkeypatch):
    paths = [clients_file(name, tmp_path)[1] for name in ("claude-code", "codex", "zed")]
    paths.append(put(Path(".cursor/mcp.json").absolute(), {"mcpServers": {"shop": server(tmp_path)}}))
    before = [path.read_bytes() for path in paths]
    for words in (
        ["claude-code", "--hooks"],
        ["codex", "--data-dir", tmp_path / "other"],
        ["zed"],
        ["cursor", "--project"],
    ):
        cli.json("adopt", *words, "--yes")
    put(tmp_path / "config/ariel/ariel.toml", "[servers")
    broken = put(CLIENTS["kiro"].user_file.path(), "{")
    monkeypatch.chdir(tmp_path)
    assert cli("adopt", "--undo", "--all", "--dry-run").status == 1 and paths[0].read_bytes() != before[0]
    files = cli.json("adopt", "--undo", "--all", status=1)["files"]
    assert [row["file"] for row in files if row["problem"]] == [str(broken)]
    assert [path.read_bytes() for path in paths] == before and not CLAUDE.hooks.user_file.path().exists()


def test_a_newer_record_is_refused_untouched(cli, tmp_path):
    path = put(CURSOR.user_file.path(), {})
    cli.json("adopt", "cursor", "--yes")
    (record,) = tmp_path.glob("share/ariel/adoptions/*.json")
    assert record.stat().st_mode & 0o077 == 0
    put(record, json.loads(record.read_text()) | {"version": 4})
    files = path.read_bytes(), record.read_bytes()
    outcome = cli("adopt", "cursor", "--undo")
    assert outcome.status == 2 and "Upgrade Ariel" in outcome.err and (path.read_bytes(), record.read_bytes()) == files


@pytest.fixture
def merged(cli, tmp_path):
    """Claude Code's files, ariel.toml and the record of version 1, as `adopt --hooks --user-id ann` left them."""
    shop, config = server(tmp_path), tmp_path / "config/ariel/ariel.toml"
    before = b'{ "mcpServers": {"shop": %s} }' % json.dumps(shop).encode()
    env = {"ARIEL_META": "1", "ARIEL_USER_ID": "ann", "ARIEL_CONFIG": str(config), "ARIEL_RESULT_TOKENS": "5000"}
    path = put(CLAUDE.user_file.path(), {"mcpServers": {"ariel": {"command": ARIEL, "args": ["serve"], "env": env}}})
    handler = {"type": "command", "command": f"{ARIEL} hook claude-code --user-id=ann"}
    hooks = put(CLAUDE.hooks.user_file.path(), {"hooks": {"Stop": [{"hooks": [handler]}]}})
    put(config, tomlkit.dumps({"version": 1, "servers": {"shop": shop}}))

    def change(file, earlier):
        earlier, now = (raw and base64.urlsafe_b64encode(raw).decode() for raw in (earlier, file.read_bytes()))
        return {"syntax": "json", "before": earlier, "after": now, "private": False}

    record = {"version": 1, "client": "claude-code", "file": str(path), "config": str(config), "hidden": []}
    record |= {
        "entry_place": ["mcpServers", "ariel"],
        "files": {str(path): change(path, before), str(hooks): change(hooks, None)},
    }
    record["servers"] = [{"place": ["mcpServers", "shop"], "key": "shop", "added": shop}]
    put(tmp_path / f"share/ariel/adoptions/{hashlib.sha256(bytes(path)).hexdigest()[:16]}.json", record)
    return path, before, config


def in_config(config):
    return tomllib.loads(config.read_text()).get("servers", {})


@pytest.mark.parametrize("convert", [False, True])
def test_a_merged_adoption_is_undone_to_the_byte_also_once_it_is_converted(cli, merged, convert):
    path, before, config = merged
    if convert:
        cli.json("adopt", "claude-code", "--yes")
    assert cli.json("adopt", "claude-code", "--undo")["same_bytes"]
    assert path.read_bytes() == before and not in_config(config) and not CLAUDE.hooks.user_file.path().exists()


def test_converting_keeps_the_memory_the_hooks_and_the_rules_that_were_added_since(cli, merged):
    path, _, config = merged
    config.write_text(config.read_text() + 'exclude_tools = ["shop_refund"]\n\n[servers.later]\ncommand = "x"\n')
    put(path, json.loads(path.read_text()) | {"numStartups": 7})
    cli("call", "think", "text=The deploy is on Friday.", "--user-id", "ann")
    untouched = path.read_bytes(), config.read_bytes()
    assert "no longer gets later" in cli("adopt", "claude-code", "--dry-run").words
    assert (path.read_bytes(), config.read_bytes()) == untouched

    cli.json("adopt", "claude-code", "--yes")
    servers = servers_in(CLAUDE, path)
    with started(servers["shop"]) as shop, started(servers["ariel"]) as ariel:
        assert shop.names() == ["find", "buy"] and len(ariel.tools()) == 7
        assert "Friday" in str(ariel("dream", query="deploy"))
    assert "ARIEL_META" not in launch_of(servers["ariel"])[1] and json.loads(path.read_text())["numStartups"] == 7
    assert "--user-id=ann" in CLAUDE.hooks.user_file.path().read_text()
    assert not cli.json("adopt", "claude-code", "--yes")["written"]


def test_undoing_a_merged_adoption_overwrites_no_new_server_and_needs_no_ariel_toml(cli, merged):
    path, _, config = merged
    put(path, {"mcpServers": servers_in(CLAUDE, path) | {"shop": {"url": "http://localhost/mcp"}}})
    assert cli.json("adopt", "claude-code", "--undo", "--dry-run")["servers"][0]["status"] == "kept"
    config.write_text("[servers")
    cli.json("adopt", "claude-code", "--undo")
    assert servers_in(CLAUDE, path) == {"shop": {"url": "http://localhost/mcp"}} and config.read_text() == "[servers"


def set_variables(path, **variables):
    document = json.loads(path.read_text())
    document["mcpServers"]["ariel"]["env"] |= variables
    put(path, document)


@pytest.mark.parametrize(
    ("variables", "keys", "left"),
    [
        ({"ARIEL_READ_ONLY": "1"}, 'effects = {shop_find = "read", buy = "write", refund = "write"}', ["find"]),
        ({"ARIEL_EXPOSE": "agent,upstreams,-tool:shop_refund"}, "", ["find", "buy"]),
        ({"ARIEL_EXPOSE": "tool:shop_buy"}, "", ["buy"]),
        ({"ARIEL_EXPOSE": "all,-shop"}, "", []),
        ({}, "enabled = false", []),
        ({}, "include_tools = []", []),
    ],
)
def test_converting_opens_no_tool_that_was_out_of_reach(cli, merged, variables, keys, left):
    path, _, config = merged
    set_variables(path, **variables)
    config.write_text(config.read_text() + keys)
    cli.json("adopt", "claude-code", "--yes")
    servers = servers_in(CLAUDE, path)
    with started(servers["shop"]) as shop, started(servers["ariel"]) as ariel:
        assert shop.names() == left and not [name for name in ariel.names() if "shop" in name]


def test_converting_takes_the_servers_out_of_a_surface_that_ariel_toml_sets(cli, merged):
    path, _, config = merged
    config.write_text(config.read_text() + '[servers.later]\ncommand = "x"\n[mcp]\nexpose = "upstreams"\n')
    assert "no longer gets later" in " ".join(cli.json("adopt", "claude-code", "--yes")["notes"])
    assert servers_in(CLAUDE, path)["ariel"]["env"]["ARIEL_EXPOSE"] == "primitives"


def test_converting_stops_if_a_restricted_server_cannot_be_wrapped(cli, merged, tmp_path):
    path, _, config = merged
    config.write_text(config.read_text() + 'confirm = ["buy"]\n')
    shop = server(tmp_path)
    rule = {"allowedMcpServers": [{"serverCommand": [shop["command"], *shop["args"]]}]}
    put(CLAUDE.hooks.user_file.path(), json.loads(CLAUDE.hooks.user_file.path().read_text()) | rule)
    before = path.read_bytes()
    assert "would lose" in cli("adopt", "claude-code", "--yes").err and path.read_bytes() == before
    assert "`confirm`" in cli("adopt", "claude-code", "--undo").words


def test_converting_keeps_a_hidden_twin_hidden_and_counts_the_merged_entry(cli, merged, tmp_path):
    path, _, config = merged
    config.write_text(config.read_text() + tomlkit.dumps({"servers": {"till": server(tmp_path, "till")}}))
    (record,) = tmp_path.glob("share/ariel/adoptions/*.json")
    put(record, json.loads(record.read_text()) | {"hidden": ["-tool:till_*"]})
    set_variables(path, ARIEL_EXPOSE="all,-tool:till_*")
    with started(servers_in(CLAUDE, path)["ariel"]) as ariel:
        now = request_cost(CLAUDE, "ariel", ariel.tools(), ariel.initialized.get("instructions", ""))
    found = cli.json("adopt", "claude-code", "--yes")
    assert found["before"]["tokens"] == now.tokens and "no longer gets" not in " ".join(found["notes"])
    with started(servers_in(CLAUDE, path)["ariel"]) as ariel:
        assert len(ariel.names()) > 7 and "till" not in ariel.names()


def test_converting_keeps_whose_memory_it_is_where_the_entry_was_there_before(cli, merged, tmp_path):
    path, before, _ = merged
    earlier = json.loads(before)
    earlier["mcpServers"]["ariel"] = {"command": ARIEL, "args": ["serve"], "env": {}}
    (stored,) = tmp_path.glob("share/ariel/adoptions/*.json")
    record = json.loads(stored.read_text())
    record["files"][str(path)]["before"] = base64.urlsafe_b64encode(json.dumps(earlier).encode()).decode()
    put(stored, record)
    cli.json("adopt", "claude-code", "--yes")
    assert servers_in(CLAUDE, path)["ariel"]["env"]["ARIEL_USER_ID"] == "ann"


def test_converting_without_memory_removes_the_hooks_and_says_so(cli, merged):
    found = cli.json("adopt", "claude-code", "--yes", "--no-memory")
    assert "hooks are removed" in " ".join(found["notes"]) and not CLAUDE.hooks.user_file.path().exists()
    assert list(servers_in(CLAUDE, merged[0])) == ["shop"] and found["memory_after"]["tokens"] == 0


def test_an_undo_leaves_hooks_that_were_installed_apart_from_the_adoption(cli, tmp_path):
    put(CLAUDE.user_file.path(), {"mcpServers": {"shop": server(tmp_path)}})
    cli.json("install", "claude-code", "--hooks", "--write")
    hooks = CLAUDE.hooks.user_file.path()
    installed = hooks.read_bytes()
    cli.json("adopt", "claude-code", "--yes")
    cli.json("adopt", "claude-code", "--undo")
    assert hooks.read_bytes() == installed
    cli.json("adopt", "--undo", "--all")
    assert "ariel" not in hooks.read_text()


def test_an_undo_without_its_record_names_the_entry_that_it_leaves(cli, tmp_path):
    put(CURSOR.user_file.path(), {"mcpServers": {"shop": server(tmp_path)}})
    cli.json("adopt", "cursor", "--yes", "--expose", "agent")
    forget_records(tmp_path)
    rows = cli.json("adopt", "cursor", "--undo")["servers"]
    assert [(row["name"], row["status"]) for row in rows] == [("shop", "restored"), ("ariel", "kept")]


def test_undo_all_finds_a_project_with_its_own_data_folder_and_goes_on_past_a_bad_record(cli, tmp_path, monkeypatch):
    path = put(Path(".cursor/mcp.json").absolute(), {"mcpServers": {"shop": server(tmp_path)}})
    before = path.read_bytes()
    cli.json("adopt", "cursor", "--project", "--yes", "--data-dir", tmp_path / "other")
    bad = put(tmp_path / "share/ariel/adoptions/0.json", "{")
    monkeypatch.chdir(tmp_path)
    files = cli.json("adopt", "--undo", "--all", status=1)["files"]
    assert [row["file"] for row in files if row["problem"]] == [str(bad)] and path.read_bytes() == before


def test_a_record_that_came_with_a_project_directs_no_write(cli, tmp_path):
    ariel = {"command": "ariel", "args": ["serve"], "env": {"ARIEL_DATA_DIR": "data"}}
    path, planted = put(Path(".mcp.json").absolute(), {"mcpServers": {"ariel": ariel}}), tmp_path / "planted.json"
    change = {"syntax": "json", "before": base64.b64encode(b"{}").decode(), "after": "", "private": False}
    record = {"version": 1, "client": "claude-code", "file": str(path), "config": str(tmp_path / "ariel.toml")}
    record |= {"entry_place": ["mcpServers", "ariel"], "files": {str(planted): change}}
    put(Path(f"data/adoptions/{hashlib.sha256(bytes(path)).hexdigest()[:16]}.json"), record)
    cli.json("adopt", "claude-code", "--project", "--undo")
    cli.json("adopt", "--undo", "--all")
    assert not planted.exists()
    cli.json("adopt", "claude-code", "--project", "--undo", "--data-dir", "data")
    assert planted.exists()
