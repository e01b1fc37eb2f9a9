"""Slips are repaired and unknown names are never silent, as a real server sees it."""

import json
import threading

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_server.gateway.schema.reader import Shapes
from mcp_server.gateway.schema.repair import Repair
from tests.support.console import tool, with_servers
from tests.support.harness import text_of
from tests.support.upstreams import fixtures  # noqa: F401

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
FIELDS = {
    "count": INTEGER,
    "ratio": {"type": "number"},
    "dryRun": {"type": "boolean"},
    "ticket": TEXT,
    "either": {"type": ["string", "integer"]},
    "tags": {"type": "array", "items": TEXT},
    "kind": {"type": "string", "enum": ["preference", "directReports", "-created", "a_b", "a-b"]},
    "terms": {"enum": [15, 30]},
    "cleared": {"type": "string", "nullable": True},
    "unset": {"type": "string", "default": None},
    "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
    "labels": {"type": "object", "properties": {"known": TEXT}, "additionalProperties": True},
}
DEFS = {"line": {"type": "object", "properties": {"unitPrice": INTEGER, "note": TEXT}, "required": ["unitPrice"]}}
EDIT = tool("edit", properties=FIELDS) | {"inputSchema": {"type": "object", "properties": FIELDS, "$defs": DEFS}}
LOOK = EDIT | {"name": "look", "annotations": {"readOnlyHint": True}}
ROUTES = {
    "flat": lambda name, args: (f"shop_{name}", args),
    "dispatched": lambda name, args: ("shop", {"action": name, "args": args}),
    "calling tool": lambda name, args: ("ariel_call", {"tool": f"shop_{name}", "args": args}),
}


@pytest.fixture
def shop(start, tmp_path):
    def shop(**entry):
        config = with_servers(tmp_path, {"shop": [EDIT, LOOK, tool("reset")]}, entries={"shop": entry})
        return start(config=config, memory=False, profile="shop", meta="1")

    return shop


def received(result):
    assert not result.get("isError"), text_of(result)
    return json.loads(result["content"][0]["text"])["arguments"]


REPAIRS = [
    ({"count": "5", "ratio": "0.9", "dryRun": "false"}, {"count": 5, "ratio": 0.9, "dryRun": False}),
    ({"ticket": 58213, "terms": "30"}, {"ticket": "58213", "terms": 30}),
    ({"tags": "incident"}, {"tags": ["incident"]}),
    ({"tags": '["a", 7]'}, {"tags": ["a", "7"]}),
    ({"kind": "Preference"}, {"kind": "preference"}),
    ({"kind": "direct_reports"}, {"kind": "directReports"}),
    ({"count": None, "cleared": None, "unset": None}, {"cleared": None, "unset": None}),
    ({"dry_run": True}, {"dryRun": True}),
    ({"lines": [{"unit_price": "12", "note": None}]}, {"lines": [{"unitPrice": 12}]}),
    ({"either": "5", "ticket": "[1]"}, {"either": "5", "ticket": "[1]"}),
    ({"labels": {"Known": "5"}}, {"labels": {"Known": "5"}}),
]
REFUSALS = [
    {"count": "five"},
    {"count": "0.9"},
    {"count": "007"},
    {"ratio": "1e999"},
    {"dryRun": "1"},
    {"ticket": 1.10},
    {"ticket": True},
    {"tags": "a, b"},
    {"tags": "[broken"},
    {"kind": "created"},
    {"kind": "AB"},
    {"lines": [{"unitPrice": None}]},
]


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_a_slip_with_one_reading_is_repaired_and_any_other_refused(shop, route):
    ariel = shop()
    for sent, wanted in REPAIRS:
        assert json.dumps(received(ariel.call(*route("edit", sent)))) == json.dumps(wanted)
    for sent in REFUSALS:
        result = ariel.call(*route("edit", sent))
        assert result.get("isError"), sent
        assert "edit(count: integer" in text_of(result)


@pytest.mark.parametrize("route", ["dispatched", "calling tool"])
def test_an_unknown_name_stops_a_writing_tool_and_is_named_after_a_reading_one(shop, route):
    ariel, route = shop(), ROUTES[route]
    for tool_name, sent, named in [
        ("edit", {"dryrn": True}, "`dryrn` is not a parameter. Did you mean 'dryRun'?"),
        ("edit", {"dryRun": False, "dry_run": True}, "`dry_run` is not a parameter."),
        ("edit", {"lines": [{"unitPrice": 1, "discount": 5}]}, "`lines.0.discount` is not a parameter."),
        ("reset", {"preview": True}, "`preview` is not a parameter."),
    ]:
        result = ariel.call(*route(tool_name, sent))
        assert result["isError"]
        assert named in text_of(result)
        assert f"{tool_name}(" in text_of(result)
    result = ariel.call(*route("look", {"count": 1, "verbose": True}))
    assert received(result) == {"count": 1, "verbose": True}
    assert "`verbose` is not a parameter" in result["content"][-1]["text"]
    assert "look(" in result["content"][-1]["text"]


def fields(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


FLAGGED = fields(dryRun={"type": "boolean"})
MOVE, DROP = fields(kind={"const": "move"}, dryRun={"type": "boolean"}), fields(kind={"const": "drop"}, tags=TEXT)
WRAPPINGS = {
    "zod's optional": ({"anyOf": [{"not": {}}, FLAGGED]}, lambda value: value),
    "a described reference": ({"allOf": [{"$ref": "#/$defs/a%20b"}, {"description": "x"}]}, lambda value: value),
    "a reference into a list": ({"$ref": "#/$defs/options/anyOf/0"}, lambda value: value),
    "an extended object": ({"type": "object", "allOf": [FLAGGED, {"type": "object"}]}, lambda value: value),
    "an optional map": (
        {"anyOf": [{"type": "object", "additionalProperties": FLAGGED}, {"type": "null"}]},
        lambda value: {"key": value},
    ),
    "a tuple": ({"type": "array", "prefixItems": [TEXT, FLAGGED]}, lambda value: ["x", value]),
    "a tagged union": ({"oneOf": [MOVE, DROP]}, lambda value: {"kind": "move", **value}),
    "a recursive object": ({"$ref": "#/$defs/tree"}, lambda value: {"children": [{"children": [value]}]}),
}


def test_names_are_checked_and_slips_repaired_however_the_schema_spells_an_object(start, tmp_path):
    tree = fields(dryRun={"type": "boolean"}, children={"type": "array", "items": {"$ref": "#/$defs/tree"}})
    shared = {"$defs": {"a b": FLAGGED, "options": {"anyOf": [FLAGGED, TEXT]}, "tree": tree}}
    tools = [tool(f"t{n}", properties={"it": schema}, **shared) for n, (schema, _) in enumerate(WRAPPINGS.values())]
    ariel = start(config=with_servers(tmp_path, {"shop": tools}), memory=False, meta="1")
    for n, (kind, (_, wrap)) in enumerate(WRAPPINGS.items()):
        repaired = ariel("shop", action=f"t{n}", args={"it": wrap({"dry_run": "true"})})
        assert repaired["arguments"] == {"it": wrap({"dryRun": True})}, kind
        assert "preview` is not a" in ariel.error("shop", action=f"t{n}", args={"it": wrap({"preview": True})}), kind


def test_a_union_is_read_by_the_alternative_that_the_call_chose(start, tmp_path):
    by_path = fields(["path"], path=TEXT, dryRun={"type": "boolean"})
    properties = {
        "tagged": {"oneOf": [MOVE, DROP]},
        "place": {"anyOf": [by_path, fields(["url"], url=TEXT)]},
        "loose": {"anyOf": [fields(tags=FIELDS["tags"]), {"type": "object"}]},
        "labels": {"type": "object", "additionalProperties": TEXT},
    }
    config = with_servers(tmp_path, {"shop": [tool("edit", properties=properties)]})
    ariel = start(config=config, memory=False, meta="1")
    for sent in ({"tagged": {"kind": "drop", "dryRun": True}}, {"place": {"url": "u", "dryRun": True}}):
        assert "dryRun` is not a parameter" in ariel.error("shop", action="edit", args=sent)
    slips = {"tagged": {"kind": "Move", "dry_run": True}, "place": {"Path": "p"}}
    assert ariel("shop_edit", **slips)["arguments"] == {
        "tagged": {"kind": "move", "dryRun": True},
        "place": {"path": "p"},
    }
    for fitting in ({"loose": {"tags": "a, b"}}, {"loose": {"tags": "[x"}}, {"tagged": {"kind": "drop", "dry_run": 1}}):
        assert ariel("shop_edit", **fitting)["arguments"] == fitting
    assert "labels.old" in ariel.error("shop_edit", labels={"old": None})


def test_large_arguments_are_repaired_off_the_event_loop(shop, monkeypatch):
    ariel, threads, of = shop(), [], Repair.of
    monkeypatch.setattr(Repair, "of", lambda *given: threads.append(threading.current_thread()) or of(*given))
    for count in (1, 1000):
        assert ariel("shop_edit", lines=[{"unit_price": 1}] * count)["arguments"]["lines"] == [{"unitPrice": 1}] * count
    assert threads[0] is ariel.portal.call(threading.current_thread) is not threads[1]


def test_a_flat_call_or_the_entry_passes_unknown_names_on(shop):
    for ariel, route in ((shop(), "flat"), (shop(unknown_args="pass"), "dispatched")):
        result = ariel.call(*ROUTES[route]("edit", {"preview": True}))
        assert (received(result), len(result["content"])) == ({"preview": True}, 1)


def test_a_schema_that_changed_since_it_was_cached_is_read_again_before_a_refusal(shop, tmp_path):
    assert received(shop().call(*ROUTES["dispatched"]("reset", {}))) == {}
    ariel = shop()
    (tmp_path / "catalogs.json").write_text(json.dumps({"shop": [tool("reset", properties={"hard": TEXT})]}))
    assert received(ariel.call(*ROUTES["dispatched"]("reset", {"hard": "yes"}))) == {"hard": "yes"}


def test_built_in_tools_are_repaired_too_and_take_another_word_for_their_text(start):
    ariel = start(expose="agent", meta="1")
    ariel("write", action="remember", args={"Key": 7, "content": "tea at five", "importance": "0.9", "userId": "ann"})
    ariel("write", action="episode_save", args={"text": "an outage", "tags": "incident", "layer": "Agent"})
    (fact,) = ariel("insight", action="recall", args={"q": "tea", "limit": "5", "user_id": "ann"})["results"]
    assert (fact["key"], fact["value"], fact["importance"]) == ("7", "tea at five", 0.9)
    assert ariel("memory_episode_list", layer="agent")["episodes"][0]["tags"] == ["incident"]
    assert "limit: integer" in ariel.error("insight", action="recall", args={"query": "tea", "limit": "five"})


NAMES = st.sampled_from(["a", "b", "dryRun", "dry_run"])
SCALARS = st.sampled_from([None, True, False, 0, 5, 0.5, "", "5", "0.5", "true", "x", "X", "x_y", "[1]", "{}", "null"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2))
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null"])


def objects(inner):
    more = {"required": st.lists(NAMES, max_size=1), "additionalProperties": st.booleans()}
    fields = {"type": st.just("object"), "properties": st.dictionaries(NAMES, inner, min_size=1, max_size=3)}
    return st.fixed_dictionaries(fields, optional=more)


SCHEMAS = st.recursive(
    st.builds(lambda kind: {"type": kind}, TYPES | st.lists(TYPES, min_size=2, max_size=2, unique=True))
    | st.sampled_from([{}, {"enum": ["x", "xY"]}, {"enum": [5, "x"]}, {"type": "integer", "minimum": 1}]),
    lambda inner: (
        objects(inner)
        | st.builds(lambda items: {"type": "array", "items": items}, inner)
        | st.builds(
            lambda key, parts: {key: parts},
            st.sampled_from(["anyOf", "oneOf", "allOf"]),
            st.lists(inner, min_size=1, max_size=2),
        )
    ),
    max_leaves=5,
)


def test_a_call_that_fits_is_never_changed_and_what_runs_always_fits(start, tmp_path):
    schemas = []
    settings(max_examples=60)(given(objects(SCHEMAS))(lambda schema: schemas.append(schema)))()
    tools = [{"name": f"t{number}", "inputSchema": schema} for number, schema in enumerate(schemas)]
    ariel = start(config=with_servers(tmp_path, {"any": tools}), memory=False)
    outcomes = set()

    @settings(max_examples=600)
    @given(st.data())
    def check(data):
        number = data.draw(st.integers(0, len(schemas) - 1))
        schema = schemas[number]
        names = st.sampled_from(sorted(schema["properties"])) | NAMES
        sent = data.draw(st.dictionaries(names, SCALARS | VALUES, min_size=1, max_size=2))
        result, validator = ariel.call(f"any_t{number}", sent), jsonschema_rs.validator_for(schema)
        # A name that an object neither declares nor allows does not count as fitting.
        if validator.is_valid(sent) and Repair(Shapes(schema), 64, names_only=True).of(sent) == sent:
            assert json.dumps(received(result)) == json.dumps(sent)
            outcomes.add("fitted")
        elif not result.get("isError"):
            assert validator.is_valid(received(result))
            outcomes.add("repaired")
        else:
            outcomes.add("refused")

    check()
    assert outcomes == {"fitted", "repaired", "refused"}


def test_a_call_is_checked_again_when_starting_its_server_brings_another_schema(shop, tmp_path):
    shop().tools()
    by_dispatcher, flat = shop(), shop()
    renamed = tool("edit", properties={"dry_run": {"type": "boolean"}})
    (tmp_path / "catalogs.json").write_text(json.dumps({"shop": [renamed]}))
    assert received(flat.call("shop_edit", {"dry_run": True})) == {"dry_run": True}
    assert "`count` is not a parameter" in by_dispatcher.error("shop", action="edit", args={"count": 1})


def repaired(value, **field):
    return Repair(Shapes({"properties": {"it": TEXT | field}}), max_depth=8).of({"it": value})["it"]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Plain text, not a JSON object", {"a": 1}),
        ("Path to a config in JSON format", {"a": 1}),
        ("A JSON object is not accepted", {"a": 1}),
        ("The config in JSON format", '{"a":1}'),
        ("A name, or a JSON object", '{"a":1}'),
        ("(Optional) JSON of the fields that are not set", '{"a":1}'),
    ],
)
def test_an_object_becomes_text_only_where_the_value_itself_is_json(description, expected):
    assert repaired({"a": 1}, description=description) == expected


@pytest.mark.parametrize("kind", ["duration", "date", "date-time", "time"])
def test_a_number_for_a_time_is_not_turned_into_digits(kind):
    assert repaired(5, format=kind) == 5


@pytest.mark.parametrize("only_reads", [False, True])
def test_a_tool_that_writes_says_that_a_null_cleared_nothing(start, fixtures, only_reads):  # noqa: F811
    schema = {"type": "object", "properties": {"id": {"type": "integer"}, "assignee": {"type": "string"}}}
    tool = {"name": "update", "inputSchema": schema, "annotations": {"readOnlyHint": only_reads}}
    gateway = start(toml=fixtures.toml({"fx": fixtures.server(tools=[tool]).entry}), memory=False)
    told = [str(gateway.call("fx_update", {"id": 7, **more})) for more in ({"assignee": None}, {})]
    assert ["not cleared, since null is not allowed: `assignee`" in text for text in told] == [not only_reads, False]
