"""Many clients over HTTP share a server's one connection, on request. Nothing meant for one may reach another."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.harness import text_of
from tests.support.upstreams import ASKS, Fixtures, Front
from tests.support.web import Served, eventually
from tests.support.wire import ERAS, LEGACY, MODERN, WireError

ANSWER = {"action": "accept", "content": {"name": "Ada"}}


@pytest.fixture(scope="module", params=[False, True], ids=["flat", "dispatched"])
def team(request, tmp_path_factory):
    with Fixtures(tmp_path_factory.mktemp("shared")) as fixtures:
        servers = {name: fixtures.server() for name in ("pipe", "busy", "abandoned")}
        servers["web"] = fixtures.server("http")
        entries = {name: server.shared for name, server in servers.items()}
        entries["web"]["headers"] = {"X-Api-Key": "the-servers-own"}
        settings = {"memory": 0, "meta": request.param, "shutdown_grace": 0.1}  # tests leave calls hanging
        with Served(fixtures.folder, toml=fixtures.toml(entries), **settings) as team:
            keys = {owner: team.key(owner) for owner in ("alice", "bob")}

            def join(owner, era=LEGACY, **options):
                client = team.client(keys[owner], era, **{"capabilities": ASKS, **options})
                fixtures.push(client)
                return Front(client, request.param)

            team.join, team.servers = join, servers
            yield team


def ask_and_answer(front, server):
    call = front.begin(f"{server}.ask", {"word": "Who?"})
    if front.wire.era == LEGACY:
        front.wire.send({"id": front.wait_for("elicitation/create")["id"], "result": ANSWER})
        return json.loads(text_of(front.wire.finish(call)))
    asked = front.wire.finish(call)
    more = {"inputResponses": dict.fromkeys(asked["inputRequests"], ANSWER), "requestState": asked["requestState"]}
    return json.loads(text_of(front.call(f"{server}.ask", {"word": "Who?"}, **more)))


def keep_busy(team, owner, server):
    """Leave a call hanging. In the handshake era its response begins at once, so nothing here waits."""
    front, before = team.join(owner), len(team.servers[server].calls("hang"))
    call = front.begin(f"{server}.hang")
    eventually(lambda: len(team.servers[server].calls("hang")) > before)
    return front, call


@pytest.mark.parametrize("era", ERAS)
def test_a_question_goes_to_the_only_caller_or_by_its_own_stream(team, era):
    assert ask_and_answer(team.join("alice", era), "pipe") == [ANSWER]
    keep_busy(team, "bob", "web")
    assert ask_and_answer(team.join("alice", era), "web") == [ANSWER]


@pytest.mark.parametrize("era", ERAS)
def test_what_could_be_for_either_of_two_callers_reaches_neither(team, era):
    keep_busy(team, "bob", "busy")
    alice = team.join("alice", era)
    [refusal] = alice("busy.ask", word="Who?")
    assert "cannot tell which caller" in refusal["message"]
    alice.call("busy.chatter", {"word": "mine"}, _meta={"progressToken": 1})
    assert [message["method"] for message in alice.wire.inbox] == ["notifications/progress"] * 2


def test_a_cancelled_call_may_still_be_the_one_that_asks(team):
    bob, call = keep_busy(team, "bob", "abandoned")
    bob.wire.send({"method": "notifications/cancelled", "params": {"requestId": call}})
    eventually(team.servers["abandoned"].cancellations)
    [refusal] = team.join("alice")("abandoned.ask", word="Who?")
    assert "cannot tell which caller" in refusal["message"]


def test_equal_progress_tokens_of_two_callers_do_not_mix(team):
    def chatter(owner):
        front = team.join(owner, MODERN)
        for _ in range(10):
            front.call("pipe.chatter", {"word": owner}, _meta={"progressToken": 1})
        return [note["message"] for note in front.heard("notifications/progress")]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(chatter, ("alice", "bob"))) == [["alice"] * 20, ["bob"] * 20]


def test_an_answer_is_taken_once_and_only_from_the_one_who_was_asked(team):
    alice, arguments = team.join("alice", MODERN), {"word": "Who?"}
    asked = alice.call("web.ask", arguments)
    more = {"inputResponses": dict.fromkeys(asked["inputRequests"], ANSWER), "requestState": asked["requestState"]}
    with pytest.raises(WireError):
        team.join("bob", MODERN).call("web.ask", arguments, **more)
    assert json.loads(text_of(alice.call("web.ask", arguments, **more))) == [ANSWER]
    runs = len(team.servers["web"].calls("ask"))
    with pytest.raises(WireError, match="no longer waits"):
        alice.call("web.ask", arguments, **more)
    assert len(team.servers["web"].calls("ask")) == runs


@pytest.mark.parametrize("era", ERAS)
def test_a_client_that_takes_no_questions_gets_none(team, era):
    [refusal] = team.join("alice", era, capabilities={})("web.ask", word="Who?")
    assert "does not support elicitation/create" in refusal["message"]


def test_a_callers_key_and_headers_stay_at_the_gateway(team):
    team.join("alice", headers={"X-Api-Key": "the-callers-own", "Cookie": "a=b"})("web.pid")
    received = [event["headers"] for event in team.servers["web"].events("POST")]
    assert {headers["x-api-key"] for headers in received} == {"the-servers-own"}
    assert not any(headers.keys() & {"authorization", "cookie"} for headers in received)


def test_abandoned_sessions_start_no_process_and_open_no_upstream_session(team):
    answers = {team.join("alice")(f"{server}.pid") for _ in range(20) for server in ("pipe", "web")}
    assert len(answers) == 2
    assert len(team.servers["pipe"].events("start")) == 1
    sessions = {event["headers"].get("mcp-session-id") for event in team.servers["web"].events("POST")}
    assert len(sessions - {None}) == 1


def test_an_expired_session_leaves_no_subscription_behind(fixtures):
    server = fixtures.server()
    with Served(fixtures.folder, toml=fixtures.toml({"notes": server}), memory=0, session_timeout=1) as team:
        client = fixtures.push(team.client(team.key(), LEGACY))
        client.request("resources/subscribe", {"uri": "ariel://notes/note://today"})
        eventually(lambda: server.events("resources/unsubscribe", uri="note://today"))
