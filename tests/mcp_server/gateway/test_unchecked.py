"""`_unchecked: true` skips an upstream's schema check, and nothing else."""

import json
import sys
from dataclasses import replace
from itertools import product

import pytest

from mcp_server.errors import RpcError
from tests.support.console import REPLAY, tool, with_servers
from tests.support.harness import text_of
from tests.support.wire import ARIEL, Wire

TEXT = {"type": "string"}
FIELDS = {"icon": TEXT | {"format": "json"}, "count": {"type": "integer"}, "user_id": TEXT, "space": TEXT}
EDIT = tool("edit", properties=FIELDS, additionalProperties=False)
LOOK = EDIT | {"name": "look", "annotations": {"readOnlyHint": True}}
OWN = tool("own", properties=FIELDS | {"_unchecked": {"type": "boolean"}})
ODD = {"icon": {"emoji": "x"}, "count": "5", "Space": None}
SKIP = {"_unchecked": True}
ROUTES = {
    "flat": lambda name, args: (f"shop_{name}", args),
    "dispatched": lambda name, args: ("shop", {"action": name, "args": args}),
    "calling tool": lambda name, args: ("ariel_call", {"tool": f"shop_{name}", "args": args}),
    "script": lambda name, args: ("ariel_run", {"code": f"await call('shop_{name}', **{args!r})"}),
}


@pytest.fixture
def shop(start, tmp_path):
    def shop(entry=None, **flags):
        config = with_servers(tmp_path, {"shop": [EDIT, LOOK, OWN]}, entries={"shop": entry or {}})
        return start(config=config, **{"memory": False, "profile": "shop", "meta": "1", "scripts": "write"} | flags)

    return shop


def received(result):
    assert not result.get("isError"), text_of(result)
    return json.loads(text_of(result))["arguments"]


def refusal(result):
    assert result.get("isError"), text_of(result)
    return text_of(result)


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_the_refusal_names_it_and_the_call_then_goes_as_it_is(shop, route):
    ariel = shop()
    for sent in (ODD, ODD | {"_unchecked": False}, {"guess": 1}):
        assert "`_unchecked: true`" in refusal(ariel.call(*route("edit", sent)))
    for word in (True, "true"):
        assert received(ariel.call(*route("edit", ODD | {"_unchecked": word}))) == ODD
    assert received(ariel.call(*route("edit", {"count": "5", "_unchecked": False}))) == {"count": 5}
    assert received(ariel.call(*route("own", ODD | SKIP))) == ODD | SKIP


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_the_owner_the_defaults_and_the_limits_still_hold(shop, route):
    ariel = shop({"scope_arg": "user_id", "defaults": {"space": "main"}}, user_id="ann", max_depth=5)
    sent = {"icon": {"emoji": "x"}, "user_id": "bob"} | SKIP
    assert received(ariel.call(*route("edit", sent))) == {"icon": {"emoji": "x"}, "user_id": "ann", "space": "main"}
    assert "nest" in refusal(ariel.call(*route("edit", {"icon": [[[[[[1]]]]]]} | SKIP)))


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_another_spelling_of_the_owner_is_refused_checked_or_not(shop, route):
    ariel = shop({"scope_arg": "user_id", "unknown_args": "pass"})
    for name, spelling, skip in product(("own", "look"), ("userId", "USER_ID"), ({}, SKIP)):
        assert "which Ariel sets" in refusal(ariel.call(*route(name, {spelling: "bob"} | skip)))


def test_a_built_in_tool_still_repairs_another_spelling_of_the_owner(start):
    ariel = start(expose="agent")
    ariel("memory_remember", key="drink", value="green tea", userId="bob")
    assert "green tea" in json.dumps(ariel("memory_recall", query="tea", user_id="bob"))
    assert "green tea" not in json.dumps(ariel("memory_recall", query="tea"))


def test_exposure_effects_and_confirmation_still_hold(shop):
    ariel = shop({"exclude_tools": ["own"], "confirm": ["edit"]}, scripts="read")
    with pytest.raises(RpcError, match="is denied"):
        ariel.call("shop_own", SKIP)
    assert "only reads" in refusal(ariel.call(*ROUTES["script"]("edit", SKIP)))
    assert "confirmation" in refusal(ariel.call("shop_edit", ODD | SKIP))
    asked = []

    async def agree(question):
        asked.append(question)
        return True

    ariel.caller = replace(ariel.caller, confirm=agree)
    assert received(ariel.call("shop_edit", ODD | SKIP)) == ODD
    assert 'icon: {"emoji":"x"}' in asked[0]


def test_a_built_in_tool_does_not_take_it(start):
    ariel = start(expose="agent", meta="1")
    assert "_unchecked" in ariel.error("memory_recall", query="tea", **SKIP)
    assert "`_unchecked` is not a parameter" in ariel.error("insight", action="recall", args={"query": "tea"} | SKIP)
    assert "_unchecked" not in ariel.error("memory_recall", query="tea", limit="five")


def test_ariel_call_takes_it(cli, tmp_path):
    config = with_servers(tmp_path, {"shop": [EDIT]})
    call = ("call", "shop_edit", "--args", json.dumps(ODD), "--config", config)
    assert "`_unchecked: true`" in text_of(cli.json(*call, status=1))
    assert received(cli.json(*call, "_unchecked=true")) == ODD


def test_a_wrapped_server_with_a_policy_takes_it(tmp_path):
    catalog = tmp_path / "catalog.json"
    catalog.write_text(json.dumps({"shop": [EDIT, LOOK, OWN]}))
    flags = ("--meta", "1", "--scope-arg", "user_id", "--user-id", "ann", "--exclude-tools", "own")
    with Wire([ARIEL, "wrap", "shop", *flags, "--", sys.executable, str(REPLAY), str(catalog), "shop"]) as wire:
        assert "`_unchecked: true`" in wire.error("shop", action="edit", args=ODD)
        sent = ODD | SKIP | {"user_id": "bob"}
        assert received(wire.call("shop", {"action": "edit", "args": sent})) == ODD | {"user_id": "ann"}
        assert "which Ariel sets" in wire.error("edit", userId="bob")
        assert received(wire.call("edit", sent)) == ODD | {"user_id": "ann"}
        assert "Action 'own' of `shop` is denied" in wire.error("shop", action="own", args=SKIP)
