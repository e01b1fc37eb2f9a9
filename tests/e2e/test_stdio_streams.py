"""Each kind of stdin and stdout takes another way through `server/stdio.py`."""

import json
import os
import socket
import subprocess

import pytest

from tests.support import unruly_server
from tests.support.upstreams import fixtures
from tests.support.web import eventually
from tests.support.wire import ARIEL, LEGACY

__all__ = ["fixtures"]
HELLO = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
PINGS = unruly_server.line(id=0, method="initialize", params=HELLO) + b"".join(
    unruly_server.line(id=number, method="ping") for number in range(1, 50)
)
COMMAND = [ARIEL, "serve", "--no-memory"]


def ids_in(output):
    return sorted(json.loads(line)["id"] for line in output.splitlines())


def test_files(tmp_path):
    (tmp_path / "in").write_bytes(PINGS)
    with (tmp_path / "in").open() as stdin, (tmp_path / "out").open("w") as stdout:
        subprocess.run(COMMAND, stdin=stdin, stdout=stdout, check=True)
    assert ids_in((tmp_path / "out").read_text()) == list(range(50))


def test_one_socket_for_both_which_stays_blocking():
    ours, theirs = socket.socketpair()
    with ours, theirs, subprocess.Popen(COMMAND, stdin=theirs, stdout=theirs), ours.makefile("rb") as answers:
        ours.sendall(PINGS)
        output = b"".join(answers.readline() for _ in range(50))
        blocking = os.get_blocking(theirs.fileno())
        ours.shutdown(socket.SHUT_WR)
    assert (ids_in(output), blocking) == (list(range(50)), True)


def test_it_ends_when_no_one_can_read_its_answers():
    with subprocess.Popen(COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as ariel:
        ariel.stdout.close()
        with pytest.raises(BrokenPipeError):
            eventually(lambda: not ariel.stdin.write(PINGS))
    assert ariel.returncode == 0


def test_a_full_pipe_keeps_lines_whole_and_in_order_and_blocks_nothing_else(fixtures):
    server = fixtures.server()
    front = fixtures.front({"up": fixtures.enter_context(unruly_server.entry("stdio")), "fx": server})
    texts = [str(number) * size for number in range(10) for size in (1, 3000, 1, 20_000)]
    logs = [{"method": "notifications/message", "params": {"level": "error", "data": text}} for text in texts]
    first = [unruly_server.line(**log).decode() for log in logs]
    front.tools()
    call = front.begin("up.give", {"first": first, "answer": '"result":{"content":[]}'})
    for number in range(20):  # while nothing is read
        front.begin("fx.echo", {"text": "x" * 3000})
        eventually(lambda wanted=number + 1: len(server.calls("echo")) == wanted)
    front.wire.finish(call)
    assert [params["data"] for params in front.heard("notifications/message")] == texts
