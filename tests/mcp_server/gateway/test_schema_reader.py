"""Signatures, errors, the repair and `ariel call` read a schema alike."""

import pytest

from mcp_server.gateway.listing.signatures import signature_of, written
from mcp_server.gateway.schema.reader import Shapes, members, types_at
from mcp_server.gateway.schema.repair import Repair
from mcp_server.gateway.schema.usage import example, signature
from tiers import Card, Effect

LINE = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
DEFS = {"a/b~c": LINE, "Page<Line>": LINE, "either": {"anyOf": [{"type": "string"}, LINE]}}


def listed(schema):
    card = Card("edit", "", schema, "shop", ("shop",), Effect.WRITE)
    return "|".join(map(written, signature_of(card, {}).alternatives))


@pytest.mark.parametrize("reference", ["#/$defs/a~1b~0c", "#/$defs/Page%3CLine%3E", "#/$defs/either/anyOf/1"])
def test_an_escaped_or_indexed_reference_is_followed_by_every_reader(reference):
    schema = {"properties": {"line": {"$ref": reference}}, "required": ["line"], "$defs": DEFS}
    assert listed(schema) == "line{count}"
    assert signature(schema) == "line: {count: integer (required)} (required)"
    assert example(schema) == {"line": {}}
    assert types_at(schema, ("line", "count")) == {"integer"}
    assert Repair(Shapes(schema), 10).of({"line": {"count": "5"}}) == {"line": {"count": 5}}


def test_an_object_that_may_be_null_keeps_its_required_fields():
    schema = {"properties": {"line": {"anyOf": [{"type": "null"}, LINE]}}}
    assert listed(schema) == ";line{count}"


def test_a_union_requires_only_what_all_its_objects_do():
    named = {"properties": {"count": {}, "name": {}}, "required": ["count", "name"]}
    assert listed({"anyOf": [named, LINE]}) == "count name|count"
    assert signature({"anyOf": [named, LINE]}) == "count: any (required), name: any"
    assert example({"anyOf": [named, LINE]}) == {"count": "<count>", "name": "<name>"}


def test_the_tag_of_a_union_shows_every_choice():
    kinds = [{"properties": {"kind": {"const": kind}}, "required": ["kind"]} for kind in ("page", "database")]
    assert listed({"oneOf": kinds}) == "kind:page/database"


def test_a_long_or_circular_chain_of_references_allows_anything():
    chain = {str(place): {"$ref": f"#/$defs/{(place + 1) % 5000}"} for place in range(5000)}
    fields = {"far": {"$ref": "#/$defs/0"}, "own": {"$ref": "#/properties/own"}}
    schema = {"properties": fields, "$defs": chain}
    assert signature(schema) == "far: any, own: any" and listed(schema) == ";far own"


def test_a_union_that_refers_to_itself_has_as_many_alternatives_at_every_depth():
    variants = [
        {"properties": {"op": {"const": f"op{number}"}, "left": {"$ref": "#/$defs/Node"}}} for number in range(12)
    ]
    schema = {"properties": {"left": {"$ref": "#/$defs/Node"}}, "$defs": {"Node": {"anyOf": variants}}}
    shapes = Shapes(schema).top
    for _ in range(3):
        fields, _ = members(shapes)
        shapes = fields["left"]
        assert [shape.fields["op"][0].choices for shape in shapes] == [[f"op{number}"] for number in range(12)]


def doubling(levels, **beside):
    """Each level has two ways to the next."""
    below = [[{"$ref": f"#/$defs/{level + 1}", **beside} for _ in "ab"] for level in range(levels)]
    defs = {str(level): {"anyOf": ways} for level, ways in enumerate(below)} | {str(levels): {"type": "integer"}}
    return {"properties": {"deep": {"$ref": "#/$defs/0"}, "name": {"type": "string"}}, "$defs": defs}


def test_many_paths_to_one_alternative_give_it_once():
    assert signature(doubling(34)) == "deep: integer, name: string"


def test_alternatives_that_double_at_each_level_are_bounded_and_allow_no_less():
    schema = doubling(34, minimum=0)
    fields, _ = members(Shapes(schema).top)
    assert len(fields["deep"]) <= 1024
    assert any(shape.accepts(5) for shape in fields["deep"])
    assert signature(schema).endswith("name: string")
    assert listed(schema) == ";deep name"


def test_objects_that_multiply_at_each_level_have_a_short_signature():
    defs = {
        str(level): {"properties": {f"f{n}": {"$ref": f"#/$defs/{level + 1}"} for n in range(40)}} for level in range(6)
    }
    schema = {"$ref": "#/$defs/0", "$defs": defs}
    assert "f39: object" in signature(schema)
    assert len(signature(schema)) < len(str(schema))
    assert len(listed(schema)) < len(str(schema))


def test_any_json_value_and_a_list_of_itself_have_a_signature():
    value = {"$ref": "#/$defs/value"}
    kinds = [{"type": kind} for kind in ("string", "number", "boolean", "null")]
    kinds += [{"type": "array", "items": value}, {"type": "object", "additionalProperties": value}]
    nested = {"type": "array", "items": {"$ref": "#/properties/nested"}}
    schema = {"properties": {"value": value, "nested": nested}, "$defs": {"value": {"anyOf": kinds}}}
    assert signature(schema) == "value: any, nested: array[][][][]"
    assert listed(schema) == ";value nested#nested"


def test_a_required_name_counts_wherever_it_is_written_unless_it_has_a_default():
    fields = {"a": {"type": "string"}, "scale": {"type": "string", "default": "css"}}
    schema = {"properties": fields, "required": ["scale"], "allOf": [{"required": ["a", "undeclared"]}]}
    assert signature(schema) == "a: string (required), scale: string=css, undeclared: any (required)"
    assert listed(schema) == "a undeclared;scale"
