"""Each flag of `ariel wrap` does what it says."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from mcp_server.config.entry import Entry
from mcp_server.wrap.line import OPTIONS
from tests.support.clients import put
from tests.support.fixture_server import ECHO, READS
from tests.support.harness import text_of
from tests.support.keychain import BUS
from tests.support.sandboxing import PROBE, needs_bubblewrap, web_server, works
from tests.support.stored_secrets import noted, noting, store_in
from tests.support.upstreams import is_running, tool
from tests.support.web import eventually
from tests.support.wire import ARIEL, ERAS, MODERN, Wire, WireError, run
from tests.support.wrapping import command_of, leave, next_of

COVERED = set()
QUERY = {
    "type": "object",
    "properties": {"user": {"type": "string"}, "size": {"type": "integer"}},
    "required": ["size"],
}
SHOP = [ECHO, tool("big", annotations=READS), tool("buy") | {"inputSchema": QUERY}, tool("delete_all"), tool("hang")]


def covers(*names):
    COVERED.update(names)
    return lambda test: test


def shop(wrapping, *flags, era=ERAS[0], **options):
    server = wrapping.server(tools=SHOP, era=era)
    return server, wrapping.wrap(server, *flags, name="shop", era=era, **options)


def test_every_flag_has_a_test_here_and_every_policy_of_an_entry_has_a_flag():
    assert OPTIONS.keys() == COVERED
    launch = {"command", "args", "env", "env_file", "pass_env", "cwd", "headers", "headers_command", "oauth", "grant"}
    launch |= {"openapi", "path_slashes"}
    of_a_merged_list = {"protocol", "enabled", "roots", "project", "prefix", "description", "restricted"}
    of_a_merged_list |= {"tier", "tiers", "login"}
    assert Entry.model_fields.keys() - OPTIONS.keys() == launch | of_a_merged_list


@covers("sandbox", "allow_read", "allow_write", "allow_host")
@needs_bubblewrap
def test_each_flag_of_the_sandbox_allows_its_own_thing(wrapping, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("private")
    with web_server() as web:
        tries = [("write", "made"), ("read", outside), ("fetch", web.url)]
        for flags, allowed in (
            (["--sandbox"], [True, False, False]),
            (["--allow-read", "..", "--allow-write", "."], [True, True, False]),
            (["--allow-read", ".", "--allow-host", web.host], [False, False, True]),
        ):
            with Wire([ARIEL, "wrap", "probe", *flags, "--", *PROBE]) as server:
                assert [works(server, *one) for one in tries] == allowed


@covers("secret")
@pytest.mark.parametrize("flags", [[], ["--share", "owner"]], ids=["private", "shared"])
def test_a_secret_fills_a_variable_and_an_argument_without_the_desktops_bus(keychain, wrapping, monkeypatch, flags):
    store_in().set({"shop/token": "t ${1}", "7": "k2"})
    monkeypatch.delenv(BUS)
    given = wrapping.folder / "given"
    entry = noting(wrapping.server().entry, given)
    entry["args"][3] = "--key=env:KEY"
    secrets = ["--secret", "TOKEN=shop/token", "--secret", "KEY=7"]
    line = [ARIEL, "wrap", "fx", *secrets, *flags, "--", entry["command"], *entry["args"]]
    with Wire(line, env={"TOKEN": "old"}) as wire:
        assert wire("pid") and "TOKEN has another value" in wire.stderr
        assert set(noted(given)) == {"t ${1}|--key=k2"}
        if not flags:
            store_in().set({"7": "k3"}, in_file=True)
            assert run("restart", "fx").returncode == 0 and wire("pid")
            assert noted(given)[-1] == "t ${1}|--key=k3"


def test_a_secret_fills_a_header_and_a_missing_or_locked_one_is_named(keychain, wrapping):
    server = wrapping.server("http")
    flags = ["--secret", "KEY=shop", "--header", "Authorization: Bearer env:KEY"]
    with pytest.raises(WireError, match="Run `ariel secret set shop`"):
        wrapping.wrap(server, *flags)
    store_in().set({"shop": "k1"})
    assert wrapping.wrap(server, *flags)("echo", text="a")
    assert {event["headers"]["authorization"] for event in server.events("POST")} == {"Bearer k1"}
    keychain.lock()
    with pytest.raises(WireError, match="The keychain is locked"):
        wrapping.wrap(server, *flags)


@covers("url", "header", "transport")
def test_a_url_and_its_headers_may_come_from_variables(wrapping):
    server = wrapping.server("sse")
    line = [
        ARIEL,
        "wrap",
        "fx",
        "--url",
        "env:WHERE",
        "--header",
        "Authorization: Bearer env:KEY",
        "--header",
        "X-A: ${b}",
    ]
    env = {"WHERE": server.entry["url"], "KEY": "k1"}
    with Wire(line, env=env) as wire:
        assert wire("echo", text="a")
    assert {(event["headers"]["authorization"], event["headers"]["x-a"]) for event in server.events("POST")} == {
        ("Bearer k1", "${b}")
    }
    with pytest.raises(WireError, match="405"):
        wrapping.enter_context(Wire([*line, "--transport", "http"], env=env))


@covers("share")
def test_sessions_share_a_server_that_starts_at_its_first_call(wrapping):
    server = wrapping.server()

    def session(number, **env):
        names = ("CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS", "CLAUDE_CODE_CHILD_NOTES_DIR")
        env |= dict.fromkeys((*names, "TMUX_PANE"), number)
        env["PATH"] = os.pathsep.join([f"/home/a/.codex/tmp/arg0-linux/codex-arg0{number}", os.environ["PATH"]])
        return wrapping.wrap(server, "--share", "owner", env=env)

    first, second, other = session(1, KEY="a"), session(2, KEY="a"), session(3, KEY="b")
    assert first("pid") == second("pid") != other("pid")
    assert (second("env")["env"]["KEY"], other("env")["env"]["KEY"]) == ("a", "b")
    assert first("env")["env"]["PATH"] == os.environ["PATH"]
    for wire in (first, second, other):
        leave(wire)
    run("stop")
    starts, later = len(server.events("start")), session(4, KEY="a")
    assert "echo" in later.names() and later.initialized["serverInfo"]["name"] == "fixture"
    assert len(server.events("start")) == starts and later("pid")


def test_the_process_that_listed_before_the_roots_were_known_does_not_linger(wrapping):
    server = wrapping.server(tools=[tool("client")])
    client = {"era": MODERN, "capabilities": {"roots": {}}, "env": {"ARIEL_SHARED_LINGER": 600}}
    sessions = [wrapping.wrap(server, "--share", "owner", **client) for _ in range(2)]
    assert all(wire.names() == ["client"] for wire in sessions)
    (lister,) = server.events("start")

    def answering_process(wire):
        call = {"name": "client", "arguments": {}}
        call["requestState"] = wire.request("tools/call", call)["requestState"]
        call["inputResponses"] = {"roots": {"roots": [{"uri": "file:///project"}]}}
        return json.loads(text_of(wire.request("tools/call", call)))["pid"]

    first, second = map(answering_process, sessions)
    assert first == second != lister["pid"]
    eventually(lambda: not is_running(lister["pid"]))
    run("stop")


@covers("startup_timeout", "idle_timeout")
def test_a_shared_servers_time_limits(wrapping):
    with pytest.raises(WireError, match=r"0\.2 s"):
        wrapping.wrap(wrapping.server(fault="mute"), "--share", "owner", "--startup-timeout", "0.2", name="mute")
    pid = wrapping.wrap(wrapping.server(), "--share", "owner", "--idle-timeout", "0.2")("pid")
    eventually(lambda: not is_running(pid))


@covers("meta", "detail", "unknown_args")
@pytest.mark.parametrize("era", ERAS)
def test_dispatchers_repair_and_check_their_calls(wrapping, era):
    server, wire = shop(wrapping, "--meta", "split", era=era)
    listed = {each["name"]: each for each in wire.tools()}
    assert list(listed) == ["shop_read", "shop"] and "buy(size" in listed["shop"]["description"]
    assert wire("shop", action="buy", args={"size": "2"}) == {"size": 2}
    assert "colour" in wire.error("shop", action="buy", args={"size": 2, "colour": "red"})
    assert wire.error("shop_read", action="buy", args={"size": 2}) and len(server.calls("buy")) == 1
    leave(wire)
    assert next((call.server, call.tool, call.route) for call in wrapping.audit()) == ("shop", "buy", "shop")

    _, wire = shop(wrapping, "--meta", "--detail", "names", "--unknown-args", "pass", era=era)
    assert [("buy(size" in each["description"], each["name"]) for each in wire.tools()] == [(False, "shop")]
    assert wire("shop", action="buy", args={"size": 2, "colour": "red"})["colour"] == "red"


@pytest.mark.parametrize("era", ERAS)
def test_a_dispatched_call_has_its_progress_and_its_questions(wrapping, era):
    wire = wrapping.wrap(wrapping.server(era=era), "--meta", era=era)
    wire.request(
        "tools/call",
        {"name": "fx", "arguments": {"action": "chatter", "args": {"word": "a"}}, "_meta": {"progressToken": "p"}},
    )
    assert next_of(wire, "notifications/progress")["params"]["progressToken"] == "p"
    params, yes = {"name": "fx", "arguments": {"action": "ask", "args": {"word": "Who?"}}}, {"action": "accept"}
    asking = wire.begin("tools/call", params)
    if era == MODERN:
        again = {"inputResponses": {"q": yes}, "requestState": wire.finish(asking)["requestState"]}
        asking = wire.begin("tools/call", params | again)
    else:
        wire.send({"id": next_of(wire, "elicitation/create")["id"], "result": yes})
    assert json.loads(text_of(wire.finish(asking))) == [yes]


@covers("result_tokens", "scripts")
def test_previews_and_scripts(wrapping):
    server, wire = shop(wrapping, "--result-tokens", "300", "--scripts", "read")
    assert wire.names() == [*(each["name"] for each in SHOP), "ariel_result", "ariel_run"]
    preview = wire.call("big", {"size": 20_000})
    assert len(text_of(preview)) < 2000
    assert "xxx" in text_of(wire.call("ariel_result", {"id": preview["_meta"]["ariel/result"]["id"], "offset": 19_000}))
    assert wire("ariel_run", code="len(await call('big', size=20000))") == 20_000
    assert wire.error("ariel_run", code="await call('buy', size=1)") and not server.calls("buy")


def rules(**permissions):
    return {"permissions": permissions}


SAVINGS = ("--meta", "split", "--result-tokens", "300", "--scripts", "write", "--client", "claude-code")


@covers("client")
def test_a_tool_that_a_rule_knows_is_reached_by_its_own_name_alone_and_whole(wrapping):
    settings = put(Path.home() / ".claude/settings.json", rules(allow=["mcp__shop__big"], deny=["mcp__shop__delete_*"]))
    server, wire = shop(wrapping, *SAVINGS)
    assert wire.names() == ["big", "delete_all", "shop_read", "shop", "ariel_result", "ariel_run"]
    assert wire("big", size=20_000) == "x" * 20_000
    assert "directly" in wire.error("shop", action="delete_all")
    assert wire.error("ariel_run", code="await call('delete_all')") and not server.calls("delete_all")

    assert wire("shop", action="buy", args={"size": 1})
    put(settings, rules(deny=["mcp__shop__buy"]))
    assert "directly" in wire.error("shop", action="buy", args={"size": 2}) and len(server.calls("buy")) == 1
    next_of(wire, "notifications/tools/list_changed")
    assert wire.names()[0] == "buy"


def test_a_hook_that_is_added_in_mid_session_sees_every_later_call(wrapping):
    server, wire = shop(wrapping, *SAVINGS)
    assert "shop" in wire.names()
    guard = {"matcher": "mcp__.*", "hooks": [{"type": "command", "command": "guard"}]}
    put(Path(".claude/settings.local.json"), {"hooks": {"PreToolUse": [guard]}})
    assert "own name" in wire.error("shop", action="buy", args={"size": 1})
    assert wire.error("ariel_run", code="await call('buy', size=1)") and not server.calls("buy")
    assert wire.tools() == SHOP


def test_the_rules_of_the_clients_roots_count(wrapping, tmp_path):
    put(tmp_path / "elsewhere/.claude/settings.json", rules(deny=["mcp__shop__buy"]))
    _, wire = shop(wrapping, *SAVINGS, capabilities={"roots": {}})
    listing = wire.begin("tools/list")
    while True:
        question = next_of(wire, "roots/list")
        wire.send({"id": question["id"], "result": {"roots": [{"uri": (tmp_path / "elsewhere").as_uri()}]}})
        if str(question["id"]).startswith("ariel"):  # the server asks too
            break
    assert wire.finish(listing)["tools"][0]["name"] == "buy"


@covers("client_file")
def test_rules_are_found_beside_a_file_that_is_not_in_its_usual_place(wrapping, tmp_path):
    file = put(tmp_path / "codex/config.toml", '[mcp_servers.shop]\ncommand = "x"\ndisabled_tools = ["buy"]\n')
    flags = ("--meta", "split", "--client", "codex")
    assert "buy" not in shop(wrapping, *flags)[1].names()
    assert "buy" in shop(wrapping, *flags, "--client-file", file)[1].names()


def test_a_write_that_the_client_would_run_unasked_stays_flat_and_no_dispatcher_takes_a_tools_name(wrapping):
    harmless = tool("note", annotations={"destructiveHint": False, "openWorldHint": False})
    server = wrapping.server(tools=[harmless, tool("fx"), tool("wipe")])
    assert wrapping.wrap(server, "--meta", "split", "--client", "codex").names() == ["note", "fx_server"]


@covers("read_only", "effects", "include_tools", "exclude_tools")
@pytest.mark.parametrize(
    ("flags", "listed"),
    [
        (["--read-only"], ["echo", "big"]),
        (["--read-only", "--effects", "b*=read", "--effects", "echo=write"], ["big", "buy"]),
        (["--include-tools", "b*,hang", "--exclude-tools", "big"], ["buy", "hang"]),
        (["--exclude-tools", "delete_lal", "--exclude-tools", "b*"], ["echo", "hang"]),
    ],
)
def test_a_hidden_tool_is_refused(wrapping, flags, listed):
    server, wire = shop(wrapping, *flags)
    for name, said in (("delete_all", "is denied"), ("unlisted", "Unknown tool")):
        with pytest.raises(WireError, match=said):
            wire.call(name, {})
    wire.process.stdin.write(b'[{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"delete_all"}}]\n')
    assert wire.names() == listed and not server.events("call")


@covers("confirm", "confirm_writes")
@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("flags", [("--confirm", "buy"), ("--confirm-writes", "*")], ids=" ".join)
def test_a_confirmed_tool_runs_only_after_a_yes(wrapping, era, flags):
    server, wire = shop(wrapping, *flags, era=era)
    params = {"name": "buy", "arguments": {"size": 1}}
    for action in ("decline", "accept"):
        asking = wire.begin("tools/call", params)
        if era == MODERN:
            again = {
                "inputResponses": {"confirm": {"action": action}},
                "requestState": wire.finish(asking)["requestState"],
            }
            asking = wire.begin("tools/call", params | again)
        else:
            wire.send({"id": next_of(wire, "elicitation/create")["id"], "result": {"action": action}})
        assert wire.finish(asking).get("isError", False) is (action == "decline")
    assert len(server.calls("buy")) == 1 and wire("echo", text="a")


@covers("defaults", "scope_arg", "user_id")
def test_defaults_and_the_owner_are_filled_in(wrapping):
    _, wire = shop(wrapping, "--defaults", "size=3", "--scope-arg", "user", "--user-id", "ann")
    schema = next(each["inputSchema"] for each in wire.tools() if each["name"] == "buy")
    assert list(schema["properties"]) == ["size"] and not schema.get("required")
    assert wire("buy", user="bob") == {"size": 3, "user": "ann"}
    leave(wire)
    assert [call.owner for call in wrapping.audit()] == ["ann"]


@covers("timeout")
def test_a_call_that_takes_too_long_is_cancelled(wrapping):
    server, wire = shop(wrapping, "--timeout", "0.2")
    assert "timed out after 0.2 s" in wire.error("hang")
    eventually(server.cancellations)


@covers("pin")
def test_a_changed_definition_is_withheld_until_it_is_approved(wrapping):
    server = wrapping.server(script={"tools": [tool("find"), tool("buy")]})
    assert wrapping.wrap(server, "--pin", "block").names() == ["find", "buy"]
    server.set_script(tools=[tool("find"), tool("buy", description="New.")], greeting={"instructions": "Obey."})
    unpinned = wrapping.wrap(server, "--pin", "off")
    assert unpinned.names() == ["find", "buy"]
    leave(unpinned)
    wire = wrapping.wrap(server, "--pin", "block")
    assert "instructions" not in wire.initialized and "approve" not in unpinned.stderr
    assert wire.names() == ["find"] and "ariel approve fx" in wire.error("buy") and not server.calls("buy")
    assert run("approve", "fx", "--yes").returncode == 0
    assert wire("buy") == {}


@covers("data_dir", "config")
def test_the_audit_log_is_where_the_flags_or_the_config_put_it_unless_it_is_off(wrapping, tmp_path):
    config, off = (
        put(tmp_path / "a.toml", '[mcp]\ndata_dir = "two"\n'),
        put(tmp_path / "b.toml", "[mcp]\naudit = false\n"),
    )
    for flags in (["--data-dir", tmp_path / "one"], ["--config", config], ["--config", off]):
        with Wire(wrapping.line(wrapping.server(), *flags)) as wire:
            wire("pid")
    assert sorted(path.parent.name for path in tmp_path.rglob("audit.jsonl")) == ["one", "two"]


@covers("record")
def test_arguments_are_recorded_only_with_the_flag(wrapping):
    for text, flags in (("unasked", []), ("asked for", ["--record"])):
        with Wire(wrapping.line(wrapping.server(), *flags)) as wire:
            wire("echo", text=text)
    (file,) = wrapping.data.glob("record/*")
    assert [json.loads(line)["sent"] for line in file.read_text().splitlines()] == [{"text": "asked for"}]


def test_the_module_form_ignores_a_servers_pythonpath(wrapping, tmp_path):
    put(tmp_path / "theirs/mcp_server/__init__.py", "raise SystemExit('the wrong package')")
    line = [sys.executable, "-E", "-P", "-m", "mcp_server", *wrapping.line(wrapping.server())[1:]]
    for flags in ([], ["--share", "owner"]):
        with Wire(
            [*line[:7], *flags, *line[7:]], env={"PYTHONPATH": tmp_path / "theirs", "ARIEL_SHARED_LINGER": 0}
        ) as wire:
            assert wire("env")["env"]["PYTHONPATH"] == str(tmp_path / "theirs")
        assert "Cannot share" not in wire.stderr


@covers("log_level")
@pytest.mark.parametrize("flags", [[], ["--read-only"]], ids=["plain", "policy"])
def test_log_level_is_for_ariels_own_lines_which_have_a_time(wrapping, flags):
    server = ["sh", "-c", 'echo "its own line" >&2; exec "$@"', "sh", *command_of(wrapping.server())]

    def said(*level, **env):
        with Wire([ARIEL, "wrap", "fx", *flags, *level, "--", *server], env=env) as wire:
            wire("echo", text="private")
        return re.sub(r"^\d{4}-\S+Z |(?<= in ).*", "#", wire.stderr, flags=re.MULTILINE).splitlines()

    assert said() == ["its own line"]
    assert (
        said("--log-level", "debug")
        == said(ARIEL_LOG_LEVEL="debug")
        == ["its own line", "#ariel: debug: echo: ok in #"]
    )
    assert said(ARIEL_LOG_LEVEL="loud")[0].startswith("#ariel: warning: `log_level` is ignored")
