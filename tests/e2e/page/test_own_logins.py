"""People's own logins in Chromium. `scripts/bench team-sign-in` tells the same story with a real provider."""

from contextlib import ExitStack

from tests.support.auth_server import AuthServer
from tests.support.own_logins import LOGIN_KEY, IdentityServer, config_of, link_in, seen_by, story
from tests.support.page import HOSTILE, HOSTILE_SHOWN, check_accessible, follow
from tests.support.remote_server import RemoteServer
from tests.support.web import Served


def test_two_people_sign_in_on_one_replica_and_call_on_the_other(browser, postgres, tmp_path):
    def check(claim, holds):
        assert holds, claim

    with ExitStack() as stack:
        identity, provider, remote = (stack.enter_context(it()) for it in (IdentityServer, AuthServer, RemoteServer))
        provider.guard(remote)
        toml = config_of({"fx": {"url": remote.url}}, identity.table())
        settings = {"database_url": postgres.empty_database(), "login_key": LOGIN_KEY, "memory": 0}
        replicas = [stack.enter_context(Served(tmp_path / name, toml=toml, **settings)) for name in "ab"]
        tabs = {}
        for name in ("alice", "bob"):
            tabs[name] = stack.enter_context(browser.new_context(extra_http_headers={"account": name})).new_page()
        story(replicas, identity.access_token, tabs, check)
    sent = {request.headers.get("authorization", "").removeprefix("Bearer ") for request in remote.requests}
    assert sent <= {"", *provider.issued}, "only the server's own tokens reach it"
    assert not any("Traceback" in replica.stderr for replica in replicas)


def test_a_person_enters_a_token_with_their_key_and_signs_out(page, tmp_path):
    owner = "<b>ann</b>"
    with RemoteServer() as remote:
        entry = {"url": remote.url, "headers": {"X-Key": "${personal:api_key}"}, "description": HOSTILE}
        with Served(tmp_path, toml=config_of({"fx": entry}), memory=0) as server:
            key = server.key(owner)
            client = server.client(key)
            page.goto(link_in(client.call("fx_sign_in", {})))
            assert f"This link is for {owner}." in page.inner_text("main")
            check_accessible(page)
            page.get_by_label("Your Ariel key").fill(key)
            follow(page, "button", "Continue with the key")
            assert HOSTILE_SHOWN in page.inner_text("main")
            page.get_by_label("Your api key for fx").fill("anns-own-0123")
            follow(page, "button", "Save")
            seen_by(client)
            assert remote.received("tools/call")[-1].headers["x-key"] == "anns-own-0123"
            follow(page, "link", "Your logins")
            check_accessible(page)
            follow(page, "button", "Sign out of fx")
            assert link_in(client.call("fx_headers", {}))
            follow(page, "button", "Forget me in this browser")
            assert page.get_by_label("Your Ariel key").is_visible()
