"""Which documents are served, and what is said of the others."""

import json

import pytest

from mcp_server.openapi.client import MOST_BYTES
from mcp_server.openapi.document import DocumentError
from tests.support.http_api import HttpApi

YAML = """\
openapi: 3.0
info: {title: Café, version: 1.0}
x-shared: &shared
  in: query
paths:
  /lamps:
    get:
      operationId: lamps/list
      summary: List the café's lamps
      description: All of them.
      tags: [lamps, 2024]
      parameters:
        - <<: *shared
          name: on
          schema: {type: string, enum: [yes, no, 12:30, 2024-01-31, 007], nullable: false, maxLength: 10}
      responses:
        200: {}
"""
BOMB = "openapi: 3.1.0\na0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
GET = {"/a": {"get": {}}}


def with_schema(schema):
    return {"/a": {"post": {"requestBody": {"content": {"application/json": {"schema": schema}}}}}}


def refusal(load, *source, **fields):
    with pytest.raises(DocumentError) as raised:
        load(*source, **fields)
    return str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_yaml_as_people_write_and_save_it(load, encoding):
    lamps = load(YAML.replace("\n", "\r\n").encode(encoding))
    [tool] = lamps.tools()
    assert (tool["name"], tool["description"]) == ("lamps_list", "List the café's lamps.\n\nAll of them.")
    assert tool["_meta"]["fastmcp"]["tags"] == ["2024", "lamps"]
    values = ["yes", "no", "12:30", "2024-01-31", "007"]
    assert tool["inputSchema"]["properties"] == {"on": {"type": "string", "enum": values, "maxLength": 10}}
    assert lamps.warnings == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no `openapi` field"),
        ("[1]", "no `openapi` field"),
        ('{"openapi": "3.1.0",\n"paths": {', "not valid JSON: .* \\(line 2"),
        ("openapi: 3.1.0\npaths:\n\t/a: 1", r"not valid YAML: found the character '\\t' .* \(line 3"),
        ('// notes\n{\n"openapi": "3.1.0"}', "not valid JSON: .* \\(line 1"),
        ("openapi: 3.1.0\npaths: !include paths.yaml", "not valid YAML: .*!include.* \\(line 2"),
        ("openapi: 3.1.0\npaths: {{x}}", "a key is not text \\(line 2"),
        ("<!doctype html>", "is a web page"),
        ("swagger: '2.0'", "Swagger 2.*Convert it"),
        ("openapi: 4.0.0", "must be 3.0 to 3.2"),
        ("openapi: 3.1.0\npaths: {}", "no operation"),
        ("openapi: 3.1.0\npaths: {/a: 1}", "no object for the path /a"),
        ("openapi: 3.1.0\npaths: {/a: {$ref: '#/paths/~1a'}}", "/a that leads to no path item"),
        ("openapi: 3.1.0\npaths: {/a: {get: {parameters: [{name: x}]}}}", "/a > get > parameters > 0: `in` is missing"),
        ("openapi: 3.1.0\nx: &x [*x]", "levels deep"),
        pytest.param("[" * 100_000, "levels deep", id="deep JSON"),
        pytest.param("openapi: 3.1.0\na: " + "[" * 200 + "]" * 200, "levels deep", id="deep YAML"),
        pytest.param(BOMB, "more than 2,000,000 values", id="aliases"),
    ],
)
def test_a_broken_document_is_told_apart(load, text, said):
    with pytest.raises(DocumentError, match=said):
        load(text.encode())


def test_a_flaw_in_a_schema_is_located(load):
    paths = with_schema({"properties": {"name": {"type": "string", "required": True}}})
    assert "schema > properties > name > required: Input should be a valid list" in refusal(load, paths)


def test_a_document_that_is_missing_or_too_large(load, api, tmp_path):
    assert "No such file" in refusal(load, str(tmp_path / "none"))
    assert "character in its path" in refusal(load, "a\0b")
    api.answer("/none", status=404)
    assert "HTTP 404" in refusal(load, f"{api.url}/none")
    large = bytes(MOST_BYTES + 1)
    api.answer("/large", large)
    for source in (large, f"{api.url}/large"):
        assert "larger than 32 MiB" in refusal(load, source)


@pytest.mark.parametrize("target", ["{url}/pet.json", "pet.json#/Pet", "file://{folder}/pet.json"])
def test_a_reference_to_another_file_is_refused_unread(load, api, tmp_path, target):
    (tmp_path / "pet.json").write_text('{"Pet": {}}')
    target = target.format(url=api.url, folder=tmp_path)
    for schema in ({"$ref": target}, {"properties": {"example": {"$ref": target}}}, {"$dynamicRef": target}):
        said = refusal(load, with_schema(schema))
        assert f"to {target[:120]} at paths > /a > post" in said and "Bundle it" in said
    assert api.received == []


def test_an_example_or_a_property_may_be_called_ref(load):
    schema = {"properties": {"$ref": {"type": "string"}}, "example": {"$ref": "Users/1"}}
    assert list(load(with_schema(schema)).tools()[0]["inputSchema"]["properties"]) == ["$ref"]


def test_only_the_origin_of_the_api_gets_its_headers_for_the_document(load, api):
    with HttpApi() as other:
        for server in (api, other):
            server.answer("/openapi", {"openapi": "3.1.0", "paths": GET})
            assert load(f"{server.url}/openapi?v=2", headers={"X-Key": "own"}).names() == ["get_a"]
        api.answer("/openapi", status=302, headers={"Location": f"{other.url}/openapi?sig=1"})
        assert f"redirects to {other.url}/openapi. " in refusal(load, f"{api.url}/openapi", headers={"X-Key": "own"})
    assert (api.received[0].target, api.received[0].headers["X-Key"]) == ("/openapi?v=2", "own")
    assert [(sent.target, sent.headers["X-Key"]) for sent in other.received] == [("/openapi?v=2", None)]


def test_operations_that_want_one_name_are_all_served_whatever_their_order(load):
    paths = {path: {"get": {"operationId": "find"}} for path in ("/a", "/b")}
    paths |= {"/c_d": {"get": {}}, "/c/d": {"get": {}}, "/e": {"get": {"operationId": "find_get_a"}}}
    for ordered in (paths, dict(reversed(paths.items()))):
        loaded = load(ordered)
        assert {name: operation.route.path for name, operation in loaded.operations.items()} == {
            "find_get_a": "/e",
            "find_get_a_2": "/a",
            "find_get_b": "/b",
            "get_c_d_2": "/c/d",
            "get_c_d_3": "/c_d",
        }
        assert "GET /b is 'find_get_b'" in loaded.warnings[0]


def test_a_path_may_be_a_reference(load):
    paths = {"/a": {"$ref": "#/components/pathItems/a"}, "/b": {"$ref": "#/paths/~1a"}}
    assert load(paths, components={"pathItems": {"a": {"get": {}}}}).names() == ["get_a", "get_b"]


@pytest.mark.parametrize(
    ("item", "said"),
    [
        ({"GET": {}}, "left out: `GET` of /b"),
        ({"get": None}, "left out: `get` of /b"),
        ({"trace": {}, "query": {}}, "left out: `trace` of /b, `query` of /b"),
        ({"get": {"servers": [{"url": "/v2"}]}}, "go to its `url`: GET /b"),
        ({"get": {"parameters": [{"$ref": "#/components/parameters/gone"}]}}, "#/components/parameters/gone"),
        ({"put": {"requestBody": {"content": {"image/png": {}}}}}, "none is sent: PUT /b"),
    ],
)
def test_what_is_not_served_is_named(load, item, said):
    loaded = load(GET | {"/b": item})
    [warning] = loaded.warnings
    assert said in warning and "get_a" in loaded.names()


def test_a_path_that_is_given_twice_is_named(load):
    as_json = json.dumps({"openapi": "3.1.0", "paths": GET | {"/b": {"put": {}}}}).replace("/b", "/a")
    for text in (as_json, "openapi: 3.1.0\npaths:\n  /a: {get: {}}\n  /a: {put: {}}"):
        assert load(text.encode()).warnings[0].endswith("only the last of each counts: /a")


def test_a_tag_that_is_an_object_is_refused_since_no_removal_would_find_it(load):
    with pytest.raises(DocumentError, match="not valid at paths > /a > get > tags > 0"):
        load({"/a": {"get": {"tags": [{"name": "admin"}]}}})
