"""For people's own logins: an identity provider, a browser without Chromium, and the story of two replicas."""

import base64
import hashlib
import html
import json
import re
import time
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import tomlkit
from cryptography.hazmat.primitives.asymmetric import rsa
from sqlalchemy import select

from slots.store.tables import logins
from tests.support.auth_server import CLIENT, AuthServer
from tests.support.harness import text_of
from tests.support.remote_server import Reply
from tests.support.wire import LEGACY, MODERN

AUDIENCE = "https://ariel.example.com/mcp"
LOGIN_KEY = "a key for tests alone, and long enough"
_LINK = re.compile(r"https?://\S+/logins/link/[0-9a-f]+")


class IdentityServer(AuthServer):
    """An OpenID provider. As at Entra, an ID token's `sub` is not the access token's."""

    def __init__(self):
        super().__init__()
        self.key, self.id_claims, self.opaque, self._asked = rsa.generate_private_key(65537, 2048), {}, False, {}
        self.id_key = self.key

    def table(self, **more):
        return {"issuer": self.issuer, "audience": AUDIENCE, **CLIENT, **more}

    def access_token(self, account, audience=AUDIENCE):
        return self._signed({"sub": account, "aud": audience}, self.key)

    def answer(self, request):
        address = urlsplit(request.path)
        if address.path == "/keys":
            published = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
            return Reply(200, {"keys": [published | {"kid": "one"}]})
        reply = super().answer(request)
        if address.path == "/authorize":
            code = dict(parse_qsl(urlsplit(reply.headers["location"]).query)).get("code")
            self._asked[code] = dict(parse_qsl(address.query))
        elif address.path == "/token" and reply.status == 200:
            return self._with_identity(dict(parse_qsl(request.body.decode())), reply)
        elif address.path.startswith("/.well-known/"):
            reply.body["jwks_uri"] = f"{self.origin}/keys"
        return reply

    def _with_identity(self, form, reply):
        asked, (account, _) = self._asked[form["code"]], self.access[reply.body["access_token"]]
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        if challenge.decode().rstrip("=") != asked["code_challenge"]:
            return Reply(400, {"error": "invalid_grant"})
        claims = {"sub": f"pairwise-{account}", "aud": CLIENT["client_id"], "nonce": asked["nonce"]}
        reply.body["id_token"] = self._signed(claims | self.id_claims, self.id_key)
        if not self.opaque:
            reply.body["access_token"] = self.access_token(account)
        return reply

    def _signed(self, claims, key):
        return jwt.encode({"iss": self.issuer, "exp": int(time.time()) + 600} | claims, key, "RS256", {"kid": "one"})


class Browser:
    """It keeps cookies, and follows redirects and refreshes. The mock providers know it as `account`."""

    def __init__(self, account, key=None):
        self.key = key
        self.client = httpx2.Client(headers={"account": account}, follow_redirects=True, trust_env=False, timeout=60)

    def open(self, url):
        self.page = self.client.get(url)
        return self.page

    def press(self, action, *, follow=True, **fields):
        assert f'name="do" value="{action}"' in self.page.text, self.page.text
        own = {"browser": re.search(r'name="browser" value="(\w+)"', self.page.text)[1], "do": action}
        self.page = self.client.post(self.page.url, data=own | fields)
        if follow and self.next_address:
            self.open(self.next_address)
        return self.page

    @property
    def next_address(self):
        found = re.search(r'content="0; url=([^"]+)"', self.page.text)
        return html.unescape(found[1]) if found else None

    def prove(self, url):
        if 'value="key"' in self.open(url).text:
            self.press("key", key=self.key)
        return self.page

    def sign_in(self, link, **tokens):
        self.prove(link)
        self.press("connect", **{f"token-{name}": value for name, value in tokens.items()})
        assert "You are signed in" in self.page.text, self.page.text


def config_of(servers, oidc=None):
    return tomlkit.dumps({"servers": servers} | ({"mcp": {"oidc": oidc}} if oidc else {}))


def link_in(result):
    found = _LINK.search(json.dumps(result).replace("\\n", " "))
    assert found, result
    return found[0]


def seen_by(client, tool="fx_headers"):
    """The headers that reached the server."""
    result = client.call(tool, {})
    assert not result.get("isError"), result
    return json.loads(result["content"][0]["text"])


def rows_of(server):
    with server.store.connection(writes=False) as connection:
        return connection.execute(select(logins).order_by(logins.c.id)).all()


def change_rows(server, kind, **values):
    with server.store.connection(writes=True) as connection:
        connection.execute(logins.update().where(logins.c.name.startswith(kind)).values(**values))


def story(replicas, token_of, tabs, check, while_signed_in=lambda: None):
    """Alice and Bob sign in to `fx` on the first replica, and call on the second. `tabs` has a Chromium tab of each."""
    first, second = replicas

    def call(name, replica):
        with replica.client(token_of(name), {"alice": LEGACY, "bob": MODERN}[name]) as client:
            return client.call("fx_headers", {})

    def account(name, replica):
        result = call(name, replica)
        return None if result.get("isError") else json.loads(result["content"][0]["text"])["account"]

    def press(tab, button, awaited):
        tab.get_by_role("button", name=button).click()
        tab.get_by_text(awaited).wait_for()

    links = {name: link_in(call(name, first)) for name in tabs}
    check("a preview of a link gets its page", httpx2.get(links["alice"], trust_env=False).status_code == 200)
    tabs["bob"].goto(links["alice"])
    press(tabs["bob"], "organization's account", "this link is for someone else")
    check("bob is refused alice's link", tabs["bob"].get_by_role("button", name="Continue to sign in").count() == 0)
    check("the second replica has no login of alice's yet", account("alice", second) is None)

    tabs["alice"].goto(links["alice"])
    press(tabs["alice"], "organization's account", "Continue to sign in")
    press(tabs["alice"], "Continue to sign in", "You are signed in to fx")
    check("alice signs in on one replica, and the server sees her on the other", account("alice", second) == "alice")
    check("bob is still asked to sign in", "/logins/link/" in text_of(call("bob", second)))
    tabs["bob"].goto(links["bob"])
    press(tabs["bob"], "Continue to sign in", "You are signed in to fx")
    seen = [account(name, replica) for name in tabs for replica in (second, first)]
    check("the server sees each as themselves, from both replicas", seen == ["alice", "alice", "bob", "bob"])
    check("a used link is refused", tabs["alice"].goto(links["alice"]).status == 410)

    while_signed_in()

    tabs["alice"].goto(first.url.replace("/mcp", "/logins"))
    press(tabs["alice"], "Sign out of fx", "its provider has revoked the login")
    again = call("alice", second)
    check("after she signs out on one replica, the other asks again", "/logins/link/" in text_of(again))
    check("bob's login goes on", account("bob", second) == "bob")
    check("her new link opens", tabs["alice"].goto(link_in(again)).status == 200)
    change_rows(first, "link/", expires=time.time() - 1)
    check("an expired link is refused", tabs["alice"].goto(link_in(again)).status == 410)
