import os
from contextlib import AsyncExitStack

import pytest

from mcp_server.assembly import Resources, build_gateway
from mcp_server.config import load_config
from mcp_server.config.environment import Environment
from tests.support.upstreams import fixtures

__all__ = ["fixtures"]


@pytest.fixture
async def shared():
    yield (shared := Resources(linger=600))
    await shared.close()


@pytest.fixture
async def front(shared, fixtures, tmp_path):
    """`await front(servers)` is a running gateway. Its `stack.aclose()` stops it. None keeps the config as it is."""
    async with AsyncExitStack() as stacks:

        async def front(servers, cwd=tmp_path, env=None, **flags):
            path = tmp_path / "ariel.toml"
            if servers is not None:
                path.write_text(fixtures.toml(servers))
            flags = {"config": path, "data_dir": tmp_path / "data", "memory": False, **flags}
            gateway = build_gateway(load_config(flags, Environment(os.environ | (env or {}), cwd)), resources=shared)
            gateway.stack = await stacks.enter_async_context(AsyncExitStack())
            await gateway.stack.enter_async_context(gateway.running())
            return gateway

        yield front
