"""Whatever a signature says is true of its schema, for random schemas with the constructs that real servers use."""

import random

import pytest

from tests.support.console import tool, with_servers
from tests.support.signature_truth import problems_of

NAMES = ("id", "action", "kind", "is_open", "items", "due date", "a.b", "名称", "$top", "filter[name]", "bool")
CHOICES = ("open", "on hold", "1", "true", "string", "a/b", "...", "x|y", "=", "#1", "it's", "", 1, 2.5, True, None)
DESCRIPTIONS = (
    "",
    "In the format 'City, ST', such as 'Reno, NV'.",
    "As YYYY-MM-DDTHH:MM:SSZ",
    'For example "it\'s (a); b"',
    "The wait, in seconds. 1 = short, 2 = very long",
    "Options: `a`, `b c`",
)
SCALARS = ("string", "integer", "number", "boolean")
ANY_VALUE = {"$ref": "#/$defs/Any"}
ANY_KINDS = [{"type": "array", "items": ANY_VALUE}, {"type": "object", "additionalProperties": ANY_VALUE}]


def any_object(chance, depth, tag=None):
    fields = {name: any_field(chance, depth) for name in chance.sample(NAMES, chance.randint(1, 4))}
    required = chance.sample(sorted(fields), chance.randint(0, len(fields)))
    if tag:
        fields["tag"] = {"const": tag}
        required.append("tag")
    shape = {"type": "object", "properties": fields}
    ways = [
        shape | {"required": required},
        shape | {"required": required, "additionalProperties": False},
        shape | {"required": [*required, "undeclared"]},
        shape | {"allOf": [{"required": required}]},
        {"allOf": [shape, {"properties": {"more": {"type": "integer"}}, "required": required}]},
    ]
    return chance.choice(ways)


def any_field(chance, depth):
    plain = [
        lambda: {"type": chance.choice(SCALARS)},
        lambda: {"type": "string", "default": "css"},
        lambda: {"type": chance.sample([*SCALARS, "null", "array", "object"], 2)},
        lambda: {"enum": chance.sample(CHOICES, 3)},
        lambda: {"type": "string", "enum": ["low", 5, "high"]},
        lambda: {"enum": list(range(30))},
        lambda: {"type": "string", "format": "date"},
        lambda: {},
        lambda: ANY_VALUE,
    ]
    nested = [
        lambda: {"$ref": "#/$defs/Node"},
        lambda: {"type": "array", "items": any_field(chance, depth - 1)},
        lambda: any_object(chance, depth - 1),
        lambda: {"anyOf": [any_field(chance, depth - 1), {"type": "null"}]},
        lambda: {"anyOf": [{"not": {}}, any_field(chance, depth - 1)]},
        lambda: {"anyOf": [any_field(chance, depth - 1), any_field(chance, depth - 1)]},
        lambda: {"oneOf": [any_object(chance, depth - 1, tag) for tag in ("page", "table")]},
    ]
    return chance.choice(plain + nested * bool(depth))() | {"description": chance.choice(DESCRIPTIONS)}


def any_tool(chance, name, shared):
    schema = any_object(chance, 2)
    if chance.random() < 0.15:
        schema = {"oneOf": [any_object(chance, 1, tag) for tag in ("page", "table")]}
    elif "properties" in schema:
        schema["properties"] |= shared
    children = {"type": "array", "items": {"$ref": "#/$defs/Node"}}
    node = {"type": "object", "properties": {"value": any_field(chance, 0), "children": children}}
    definitions = {"Node": node, "Any": {"anyOf": [*({"type": kind} for kind in SCALARS), *ANY_KINDS]}}
    return tool(name) | {"inputSchema": schema | {"type": "object", "$defs": definitions}}


@pytest.mark.parametrize("seed", range(3))
def test_a_signature_is_true_and_a_valid_call_is_forwarded_unchanged(start, tmp_path, seed):
    chance = random.Random(seed)
    catalogs = {}
    for server, size in (("few", 3), ("some", 7), ("many", 30)):
        shared = {"tenant_reference": any_field(chance, 1)}
        catalogs[server] = [any_tool(chance, f"do_{number}", shared) for number in range(size)]
    ariel = start(config=with_servers(tmp_path, catalogs), memory=False, meta="1")
    checked = [problems_of(ariel, entry, chance, 4) for entry in ariel.tools()]
    assert [problem for problems, _ in checked for problem in problems] == []
    assert sum(sum(calls) for _, calls in checked) > 100


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("id;", ";id "),
        ("id;state:open/shut ", "id state:open/shut;"),
        ("open/shut", "open"),
        ("open/shut", "open/shut/ajar"),
        (":bool", ":int"),
        (" value", " value[]"),
        (" value", ""),
        ("SSZ", ""),
    ],
)
def test_the_check_finds_a_false_signature(start, tmp_path, true, false):
    fields = {
        "id": {"type": "string"},
        "state": {"enum": ["open", "shut"]},
        "blind": {"type": "boolean"},
        "value": {},
        "at": {"type": "string", "description": "As HH:MMSSZ"},
    }
    config = with_servers(tmp_path, {"shop": [tool("edit", properties=fields, required=["id"])]})
    ariel = start(config=config, memory=False, meta="1")
    (entry,) = ariel.tools()
    head, _, signature = entry["description"].partition(" edit(")
    assert true in signature
    falsified = signature.replace(true, false, 1)
    problems, _ = problems_of(ariel, entry | {"description": f"{head} edit({falsified}"}, random.Random(0), 20)
    assert problems
