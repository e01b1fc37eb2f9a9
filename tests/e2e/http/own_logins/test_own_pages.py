"""Who may use a link, and what the pages refuse."""

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.own_logins import Browser, link_in, seen_by
from tiers import Exposure


@pytest.fixture
def ann(team, person):
    browser = person()
    browser.mcp = team.server.client(browser.key)
    browser.link = link_in(browser.mcp.call("fx_sign_in", {}))
    return browser


def test_someone_else_is_refused_and_the_link_still_works(ann, person):
    ben = person()
    assert ben.prove(ann.link).status_code == 403
    forced = {"browser": ben.client.cookies["ariel-browser"], "do": "connect"}
    assert ben.client.post(ann.link, data=forced).status_code == 403
    assert ben.press("key", key="ariel_no_key").status_code == 403
    ann.sign_in(ann.link)
    assert ann.open(ann.link).status_code == 410


def test_only_the_browser_that_began_can_finish(team, ann, person):
    ann.prove(ann.link)
    ann.press("connect", follow=False)
    ben, anns_other = person(), Browser(ann.name, ann.key)
    back = team.provider.approve(ann.next_address, "someone")
    for browser in (ben, anns_other):
        browser.prove(team.server.url.replace("/mcp", "/logins"))
    assert [browser.open(back).status_code for browser in (Browser("x"), ben, anns_other)] == [403, 400, 400]
    assert link_in(ann.mcp.call("fx_headers", {}))
    assert ann.open(back).status_code == 200
    assert seen_by(ann.mcp)["account"] == "someone"


def test_a_refusal_at_the_servers_provider_is_explained(ann):
    ann.client.headers["account"] = "nobody"
    ann.prove(ann.link)
    assert "access_denied" in ann.press("connect").text
    assert link_in(ann.mcp.call("fx_headers", {}))


def test_a_form_from_elsewhere_or_too_long_does_nothing(ann):
    ann.prove(ann.link)
    own = {"browser": ann.client.cookies["ariel-browser"], "do": "connect"}
    assert ann.client.post(ann.link, data=own | {"browser": "é"}).status_code == 403
    assert ann.client.post(ann.link, data=own, headers={"sec-fetch-site": "same-site"}).status_code == 403
    assert ann.client.post(ann.link, data=own | {"more": "x" * 40_000}).status_code == 413
    assert ann.client.get(ann.link, headers={"host": "elsewhere.example"}).status_code == 421
    assert ann.client.head(ann.link).status_code == 200


def test_a_proof_ends_with_its_key_and_is_of_no_use_in_another_browser(team, ann):
    assert 'value="connect"' in ann.prove(ann.link).text
    other = Browser("x")
    other.client.cookies.set("ariel-person", ann.client.cookies["ariel-person"])
    assert 'value="connect"' not in other.open(ann.link).text
    team.server.revoke(ann.key)
    assert 'value="connect"' not in ann.open(ann.link).text


@pytest.mark.parametrize("surface", [Exposure(read_only=True), Exposure("upstreams")])
def test_a_narrowed_key_proves_nothing_where_its_owner_may_have_access_tokens(team, ann, surface):
    job = Browser(ann.name, team.server.key(ann.name, surface=surface))
    team.server.revoke(ann.key)
    assert "That key is narrowed" in job.prove(ann.link).text


def test_every_page_has_the_headers(ann):
    for page in (ann.open(ann.link), ann.open(ann.link + "0"), ann.open(ann.link + "/x")):
        assert "default-src 'none'" in page.headers["content-security-policy"]
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
        assert (page.headers["cache-control"], page.headers["referrer-policy"]) == ("no-store", "no-referrer")


def test_the_access_token_names_the_owner_and_else_the_id_token(team, ann, monkeypatch):
    ann.open(ann.link)
    assert 'value="connect"' in ann.press("provider").text
    monkeypatch.setattr(team.identity, "opaque", True)
    second = Browser(ann.name)
    second.open(ann.link)
    assert f"You are pairwise-{ann.name}" in second.press("provider").text
    monkeypatch.setattr(team.identity, "id_claims", {"sub": ann.name})
    assert 'value="connect"' in second.press("provider").text


@pytest.mark.parametrize("claims", [{"nonce": "x"}, {"aud": "x"}, {"iss": "x"}, {"exp": 1}, {"azp": "x"}, None])
def test_an_id_token_for_something_else_proves_nothing(team, ann, monkeypatch, claims):
    if claims:
        monkeypatch.setattr(team.identity, "id_claims", claims)
    else:
        monkeypatch.setattr(team.identity, "id_key", rsa.generate_private_key(65537, 2048))
    ann.open(ann.link)
    assert "Its ID token is" in ann.press("provider").text
    assert 'value="connect"' not in ann.open(ann.link).text


def test_the_identity_providers_answer_to_another_browser_proves_nothing(team, ann):
    other = Browser("x")
    for browser in (ann, other):
        browser.open(ann.link)
        browser.press("provider", follow=False)
    assert "was not begun here" in other.open(team.identity.approve(ann.next_address, ann.name)).text
