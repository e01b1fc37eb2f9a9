"""The faults that users of gateways report: flat and dispatched, for clients and servers of both eras.

One gateway per route fronts all the fixture servers. Each test has servers of its own.
"""

import json
import os
import signal

import pytest

from tests.support.fixture_server import ECHO, META, PLAIN
from tests.support.harness import text_of
from tests.support.upstreams import ROUTES, Fixtures, is_running
from tests.support.web import eventually
from tests.support.wire import LEGACY, MODERN, WireError

SECRET = "hunter2-of-the-fixture"
KINDS = {
    "old": {"era": LEGACY},
    "new": {"era": MODERN},
    "oldweb": {"era": LEGACY, "transport": "http"},
    "newweb": {"era": MODERN, "transport": "http"},
    "sse": {"era": "2024-11-05", "transport": "sse"},
}
ON_STDIO = ("old", "new")
PAGINGS = ("paged", "same-cursor", "new-cursors")
TREE = {"type": "object", "properties": {"name": {"type": "string"}, "kids": {"type": "array", "items": {"$ref": "#"}}}}
SOUND_SCHEMAS = {
    "recursive": TREE,
    "referring": {"type": "object", "properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}},
    "draft4": {
        "$schema": "http://json-schema.org/draft-04/schema#",
        "type": "object",
        "properties": {"n": {"type": "number", "minimum": 0, "exclusiveMinimum": True}},
    },
}
BROKEN_SCHEMAS = {
    "typo": {"type": "object", "properties": {"a": {"type": "strng"}, "n": {"type": "integer"}}, "required": "a"},
    "dangling": {"type": "object", "properties": {"a": {"$ref": "#/$defs/gone"}}},
    "not_an_object": {"type": "array"},
    "text": "no schema",
    "none": None,
}
any_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module", params=ROUTES)
def front(request, tmp_path_factory):
    with Fixtures(tmp_path_factory.mktemp("faults")) as fixtures:
        schemas = [{"name": name, "inputSchema": given} for name, given in (SOUND_SCHEMAS | BROKEN_SCHEMAS).items()]
        servers = {
            **{kind: fixtures.server(**options) for kind, options in KINDS.items()},
            **{f"slow{kind}": fixtures.server(**options) for kind, options in KINDS.items()},
            **{f"frail{kind}": fixtures.server(**KINDS[kind]) for kind in ON_STDIO},
            **{fault: fixtures.server(fault=fault) for fault in ("exits", "mute", *PAGINGS)},
            "sessionless": fixtures.server("http", fault="no-session"),
            "schemas": fixtures.server(tools=[ECHO, *schemas]),
        }
        entries = {name: server.entry | {"env": {"TOKEN": SECRET}} for name, server in servers.items()}
        entries |= {f"slow{kind}": entries[f"slow{kind}"] | {"timeout": 1.5} for kind in KINDS}
        entries["mute"] |= {"startup_timeout": 0.5}
        entries["missing"] = {"command": "no-such-program-anywhere"}
        front = fixtures.front(entries, env={"ARIEL_MAX_RESULT_BYTES": 100_000}, **ROUTES[request.param])
        front.servers = servers
        eventually(lambda: all(front.members(name) for name in servers.keys() - {"exits", "mute"}))
        yield front


@pytest.fixture(autouse=True)
def empty_inbox(front):
    front.wire.inbox.clear()


def failure_of(front, tool):
    """An unknown flat name is a JSON-RPC error; a dispatcher gives an error result."""
    try:
        return front.error(tool)
    except WireError as error:
        assert (front.meta, error.code) == (False, -32602)
        return error.message


def own_part(result):
    """Without what the stateless era adds to every result."""
    meta = {key: value for key, value in result.get("_meta", {}).items() if key != f"{META}serverInfo"}
    rest = {key: value for key, value in result.items() if key not in ("resultType", "_meta")}
    return rest | ({"_meta": meta} if meta else {})


def test_a_server_that_does_not_start_is_named_and_harms_no_other(front):
    causes = {"exits": "no licence for [masked]", "missing": "was not found", "mute": "no answer within 0.5 s"}
    for name, cause in causes.items():
        message = failure_of(front, f"{name}.echo")
        assert f"Server '{name}'" in message and cause in message
        assert cause in front.wire.stderr
        assert (name in front.names()) == front.meta
    assert SECRET not in front.wire.stderr
    assert front("old.echo", text="still here") == {"text": "still here"}


@pytest.mark.parametrize("kind", ON_STDIO)
def test_a_server_killed_between_calls_or_during_one_is_started_again(front, kind):
    name = f"frail{kind}"
    first = front(f"{name}.pid")
    os.kill(first, signal.SIGKILL)
    eventually(lambda: not is_running(first))
    answer, note = (block["text"] for block in front.call(f"{name}.pid", {})["content"])
    assert int(answer) != first and "was started anew, since it was killed by signal 9" in note

    message = front.error(f"{name}.die")
    assert f"Server '{name}' exited with status 7" in message and "dying with [masked]" in message
    assert front(f"{name}.echo", text="back") == {"text": "back"}
    assert len(front.servers[name].calls("die")) == 1


@any_kind
def test_a_call_that_never_returns_times_out_and_blocks_no_other(front, kind):
    name, server = f"slow{kind}", front.servers[f"slow{kind}"]
    hanging = front.begin(f"{name}.hang")
    assert front(f"{kind}.echo", text="meanwhile") == {"text": "meanwhile"}
    result = front.wire.finish(hanging)
    assert result["isError"] and f"Server '{name}' timed out after 1.5 s" in text_of(result)
    eventually(server.cancellations)
    assert len(server.calls("hang")) == 1


@any_kind
def test_a_cancellation_reaches_the_server(front, kind):
    server = front.servers[kind]
    hanging = front.begin(f"{kind}.hang")
    eventually(lambda: server.calls("hang"))
    assert front(f"{kind}.echo", text="meanwhile") == {"text": "meanwhile"}
    assert not server.cancellations()
    front.wire.send({"method": "notifications/cancelled", "params": {"requestId": hanging}})
    eventually(server.cancellations)


@any_kind
def test_progress_and_logs_reach_the_call_that_asked_for_them(front, kind):
    words, level = ("one", "two"), {f"{META}logLevel": "error"} if front.wire.era == MODERN else {}
    if not level:
        assert front.wire.request("logging/setLevel", {"level": "error"}) == {}
    calls = [front.begin(f"{kind}.chatter", {"word": word}, _meta={"progressToken": word, **level}) for word in words]
    assert [json.loads(text_of(front.wire.finish(call))) for call in calls] == list(words)
    front(f"{kind}.chatter", word="unasked")

    progress = [
        (note["progressToken"], note["message"], note["progress"]) for note in front.heard("notifications/progress")
    ]
    assert sorted(progress) == [(word, word, step) for word in words for step in (1, 2)]
    logs = sorted((note["level"], note["data"]) for note in front.heard("notifications/message"))
    assert logs == [("error", word) for word in (words if level else (*words, "unasked"))]


@any_kind
def test_questions_reach_the_user_and_answers_the_server(front, kind):
    answers = [{"action": "accept", "content": {"name": name}} for name in ("Ada", "Grace")]
    arguments = {"word": "Who?", "times": 2}
    call = front.begin(f"{kind}.ask", arguments)
    for answer in answers:
        if front.wire.era == LEGACY:
            question = front.wait_for("elicitation/create")
            front.wire.send({"id": question["id"], "result": answer})
        else:
            result = front.wire.finish(call)
            [(key, question)] = result["inputRequests"].items()
            call = front.begin(
                f"{kind}.ask", arguments, inputResponses={key: answer}, requestState=result["requestState"]
            )
        assert question["params"]["message"] == "Who?"
    assert json.loads(text_of(front.wire.finish(call))) == answers
    assert len(front.servers[kind].calls("ask")) == (3 if KINDS[kind]["era"] == MODERN else 1)


@any_kind
def test_an_added_tool_is_announced_and_callable(front, kind):
    front.listen(toolsListChanged=True)
    front(f"{kind}.add", name="announced")
    front.wait_for("notifications/tools/list_changed")
    assert f"{kind}_announced" in front.members(kind)
    assert front(f"{kind}.announced", n=1) == {"n": 1}

    front(f"{kind}.add", name="unannounced", quietly=True)
    assert front(f"{kind}.unannounced", n=2) == {"n": 2}


@pytest.mark.parametrize("kind", ON_STDIO)
def test_noise_on_stdout_and_a_flood_on_stderr_are_skipped(front, kind):
    before = front(f"{kind}.pid")
    assert front(f"{kind}.noise").startswith("heard")
    assert front(f"{kind}.pid") == before
    assert "flood" not in front.wire.stderr


@pytest.mark.parametrize("paging", PAGINGS)
def test_paged_listings_give_every_item_once(front, paging):
    assert front.members(paging) == [f"{paging}_{name}" for name in ("echo", *PLAIN)]


def test_odd_schemas_leave_other_tools_untouched(front):
    def schema_of(name):
        if front.meta:
            return front.wire("schemas", action="describe", args={"tool": name})["inputSchema"]
        return next(tool["inputSchema"] for tool in front.tools() if tool["name"] == f"schemas_{name}")

    for name, schema in (SOUND_SCHEMAS | {"echo": ECHO["inputSchema"]}).items():
        assert schema_of(name) == schema
    assert front("schemas.recursive", kids=[{"kids": [{"name": "leaf"}]}]) == {"kids": [{"kids": [{"name": "leaf"}]}]}
    assert "kids.0.kids.0.name" in front.error("schemas.recursive", kids=[{"kids": [{"name": {}}]}])
    assert front("schemas.referring", n=1) == front("schemas.draft4", n=1) == {"n": 1}
    assert "integer" in front.error("schemas.referring", n="one")
    assert "minimum" in front.error("schemas.draft4", n=0)

    for name in BROKEN_SCHEMAS:
        assert schema_of(name)["type"] == "object"
        assert front(f"schemas.{name}", a=[1]) == {"a": [1]}
    assert schema_of("typo")["properties"] == {"a": {}, "n": {"type": "integer"}}
    assert "the schema of 'dangling' is broken" in front.wire.stderr


@any_kind
def test_results_equal_the_direct_ones(front, kind):
    blocks = [
        {"type": "text", "text": "héllo 你好", "annotations": {"priority": 1}, "_meta": {"k": None}},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource", "resource": {"uri": "note://today", "blob": "AAAA"}},
        {"type": "resource_link", "uri": "note://today", "name": "today"},
    ]
    results = [
        {"content": blocks, "structuredContent": {"a": None, "n": 10**30}, "_meta": {"trace": "t"}, "extra": 1},
        {"content": blocks[:1], "isError": True},
        {"content": []},
    ]
    for result in results:
        assert own_part(front.call(f"{kind}.give", {"result": result})) == result
    only_structured = {"content": [], "structuredContent": {"a": 1}}
    copied = only_structured | {"content": [{"type": "text", "text": '{"a":1}'}]}
    assert own_part(front.call(f"{kind}.give", {"result": only_structured})) == copied


@any_kind
def test_a_result_over_the_limit_fails_that_call_alone(front, kind):
    assert "ARIEL_MAX_RESULT_BYTES" in front.error(f"{kind}.big", size=300_000)
    assert len(front(f"{kind}.big", size=90_000)) == 90_000


@any_kind
def test_a_json_rpc_error_keeps_its_code_and_message(front, kind):
    with pytest.raises(WireError) as raised:
        front.call(f"{kind}.fail", {})
    assert (raised.value.code, raised.value.data) == (-32050, {"retry": 5})
    assert raised.value.message == f"Out of quota for {'[masked]' if kind in ON_STDIO else None}"


@pytest.mark.parametrize("kind", ON_STDIO)
def test_wrong_arguments_never_reach_the_server(front, kind):
    before = len(front.servers[kind].calls("echo"))
    for arguments in ({}, {"text": {}}, {"text": "x", "tags": {"a": 1}}):
        message = front.error(f"{kind}.echo", **arguments)
        name = "echo" if front.meta else f"{kind}_echo"
        assert f"Signature: {name}(text: string (required), tags: string[])" in message
    assert len(front.servers[kind].calls("echo")) == before
    assert front(f"{kind}.echo", text="[1]", tags='["a"]') == {"text": "[1]", "tags": ["a"]}


@pytest.mark.parametrize("name", ["oldweb", "newweb", "sse", "sessionless"])
def test_an_http_server_may_restart(front, name):
    server, first = front.servers[name], front(f"{name}.pid")
    server.stop()
    server.start()
    assert int(front.call(f"{name}.pid", {})["content"][0]["text"]) != first

    server.stop()
    assert f"Server '{name}' cannot be reached" in front.error(f"{name}.pid")
    server.start()
    eventually(lambda: not front.call(f"{name}.pid", {}).get("isError"))
