import json
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from mcp_server.errors import RpcError
from tests.support.harness import text_of
from tests.support.remote_server import STREAM, RemoteServer, Reply, SseServer, event, rpc_error
from tests.support.web import eventually


@pytest.fixture
def remote():
    with RemoteServer() as server:
        yield server


@pytest.fixture
def front(start, fixtures):
    return lambda server, **keys: start(fixtures.toml({"fx": {"url": server.url, **keys}}), memory=False)


def outcome(ariel, **arguments):
    """The text of a call's result or error."""
    try:
        return text_of(ariel.call("fx_echo", arguments))
    except RpcError as error:
        return error.message


def on_calls(reply):
    return lambda request: reply if request.method == "tools/call" else None


FORGETTING = {
    "404": (lambda request: Reply(404), True),
    "typescript": (lambda request: Reply(400, rpc_error(None, "Bad Request: Server not initialized")), True),
    "400 with the id": (lambda request: Reply(400, rpc_error(request.message.get("id"), "Who are you?")), True),
    "410": (lambda request: Reply(410, "Gone away"), True),
    "403": (lambda request: Reply(403, "Unknown"), False),
    "500": (lambda request: Reply(500), False),
    "503": (lambda request: Reply(503, "Try later"), False),
    "dropped": (lambda request: Reply(0), False),
    "200 with an error": (lambda request: Reply(200, rpc_error(request.message.get("id"), "Nope")), False),
    "200 with id null": (lambda request: Reply(200, rpc_error(None, "Nope")), False),
    "in a stream": (
        lambda request: Reply(200, event(rpc_error(request.message.get("id"), "No")), STREAM),
        False,
    ),
}


@pytest.mark.parametrize(("refusal", "resent"), FORGETTING.values(), ids=FORGETTING)
def test_a_forgotten_session_is_replaced_whatever_the_refusal(front, remote, refusal, resent):
    ariel = front(remote)
    assert ariel("fx_echo", n=1) == {"n": 1}
    remote.sessions.clear()
    remote.unknown_session = refusal
    outcomes = [outcome(ariel, n=2), outcome(ariel, n=3)]
    assert [text.startswith('{"n": ') for text in outcomes] == [resent, True]
    assert ["was started anew" in text for text in outcomes] == [resent, not resent]
    assert [arguments["n"] for arguments in remote.ran] == ([1, 2, 3] if resent else [1, 3])


def test_a_server_that_forgot_its_session_may_still_answer_a_ping(front, remote):
    ariel = front(remote)
    ariel("fx_echo")
    remote.sessions.clear()
    remote.unknown_session = lambda request: Reply(
        200, remote.result(request) if request.method == "ping" else rpc_error(request.message.get("id"), "Too early")
    )
    assert outcome(ariel) == "Too early"
    assert outcome(ariel, n=1).startswith('{"n": 1}')


@pytest.mark.parametrize("status", [400, 500, 502, 200, 0])
def test_a_call_that_failed_by_itself_is_not_sent_again_and_keeps_the_session(front, remote, status):
    ariel = front(remote)
    remote.fault = on_calls(Reply(status, rpc_error(None, "Your browser session has expired")))
    assert ("session has expired" if status else "broke off") in outcome(ariel)
    remote.fault = lambda request: None
    assert ariel("fx_echo", n=1) == {"n": 1}
    assert (len(remote.received("tools/call")), len(remote.sessions)) == (2, 1)


def test_an_sse_session_is_replaced_after_a_refusal(front):
    with SseServer() as server:
        ariel = front(server, transport="sse")
        server.fault = on_calls(Reply(400, "No transport found"))
        assert "No transport found" in outcome(ariel)
        server.fault = lambda request: None
        assert outcome(ariel, n=1).startswith('{"n": 1}')
        assert len(server.received("initialize")) == 2


def test_an_http_error_shows_its_reason(front, remote):
    ariel = front(remote)
    page = "<html><style>p {}</style><h1>Down for repairs</h1></html>"
    for reply, shown in [
        (Reply(400, rpc_error(None, "Bad tenant")), "HTTP 400 Bad Request: Bad tenant."),
        (Reply(403, {"error": "forbidden", "error_description": "Seat needed"}), "HTTP 403 Forbidden: Seat needed."),
        (Reply(402, {"title": "Payment", "detail": "Card expired"}), "HTTP 402 Payment Required: Card expired."),
        (Reply(502, page, {"content-type": "text/html"}), "HTTP 502 Bad Gateway: Down for repairs."),
        (Reply(200, page, {"content-type": "text/html"}), "HTTP 200 OK: Down for repairs."),
        (Reply(429, "Slow down"), "HTTP 429 Too Many Requests: Slow down."),
        (Reply(500, "x" * 5000), f"HTTP 500 Internal Server Error: {'x' * 300}…."),
    ]:
        remote.fault = on_calls(reply)
        assert ariel.error("fx_echo") == f"Server 'fx' answered {shown}"


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_within_the_origin_is_followed(front, remote, status):
    remote.fault = lambda request: Reply(status, "", {"location": "/mcp/"}) if request.path == "/mcp" else None
    assert front(remote, headers={"X-Key": "k"})("fx_headers")["x-key"] == "k"
    assert len(remote.ran) == 1


def test_any_other_redirect_is_named_and_not_followed(front, remote):
    ariel = front(remote)
    with RemoteServer() as other:
        remote.fault = on_calls(Reply(301, "", {"location": f"{other.url}?ticket=1"}))
        assert f"HTTP 301 Moved Permanently, a redirect to {other.url}, which" in ariel.error("fx_echo")
        assert not other.requests
    remote.fault = on_calls(Reply(303, "", {"location": "/done"}))
    assert "HTTP 303" in ariel.error("fx_echo")
    assert len(remote.received("tools/call")) == 2
    remote.fault = on_calls(Reply(307, "", {"location": "/mcp"}))
    assert "redirected more than 5 times" in ariel.error("fx_echo")


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_shown_and_nothing_is_sent_meanwhile(front, remote, as_date):
    ariel = front(remote)
    ariel("fx_echo")
    eventually(lambda: remote.received("GET"))
    wait = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    remote.fault = on_calls(Reply(429, {"message": "Quota"}, {"retry-after": wait}))
    first, sent = ariel.error("fx_echo"), len(remote.requests)
    for message in (first, ariel.error("fx_echo")):
        assert "HTTP 429 Too Many Requests: Quota" in message
        assert 570 < int(message.split("try again in ")[1].split()[0]) <= 600
    assert len(remote.requests) == sent


def test_the_session_goes_on_after_the_wait(front, remote):
    ariel = front(remote)
    remote.fault = on_calls(Reply(429, "", {"retry-after": "0.2"}))
    ariel.error("fx_echo")
    remote.fault = lambda request: None
    eventually(lambda: outcome(ariel) == "{}")
    refused, accepted = remote.received("tools/call")
    assert accepted.time - refused.time >= 0.2 and len(remote.sessions) == 1


def test_retry_after_at_the_start_holds_back_the_next_start(start, fixtures, remote):
    remote.fault = lambda request: Reply(429, "", {"retry-after": "600"})
    ariel = start(fixtures.toml({"fx": {"url": remote.url}}), memory=False, meta="1")
    for _ in range(3):
        assert "HTTP 429" in ariel.error("fx", action="list")
    assert len(remote.requests) == 1


def test_the_notification_stream_is_opened_again_after_the_servers_retry(front, remote):
    last = remote.stream()
    replies = [Reply(200, "retry: 60\nid: 7\n\n", STREAM), Reply(502), Reply(0), Reply(400), Reply(200, last, STREAM)]
    remote.fault = lambda request: replies.pop(0) if request.verb == "GET" else None
    ariel = front(remote)
    ariel("fx_echo")
    remote.tools.append("late")
    last.put(event({"method": "notifications/tools/list_changed"}))
    eventually(lambda: "fx_late" in ariel.names())
    opened = remote.received("GET")
    assert [request.headers.get("last-event-id") for request in opened] == [None, "7", "7", "7", None]
    assert opened[1].time - opened[0].time >= 0.06


def test_only_405_means_that_there_is_no_notification_stream(front, remote):
    replies = [Reply(200, "retry: 1\n\n", STREAM), Reply(404)]
    remote.fault = lambda request: replies.pop(0) if request.verb == "GET" and replies else None
    front(remote)("fx_echo")
    eventually(lambda: len(remote.received("GET")) == 3)
    time.sleep(0.5)  # over twice the pause before a fourth
    assert len(remote.received("GET")) == 3


def test_a_broken_response_stream_is_resumed_and_the_call_is_not_sent_again(front, remote):
    def fault(request):
        if request.method == "tools/call":
            return Reply(200, "retry: 1\nid: a\ndata:\n\n", STREAM)
        if request.headers.get("last-event-id") == "a":
            return Reply(200, event(remote.result(remote.received("tools/call")[0])), STREAM)
        return None

    remote.fault = fault
    assert front(remote)("fx_echo", n=1) == {"n": 1}
    assert len(remote.received("tools/call")) == 1


PROBE_ANSWERS = {
    "202": Reply(202),
    "403": Reply(403),
    "500": Reply(500),
    "id null": Reply(200, rpc_error(None, "Unknown")),
    "id null in a stream": Reply(200, event(rpc_error(None, "Unknown")), STREAM),
    "dropped": Reply(0),
}


@pytest.mark.parametrize("reply", PROBE_ANSWERS.values(), ids=PROBE_ANSWERS)
def test_an_older_server_gets_initialize_whatever_it_does_with_the_probe(front, remote, reply):
    remote.fault = lambda request: reply if request.method == "server/discover" else None
    assert front(remote)("fx_echo", n=1) == {"n": 1}
    assert [request.method for request in remote.requests[:2]] == ["server/discover", "initialize"]


def test_a_stateless_server_that_was_slow_to_answer_the_probe_gets_no_session_id(front, remote, monkeypatch):
    def stateless(request):
        if request.method == "initialize":
            return Reply(200, rpc_error(request.message["id"], "Stateless only"), {"mcp-session-id": "stray"})
        if request.method == "server/discover":
            eventually(lambda: remote.received("initialize"))
            hello = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
            return Reply(200, remote.result(request) | {"result": hello})
        return Reply(200, remote.result(request))

    monkeypatch.setattr("mcp_server.upstream.transports.connection._DISCOVERY_SECONDS", 0)
    remote.fault = stateless
    assert "mcp-session-id" not in front(remote)("fx_headers")


def test_an_event_over_the_limit_spares_the_other_calls(start, fixtures):
    with SseServer() as server, ThreadPoolExecutor() as pool:
        entry = {"url": server.url, "transport": "sse"}
        ariel = start(fixtures.toml({"fx": entry}), memory=False, max_result_bytes=100_000)
        server.fault = on_calls(Reply(202))
        waiting = pool.submit(outcome, ariel, n=1)
        (held,) = eventually(lambda: server.received("tools/call"))
        server.fault = lambda request: None
        assert "ARIEL_MAX_RESULT_BYTES" in ariel.error("fx_echo", text="x" * 200_000)
        server.answer(held)
        assert json.loads(waiting.result()) == {"n": 1}
