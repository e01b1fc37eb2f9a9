"""No call that a server takes is impossible, and the work on any schema is bounded."""

import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_server.gateway.schema.patterns import is_portable
from mcp_server.gateway.schema.rules import rules_of
from mcp_server.gateway.schema.validation import SchemaCheck
from tests.support.console import tool, with_servers

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
SCALE = {"enum": ["css", "device"], "default": "css"}
DRAFT_4, DRAFT_7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))


def fields(required=(), **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


@pytest.fixture
def serve(start, tmp_path):
    """A server with a tool `shop_NAME` for each schema."""

    def serve(**schemas):
        tools = [tool(name, **schema) for name, schema in schemas.items()]
        ariel = start(config=with_servers(tmp_path, {"shop": tools}), memory=False, meta="1")
        ariel.tools()
        assert ariel.gateway.warnings == []
        return ariel

    return serve


def check_each(serve, cases, **top):
    """Each case is a parameter's schema, the values that reach the server as sent, and those that are refused."""
    ariel = serve(**{f"t{number}": fields(it=case[0]) | top for number, case in enumerate(cases)})
    for number, (schema, taken, refused) in enumerate(cases):
        for value in taken:
            assert ariel(f"shop_t{number}", it=value)["arguments"] == {"it": value}, schema
        for value in refused:
            assert ariel.error(f"shop_t{number}", it=value).startswith("`it"), (schema, value)


def test_a_required_argument_that_has_a_default_may_be_left_out(serve):
    ariel = serve(shot=fields(["scale"], scale=SCALE))
    assert ariel("shop_shot")["arguments"] == ariel("shop", action="shot")["arguments"] == {}
    answer, note = ariel.call("shop_shot", {"scale": None})["content"]
    assert json.loads(answer["text"])["arguments"] == {} and "Left out" in note["text"]
    assert "`scale`" in ariel.error("shop_shot", scale="huge")


def test_a_default_counts_wherever_the_schema_writes_it(serve):
    shot = fields(["scale", "name"], scale=SCALE, name=TEXT)
    shared = {"shot": shot, "scale": SCALE, "needs": {"required": ["scale", "name"]}}
    named, declared = {"name": "a"}, fields(scale=SCALE, name=TEXT)
    objects = [
        shot,
        ref("shot"),
        {"anyOf": [ref("shot"), {"type": "null"}]},
        {"allOf": [declared, {"required": ["scale", "name"]}]},
        {"allOf": [declared, ref("needs")]},
        fields(["scale", "name"], scale=ref("scale"), name=TEXT),
        {"oneOf": [shot, fields(["size"], size=INTEGER)]},
    ]
    cases = [(schema, [named], [{}]) for schema in objects]
    cases.append(({"type": "array", "items": shot}, [[named]], [[{}]]))
    cases.append(({"oneOf": [fields(["scale"], scale=SCALE), fields(["name"], name=TEXT)]}, [named], [True]))
    check_each(serve, cases, **{"$defs": shared})


def test_a_schema_that_contradicts_itself_refuses_neither_its_default_nor_every_value(serve):
    cases = [
        (TEXT | {"enum": ["txt", "md"], "default": "all"}, ["all", "md"], ["py"]),
        ({"type": "number", "default": "any"}, ["any"], ["some"]),
        (INTEGER | {"minimum": 1, "default": 0}, [0], [-1, False]),
        (TEXT | {"pattern": "^a", "default": ""}, [""], ["b"]),
        ({"type": "boolean", "enum": ["True", "False"]}, [True], ["maybe"]),
        ({"type": "array", "items": TEXT, "enum": ["a", "b"]}, [["a"]], [True]),
        (INTEGER | {"default": "10"}, [10], [True]),
        ({"type": "array", "minItems": 2, "default": []}, [[]], [[1]]),
        (fields(["a"], a=TEXT) | {"default": {}}, [{}], [{"b": 1}]),
        ({"anyOf": [{"type": "array", "items": SCALE, "default": ["all"]}, INTEGER]}, [["all"]], [["none"]]),
    ]
    check_each(serve, cases)


def test_a_default_that_is_written_as_text_is_still_repaired(serve):
    assert serve(edit=fields(n=INTEGER | {"default": "10"}))("shop_edit", n="10")["arguments"] == {"n": 10}


def test_a_slip_inside_a_default_is_still_repaired(serve):
    ariel = serve(edit=fields(n={"type": "array", "items": INTEGER, "default": ["10"]}))
    assert ariel("shop_edit", n=["10"])["arguments"] == {"n": [10]}


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_an_object_that_fits_no_alternative_is_told_what_it_lacks(keyword):
    def problem(value, *options):
        return SchemaCheck({keyword: list(options), "$defs": {"dog": dog}}, "tool").problems(value)

    cat = fields(["name"], kind={"const": "cat"}, name=TEXT)
    dog = fields(["name", "bark"], kind={"const": "dog"}, name=TEXT, bark=INTEGER)
    assert problem({}, {"required": ["id"]}, {"required": ["name"]}) == "{} lacks `id`, or `name`."
    assert problem({"kind": "dog"}, cat, ref("dog")) == '{"kind":"dog"} lacks `name` and `bark`.'
    assert problem({"kind": "dog", "name": "a"}, cat, dog).endswith("lacks `bark`.")
    assert problem({"name": 1}, cat, dog) == '{"name":1} has no form that the schema allows here.'


def test_a_pattern_refuses_only_what_every_dialect_refuses(serve):
    def text(pattern):
        return TEXT | {"pattern": pattern}

    foreign = [
        r"(?P<id>\d+)\Z",
        r"^[\w-.]+$",
        r"^a{,3}$",
        r"\Qa.b\E",
        r"^\p{Alpha}+$",
        r"^[[:alpha:]]+$",
        "/^a$/i",
        "(",
    ]
    by_name = {"type": "object", "additionalProperties": False}
    cases = [
        (text(r"^\w+$"), ["Müller", "東京", "plain"], ["two words"]),
        (text(r"^\d{2}$"), ["४२", "42\n"], ["4", "ab"]),
        (text(r"^.$"), ["👍"], ["ab"]),
        (text(r"^(a+)+$"), ["aaa"], ["a" * 200 + "!"]),
        (text(r"^(a+)+\1$"), ["a" * 200 + "!"], [True]),
        *((text(pattern) | {"maxLength": 3}, ["a.b"], ["long"]) for pattern in foreign),
        (TEXT | {"not": {"pattern": r"\W"}}, ["Müller"], [True]),
        ({"oneOf": [text(r"^\d+$"), text(r"^[^\d]+$")]}, ["Müller", "12"], ["1a"]),
        (by_name | {"patternProperties": {r"^\w+$": INTEGER}}, [{"größe": 1}], [{"a b": 1}, {"a": "x"}]),
        (by_name | {"patternProperties": {r"(?P<n>\w+)\Z": INTEGER}}, [{"a": 1}], [True]),
        ({"type": "object", "propertyNames": {"pattern": r"^\w+$"}}, [{"größe": 1}], [{"a b": 1}]),
    ]
    check_each(serve, cases)


@pytest.mark.parametrize("pattern", [r"^[A-Z][A-Z0-9_]+-\d+(?:-\d+)*$", r"^[^/\s]+\.(md|txt)$", r"\bv\d{1,3}\b"])
def test_a_usual_pattern_is_checked(pattern):
    assert is_portable(pattern)


def test_what_text_encodes_is_left_to_the_server_and_old_drafts_are_read_as_such(serve):
    seven = [
        (TEXT | {"contentEncoding": "base64"}, ["-_-_", "YQ"], [True]),
        (TEXT | {"contentMediaType": "application/json"}, ["{a: 1}", ""], [True]),
        (ref("text") | {"maxLength": 1}, ["long"], [True]),
        ({"type": "array", "items": [INTEGER], "additionalItems": False}, [[1]], [["a"], [1, 2]]),
        ({"type": "object", "dependencies": {"a": ["b"]}}, [{"a": 1, "b": 1}], [{"a": 1}]),
    ]
    check_each(serve, seven, **{"$schema": DRAFT_7, "$defs": {"text": TEXT}})


def test_draft_4_has_its_own_bounds_and_takes_a_whole_float(serve):
    check_each(serve, [(INTEGER | {"minimum": 0, "exclusiveMinimum": True}, [1, 2.0], [0])], **{"$schema": DRAFT_4})


def test_a_reference_into_a_nullable_parameter_is_still_checked(serve):
    first = {"anyOf": [INTEGER | {"minimum": 1}, {"type": "boolean"}], "default": None}
    ariel = serve(edit=fields(first=first, second={"$ref": "#/properties/first/anyOf/0"}))
    assert ariel("shop_edit", first=None, second=1)["arguments"] == {"first": None, "second": 1}
    assert "`second`" in ariel.error("shop_edit", second=0)


def test_an_object_becomes_text_where_the_schema_asks_for_json(serve):
    asks = {
        "described": TEXT | {"description": "(Optional) JSON string of fields to update"},
        "listed": {"anyOf": [TEXT, {"type": "null"}], "description": "JSON array of issues"},
        "later": TEXT | {"description": "The filter, as JSON."},
        "typed": TEXT | {"contentMediaType": "application/json"},
        "filter_json": TEXT,
    }
    others = {
        "title": TEXT,
        "url": TEXT | {"description": "URL of the JSON to fetch"},
        "path": TEXT | {"description": "JSON file to read"},
        "icon": TEXT | {"format": "json"},
    }
    either = {"type": ["string", "object"], "description": "A JSON object"}
    ariel = serve(edit=fields(**asks, **others, either=either))
    for value in ({"city": "Köln", "n": [1, None]}, [{"a": True}]):
        for name in asks:
            assert json.loads(ariel("shop_edit", **{name: value})["arguments"][name]) == value
        for name in others:
            assert f"`{name}`" in ariel.error("shop_edit", **{name: value})
    assert ariel("shop_edit", either={"a": 1})["arguments"] == {"either": {"a": 1}}


def test_an_integer_that_a_client_may_have_rounded_does_not_become_text(serve):
    ariel = serve(edit=fields(id=TEXT, ids={"type": "array", "items": TEXT}, count=INTEGER, doc_json=TEXT))
    assert ariel("shop_edit", id=2**53 - 1, count=2**60)["arguments"] == {"id": str(2**53 - 1), "count": 2**60}
    for sent, named in [
        ({"id": 2**53}, "`id`"),
        ({"id": -(2**60)}, "`id`"),
        ({"ids": [1, 2**60]}, "`ids.1`"),
        ({"doc_json": {"rows": [{"id": 2**60}]}}, "`doc_json`"),
    ]:
        refusal = ariel.error("shop_edit", **sent)
        assert refusal.startswith(named)
        assert "in quotes" in refusal
        assert "_unchecked" not in refusal


def test_any_json_value_as_a_recursive_array_is_taken_and_errors_name_the_field(serve):
    value = {"anyOf": [TEXT, {"type": "number"}, {"type": "array", "items": ref("value")}]}
    ariel = serve(put=fields(["key"], key=TEXT, value=ref("value")) | {"$defs": {"value": value}})
    assert ariel("shop_put", key="k", value=[1, ["a", []]])["arguments"]["value"] == [1, ["a", []]]
    assert ariel.error("shop_put", key="k", value=[1, [{}]]).startswith("`value.1.0`: {} is not of")
    assert '"key" is a required' in ariel.error("shop", action="put", args={"value": 1})


def doubling(keyword, last=TEXT, **more):
    """34 levels, each of which refers twice to the next."""
    levels = {str(level): {keyword: [ref(level + 1), ref(level + 1)], **more} for level in range(34)}
    return fields(it=ref(0)) | {"$defs": levels | {"34": last}}


def test_a_schema_that_doubles_at_each_level_still_gets_its_verdicts(serve):
    schemas = {keyword: doubling(keyword) for keyword in ("anyOf", "oneOf", "allOf")}
    ariel = serve(**schemas, closed=doubling("anyOf", unevaluatedProperties=False))
    for name in (*schemas, "closed"):
        assert ariel(f"shop_{name}", it="a")["arguments"] == {"it": "a"}
        assert ariel.error(f"shop_{name}", it=True).startswith("`it`")


def test_a_union_that_doubles_with_the_depth_of_the_value_is_repaired_and_checked(serve):
    nodes = [fields(child=ref("node"), **{name: INTEGER}) for name in "ab"]
    ariel = serve(edit=fields(it=ref("node")) | {"$defs": {"node": {"anyOf": nodes}}})

    def nested(value):
        for _ in range(50):
            value = {"child": value}
        return value

    assert ariel("shop_edit", it=nested({"a": "1", "b": "2"}))["arguments"] == {"it": nested({"a": 1, "b": 2})}
    assert ariel.error("shop_edit", it=nested(True)).startswith("`it`")


def test_a_call_that_cannot_be_checked_is_left_to_the_server_and_logged(serve, caplog):
    knot = {str(number): TEXT | {"allOf": [ref(other) for other in range(14)]} for number in range(14)}
    circle = {"0": ref(1), "1": ref(0)}
    ariel = serve(knot=fields(it=ref(0)) | {"$defs": knot}, circle=fields(it=ref(0), n=INTEGER) | {"$defs": circle})
    assert ariel("shop_knot", it="a")["arguments"] == {"it": "a"}
    assert "shop_knot could not be checked" in caplog.text
    assert ariel("shop_circle", it="a")["arguments"] == {"it": "a"}
    assert "`n`" in ariel.error("shop_circle", it="a", n=True)


def test_a_definition_that_is_used_in_many_ways_is_not_rewritten_without_end():
    large = fields(**{f"p{number}": TEXT for number in range(500)})
    uses = {f"u{number}": ref("large") | fields(**{f"d{number}": SCALE}) for number in range(500)}
    rules = rules_of(fields(**uses) | {"$defs": {"large": large}})
    assert json.dumps(rules).count('"string"') < 20_000


def test_only_so_many_patterns_of_one_schema_are_compiled():
    rules = rules_of(fields(**{f"p{number}": {"pattern": f"^a{number}"} for number in range(500)}))
    assert json.dumps(rules).count('"^a') == 100


NAMES = st.sampled_from("abc")
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 5, 0.5, "", "x", "5"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)
EXACT = [True, False, TEXT, INTEGER, {"type": "number"}, {"type": "null"}, {"enum": [5, "x"]}, {"minimum": 1}]
EXACT += [{"exclusiveMaximum": 5}, {"minLength": 1}, {"required": ["a"]}, {"dependentRequired": {"a": ["b"]}}]
LOOSE = [{"pattern": r"\d"}, TEXT | {"default": None}, fields(["a"], a=SCALE), ref("list"), {"unevaluatedItems": False}]


def schemas_from(leaves):
    def around(inner):
        several, named = st.lists(inner, min_size=1, max_size=2), st.dictionaries(NAMES, inner, max_size=2)
        single = ("items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else")
        parts = dict.fromkeys(single, inner) | dict.fromkeys(("anyOf", "oneOf", "allOf", "prefixItems"), several)
        parts |= {"properties": named, "dependentSchemas": named, "type": st.sampled_from(["object", "array"])}
        keys = st.lists(st.sampled_from(sorted(parts)), min_size=1, max_size=3)
        return keys.flatmap(lambda chosen: st.fixed_dictionaries({key: parts[key] for key in chosen}))

    return st.recursive(st.sampled_from(leaves), around, max_leaves=6)


@pytest.mark.parametrize("leaves", [EXACT, EXACT + LOOSE], ids=["exact", "loosened"])
def test_what_a_schema_allows_is_never_refused_and_only_loosened_rules_allow_more(leaves):
    @settings(max_examples=200)
    @given(schemas_from(leaves), st.lists(VALUES, min_size=5, max_size=5))
    def check(part, values):
        schema = {"allOf": [part], "$defs": {"list": {"type": "array", "items": ref("list")}}}
        ours, theirs = SchemaCheck(schema, "tool"), jsonschema_rs.validator_for(schema)
        for value in values:
            if theirs.is_valid(value):
                assert ours.problems(value) is None
            elif leaves is EXACT:
                assert ours.problems(value)

    check()
