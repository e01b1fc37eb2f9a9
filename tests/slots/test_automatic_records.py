"""What a hook saved is withheld while it repeats a private or hidden value, and is erased with that value."""

from pathlib import Path

import pytest

from slots.memory.context.sources import CLOSED
from slots.store.model import AUTOMATIC_SOURCES, Project, Type
from slots.store.privacy import followers
from tests.support.harness import text_of
from tests.support.stores import episodes, files_holding, load_unmigrated, store_of, values
from tests.support.tour import stored

VALUE = "Quillon Ward 7"
READS = [
    ("wake_up", {}),
    ("memory_context", {}),
    ("dream", {"query": "visit"}),
    ("dream", {"since": "7d"}),
    ("memory_recall", {"query": "visit"}),
    ("memory_query", {}),
    ("memory_episode_list", {}),
    ("memory_session_list", {}),
    ("memory_history", {"action": "list"}),
    ("memory_branch", {"action": "read", "name": "b"}),
    ("memory_hook", {"event": "session_started"}),
]


def hook_saves(ariel, text, *, source="ariel hook", project="none", **fields):
    """A fact, an episode and a summary, as a hook stores them."""
    with (
        store_of(ariel) as store,
        store.transaction("default", source, True, ariel.clock, project=Project.named(project)) as transaction,
    ):
        space = transaction.space("user")
        name = f"said {ariel.clock()}"
        space.add(Type.FACT, key=name, body=text, **fields)
        space.add(Type.EPISODE, body=text)
        space.add(Type.SESSION, key=name, kind=CLOSED, body=text, data={"state_deltas": {}, "message_count": 0})
    return name


def showing(ariel):
    """The reads that show the value."""
    return [tool for tool, arguments in READS if VALUE.lower() in text_of(ariel.call(tool, arguments)).lower()]


@pytest.mark.parametrize(("source", "secrecy"), list(zip(AUTOMATIC_SOURCES, ["private", "hidden"], strict=True)))
def test_it_is_withheld_for_as_long_as_the_value_is(ariel, source, secrecy):
    said = hook_saves(ariel, f"I visit {VALUE.upper()} on Mondays", source=source, visibility="pinned")
    hook_saves(ariel, "I visit Quillon Wardrobe 7 too", source=source)
    ariel("memory_branch", action="create", name="b")
    ariel("memory_history", action="snapshot_create", name="s")
    assert len(showing(ariel)) == len(READS)
    ariel("memory_remember", key="ward", value=VALUE, visibility=secrecy, layer="agent")
    assert showing(ariel) == []
    assert episodes(ariel) == ["I visit Quillon Wardrobe 7 too"]
    ariel("memory_history", action="snapshot_restore", name="s")
    ariel("forget", scope="undo", archived_ids=ariel("forget", key=said)["archived_ids"])
    assert showing(ariel) == []
    assert ariel("memory_diagnose")["failed"] == []
    ariel("memory_remember", key="ward", value=VALUE, visibility="visible", layer="agent")
    assert len(episodes(ariel)) == 2 and said in values(ariel)
    assert ariel("memory_fact_blame", key=said)["visibility"] == "pinned"
    assert {"dream", "memory_session_list", "memory_branch"} <= set(showing(ariel))


def test_what_a_tool_saved_stands_on_its_own(ariel):
    ariel("memory_episode_save", summary=f"I visit {VALUE}")
    ariel("memory_remember", key="ward", value=VALUE, visibility="private")
    assert ariel("forget", key="ward", shadow_bin=False)["remaining"]["records_with_the_same_text"] == 1
    assert episodes(ariel) == [f"I visit {VALUE}"]


def test_a_summary_that_a_hook_gives_to_a_tools_session_follows_too(ariel):
    ariel("memory_session_start")
    ariel("memory_hook", event="session_ended", payload={"summary": f"Planned a visit to {VALUE}"})
    ariel("memory_remember", key="ward", value=VALUE, visibility="private")
    assert showing(ariel) == []


def test_a_saved_fact_that_was_made_private_stays_so_and_a_corrected_one_shows(ariel):
    kept, corrected = hook_saves(ariel, f"I visit {VALUE}"), hook_saves(ariel, f"We visit {VALUE}")
    ariel("memory_remember", key="ward", value=VALUE, visibility="private")
    ariel("memory_remember", key=kept, value=f"I visit {VALUE}", visibility="private")
    ariel("memory_remember", key=corrected, value="We stay home")
    assert values(ariel) == {corrected: "We stay home"}
    ariel("memory_remember", key="ward", value=VALUE, visibility="visible")
    assert values(ariel) == {corrected: "We stay home", "ward": VALUE}


@pytest.mark.parametrize(
    ("key", "value", "repeats", "other"),
    [
        ("tracking", "on", "Turn tracking on", "Turn the light on"),
        ("home", "東京都港区", "家は東京都港区です", "東京へ"),
        ("sign", "<=>", "Use <=> here", "Use <= here"),
        ("editor", "neoVim", "I like NEOVIM", "I like vim"),
    ],
)
def test_values_of_every_shape_are_followed(ariel, key, value, repeats, other):
    for text in (repeats, other):
        hook_saves(ariel, text)
    ariel("memory_remember", key=key, value=value, visibility="private")
    assert episodes(ariel) == [other]


@pytest.mark.parametrize("visibility", ["visible", "private"])
def test_it_is_erased_with_a_value_that_is_erased_by_key(ariel, visibility):
    hook_saves(ariel, f"I visit {VALUE} for asthma")
    ariel("forget", key=hook_saves(ariel, f"Binned: {VALUE}"))
    hook_saves(ariel, "I like tea")
    ariel("memory_branch", action="create", name="b")
    for value in (VALUE, "Another ward"):
        ariel("memory_remember", key="ward", value=value, visibility=visibility)
    result = ariel("forget", key="ward", shadow_bin=False)
    assert sorted(row["type"] for row in result["copies"]) == ["episode"] * 2 + ["fact"] * 2 + ["session"] * 2
    assert "quillon" not in repr(stored(ariel)).lower() and files_holding(ariel, "quillon") == []
    assert episodes(ariel) == list(values(ariel).values()) == ["I like tea"]


def test_housekeeping_and_erasing_recent_writes_take_no_older_record_and_show_no_private_value(ariel):
    hook_saves(ariel, f"I visit {VALUE} after tea")
    ariel.clock.advance(hours=2)
    ariel("memory_remember", key="drink", value="tea", ttl_minutes=1)
    ariel.clock.advance(minutes=2)
    assert ariel("memory_cleanup")["expired_facts"] == 1
    ariel("memory_remember", key="ward", value=VALUE, visibility="private")
    ariel("forget", scope="recent", shadow_bin=False)
    assert episodes(ariel) == ["I visit [erased] after tea"]


def test_an_export_carries_it_withheld_and_it_shows_again_there(ariel):
    hook_saves(ariel, f"I visit {VALUE}")
    ariel("memory_remember", key="ward", value=VALUE, visibility="private")
    ariel("memory_data", action="import", file_path=ariel("memory_data", action="export")["name"], target_user_id="b")
    assert episodes(ariel, user_id="b") == []
    ariel("memory_remember", key="ward", value=VALUE, visibility="visible", user_id="b")
    assert episodes(ariel, user_id="b") == [f"I visit {VALUE}"]


@pytest.mark.parametrize("way", ["open", "restore", "import"])
def test_what_the_release_saved_follows_the_values_that_were_private_then(start, tmp_path, way):
    """The sample is of format 2: a hook saved two prompts, and then a value in the first was made private."""
    samples = Path(__file__).parents[1] / "formats" / "2-hooks"
    data = tmp_path / "data"
    if way == "open":
        load_unmigrated(samples / "backup.db", data)
    for name in ("backups/backup.db", "exports/export.json"):
        (data / name).parent.mkdir(parents=True)
        (data / name).write_bytes((samples / (data / name).name).read_bytes())
    ariel = start(expose="all")
    if way == "restore":
        ariel("memory_backup", action="restore", backup_name="backup.db")
    if way == "import":
        ariel("memory_data", action="import", file_path="export.json")
    assert (showing(ariel), episodes(ariel)) == ([], ["Remember that I like tea"])
    assert ariel("memory_diagnose")["failed"] == []


def test_making_a_value_private_reads_only_the_records_that_hold_its_words(ariel, monkeypatch):
    for text in (f"I visit {VALUE}", "I like tea", "Quillon likes tea"):
        hook_saves(ariel, text)
    judged = []
    concerned = followers.Followers.concerned

    def watched(self):
        found = concerned(self)
        judged.extend(record.body for record in found.values())
        return found

    monkeypatch.setattr(followers.Followers, "concerned", watched)
    ariel("memory_remember", key="ward", value=VALUE, visibility="private")
    assert judged == [f"I visit {VALUE}"] * 3
