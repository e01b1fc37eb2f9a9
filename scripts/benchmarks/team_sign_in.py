"""Two people sign in for themselves in Chromium, on two replicas on PostgreSQL. It needs Node 22 or later.

node-oidc-provider is both the team's identity provider and the upstream's authorization server.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx2
import jwt

from benchmarks.oidc_provider import CLIENT_ID, CLIENT_SECRET, running_provider
from tests.support.databases import ThrowawayPostgres
from tests.support.own_logins import AUDIENCE, LOGIN_KEY, config_of, rows_of, seen_by, story
from tests.support.page import chromium
from tests.support.remote_server import RemoteServer, Reply
from tests.support.web import Served

TOKEN_SECONDS = 10
PEOPLE = ("alice", "bob")


def check(claim, holds):
    print(f"{'ok' if holds else 'FAILED'}: {claim}", flush=True)
    if not holds:
        sys.exit(1)


def guard(remote, provider):
    """Let in only the provider's tokens for this server, and note whose each is."""
    keys = jwt.PyJWKSet.from_dict(httpx2.get(f"{provider.issuer}/jwks", trust_env=False).json())

    def fault(request):
        if request.path.startswith("/.well-known/"):
            named = {"authorization_servers": [provider.issuer], "scopes_supported": ["mcp"]}
            return Reply(200, named | {"resource": remote.url})
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        try:
            request.headers["account"] = jwt.decode(token, keys.keys[0].key, ["RS256"], audience=remote.url)["sub"]
        except jwt.PyJWTError:
            return Reply(401, "", {"www-authenticate": "Bearer"})
        return None

    remote.fault = fault


def outlive_the_tokens(provider, replicas):
    time.sleep(TOKEN_SECONDS + 1)
    tokens = {name: provider.access_token(name, AUDIENCE) for name in PEOPLE}
    before = len(provider.grants)
    callers = [(name, replica.client(tokens[name])) for name in PEOPLE for replica in replicas * 4]
    with ThreadPoolExecutor(len(callers)) as threads:
        right = list(threads.map(lambda caller: seen_by(caller[1])["account"] == caller[0], callers))
    check(f"{len(right)} calls at once, on both replicas, work after the tokens expired", all(right))
    errors = [grant.get("error") for grant in provider.grants[before:] if grant["grant"] == "refresh_token"]
    check(f"no refresh token is spent twice (refreshes: {len(errors)})", set(errors) == {None})


def main():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        provider, remote = stack.enter_context(running_provider(TOKEN_SECONDS)), stack.enter_context(RemoteServer())
        guard(remote, provider)
        oidc = {"issuer": provider.issuer, "audience": AUDIENCE, "scopes": ["mcp"]}
        toml = config_of({"fx": {"url": remote.url}}, oidc | {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET})
        settings = {"database_url": stack.enter_context(ThrowawayPostgres()).url, "login_key": LOGIN_KEY, "record": 1}
        replicas = [stack.enter_context(Served(Path(folder, name), toml=toml, **settings)) for name in "ab"]
        browser = stack.enter_context(chromium())
        tabs = {name: browser.new_context(extra_http_headers={"x-account": name}).new_page() for name in PEOPLE}
        token_of = partial(provider.access_token, audience=AUDIENCE)
        story(replicas, token_of, tabs, check, partial(outlive_the_tokens, provider, replicas))

        kinds = ("access_token", "refresh_token", "id_token")
        tokens = {grant.get(kind) for grant in provider.grants for kind in kinds} - {None}
        written = [path.read_text("latin-1") for path in Path(folder).rglob("*") if path.is_file()]
        written += [str(rows_of(replicas[0])), *(replica.stderr for replica in replicas)]
        leaked = any(token in text for token in tokens for text in written)
        check(f"none of {len(tokens)} tokens is readable in a log, a file or the table", not leaked)


if __name__ == "__main__":
    main()
