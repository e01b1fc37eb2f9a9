"""Ariel's own lines on stderr: their time, and `log_level`."""

import os
import pty
import re
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.web import Served, eventually
from tests.support.wire import ARIEL, run

STAMPED = re.compile(r"(\S+Z) ariel: (.*)")
PRIVATE = "the cellar key is under the mat"


def lines_of(stderr):
    """Each must have a time, of about now."""
    found = [STAMPED.fullmatch(line) for line in stderr.splitlines()]
    assert all(found), stderr
    assert all(abs(datetime.now(UTC) - datetime.fromisoformat(line[1])) < timedelta(minutes=10) for line in found)
    return [line[2] for line in found]


@pytest.mark.parametrize("shared", [0, 1])
def test_debug_adds_calls_and_servers_and_no_values(fronts, shared):
    fronts.configure({"fx": fronts.server("http").entry | {"headers": {"X-Token": "opensesame"}}})
    env = {"ARIEL_SHARED": shared, "TZ": "Asia/Tokyo"}
    wire = fronts.join("--log-level", "debug", "--meta", env=env)
    wire.call("think", {"text": PRIVATE})
    wire.call("fx", {"action": "echo", "args": {"text": PRIVATE}})
    eventually(lambda: "fx_echo" in wire.stderr)
    debug = [line.split(" in ")[0] for line in lines_of(wire.stderr) if not line.startswith("serving")]
    assert sorted(debug) == ["debug: Server 'fx' is connected.", "debug: fx_echo through fx: ok", "debug: think: ok"]
    assert "cellar" not in wire.stderr and "opensesame" not in wire.stderr


@pytest.mark.parametrize("shared", [0, 1])
def test_each_client_has_its_own_level_from_a_flag_a_variable_or_the_file(fronts, shared):
    fronts.configure({}, mcp={"log_level": "warning"})
    env = {"ARIEL_SHARED": shared, "ARIEL_METTA": 1}
    wires = [
        fronts.join(env=env),
        fronts.join(env=env | {"ARIEL_LOG_LEVEL": "ERROR"}),
        fronts.join("--log-level", "info", env=env | {"ARIEL_LOG_LEVEL": "error"}),
    ]
    for wire in wires:
        wire.call("dream", {"query": "tea"})
    kinds = [[line.split()[0] for line in lines_of(wire.stderr)] for wire in wires]
    assert kinds == [["warning:"], [], ["warning:", "serving"]]


def test_http_logs_a_call_without_its_key(tmp_path):
    with Served(tmp_path, log_level="debug") as server:
        key = server.key()
        server.client(key).call("think", {"text": PRIVATE})
        assert lines_of(server.stderr)[-1].startswith("debug: think: ok in ")
        assert key not in server.stderr and "cellar" not in server.stderr


def test_a_wrong_level_names_the_right_ones():
    done = run("serve", "--log-level", "loud")
    (line,) = lines_of(done.stderr)
    assert done.returncode == 2 and "--log-level" in line and "debug" in line


def test_a_terminal_gets_no_time():
    screen, device = pty.openpty()
    try:
        subprocess.run([ARIEL, "serve"], stdin=subprocess.DEVNULL, stderr=device, timeout=120, check=True)
        assert os.read(screen, 100).startswith(b"ariel: serving ")
    finally:
        os.close(screen)
        os.close(device)
