"""Halves of surrogate pairs, and messages that cannot be written at all, on every way to a client."""

import json
import sys

import pytest

from mcp_server.audit_log import read_audit
from tests.support import unruly_server
from tests.support.fronts import Fronts
from tests.support.harness import text_of
from tests.support.unruly_server import HALF
from tests.support.upstreams import ASKS
from tests.support.web import Refused, Served, Web, eventually
from tests.support.wire import ERAS, LEGACY, MODERN, Wire, WireError

SPELLED = r"\ud83d"
# Nothing that a server can send is impossible to write, so this Ariel spoils what holds a certain word.
SPOILING_ARIEL = """
import sys
from mcp_server.cli import main
from mcp_server.messages import map_texts
from mcp_server.server.request_channel import RequestChannel
from mcp_server.gateway import Gateway

def spoiled(value):
    return map_texts(value, lambda text: object() if text == "spoil" else text)

async def call(*arguments, call=Gateway.call):
    return spoiled(await call(*arguments))

def notify(self, method, params, notify=RequestChannel.notify):
    return notify(self, method, spoiled(params))

Gateway.call, RequestChannel.notify = call, notify
sys.exit(main())
"""
LOGS = {"io.modelcontextprotocol/logLevel": "debug"}


@pytest.fixture(scope="module", params=["stdio", "background", "http"])
def ariel(request, tmp_path_factory):
    """`client(era)` gives a client. Its servers are `up`, on stdio, and `web`."""
    with Fronts(tmp_path_factory.mktemp("broken")) as fronts:
        servers = {"up": "stdio", "web": "http"}
        entries = {name: fronts.enter_context(unruly_server.entry(kind)) for name, kind in servers.items()}
        fronts.configure({name: entry | {"result_tokens": 2000} for name, entry in entries.items()})
        if request.param == "http":
            served = fronts.enter_context(Served(fronts.folder, toml=fronts.config.read_text(), auth=0))
            fronts.client = lambda era: Web(served.port, era=era, capabilities=ASKS)
        else:
            fronts.client = lambda era: fronts.spawn(era=era, env={"ARIEL_SHARED": int(request.param != "stdio")})
        yield fronts


@pytest.fixture(scope="module", params=ERAS)
def client(request, ariel):
    with ariel.client(request.param) as client:
        client.tools()
        yield client


def giving(*first, server="up", **answer):
    first = [json.dumps({"jsonrpc": "2.0", **message}) for message in first]
    return {"name": f"{server}_give", "arguments": {"answer": json.dumps(answer)[1:-1], "first": first}}


def give(client, *first, **answer):
    client.inbox.clear()
    meta = {} if client.era == LEGACY else {"_meta": LOGS}
    result = client.request("tools/call", giving(*first, **answer) | meta)
    return {name: value for name, value in result.items() if name not in ("_meta", "resultType")}


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def log(data):
    return {"method": "notifications/message", "params": {"level": "error", "data": data}}


def logged(client):
    return [message["params"]["data"] for message in client.inbox if message["method"] == "notifications/message"]


@pytest.mark.parametrize("server", ["up", "web"])
def test_a_result_is_passed_on_as_it_is(client, server):
    result = text(f"é😀 {HALF} \\{HALF} \udc00") | {"structuredContent": {"cut": [HALF]}}
    for _ in range(2):  # on stdio, the second takes the shortcut
        assert give(client, result=result, server=server) == result


def test_in_a_key_it_is_spelled_out_and_an_endless_number_stays_json(client):
    result = text("") | {"structuredContent": {HALF: [HALF, float("inf")]}}
    assert give(client, result=result)["structuredContent"] == {SPELLED: [HALF, None]}


@pytest.mark.parametrize("form", ["json text", "plain text", "structured"])
def test_a_large_result_is_previewed_and_read_as_valid_text(client, form):
    rows = {"rows": [{"id": number, "name": f"cut {HALF}"} for number in range(20_000)]}
    result = {
        "json text": text(json.dumps(rows)),
        "plain text": text(f"cut {HALF}\n" * 50_000),
        "structured": text("Rows") | {"structuredContent": rows},
    }[form]
    preview = give(client, result=result)["content"]
    result_id = preview[-1]["text"].split('id="')[1].split('"')[0]
    found = client.call("ariel_result", {"id": result_id, "grep": "cut"})["content"]
    for blocks in (preview, found):
        shown = "".join(block["text"] for block in blocks)
        assert f"cut {SPELLED}" in shown and HALF not in shown


def test_an_error_and_a_log_message_arrive(client):
    with pytest.raises(WireError) as raised:
        give(client, log(f"cut {HALF}"), error={"code": -32000, "message": f"cut {HALF}", "data": [HALF]})
    assert (raised.value.code, raised.value.message, raised.value.data) == (-32000, f"cut {SPELLED}", [SPELLED])
    assert logged(client) == [f"cut {SPELLED}"]


def test_a_catalog_is_valid_text_and_keeps_its_schemas(client):
    tools = client.tools()
    assert HALF not in json.dumps(tools, ensure_ascii=False)
    broken = next(tool for tool in tools if tool["name"] == "up_broken")
    assert broken["description"] == f"Cut {SPELLED}"
    assert broken["inputSchema"]["properties"] == {f"key{SPELLED}": {"type": "string", "description": SPELLED}}


@pytest.mark.parametrize("arguments", [{"text": HALF}, {HALF: 1}])
def test_a_request_that_holds_one_is_refused_with_the_reason(client, arguments):
    with pytest.raises((WireError, Refused), match="half of a surrogate pair"):
        client.call("up_seen", arguments)
    assert client.call("up_flood", {"text": "😀"})["content"] == text('"done"')["content"]


def test_the_audit_log_has_the_call(fixtures):
    client = fixtures.front({"up": fixtures.enter_context(unruly_server.entry("stdio"))}).wire
    give(client, result=text(HALF))
    (record,) = eventually(lambda: list(read_audit(fixtures.folder / "data")))
    assert (record.tool, record.outcome) == ("up_give", "ok")


def test_an_answer_to_a_question_that_holds_one_fails_that_question(fixtures):
    front = fixtures.front({"fx": fixtures.server()})
    call = front.begin("fx.ask", {"word": "Who?"})
    asked = front.wait_for("elicitation/create")
    front.wire.send({"id": asked["id"], "result": {"action": "accept", "content": {"name": HALF}}})
    assert "half of a surrogate pair" in text_of(front.wire.finish(call))


@pytest.mark.parametrize("way", ["stdio", "http"])
@pytest.mark.parametrize("era", ERAS)
def test_what_cannot_be_written_harms_only_its_own_request(fixtures, monkeypatch, way, era):
    servers = {"up": fixtures.enter_context(unruly_server.entry("stdio"))}
    program = fixtures.folder / "ariel"
    program.write_text(f"#!{sys.executable}\n{SPOILING_ARIEL}")
    program.chmod(0o755)
    if way == "http":
        monkeypatch.setattr("tests.support.web.ARIEL", program)
        served = fixtures.enter_context(Served(fixtures.folder, toml=fixtures.toml(servers), auth=0))
        client = Web(served.port, era=era, capabilities=ASKS)
    else:
        client = Wire([program, "serve", *fixtures.flags(servers)], era=era, capabilities=ASKS)
    fixtures.enter_context(client).tools()
    if (way, era) == ("http", MODERN):  # no session is at stake, and the SDK writes each response by itself
        with pytest.raises(Refused, match="500"):
            give(client, result=text("spoil"))
        assert give(client, log("spoil"), result=text("fine"))["isError"]
        spoiled = []
    else:
        for _ in range(2):
            with pytest.raises(WireError, match="cannot be written as JSON"):
                give(client, result=text("spoil"))
        spoiled = [log("spoil")]
    assert give(client, *spoiled, log("next"), result=text("fine"))["content"] == text("fine")["content"]
    assert logged(client) == ["next"]
