import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mcp_server.upstream.auth.login import log_out
from mcp_server.upstream.transports.transport import UpstreamError
from tests.support.auth_server import CLIENT, AuthServer, account_of, headers_seen, refusal_of
from tests.support.remote_server import RemoteServer, Reply, SseServer
from tests.support.web import eventually


@pytest.mark.parametrize("earlier", [None, "alice"])
def test_a_login_during_a_start_is_used_by_the_call_that_waits(front, login, remote, earlier):
    ariel = front()
    if earlier:
        login(earlier)
    guard, to_come = remote.fault, ["bob"]

    def sign_in_meanwhile(request):
        reply = guard(request)
        if request.method and to_come:
            login(to_come.pop())
        return reply

    remote.fault = sign_in_meanwhile
    assert account_of(ariel) == "bob"


def test_a_running_gateway_follows_login_refresh_revocation_and_logout(front, login, launch, provider, remote):
    ariel = front()
    assert "needs sign-in" in refusal_of(ariel) and "Run `ariel login fx`" in refusal_of(ariel)
    assert ariel.names() == ["fx"] and not provider.requests
    assert login() == ("read",)
    assert account_of(ariel) == "alice"

    provider.access.clear()
    assert account_of(ariel) == "alice"
    assert (len(provider.spent), len(remote.ran)) == (1, 2)

    session = headers_seen(ariel)["mcp-session-id"]
    login("bob")
    seen = headers_seen(ariel)
    assert seen["account"] == "bob" and seen["mcp-session-id"] != session

    provider.access.clear()
    provider.refresh.clear()
    assert "needs sign-in again" in refusal_of(ariel)
    login()
    assert account_of(ariel) == "alice"

    assert asyncio.run(log_out(*launch())) is True
    assert not provider.refresh
    assert "Run `ariel login fx`" in refusal_of(ariel)
    messages = [request for request in remote.requests if request.method]  # the old session's DELETE may come later
    assert "authorization" not in messages[-1].headers
    assert asyncio.run(log_out(*launch())) is None


def test_flat_tools_appear_after_a_login_with_no_call(front, login):
    ariel = front({"meta": "0"})
    assert ariel.names() == []
    login()
    eventually(lambda: "fx_echo" in ariel.names())


def test_one_owners_token_is_never_used_for_another(front, login, launch):
    ariel = {owner: front({"user_id": owner}, share="owner") for owner in ("ann", "ben")}
    login("alice", "ann")
    assert account_of(ariel["ann"]) == "alice"
    assert "Run `ariel login fx --user-id ben`" in refusal_of(ariel["ben"])
    login("bob", "ben")
    asyncio.run(log_out(*launch("ann")))
    assert account_of(ariel["ben"]) == "bob"
    assert "--user-id ann" in refusal_of(ariel["ann"])


def test_a_login_is_not_used_at_another_url(front, login):
    front()
    login()
    with RemoteServer() as other:
        assert "authorization" not in front(url=other.url)("fx", action="headers")


def test_a_call_that_needs_more_scopes_gets_them_at_the_next_login(front, login, provider):
    ariel = front()
    login()
    provider.call_scope = "write"
    assert "needs sign-in with more scopes" in refusal_of(ariel)
    assert login() == ("read", "write")
    assert account_of(ariel) == "alice"


def test_a_refused_login_leaves_the_earlier_one(front, login):
    ariel = front()
    login()
    with pytest.raises(UpstreamError, match="access_denied"):
        login("nobody")
    assert account_of(ariel) == "alice"


def test_an_outage_of_the_authorization_server_ends_neither_login_nor_session(front, login, provider, remote):
    ariel = front()
    login()
    account_of(ariel)
    provider.access.clear()
    provider.fault = lambda request: Reply(503)
    assert "HTTP 503" in (message := refusal_of(ariel)) and "ariel login" not in message
    provider.fault = lambda request: None
    eventually(lambda: not ariel.call("fx", {"action": "headers"}).get("isError"))
    assert len(remote.sessions) == 1


def test_a_logout_that_cannot_revoke_says_so_and_still_forgets(front, login, launch, provider):
    ariel = front()
    login()
    provider.fault = lambda request: Reply(503)
    assert asyncio.run(log_out(*launch())) is False
    assert "Run `ariel login fx`" in refusal_of(ariel)


def test_a_server_on_sse_can_be_signed_in_to(front, login, provider):
    with SseServer() as server:
        provider.guard(server)
        ariel = front(url=server.url, transport="sse")
        assert "Run `ariel login fx`" in refusal_of(ariel)
        login()
        assert account_of(ariel) == "alice"


@pytest.mark.parametrize("inside", [False, True])
def test_client_credentials_need_no_login(front, provider, inside):
    grant, oauth = {"grant": "client_credentials"}, CLIENT | {"scopes": ["read"]}
    ariel = front(oauth=oauth | grant) if inside else front(oauth=oauth, **grant)
    assert account_of(ariel) == "machine"
    provider.access.clear()
    assert account_of(ariel) == "machine"


def test_a_clients_secret_goes_only_to_the_issuer_that_first_accepted_it(front, login, remote):
    ariel = front(oauth=CLIENT)
    login()
    assert account_of(ariel) == "alice"
    with AuthServer() as other:
        other.guard(remote)
        with pytest.raises(UpstreamError, match=r"`oauth\.issuer`"):
            login()
        assert not other.requests


@pytest.mark.parametrize(
    ("oauth", "cause"),
    [
        ({}, "needs a `client_id`"),
        (CLIENT | {"client_secret": "a-wrong-secret"}, "invalid_client"),
        ({"client_id": "registered", "private_key": "no key"}, "is no PEM key"),
        (CLIENT, "the `scopes` in its `oauth`"),
    ],
)
def test_a_client_that_cannot_work_is_explained(front, oauth, cause):
    assert cause in (message := refusal_of(front(oauth=oauth, grant="client_credentials")))
    assert "ariel login" not in message and "a-wrong-secret" not in message


def test_a_damaged_login_is_replaced_and_a_newer_one_is_refused_untouched(front, login, launch, tmp_path):
    ariel = front()
    login()
    (record,) = tmp_path.glob("data/logins/*/login.json")
    record.write_text("[")
    assert "Run `ariel login fx`" in refusal_of(ariel)
    login()
    assert account_of(ariel) == "alice"
    record.write_text('{"version": 3}')
    assert "a newer Ariel" in refusal_of(ariel)
    for change in (login, lambda: asyncio.run(log_out(*launch()))):
        with pytest.raises(UpstreamError, match="a newer Ariel"):
            change()
    assert record.read_text() == '{"version": 3}'


def test_headers_command_runs_once_and_again_when_its_headers_are_refused(front, remote, tmp_path):
    (file := tmp_path / "headers.json").write_text(json.dumps({"X-Api-Key": "first-of-two", "X-Team": "the-blue-team"}))
    accepted = ["first-of-two"]
    remote.fault = lambda request: None if (key := request.headers["x-api-key"]) in accepted else Reply(401, f"{key}?")
    ariel = front(headers_command=["sh", "-c", 'echo >> "$0.runs"; cat "$0"', str(file)], headers={"x-team": "red"})
    for _ in range(2):
        assert {"x-api-key": "[masked]", "x-team": "the-blue-team"}.items() <= headers_seen(ariel).items()
    assert file.with_suffix(".json.runs").read_text() == "\n"

    accepted[0] = "second-of-two"
    assert refusal_of(ariel).endswith(
        "Unauthorized: [masked]?. Check the credentials in its `headers` and `headers_command`."
    )
    file.write_text(json.dumps({"X-Api-Key": "second-of-two"}))
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda n: ariel("fx", action="echo", args={"n": n})["n"], range(4))) == [0, 1, 2, 3]
    assert len(remote.ran) == 6


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-command"], "'no-such-command' cannot start"),
        (["sh", "-c", "echo hush$((1+1)); echo vault is sealed >&2; exit 3"], "exited with status 3: vault is sealed"),
        (["sh", "-c", "echo hush$((1+1))"], "did not print a JSON object"),
        ([sys.executable, "-Sc", r"""print('{"A": "hush%d\\nB: c"}' % 2)"""], "a character that HTTP does not allow"),
        (["sleep", "60"], "did not end within"),
    ],
)
def test_a_failing_headers_command_is_explained_without_its_output(front, remote, monkeypatch, command, cause):
    if command[0] == "sleep":
        monkeypatch.setattr("mcp_server.upstream.auth.headers_command.TIMEOUT_SECONDS", 0.1)
    assert cause in (message := refusal_of(front(headers_command=command)))
    assert "`headers_command`" in message and "hush2" not in message and not remote.requests
