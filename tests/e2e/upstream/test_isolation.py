"""With no `share` in its entry, a server's state belongs to one session on this machine, or to one owner on HTTP."""

import json
import os
import signal

import pytest

from tests.e2e.upstream.test_instances import call_giving_roots
from tests.support.harness import text_of
from tests.support.upstreams import ASKS, Front, is_running, tool
from tests.support.web import Served, eventually
from tests.support.wire import LEGACY, MODERN, Wire, run, serve

KEEPING = [tool(name) for name in ("keep", "env", "pid", "hang", "ask", "die")]
ANSWER = {"action": "accept", "content": {"name": "Ada"}}


def all_lists(wire):
    return json.dumps([wire.request(f"{kind}/list") for kind in ("tools", "prompts", "resources")])


def running(server):
    return [start["pid"] for start in server.events("start") if is_running(start["pid"])]


def leave(wire):
    wire.process.kill()
    wire.process.wait()


def test_each_session_has_its_own_instance_from_its_first_call_to_its_end(fronts):
    server, unused = fronts.server(tools=KEEPING), fronts.server()
    fronts.configure({"fx": server, "unused": unused, "common": fronts.server().shared})

    def join(era, number):
        return fronts.join(era=era, env={"CLAUDE_CODE_SESSION_ID": f"session-{number}", "TMUX_PANE": f"%{number}"})

    with fronts.spawn() as first:  # it fills the cache
        eventually(lambda: {"fx_keep", "unused_pid", "common_pid"} <= set(first.names()))
    eventually(lambda: not running(server) and not running(unused))
    one, two = join(LEGACY, 1), join(MODERN, 2)
    assert all_lists(one).count("fx_keep") == all_lists(two).count("fx_keep") == 1 and not running(server)

    kept = one("fx_keep", day="private-page")
    eventually(lambda: "About private-page" in all_lists(one))
    assert "private-page" not in all_lists(two) + all_lists(join(LEGACY, 3))
    assert two("fx_keep")["days"] == ["today"] and one("fx_keep") == kept
    assert not any("private-page" in path.read_text() for path in fronts.data.glob("catalogs/*"))
    assert [wire("fx_env")["env"]["CLAUDE_CODE_SESSION_ID"] for wire in (one, two)] == ["session-1", "session-2"]
    assert one("common_pid") == two("common_pid")
    assert not one("common_env")["env"].keys() & {"CLAUDE_CODE_SESSION_ID", "TMUX_PANE"}
    assert [row["clients"] for row in fronts.status()["servers"] if row["server"] == "unused"] == [3]

    others = two("fx_pid")
    leave(one)
    eventually(lambda: running(server) == [others])
    assert len(unused.events("start")) == 1


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_keys_share_no_process_or_remote_session_and_abandoned_sessions_add_none(fixtures, transport):
    server = fixtures.server(transport, tools=KEEPING)
    with Served(fixtures.folder, toml=fixtures.toml({"fx": server}), memory=0, rate_limit=0) as team:
        ada, bob = team.key("ada"), team.key("bob")
        clients = [fixtures.push(team.client(ada, LEGACY)) for _ in range(40)] + [fixtures.push(team.client(ada))]
        kept = clients[0]("fx_keep", day="private-page")
        assert all(client("fx_keep") == kept for client in clients)
        other = fixtures.push(team.client(bob, LEGACY))
        if transport == "stdio":
            eventually(lambda: running(server) == [kept["pid"]] and "private-page" in all_lists(clients[1]))
            assert "private-page" not in all_lists(other) and other("fx_keep")["days"] == ["today"]
            return
        sessions = []
        for client in (clients[0], clients[1], other):
            client("fx_pid")
            sessions.append(server.events("POST")[-1]["headers"]["mcp-session-id"])
        assert sessions[0] == sessions[1] != sessions[2]


def test_an_owners_idle_instance_ends_and_the_next_result_says_so(fixtures):
    server, asked = fixtures.server(tools=KEEPING), fixtures.server().entry | {"idle_timeout": 0}
    with Served(
        fixtures.folder, toml=fixtures.toml({"fx": server, "kept": asked}), memory=0, session_timeout=1
    ) as team:
        ada = fixtures.push(team.client(team.key("ada")))
        lasting, first = ada("kept_pid"), ada("fx_keep", day="page")
        eventually(lambda: not is_running(first["pid"]))
        answer, note = (block["text"] for block in ada.call("fx_keep", {})["content"])
        assert json.loads(answer)["days"] == ["today"] and "was started anew" in note and "no call for 1 s" in note
        assert ada("kept_pid") == lasting


@pytest.mark.parametrize(("more", "isolated"), [("", True), (" --user-data-dir=/profiles/${owner}", False)])
def test_playwright_keeps_no_profile_that_keys_would_share(fixtures, more, isolated):
    toml = fixtures.toml({"web": fixtures.server(label=f"@playwright/mcp{more}")})
    with Served(fixtures.folder, toml=toml, memory=0) as team:
        seen = fixtures.push(team.client(team.key()))("web_env")
    assert ("PLAYWRIGHT_MCP_ISOLATED" in seen["env"]) == isolated


def notes_of(wire, tool="fx_pid"):
    return [block["text"] for block in wire.call(tool, {})["content"][1:]]


def test_each_session_that_had_called_is_told_of_a_crash_once(fixtures):
    with Served(fixtures.folder, toml=fixtures.toml({"fx": fixtures.server(tools=KEEPING)}), memory=0) as team:
        key = team.key()
        holder, other = (fixtures.push(team.client(key, LEGACY)) for _ in range(2))
        pid = holder("fx_keep", day="page")["pid"]
        eventually(lambda: "note://page" in all_lists(holder))
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: "note://page" not in all_lists(holder))
        assert [len(notes_of(wire)) for wire in (other, holder, holder, other)] == [1, 1, 0, 0]


def test_a_forgotten_remote_session_is_told(fixtures):
    server = fixtures.server("http")
    ariel = fixtures.front({"fx": server}).wire
    ariel("fx_pid")
    server.stop()
    server.start()
    assert ["was started anew" in note for note in notes_of(ariel)] == [True]


def test_the_death_of_the_background_process_is_told_to_those_who_had_called_a_server(fronts):
    fronts.configure({"fx": fronts.server()})
    called, idle = fronts.join(), fronts.join()
    called("fx_pid")
    fronts.kill()
    eventually(lambda: all("ended unexpectedly" in wire.stderr for wire in (called, idle)))
    assert [len(notes_of(wire)) for wire in (called, called, idle)] == [1, 0, 0]


def test_a_sessions_tokens_reach_only_a_server_that_asks_for_them(fixtures):
    token = {"CLAUDE_CODE_MESSAGING_TOKEN": "made-up-0123456789"}
    servers = {"plain": fixtures.server(), "asking": fixtures.server().entry | {"pass_env": list(token)}}
    front = fixtures.front(servers, env=token)
    assert [token.items() <= front(f"{name}.env")["env"].items() for name in servers] == [False, True]


def test_a_catalog_is_cached_for_its_roots_alone_and_doctor_refreshes_it(fixtures, tmp_path):
    server = fixtures.server(script={})
    flags = fixtures.flags({"fx": server})

    def listed(root):
        with serve(*flags, capabilities={"roots": {}}, env={"ARIEL_LISTING_WAIT": 60}) as ariel:
            asked = Front(ariel, meta=False).wait_for("roots/list")
            ariel.send({"id": asked["id"], "result": {"roots": [{"uri": (tmp_path / root).as_uri()}]}})
            return ariel.names()

    for root in ("one", "two"):
        server.set_script(tools=[tool(f"of_{root}")])
        assert listed(root) == [f"fx_of_{root}"]
    assert listed("one") == ["fx_of_one"] and len(server.events("start")) == 2
    run("doctor", *flags[:4])
    assert listed("one") == ["fx_of_two"]


def test_a_folder_that_a_server_has_made_does_not_restart_it_at_the_next_save(fixtures, tmp_path):
    entry = fixtures.server(label=tmp_path / "output").entry
    front = fixtures.front({"fx": entry}, capabilities={"roots": {}})
    pid = call_giving_roots(front, "fx.pid", [{"uri": tmp_path.as_uri()}])
    (tmp_path / "output").mkdir()
    fixtures.flags({"fx": entry | {"exclude_tools": ["die"]}})
    eventually(lambda: "fx_die" not in front.names())
    assert front("fx.pid") == pid


def test_a_client_that_leaves_during_a_question_leaves_no_process(fronts):
    fronts.configure({"fx": fronts.server().entry | {"timeout": 3600}})
    client = fronts.join(era=MODERN)
    pid = client("fx_pid")
    assert client.call("fx_ask", {"word": "Who?"})["inputRequests"]
    leave(client)
    eventually(lambda: not is_running(pid))


def test_one_project_never_gets_the_catalog_of_another(fixtures, tmp_path):
    server = fixtures.server()
    server.args.append("--script=script")
    flags = fixtures.flags({"fx": server})
    for project in ("one", "two", "one", "two"):
        (tmp_path / project).mkdir(exist_ok=True)
        script = {"tools": [tool(f"of_{project}")], "greeting": {"instructions": f"This is {project}."}}
        (tmp_path / project / "script").write_text(json.dumps(script))
        with serve(*flags, cwd=tmp_path / project, env={"ARIEL_LISTING_WAIT": 60}) as ariel:
            assert ariel.names() == [f"fx_of_{project}"]
            assert ariel.initialized.get("instructions", project).count(project) == 1
    assert len(server.events("start")) == 2


def test_a_folder_that_is_made_anew_gets_a_new_process(fronts, tmp_path):
    fronts.configure({"fx": fronts.server().shared})
    (project := tmp_path / "project").mkdir()
    old = fronts.join(cwd=project)("fx_pid")
    project.rename(tmp_path / "aside")
    project.mkdir()
    seen = fronts.join(cwd=project)
    assert seen("fx_env")["cwd"] == str(project) and seen("fx_pid") != old


@pytest.mark.parametrize(("share", "other_client"), [("auto", False), ("all", False), ("all", True)])
def test_a_restarted_client_is_not_handed_a_server_that_hangs(fronts, share, other_client):
    server = fronts.server()
    fronts.configure({"fx": server.entry | {"share": share}})
    if other_client:
        fronts.join()("fx_pid")
    client = Front(fronts.join(), meta=False)
    hung = client("fx.pid")
    os.kill(hung, signal.SIGSTOP)
    client.begin("fx.pid")
    eventually(lambda: any(row["active_calls"] for row in fronts.status()["servers"]))
    leave(client.wire)
    eventually(lambda: len(fronts.status()["clients"]) == other_client)
    answer, *notes = (block["text"] for block in fronts.join().call("fx_pid", {})["content"])
    assert int(answer) != hung and ["stopped answering" in note for note in notes] == [True] * other_client
    eventually(lambda: not is_running(hung))


@pytest.mark.parametrize("hangs", [True, False])
def test_a_session_that_dropped_its_call_over_http_leaves_no_hung_server_to_the_next(fixtures, hangs):
    server = fixtures.server()
    with Served(fixtures.folder, toml=fixtures.toml({"fx": server}), memory=0, shutdown_grace=0.1) as team:
        key = team.key()
        with team.client(key, LEGACY) as dropping:
            first = dropping("fx_pid")
            dropping.begin("tools/call", {"name": "fx_hang", "arguments": {}})
            eventually(lambda: server.calls("hang"))
            if hangs:
                os.kill(first, signal.SIGSTOP)
        with team.client(key, LEGACY) as restarted:
            answer, *notes = (block["text"] for block in restarted.call("fx_pid", {})["content"])
        assert (int(answer) != first) == hangs and ["stopped answering" in note for note in notes] == [True] * hangs
        assert is_running(first)  # it may be in the middle of a write


@pytest.mark.parametrize("other_client", [False, True])
def test_a_call_that_was_cancelled_by_a_client_that_left_keeps_no_question_back(fronts, other_client):
    server = fronts.server()
    fronts.configure({"fx": server.shared})
    pid = fronts.join()("fx_pid") if other_client else None
    leaving = Front(fronts.join(), meta=False)
    call = leaving.begin("fx.hang")
    eventually(lambda: server.calls("hang"))
    leaving.wire.send({"method": "notifications/cancelled", "params": {"requestId": call}})
    eventually(server.cancellations)
    leave(leaving.wire)
    eventually(lambda: len(fronts.status()["clients"]) == other_client)

    asked = Front(fronts.join(era=MODERN, capabilities=ASKS), meta=False)
    question = asked.call("fx.ask", {"word": "Who?"})
    more = {
        "inputResponses": dict.fromkeys(question["inputRequests"], ANSWER),
        "requestState": question["requestState"],
    }
    assert json.loads(text_of(asked.call("fx.ask", {"word": "Who?"}, **more))) == [ANSWER]
    assert (asked("fx.pid") == pid) == other_client


def test_a_client_that_lists_only_once_waits_for_a_server_that_has_been_late(fixtures, tmp_path, monkeypatch):
    slow = fixtures.server(gate=tmp_path / "gate")
    monkeypatch.setattr(Wire, "client", {"name": "codex-mcp-client", "version": "1"})
    with serve(*fixtures.flags({"slow": slow}), env={"ARIEL_LISTING_WAIT": 0}) as ariel:
        listing = ariel.begin("tools/list")
        eventually(lambda: "set ARIEL_LISTING_WAIT" in ariel.stderr)
        (tmp_path / "gate").touch()
        assert "slow_pid" in str(ariel.finish(listing))


def test_a_catalog_that_a_listing_missed_is_read_after_ariel_has_ended(fixtures, tmp_path):
    slow = fixtures.server(gate=tmp_path / "gate")

    def listed():
        with serve(*fixtures.flags({"slow": slow})) as ariel:
            return ariel.names()

    assert not listed() and not listed()
    eventually(lambda: len(running(slow)) == 1)
    (tmp_path / "gate").touch()
    eventually(lambda: not running(slow))
    assert "slow_pid" in listed() and len(slow.events("start")) <= 3


def test_a_catalog_is_still_read_after_the_session_that_began_to_has_left(fronts, tmp_path):
    slow = fronts.server(gate=tmp_path / "gate")
    fronts.configure({"slow": slow})
    first = fronts.join()
    eventually(lambda: slow.events("start"))
    second = Front(fronts.join(), meta=False)
    assert not second.members("slow")
    leave(first)
    eventually(lambda: len(fronts.status()["clients"]) == 1)
    (tmp_path / "gate").touch()
    second.wait_for("notifications/tools/list_changed")
    assert "slow_pid" in second.members("slow")


def test_a_launch_stays_the_same_when_its_server_makes_the_file_that_it_was_given(fronts, tmp_path):
    entry = fronts.server().shared
    entry["env"] = entry.get("env", {}) | {"NOTES_FILE": str(tmp_path / "notes.json"), "KEY_FILE": "state/key.json"}
    fronts.configure({"fx": entry})
    first = fronts.join(cwd=tmp_path)("fx_pid")
    (tmp_path / "notes.json").touch()
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / "key.json").touch()
    assert fronts.join(cwd=tmp_path)("fx_pid") == first
