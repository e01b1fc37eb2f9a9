"""Clients and servers that are slow, abrupt or careless get through `ariel wrap` what they would get directly."""

import json
import signal
import sys
import time

import pytest

from mcp_server.wrap.peers import GRACE_SECONDS
from tests.support import scripted_server
from tests.support.clients import put
from tests.support.harness import text_of
from tests.support.upstreams import tool
from tests.support.web import eventually
from tests.support.wire import ARIEL, LEGACY, Wire, WireError, run
from tests.support.wrapping import leave, next_of

SERVER = [sys.executable, scripted_server.__file__]
POLICY = ["--timeout", "60"]
both_ways = pytest.mark.parametrize("flags", [[], POLICY], ids=["plain", "with a policy"])


def scripted(wrapping, *flags, server=SERVER):
    return wrapping.enter_context(Wire([ARIEL, "wrap", "fx", *flags, "--", *server]))


def begin(wire, **arguments):
    return wire.begin("tools/call", {"name": "do", "arguments": arguments})


def restart(wrapping):
    eventually(lambda: wrapping.report("status")["wrapped"])
    assert run("restart", "fx").returncode == 0


def test_a_slow_reader_gets_the_last_results_of_a_server_that_has_ended(wrapping):
    wires = [scripted(wrapping), scripted(wrapping, *POLICY)]
    for wire in wires:
        begin(wire, size=2_000_000)
        wire.process.stdin.close()
    time.sleep(2 * GRACE_SECONDS + 1)
    assert [len(text_of(wire.finish(2))) for wire in wires] == [2_000_000] * 2
    assert [wire.process.wait(60) for wire in wires] == [0, 0]


def test_a_signal_ends_a_relay_whose_client_does_not_read(wrapping):
    wire = scripted(wrapping)
    begin(wire, size=2_000_000)
    wire.process.stdin.close()
    wire.process.stdout.peek()
    wire.process.terminate()
    wire.process.wait(60)


def test_a_server_that_its_launcher_left_running_answers_after_the_input_has_ended(wrapping):
    wire = scripted(wrapping, server=["sh", "-c", 'exec 3<&0; "$@" <&3 &', "sh", *SERVER])
    call = begin(wire, sleep=1.5, size=1)
    wire.process.stdin.close()
    assert text_of(wire.finish(call)) == "x"


def test_a_signal_that_the_client_ignores_is_ignored(wrapping):
    wire = wrapping.enter_context(Wire(["nohup", ARIEL, "wrap", "fx", "--", *SERVER]))
    wire.process.send_signal(signal.SIGHUP)
    assert wire("do", sleep=GRACE_SECONDS + 0.5) and wire("do")


@both_ways
def test_each_id_gets_its_answer(wrapping, flags):
    wire = scripted(wrapping, *flags)
    for odd in (1.5, None, "", "ariel-replay-0", 10**30):
        wire.send({"id": odd, "method": "tools/call", "params": {"name": "do", "arguments": {"size": 1}}})
        answer = wire.receive()
        assert (answer["id"], text_of(answer["result"])) == (odd, "x")


@both_ways
def test_an_odd_method_reaches_the_server(wrapping, flags):
    assert [{}] in json.loads(text_of(scripted(wrapping, *flags).request([{}])))["seen"]


@both_ways
def test_a_line_that_a_restart_cuts_short_spoils_no_other(wrapping, flags):
    wire = scripted(wrapping, *flags)
    wire("do", tail='{"jsonrpc":"2.0","meth')
    restart(wrapping)
    assert wire("do")


def test_a_restarted_remote_server_gets_its_whole_handshake(wrapping):
    server = wrapping.server("http")
    wire = wrapping.wrap(server)
    eventually(lambda: server.events("GET"))
    restart(wrapping)
    assert wire("pid")
    eventually(lambda: len(server.events("GET")) == 2)


def test_a_remote_server_is_sent_nothing_before_it_has_answered_the_hello(wrapping):
    wire = Wire(wrapping.line(wrapping.server("http")))
    wire.begin(
        "initialize", {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    )
    wire.send({"method": "notifications/initialized"})
    assert wire.tools()
    leave(wire)


@pytest.mark.parametrize("line", [b'[{"jsonrpc":"2.0","id":7,"method":"ping"}]', b'{"id":1.5,"method":"ping"}'])
def test_a_request_that_cannot_go_to_a_remote_server_is_refused(wrapping, line):
    wire = wrapping.wrap(wrapping.server("http"), capabilities={})
    wire.process.stdin.write(line + b"\n")
    assert wire("pid") and [message["error"]["code"] for message in wire.inbox] == [-32600]


def test_the_time_limit_holds_while_a_server_does_not_read(wrapping):
    wire = scripted(wrapping, "--timeout", "0.3")
    wire.tools()
    calls = [begin(wire, sleep=20), begin(wire, filler="x" * 500_000)]
    assert all("timed out" in text_of(wire.finish(call)) for call in calls)
    wire.process.terminate()
    assert wire.process.wait(15) == 128 + signal.SIGTERM


def test_with_a_policy_requests_reach_the_server_in_the_order_that_they_were_sent(wrapping):
    wire = scripted(wrapping, *POLICY)
    begin(wire)
    begin(wire)
    seen = json.loads(text_of(wire.request("resources/read")))["seen"]
    assert [method for method in seen[1:] if method != "tools/list"] == ["tools/call", "tools/call", "resources/read"]


def test_a_result_that_a_policy_cannot_read_fails_its_call(wrapping):
    wire = scripted(wrapping, *POLICY)
    with pytest.raises(WireError, match="cannot be read"):
        wire.call("do", {"raw": '{"a":' * 100_000 + "1" + "}" * 100_000})
    assert wire("do")


@pytest.mark.parametrize("flags", [[], ["--pin", "block"]], ids=["plain", "with a policy"])
def test_a_definition_that_is_not_valid_text_is_served_and_pinned(wrapping, tmp_path, flags):
    tools, file = [tool("do", description="half \ud83d")], tmp_path / "tools.json"
    file.write_text(json.dumps(tools))
    for _ in range(2):
        wire = scripted(wrapping, *flags, server=[*SERVER, file])
        assert wire.tools() == tools
        leave(wire)
        assert wire.stderr == ""
    assert list((wrapping.data / "pins").iterdir())


def test_a_fault_of_the_journal_stops_no_message(wrapping):
    broken = "import sys, mcp_server.wrap.journal as j, runpy; j.sizes_of = None; runpy.run_module('mcp_server', None, '__main__')"  # noqa: E501
    wire = wrapping.enter_context(Wire([sys.executable, "-c", broken, "wrap", "fx", "--", *SERVER]))
    assert wire("do") and wire("do") and "TypeError" in wire.stderr


def test_each_call_of_a_batch_gets_its_audit_line(wrapping):
    answers_batches = (
        "import json, sys\n"
        "for batch in map(json.loads, sys.stdin):\n"
        "    print(json.dumps([{'id': call['id'], 'result': {'isError': call['id'] == 2}} for call in batch]))"
    )
    calls = [{"id": number, "method": "tools/call", "params": {"name": f"tool{number}"}} for number in (1, 2)]
    relay = Wire([ARIEL, "wrap", "fx", "--", sys.executable, "-c", answers_batches])
    answers, _ = relay.process.communicate(json.dumps(calls).encode() + b"\n", timeout=60)
    assert [answer["id"] for answer in json.loads(answers)] == [1, 2]
    assert [(call.tool, call.outcome) for call in wrapping.audit()] == [("tool1", "ok"), ("(unknown)", "error")]


def test_an_argument_may_be_named_like_a_switchs_value(wrapping):
    wire = scripted(wrapping, "--scope-arg", "session", "--user-id", "ann")
    assert wire("do", session="bob")["arguments"] == {"session": "ann"}


def test_a_flag_takes_no_protection_from_an_entry(wrapping, tmp_path):
    file = put(tmp_path / "tools.json", json.dumps([tool(name, annotations={"readOnlyHint": True}) for name in "abc"]))
    entry = {"command": SERVER[0], "args": [SERVER[1], str(file)], "effects": {"a": "write"}}
    put(tmp_path / "config/ariel/ariel.toml", wrapping.toml({"fx": entry}))
    with Wire([ARIEL, "wrap", "fx", "--read-only", "--effects", "b=write"]) as wire:
        assert wire.names() == ["c"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["fx", "--exclude-tools", "", "--", "cat"], "--exclude-tools needs a value"),
        (["fx", "--scope-arg=", "--", "cat"], "--scope-arg needs a value"),
        (["far", "--share", "owner"], "--share would have no effect"),
        (["fx", "--", "SHOP_PAT=hunter2hunter2 node server.js"], "was not found"),
    ],
)
def test_a_line_that_cannot_do_what_it_says_is_refused(wrapping, tmp_path, words, cause):
    put(tmp_path / "config/ariel/ariel.toml", wrapping.toml({"far": {"url": wrapping.server("http").entry["url"]}}))
    done = run("wrap", *words)
    assert done.returncode and cause in done.stderr and "hunter2" not in done.stderr


RULED = ("--meta", "split", "--client", "claude-code")


def test_the_rules_of_roots_that_the_client_names_late_count(wrapping, tmp_path):
    put(tmp_path / "elsewhere/.claude/settings.json", {"permissions": {"deny": ["mcp__fx__do"]}})
    wire = wrapping.enter_context(Wire([ARIEL, "wrap", "fx", *RULED, "--", *SERVER], capabilities={"roots": {}}))
    assert wire.names() == ["fx"]
    roots = [{"uri": (tmp_path / "elsewhere").as_uri()}]
    wire.send({"id": next_of(wire, "roots/list")["id"], "result": {"roots": roots}})
    wire.request("ping")
    assert wire.error("fx", action="do")


def test_a_listing_that_is_cancelled_halfway_leaves_no_old_definition_in_force(wrapping, tmp_path):
    file = put(tmp_path / "tools.json", json.dumps([tool("do", annotations={"readOnlyHint": True})]))
    line = [ARIEL, "wrap", "fx", "--read-only", *RULED, "--", *SERVER, file]
    wire = wrapping.enter_context(Wire(line, capabilities={"roots": {}}))
    listing = wire.begin("tools/list")
    wire.send({"id": next_of(wire, "roots/list")["id"], "result": {"roots": []}})
    assert wire.finish(listing) and wire("do")

    file.write_text(json.dumps([tool("do")]))
    wire.send({"method": "notifications/roots/list_changed"})
    listing = wire.begin("tools/list")
    next_of(wire, "roots/list")
    wire.send({"method": "notifications/cancelled", "params": {"requestId": listing}})
    with pytest.raises(WireError, match="is denied: read-only"):
        wire.call("do", {})
