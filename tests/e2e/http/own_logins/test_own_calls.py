"""What a client gets for a call that needs sign-in, and afterwards."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from slots.store.keys import Keys
from slots.store.logins import MOST_PENDING
from tests.support.harness import text_of
from tests.support.own_logins import link_in, rows_of, seen_by
from tests.support.web import eventually
from tests.support.wire import ERAS, LEGACY, MODERN, WireError
from tiers import Exposure, Meta

OPENS_URLS = {"elicitation": {"url": {}}}
CALL = {"name": "fx_headers", "arguments": {}}
ROUTES = {
    "flat": (None, "fx_headers", {}),
    "dispatcher": (Exposure(meta=Meta.ON), "fx", {"action": "headers"}),
    "discovery": (Exposure("primitives", profile=True), "memory_call", {"tool": "fx_headers"}),
    "script": (None, "ariel_run", {"code": 'await call("fx_headers")'}),
}


def answering(action, asked):
    (key,) = asked["inputRequests"]
    return {"requestState": asked["requestState"], "inputResponses": {key: {"action": action}}}


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_gives_the_link_in_its_text_and_then_works(team, person, route):
    surface, name, arguments = ROUTES[route]
    ann = person(surface=surface)
    client = team.server.client(ann.key, capabilities={"elicitation": {"form": {}}})
    result = client.call(name, arguments)
    assert result["isError"] and len(result["content"]) == 1
    assert "Give the person this link" in text_of(result)
    ann.sign_in(link_in(result))
    assert ann.name in text_of(client.call(name, arguments))


@pytest.mark.parametrize("route", ROUTES)
def test_an_older_client_is_asked_during_the_call_which_then_goes_on(team, person, route):
    surface, name, arguments = ROUTES[route]
    ann = person(surface=surface)
    client = team.server.client(ann.key, LEGACY, capabilities=OPENS_URLS)
    call = client.begin("tools/call", {"name": name, "arguments": arguments})
    question = client.receive()
    assert (question["method"], question["params"]["mode"]) == ("elicitation/create", "url")
    client.send({"id": question["id"], "result": {"action": "accept"}})
    ann.sign_in(question["params"]["url"])
    assert ann.name in text_of(client.finish(call))
    (done,) = [message for message in client.inbox if message["method"] == "notifications/elicitation/complete"]
    assert done["params"] == {"elicitationId": question["params"]["elicitationId"]}


@pytest.mark.parametrize("tool", ["fx_headers", "fx_sign_in"])
@pytest.mark.parametrize("retries_first", [True, False])
def test_a_stateless_client_gets_the_question_as_the_result(team, person, tool, retries_first):
    ann, call = person(), {"name": tool, "arguments": {}}
    client = team.server.client(ann.key, MODERN, capabilities=OPENS_URLS)
    asked = client.request("tools/call", call)
    (question,) = asked["inputRequests"].values()
    assert question["params"].keys() == {"mode", "message", "url"}
    if not retries_first:
        ann.sign_in(question["params"]["url"])
    with ThreadPoolExecutor(1) as thread:
        retry = thread.submit(client.request, "tools/call", call | answering("accept", asked))
        if retries_first:
            ann.sign_in(question["params"]["url"])
        result = retry.result()
    assert not result.get("isError")
    assert (ann.name if tool == "fx_headers" else "is signed in") in text_of(result)
    assert all("requestState" not in request.message["params"] for request in team.remote.received("tools/call"))


def test_declining_gives_no_link_and_dismissing_gives_it_in_the_text(team, person):
    client = team.server.client(person().key, MODERN, capabilities=OPENS_URLS)
    asked = client.request("tools/call", CALL)
    declined = client.request("tools/call", CALL | answering("decline", asked))
    assert declined["isError"] and "declined" in text_of(declined) and "/logins/" not in text_of(declined)
    assert link_in(client.request("tools/call", CALL | answering("cancel", asked))["content"])


def test_a_script_that_has_written_is_not_run_again_and_never_sees_the_link(team, person):
    client = team.server.client(person().key, MODERN, capabilities=OPENS_URLS)
    wrote = client.call("ariel_run", {"code": 'await call("memory_episode_save", summary="x")\nawait call("fx_echo")'})
    assert wrote["isError"] and link_in(wrote["content"])
    code = 'try:\n    await call("fx_echo")\nexcept Exception as error:\n    print(error)'
    printed, note = client.call("ariel_run", {"code": code})["content"]
    assert "needs sign-in" in printed["text"] and "/logins/" not in printed["text"]
    assert link_in(note)


@pytest.mark.parametrize("era", ERAS)
def test_the_list_has_a_tool_to_sign_in_with_until_the_persons_own_arrive(team, person, era):
    def names(client):
        return {name for name in client.names() if name.startswith("fx_")}

    ann = person()
    client, other = team.server.client(ann.key, era), team.server.client(person().key, era)
    assert names(client) == {"fx_sign_in"}
    stream = client.stream()
    ann.sign_in(link_in(client.call("fx_sign_in", {})))
    assert next(stream)["method"] == "notifications/tools/list_changed"
    assert names(client) == {"fx_echo", "fx_headers"}
    assert names(other) == {"fx_sign_in"}
    assert not client.call("fx_sign_in", {})["isError"]


def test_someone_who_may_not_use_a_server_gets_no_link_to_it(team, person):
    client = team.server.client(person(surface=Exposure("keyed")).key)
    assert "fx_sign_in" not in client.names()
    for tool in ("fx_sign_in", "fx_headers"):
        with pytest.raises(WireError) as refusal:
            client.call(tool, {})
        assert "/logins/" not in refusal.value.message


def test_revoking_a_user_ends_their_login(team, person):
    ann = person()
    ann.sign_in(link_in(team.server.client(ann.key).call("fx_headers", {})))
    assert seen_by(team.server.client(ann.key))["account"] == ann.name
    assert Keys(team.server.store).revoke_user(ann.name, now=time.time())["logins_deleted"] == 1
    assert link_in(team.server.client(team.server.key(ann.name)).call("fx_headers", {}))


def test_a_revoked_login_and_a_missing_scope_each_lead_to_a_new_link(team, person, monkeypatch):
    ann = person()
    client = team.server.client(ann.key)
    ann.sign_in(link_in(client.call("registered_headers", {})))
    assert seen_by(client, "registered_headers")["account"] == ann.name
    team.provider.access.clear()
    team.provider.refresh.clear()
    ann.sign_in(link_in(client.call("registered_headers", {})))
    monkeypatch.setattr(team.provider, "call_scope", "write")
    refused = client.call("registered_headers", {})
    assert "more scopes" in text_of(refused)
    ann.sign_in(link_in(refused))
    assert seen_by(client, "registered_headers")["account"] == ann.name


def test_a_personal_token_stays_text_is_masked_and_is_asked_for_again_when_refused(team, person):
    ann, token = person(), 'a"${HOME}/${file:secret}'
    client = team.server.client(ann.key)
    ann.prove(link_in(client.call("keyed_headers", {})))
    for bad in ("short", "a-token\r\nX-Other: 1", "tökentöken", ann.key):
        assert ann.press("connect", **{"token-token": bad}).status_code == 400
    assert not team.keyed.requests
    ann.press("connect", **{"token-token": "a-wrong-one"})
    refused = client.call("keyed_headers", {})
    assert "refused the personal token" in text_of(refused)
    ann.sign_in(link_in(refused), token=token)
    assert "HOME" not in seen_by(client, "keyed_headers")["authorization"]
    assert team.keyed.received("tools/call")[-1].headers["authorization"] == f"Bearer {token}"
    assert "HOME" not in json.dumps(client.tools())


def test_a_local_program_runs_with_each_persons_token(team, person):
    pids = set()
    for browser in (person(), person()):
        client = team.server.client(browser.key)
        browser.sign_in(link_in(client.call("local_pid", {})), token=f"token-of-{browser.name}")
        pid = client("local_pid")
        assert psutil.Process(pid).environ()["TOKEN"] == f"token-of-{browser.name}"
        assert "token-of" not in json.dumps(client.call("local_env", {}))
        pids.add(pid)
    assert len(pids) == 2
    for said, has_link in (("HTTP 401 Unauthorized", True), ("No such issue: 401", False)):
        result = client.call("local_give", {"result": {"content": [{"type": "text", "text": said}], "isError": True}})
        assert said in text_of(result) and ("/logins/link/" in text_of(result)) == has_link


def test_links_are_bounded_and_no_link_or_token_is_written_anywhere(team, person):
    ann = person()
    client = team.server.client(ann.key)
    links = [link_in(client.call("fx_sign_in", {})) for _ in range(MOST_PENDING + 1)]
    assert len([row for row in rows_of(team.server) if row.owner == ann.name]) == MOST_PENDING
    assert [ann.open(link).status_code for link in links[:2]] == [410, 200]
    ann.sign_in(links[-1])
    links.append(link_in(client.call("ariel_run", {"code": 'await call("keyed_echo")'})))
    ann.sign_in(links[-1], token="the-personal-one")
    for tool in ("fx_headers", "keyed_headers"):
        seen_by(client, tool)
    client.call("fx_echo", {"last": "the-last-call"})
    folder = team.server.settings["data_dir"]

    def written():
        return "".join(path.read_text("latin-1") for path in folder.rglob("*") if path.is_file())

    eventually(lambda: "the-last-call" in written())
    everything = written() + team.server.stderr + team.server.fetch("/metrics", person(operator=True).key).text
    secrets = [*team.provider.issued, "the-personal-one", *(link.rpartition("/")[2] for link in links)]
    assert [secret for secret in secrets if secret in everything] == []
