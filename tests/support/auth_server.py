"""A small OAuth authorization server that guards a RemoteServer. `scripts/bench sign-in` uses a real one."""

import base64
import json
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2

from tests.support.remote_server import LoopbackServer, Reply, rpc_error

CLIENT = {"client_id": "registered", "client_secret": "the-clients-own-secret"}


class AuthServer(LoopbackServer):
    """Refresh tokens rotate. Tokens look like no known credential, so only knowing them can mask them."""

    def __init__(self):
        super().__init__()
        self.access, self.refresh, self._codes = {}, {}, {}
        """Each live token, with its account and scope."""
        self.issuer = self.origin
        self.issued, self.spent, self.refresh_seconds, self.call_scope = [], [], 0, "read"

    def guard(self, server):
        def check(request):
            if request.path.startswith("/.well-known/"):
                named = {"authorization_servers": [self.issuer], "scopes_supported": ["read"]}
                return Reply(200, named | {"resource": server.url})
            token = request.headers.get("authorization", "").removeprefix("Bearer ")
            account, scope = self.access.get(token, (None, ""))
            if account is None:
                return Reply(401, rpc_error(None, f"Who is {token}?"), {"www-authenticate": "Bearer"})
            if request.method == "tools/call" and self.call_scope not in scope.split():
                challenge = f'Bearer error="insufficient_scope", scope="{self.call_scope}"'
                return Reply(403, "", {"www-authenticate": challenge})
            request.headers["account"] = account
            return None

        server.fault = check

    def approve(self, url, account="alice"):
        """Act as the person's browser. Gives the address that it is sent back to."""
        return httpx2.get(url, headers={"account": account}, trust_env=False).headers["location"]

    def answer(self, request):
        path, form = urlsplit(request.path).path, dict(parse_qsl(urlsplit(request.path).query or request.body.decode()))
        if path == "/register":
            return Reply(201, request.message | {"client_id": "dynamic"})
        if path == "/authorize":
            self._codes[code := secrets.token_hex(8)] = (request.headers["account"], form.get("scope", ""))
            outcome = {"error": "access_denied"} if request.headers["account"] == "nobody" else {"code": code}
            return Reply(
                302, "", {"location": f"{form['redirect_uri']}?{urlencode(outcome | {'state': form['state']})}"}
            )
        if path == "/token":
            return self._token(request, form)
        if path == "/revoke":
            self.refresh.pop(form["token"], None)
            self.access.pop(form["token"], None)
            return Reply(200)
        endpoints = {"authorization": "authorize", "token": "token", "registration": "register", "revocation": "revoke"}
        metadata = {f"{name}_endpoint": f"{self.origin}/{path}" for name, path in endpoints.items()}
        return Reply(200, metadata | {"issuer": self.issuer, "code_challenge_methods_supported": ["S256"]})

    def _token(self, request, form):
        basic = base64.b64decode(request.headers.get("authorization", "").removeprefix("Basic ")).decode()
        client = basic or f"{form.get('client_id')}:{form.get('client_secret', '')}"
        if client not in ("dynamic:", ":".join(CLIENT.values())):
            return Reply(401, {"error": "invalid_client"})
        if form["grant_type"] == "refresh_token":
            self.spent.append(form["refresh_token"])
            grant = self.refresh.pop(form["refresh_token"], None)
            time.sleep(self.refresh_seconds)
        else:
            grant = self._codes.pop(form["code"], None) if "code" in form else ("machine", form.get("scope", ""))
        if grant is None:
            return Reply(400, {"error": "invalid_grant", "error_description": f"Unknown: {form}"})
        access, refresh = (f"word{secrets.randbelow(10**9):09}" for _ in range(2))
        self.access[access] = self.refresh[refresh] = grant
        self.issued += [access, refresh]
        tokens = {"access_token": access, "refresh_token": refresh, "scope": grant[1]}
        return Reply(200, tokens | {"token_type": "Bearer", "expires_in": 3600})


def headers_seen(ariel):
    """A new login means a new session, which a second block then tells of."""
    result = ariel.call("fx", {"action": "headers"})
    assert not result.get("isError"), result
    return json.loads(result["content"][0]["text"])


def account_of(ariel):
    return headers_seen(ariel)["account"]


def refusal_of(ariel):
    return ariel.error("fx", action="headers")
