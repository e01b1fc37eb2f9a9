"""A server that floods its output, or does not read its input. `scripts/bench floods` measures what others feel."""

import json

import pytest

from tests.support import unruly_server
from tests.support.fronts import Fronts
from tests.support.harness import text_of
from tests.support.remote_server import Reply, SseServer
from tests.support.unruly_server import BLOCKS, FLOODS
from tests.support.web import eventually


@pytest.fixture(scope="module")
def clients(tmp_path_factory):
    """Two clients of one background process, which share every server."""
    with Fronts(tmp_path_factory.mktemp("unruly")) as fronts:
        servers = {kind: fronts.enter_context(unruly_server.entry(kind)) for kind in ("stdio", "http")}
        servers["fx"] = fronts.server().entry
        fronts.configure({name: entry | {"share": "all"} for name, entry in servers.items()})
        yield fronts.join(), fronts.join()


def front_of(fixtures, **fields):
    entry = fixtures.enter_context(unruly_server.entry("stdio"))
    return fixtures.front({"up": entry | fields})


@pytest.mark.parametrize(("server", "kind"), FLOODS)
def test_during_a_flood_every_server_answers(clients, server, kind):
    one, other = clients
    assert one(f"{server}_flood", kind=kind, seconds=60) == "done"
    assert [other("fx_echo", text=str(number)) for number in range(20)] == [{"text": str(n)} for n in range(20)]
    assert one(f"{server}_flood", kind=kind, seconds=0) == "done"
    assert other(f"{server}_flood", kind=kind, count=1) == "done"


def test_a_flood_is_slowed_and_nothing_of_it_is_lost(fixtures):
    front = front_of(fixtures)
    assert front("up.flood", kind="pings", count=10) == "done"
    assert front("up.seen").count({"jsonrpc": "2.0", "id": "ping", "result": {}}) == 10 * BLOCKS["pings"].count(b"\n")


def test_the_last_answer_of_a_server_that_exits_behind_a_flood_arrives(fixtures):
    assert front_of(fixtures)("up.flood", kind="answers", count=20, exit=True) == "done"


@pytest.mark.parametrize("ending", ["timeout", "cancellation"])
def test_calls_that_a_server_has_not_begun_to_read_are_taken_back_whole(fixtures, ending):
    wake = fixtures.folder / "wake"
    front = front_of(fixtures, timeout=2 if ending == "timeout" else 600)
    front("up.stall", until=str(wake))
    calls = [front.begin("up.flood", {"label": f"large {number}", "text": "x" * 1_000_000}) for number in range(6)]
    front.wire.request("ping")
    for call in calls:
        if ending == "timeout":
            assert "is not reading its stdin" in text_of(front.wire.finish(call))
        else:
            front.wire.send({"method": "notifications/cancelled", "params": {"requestId": call}})
    front.wire.request("ping")
    wake.touch()
    assert [label for label in front("up.seen") if label.startswith("large")] == ["large 0"]


def test_calls_that_wait_for_a_busy_server_reach_it_in_order(fixtures):
    wake = fixtures.folder / "wake"
    front = front_of(fixtures)
    front("up.stall", until=str(wake))
    labels = [f"large {number}" for number in range(4)]
    calls = [front.begin("up.flood", {"label": label, "text": "x" * 1_000_000}) for label in labels]
    front.wire.request("ping")
    wake.touch()
    assert [text_of(front.wire.finish(call)) for call in calls] == [json.dumps("done")] * 4
    assert [label for label in front("up.seen") if label.startswith("large")] == labels


def test_a_server_that_asks_and_never_reads_the_answers_is_ended(fixtures):
    front = front_of(fixtures)
    front("up.stall", until=str(fixtures.folder / "never"), kind="pings", seconds=60)
    assert "messages on its stdin unread" in front.error("up.seen")


def test_the_post_of_a_call_that_timed_out_is_closed_on_the_older_transport(fixtures):
    with SseServer() as remote:
        hanging = remote.stream()
        remote.fault = lambda request: Reply(500, hanging) if request.method == "tools/call" else None
        front = fixtures.front({"old": {"url": remote.url, "transport": "sse", "timeout": 1}})
        assert "timed out" in front.error("old.echo")

        def has_hung_up():
            """The server stops taking from the stream once a write has failed."""
            hanging.put("more")
            return hanging.qsize() > 20

        eventually(has_hung_up)
