import json

import pytest

from tests.support.upstreams import Fixtures
from tests.support.web import eventually
from tests.support.wire import ERAS, LEGACY, MODERN, WireError

OPEN = ("old", "new")


@pytest.fixture(scope="module", params=ERAS)
def front(request, tmp_path_factory):
    with Fixtures(tmp_path_factory.mktemp("passthrough")) as fixtures:
        servers = {"old": fixtures.server(), "new": fixtures.server("http", era=MODERN)}
        closed = {"hidden": {"restricted": True}, "scoped": {"scope_arg": "user"}}
        entries = servers | {name: fixtures.server().entry | keys for name, keys in closed.items()}
        front = fixtures.front(entries, era=request.param)
        front.servers = servers
        eventually(lambda: all(front.members(name) for name in (*OPEN, "scoped")))
        yield front


def test_only_exposed_servers_without_a_scope_argument_are_listed(front):
    def listed(method, kind, key):
        return [item[key] for item in front.wire.request(method)[kind]]

    assert listed("prompts/list", "prompts", "name") == ["old_greet", "new_greet"]
    assert listed("resources/list", "resources", "uri") == [f"ariel://{name}/note://today" for name in OPEN]
    templates = listed("resources/templates/list", "resourceTemplates", "uriTemplate")
    assert templates == [f"ariel://{name}/note://{{day}}" for name in OPEN]


@pytest.mark.parametrize("name", ["hidden", "scoped", "unknown"])
def test_those_of_other_servers_cannot_be_reached(front, name):
    with pytest.raises(WireError, match="Unknown prompt"):
        front.wire.request("prompts/get", {"name": f"{name}_greet"})
    with pytest.raises(WireError, match="Resource not found") as raised:
        front.wire.request("resources/read", {"uri": f"ariel://{name}/note://today"})
    assert raised.value.code == (-32002 if front.wire.era == LEGACY else -32602)


@pytest.mark.parametrize("name", OPEN)
def test_each_request_reaches_its_server_under_the_original_name(front, name):
    prompt = front.wire.request("prompts/get", {"name": f"{name}_greet", "arguments": {"who": "Ada"}})
    assert json.loads(prompt["messages"][0]["content"]["text"]) == {"who": "Ada"}
    uri = f"ariel://{name}/note://monday"
    contents = front.wire.request("resources/read", {"uri": uri})["contents"]
    assert contents == [{"uri": uri, "text": f"note://monday of {front(f'{name}.pid')}"}]
    asked = {"ref": {"type": "ref/prompt", "name": f"{name}_greet"}, "argument": {"name": "who", "value": "A"}}
    [value] = front.wire.request("completion/complete", asked)["completion"]["values"]
    assert json.loads(value)["name"] == "greet"


def test_a_uri_that_two_servers_have_is_not_guessed_at(front):
    with pytest.raises(WireError, match="Name its server"):
        front.wire.request("resources/read", {"uri": "note://today"})


@pytest.mark.parametrize("name", OPEN)
def test_a_subscription_brings_updates_until_it_ends(front, name):
    uri, wire = f"ariel://{name}/note://today", front.wire
    if wire.era == LEGACY:
        assert wire.request("resources/subscribe", {"uri": uri}) == {}
    else:
        wanted = {"resourceSubscriptions": [uri, "ariel://hidden/note://today"]}
        stream = wire.begin("subscriptions/listen", {"notifications": wanted})
        acknowledged = front.wait_for("notifications/subscriptions/acknowledged")
        assert acknowledged["params"]["notifications"] == {"resourceSubscriptions": [uri]}
    eventually(lambda: front(f"{name}.touch", uri="note://today"))
    assert front.wait_for("notifications/resources/updated")["params"]["uri"] == uri
    if wire.era == LEGACY:
        wire.request("resources/unsubscribe", {"uri": uri})
    else:
        wire.send({"method": "notifications/cancelled", "params": {"requestId": stream}})
    eventually(lambda: not front(f"{name}.touch", uri="note://today"))
    wire.inbox.clear()
