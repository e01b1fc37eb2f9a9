"""Each limit of a call at its default, just under and just over, in a server whose memory is capped."""

import json
import resource
import sys

import pytest

from slots.options import MIB
from tests.support.wire import WireError, serve


@pytest.fixture
def server():
    with serve("--expose", "agent", env={"MALLOC_ARENA_MAX": 2}) as server:
        if sys.platform == "linux":
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (768 * MIB, 768 * MIB))
        yield server


def test_request_size(server):
    def request_of(size):
        params = {"name": "memory_compress", "arguments": {"text": "", "max_lines": 1}}
        envelope = len(json.dumps({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}))
        params["arguments"]["text"] = "." * (size - envelope)
        return server.request("tools/call", params)

    assert not request_of(8 * MIB)["isError"]
    with pytest.raises(WireError, match="ARIEL_MAX_REQUEST_BYTES"):
        request_of(8 * MIB + 1)
    assert server("memory_stats")["l4_facts"] == 0


def test_text_size_listing_limit_and_depth(server):
    def nested(depth):
        value = {}
        for _ in range(depth - 2):
            value = {"in": value}
        return value

    text = "é word " * (MIB // 8)
    assert "ARIEL_MAX_TEXT_BYTES" in server.error("wiki_add", title="Over", content=text + "x")
    server("wiki_add", title="Under", content=text)
    assert server("wiki_read", path="Under")["content"] == text
    assert server("dream", query="word")["result_count"] == 1

    assert "ARIEL_MAX_LIMIT" in server.error("wiki_list", limit=1001)
    assert server("wiki_list", limit=1000)["count"] == 1

    server("memory_hook", event="memory_pressure", payload=nested(64))
    for depth in (65, 190):
        assert "ARIEL_MAX_DEPTH" in server.error("memory_hook", event="memory_pressure", payload=nested(depth))
    assert "ARIEL_MAX_DEPTH" in server.error("memory_hook", event="memory_pressure", payload="[" * 100_000)


def test_a_request_too_deep_to_parse_is_still_answered(server):
    deep = "[" * 5000 + "]" * 5000
    request = (
        f'{{"jsonrpc":"2.0","id":77,"method":"tools/call","params":{{"name":"think","arguments":{{"text":{deep}}}}}}}\n'
    )
    server.process.stdin.write(request.encode())
    server.process.stdin.flush()
    with pytest.raises(WireError, match="ARIEL_MAX_DEPTH"):
        server.finish(77)
