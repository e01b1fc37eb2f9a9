"""The current fact wins, and all memory can be found."""

import pytest

from tests.support.stores import found, values
from tests.support.tour import stored


def saved_id(result):
    return result["actions"][0]["id"]


def test_a_replaced_decision_leaves_every_search_and_context_and_stays_in_history(ariel):
    old = saved_id(ariel("think", text="Use Redis for the job queue", kind="decision"))
    ariel("think", text="Deploy on Fridays", kind="decision")
    change = "Move the job queue to Postgres"
    first = ariel("think", text=change)
    assert first["similar"] == [{"id": old, "text": "Use Redis for the job queue"}]
    assert "Redis" in ariel("wake_up")["markdown"], "nothing is replaced by guess"

    export = ariel("memory_data", action="export")["name"]
    second = ariel("think", text=change, replaces=str(old))
    ariel("memory_data", action="import", file_path=export)
    assert (second["replaced"], "similar" in second) == ([{"type": "fact", "id": old}], False)
    assert found(ariel, "queue") == [change]
    assert "Redis" not in str([ariel("wake_up"), ariel("dream", query="Redis queue"), ariel("daily_brief")])
    ariel("memory_cleanup", retention_days=0)
    assert ariel("memory_fact_blame", entry_id=saved_id(second))["replaces"][0]["value"].startswith("Use Redis")
    assert ariel("memory_fact_blame", entry_id=old)["replaced_by"] == [saved_id(second)]
    ariel("forget", key=second["actions"][0]["key"])
    ariel("memory_cleanup", retention_days=0)
    assert "Redis" not in repr(stored(ariel))


def test_a_replacement_keeps_the_key_layer_and_visibility_of_the_fact(ariel):
    ariel("memory_remember", key="editor", value="vim", visibility="pinned", layer="agent")
    ariel("memory_remember", key="pin", value="1234", visibility="private")
    ariel("think", text="helix", replaces="editor")
    ariel("think", text="5678", replaces="pin")
    (row,) = ariel("memory_query", layer="agent")["rows"]
    assert (row["key"], row["value"], row["visibility"], values(ariel)) == ("editor", "helix", "pinned", {})
    before = stored(ariel)
    assert "private" in ariel.error("think", text="9999", replaces="pin", wiki_title="Codes")
    for wrong in ("nothing", "999", 999):
        assert "Nothing was saved" in ariel.error("think", text="x", replaces=wrong)
    assert "Nothing was saved" in ariel.error("think", text="x", replaces=row["id"], user_id="bob")
    assert stored(ariel) == before


def test_replacing_closes_todos(ariel):
    ids = [ariel("memory_remember", key=f"todo:{name}", value=name)["entry_id"] for name in ("tax", "vat")]
    assert (
        ariel("think", text="Filed both returns", replaces=f"{ids[0]}, fact {ids[1]}")["routing"]["type"] == "episode"
    )
    assert ariel("daily_brief")["pending"] == []


def test_restating_makes_a_fact_the_newest_and_the_newer_twin_ranks_first(ariel):
    for text in ("Use tabs", "Use spaces", "Use tabs"):
        ariel.clock.advance(days=1)
        ariel("think", text=text, kind="preference")
        assert found(ariel, "use")[0] == text
    assert ariel("wake_up")["markdown"].splitlines()[1].endswith("Use tabs [fact 1, 2027-01-18]")
    for text in ("The job queue is Redis", "The queue for each job is now Postgres", "Bob's phone is 1"):
        ariel("think", text=text, kind="decision")
    assert "Postgres" in found(ariel, "job queue")[0]
    ariel("think", text="Ann's phone is 2", kind="decision")
    assert found(ariel, "Bob phone")[0] == "Bob's phone is 1"


def test_project_decisions_are_filled_in_replaced_listed_and_shown_at_wake_up(ariel):
    def decide(decision, **more):
        return ariel("project", action="decision", name="atlas", decision=decision, **more)

    first = decide("Cache tiles in Redis", details="speed")
    assert decide("cache tiles in Redis.", outcome="too costly")["decision_id"] == first["decision_id"]
    (recalled,) = ariel("project", action="recall", name="atlas")["decisions"]
    assert (first["created_project"], recalled["reason"], recalled["outcome"]) == (True, "speed", "too costly")
    assert decide("Cache tiles on disk")["similar"][0]["id"] == first["decision_id"]
    second = decide("Cache tiles on disk", replaces=first["decision_id"])
    ariel("think", text="Cache tiles at the CDN", replaces=second["decision_id"])
    assert [row["decision"] for row in ariel("project", action="recall", name="atlas")["decisions"]] == [
        "Cache tiles at the CDN"
    ]
    text = ariel("wake_up")["markdown"]
    assert "atlas: Cache tiles at the CDN" in text and "Redis" not in text and "disk" not in text
    assert ariel("memory_fact_blame", entry_id=first["decision_id"])["value"] == "Cache tiles in Redis"
    assert [row["name"] for row in ariel("project", action="list")["projects"]] == ["atlas"]
    ariel("forget", key="atlas", memory_type="project")
    assert ariel("dream", query="tiles")["result_count"] == 0


def test_calls_that_work_on_a_memory_work_here(ariel):
    ariel("project", action="init", name="atlas", details="A map server")
    ariel("project", action="archive", name="atlas")
    assert ariel("project", action="init", name="atlas", role="backend")["status"] == "updated"
    ariel("project", action="mapping", name="atlas", details="src/app.py", role="entry")
    recalled = ariel("project", action="recall", name="atlas")
    assert recalled["project"].items() >= {"details": "A map server", "role": "backend", "status": "active"}.items()
    assert [(row["path"], row["role"]) for row in recalled["artifacts"]] == [("src/app.py", "entry")]
    assert ariel("memory_search", query="map", strategy="mib")["count"] == 1


def test_dream_and_search_find_every_kind_of_memory(ariel):
    ariel("project", action="init", name="atlas", details="okapi")
    ariel("project", action="decision", name="atlas", decision="Go", details="tapir")
    ariel("project", action="mapping", name="atlas", path="a.py", role="lemur")
    ariel("memory_hook", event="session_ended", payload={"summary": "bison"})
    ariel("memory_procedure", action="save", name="release", steps=["gecko"])
    ariel("memory_scratchpad", action="write", key="n", content="otter")
    types = {"okapi": "project", "tapir": "decision", "lemur": "mapping", "bison": "session"}
    for word, type in (types | {"gecko": "procedure", "otter": "note"}).items():
        assert word in ariel("dream", query=word)["summary"]
        (hit,) = ariel("memory_search", query=word)["results"]
        assert hit["type"] == type and word in hit["content"]
    ariel("memory_stash", action="save", name="aside")
    assert ariel("dream", query="otter")["result_count"] == 0


def test_a_period_narrows_a_search_or_lists_what_changed(ariel):
    ariel("memory_remember", key="old", value="kettle")
    ariel("memory_remember", key="changed", value="first")
    ariel("memory_standing", action="save", name="week", spec_json='{"since": "7d"}')
    ariel.clock.advance(days=10)
    ariel("memory_remember", key="changed", value="the new kettle has a whistle")
    for number in range(30):
        ariel("memory_episode_save", summary=f"kettle {number}", occurred_at="2026-05-01T12:00")
    for arguments in ({"since": "7d"}, {"since": "2027-01-20", "query": "kettle", "limit": 1}):
        assert ariel("dream", **arguments)["summary"].splitlines()[1:] == [
            "- changed: the new kettle has a whistle [fact 2, 2027-01-25]"
        ]
    assert ariel("dream", until="2026-05-01", limit=5).items() >= {"result_count": 5, "truncated": True}.items()
    assert (
        list(values(ariel, since="1w"))
        == [row["key"] for row in ariel("memory_standing", action="run", name="week")["rows"]]
        == ["changed"]
    )
    assert list(values(ariel, until="2027-01-15")) == ["old"]
    assert values(ariel, created_since="2027-01-16") == {}
    assert "ISO date" in ariel.error("dream", since="last week")
    assert "`query` is required" in ariel.error("dream")


def test_recall_counts_the_hits_in_the_other_layer(ariel):
    ariel("think", text="I decided to use tabs")
    assert ariel("memory_recall", query="tabs").items() >= {"count": 0, "also_in_agent_layer": 1}.items()
    assert "also_in_agent_layer" not in ariel("memory_recall", query="saxophone")


def test_arguments_that_fit_one_action_choose_it_and_its_effect_is_checked(start):
    ariel, reader = start(expose="all"), start(expose="all", read_only=True)
    for title in "AB":
        ariel("wiki_add", title=title, content=title)
    calls = {
        "memory_procedure": {"name": "release", "steps": ["tag"]},
        "wiki_link": {"from_path": "A", "to_path": "B"},
        "memory_scratchpad": {"key": "k", "content": "note", "to": "l3"},
    }
    for tool, arguments in calls.items():
        assert "read-only" in reader.error(tool, **arguments)
        assert ariel(tool)["count"] == 0
        assert "ignored" not in ariel(tool, **arguments)
        assert ariel(tool)["count"] == 1
    ignored = {"arguments": ["name"], "by_action": "list", "used_by": ["save", "get", "use", "delete"]}
    assert ariel("memory_procedure", name="release")["ignored"] == ignored
    assert ariel("memory_scratchpad", action="read", key="k", content="x")["ignored"]["arguments"] == ["content"]
    backup = ariel("memory_backup", action="now")["name"]
    assert ariel("memory_backup", backup_name=backup)["ignored"]["used_by"] == ["restore"], "never one that destroys"


@pytest.mark.parametrize("page_type", [None, "diary"])
def test_without_a_type_the_page_of_that_title_is_meant(ariel, page_type):
    ariel("think", text="First", wiki_title="Plan")
    ariel("wiki_add", title="Plan", content="Second", wiki_type=page_type)
    assert ariel("wiki_list")["count"] == (2 if page_type else 1)
    if page_type:
        assert "Give `wiki_type`" in ariel.error("wiki_add", title="Plan", content="Third")
