import asyncio
from types import SimpleNamespace

import pytest

from mcp_server.api.server_objects import FastMCPObject
from mcp_server.upstream.transports.in_process import InProcessTransport
from tests.support.shop import shop

pytestmark = pytest.mark.anyio


async def test_closing_with_messages_on_their_way_logs_no_failure(caplog):
    server = FastMCPObject(shop())
    for turns in range(40):
        transport = InProcessTransport(server)
        await transport.open(SimpleNamespace(receive=lambda _: None, lose=lambda _: None))
        for number in range(3):
            transport.send({"jsonrpc": "2.0", "id": number, "method": "ping"}, {})
        for _ in range(turns):
            await asyncio.sleep(0)
        await transport.close()
    assert "has failed" not in caplog.text
