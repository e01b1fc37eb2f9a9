"""Clients that stall, and more connections than the process has files for."""

import http.client
import socket
from contextlib import ExitStack, closing

import psutil
import pytest

from slots.options import MIB
from tests.support.web import Refused, Served, bearer, connect, eventually
from tests.support.wire import ERAS


def status_of(client):
    try:
        client.tools()
    except Refused as refused:
        return refused.status, refused.text
    return 200, ""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"body_timeout": 4, "max_request_bytes": 48 * MIB, "max_text_bytes": 48 * MIB}
    with Served(tmp_path_factory.mktemp("slow"), expose="context", **settings) as server:
        yield server
    assert server.process.returncode == 0, server.stderr


def test_a_stalled_body_is_refused_at_its_deadline(server):
    key = server.key()
    with ExitStack() as stack:
        stalled = [stack.enter_context(closing(connect(server.port))) for _ in range(6)]
        for connection in stalled:
            connection.request("POST", "/mcp", None, bearer(key) | {"Content-Length": str(MIB)})
            connection.send(b" " * 300_000)
        assert server.client(key).names()
        for connection in stalled:
            response = connection.getresponse()
            assert (response.status, response.will_close) == (408, True)
            assert b"ARIEL_BODY_TIMEOUT" in response.read()
    assert server.client(key).request("tools/list", {"_meta": {"padding": "x" * MIB}})["tools"]


@pytest.mark.parametrize("era", ERAS)
def test_a_client_that_does_not_read_is_refused_more_and_then_dropped(server, era):
    key = server.key()
    deaf, same_key, bystander = server.client(key, era), server.client(key), server.client(server.key())
    source = f"def f(a='{'x' * 33 * MIB}'): pass"  # its outline is as large
    deaf.begin("tools/call", {"name": "memory_compress", "arguments": {"text": source}})
    assert "unread" in eventually(lambda: status_of(same_key)[1])
    assert status_of(bystander)[0] == 200
    eventually(lambda: status_of(same_key)[0] == 200)
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        deaf.response.read()


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="another process's limits can be set only on Linux")
def test_at_the_limit_of_open_files_new_connections_are_refused_and_old_ones_work(server):
    client = server.client(server.key())
    assert client.names()
    psutil.Process(server.process.pid).rlimit(psutil.RLIMIT_NOFILE, (100, 100))
    with ExitStack() as stack:
        for _ in range(130):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))
        refused = server.fetch("/healthz")
        assert refused.status == 503 and "open files" in refused.text
        assert client("memory_compress", text="ERROR one")["text"] == "ERROR one"
    eventually(lambda: server.fetch("/healthz").status == 200)
    assert server.stderr.count("open files") == 1 and "Traceback" not in server.stderr
