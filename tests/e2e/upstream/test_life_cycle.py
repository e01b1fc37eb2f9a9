"""Starting and stopping, through the installed command."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.harness import text_of
from tests.support.upstreams import ROUTES, is_running
from tests.support.web import eventually
from tests.support.wire import ARIEL, ERAS, LEGACY, MODERN, serve

SDK_SERVER = Path(__file__).parents[2] / "support" / "conformance_server.py"
PROMISED_SECONDS = 5


@pytest.mark.parametrize(("route", "ending"), list(zip(ROUTES, ["EOF", "SIGTERM", "SIGTERM", "EOF"], strict=True)))
def test_no_process_survives_the_gateway(fixtures, route, ending):
    servers = {"stubborn": fixtures.server(fault="stubborn"), "parent": fixtures.server()}
    front = fixtures.front(servers, **ROUTES[route])
    family = front("stubborn.spawn") + front("parent.spawn")
    assert all(map(is_running, family))
    front.begin("stubborn.hang")
    eventually(lambda: servers["stubborn"].calls("hang"))
    process = front.wire.process
    process.stdin.close() if ending == "EOF" else process.send_signal(signal.SIGTERM)
    assert process.wait(PROMISED_SECONDS * 3) == 0  # with room for a busy machine
    eventually(lambda: not any(map(is_running, family)), seconds=PROMISED_SECONDS)


def test_what_a_crashed_server_leaves_behind_is_ended(fixtures):
    front = fixtures.front({"parent": fixtures.server().entry | {"timeout": 2}})
    family = front("parent.spawn")
    front.error("parent.hang")  # by now the gateway has seen the child that left the group
    front.error("parent.die")
    eventually(lambda: not any(map(is_running, family)))


def test_a_server_that_is_still_starting_is_ended_too(fixtures):
    mute = fixtures.server(fault="mute")
    front = fixtures.front({"mute": mute})
    [start] = eventually(lambda: mute.events("start"))
    front.wire.process.terminate()
    assert front.wire.process.wait(PROMISED_SECONDS * 3) == 0
    assert not is_running(start["pid"])


def test_a_warm_cache_lists_everything_and_starts_only_what_is_called(fixtures):
    servers = {"one": fixtures.server(), "two": fixtures.server(era=MODERN)}
    lists = []
    for _ in ("cold", "warm"):
        with serve(*fixtures.flags(servers)) as ariel:
            ariel.tools()
            lists.append([ariel.request(f"{kind}/list") for kind in ("tools", "prompts", "resources")])
            assert [len(server.events("start")) for server in servers.values()] == [1, 1]
            if len(lists) == 2:
                assert ariel("two_echo", text="hi") == {"text": "hi"}
    assert lists[0] == lists[1] and lists[0][0]["tools"] and lists[0][1]["prompts"]
    assert [len(server.events("start")) for server in servers.values()] == [1, 2]

    script = (
        "import sys; from mcp_server.assembly import build_gateway; from mcp_server.config import load_config;"
        "gateway = build_gateway(load_config(dict(config=sys.argv[1], data_dir=sys.argv[2])));"
        "assert 'one_echo' in str(gateway.listing(gateway.surface(gateway.local_caller)));"
        "print(sorted({'mcp', 'fastmcp', 'httpx2', 'jsonschema_rs', 'json5'} & sys.modules.keys()))"
    )
    command = [sys.executable, "-c", script, fixtures.folder / "ariel.toml", fixtures.folder / "data"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize("route", ["flat-handshake", "dispatched-stateless"])
def test_a_late_server_is_announced_and_a_call_waits_for_it(fixtures, route):
    gate = fixtures.folder / "gate"
    front = fixtures.front({"prompt": fixtures.server(), "late": fixtures.server(gate=gate)}, **ROUTES[route])
    front.listen(toolsListChanged=True)
    assert front("prompt.echo", text="no wait") == {"text": "no wait"}
    assert "late_echo" not in front.names()
    assert ("late" in front.names()) == front.meta
    front.wire.inbox.clear()
    waiting = front.begin("late.echo", {"text": "at last"})
    gate.touch()
    assert "at last" in text_of(front.wire.finish(waiting))
    front.wait_for("notifications/tools/list_changed")
    assert "late_echo" in front.members("late")


def test_a_gateway_does_not_start_itself(fixtures):
    path, wrapper = fixtures.folder / "ariel.toml", fixtures.folder / "wrapper"
    wrapper.write_text(
        f'#!/bin/sh\nexec "{ARIEL}" serve --config "{path}" --data-dir "{fixtures.folder}" --no-memory\n'
    )
    wrapper.chmod(0o700)
    other = fixtures.server()
    again = {"command": ARIEL, "args": ["serve", "--config", str(path)]}
    front = fixtures.front({"again": again, "wrapped": {"command": str(wrapper)}, "other": other}, meta=True)
    eventually(lambda: front.names() == ["other"])  # the wrapped gateway has started, and serves nothing
    assert "Server 'again' is skipped" in front.wire.stderr
    assert len(other.events("start")) == 1


@pytest.mark.parametrize("era", ERAS)
def test_questions_cross_the_eras_with_a_server_built_on_the_sdk(fixtures, era):
    entry = {"command": sys.executable, "args": [str(SDK_SERVER)]}
    front = fixtures.front({"sdk": entry | ({} if era == LEGACY else {"protocol": "handshake"})}, era=era)
    answer = {"action": "accept", "content": {"name": "Ada"}}
    if era == LEGACY:
        call = front.begin("sdk.test_input_required_result_elicitation")
        front.wire.send({"id": front.wait_for("elicitation/create")["id"], "result": answer})
        result = front.wire.finish(call)
    else:
        asked = front.call("sdk.test_elicitation", {"message": "Who?"})
        more = {"inputResponses": dict.fromkeys(asked["inputRequests"], answer), "requestState": asked["requestState"]}
        result = front.call("sdk.test_elicitation", {"message": "Who?"}, **more)
    assert json.dumps(answer) in text_of(result)
