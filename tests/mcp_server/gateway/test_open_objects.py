import json

import pytest
from jsonschema import Draft202012Validator

from mcp_server.gateway.listing.open_objects import OBJECT_OR_TEXT
from tests.support.replay_server import replay_config

ADVICE = r'send it as a string of JSON: "args":"{\"NAME\":\"VALUE\"}".'
ROUTES = [("write", {"action": "remember"}), ("memory_call", {"tool": "memory_remember"})]


@pytest.fixture
def ariel(start):
    return start(profile="agent", meta="1")


def objects_without_properties(schema):
    if schema.get("type") == "object" and not schema.get("properties"):
        yield schema
    for inner in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from objects_without_properties(inner)


@pytest.mark.parametrize("meta", ["0", "1", "split"])
def test_no_tool_of_ariels_own_has_a_parameter_that_only_an_open_object_fills(start, meta):
    tools = start(profile="all", meta=meta, scripts="read", result_tokens=1000).tools()
    assert [tool["name"] for tool in tools if any(objects_without_properties(tool["inputSchema"]))] == []
    assert all(Draft202012Validator(OBJECT_OR_TEXT).is_valid(value) for value in ({"a": 1}, '{"a":1}', None))


def test_a_servers_open_object_is_listed_as_the_server_wrote_it(start, tmp_path):
    schema = {"type": "object", "properties": {"filter": {"type": "object"}}}
    catalog, config = tmp_path / "catalog.json", tmp_path / "servers.json"
    catalog.write_text(json.dumps({"shop": [{"name": "find", "inputSchema": schema}]}))
    config.write_text(json.dumps(replay_config(catalog)))
    [tool] = start(config=config, memory=False, listing_wait=60).tools()
    assert tool["inputSchema"] == schema


@pytest.mark.parametrize(("tool", "selector"), ROUTES)
@pytest.mark.parametrize(
    "args",
    [{"key": "poem", "value": "a\nb"}, '{"key":"poem","value":"a\\nb"}', '{"key":"poem","value":"a\nb"}'],
    ids=["object", "text", "text with a bare line break"],
)
def test_args_is_an_object_or_its_text(ariel, tool, selector, args):
    ariel(tool, **selector, args=args)
    assert json.dumps("a\nb") in json.dumps(ariel("memory_recall", query="poem"))


@pytest.mark.parametrize("nothing", [None, "", "null", "{}", {}])
def test_each_way_to_send_no_args(ariel, nothing):
    assert ariel("wiki", action="list", args=nothing) == ariel("wiki", action="list")


def test_a_built_in_tools_open_object_takes_text(ariel):
    ariel("memory_hook", event="session_ended", payload='{"summary":"We chose zebras"}')
    assert "We chose zebras" in json.dumps(ariel("wake_up"))


@pytest.mark.parametrize(("tool", "selector"), [*ROUTES, ("write", {"action": "describe"})])
def test_only_an_empty_object_is_advised_to_become_text(ariel, tool, selector):
    assert ariel.error(tool, **selector, args={}).endswith(ADVICE)
    assert ADVICE not in ariel.error(tool, **selector, args={"key": "k"})
    assert ADVICE not in ariel.error(tool, **selector, args="{}")


def test_a_flat_call_is_not_advised_about_args(ariel):
    assert ADVICE not in ariel.error("think", args={})
