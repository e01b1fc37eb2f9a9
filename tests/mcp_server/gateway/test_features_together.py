"""Where the call path's features meet: each rule holds on every route, in a script and for a held result."""

import json
from dataclasses import replace
from functools import partial

import pytest

from mcp_server.errors import RpcError
from mcp_server.gateway.client_channel import ClientChannel
from mcp_server.messages import APPS_EXTENSION
from tests.support.console import tool, with_servers
from tests.support.harness import text_of
from tests.support.results import id_of

LONG = "many words " * 400
TEXT = {"text": {"type": "string"}}
TOOLS = [
    tool("look", properties=TEXT) | {"annotations": {"readOnlyHint": True}},
    tool("edit", properties=TEXT),
    tool("wipe", properties=TEXT),
    tool("pay") | {"_meta": {"anthropic/requiresUserInteraction": True}},
    tool("chart", properties=TEXT) | {"_meta": {"ui": {"resourceUri": "ui://chart"}}},
    tool("redraw", properties=TEXT) | {"_meta": {"ui": {"visibility": ["app"]}}},
]


class Client(ClientChannel):
    def __init__(self, *answers, apps=False, stateless=False):
        self.answers, self.apps, self.stateless = list(answers), apps, stateless

    @property
    def capabilities(self):
        return {"elicitation": {}, "extensions": {APPS_EXTENSION: {}} if self.apps else {}}

    async def request(self, method, params):
        return {"action": self.answers.pop(0)}


@pytest.fixture
def bank(start, tmp_path):
    def bank(client=None, **flags):
        config = with_servers(tmp_path, {"bank": TOOLS}, entries={"bank": {"confirm": ["wipe"]}})
        defaults = {"profile": "bank", "meta": "split", "result_tokens": 300, "scripts": "write"}
        ariel = start(config=config, memory=False, **defaults | flags)
        ariel.caller = replace(ariel.caller, channel=client or Client())
        return ariel

    return bank


def calls_of(action, **args):
    """The ways in which a script can name one member."""
    return [
        f"call('bank_{action}', {args})",
        f"call('bank', action='{action}', args={args})",
        f"call('ariel_call', tool='bank_{action}', args={args})",
    ]


def outcomes(ariel, calls):
    """For each call in one script, the tool that answered or the error."""
    steps = [
        f"try:\n  out.append((await {it})['tool'])\nexcept RuntimeError as e:\n  out.append(str(e))" for it in calls
    ]
    result = ariel.call(
        "ariel_run",
        {"code": "\n".join(["out = []", *steps, "out"])},
    )
    assert not result["isError"], text_of(result)
    return json.loads(result["content"][0]["text"])


def test_a_script_is_bound_by_every_rule_on_every_route_from_a_cold_start(bank):
    client = Client(*["accept"] * 3, *["decline"] * 3)
    ariel = bank(client, result_tokens=0)
    assert outcomes(ariel, calls_of("wipe")) == ["wipe"] * 3
    for calls, cause in [
        (calls_of("wipe"), "did not get it"),
        (calls_of("pay"), "call it directly"),
        (calls_of("edit", preview=True), "`preview` is not a parameter"),
        (["call('bank_read', action='edit')"], "Call `bank`"),
    ]:
        assert all(cause in outcome for outcome in outcomes(ariel, calls)), cause
    assert not client.answers
    assert "redraw" not in outcomes(ariel, [*calls_of("redraw"), "call('redraw')"])
    ariel.caller = replace(ariel.caller, channel=Client(stateless=True))
    assert all("Make that call by itself" in outcome for outcome in outcomes(ariel, calls_of("wipe")))


async def reconfigure(gateway, **settings):
    config = replace(gateway.config, settings=gateway.config.settings.model_copy(update=settings))
    gateway.configure(config, gateway.sources)


def test_a_yes_does_not_run_a_tool_that_was_withdrawn_meanwhile(bank):
    class Slow(Client):
        async def request(self, method, params):
            await reconfigure(ariel.gateway, read_only=True)
            return {"action": "accept"}

    ariel = bank(Slow())
    assert "was withdrawn" in ariel.error("bank", action="wipe")


def test_a_new_config_turns_the_cap_on_and_off(bank):
    ariel = bank(result_tokens=0)
    for limit in (300, 0):
        ariel.portal.call(partial(reconfigure, ariel.gateway, result_tokens=limit))
        assert ("ariel_result" in ariel.names()) == ("_meta" in ariel.call("bank_look", {"text": LONG})) == bool(limit)


def test_a_reading_script_writes_by_no_route(bank):
    ariel = bank(scripts="read")
    assert outcomes(ariel, ["call('bank_read_look')", "call('ariel_call', tool='look')"]) == ["look"] * 2
    assert all("only reads" in outcome for outcome in outcomes(ariel, calls_of("edit")))


def test_an_apps_page_gets_whole_results_and_a_model_gets_previews(bank):
    def is_whole(name):
        return LONG in text_of(ariel.call(name, {"text": LONG}))

    ariel = bank(Client(apps=True))
    ariel.tools()
    assert [is_whole(name) for name in ("bank_chart", "redraw", "look", "bank_look")] == [True, True, True, False]
    ariel.caller = replace(ariel.caller, channel=Client())
    assert not any(map(is_whole, ("bank_chart", "look")))


def test_a_preview_keeps_the_warning_of_an_unknown_name_and_the_calling_tool_points_to_the_reader(bank):
    ariel = bank()
    result = ariel.call("ariel_call", {"tool": "bank_look", "args": {"text": LONG, "verbose": True}})
    assert "`verbose` is not a parameter" in result["content"][0]["text"]
    assert "call it directly" in ariel.error("ariel_call", tool="ariel_result", args={"id": id_of(result)})
    assert "Signature: ariel_smart_load(" in ariel.error("ariel_call", tool="ariel_smart_load")
    assert text_of(ariel.call("ariel_run", {"code": f"(await result('{id_of(result)}'))['tool']"})) == "look"
    with pytest.raises(RpcError, match="Unknown tool"):
        bank(result_tokens=0).call("ariel_result", {"id": id_of(result)})
