"""Instances for each owner and session, roots, apps and links, over real transports."""

import json

import pytest

from tests.support.harness import text_of
from tests.support.upstreams import Front, is_running, tool
from tests.support.web import Served, eventually
from tests.support.wire import ERAS, LEGACY, MODERN

APPS = {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}}
ROOTS = {"roots": {"listChanged": True}}


def test_keys_and_sessions_never_see_each_others_state_and_give_no_roots(fixtures):
    tools = [tool("keep"), tool("client")]
    servers = {
        "own": fixtures.server(tools=tools, label="${owner}").entry | {"share": "owner"},
        "tab": fixtures.server(tools=tools).entry | {"share": "session"},
        "new": fixtures.server(tools=tools, era=MODERN).entry | {"roots": True},
    }
    with Served(fixtures.folder, toml=fixtures.toml(servers), memory=0) as team:

        def join(owner, era=LEGACY):
            client = team.client(team.key(owner), era, capabilities=ROOTS)
            fixtures.push(client)
            return Front(client, meta=False)

        ada, ada_again, bob = join("ada"), join("ada", MODERN), join("../bob")
        kept = ada("own.keep", day="adas-secret")
        assert "--label=ada" in kept["argv"] and ada_again("own.keep") == kept
        assert bob("own.keep")["days"] == ["today"] and "--label=%2E.%2Fbob" in bob("own.keep")["argv"]
        eventually(lambda: "adas-secret" in json.dumps(ada.wire.request("resources/list")))
        assert "adas-secret" not in json.dumps([bob.wire.request("resources/list"), bob.tools()])
        assert "About adas-secret" in json.dumps(ada.tools())
        read = bob.wire.request("resources/read", {"uri": "ariel://own/note://adas-secret"})
        assert read["contents"][0]["text"].endswith(f" of {bob('own.keep')['pid']}")

        tab, other_tab = ada("tab.keep", day="page"), join("ada")("tab.keep")
        assert other_tab["days"] == ["today"] and ada("tab.keep") == tab
        for front in (ada, ada_again):
            assert front("own.client")["roots"] is front("new.client")["roots"] is None
        team.fetch("/mcp", method="DELETE", headers=ada.wire.headers)
        eventually(lambda: not is_running(tab["pid"]))
        assert is_running(other_tab["pid"]) and is_running(kept["pid"])


def call_giving_roots(front, name, roots):
    """Answers every question for the roots, in either era's way."""
    wire, request = front.wire, front.begin(name)
    while True:
        message = wire.receive()
        if message.get("method") == "roots/list":
            wire.send({"id": message["id"], "result": {"roots": roots}})
        elif "method" not in message and message["id"] == request:
            if "inputRequests" not in (result := message["result"]):
                return json.loads(text_of(result))
            state = {key: result[key] for key in result.keys() & {"requestState"}}
            request = front.begin(
                name, inputResponses={key: {"roots": roots} for key in result["inputRequests"]}, **state
            )


@pytest.mark.parametrize("era", ERAS)
def test_roots_their_changes_and_apps_reach_servers_of_both_eras(fixtures, tmp_path, era):
    def entry(**options):
        return fixtures.server(tools=[tool("client")], **options).entry

    servers = {
        "old": entry(),
        "new": entry(era=MODERN),
        "bound": entry(label=tmp_path),
        "forced": entry(label=tmp_path) | {"roots": True},
        "denied": entry(era=MODERN) | {"roots": False},
    }
    front = fixtures.front(servers, era, capabilities=ROOTS | {"extensions": APPS})
    first, second = [{"uri": "file:///first", "name": "first"}], [{"uri": "file:///second"}]
    seen = {name: call_giving_roots(front, f"{name}.client", first) for name in servers}
    assert [it["roots"] for it in seen.values()] == [first, first, None, first, None]
    assert all(it["extensions"] == APPS for it in seen.values())
    if era == LEGACY:
        front.wire.send({"method": "notifications/roots/list_changed"})
    eventually(lambda: call_giving_roots(front, "old.client", second) == seen["old"] | {"roots": second})


def test_a_link_is_read_from_the_server_that_gave_it(fixtures):
    front = fixtures.front({"one": fixtures.server(), "two": fixtures.server()})
    for server, uri in (("two", "note://unlisted"), ("one", "other://x"), ("two", "note://today")):
        front.call(f"{server}.give", {"result": {"content": [{"type": "resource_link", "uri": uri, "name": "n"}]}})
        read = front.wire.request("resources/read", {"uri": uri})
        assert read["contents"] == [{"uri": uri, "text": f"{uri} of {front(f'{server}.pid')}"}]
