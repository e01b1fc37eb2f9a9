"""The background process dies, is stopped, loses its folder or is upgraded, and its clients go on."""

import json
import os
import shutil
from pathlib import Path

from tests.support.harness import text_of
from tests.support.upstreams import Front, is_running
from tests.support.web import eventually
from tests.support.wire import ERAS, LEGACY, MODERN

ROOT = Path(__file__).parents[3]
ACCEPTED = {"action": "accept", "content": {"name": "Ada"}}


def test_a_kill_fails_calls_in_flight_by_name_and_every_client_goes_on(fronts):
    fronts.configure({"up": (server := fronts.server(fault="stubborn")).shared})
    clients = {era: Front(fronts.join(era=era), meta=False) for era in ERAS}
    old, new = clients[LEGACY], clients[MODERN]
    child, *grandchildren = old("up.spawn")
    eventually(lambda: any(f"[{grandchildren[-1]}," in path.read_text() for path in fronts.data.glob("run/*.children")))
    uri = old.wire.request("resources/list")["resources"][0]["uri"]
    old.wire.request("resources/subscribe", {"uri": uri})
    new.listen(toolsListChanged=True)
    old.begin("up.ask", {"word": "First?"})
    stale_question = old.wait_for("elicitation/create")["id"]
    calls = {front: front.begin("up.hang") for front in clients.values()}
    eventually(lambda: len(server.calls("hang")) == 2)

    killed = fronts.kill()
    for front, call in calls.items():
        result = front.wire.finish(call)
        assert result["isError"] and "`up_hang`" in text_of(result)
    assert "is gone" in text_of(old.call("up.pid", {}))
    assert old("up.pid") == new("up.pid") != child
    assert len(server.calls("hang")) == 2
    assert [process["pid"] != killed for process in fronts.status()["processes"]] == [True]
    eventually(lambda: not any(map(is_running, [child, *grandchildren])))

    assert old.wait_for("notifications/cancelled")["params"]["requestId"] == stale_question
    call = old.begin("up.ask", {"word": "Second?"})
    question = old.wait_for("elicitation/create")["id"]
    old.wire.send({"id": stale_question, "result": ACCEPTED})
    old.wire.send({"id": question, "result": {"action": "decline"}})
    assert json.loads(text_of(old.wire.finish(call))) == [{"action": "decline"}]

    eventually(lambda: old("up.touch", uri="note://today"))
    assert old.wait_for("notifications/resources/updated")["params"]["uri"] == uri
    new.wait_for("notifications/tools/list_changed")  # for what it may have missed
    old("up.add", name="later")
    new.wait_for("notifications/tools/list_changed")
    assert "up_later" in new.names() and not new.heard("notifications/subscriptions/acknowledged")


def test_stop_leaves_nothing_until_a_client_asks_again(fronts):
    fronts.configure({"up": (server := fronts.server(fault="stubborn"))}, mcp={"shared": True})
    front = Front(fronts.join(env={"ARIEL_SHARED": "", "ARIEL_SHARED_LINGER": 0.5}), meta=False)
    family = [*front("up.spawn"), fronts.status()["pid"]]
    call = front.begin("up.hang")
    eventually(lambda: server.calls("hang"))
    assert str(family[-1]) in fronts.command("stop").stdout
    assert not any(map(is_running, family))
    assert "was stopped while `up_hang` ran" in text_of(front.wire.finish(call))
    assert front.wire.request("ping") == {}
    assert (fronts.status()["pid"], fronts.address.sockets()) == (None, [])

    working = fronts.config.read_text()
    fronts.config.write_text(working + "[[[")
    assert "not valid TOML" in front.error("up.pid")
    fronts.config.write_text(working)
    family = [front("up.pid"), fronts.status()["pid"]]
    front.wire.process.stdin.close()
    eventually(lambda: not any(map(is_running, family)))  # once it has lingered


def test_a_stale_socket_and_a_removed_data_folder(fronts):
    with fronts.spawn():
        pass
    fronts.kill()
    assert fronts.address.sockets() and fronts.status()["pid"] is None
    wire = fronts.join()
    wire("think", text="The heron is grey")
    orphan = fronts.status()["pid"]

    shutil.rmtree(fronts.data)
    wire("think", text="The swan is white")
    summary = fronts.join()("dream", query="heron swan")["summary"]
    assert ("heron is" in summary, "swan is" in summary) == (False, True)
    eventually(lambda: not is_running(orphan))


def test_an_upgrade_gets_a_process_of_its_own(fronts, tmp_path):
    for package in ("mcp_server", "slots", "tiers"):
        shutil.copytree(ROOT / package, tmp_path / "installed" / package)
    env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path / "installed"), os.environ.get("PYTHONPATH")]))}
    before = fronts.join(env=env)
    version = tmp_path / "installed" / "mcp_server" / "__init__.py"
    version.write_text(version.read_text() + '__version__ = "99.0"\n')
    after = fronts.join(env=env)
    newer, older = fronts.status()["processes"]
    assert newer["version"] == after.initialized["serverInfo"]["version"] == "99.0" != older["version"]
    before("think", text="The heron is grey")
    assert "heron" in after("dream", query="heron")["summary"]

    os.kill(older["pid"], 15)
    eventually(lambda: not is_running(older["pid"]))
    assert "heron" in before("dream", query="heron")["summary"]
    assert [client["process"] for client in fronts.status()["clients"]] == [newer["pid"]] * 2


def test_where_sharing_cannot_work_a_front_serves_privately_and_says_so(fronts):
    early = fronts.join()
    fronts.address.folder.chmod(0o755)
    fronts.kill()
    for wire in (early, fronts.join()):
        assert wire("think", text="still here")
        assert "only this account can open" in wire.stderr and "privately" in wire.stderr
    assert fronts.status()["pid"] is None
