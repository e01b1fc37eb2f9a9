"""Sign-in and a restart, against programs that are not ours. It needs Node 22 or later, and fails at the first miss.

The authorization server is node-oidc-provider, and the server behind it is Ariel's own HTTP, which checks its tokens.
The server that restarts is server-everything, on the TypeScript SDK.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx2
import tomlkit

from benchmarks.conformance import free_port, listening, on_loopback
from benchmarks.oidc_provider import CLIENT_ID, CLIENT_SECRET, running_provider
from benchmarks.outside import FOLDER, npm_install
from benchmarks.upstreams import NPM
from tests.support.harness import text_of
from tests.support.wire import ARIEL, run, serve

TOKEN_SECONDS = 8


def check(claim, holds, seen=""):
    print(f"{'ok' if holds else 'FAILED'}: {claim}", flush=True)
    if not holds:
        sys.exit(str(seen))


def flags_for(folder, **tables):
    folder.mkdir()
    (folder / "ariel.toml").write_text(tomlkit.dumps(tables))
    return ["--config", str(folder / "ariel.toml"), "--data-dir", str(folder / "data")]


def log_in(provider, server, account, flags):
    command = [ARIEL, "login", server, "--no-browser", *flags]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as login:
        if url := login.stdout.readline().strip():
            httpx2.get(provider.approve(url, account), trust_env=False)
    check(f"{account} signs in to '{server}'", login.returncode == 0)


def recall(server):
    return {"name": server, "arguments": {"action": "memory_recall", "args": {"query": "tea"}}}


def said(gateway, server):
    return text_of(gateway.request("tools/call", recall(server)))


def newest_login(provider):
    return [grant for grant in provider.grants if "refresh_token" in grant][-1]


def refresh(provider, grant):
    form = {"grant_type": "refresh_token", "refresh_token": grant["refresh_token"], "client_id": grant["client_id"]}
    return httpx2.post(f"{provider.issuer}/token", data=form, trust_env=False)


def sign_in(folder, stack, expiries):
    provider, port = stack.enter_context(running_provider(TOKEN_SECONDS)), free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    oidc = {"issuer": provider.issuer, "audience": url, "scopes": ["mcp"]}
    behind = [*flags_for(folder / "server", mcp={"oidc": oidc}), "--expose", "all", "--transport", "http"]
    stack.enter_context(listening(ARIEL, "serve", *behind, "--port", port=port))
    client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "scopes": ["mcp"]}
    entries = {"team": {}, "registered": {"oauth": client}, "robot": {"oauth": client, "grant": "client_credentials"}}
    servers = {name: entry | {"url": url, "prefix": name} for name, entry in entries.items()}
    flags = flags_for(folder / "gateway", servers=servers)
    gateways = [stack.enter_context(serve(*flags, "--no-memory", "--meta")) for _ in range(3)]
    first = gateways[0]

    check("a call says to log in", "ariel login team" in (text := said(first, "team")), text)
    log_in(provider, "team", "alice", flags)
    first("team", action="memory_remember", args={"key": "tea", "value": "Assam"})
    check("three running gateways use the login", all("Assam" in said(gateway, "team") for gateway in gateways))
    for _ in range(expiries):
        before = len(provider.grants)
        time.sleep(TOKEN_SECONDS + 1)
        calls = [(gateway, gateway.begin("tools/call", recall("team"))) for gateway in gateways * 5]
        texts = [text_of(gateway.finish(call)) for gateway, call in calls]
        check("15 calls at once work after the token expired", all("Assam" in text for text in texts), texts)
        errors = [grant.get("error") for grant in provider.grants[before:] if grant["grant"] == "refresh_token"]
        check(f"no refresh token is spent twice (refreshes: {len(errors)})", set(errors) == {None}, errors)

    latest = newest_login(provider)
    revocation = {"token": latest["refresh_token"], "client_id": latest["client_id"]}
    httpx2.post(f"{provider.issuer}/token/revocation", data=revocation, trust_env=False).raise_for_status()
    time.sleep(TOKEN_SECONDS + 1)
    check("after revocation, a call says to log in", "ariel login team" in (text := said(first, "team")), text)
    log_in(provider, "team", "alice", flags)
    check("the new login works", "Assam" in (text := said(first, "team")), text)

    logout = run("logout", "team", *flags)
    check("logout reports no trouble", (logout.returncode, logout.stderr) == (0, ""), logout.stderr)
    latest = newest_login(provider)
    check("the provider refuses the refresh token", refresh(provider, latest).json().get("error") == "invalid_grant")
    check("after logout, a call says to log in", "ariel login team" in (text := said(first, "team")), text)

    log_in(provider, "registered", "bob", flags)
    for server, claim in (("registered", "a client registered by hand"), ("robot", "the grant client_credentials")):
        recalled = first(server, **recall(server)["arguments"])
        check(f"{claim} works, as another owner", "Assam" not in json.dumps(recalled))

    tokens = {grant.get(kind) for grant in provider.grants for kind in ("access_token", "refresh_token")} - {None}
    files = (path for path in folder.rglob("*") if path.is_file() and "logins" not in path.parts)
    written = "".join([*(path.read_text("latin-1") for path in files), *(gateway.stderr for gateway in gateways)])
    check(f"none of {len(tokens)} tokens is in a log or another file", not any(token in written for token in tokens))


def restart(folder, stack):
    everything = npm_install(FOLDER / "servers-npm", NPM) / "mcp-server-everything"
    for transport, path in (("streamableHttp", "mcp"), ("sse", "sse")):
        port = free_port()
        flags = flags_for(folder / transport, servers={"ts": {"url": f"http://127.0.0.1:{port}/{path}"}})
        ariel = stack.enter_context(serve(*flags, "--no-memory", "--meta"))
        for start in ("its start", "a restart", "another"):
            with listening(everything, transport, port=port, env=on_loopback() | {"PORT": str(port)}):
                text = text_of(ariel.call("ts", {"action": "echo", "args": {"message": start}}))
                check(f"the first call after {start} works on {transport}", text.startswith(f"Echo: {start}"), text)


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench sign-in", description=__doc__)
    parser.add_argument("--expiries", type=int, default=3, help="how often the token is left to expire")
    parser.add_argument("--only", choices=("sign-in", "restart"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        if options.only != "restart":
            sign_in(Path(folder), stack, options.expiries)
        if options.only != "sign-in":
            restart(Path(folder), stack)


if __name__ == "__main__":
    main()
