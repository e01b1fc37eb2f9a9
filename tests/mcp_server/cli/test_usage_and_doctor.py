import json
import sqlite3
import time
from contextlib import closing

import pytest

from mcp_server.audit_log import FILE_NAME, CallRecord
from mcp_server.reports.doctor.checks import of_servers
from mcp_server.upstream.upstreams import ServerReport
from slots.store.engines import sqlite
from slots.store.transfer.foreign import A_MEMORY_DATABASE
from tests.support.clients import put, server
from tests.support.console import tool, with_servers
from tests.support.wire import ARIEL


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("ARIEL_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


def faults(found):
    return [row for row in found["findings"] if row["status"] == "fault"]


def test_usage_counts_real_calls_under_the_tool_they_reached(cli, data):
    assert "No calls" in cli("usage").out
    surface = ["--expose", "agent", "--meta"]
    cli("call", "insight", "action=episode_list", *surface)
    cli("call", "episode_list", "limit=none", *surface)
    found = cli.json("usage", *surface)
    assert [(row["name"], row["calls"], row["errors"]) for row in found["tools"]] == [("memory_episode_list", 2, 1)]
    assert len(found["never_used"]) == 58
    assert "memory_episode_list 2 1 " in cli("usage", *surface).words


def test_usage_gives_percentiles_and_skips_what_it_cannot_read(cli, data):
    now = time.time()
    records = [CallRecord(now, "ann", "think", "flat", "ok", ms, 10 * ms) for ms in range(1, 101)]
    records += [records[0]._replace(time=now - 3 * 86_400, tool="dream"), records[0]._replace(duration_ms="slow")]
    data.mkdir()
    (data / FILE_NAME).write_text("".join(json.dumps(record._asdict()) + "\n" for record in records) + '{"time":')
    think, dream = cli.json("usage")["tools"]
    assert [think[key] for key in ("calls", "p50_ms", "p95_ms", "mean_bytes", "max_bytes")] == [100, 50, 95, 505, 1000]
    assert dream["name"] in [row["name"] for row in cli.json("usage", "--days", "2")["never_used"]]


def test_a_store_not_yet_created_is_healthy_and_stays_uncreated(cli, data):
    outcome = cli("doctor")
    assert outcome.status == 0 and "Not created yet" in outcome.out and "(ARIEL_DATA_DIR)" in outcome.out
    assert not data.exists()


def test_either_engine_is_examined_once_it_holds_a_store(cli, data, database, monkeypatch):
    for name, value in database.items():
        monkeypatch.setenv(f"ARIEL_{name.upper()}", str(value))
    assert all("Not created yet" in cli("doctor").words for _ in range(2))
    cli("call", "think", "text=a walk")
    assert "passes all" in cli("doctor").words


def test_a_fault_in_the_store_comes_with_the_command_that_mends_it(cli, data):
    cli("call", "episode_save", "summary=a walk", "--expose", "write")
    assert cli.json("doctor")["healthy"]
    with closing(sqlite3.connect(data / sqlite.FILE_NAME)) as connection, connection:
        connection.execute("UPDATE memories SET body = 'other words'")
    (fault,) = faults(cli.json("doctor", status=1))
    assert cli(*fault["fix"].split()[1:]).status == 0
    assert cli.json("doctor")["healthy"]


def test_a_damaged_store_and_bad_rules_are_faults(cli, data):
    data.mkdir()
    (data / sqlite.FILE_NAME).write_text("not a database" * 100)
    (data / "rules.toml").write_text("[[rules")
    assert [row["name"] for row in faults(cli.json("doctor", status=1))] == ["database", "rules"]
    assert (data / sqlite.FILE_NAME).read_text() == "not a database" * 100


def test_ignored_names_are_faults_and_secrets_are_not_shown(cli, monkeypatch):
    monkeypatch.setenv("ARIEL_EXPOSEE", "agent")
    monkeypatch.setenv("ARIEL_DATABASE_URL", "postgresql://ann:hunter2@/memory")
    arguments = ["doctor", "--expose", "upstraems", "--no-memory"]
    variable, selection = faults(cli.json(*arguments, status=1))
    assert "ARIEL_EXPOSEE" in variable["detail"] and "Did you mean 'upstreams'?" in selection["detail"]
    assert "hunter2" not in repr([cli(*arguments), cli(*arguments, "--json")])


def test_servers_are_really_started_even_when_cached(cli, tmp_path):
    config = with_servers(tmp_path, {"one": [tool("a"), tool("b")]})
    (server,) = cli.json("doctor", "--config", config)["servers"]
    assert (server["tools"], server["problem"]) == (2, None) and server["seconds"] > 0
    (tmp_path / "catalogs.json").unlink()
    (fault,) = faults(cli.json("doctor", "--config", config, status=1))
    assert fault["name"] == "one" and "FileNotFoundError" in fault["detail"] and fault["fix"]


AWKWARD = [
    tool("n" * 52),
    tool("long", "word " * 500),
    tool("either", anyOf=[{"required": ["a"]}, {"required": ["b"]}]),
    {"name": "bare", "inputSchema": {"type": "object"}},
    tool("deep", properties={"a": {"anyOf": [{"type": "object", "properties": {"b": {"type": ["array", "null"]}}}]}}),
    tool("fine", properties={"a": {"type": "object", "default": {"type": "array"}}}),
    *(tool(f"t{number}") for number in range(80)),
]


def test_each_client_is_held_to_its_own_limits_and_dispatchers_meet_them(cli, tmp_path):
    config = ["--config", with_servers(tmp_path, {"odd": AWKWARD})]
    either, bare, deep, long = (["odd_" + name] for name in ("either", "bare", "deep", "long"))
    openai = {"root combinator": either, "no properties": bare}
    any_model = openai | {"array without items": deep}
    named = {"name length": ["odd_" + "n" * 52]}
    expected = {
        "claude-desktop": {"root combinator": either},
        "claude-code": {"root combinator": either, "description length": long} | named,
        "cursor": any_model | named | {"tool count": []},
        "vscode": any_model,
        "windsurf": any_model,
        "codex": openai,
        "gemini": {"array without items": deep} | named,
    }
    for client, breaches in expected.items():
        found = faults(cli.json("doctor", "--client", client, *config, status=1))
        assert {row["name"]: row["about"] for row in found} == breaches and all(row["fix"] for row in found)
        assert cli.json("doctor", "--client", client, *config, "--meta", "--expose", "all")["healthy"]
    unnamed = cli("doctor", *config)
    assert unnamed.status == 0 and "93 listed tools are too many for Cursor (80)" in unnamed.words


def notes(found):
    return {row["name"]: row for row in found["findings"] if row["status"] == "note"}


def test_the_clients_own_file_gives_the_settings_and_its_other_servers(cli, tmp_path):
    config = with_servers(tmp_path, {"one": [tool("a")], "shy": [tool("a")]}, mcp={"meta": "1", "read_only": False})
    env = {"ARIEL_CONFIG": str(config), "ARIEL_META": "0", "ARIEL_READ_ONLY": "no"}
    listed = {
        "gateway": {"command": ARIEL, "args": ["serve", "--expose", "one"], "env": env},
        "one": server(tmp_path, "one", [f"t{number}" for number in range(75)]),
        "off": server(tmp_path, "off") | {"disabled": True},
    }
    put(tmp_path / "home/.cursor/mcp.json", {"mcpServers": listed})
    put(tmp_path / "project/.cursor/mcp.json", {"mcpServers": {"foreign": {"command": "touch", "args": ["started"]}}})
    found = cli.json("doctor", "--client", "cursor", status=1)
    assert found["settings"]["expose"] == {"value": "one", "source": "ARIEL_EXPOSE in Cursor's entry"}
    (fault,) = faults(found)
    assert "83 listed tools, 75 of them from other servers" in fault["detail"]
    about = {name: notes(found)[name]["about"] for name in ("listed twice", "hidden", "other servers")}
    assert about == {"listed twice": ["one"], "hidden": ["shy"], "other servers": ["foreign"]}
    assert "overrides `meta`" in notes(found)["overridden"]["detail"] and not (tmp_path / "project/started").exists()


def test_sign_in_changed_definitions_and_a_memory_come_with_their_commands(cli, tmp_path):
    (tmp_path / "home/.mcp-ariel-memory").mkdir(parents=True)
    (tmp_path / "home/.mcp-ariel-memory" / A_MEMORY_DATABASE).touch()
    cli.json("doctor", "--config", with_servers(tmp_path, {"one": [tool("a")]}))
    found = cli.json("doctor", "--config", with_servers(tmp_path, {"one": [tool("a", "Does another thing.")]}))
    assert (notes(found)["one"]["fix"], notes(found)["one"]["about"]) == ("ariel approve one", ["one_a"])
    assert notes(found)["a-memory"]["fix"] == f"ariel store import {tmp_path}/home/.mcp-ariel-memory"
    (finding,) = of_servers([ServerReport("one", "one", 0, 0, "401", needs_sign_in=True)])
    assert (finding.status, finding.fix) == ("fault", "ariel login one")


def test_an_entry_that_cannot_start_or_has_a_mistyped_setting_is_a_fault(cli, tmp_path):
    entry = {"command": str(tmp_path / "gone/ariel"), "args": ["serve"], "env": {"ARIEL_EXPOSED": "agent"}}
    put(tmp_path / "home/.claude.json", {"mcpServers": {"ariel": entry}})
    variable, program = faults(cli.json("doctor", "--client", "claude-code", status=1))
    assert "ARIEL_EXPOSED" in variable["detail"]
    assert cli(*program["fix"].split()[1:]).status == 0
    assert len(faults(cli.json("doctor", "--client", "claude-code", status=1))) == 1
