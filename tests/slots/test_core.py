import json

import pytest

from tests.support.tour import stored


def test_think_routes_and_dream_finds_it_with_defaults(ariel):
    routed = [
        ariel("think", **arguments)["routing"]
        for arguments in (
            {"text": "We deploy on Fridays"},
            {"text": "I decided to deploy by hand"},
            {"text": "Deploy only when green", "kind": "rule"},
            {"text": "Deploy " + "slowly " * 300},
        )
    ]
    assert [(route["layer"], route["type"]) for route in routed] == [
        ("user", "episode"),
        ("agent", "episode"),
        ("user", "fact"),
        ("user", "page"),
    ]
    assert ariel("dream", query="deploying")["result_count"] == 4
    assert ariel("dream", query="deploying", layer="agent")["result_count"] == 1
    assert ariel("dream", query="saxophone")["result_count"] == 0
    assert ariel("memory_query")["rows"][0]["importance"] >= 0.8


def test_two_thoughts_never_replace_each_other(ariel):
    for ending in ("tabs", "spaces"):
        ariel("think", text=f"For all of our code we use {ending}", kind="rule")
        ariel("think", text=f"Use {ending}", wiki_title="Style")
        ariel("think", text=f"Same opening\n{ending}", wiki_type="diary")
    assert ariel("memory_query")["count"] == 2
    assert ariel("wiki_read", path="Style")["content"] == "Use tabs\n\nUse spaces"
    assert ariel("wiki_list", wiki_type="diary")["count"] == 2


def test_dream_intents_reorder(ariel):
    ariel("memory_episode_save", summary="kettle", occurred_at="2020-01-01")
    ariel("memory_remember", key="gift", value="the kettle came from an aunt")
    ariel("memory_episode_save", summary="the kettle broke this morning")
    first = {intent: ariel("dream", query="kettle", intent=intent, limit=1)["summary"] for intent in ("core", "recent")}
    assert "aunt" in first["core"]
    assert "broke" in first["recent"]


def test_forget_previews_bins_and_restores_whole(ariel):
    ariel("memory_remember", key="pet", value="a cat named Tom", visibility="pinned", importance=0.9)
    ariel("memory_episode_save", summary="Fed the cat", tags=["home"])
    ariel("memory_episode_save", summary="Learned to concatenate")
    before = ariel("memory_query")["rows"][0]
    preview = ariel("forget", scope="fuzzy", key="cat", dry_run=True)
    assert (preview["deleted_l4"], preview["deleted_l3"], ariel("memory_stats")["l4_facts"]) == (1, 1, 1)
    ids = ariel("forget", scope="fuzzy", key="cat")["archived_ids"]
    assert ariel("memory_recall", query="cat")["count"] == 0
    assert ariel("forget", scope="undo", archived_ids=ids)["restored"] == 2
    assert ariel("memory_query")["rows"][0].items() >= before.items()


def test_undo_does_not_overwrite_a_newer_fact(ariel):
    ariel("memory_remember", key="k", value="old")
    ids = ariel("forget", key="k")["archived_ids"]
    ariel("memory_remember", key="k", value="new")
    assert "now names another fact" in ariel.error("forget", scope="undo", archived_ids=ids)
    assert ariel("memory_fact_blame", key="k")["value"] == "new"


def test_forget_recent_goes_by_creation(ariel):
    ariel("memory_remember", key="old", value="one")
    ariel.clock.advance(hours=2)
    ariel("memory_remember", key="old", value="corrected")
    ariel("memory_remember", key="new", value="two")
    ariel("wiki_add", title="New", content="page")
    assert ariel("forget", scope="recent", memory_type="page")["deleted_other"] == 1
    ariel("forget", scope="recent")
    assert [row["key"] for row in ariel("memory_query")["rows"]] == ["old"]


def test_forget_names_the_layer_that_has_the_key(ariel):
    key = ariel("evolve", instruction="Be brief")["key"]
    assert "layer 'agent'" in ariel.error("forget", key=key)
    assert ariel("forget", scope="fuzzy", key="brief")["also_in_agent_layer"] == 1


def test_erasing_leaves_no_copy_in_any_table_or_file(ariel):
    ariel("memory_scratchpad", action="write", key="pin", content="first xylophone")
    ariel("memory_scratchpad", action="promote", to="l4")
    ariel("memory_hook", event="new_message", payload={"text": "it was first xylophone"})
    ariel("memory_history", action="snapshot_create", name="s")
    ariel("memory_branch", action="create", name="b")
    ariel("memory_branch", action="write", name="b", key="pin", value="forked xylophone")
    proposal = ariel("memory_proposals", action="propose", payload={"key": "pin", "value": "second xylophone"})
    ariel("memory_proposals", action="decide", proposal_id=proposal["proposal_id"])
    ariel("memory_stash", action="save", name="aside")
    ariel("forget", key="pin", shadow_bin=False)
    assert "xylophone" not in repr(stored(ariel))
    assert not [path for path in ariel.data_dir.glob("ariel.db*") if b"xylophone" in path.read_bytes()]


def test_wake_up_shows_each_thing_once_within_budget(ariel):
    assert ariel("wake_up")["markdown"] == ""
    ariel("evolve", instruction="Answer in French")
    ariel("evolve", instruction="Answer in verse")
    ariel("memory_remember", key="todo:tax", value="file the return", visibility="pinned", importance=0.1)
    for number in range(40):
        ariel("memory_remember", key=f"fact{number}", value="filler " * 10, importance=0.9)
        ariel("memory_episode_save", summary=f"episode {number} " + "words " * 20)
    result = ariel("wake_up", budget=300)
    text = result["markdown"]
    assert [text.count(part) for part in ("French", "verse", "file the return", "episode 39 ")] == [1, 1, 1, 1]
    assert len(text) <= 1200
    assert result["truncated"]
    assert 0 < sum(block["tokens"] for block in result["recap"]) <= 150
    assert [block["label"] for block in result["inject"]] == ["pinned", "instructions", "important"]


def test_project_life_cycle(ariel):
    ariel("project", action="init", name="atlas", details="A map server", role="backend")
    assert ariel("project", action="init", name="atlas")["status"] == "unchanged"
    assert ariel("project", action="audit", name="atlas")["audit_report"]["missing"] == ["decisions", "mapping"]
    ariel("project", action="update", name="atlas", status="beta")
    ariel("project", action="decision", name="atlas", decision="Use tiles", details="speed", outcome="good")
    ariel("project", action="mapping", name="atlas", path="app.py", role="entry")
    ariel("project", action="mapping", name="atlas", path="app.py", status="done")
    recalled = ariel("project", action="recall", name="atlas")
    assert recalled["project"].items() >= {"details": "A map server", "role": "backend", "status": "beta"}.items()
    assert recalled["decisions"][0].items() >= {"decision": "Use tiles", "reason": "speed", "outcome": "good"}.items()
    assert [(entry["role"], entry["status"]) for entry in recalled["artifacts"]] == [("entry", "done")]
    ariel.clock.advance(days=31)
    assert "app.py" in json.dumps(ariel("project", action="audit", name="atlas")["audit_report"]["stale"])
    assert "A map server" in ariel("wake_up")["markdown"]
    ariel("project", action="archive", name="atlas")
    assert ariel("wake_up")["markdown"] == ""


def hook(ariel, event, **payload):
    return ariel("memory_hook", event=event, payload=payload)["results"][0]


def test_hook_saves_what_is_worth_it_and_says_why_not(ariel):
    assert hook(ariel, "auto_save_candidate", text="The port is 8443")["saved"]
    assert "already episode" in hook(ariel, "auto_save_candidate", text="The port is 8443")["reason"]
    assert "below 0.5" in hook(ariel, "on_turn_end", content="ok thanks", cwd="/any")["reason"]
    assert ariel("memory_recall", query="port")["count"] == 1
    assert hook(ariel, "post_session_diff")["unsaved"][0]["text"] == "ok thanks"
    assert hook(ariel, "memory_pressure")["messages"] == 3
    assert "`text`" in ariel.error("memory_hook", event="new_message")


def test_hook_does_not_save_a_private_value_as_an_episode(ariel):
    ariel("memory_remember", key="door", value="blue heron", visibility="private")
    assert not hook(ariel, "auto_save_candidate", text="the door word is blue heron")["saved"]
    assert ariel("memory_episode_list")["count"] == 0


def test_hook_sessions_and_states(ariel):
    hook(ariel, "session_ended", summary="Shipped the parser", session_id="the-clients-own-id")
    hook(ariel, "state_entered", state="focus")
    assert "Shipped the parser" in hook(ariel, "session_started")["context"]
    assert ariel("memory_episode_recall", tag="focus")["count"] == 1


def test_only_the_last_fifty_messages_stay(ariel):
    for number in range(53):
        hook(ariel, "new_message", text=f"line {number}")
    assert [row["text"] for row in hook(ariel, "post_session_diff")["unsaved"]] == [
        f"line {n}" for n in range(52, 2, -1)
    ]
    assert ariel("memory_report_card")["gaps"] == {"not_saved": 53}


def test_a_long_thought_can_be_read_back_with_the_primitives_alone(start):
    ariel = start()
    text = " ".join(f"step{number}" for number in range(400))
    ariel("think", text=text)
    assert text in ariel("dream", query="step7", limit=1)["summary"]


def test_what_was_forgotten_can_be_said_anew_and_a_short_value_hides_no_longer_word(ariel):
    for key, value in (("city", "Paris"), ("lights", "on")):
        ariel("memory_remember", key=key, value=value)
        ariel("forget", key=key)
    assert hook(ariel, "new_message", text="Remember that I moved to Paris")["saved"]
    hook(ariel, "new_message", text="only chatting")
    assert "only chatting" in ariel("memory_context")["context"]


def test_a_commonplace_value_is_a_copy_only_beside_its_key(ariel):
    def said():
        return [text for text in texts if text in ariel("memory_context")["context"]]

    texts = ["Remember: the deadline is on Friday", "Dark mode is on"]
    ariel("memory_remember", key="dark_mode", value="on", visibility="private")
    assert [hook(ariel, "new_message", text=text, importance=0.9)["saved"] for text in texts] == [True, False]
    assert said() == texts[:1]
    ariel("forget", key="dark_mode", shadow_bin=False)
    assert (said(), ariel("memory_stats")["l1_buffer"]) == (texts[:1], 1)


def test_a_message_with_an_earlier_value_of_a_private_fact_stays_withheld(ariel):
    hook(ariel, "new_message", text="my salary is 91000 euro")
    assert "91000" in ariel("memory_context")["context"]
    for value in ("91000 euro", "95000 euro"):
        ariel("memory_remember", key="salary", value=value, visibility="private")
        assert "91000" not in ariel("memory_context")["context"]


def test_an_instruction_about_todos_stays_an_instruction(ariel):
    ariel("evolve", instruction="TODO comments must carry a ticket number")
    assert "ticket number" in ariel("wake_up")["markdown"]


@pytest.mark.parametrize("rewritten", [False, True])
def test_erasing_reaches_copies_of_a_fact_that_a_snapshot_brought_back(ariel, rewritten):
    ariel("memory_remember", key="k", value="zebra")
    ariel("memory_history", action="snapshot_create", name="s")
    ariel("memory_branch", action="create", name="b")
    ariel("forget", key="k")
    ariel("memory_cleanup", retention_days=0)
    if rewritten:
        ariel("memory_remember", key="k", value="horse")
    ariel("memory_history", action="snapshot_restore", name="s")
    assert ariel("memory_recall", query="zebra")["count"] == 1
    ariel("forget", key="k", shadow_bin=False)
    assert "zebra" not in repr(stored(ariel))


def test_forget_recent_takes_every_kind_of_text_and_spares_snapshots(ariel):
    ariel("memory_history", action="snapshot_create", name="s")
    hook(ariel, "session_ended", summary="Discussed the zebra merger")
    ariel("memory_disclose", action="add", trigger_keywords=["merger"], content="Say nothing of zebra")
    ariel("memory_proposals", action="propose", payload={"key": "partner", "value": "zebra"})
    ids = ariel("forget", scope="recent")["archived_ids"]
    shown = [ariel("wake_up"), ariel("dream", query="merger"), ariel("memory_proposals", action="list")]
    assert "zebra" not in str(shown)
    ariel("forget", scope="undo", archived_ids=ids)
    assert "zebra" in ariel("wake_up")["markdown"]
    ariel("memory_scratchpad", action="write", key="n", content="zebra")
    ariel("memory_stash", action="save", name="aside")
    ariel("forget", scope="recent", shadow_bin=False)
    assert "zebra" not in repr(stored(ariel))
    assert ariel("memory_history", action="snapshot_list")["count"] == 1


def test_undo_keeps_the_pad_to_its_size_and_names_what_had_to_go(ariel):
    for number in range(21):
        written = ariel("memory_scratchpad", action="write", key=f"n{number}", content="note")
    assert ariel("forget", scope="undo", archived_ids=written["archived_ids"])["evicted"] == ["n1"]
    keys = [entry["key"] for entry in ariel("memory_scratchpad")["entries"]]
    assert len(keys) == 20 and "n0" in keys


def test_what_think_put_in_the_agent_layer_is_pointed_to(ariel):
    path = ariel("think", text="I decided on tabs", wiki_title="Style")["actions"][0]["path"]
    episode = ariel("think", text="I decided on spaces")["actions"][0]["id"]
    errors = [
        ariel.error("wiki_read", path=path),
        ariel.error("memory_episode_get", episode_id=episode),
        ariel.error("forget", scope="episode_ids", episode_ids=[episode]),
    ]
    assert all("is in layer 'agent'" in error for error in errors)
