"""`ariel wrap --record`, and the replay of its calls in the relay that runs."""

import json

import pytest

from tests.support.fixture_server import ECHO, META, READS
from tests.support.stored_secrets import store_in
from tests.support.upstreams import tool
from tests.support.web import eventually
from tests.support.wire import ARIEL, LEGACY, MODERN, Wire, WireError, run
from tests.support.wrapping import leave

TOOLS = [ECHO, tool("pid", annotations=READS), tool("buy"), tool("fail"), tool("hang", annotations=READS)]
SHARED = ["--share", "owner"]


def lines(wrapping, count):
    eventually(lambda: len(wrapping.audit()) >= count)
    return wrapping.audit()


def recorded(wrapping):
    return [json.loads(line) for path in wrapping.data.glob("record/*") for line in path.read_text().splitlines()]


@pytest.mark.parametrize(
    ("flags", "era"), [([], LEGACY), ([], MODERN), (["--meta"], LEGACY), (SHARED, LEGACY), (SHARED, MODERN)], ids=str
)
def test_a_call_is_recorded_and_replayed_unseen_by_the_client(wrapping, flags, era):
    server = wrapping.server(tools=TOOLS, era=era)
    wire = wrapping.wrap(server, "--record", *flags, era=era, env={"SHOP_TOKEN": "plain words here"})
    wire.tools()
    if "--meta" in flags:
        wire("fx", action="buy", args={"item": "tea"})
    else:
        wire("buy", item="tea")
    wire("echo", text="plain words here")
    wire.call("think", {"text": "zebra"})
    bought, _, unknown = lines(wrapping, 3)
    assert (bought.server, bought.wrapped, bought.actor) == ("fx", True, "default")
    assert (bought.client, bought.project, unknown.record) == ("wire", "project", None)
    assert [entry["sent"] for entry in recorded(wrapping)] == [{"item": "tea"}, {"text": "[masked]"}]
    assert "plain words" not in str(recorded(wrapping))

    report = wrapping.report("log", "replay", bought.id, "--yes")
    made = report["replay"]["call"]
    assert report["same"] and [call["arguments"] for call in server.calls("buy")] == [{"item": "tea"}] * 2
    assert (made["replay_of"], made["client"]) == (bought.id, "ariel log") and made["actor"].startswith("operator")
    assert wire("pid") and not [message for message in wire.inbox if "id" in message]


def test_a_secret_within_a_variable_is_masked_when_it_comes_alone(wrapping):
    variables = {"X_A": "Authorization=Bearer zq81LmPw0Xr7", "X_C": '{"Authorization":"Basic dXNlcjpTRUtwYXNz"}'}
    wire = wrapping.wrap(wrapping.server(tools=TOOLS), "--record", env=variables | {"REGION": "eu-central-1"})
    wire("echo", text="zq81LmPw0Xr7 and dXNlcjpTRUtwYXNz in eu-central-1")
    lines(wrapping, 1)
    assert [entry["sent"] for entry in recorded(wrapping)] == [{"text": "[masked] and [masked] in eu-central-1"}]


def test_a_replay_asks_before_a_write_ends_in_time_and_needs_the_relay(wrapping):
    server = wrapping.server(tools=TOOLS)
    wire = wrapping.wrap(server, env={"ARIEL_RECORD": 1})
    wire.tools()
    wire("buy")
    with pytest.raises(WireError):
        wire.call("fail", {})
    hanging = wire.begin("tools/call", {"name": "hang", "arguments": {}})
    wire.send({"method": "notifications/cancelled", "params": {"requestId": hanging}})
    bought, failed, hung = sorted(lines(wrapping, 3), key=lambda call: call.tool)
    errors = [entry["error"]["code"] for entry in recorded(wrapping) if "error" in entry]
    assert (failed.cause, errors) == ("server_error", [-32050])
    assert "add --yes" in run("log", "replay", bought.id).stderr
    assert "allows only reads" in run("log", "replay", bought.id, "--yes", env={"ARIEL_READ_ONLY": 1}).stderr
    assert "cancelled after 0.1 s" in run("log", "replay", hung.id, env={"ARIEL_CALL_TIMEOUT": 0.1}).stderr
    eventually(lambda: len(server.cancellations()) == 2)
    leave(wire)
    other = wrapping.server(tools=TOOLS)
    wrapping.wrap(other, "--record").tools()  # another command line under the same name
    assert "it must be running" in run("log", "replay", bought.id, "--yes").stderr
    assert (len(server.calls("buy")), other.calls("buy")) == (1, [])


@pytest.mark.parametrize(
    ("flags", "env", "named"),
    [
        (["--defaults", "repo=A"], {"TARGET": "prod"}, "the variable TARGET"),
        (["--defaults", "repo=B"], {"TARGET": "staging"}, "the default repo"),
    ],
)
def test_a_write_is_replayed_only_in_a_relay_with_the_same_launch(wrapping, flags, env, named):
    server = wrapping.server(tools=TOOLS)

    def session(number):
        variables = {"TARGET": "staging", "CLAUDE_CODE_SESSION_ID": number, "SSH_AUTH_SOCK": f"/agent.{number}"}
        wire = wrapping.wrap(server, "--record", "--defaults", "repo=A", env=variables)
        wire.tools()
        return wire

    with session(1) as first:
        first("buy")
        first("echo", text="a")
    write, read = wrapping.audit()
    other = wrapping.wrap(server, "--record", *flags, env=env)
    other.tools()
    assert f"differ: {named}. So `buy` could write" in run("log", "replay", write.id, "--yes").stderr
    assert wrapping.report("log", "replay", read.id)["launch_changes"] == [named] and len(server.calls("buy")) == 1
    session(2)
    other("pid")  # the one that was last used is not the one that fits
    assert wrapping.report("log", "replay", write.id, "--yes")["launch_changes"] == []


def test_a_write_is_not_replayed_after_a_restart_with_another_secret(wrapping):
    store_in().set({"db": "staging-address"})
    server = wrapping.server(tools=TOOLS)
    wire = wrapping.wrap(server, "--record", "--secret", "DB=db")
    wire.tools()
    wire("buy")
    store_in().set({"db": "production-address"})
    assert run("restart", "fx").returncode == 0
    wire("buy")
    before, after = lines(wrapping, 2)
    assert "differ: the variable DB" in run("log", "replay", before.id, "--yes").stderr
    assert wrapping.report("log", "replay", after.id, "--yes")["launch_changes"] == []


def test_a_shared_servers_results_have_its_own_name(wrapping):
    server = wrapping.server(tools=TOOLS, script={"greeting": {"serverInfo": {"name": "shop", "version": "3"}}})
    wire = wrapping.wrap(server, *SHARED, era=MODERN)
    for result in (wire.request("tools/list", {}), wire.call("pid", {})):
        assert result["_meta"][META + "serverInfo"] == {"name": "shop", "version": "3"}


@pytest.mark.parametrize(
    ("flags", "transport"),
    [([], "stdio"), (["--timeout", "60"], "stdio"), (SHARED, "stdio"), ([*SHARED, "--meta"], "stdio"), ([], "http")],
    ids=str,
)
def test_a_servers_crash_is_a_failure(wrapping, flags, transport):
    wire = wrapping.wrap(wrapping.server(transport, tools=[tool("die")]), *flags)
    wire.tools()
    wire.begin("tools/call", {"name": "die", "arguments": {}})
    assert [(call.tool, call.outcome, call.cause) for call in lines(wrapping, 1)] == [("die", "error", "unavailable")]


@pytest.mark.parametrize("flags", [[], ["--timeout", "60"]], ids=str)
def test_a_call_that_its_client_leaves_is_cancelled(wrapping, flags):
    server = wrapping.server(tools=TOOLS)
    wire = wrapping.wrap(server, *flags)
    wire.tools()
    wire.begin("tools/call", {"name": "hang", "arguments": {}})
    eventually(lambda: server.calls("hang"))
    wire.process.terminate()
    assert [(call.outcome, call.cause) for call in lines(wrapping, 1)] == [("cancelled", None)]


def test_without_a_list_a_name_is_logged_only_once_it_is_known_to_be_a_tools(wrapping):
    server = wrapping.server(tools=TOOLS)
    for _ in range(2):
        with wrapping.wrap(server) as wire:
            with pytest.raises(WireError):
                wire.call("fail", {})
            wire("pid")
            wire.tools()
    assert [call.tool for call in wrapping.audit()] == ["(unknown)", "pid", "fail", "pid"]


def test_one_tool_with_a_name_like_ariels_stops_no_record(wrapping):
    with wrapping.wrap(wrapping.server(tools=[ECHO, tool("pc_wake_up"), tool("deep_dream")]), "--record") as wire:
        wire("deep_dream", text="with no list, it may be a memory")
        wire.tools()
        wire("pc_wake_up", text="a")
        wire("echo", text="b")
    assert [entry["sent"] for entry in recorded(wrapping)] == [{"text": "a"}, {"text": "b"}]


def test_a_shared_ariel_is_never_recorded(wrapping):
    inner = [ARIEL, "serve", "--data-dir", "inner"]
    with Wire([ARIEL, "wrap", "memory", "--record", *SHARED, "--", *inner], era=MODERN) as wire:
        wire("project", action="init", name="zebra")
    assert recorded(wrapping) == [] and [call.withheld for call in wrapping.audit()] == ["memory"]


@pytest.mark.parametrize("era", [LEGACY, MODERN])
def test_a_wrapped_ariel_is_never_recorded(wrapping, era):
    with Wire([ARIEL, "wrap", "memory", "--record", "--", ARIEL, "serve", "--record"], era=era) as wire:
        wire("think", text="The zebra is called Ed")
        assert "Ed" in str(wire("dream", query="zebra"))
    assert recorded(wrapping) == [] and [call.withheld for call in wrapping.audit()] == ["memory"] * 4


def test_a_full_disk_fails_no_call(wrapping):
    server = wrapping.server(tools=TOOLS)
    server.journal.symlink_to("/dev/null")
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 8; exec "$@"', "sh"]
    with Wire([*limited, *wrapping.line(server, "--record")]) as wire:
        assert wire("echo", text="a " * 20_000) == {"text": "a " * 20_000}
        assert lines(wrapping, 1)[0].withheld == "lost"
        assert wire("echo", text="b") == {"text": "b"}
    assert wire.stderr.count("is losing calls") == 1


def test_each_front_of_a_background_process_has_its_own_setting_and_project(fronts, tmp_path):
    fronts.configure({"fx": fronts.server()})
    for name, flags in (("atlas", ["--record"]), ("site", [])):
        (tmp_path / name).mkdir()
        with fronts.spawn(*flags, cwd=tmp_path / name) as front:
            front("fx_echo", text=name)

    def both():
        calls = json.loads(fronts.command("log", "--json").stdout)["calls"]
        return len(calls) == 2 and {(call["project"], call["client"], call["recorded"]) for call in calls}

    assert eventually(both) == {("atlas", "wire", True), ("site", "wire", False)}
