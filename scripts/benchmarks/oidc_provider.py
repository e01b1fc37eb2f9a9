"""A real authorization server on loopback: node-oidc-provider, from npm. It needs Node 22 or later.

Its access tokens are RS256 JWTs whose `aud` is the resource asked for. `alice` has the `groups` staff and operators,
`bob` staff, and anyone else none. Refresh tokens rotate, and spending one twice revokes the whole grant.
"""

import base64
import hashlib
import json
import secrets
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx2

from benchmarks.outside import FOLDER, npm_install

PACKAGE = "oidc-provider@9.13.3"
CLIENT_ID, CLIENT_SECRET = "example", "example-client-secret"
_REDIRECT_URI = "http://127.0.0.1/callback"


class Provider:
    def __init__(self, issuer):
        self.issuer = issuer
        self.grants = []
        """Each token request so far: its `grant`, and its `error` or the tokens that it got."""

    def approve(self, url, account):
        """Act as `account`'s browser at an authorization URL. Gives the address that it is sent back to."""
        with httpx2.Client(headers={"x-account": account}, trust_env=False) as browser:
            while url.startswith(f"{self.issuer}/"):
                response = browser.get(url)
                assert response.is_redirect, response.text
                url = str(response.url.join(response.headers["location"]))
        return url

    def access_token(self, account, audience):
        """A token from the authorization code flow. `audience` is an absolute URI."""
        verifier = secrets.token_urlsafe(32)
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
        both = {"client_id": CLIENT_ID, "redirect_uri": _REDIRECT_URI, "resource": audience}
        asked = {"response_type": "code", "scope": "mcp", "code_challenge": challenge, "code_challenge_method": "S256"}
        back = httpx2.URL(self.approve(str(httpx2.URL(f"{self.issuer}/auth", params=both | asked)), account))
        form = both | {"grant_type": "authorization_code", "code": back.params["code"], "code_verifier": verifier}
        response = httpx2.post(f"{self.issuer}/token", data=form, auth=(CLIENT_ID, CLIENT_SECRET), trust_env=False)
        return response.raise_for_status().json()["access_token"]


@contextmanager
def running_provider(token_seconds=600):
    folder = FOLDER / "oidc-provider"
    npm_install(folder, [PACKAGE])
    command = ["node", Path(__file__).with_suffix(".mjs"), folder, str(token_seconds)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        issuer = next((line.strip() for line in process.stdout if line.startswith("http")), None)
        provider = Provider(issuer or sys.exit("The provider did not start. Is Node 22 or later on the PATH?"))

        def record():
            for line in process.stdout:
                if line.startswith("{"):
                    provider.grants.append(json.loads(line))

        (reader := threading.Thread(target=record)).start()
        try:
            yield provider
        finally:
            process.terminate()
            reader.join()
