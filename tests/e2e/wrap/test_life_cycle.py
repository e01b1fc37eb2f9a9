"""A wrapped server starts, fails and ends as it does directly, whatever happens to the rest of Ariel."""

import json
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support import roots_server
from tests.support.clients import put
from tests.support.harness import text_of
from tests.support.upstreams import is_running
from tests.support.web import eventually
from tests.support.wire import ARIEL, ERAS, Wire, WireError, run
from tests.support.wrapping import command_of, leave, next_of


def test_the_server_has_the_variables_and_the_folder_that_the_client_gave(wrapping, tmp_path):
    server, given = wrapping.server(), {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "ODD": "a=b ${c}"}
    bare = ["env", "-i", *(f"{name}={value}" for name, value in given.items())]
    with Wire([*bare, *wrapping.line(server)], cwd=tmp_path) as wrapped:
        assert psutil.Process(wrapped("pid")).environ() == given
        assert wrapped("env")["cwd"] == str(tmp_path)


def test_the_relay_imports_no_library(wrapping):
    wire = wrapping.wrap(wrapping.server(), env={"PYTHONPROFILEIMPORTTIME": 1})
    assert wire.tools() and wire("echo", text="a")
    leave(wire)
    imported = set(re.findall(r"^import time:.*\| +(\w+)", wire.stderr, re.MULTILINE))
    assert "mcp_server" in imported and wrapping.audit()
    assert not imported & {
        "asyncio",
        "cyclopts",
        "pydantic",
        "mcp",
        "fastmcp",
        "logging",
        "tiers",
        "filelock",
        "_hashlib",
    }


def test_settings_of_serve_and_a_broken_config_change_nothing(wrapping, tmp_path):
    put(tmp_path / "config/ariel/ariel.toml", "[mcp\ndata_dir = ")
    env = {"ARIEL_META": 1, "ARIEL_EXPOSE": "nonsense", "ARIEL_READ_ONLY": 1, "ARIEL_SHARED": 1, "ARIEL_PIN": "?"}
    for flags in ([], ["--timeout", "60"], ["--share", "owner"]):
        wire = wrapping.wrap(wrapping.server(), *flags, env=env)
        assert wire.names()[:2] == ["echo", "pid"] and wire("pid")


@pytest.mark.parametrize("fault", ["a file", "a full disk"])
def test_a_data_folder_that_cannot_be_written_disturbs_nothing(wrapping, fault):
    server, limit = wrapping.server(), []
    server.entry["args"] = [*server.args, "--journal=/dev/null"]
    if fault == "a file":
        put(wrapping.data, "")
    else:
        limit = ["sh", "-c", 'trap "" XFSZ; ulimit -f 0; exec "$@" 2>/dev/null', "sh"]
    with Wire([*limit, *wrapping.line(server)]) as wire:
        assert wire.tools() and wire("echo", text="a") == {"text": "a"}
        if fault == "a file":
            eventually(lambda: "is losing records" in wire.stderr)
        assert wire("echo", text="b") == {"text": "b"}
    assert wire.process.returncode == 0 and (fault == "a file" or not wrapping.audit())


def test_killing_the_background_process_disturbs_no_plain_relay_and_a_shared_server_comes_back(wrapping):
    plain, shared = wrapping.wrap(wrapping.server()), wrapping.wrap(wrapping.server(), "--share", "owner", name="sh")
    own, first = plain("pid"), shared("pid")
    os.kill(background := wrapping.report("status")["pid"], signal.SIGKILL)
    eventually(lambda: not is_running(background) and "ended unexpectedly" in shared.stderr)
    assert plain("pid") == own and shared("pid") != first


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("flags", [[], ["--timeout", "60"]], ids=["plain", "with a policy"])
def test_killing_the_relay_leaves_no_process(wrapping, number, flags):
    """The server ignores SIGTERM and the end of its input, and so does its child."""
    wire = wrapping.wrap(wrapping.server(fault="stubborn"), *flags)
    server, child, daemon = wire("spawn")
    os.kill(daemon, signal.SIGKILL)  # it has left the session, to outlive the server
    family = [each.pid for each in psutil.Process(wire.process.pid).children(recursive=True)]
    wire.process.send_signal(number)
    eventually(lambda: not any(map(is_running, [wire.process.pid, server, child, *family])))


@pytest.mark.skipif(sys.platform != "linux", reason="a thread's id is a target for a signal")
def test_a_signal_that_another_thread_receives_ends_the_relay(wrapping):
    wire = wrapping.wrap(wrapping.server())
    wire("pid")
    other = min(thread.id for thread in psutil.Process(wire.process.pid).threads() if thread.id != wire.process.pid)
    os.kill(other, signal.SIGTERM)
    assert wire.process.wait(20) == 128 + signal.SIGTERM


def test_a_server_that_ignores_the_end_of_its_input_still_ends_with_the_session(wrapping):
    wire = wrapping.wrap(wrapping.server(fault="stubborn"))
    server = wire("pid")
    wire.process.stdin.close()
    wire.process.wait(60)
    eventually(lambda: not is_running(server))


def test_a_servers_end_is_the_relays_with_its_status_and_its_stderr(wrapping):
    wire = wrapping.wrap(wrapping.server())
    with pytest.raises(EOFError, match="dying with"):
        wire.call("die", {})
    assert wire.process.wait(60) == 7
    assert [(call.outcome, call.cause) for call in wrapping.audit()] == [("error", "unavailable")]
    assert "exited with status 7" in run("doctor").stdout


@pytest.mark.parametrize(
    ("words", "cause", "status"),
    [
        (["x", "--", "no-such-program", "--token=hunter2hunter2"], "'no-such-program' was not found", 127),
        (["x", "--", "/"], "Permission denied", 127),
        (["x"], "There is no server 'x'", 2),
        (["x", "npx", "server"], "put its command after `--`", 2),
        (["x", "--expose", "agent", "--", "cat"], "Name one server", 2),
        (["x", "--detail", "names", "--", "cat"], "no effect without --meta", 2),
        (["x", "--effects", "a=fine", "--", "cat"], "--effects cannot be used", 2),
        (["x", "--url", "env:UNSET"], "UNSET is not set", 2),
    ],
)
def test_a_server_that_cannot_start_fails_with_the_cause(wrapping, words, cause, status):
    wire = Wire([ARIEL, "wrap", *words])
    with pytest.raises(WireError, match=cause):
        wire.__enter__()
    assert wire.process.wait(60) == status and cause in wire.stderr and "hunter2" not in wire.stderr


def test_a_command_may_be_one_line_and_have_flags_of_its_own(wrapping):
    line = " ".join(command_of(wrapping.server()))
    with Wire([ARIEL, "wrap", "fx", "--", line, "--label", "help"]) as wire:
        assert wire("keep")["argv"][-2:] == ["--label", "help"]
    assert run("wrap", "x", "--", sys.executable, "--help").stdout.startswith("usage:")


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("flags", [[], ["--timeout", "60"], ["--share", "owner"]], ids=["plain", "policy", "shared"])
def test_a_restart_keeps_the_session(wrapping, era, flags):
    wire = wrapping.wrap(wrapping.server(era=era), *flags, era=era)
    before = wire("pid")
    eventually(lambda: wrapping.report("status")["wrapped"])
    (restarted,) = wrapping.report("restart", "fx")["servers"]
    assert wire("pid") == restarted["pid"] != before and not is_running(before)
    assert "Did you mean" in run("restart", "fxx").stderr


@pytest.mark.parametrize("flags", [[], ["--timeout", "60"]], ids=["plain", "policy"])
def test_a_restarted_server_has_the_clients_roots_before_its_next_call(wrapping, flags):
    roots, call = [{"uri": "file:///project"}], {"name": "roots", "arguments": {}}

    def question():
        while (message := wire.receive()).get("method") != "roots/list":
            assert "result" not in message
        return message["id"]

    command = [ARIEL, "wrap", "fx", *flags, "--", sys.executable, roots_server.__file__]
    with Wire(command, capabilities={"roots": {}}) as wire, ThreadPoolExecutor(1) as thread:
        wire.send({"id": question(), "result": {"roots": roots}})
        eventually(lambda: wrapping.report("status")["wrapped"])
        restart = thread.submit(run, "restart", "fx")
        asked = question()
        early = wire.begin("tools/call", call)
        wire.send({"id": asked, "result": {"roots": roots}})
        assert json.loads(text_of(wire.finish(early))) == roots
        assert restart.result().returncode == 0


def test_an_entry_of_ariel_toml_is_served_as_itself_with_its_protections(wrapping, tmp_path):
    server = wrapping.server()
    entry = server.entry | {"env": {"WHO": "${USER_NAME}"}, "cwd": str(tmp_path), "exclude_tools": ["die"]}
    put(tmp_path / "config/ariel/ariel.toml", wrapping.toml({"fx": entry}, mcp={"meta": True}))
    with Wire([ARIEL, "wrap", "fx", "--exclude-tools", "hang"], env={"USER_NAME": "ann"}) as wire:
        assert {"echo", "die", "hang"} & set(wire.names()) == {"echo"}
        seen = wire("env")
    assert (seen["env"]["WHO"], seen["cwd"]) == ("ann", str(tmp_path))


def test_a_remote_server_that_forgets_the_session_gets_a_new_one_and_one_that_is_down_is_named(wrapping):
    server = wrapping.server("http")
    wire = wrapping.wrap(server)
    before = wire("pid")
    server.stop()
    assert "Server 'fx' cannot be reached" in text_of(wire.call("pid", {}))
    server.start()
    assert wire("pid") != before


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_what_a_server_pushes_arrives_and_a_cancellation_reaches_it(wrapping, transport):
    server = wrapping.server(transport)
    wire = wrapping.wrap(server, "--timeout", "60")
    eventually(lambda: transport == "stdio" or server.events("GET"))
    wire("add", name="fresh")
    next_of(wire, "notifications/tools/list_changed")
    assert "fresh" in wire.names()
    hanging = wire.begin("tools/call", {"name": "hang", "arguments": {}})
    eventually(lambda: server.calls("hang"))
    wire.send({"method": "notifications/cancelled", "params": {"requestId": hanging}})
    eventually(server.cancellations)


def test_a_script_whose_interpreter_is_gone_is_not_called_missing(tmp_path):
    script = tmp_path / "server"
    script.write_text(f"#!{tmp_path}/gone/python\n")
    script.chmod(0o755)
    (tmp_path / "ariel.toml").write_text(f"[servers.x]\ncommand = '{script}'")
    assert "names an interpreter" in run("wrap", "x", "--", script).stderr
    assert "names an interpreter" in run("catalog", "--config", tmp_path / "ariel.toml").stderr
