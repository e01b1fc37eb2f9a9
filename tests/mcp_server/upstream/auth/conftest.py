import asyncio
import threading

import httpx2
import pytest

from mcp_server.config import load_config
from mcp_server.upstream.auth.login import log_in
from mcp_server.upstream.entries import find_entry, launch_for


@pytest.fixture
def front(start, fixtures, remote):
    def front(flags=None, **keys):
        return start(
            fixtures.toml({"fx": {"url": remote.url, **keys}}), memory=False, **({"meta": "1"} | (flags or {}))
        )

    return front


@pytest.fixture
def launch(tmp_path):
    def launch(owner=None):
        config = load_config({"config": tmp_path / "ariel.toml", "data_dir": tmp_path / "data"})
        return launch_for(*find_entry(config, "fx"), config, owner), config.settings.data_dir

    return launch


@pytest.fixture
def login(launch, provider):
    def login(account="alice", owner=None):
        def browse(url, _):
            threading.Thread(target=lambda: httpx2.get(provider.approve(url, account), trust_env=False)).start()

        return asyncio.run(log_in(*launch(owner), browse, 30))

    return login
