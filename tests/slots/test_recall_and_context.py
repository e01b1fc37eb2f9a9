import re

import pytest

from slots.store.model import Type


def blocks(result):
    return {block["label"]: block["content"] for block in result["blocks"]}


def test_after_a_correction_only_the_new_value_is_recalled(ariel):
    ariel("memory_remember", key="city", value="Lisbon")
    ariel("memory_remember", key="city", value="Zürich")
    assert [row["value"] for row in ariel("memory_recall", query="Which city?")["results"]] == ["Zürich"]
    assert [ariel("memory_recall", query=query)["count"] for query in ("Lisbon", "ZURICH")] == [0, 1]


def test_search_sources(ariel):
    ariel("wiki_add", title="Tea", content="oolong")
    ariel("memory_graph_add", content="oolong", layer="agent")
    found = {source: ariel("memory_search", query="oolong", sources=source) for source in ("all", "wiki", "rag")}
    assert {source: sorted(row["type"] for row in result["results"]) for source, result in found.items()} == {
        "all": ["node", "page"],
        "wiki": ["page"],
        "rag": ["node"],
    }
    assert found["all"]["method"] == "fts"


def test_recall_protocol_labels_why(ariel):
    ariel("memory_remember", key="name", value="Ann")
    ariel("memory_graph_add", action="causal", content="skipping backups", outcome="lost data")
    ariel("memory_disclose", action="add", name="careful", trigger_keywords=["BACKUP"], content="Test restores")
    ariel("memory_hook", event="session_ended", payload={"summary": "Tuned the disks"})
    ariel("memory_episode_save", summary="Had lunch")
    labelled = blocks(ariel("memory_recall_protocol", query="backups"))
    assert list(labelled) == ["key_facts", "last_session", "disclosures", "matches", "linked", "past_day"]
    assert "lost data" in labelled["linked"]
    assert ariel("memory_recall_protocol")["axes"] == ["key_facts", "past_day"]


def test_a_huge_group_cannot_crowd_out_a_small_one(ariel):
    for number in range(60):
        ariel("memory_remember", key=f"k{number}", value="weighty " * 8, importance=1)
    ariel("memory_scratchpad", action="write", key="next", content="call the bank")
    result = ariel("memory_get_smart_context", budget=400)
    assert "call the bank" in blocks(result)["pending"]
    assert result["allocations"]["important"]["used"] > result["allocations"]["important"]["share"]
    assert 350 < result["total_tokens"] <= 400


def test_sessions_reach_the_recap(ariel):
    first, second = (ariel("memory_session_start")["session_id"] for _ in range(2))
    ariel("memory_session_end", session_id=second, summary="Earlier end")
    assert [row["ended_at"] is None for row in ariel("memory_session_list")["sessions"]] == [False, True]
    ariel(
        "memory_session_end", session_id=first, summary="Fixed login", topics=["auth"], state_deltas={"build": "green"}
    )
    assert 'Fixed login; topics: auth; changes: {"build": "green"}' in blocks(ariel("memory_recap"))["last_session"]
    assert "already closed" in ariel.error("memory_session_end", session_id=first)


def test_inject_drops_whole_items_and_is_stable(ariel):
    ariel("memory_remember", key="long", value="word " * 2000, importance=1)
    ariel("memory_remember", key="short", value="fits")
    ariel("memory_hook", event="auto_save_candidate", payload={"text": "said once"})
    injected = ariel("memory_context_inject")
    assert (injected["was_truncated"], injected["l4_facts_count"], "word" in injected["context"]) == (True, 1, False)
    ariel.clock.advance(days=3)
    assert ariel("memory_context_inject") == injected
    whole = ariel("memory_context")["context"]
    assert ("word " * 2000 in whole, whole.count("said once")) == (True, 1)


def test_episodes_page_by_when_they_happened(ariel):
    ids = [
        ariel("memory_episode_save", summary=f"e{day}", occurred_at=f"2024-03-0{day}")["episode_id"]
        for day in (2, 3, 1)
    ]
    pages = [ariel("memory_episode_list", limit=2, offset=offset)["episodes"] for offset in (0, 2)]
    assert [episode["summary"] for page in pages for episode in page] == ["e3", "e2", "e1"]
    assert ariel("memory_episode_get", episode_id=ids[0])["occurred_at"] == "2024-03-02T00:00:00Z"
    assert "ISO date" in ariel.error("memory_episode_save", summary="x", occurred_at="01/02/2024")


@pytest.mark.parametrize(("settings", "tool"), [({}, "memory_graph_add"), ({"meta": "1"}, "write")])
def test_steering_gives_a_call_in_the_form_this_client_needs(start, settings, tool):
    ariel = start(expose="agent", **settings)
    hint = ariel("memory_steering", query="add a graph node")["hints"][0]
    assert hint["tool"] == tool
    ariel(hint["tool"], **hint["example"])
    assert ariel("memory_graph_nodes")["count"] == 1


def test_steering_names_only_what_is_reachable(start):
    ariel = start(expose="context")
    assert [hint["tool"] for hint in ariel("memory_steering")["hints"]] == ariel.names()


def test_compress_log_keeps_errors_and_their_places(start):
    noise = [f"12:00:{n:02} INFO tick {n}" for n in range(50)] + [f"step {name}" for name in "abcdefghij"]
    failure = ["Traceback (most recent call last):", '  File "app.py", line 7, in main', "KeyError: 'id'"]
    log = "\n".join([*noise[:50], *failure, *noise[50:]])
    ariel = start(expose="context")
    assert ariel("memory_compress", text=log, max_lines=3)["text"].splitlines() == failure
    assert "tick 0 [x50]" in ariel("memory_compress", text=log)["text"]
    assert ariel("memory_compress", text="ERROR: timeout")["mode"] == "log"


def test_compress_log_folds_no_failure_into_a_success(start):
    ariel = start(expose="context")
    log = "\n".join([*(f"GET /item/{n} 200" for n in range(9)), "GET /item/9 500", "exit code 0", "exit code 137"])
    kept = ["GET /item/0 200 [x9]", "GET /item/9 500", "exit code 0", "exit code 137"]
    assert ariel("memory_compress", text=log)["text"].splitlines() == kept
    assert ariel("memory_compress", text="got 1 of 3\ngot 3 of 3")["kept_lines"] == 2


def test_compress_code_keeps_imports_and_signatures(start):
    source = "import os\n\nclass A(B):\n    @cache\n    async def f(self, x: int = 1) -> str:\n        return os.sep\n"
    result = start(expose="context")("memory_compress", text=source)
    assert result["text"] == "import os\nclass A(B):\n    @cache\n    async def f(self, x: int=1) -> str: ..."
    assert (result["mode"], result["original_lines"], result["kept_lines"]) == ("code", 6, 4)


def test_a_context_names_the_latest_pages_whatever_their_importance(ariel):
    for number in range(12):
        ariel("wiki_add", title=f"Page {number:02}", content="text")
    latest = [f"{number:02}" for number in range(11, 1, -1)]
    assert re.findall(r"Page (\d\d)", ariel("memory_context")["context"]) == latest
    with ariel.gateway.services.store.transaction("default", "test", True, ariel.clock) as transaction:
        transaction.space("user").add(Type.PAGE, key="concept/Page 12", title="Page 12", importance=0.1)
    assert re.findall(r"Page (\d\d)", ariel("memory_context")["context"]) == ["12", *latest[:-1]]
