import os
from contextlib import ExitStack, chdir

import pytest
from hypothesis import settings

from mcp_server.masking import known
from tests.support.harness import InProcess

pytest_plugins = ["tests.support.databases", "tests.support.keychain", "tests.support.oauth_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def isolated_cache(tmp_path_factory):
    """One snapshot of the code serves all tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="session")
def outside_the_checkout(tmp_path_factory):
    """Memory belongs to the working directory's project, and a write leaves an id in its repository."""
    with chdir(tmp_path_factory.mktemp("cwd")):
        yield


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    """No test, and no process that one starts, sees the developer's own settings, config, store or keychain."""
    for name in [name for name in os.environ if name.startswith(("ARIEL_", "OTEL_", "TRACEPARENT"))]:
        monkeypatch.delenv(name)
    for name in ("COLUMNS", "DBUS_SESSION_BUS_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setattr(known, "by_folder", {})  # an earlier test's secrets
    monkeypatch.setattr(known, "unreadable", set())
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def start(tmp_path):
    """Start in-process gateways that share a data folder: `start(expose="agent", toml="...")`."""
    with ExitStack() as stack:

        def start(toml=None, **flags):
            if toml is not None:
                flags["config"] = tmp_path / "ariel.toml"
                flags["config"].write_text(toml, encoding="utf-8")
            return stack.enter_context(InProcess(**{"data_dir": tmp_path / "data", **flags}))

        yield start


@pytest.fixture
def ariel(start, database):
    """Every built-in tool, flat, on each database engine."""
    return start(expose="all", **database)
