import itertools
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.auth_server import CLIENT, AuthServer
from tests.support.own_logins import Browser, IdentityServer, config_of
from tests.support.remote_server import RemoteServer, Reply
from tests.support.web import Served

_numbers = itertools.count()
_PROGRAM = Path(__file__).parents[3] / "support" / "fixture_server.py"


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """One Ariel with keys and an identity provider, before a server of each kind."""
    folder = tmp_path_factory.mktemp("team")
    with ExitStack() as stack:
        identity, provider = stack.enter_context(IdentityServer()), stack.enter_context(AuthServer())
        remote, keyed = stack.enter_context(RemoteServer()), stack.enter_context(RemoteServer())
        provider.guard(remote)
        keyed.fault = lambda request: Reply(401) if "wrong" in request.headers["authorization"] else None
        servers = {
            "fx": {"url": remote.url},
            "registered": {"url": remote.url, "oauth": CLIENT},
            "keyed": {"url": keyed.url, "headers": {"Authorization": "Bearer ${personal:token}"}},
            "local": {
                "command": sys.executable,
                "args": [str(_PROGRAM), "--journal", str(folder / "journal")],
                "env": {"TOKEN": "${personal:token}"},
            },
        }
        (folder / "secret").write_text(CLIENT["client_secret"])
        toml = config_of(servers, identity.table(client_secret="${file:secret}"))
        settings = {"scripts": "write", "record": 1, "log_level": "debug", "expose": "upstreams,slot:episodes"}
        server = stack.enter_context(Served(folder, toml=toml, **settings))
        yield SimpleNamespace(server=server, identity=identity, provider=provider, remote=remote, keyed=keyed)
    assert "Traceback" not in server.stderr


@pytest.fixture
def person(team):
    """`person()` is someone new: a browser with their `name` and `key`."""

    def person(**options):
        name = f"person{next(_numbers)}"
        browser = Browser(name, team.server.key(name, **options))
        browser.name = name
        return browser

    return person
