"""Many fronts on one background process: each gets what a private Ariel would give it, and nothing of another's."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from slots.options import MIB
from tests.e2e.upstream.test_instances import ROOTS, call_giving_roots
from tests.support.fronts import Fronts
from tests.support.harness import text_of
from tests.support.results import id_of
from tests.support.upstreams import Front, is_running
from tests.support.web import eventually
from tests.support.wire import ERAS, LEGACY, MODERN, WireError, run

any_era = pytest.mark.parametrize("era", ERAS)
FIRST_SECRET = "of-the-front-that-started-it"


@pytest.fixture(scope="module")
def background(tmp_path_factory):
    with Fronts(tmp_path_factory.mktemp("fronts"), data="a long name " * 12 + "é") as fronts:
        fronts.configure(
            {
                "old": fronts.server().shared,
                "new": (new := fronts.server(era=MODERN)).shared,
                "frail": fronts.server(),
                "keyed": fronts.server().shared | {"env": {"TOKEN": "${THEIR_TOKEN:-none}"}},
                "asking": fronts.server(tools=[{"name": "client", "inputSchema": {"type": "object"}}]).shared,
                "rooted": fronts.server().shared | {"cwd": str(fronts.folder)},
            }
        )
        fronts.servers["new"] = new
        with ExitStack() as stack:
            together = [fronts.spawn(env={"THEIR_TOKEN": FIRST_SECRET}) for _ in range(20)]
            assert all("old_echo" in stack.enter_context(wire).names() for wire in together)
            fronts.at_first, fronts.first_starts = fronts.status(), fronts.servers["frail"].events("start")
        yield fronts


@pytest.fixture
def join(background):
    with ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(background.spawn(*flags, **options))


def test_twenty_fronts_started_together_make_one_process(background):
    assert (len(background.at_first["processes"]), len(background.at_first["clients"])) == (1, 20)
    assert (background.data / "background.log").read_text().count(" started, ") == 1
    assert len(background.first_starts) == 1
    assert stat.S_IMODE(background.address.folder.stat().st_mode) == 0o700


def test_a_front_imports_none_of_the_libraries(join):
    wire = join("--expose", "agent", "--meta", env={"PYTHONPROFILEIMPORTTIME": 1})
    assert wire.tools()
    imported = set(re.findall(r"^import time:.*\| +(\w+)", wire.stderr, re.MULTILINE))
    assert "mcp_server" in imported
    assert not imported & {"asyncio", "cyclopts", "pydantic", "mcp", "fastmcp", "logging", "tiers"}


def without_times(stderr):
    return re.sub(r"^\S+Z ", "", stderr, flags=re.MULTILINE)


def test_a_front_lists_and_says_what_a_private_ariel_does(join):
    def seen(shared):
        wire = join("--profile=core", "--user-id", "ann", env={"ARIEL_SHARED": shared, "ARIEL_METTA": 1})
        return wire.initialized, wire.tools(), without_times(wire.stderr).replace("shared=False", "shared=True")

    seen(1)  # so that both find every catalog cached
    assert (through_front := seen(1)) == seen(0)
    assert "ARIEL_METTA is not a setting" in through_front[2]


@pytest.mark.parametrize("named", ["admn", "data_dir"])
def test_bad_settings_exit_2_with_the_same_message(background, named):
    flags = [*background.place, "--expose", "all,-admn"] if named == "admn" else ["--data-dir", background.config]
    results = [run("serve", *flags, env={"ARIEL_SHARED": on}) for on in (1, 0)]
    assert [(result.returncode, result.stdout) for result in results] == [(2, "")] * 2
    assert without_times(results[0].stderr) == without_times(results[1].stderr) and named in results[0].stderr


@any_era
def test_each_front_has_its_own_settings_on_one_store(join, era):
    ann, reader = join("--user-id", f"ann{era}", era=era), join("--read-only", env={"ARIEL_USER_ID": f"ann{era}"})
    bob = join("--user-id", "bob", "--expose", "wiki", era=era)
    ann("think", text="The heron is grey")
    assert "heron" in reader("dream", query="heron")["summary"]
    assert "heron" not in bob("dream", query="heron")["summary"]
    assert "think" not in reader.names()
    assert ("wiki_list" in bob.names(), "wiki_list" in ann.names(), "old_echo" in bob.names()) == (True, False, False)


def test_variables_and_folders_stay_with_their_front(background, join, tmp_path):
    (tmp_path / "other").mkdir()
    one = join(env={"THEIR_TOKEN": "value-of-one", "HOME": tmp_path}, cwd=tmp_path)
    two = join(cwd=tmp_path / "other")
    seen = [wire("keyed_env") for wire in (one, two)]
    assert [given["env"]["TOKEN"] for given in seen] == ["value-of-one", "none"]
    assert [given["env"]["HOME"] for given in seen] == [str(tmp_path), os.environ["HOME"]]
    assert [given["cwd"] for given in seen] == [str(tmp_path), str(tmp_path / "other")]
    assert one("old_pid") != two("old_pid")
    assert two("rooted_pid") == join(cwd=tmp_path)("rooted_pid")
    one.error("keyed_die")
    status = background.status()
    told = [one.stderr, two.stderr, (background.data / "background.log").read_text(), json.dumps(status)]
    told.append(str(psutil.Process(status["pid"]).environ()))
    assert not any(secret in text for text in told for secret in ("value-of-one", FIRST_SECRET))
    assert "keyed" not in two.stderr


@any_era
@pytest.mark.parametrize("server", ["old", "new"])
def test_progress_and_questions_reach_only_their_client(join, era, server):
    asker, other = Front(join(era=era), meta=False), Front(join(era=era), meta=False)
    assert asker(f"{server}.pid") == other(f"{server}.pid")
    for front, word in ((asker, "mine"), (other, "yours")):
        front.call(f"{server}.chatter", {"word": word}, _meta={"progressToken": 1})
    answer = {"action": "accept", "content": {"name": "Ada"}}
    if era == LEGACY:
        call = asker.begin(f"{server}.ask", {"word": "Who?"})
        asker.wire.send({"id": asker.wait_for("elicitation/create")["id"], "result": answer})
        result = asker.wire.finish(call)
    else:
        asked = asker.call(f"{server}.ask", {"word": "Who?"})
        more = {"inputResponses": dict.fromkeys(asked["inputRequests"], answer), "requestState": asked["requestState"]}
        result = asker.call(f"{server}.ask", {"word": "Who?"}, **more)
    assert json.loads(text_of(result)) == [answer]
    other(f"{server}.pid")
    assert [note["message"] for note in asker.heard("notifications/progress")] == ["mine"] * 2
    assert [note["message"] for note in other.heard("notifications/progress")] == ["yours"] * 2
    assert not other.heard("elicitation/create")


def test_a_server_gets_the_roots_of_its_own_client(join):
    fronts = [Front(join(era=era, capabilities=ROOTS), meta=False) for era in (LEGACY, MODERN, MODERN)]
    given = [[{"uri": f"file:///{name}"}] for name in ("one", "two", "one")]
    seen = [call_giving_roots(front, "asking.client", roots) for front, roots in zip(fronts, given, strict=True)]
    assert [server["roots"] for server in seen] == given
    assert seen[0]["pid"] == seen[2]["pid"] != seen[1]["pid"]


def test_an_erasure_through_one_front_drops_anothers_held_result(join):
    flags = ("--expose", "agent", "--user-id", "erasing")
    holder, eraser = join(*flags, "--result-tokens", "300"), join(*flags, env={"ARIEL_MAX_LIMIT": 500})
    holder("memory_remember", key="log", value="a long log line\n" * 500)
    read = {"id": id_of(holder.call("memory_recall", {"query": "log"}))}
    assert not holder.call("ariel_result", read).get("isError")
    eraser("forget", key="log", shadow_bin=False)
    assert "log line" not in holder.error("ariel_result", **read)


def test_a_hook_is_answered_by_the_background_process(background, join):
    join("--user-id", "hooked")("think", text="Staging listens on port 6432")
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "Which port does staging use?"})
    env = {"ARIEL_SHARED": 1, "ARIEL_SHARED_LINGER": 60, "ARIEL_SEMANTIC": 0, "PYTHONPROFILEIMPORTTIME": 1}
    result = background.command("hook", "claude-code", "--user-id=hooked", input=event, stdin=None, env=env)
    assert "6432" in result.stdout and "mcp_server" in result.stderr and "pydantic" not in result.stderr


def test_loaded_tools_reach_only_their_client(join):
    first = join()
    eventually(lambda: "keyed_pid" in first.names())  # a catalog that arrives later would be announced too
    loader, other = join("--profile", "core"), join("--profile", "core")
    loader("memory_load_family", family="wiki")
    assert ("wiki_list" in loader.names(), "wiki_list" in other.names()) == (True, False)
    assert (len(loader.inbox), other.inbox) == (1, [])


@any_era
def test_a_servers_faults_pass_through_a_front(background, join, era):
    front, frail = Front(join("--meta", era=era), meta=True), background.servers["frail"]
    assert len(front("frail.big", size=5 * MIB)) == 5 * MIB
    assert "heard" in text_of(front.call("frail.noise", {}))
    hung, cancelled = len(frail.calls("hang")), len(frail.cancellations())
    call = front.begin("frail.hang")
    eventually(lambda: len(frail.calls("hang")) > hung)
    front.wire.send({"method": "notifications/cancelled", "params": {"requestId": call}})
    eventually(lambda: len(frail.cancellations()) > cancelled)
    before = front("frail.pid")
    assert "frail" in front.error("frail.die")
    eventually(lambda: not front.call("frail.pid", {}).get("isError"))
    assert front("frail.pid") != before


def test_bad_lines_are_answered_and_the_front_goes_on(join):
    wire = join(env={"ARIEL_MAX_REQUEST_BYTES": 20_000})
    with pytest.raises(WireError, match="ARIEL_MAX_REQUEST_BYTES"):
        wire.call("think", {"text": "x" * 300_000})
    deep = b'{"jsonrpc":"2.0","id":77,"method":"ping","params":{"a":%s%s}}\n' % (b"[" * 5000, b"]" * 5000)
    wire.process.stdin.write(b'\xff\xfe\n\n[1]\n!{"stopping":true}\n{"id":{},"method":[]}\n' + deep)
    wire.process.stdin.flush()
    with pytest.raises(WireError, match="ARIEL_MAX_DEPTH"):
        wire.finish(77)
    assert wire("old_echo", text="Grüße") == {"text": "Grüße"}


@pytest.mark.parametrize("shared", [1, 0])
def test_a_client_that_does_not_read_is_not_served_further_and_loses_nothing(background, join, shared):
    server, stalled, other = background.servers["new"], join(env={"ARIEL_SHARED": shared}), join()
    stalled("new_pid")
    if not shared and sys.platform == "linux":  # where a library that inspects stdin cannot wait behind Ariel's read
        assert Path(f"/proc/{stalled.process.pid}/fd/0").readlink() == Path(os.devnull)
    before = len(server.calls("big"))
    calls = [stalled.begin("tools/call", {"name": "new_big", "arguments": {"size": 400_000}}) for _ in range(150)]
    counts = [-1]
    while (count := len(server.calls("big")) - before) != counts[-1] or not count:
        counts.append(count)
        for _ in range(100):
            other("new_pid")
    assert count < 100
    assert all(len(text_of(stalled.finish(call))) > 400_000 for call in calls)


def test_sigterm_ends_a_front_and_leaves_the_rest(background, join):
    leaving, staying = join(), join()
    pid = staying("old_pid")
    leaving.process.send_signal(signal.SIGTERM)
    assert leaving.process.wait(30) == 0
    assert [client["pid"] for client in background.status()["clients"]] == [staying.process.pid]
    assert staying("old_pid") == pid


@pytest.mark.skipif(sys.platform != "linux", reason="a thread's id is a target for a signal")
def test_a_signal_that_another_thread_receives_ends_a_front(join):
    front = join()
    front("old_pid")
    os.kill(psutil.Process(front.process.pid).threads()[-1].id, signal.SIGTERM)
    assert front.process.wait(20) == 0


def test_a_front_that_fails_says_why_and_exits_with_1(background):
    broken = "from mcp_server.sharing import front; front.decode = None; import mcp_server.__main__"
    command = [sys.executable, "-c", broken, "serve", "--shared", *map(str, background.place)]
    env = os.environ | {"ARIEL_SHARED_LINGER": "60", "ARIEL_SEMANTIC": "0"}
    failed = subprocess.run(command, input="{}\n", env=env, capture_output=True, text=True, timeout=60)
    assert failed.returncode == 1 and "TypeError" in failed.stderr


def test_threads_and_descriptors_stay_flat_as_fronts_come_and_go(background):
    def visit():
        with background.spawn("--result-tokens", "500") as wire:
            wire("think", text="passing by")
            wire.call("old_big", {"size": 100_000})

    visit()
    process = psutil.Process(background.status()["pid"])
    threads, descriptors = process.num_threads(), process.num_fds()
    for _ in range(12):
        visit()
    eventually(lambda: process.num_threads() <= threads + 4 and process.num_fds() <= descriptors + 4, seconds=20)


def test_status_and_restart(background, join):
    wire = join("--user-id", "[red]ann")
    before = wire("rooted_pid")
    status = json.loads(background.command("status", "--json").stdout)
    [client], [row] = status["clients"], [row for row in status["servers"] if row["pid"] == before]
    assert (client["name"], client["pid"], client["calls"]) == ("wire", wire.process.pid, 1)
    assert (row["server"], row["state"]) == ("rooted", "up") and row["memory_bytes"] > MIB
    lines = background.command("status", env={"COLUMNS": 80}).stdout.splitlines()
    assert any(line.startswith("rooted") and str(before) in line for line in lines)
    assert max(map(len, lines)) <= 80
    assert background.command("restart", "rooted").returncode == 0
    assert wire("rooted_pid") != before
    eventually(lambda: not is_running(before))
    refused = background.command("restart", "rootd")
    assert refused.returncode == 1 and "Did you mean 'rooted'" in refused.stderr
