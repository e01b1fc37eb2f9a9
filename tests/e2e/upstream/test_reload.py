"""A saved config takes effect in a running Ariel."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from slots.common.atomic_write import write_atomically
from tests.support.harness import text_of
from tests.support.upstreams import Front, is_running, tool
from tests.support.web import Served, eventually
from tests.support.wire import ERAS, WireError

CHANGED = "notifications/tools/list_changed"


@pytest.mark.parametrize("era", ERAS)
def test_a_save_changes_what_it_names_and_nothing_else(fixtures, tmp_path, era):
    kept, going, coming = fixtures.server(), fixtures.server(tools=[tool("pid"), tool("work")]), fixtures.server()
    front, path = fixtures.front({"kept": kept, "going": going}, era), tmp_path / "ariel.toml"
    pid, going_pid = front("kept.pid"), front("going.pid")
    front.listen(toolsListChanged=True)
    working = front.begin("going.work", {"until": str(tmp_path / "done")})
    eventually(lambda: going.calls("work"))
    front.wire.inbox.clear()

    servers = {"kept": kept.entry | {"exclude_tools": ["die"], "timeout": 99}, "coming": coming}
    path.write_text(fixtures.toml(servers, mcp={"max_limit": 5}))
    front.wait_for(CHANGED)
    assert front("coming.pid") and not front.members("going") and "kept_die" not in front.names()
    (tmp_path / "done").touch()
    assert text_of(front.wire.finish(working)) == '"done"'
    eventually(lambda: not is_running(going_pid) and "Restart Ariel to apply `max_limit`" in front.wire.stderr)

    names = front.names()
    for count, broken in enumerate(("[servers", fixtures.toml({}, mcp={"profile": "nonsense"})), 1):
        path.write_text(broken)
        eventually(lambda count=count: front.wire.stderr.count("The config stays as it was") == count)
        assert front.names() == names
    write_atomically(path, fixtures.toml(servers, mcp={"meta": True}).encode())
    eventually(lambda: front.names() == ["kept", "coming"])
    assert front.wire("kept", action="pid") == pid


def test_a_hundred_saves_under_load_fail_no_call_and_leak_nothing(fixtures):
    steady, churning, stop = fixtures.server(), fixtures.server(), threading.Event()

    def toml(number, **tables):
        return fixtures.toml(
            {"steady": steady.shared, "churn": churning.shared | {"env": {"N": str(number)}}}, **tables
        )

    with Served(fixtures.folder, toml=toml(0), memory=0, rate_limit=0) as team, ThreadPoolExecutor() as threads:
        path, process = team.settings["config"], psutil.Process(team.process.pid)
        fronts = [Front(team.client(team.key(f"user{n}"), era), meta=False) for n, era in enumerate(ERAS)]
        for front in fronts:
            fixtures.push(front.wire)

        def keep_calling(front):
            pids = set()
            while not stop.wait(0.02):
                pids.add(front("steady.pid"))
                assert front("churn.echo", text="hi") == {"text": "hi"}
            return pids

        def settled_on(number):
            eventually(lambda: fronts[0]("churn.env")["env"]["N"] == str(number) and len(process.children()) == 2)
            return process.num_fds()

        pid, descriptors = fronts[1]("steady.pid"), settled_on(0)
        load = [threads.submit(keep_calling, front) for front in fronts]
        try:
            for number, save in zip(
                range(1, 101), itertools.cycle([path.write_bytes, lambda data: write_atomically(path, data)])
            ):
                save(b"[servers" if number % 7 == 0 else toml(number).encode())
                time.sleep(0.4 if number % 9 == 0 else 0.01)  # bursts, with pauses in which a save takes effect
        finally:
            stop.set()
        assert [calls.result() for calls in load] == [{pid}, {pid}]
        eventually(lambda: settled_on(100) <= descriptors + 3)  # the watcher opens its own after the start
        assert len(churning.events("start")) > 2 and "Traceback" not in team.stderr

        path.write_text(toml(100, mcp={"allowlist": {"user0": ["steady"]}}))
        eventually(lambda: not fronts[1].members("steady"))
        assert fronts[0]("steady.pid") == pid
        with pytest.raises(WireError, match="Unknown tool"):
            fronts[0]("churn.pid")
