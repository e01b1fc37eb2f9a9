"""The background process gets SIGSTOP. Its clients go on, and nothing runs twice or late."""

import json
import os
import signal
import socket
import threading

import pytest

from mcp_server.ipc import listen
from mcp_server.sharing import link
from mcp_server.sharing.liveness import Unresponsive, wait_for
from tests.support.harness import text_of
from tests.support.upstreams import Front, is_running
from tests.support.web import eventually
from tests.support.wire import ARIEL, Wire
from tests.support.wrapping import command_of

SHARED = {"ARIEL_SHARED": 1, "ARIEL_SHARED_LINGER": 60, "ARIEL_SEMANTIC": 0}


def suspend(fronts):
    pid = fronts.status()["pid"]
    os.kill(pid, signal.SIGSTOP)
    return pid


def resume(fronts, pid):
    """It returns when the process has dealt with all that waited for it."""
    os.kill(pid, signal.SIGCONT)
    eventually(lambda: not fronts.status()["clients"])
    assert fronts.status()["processes"][0]["pid"] == pid


def test_clients_go_on_and_their_failed_calls_are_not_run_later(fronts):
    server = fronts.server()
    fronts.configure({"up": server})
    calling, flooding, leaving = (Front(fronts.join(), meta=False) for _ in range(3))
    running = calling.begin("up.hang")
    eventually(lambda: server.calls("hang"))
    pid = suspend(fronts)

    unread = calling.begin("up.echo", {"text": "unread"})
    leaving.wire.process.stdin.close()
    newcomer = fronts.spawn()
    flooding.wire.send({"method": "notifications/progress", "params": {"message": "x" * 2_000_000}})
    for call, name in ((running, "up_hang"), (unread, "up_echo")):
        assert f"stopped answering while `{name}` ran" in text_of(calling.wire.finish(call))
    assert leaving.wire.process.wait(60) == 0
    for wire in (calling.wire, flooding.wire, fronts.enter_context(newcomer)):
        assert wire("up_pid")
        assert f"process {pid} is suspended" in wire.stderr and "privately" in wire.stderr

    resume(fronts, pid)
    assert (len(server.calls("hang")), server.calls("echo")) == (1, [])


def test_a_slow_call_outlasts_many_pings_and_a_short_suspension(fronts):
    fronts.configure({"up": fronts.server()})
    front = Front(fronts.join(), meta=False)
    call = front.begin("up.ask", {"word": "Who?"})
    question = front.wait_for("elicitation/create")["id"]
    os.kill(suspend(fronts), signal.SIGCONT)
    eventually(lambda: fronts.status()["clients"][0]["connected_seconds"] > 4)
    front.wire.send({"id": question, "result": {"action": "decline"}})
    assert json.loads(text_of(front.wire.finish(call))) == [{"action": "decline"}]
    assert "warning" not in front.wire.stderr


def test_the_commands_name_it_and_stop_ends_it_with_its_servers(fronts):
    fronts.configure({"up": fronts.server(fault="stubborn")})
    front = Front(fronts.join(), meta=False)
    family = front("up.spawn")
    pid = suspend(fronts)

    status = json.loads(fronts.command("status", "--json").stdout)
    assert (status["pid"], status["unresponsive"]) == (pid, [{"pid": pid, "problem": "is suspended"}])
    shown, refused = fronts.command("status", env={"COLUMNS": 200}), fronts.command("restart", "up")
    assert (shown.returncode, refused.returncode) == (0, 1)
    assert f"kill -CONT {pid}" in shown.stdout and f"kill -CONT {pid}" in refused.stderr

    assert json.loads(fronts.command("stop", "--json").stdout) == {"stopped": [pid]}
    assert not any(map(is_running, [pid, *family]))
    assert int(front.call("up.pid", {})["content"][0]["text"]) not in family and "privately" not in front.wire.stderr


def test_a_hook_answers_by_itself_and_saves_once(fronts):
    with fronts.spawn() as wire:
        wire("think", text="Staging listens on port 6432")
    with fronts.spawn("--expose", "all") as wire:
        wire("memory_watch", action="add", name="all", trigger="new_message", action_kind="save_episode")
    pid = suspend(fronts)
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "Remember that staging is in Paris"})
    result = fronts.command("hook", "codex", input=event, stdin=None, env=SHARED)
    assert "6432" in result.stdout and f"process {pid} is suspended" in result.stderr

    resume(fronts, pid)
    fronts.command("stop")
    exported = fronts.command("store", "export", fronts.folder / "all.json")
    assert exported.returncode == 0, exported.stderr
    records = json.loads((fronts.folder / "all.json").read_text())["records"]
    assert sorted(record["type"] for record in records if "Paris" in record["body"]) == ["episode", "fact"]


def test_a_shared_wrap_goes_on_with_a_server_of_its_own(fronts):
    def wrap():
        line = [ARIEL, "wrap", "up", "--share", "owner", *fronts.place, "--", *command_of(server)]
        return fronts.enter_context(Wire(line, env=SHARED))

    server = fronts.server()
    calling, leaving = wrap(), wrap()
    shared = calling("pid")
    suspend(fronts)
    leaving.process.stdin.close()
    assert "stopped answering while `pid` ran" in calling.error("pid")
    assert len({shared, calling("pid"), wrap()("pid")}) == 3
    assert leaving.process.wait(60) == 0


def test_a_process_that_runs_is_given_its_whole_time_in_waits_and_not_by_the_clock():
    waits = []
    with pytest.raises(Unresponsive, match="gave no answer in 60 s"):
        wait_for(waits.append, os.getpid, 60)
    assert sum(waits) == 60


def test_a_link_to_a_process_that_is_stuck_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "_STUCK_SECONDS", 0.5)
    ours, theirs = socket.socketpair()
    with listen(tmp_path / "stuck.sock"), ours, theirs:
        stuck = link.FrontLink(ours, ours.makefile("rb"), tmp_path / "stuck.sock")
        threading.Thread(target=stuck.watch, args=(lambda: True,), daemon=True).start()
        assert stuck.reader.readline() == b""
        assert "gave no answer" in str(stuck.unresponsive)
