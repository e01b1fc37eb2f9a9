"""Access tokens of a real OpenID provider, node-oidc-provider on loopback, opening Ariel's HTTP. Needs Node 22."""

import json
import sys
import tempfile

from benchmarks.oidc_provider import running_provider
from tests.support.web import Served
from tests.support.wire import ERAS

AUDIENCE = "https://ariel.example.com/mcp"
CONFIG = """
[mcp.oidc]
issuer = "{issuer}"
audience = "{audience}"

[mcp.oidc.groups]
staff = "slot:episodes"
operators = "operator"
"""


def checks(provider, server):
    alice, bob, carol = (provider.access_token(account, AUDIENCE) for account in ("alice", "bob", "carol"))
    metadata = json.loads(server.fetch("/.well-known/oauth-protected-resource/mcp").text)
    yield "the metadata names the provider", metadata["authorization_servers"] == [provider.issuer]
    for era in ERAS:
        server.client(bob, era)("memory_episode_save", summary=era)
        by_key = server.client(server.key("bob"))("memory_episode_list")
        yield f"{era}: bob's token writes bob's memory", era in str(by_key)
        yield f"{era}: alice's does not read it", era not in str(server.client(alice, era)("memory_episode_list"))
    operator, staff, no_group = (set(server.client(token).names()) for token in (alice, bob, carol))
    yield f"groups narrow: {len(operator)}, {len(staff)} and {len(no_group)} tools", no_group < staff < operator
    statuses = [server.fetch("/metrics", token).status for token in (alice, bob, carol)]
    yield "only the operators' group reads /metrics", statuses == [200, 403, 403]
    elsewhere = provider.access_token("alice", "https://other.example.com/mcp")
    yield "a token for another audience is 401", server.fetch("/mcp", elsewhere, method="POST").status == 401
    yield "no token is in the log", not any(token in server.stderr for token in (alice, bob, carol, elsewhere))


def main():
    with running_provider() as provider, tempfile.TemporaryDirectory() as folder:
        toml = CONFIG.format(issuer=provider.issuer, audience=AUDIENCE)
        with Served(folder, toml=toml, expose="operator") as server:
            results = list(checks(provider, server))
    for claim, holds in results:
        print(f"{'ok    ' if holds else 'FAILED'} {claim}")
    sys.exit(not all(holds for _, holds in results))


if __name__ == "__main__":
    main()
