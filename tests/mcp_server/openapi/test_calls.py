"""What a call sends to the API, and what comes back."""

import gzip
import json

import pytest

from mcp_server.openapi.client import MOST_BYTES
from tests.support.harness import text_of
from tests.support.http_api import HttpApi

KEY = {"X-Api-Key": "key-of-the-entry"}


def parameter(name, location, schema=None):
    return {"name": name, "in": location, "required": location == "path", "schema": schema or {}}


BODY = {"content": {"application/json": {"schema": {"type": "object", "properties": {"name": {"type": "string"}}}}}}
PET = {"content": {"application/json": {"schema": {"type": "object", "required": ["name"]}}}}
PETS = {
    "/pets/{id}": {
        "parameters": [parameter("id", "path")],
        "get": {"operationId": "get", "responses": {"200": {"description": "A pet", **PET}}},
        "head": {"operationId": "head"},
        "delete": {"operationId": "delete"},
        "post": {
            "operationId": "post",
            "parameters": [parameter("tag", "query"), parameter("X-Trace", "header")],
            "requestBody": BODY,
        },
    }
}


def test_arguments_reach_the_path_query_headers_and_body(load, api):
    pets = load(PETS, url=f"{api.url}/v1/", headers=KEY)
    assert pets("post", id=7, tag=["a b", "c&d"], name="Zoë", **{"X-Trace": "t1"}) == {"ok": True}
    [sent] = api.received
    assert (sent.method, sent.target) == ("POST", "/v1/pets/7?tag=a+b&tag=c%26d")
    assert (sent.headers["X-Trace"], sent.headers["X-Api-Key"]) == ("t1", KEY["X-Api-Key"])
    assert json.loads(sent.body) == {"name": "Zoë"}


def test_an_argument_is_sent_or_refused_and_never_dropped(load, api):
    pets = load(PETS)
    assert "no place for 'dry_run', so nothing was sent. It takes id." in pets.error("delete", id=1, dry_run=True)
    assert "'age'" in pets.error("post", id=1, name="Rex", age=3)
    assert api.received == []
    for extra in (True, {}, {"type": "integer"}):
        schema = {"type": "object", "properties": {"name": {}}, "additionalProperties": extra}
        load({"/pets": {"post": {"requestBody": {"content": {"application/json": {"schema": schema}}}}}})(
            "post_pets", age=3
        )
    assert [json.loads(sent.body) for sent in api.received] == [{"age": 3}] * 3


def test_the_method_gives_the_hints(load):
    assert {tool["name"]: tool["annotations"] for tool in load(PETS).tools()} == {
        "get": {"readOnlyHint": True},
        "head": {"readOnlyHint": True},
        "post": {"destructiveHint": False},
        "delete": {"destructiveHint": True},
    }


@pytest.mark.parametrize("slashes", [False, True])
@pytest.mark.parametrize("value", ["../admin", "..", ".", "%2e%2e", "%252e%252e", "..\\x", "", [], [""], {}, None])
def test_a_path_argument_that_would_leave_its_segment_is_refused(load, api, value, slashes):
    assert "id" in load(PETS, path_slashes=slashes).error("delete", id=value)
    assert api.received == []


@pytest.mark.parametrize(("value", "segment"), [("a?b", "a%3Fb"), ("a#b", "a%23b"), ("a;b c", "a%3Bb%20c"), (0, "0")])
def test_any_other_stays_one_segment(load, api, value, segment):
    load(PETS)("get", id=value)
    assert api.received[0].target == f"/pets/{segment}"


def test_a_slash_needs_path_slashes_and_is_then_encoded(load, api):
    for value in ("a/b", "a%2Fb"):
        assert "`path_slashes = true`" in load(PETS).error("get", id=value)
    load(PETS, path_slashes=True)("get", id="a/b")
    assert [sent.target for sent in api.received] == ["/pets/a%2Fb"]


def test_no_argument_replaces_what_the_entry_sets(load, api):
    fixed = {"x-api-key": "header", "X_API_KEY": "header", "Host": "header", "Authorization": "header"}
    fixed |= {"token": "query", "session": "cookie"}
    parameters = [parameter(*pair) | {"required": True} for pair in fixed.items()]
    parameters += [parameter("theme", "cookie"), parameter("filter", "query", {"type": "object"})]
    url = api.url.replace("//", "//ann:pw@") + "?token=own"
    me = load({"/me": {"get": {"parameters": parameters}}}, url=url, headers=KEY | {"Cookie": "session=own"})
    schema = me.tools()[0]["inputSchema"]
    assert list(schema["properties"]) == ["theme", "filter"] and "required" not in schema
    for name in fixed:
        assert "set by the gateway" in me.error("get_me", **{name: "other"})
    assert "token" in me.error("get_me", filter={"token": "other"})
    me("get_me", theme="dark; session=other")
    [sent] = api.received
    assert sent.target == "/me?token=own"
    assert sent.headers["Cookie"] == "session=own; theme=dark%3B%20session=other"
    assert (sent.headers["X-Api-Key"], sent.headers["Authorization"]) == (KEY["X-Api-Key"], "Basic YW5uOnB3")


def test_a_line_break_in_a_header_argument_sends_nothing(load, api):
    assert load(PETS, headers=KEY).error("post", id=1, **{"X-Trace": "a\r\nX-Api-Key: other"})
    assert api.received == []


def test_a_cookie_that_the_api_sets_is_not_kept(load, api):
    api.answer("/pets/1", {}, headers={"Set-Cookie": "user=ann; Path=/"})
    pets = load(PETS)
    pets("get", id=1)
    pets("get", id=2)
    assert "Cookie" not in api.received[1].headers


def test_a_redirect_within_the_origin_is_followed_with_the_credentials(load, api):
    api.answer("/pets/1", status=307, headers={"Location": "/moved"})
    load(PETS, url=f"{api.url}?token=own", headers=KEY | {"Cookie": "a=b"})("post", id=1, name="Rex")
    first, second = api.received
    assert (second.method, second.target, second.body) == ("POST", "/moved?token=own", first.body)
    assert (second.headers["X-Api-Key"], second.headers["Cookie"]) == (KEY["X-Api-Key"], "a=b")


def test_a_redirect_to_another_origin_is_named_and_gets_no_request(load, api):
    with HttpApi() as other:
        api.answer("/pets/1", status=302, headers={"Location": f"{other.url}/x"})
        assert f"not followed.\nLocation: {other.url}/x" in load(PETS, headers=KEY).error("get", id=1)
    assert other.received == []


def test_a_redirect_neither_turns_a_write_into_a_read_nor_goes_on_for_ever(load, api):
    api.answer("/pets/1", status=301, headers={"Location": "/pets/1"})
    assert "HTTP 301" in load(PETS).error("post", id=1)
    assert len(api.received) == 1
    assert "HTTP 301" in load(PETS).error("get", id=1)
    assert len(api.received) == 7


@pytest.mark.parametrize("answer", [{"other": 1}, {"result": 1}, {}, [1, 2], [], "text", None, 2**70])
def test_an_answer_is_delivered_once_whatever_the_document_promised(load, api, answer):
    api.answer("/pets/1", answer)
    pets = load(PETS)
    assert pets.call("get", {"id": 1}).keys() == {"content"}
    assert pets("get", id=1) == answer
    assert not any("outputSchema" in tool for tool in pets.tools())


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (b'{ "a b": "\\" \\ud83d",\n "n": [1.10, 1e999, NaN] }', '{"a b":"\\" \\ud83d","n":[1.10,1e999,NaN]}'),
        (b'{"a": 1}\n{"a": ', '{"a": 1}\n{"a": '),
    ],
)
def test_json_loses_only_its_spacing(load, api, body, text):
    api.answer("/pets/1", body, headers={"Content-Type": "application/json"})
    assert load(PETS).call("post", {"id": 1}) == {"content": [{"type": "text", "text": text}]}


def test_an_error_page_loses_its_markup(load, api):
    api.answer("/pets/1", b"<style>p {}</style><p>Back at\n noon</p>", 503, {"Content-Type": "text/html"})
    assert load(PETS).error("get", id=1) == "HTTP 503 Service Unavailable\nBack at noon"


def test_answers_that_are_not_json(load, api):
    api.answer("/pets/1", gzip.compress(b"a,b"), headers={"Content-Type": "text/csv", "Content-Encoding": "gzip"})
    api.answer("/pets/2", b"\x89PNG", headers={"Content-Type": "image/png"})
    api.answer("/pets/3", status=201, headers={"Location": "/pets/4"})
    pets = load(PETS)
    assert text_of(pets.call("get", {"id": 1})) == "a,b"
    assert pets.call("get", {"id": 2})["content"] == [{"type": "image", "data": "iVBORw==", "mimeType": "image/png"}]
    assert pets("post", id=3) == {"status": 201, "location": "/pets/4"}
    assert pets("head", id=1) == {"status": 200}


def test_an_error_has_its_status_and_whole_body(load, api):
    body = {"errors": ["slow down"] * 200}
    api.answer("/pets/1", body, 429, {"Retry-After": "7"})
    assert load(PETS).error("get", id=1) == f"HTTP 429 Too Many Requests\nRetry-After: 7\n{json.dumps(body)}"


def test_an_answer_that_unpacks_to_too_much_is_refused(load, api):
    api.answer("/pets/1", gzip.compress(bytes(MOST_BYTES + 1), 1), headers={"Content-Encoding": "gzip"})
    assert "larger than 32 MiB" in load(PETS).error("get", id=1)


def test_an_api_that_is_down_is_named(load):
    with HttpApi() as gone:
        pets = load(PETS, url=gone.url)
    assert f"GET /pets/{{id}} failed at 127.0.0.1:{gone.server_port}" in pets.error("get", id=1)


def test_an_operation_that_would_go_to_another_address_is_left_out_and_named(load, api):
    paths = {"/../admin": {"get": {}}, "/pets/{id}": {"delete": {}}, "/jobs?do=list": {"get": {"operationId": "list"}}}
    paths["/jobs?do=stop"] = {"post": {"parameters": [parameter("job", "query")]}}
    loaded = load(paths, url=f"{api.url}/v1")
    assert list(loaded.operations) == ["list"]
    named = [warning.partition("and are left out: ")[2] for warning in loaded.warnings]
    assert named == ["GET /../admin", "DELETE /pets/{id}", "POST /jobs?do=stop"]
    loaded("list")
    assert api.received[0].target == "/v1/jobs?do=list"


@pytest.mark.parametrize(
    ("kinds", "field", "warning"),
    [
        (["application/xml"], {}, "are sent JSON"),
        (["application/xml", "application/json"], {}, None),
        (["multipart/form-data"], {"type": "array", "items": {"type": "string", "format": "binary"}}, "take a file"),
        (["multipart/form-data"], {"type": "string"}, None),
    ],
)
def test_a_body_that_is_not_sent_as_described_is_named(load, kinds, field, warning):
    content = {kind: {"schema": {"type": "object", "properties": {"a": field}}} for kind in kinds}
    warnings = load({"/pets": {"post": {"requestBody": {"content": content}}}}).warnings
    assert [warning in text for text in warnings] == [True] * bool(warning)
