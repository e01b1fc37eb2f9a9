import pytest


def facts(ariel):
    return {row["key"]: row["value"] for row in ariel("memory_query")["rows"]}


def propose(ariel, **payload):
    return ariel("memory_proposals", action="propose", payload=payload)["proposal_id"]


@pytest.mark.parametrize(
    ("action_kind", "tool", "arguments"),
    [
        ("save_episode", "memory_episode_list", {}),
        ("save_fact", "memory_query", {}),
        ("propose", "memory_proposals", {"action": "list"}),
    ],
)
def test_a_watch_acts_on_matching_events_until_disabled(ariel, action_kind, tool, arguments):
    def say(text, sender):
        ariel("memory_hook", event="new_message", payload={"text": text, "sender": sender})

    condition = '{"keywords":["invoice"],"sender":"ann"}'
    ariel(
        "memory_watch", action="add", name="w", trigger="new_message", predicate_json=condition, action_kind=action_kind
    )
    say("Invoice 7 is paid", "Ann")
    say("Invoice 8 is paid", "bob")
    say("Lunch is here", "ann")
    ariel("memory_watch", action="disable", name="w")
    say("Invoice 9 is paid", "ann")
    assert ariel(tool, **arguments)["count"] == ariel("memory_watch", action="list")["rules"][0]["hits_24h"] == 1
    ariel.clock.advance(hours=25)
    assert ariel("memory_watch", action="list")["rules"][0]["hits_24h"] == 0


def test_a_proposal_is_applied_once_and_reverts_to_the_old_value(ariel):
    ariel("memory_remember", key="k", value="old")
    proposal = propose(ariel, key="k", value="new")
    assert facts(ariel) == {"k": "old"}
    ariel("memory_proposals", action="decide", proposal_id=proposal)
    assert facts(ariel) == {"k": "new"}
    assert "is applied" in ariel.error("memory_proposals", action="decide", proposal_id=proposal)
    ariel("memory_proposals", action="revert", proposal_id=proposal)
    assert facts(ariel) == {"k": "old"}


def test_reverting_a_page_removes_it_but_never_a_later_edit(ariel):
    first, second = (propose(ariel, title=title, content="draft") for title in ("A", "B"))
    for proposal in (first, second):
        ariel("memory_proposals", action="decide", proposal_id=proposal)
    ariel("wiki_add", title="B", content="edited")
    ariel("memory_proposals", action="revert", proposal_id=first)
    assert "has changed" in ariel.error("memory_proposals", action="revert", proposal_id=second)
    assert [page["title"] for page in ariel("wiki_list")["pages"]] == ["B"]


def test_reverting_a_transition_keeps_the_episode(ariel):
    ariel("memory_episode_save", summary="A big day", weight=0.9)
    ariel("memory_saga", action="consolidate")
    ariel("memory_proposals", action="revert_transition", transition_id=ariel("memory_history")["rows"][0]["id"])
    assert (facts(ariel), ariel("memory_episode_list")["count"]) == ({}, 1)


@pytest.mark.parametrize(
    ("resolution", "left"),
    [("supersede", [("a", None)]), ("retain", [("a", None), ("b", None)]), ("annotate", [("a", "n"), ("b", "n")])],
)
def test_conflicts(ariel, resolution, left):
    for key in "ab":
        ariel("memory_remember", key=key, value=key)
    ariel(
        "memory_proposals",
        action="conflict",
        payload={"resolution": resolution, "keep": "a", "other": "b", "note": "n"},
    )
    assert sorted((row["key"], row.get("note")) for row in ariel("memory_query")["rows"]) == left


def test_retaining_a_proposal_keeps_both_values(ariel):
    ariel("memory_remember", key="k", value="old")
    proposal = propose(ariel, key="k", value="new")
    ariel("memory_proposals", action="conflict", proposal_id=proposal, payload={"resolution": "retain"})
    assert facts(ariel) == {"k": "old", "k-2": "new"}


def test_a_value_retained_beside_a_private_one_is_private(ariel):
    ariel("memory_remember", key="k", value="old", visibility="private")
    proposal = propose(ariel, key="k", value="new")
    ariel("memory_proposals", action="conflict", proposal_id=proposal, payload={"resolution": "retain"})
    assert (facts(ariel), ariel("memory_fact_blame", key="k-2")["value"]) == ({}, "new")


def test_an_episode_dated_ahead_has_not_happened_yet(ariel):
    ariel("memory_episode_save", summary="the eclipse", occurred_at="2999-01-01")
    ariel("memory_episode_save", summary="the breakfast")
    for answer in (ariel("daily_brief"), ariel("memory_recall_protocol"), ariel("memory_reflect", action="write")):
        assert "breakfast" in str(answer) and "eclipse" not in str(answer)


def test_the_report_card_counts_the_period(ariel):
    propose(ariel, key="ancient", value="v")
    ariel.clock.advance(days=2)
    for approve in (True, False):
        ariel("memory_proposals", action="decide", proposal_id=propose(ariel, key="k", value="v"), approve=approve)
    propose(ariel, key="waiting", value="v")
    for text in ("Remember: the milk", "hi", "bye"):
        ariel("memory_hook", event="new_message", payload={"text": text})
    card = ariel("memory_report_card")
    assert [decision["status"] for decision in card["proposals"].pop("latest_decisions")] == ["rejected", "applied"]
    assert card["proposals"] == {"created": 3, "pending": 1, "applied": 1, "rejected": 1, "reverted": 0}
    assert (card["auto_save"], card["gaps"]) == ({"saved": 1}, {"not_saved": 2})


def test_a_todo_is_listed_until_forgotten(ariel):
    ariel("memory_remember", key="tax", value="TODO: file it")
    ariel("memory_remember", key="todo_call", value="the bank")
    ariel("memory_remember", key="author", value="Todorov")
    session = ariel("memory_session_start")["session_id"]
    ariel.clock.advance(days=9)
    ariel("memory_episode_save", summary="Walked")
    ariel("forget", key="todo_call")
    brief = ariel("daily_brief")
    assert ([todo["key"] for todo in brief["pending"]], len(brief["recent"])) == (["tax"], 1)
    assert all(part in brief["summary"] for part in ("file it", session, "Walked"))
