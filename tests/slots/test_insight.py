import json

import pytest
from sqlalchemy import text


def test_query_filters_all_hold(ariel):
    for name, weight, tags in (
        ("a", 0.9, ["os:linux", "env:prod"]),
        ("b", 0.9, ["os:mac", "env:dev"]),
        ("c", 0.1, ["os:mac", "env:prod"]),
    ):
        ariel("memory_episode_save", summary=name, weight=weight, tags=tags)

    def found(**filters):
        return sorted(row["summary"] for row in ariel("memory_query", source="episodes", **filters)["rows"])

    assert found(tags=["os:linux", "os:mac", "env:prod"]) == ["a", "c"]
    assert found(tags=["os:mac"], importance_min=0.5) == ["b"]
    assert found(importance_max=0) == []
    newest = ariel("memory_episode_list", limit=1)["episodes"][0]["created_at"]
    assert (found(created_since=newest), found(created_until=newest - 0.0005)) == (["c"], ["a", "b"])
    assert ariel("memory_query", content_like="É")["filters"] == {"source": "core", "content_like": "É"}


def test_a_standing_query_runs_on_todays_memory(ariel):
    ariel("memory_standing", action="save", name="big", spec_json='{"importance_min":0.8,"layer":"agent"}')
    ariel("memory_remember", key="k", value="v", importance=0.9, layer="agent")
    assert ariel("memory_standing", action="run", name="big")["count"] == 1
    assert "Did you mean 'importance_min'" in ariel.error(
        "memory_standing", action="save", name="x", spec_json='{"importance":1}'
    )
    ariel("memory_standing", action="delete", name="big")
    assert ariel("memory_standing", action="list")["queries"] == []


def test_blame_shows_every_change_with_its_cause(ariel):
    entry = ariel("memory_remember", key="k", value="one", importance=0.95)["entry_id"]
    ariel("memory_remember", key="k", value="two")
    votes = [
        ariel("memory_quality", action="feedback", entry_id=entry, useful=useful)["new"]
        for useful in (True, True, False)
    ]
    blame = ariel("memory_fact_blame", key="k")
    assert votes == [1, 1, 0.95]
    assert [(event["old_value"], event["new_value"]) for event in blame["audit_events"][:2]] == [
        (None, "one"),
        ("one", "two"),
    ]
    assert [move["cause"] for move in blame["importance_history"]] == ["useful", "not_useful"]
    assert ariel("memory_quality")["top_useful"][0].items() >= {"useful": 2, "not_useful": 1}.items()


def test_history_shows_a_private_value_only_by_its_key(ariel):
    ariel("memory_remember", key="pin", value="first")
    ariel("memory_remember", key="pin", value="second", visibility="private")
    assert "first" not in json.dumps(ariel("memory_history"))
    assert ariel("memory_history", key="pin")["rows"][0]["new_value"] == "second"


def test_rollback_is_logged_and_does_not_unhide(ariel):
    ariel("memory_remember", key="k", value="one")
    ariel("memory_remember", key="k", value="two")
    change = ariel("memory_history")["rows"][0]["id"]
    ariel("memory_remember", key="k", value="two", visibility="private")
    ariel("memory_history", action="rollback", history_id=change)
    fact = ariel("memory_fact_blame", key="k")
    assert (fact["value"], fact["visibility"], fact["audit_events"][-1]["operation"]) == ("one", "private", "rollback")


def test_a_snapshot_restores_visibility_and_expiry(ariel):
    entry = ariel("memory_remember", key="secret", value="s", visibility="private")["entry_id"]
    ariel("memory_remember", key="brief", value="b", ttl_minutes=10)
    ariel("memory_history", action="snapshot_create", name="then")
    ariel("forget", key="secret")
    ariel("memory_remember", key="brief", value="for good")
    ariel("memory_remember", key="later", value="l")
    assert ariel("memory_history", action="snapshot_restore", name="then") == {
        "name": "then",
        "restored": 2,
        "deleted": 1,
    }
    assert [row["value"] for row in ariel("memory_query")["rows"]] == ["b"]
    assert ariel("memory_fact_blame", entry_id=entry)["visibility"] == "private"
    ariel.clock.advance(minutes=11)
    assert ariel("memory_query")["rows"] == []


def test_reflect_counts_the_period(ariel):
    ariel("memory_episode_save", summary="ancient", occurred_at="2001-01-01")
    for step in ("built", "tested", "shipped"):
        ariel("memory_episode_save", summary=f"{step} the parser", tags=["work"])
    stats = ariel("memory_reflect", topic="Parser work")["stats"]
    assert (stats["episodes"], stats["top_terms"]["parser"], stats["top_tags"]) == (3, 3, {"work": 3})
    assert [ariel("memory_reflect", action="list", topic=topic)["count"] for topic in ("parser", "garden")] == [1, 0]


def test_stats_equal_the_listings(ariel):
    ariel("memory_remember", key="a", value="1")
    ariel("memory_remember", key="b", value="2", visibility="hidden")
    ariel("memory_session_start")
    ariel("wiki_add", title="P", content="p")
    ariel("think", text="agent's own", layer="agent")
    stats = ariel("memory_stats")
    listings = {
        "l4_facts": "memory_query",
        "l3_episodes": "memory_episode_list",
        "l2_sessions": "memory_session_list",
        "wiki_pages": "wiki_list",
    }
    assert [stats[name] for name in listings] == [ariel(tool)["count"] for tool in listings.values()] == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("fault", "check", "repair"),
    [
        ("DELETE FROM record_terms", "search_index", "remigrate"),
        ("UPDATE memories SET body = 'other words' WHERE type = 'node'", "search_index", "remigrate"),
        ("UPDATE links SET target_id = 999", "dangling_links", "remigrate"),
        ("UPDATE memories SET data = '{broken' WHERE type = 'note'", "unreadable_records", "purge_invalid_l1"),
    ],
)
def test_a_planted_fault_fails_its_check_and_heals_once(ariel, fault, check, repair):
    ariel("memory_graph_add", action="causal", content="rain", outcome="mud")
    ariel("memory_scratchpad", action="write", key="k", content="note")
    assert ariel("memory_diagnose")["failed"] == []
    with ariel.gateway.services.store.connection(writes=True) as connection:
        connection.execute(text(fault))
    diagnosis = ariel("memory_diagnose")
    assert diagnosis["failed"] == [check]
    assert repair in json.dumps(diagnosis)
    assert [ariel("memory_heal")["healed"] for _ in range(2)] == [[repair], []]
    assert ariel("memory_diagnose")["status"] == "ok"


def test_diagnose_covers_only_the_callers_records_unless_an_operator_asks(start):
    agent, operator = start(expose="agent"), start(expose="operator")
    for number in range(51):
        agent("memory_proposals", action="propose", payload={"key": f"k{number}", "value": "v"}, user_id="bob")
    assert agent("memory_diagnose")["failed"] == []
    assert (
        agent("memory_diagnose", user_id="bob")["failed"]
        == operator("memory_diagnose")["failed"]
        == ["proposal_backlog"]
    )


def test_a_revised_procedure_keeps_its_statistics(ariel):
    ariel("memory_procedure", action="save", name="release", steps=["tag"])
    ariel("memory_procedure", action="use", name="release")
    ariel("memory_procedure", action="use", name="release", success=False, learned="test first")
    ariel("memory_procedure", action="save", name="release", steps=["test", "tag"])
    procedure = ariel("memory_procedure", action="get", name="release")
    assert (procedure["steps"], procedure["lessons"], procedure["success_rate"]) == (
        ["test", "tag"],
        ["test first"],
        0.5,
    )


def test_the_pad_names_what_it_evicts_and_promotes(ariel):
    written = [ariel("memory_scratchpad", action="write", key=f"n{n}", content=f"note {n}") for n in range(21)]
    assert written[-1]["evicted"] == ["n0"]
    ariel("memory_scratchpad", action="promote", key="n5", to="l4")
    assert ariel("memory_fact_blame", key="n5")["value"] == "note 5"
    ariel("memory_scratchpad", action="promote")
    assert (ariel("memory_stats")["l3_episodes"], ariel("memory_scratchpad")["count"]) == (19, 0)
