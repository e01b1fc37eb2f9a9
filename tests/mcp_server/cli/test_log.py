"""`ariel log` and its subcommands, `usage --by`, and the lines of an operator's commands."""

import getpass
import io
import json
import shutil
import subprocess
import time
from contextlib import chdir

import pytest

from mcp_server.audit_log import CallRecord, new_call_id, read_audit
from mcp_server.audit_log.files import append_lines
from mcp_server.audit_log.lines import line_of
from tests.support.fixture_server import ECHO, READS
from tests.support.upstreams import fixtures, tool  # noqa: F401
from tests.support.wire import ARIEL

OPERATOR = f"operator:{getpass.getuser()}"
HOSTILE = "\x1b[2J[bold red]<script>\u202e[/]"
TOOLS = [ECHO, tool("pid", annotations=READS), tool("env", annotations=READS), tool("buy"), tool("fail")]


@pytest.fixture
def data(tmp_path):
    return tmp_path / "share/ariel"


def log(data, tool="dream", owner="default", outcome="ok", age=0, tokens=10, **more):
    call = CallRecord(time.time() - age, owner, tool, "flat", outcome, 1.5, 40, tokens, tokens, id=new_call_id())
    append_lines(data, line_of(call._replace(**more)._asdict()), 10**8)
    return call.id


@pytest.fixture
def calls(data):
    return [
        log(data, age=3 * 86_400, project="atlas"),
        log(data, "git_log", "bob", server="git", project="atlas", tokens=500),
        log(data, "log", outcome="error", server="git", wrapped=True, cause="tool_error", project="site"),
    ]


@pytest.fixture
def server(fixtures, cli, tmp_path, monkeypatch):  # noqa: F811
    """`server.call(...)` makes a recorded call, and gives its id."""
    server = fixtures.server(tools=TOOLS)

    def configure(**entry):
        (tmp_path / "config/ariel").mkdir(parents=True, exist_ok=True)
        (tmp_path / "config/ariel/ariel.toml").write_text(fixtures.toml({"fx": server.entry | entry}))

    def call(*words):
        with monkeypatch.context() as patch:
            patch.setenv("ARIEL_RECORD", "1")
            cli("call", *words)
        return cli.json("log")["calls"][0]["id"]

    server.configure, server.call = configure, call
    configure()
    return server


def test_each_filter_narrows_the_list(cli, calls):
    old, served, wrapped = calls
    yesterday = time.strftime("%Y-%m-%dT%H:%M", time.localtime(time.time() - 86_400))
    expected = {
        "": [wrapped, served, old],
        "--server git": [wrapped, served],
        "--server ariel": [old],
        "--tool log": [wrapped],
        "--tool *log --user-id bob": [served],
        "--failed": [wrapped],
        "--since 2d": [wrapped, served],
        f"--since {yesterday}": [wrapped, served],
        "--limit 1": [wrapped],
        "--data-dir other": [],
    }
    assert {line: [call["id"] for call in cli.json("log", *line.split())["calls"]] for line in expected} == expected
    shown = cli("log", "--limit", 2).words
    assert f"{wrapped} 1.5 10 tool_error" in shown and "git: log" in shown and "for bob" in shown
    assert old not in shown and "--limit shows more" in shown
    refused = cli("log", "--since", "lately")
    assert refused.status == 2 and "30m, 12h, 7d" in refused.err


def test_an_empty_list_says_what_to_do(cli, data, monkeypatch):
    assert "No calls are on record" in cli("log").words and not data.exists()
    call_id = log(data, "git_log", server="git")
    assert "No call fits" in cli("log", "--failed").words
    assert "give `ariel serve` --record" in cli("log", "show", call_id).words
    missing = cli("log", "show", "0" * 12)
    assert missing.status == 1 and "`ariel log` lists them" in missing.err
    monkeypatch.setenv("ARIEL_AUDIT", "0")
    assert "The audit log is off (ARIEL_AUDIT)" in cli("log").words


@pytest.mark.parametrize("flags", [["--json"], []], ids=["json", "text"])
def test_follow_prints_the_latest_calls_and_then_each_new_one(calls, data, flags):
    with subprocess.Popen([ARIEL, "log", "-f", "--server", "git", *flags], stdout=subprocess.PIPE, text=True) as run:
        try:
            assert calls[1] in run.stdout.readline() and calls[2] in run.stdout.readline()
            log(data)
            call_id, line = log(data, HOSTILE, server="git"), run.stdout.readline()
        finally:
            run.kill()
    assert call_id in line and "[2J[bold red]<script>" in line and "\x1b" not in line


def test_escapes_and_markup_show_as_text(cli, data, server, monkeypatch):
    echoed = server.call("fx_echo", f"text={HOSTILE}")
    named = log(data, HOSTILE, HOSTILE, "error", server=HOSTILE, project=HOSTILE, cause=HOSTILE, repaired=[HOSTILE])
    for words in (["log"], ["log", "show", echoed], ["log", "show", named], ["usage", "--by", "project"]):
        shown = cli(*words).out
        assert "[2J[bold red]<script>" in shown and "\x1b" not in shown and "\u202e" not in shown, words
    assert cli.json("log", "show", echoed)["sent"] == {"text": HOSTILE}


def test_a_reading_call_is_replayed_as_its_owner_in_its_folder_and_audited(cli, server, tmp_path, monkeypatch):
    server.configure(env={"WHO": "${owner}"})
    (tmp_path / "atlas").mkdir()
    with chdir(tmp_path / "atlas"):
        call_id = server.call("fx_env", "--user-id", "bob")
    monkeypatch.setenv("ARIEL_PROFILE", "core")
    report = cli.json("log", "replay", call_id)
    seen, made = json.loads(report["replay"]["result"]["content"][0]["text"]), report["replay"]["call"]
    assert (seen["cwd"], seen["env"]["WHO"]) == (str(tmp_path / "atlas"), "bob")
    assert (made["owner"], made["actor"], made["project"], made["replay_of"]) == ("bob", OPERATOR, "atlas", call_id)
    assert cli.json("log")["calls"][0] == made


def test_a_replay_shows_the_difference(cli, server):
    assert "The answer is the same." in cli("log", "replay", server.call("fx_echo", "text=a")).words
    shown = cli("log", "replay", server.call("fx_pid")).out.splitlines()
    *_, then, now = server.events("start")
    assert shown[-2:] == [f"-{then['pid']}", f"+{now['pid']}"]
    assert cli.json("log", "replay", server.call("fx_fail"), "--yes")["replay"]["error"]["code"] == -32050


def test_a_call_that_can_write_is_replayed_only_after_a_yes(cli, server, monkeypatch):
    call_id = server.call("fx_buy", "item=tea")
    refused = cli("log", "replay", call_id)
    assert refused.status == 1 and "add --yes" in refused.err
    assert "would run in a new instance of 'fx'" in refused.err and '"item": "tea"' in refused.err
    for answer, runs in (("n\n", 1), ("y\n", 2)):
        terminal = io.StringIO(answer)
        terminal.isatty = lambda: True
        monkeypatch.setattr("sys.stdin", terminal)
        asked = cli("log", "replay", call_id).err
        assert "fx_buy can write" in asked and '"item": "tea"' in asked and len(server.calls("buy")) == runs
    assert cli("log", "replay", call_id, "--yes").status == 0
    assert [call["arguments"] for call in server.calls("buy")] == [{"item": "tea"}] * 3


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"env": {"TARGET": "${TGT:-prod}"}}, "the variable TARGET"),
        ({"env": {}}, "1 of its variables, headers or defaults"),
        ({"defaults": {"repo": "B"}}, "the default repo"),
        ({"cwd": "."}, "the folder"),
    ],
)
def test_a_changed_launch_stops_a_write_and_is_told_of_a_read(cli, server, data, monkeypatch, change, named):
    entry = {"env": {"TARGET": "staging"}, "defaults": {"repo": "A"}}
    server.configure(**entry)
    write, read = server.call("fx_buy"), server.call("fx_echo", "text=a")
    for name, value in {"LANG": "de_DE.UTF-8", "TERM": "other", "TMUX_PANE": "%7", "PATH": "/other:/bin"}.items():
        monkeypatch.setenv(name, value)
    assert cli.json("log", "replay", write, "--yes")["launch_changes"] == []
    server.configure(**entry | change)
    refused = cli("log", "replay", write, "--yes")
    assert refused.status == 1 and f"differ: {named}" in refused.err and len(server.calls("buy")) == 2
    told = cli("log", "replay", read)
    assert told.status == 0 and named in told.err
    assert cli("log", "replay", write, "--changed-launch").status == 1
    assert cli("log", "replay", write, "--changed-launch", "--yes").status == 0 and len(server.calls("buy")) == 3


def test_the_digest_of_a_launch_depends_on_a_key_that_the_record_lacks(cli, server, data):
    first = server.call("fx_buy")
    assert (data / "record.key").stat().st_mode & 0o077 == 0
    (data / "record.key").unlink()
    server.call("fx_buy")
    lines = [json.loads(line) for path in data.glob("record/*") for line in path.read_text().splitlines()]
    assert len({line["launch"] for line in lines}) == 2 and "launch" not in cli.json("log", "show", first)
    assert "--changed-launch" in cli("log", "replay", first, "--yes").err


def test_a_line_of_an_older_ariel_fits_no_server_and_has_no_id_to_show(cli, data):
    log(data, "git_log", id=None)
    assert cli.json("log", "--server", "ariel")["calls"] == []
    assert "git_log" in cli("log").words and "log show" not in cli("log").words


def test_a_denied_call_is_not_said_to_be_meant_for_memory(cli, data):
    call_id = log(data, "git_push", outcome="rejected", server="git", cause="denied", withheld="no_tool")
    shown = cli("log", "show", call_id).words
    assert "Only calls that reach a server's tool" in shown and "memory" not in shown


def test_a_replay_is_refused_with_its_reason(cli, server, tmp_path, monkeypatch):
    def refusal(call_id, *flags):
        before = server.events("call")
        outcome = cli("log", "replay", call_id, "--yes", *flags)
        assert outcome.status == 1 and server.events("call") == before
        return outcome.err

    whole = server.call("fx_echo", "text=a")
    assert "would get the mask" in refusal(server.call("fx_buy", "password=hunter2x"))
    assert "only the start" in refusal(server.call("fx_echo", "text=" + "a " * 40_000))
    assert "memory's text" in refusal(server.call("think", "text=tea"))
    assert "is hidden" in refusal(whole, "--expose", "primitives")
    shutil.copy(tmp_path / "config/ariel/ariel.toml", tmp_path / "other.toml")
    assert "Add --config" in refusal(whole, "--config", tmp_path / "other.toml")
    server.configure(record=False)
    assert "`record = false`" in refusal(whole)
    server.configure(confirm=["echo"])
    assert "add --yes" in cli("log", "replay", whole).err
    monkeypatch.chdir(tmp_path)
    (tmp_path / "project").rmdir()
    assert "which is gone" in refusal(whole)


def test_clear_removes_the_record_and_only_when_told_the_audit_log(cli, server, data):
    own, bobs = server.call("fx_echo", "text=a"), server.call("fx_echo", "text=b", "--user-id", "bob")
    assert cli.json("log", "clear", "--user-id", "bob")["recorded_calls"] == 1
    assert "were cleared" in cli("log", "show", bobs).words and cli.json("log", "show", own)["sent"] == {"text": "a"}
    assert "of 1 call. The audit log stays." in cli("log", "clear").words and not list(data.glob("record/*"))
    assert cli("log", "clear", "--all").status == 1 and cli("log", "clear", "--all", "--user-id", "bob").status == 2
    assert len(cli.json("log")["calls"]) == 2
    assert cli("log", "clear", "--all", "--yes").status == 0 and cli.json("log")["calls"] == []


@pytest.mark.parametrize(
    "erasure",
    [
        ("call", "forget", "key=patient", "shadow_bin=false", "--yes"),
        ("call", "memory_lucidity_purge", "--expose", "all", "--yes"),
        ("memory", "forget", "patient", "--erase"),
        ("memory", "erase-project", "clinic", "--yes"),
    ],
)
def test_an_erasure_clears_its_owners_record_and_the_bin_does_not(cli, server, data, monkeypatch, erasure):
    monkeypatch.setenv("ARIEL_PROJECT", "clinic")
    for key in ("patient", "other"):
        assert cli("call", "memory_remember", f"key={key}", f"value=Yorick is the {key}", "--expose", "all").status == 0
    own = server.call("fx_echo", "text=Yorick is the patient")
    bobs = server.call("fx_echo", "text=b", "--user-id", "bob")
    assert cli("memory", "forget", "other").status == 0 and cli.json("log", "show", own)["sent"]
    assert cli(*erasure).status == 0
    assert "Yorick" not in "".join(path.read_text() for path in data.glob("record/*"))
    assert "erasure" in cli("log", "show", own).words and cli.json("log", "show", bobs)["sent"] == {"text": "b"}


def test_usage_narrows_and_groups(cli, calls, data, monkeypatch):
    log(data, "git_log", id=None, tokens=1)

    def groups(*flags):
        return [(row["name"], row["calls"], row["errors"]) for row in cli.json("usage", "--by", *flags)["groups"]]

    assert groups("user") == [("bob", 1, 0), ("default", 3, 1)]
    assert groups("server") == [("git", 2, 1), ("ariel", 1, 0), (None, 1, 0)]
    assert groups("project", "--user-id", "default") == [("atlas", 1, 0), ("site", 1, 1), (None, 1, 0)]
    assert "1 call for bob" in cli("usage", "--user-id", "bob").words
    assert "atlas 2 0 2 510" in cli("usage", "--by", "project").words
    monkeypatch.setenv("ARIEL_USER_ID", "bob")  # only the flag narrows
    used = [(row["server"], row["wrapped"], row["name"], row["calls"]) for row in cli.json("usage")["tools"]]
    assert used == [("git", False, "git_log", 2), (None, False, "dream", 1), ("git", True, "log", 1)]


def test_an_operators_commands_for_someone_else_name_the_operator(cli, data):
    cli("call", "think", "text=Bob likes zebras", "--user-id", "bob")
    cli("memory", "search", "zebras", "--user-id", "bob")
    cli("memory", "show", "zebra_none", "--user-id", "bob")
    cli("store", "export", "--user-id", "bob")
    cli("memory", "list")
    assert [(call.tool, call.outcome, call.owner, call.actor, call.client) for call in read_audit(data)] == [
        ("think", "ok", "bob", OPERATOR, "ariel call"),
        ("memory search", "ok", "bob", OPERATOR, "ariel memory"),
        ("memory show", "error", "bob", OPERATOR, "ariel memory"),
        ("store export", "ok", "bob", OPERATOR, "ariel store"),
    ]
    assert "zebra" not in (data / "audit.jsonl").read_text() and cli.json("usage")["calls"] == 1
