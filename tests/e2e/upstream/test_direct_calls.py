"""A call that follows another on stdio takes a shortcut past the SDK. No client can tell."""

import json

import pytest

from tests.support.harness import text_of
from tests.support.web import eventually
from tests.support.wire import WireError


def test_the_shortcut_answers_as_the_sdk_does(fixtures):
    front = fixtures.front({"fx": (server := fixtures.server())})
    wire = front.wire

    def outcome(params, *, shortcut):
        front("fx.pid") if shortcut else wire.request("ping")
        wire.inbox.clear()
        try:
            return wire.request("tools/call", params), [it for it in wire.inbox if "list_changed" not in it["method"]]
        except WireError as error:
            return error.code, error.message, error.data

    odd = {"content": [], "structuredContent": {"é": 1e300}, "_meta": {"a": None}, "more": 1}
    for params in (
        {"name": "fx_give", "arguments": {"result": odd}},
        {"name": "fx_chatter", "arguments": {"word": "hi"}, "_meta": {"progressToken": "p"}},
        {"name": "fx_echo"},
        {"name": "fx_noise", "arguments": None},
        {"name": "fx_fail"},
        {"name": "nothing"},
        {"name": 5},
        {"name": "fx_pid", "arguments": []},
        {"name": "fx_pid", "_meta": {"progressToken": []}},
    ):
        assert outcome(params, shortcut=True) == outcome(params, shortcut=False), params

    front("fx.pid")
    asking, cancelled, abandoned = front.begin("fx.ask", {"word": "?"}), front.begin("fx.hang"), front.begin("fx.hang")
    wire.send({"id": front.wait_for("elicitation/create")["id"], "result": {"action": "decline"}})
    assert json.loads(text_of(wire.finish(asking))) == [{"action": "decline"}]
    eventually(lambda: len(server.calls("hang")) == 2)
    wire.send({"method": "notifications/cancelled", "params": {"requestId": cancelled}})
    assert len(eventually(server.cancellations)) == 1
    wire.process.terminate()
    with pytest.raises(WireError, match="Connection closed"):
        wire.finish(abandoned)
    assert all(message.get("id") != cancelled for message in wire.inbox)
