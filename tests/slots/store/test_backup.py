import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from slots.errors import StoreError
from slots.store.keys import Keys, hash_of
from slots.store.transfer import backup
from tests.support.stores import episodes, found, rows, store_of, values, write_every_type


def back_up(ariel):
    return Path(ariel("memory_backup", action="now")["path"])


def restore(ariel, path):
    return ariel("memory_backup", action="restore", backup_name=path.name)


def refusal_of(ariel, path):
    return ariel.error("memory_backup", action="restore", backup_name=path.name)


def edit(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def test_a_restore_gives_every_running_server_exactly_the_backed_up_memory(ariel, start, database):
    other = start(expose="all", **database)
    write_every_type(ariel)
    ariel("memory_episode_save", summary="Bob's own", user_id="bob")
    with store_of(ariel) as store:
        before, saved = rows(store), back_up(ariel)
        ariel("memory_remember", key="database", value="We keep orders in spreadsheets")
        ariel("memory_episode_save", summary="Carol's own", user_id="carol")
        assert found(other, "spreadsheets")
        restore(ariel, saved)
        assert rows(store) == before
    assert found(other, "spreadsheets") == found(other, "own", user_id="carol") == []
    assert found(other, "PostgreSQL") == ["We keep orders in PostgreSQL"]
    assert found(other, "walrus") == ["A pinned walrus"]
    assert found(other, "own", user_id="bob") == ["Bob's own"]


@pytest.mark.parametrize("way", ["said anew", "cleaned from the bin", "in a message"])
def test_a_restore_shows_no_private_value_whichever_record_had_it(start, database, way):
    ariel = start(expose="all", **database)
    salary = {"key": "salary", "value": "95000 euros"}
    if way == "in a message":
        ariel("memory_hook", event="new_message", payload={"text": "I earn 95000 euros at the moment"})
    else:
        ariel("memory_remember", **salary)
    saved = back_up(ariel)
    if way == "said anew":
        ariel("forget", key="salary")
    ariel("memory_remember", **salary, visibility="private")
    if way == "cleaned from the bin":
        ariel("forget", key="salary")
        ariel.clock.advance(days=40)
        ariel("memory_cleanup")
    assert "private or hidden now" in refusal_of(ariel, saved)
    assert found(ariel, "95000") == []


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("memory_remember", {"key": "pay", "value": "95000 euros"}),
        ("memory_remember", {"key": "salary", "value": "95000 euros", "layer": "agent"}),
        ("memory_remember", {"key": "offer", "value": "They offered 95000 euros in May"}),
        ("memory_episode_save", {"summary": "Signed for 95000 euros"}),
    ],
    ids=["another key", "another layer", "a longer fact", "an episode"],
)
def test_a_restore_brings_back_no_forgotten_record_with_a_private_value(start, database, tool, arguments):
    ariel = start(expose="all", **database)
    ariel(tool, **arguments)
    saved = back_up(ariel)
    ariel("forget", key="95000", scope="fuzzy", layer=arguments.get("layer", "user"))
    private = ariel("memory_remember", key="salary", value="95000 euros", visibility="private")
    refusal = refusal_of(ariel, saved)
    assert f"private or hidden now, such as fact {private['entry_id']} of user 'default'." in refusal
    assert "95000" not in refusal and found(ariel, "95000") == []


@pytest.mark.parametrize("way", ["corrected", "forgotten"])
def test_a_restore_shows_no_private_value_in_a_facts_history(start, database, way):
    ariel = start(expose="all", **database)
    ariel("memory_remember", key="salary", value="95000 euros")
    if way == "corrected":
        ariel("memory_remember", key="salary", value="Ask me")
    ariel("forget", key="salary")
    saved = back_up(ariel)
    ariel("memory_remember", key="salary", value="95000 euros", visibility="private")
    assert "private or hidden now" in refusal_of(ariel, saved)
    assert "95000" not in str(ariel("memory_history"))


@pytest.mark.parametrize("since", ["the bin was cleaned", "it was corrected", "it was forgotten", "it was said anew"])
def test_a_backup_that_withholds_a_private_value_restores_without_a_flag(start, database, since):
    ariel = start(expose="all", **database)
    ariel("memory_remember", key="salary", value="95000 euros")
    ariel("forget", key="salary")
    ariel("memory_remember", key="salary", value="95000 euros")
    ariel("memory_remember", key="salary", value="95000 euros", visibility="private")
    saved = back_up(ariel)
    if since == "it was corrected":
        ariel("memory_remember", key="salary", value="99000 euros", visibility="private")
    if since in ("it was forgotten", "it was said anew"):
        ariel("forget", key="salary")
    if since == "it was said anew":
        ariel("memory_remember", key="salary", value="95000 euros", visibility="private")
    ariel.clock.advance(days=40)
    ariel("memory_cleanup")
    assert restore(ariel, saved)["records"] == 2
    assert found(ariel, "95000") == [] and "95000" not in str(ariel("memory_history"))


@pytest.mark.parametrize(("then", "now"), [("hidden", "private"), ("private", "hidden")])
def test_a_restore_does_not_swap_private_and_hidden(ariel, then, now):
    """The history shows a hidden value, and its key shows a private one."""
    ariel("memory_remember", key="salary", value="95000 euros", visibility=then)
    saved = back_up(ariel)
    ariel("memory_remember", key="salary", value="95000 euros", visibility=now)
    assert "private or hidden now" in refusal_of(ariel, saved)


def test_a_value_stays_private_across_a_restore_that_lacks_its_record(start, database):
    ariel = start(expose="all", **database)
    earliest = back_up(ariel)
    ariel("memory_remember", key="salary", value="95000 euros")
    showing = back_up(ariel)
    ariel("memory_remember", key="salary", value="95000 euros", visibility="private")
    restore(ariel, earliest)
    assert "private or hidden now, such as a deleted memory" in refusal_of(ariel, showing)
    ariel("memory_remember", key="salary", value="95000 euros", visibility="visible")
    restore(ariel, showing)
    assert found(ariel, "95000") == ["95000 euros"]


def test_a_value_stays_private_in_other_words_across_a_restore(start, database):
    ariel = start(expose="all", **database)
    earliest = back_up(ariel)
    said = "My therapist Dr Okonkwo diagnosed bipolar disorder last March"
    ariel("memory_hook", event="new_message", payload={"text": said})
    showing = back_up(ariel)
    health = {"key": "health", "value": "Diagnosed with bipolar disorder by therapist Dr Okonkwo in March"}
    ariel("memory_remember", **health, visibility="private")
    restore(ariel, earliest)
    assert "private or hidden now" in refusal_of(ariel, showing)
    ariel("memory_remember", **health, visibility="visible")
    assert restore(ariel, showing)["restored"] == showing.name


def test_a_restore_keeps_no_mark_of_a_value_that_was_never_private_itself(ariel):
    """Without its record, nothing could show it again."""
    earliest = back_up(ariel)
    ariel("memory_remember", key="city", value="Lisbon Portugal")
    ariel("memory_remember", key="city", value="Berlin Germany", visibility="private")
    restore(ariel, earliest)
    ariel("memory_remember", key="city", value="Berlin Germany", visibility="visible")
    with store_of(ariel) as store:
        assert rows(store)["marks"] == []


def test_a_restore_is_undone_though_a_later_record_has_a_private_word(ariel):
    ariel("memory_remember", key="home", value="Berlin", visibility="private")
    saved = back_up(ariel)
    ariel("memory_episode_save", summary="Deployed to the Berlin cluster")
    restore(ariel, Path(restore(ariel, saved)["safety_copy"]))
    assert found(ariel, "Berlin") == ["Deployed to the Berlin cluster"]


def test_a_record_that_shows_a_private_value_anyway_stops_no_restore(ariel):
    ariel("memory_remember", key="cluster", value="The Berlin one")
    saved = back_up(ariel)
    ariel("memory_remember", key="home", value="Berlin", visibility="private")
    ariel("memory_remember", key="cluster", value="The new Berlin one")
    restore(ariel, saved)
    assert found(ariel, "Berlin") == ["The Berlin one"]


def test_a_private_value_stops_no_restore_that_leaves_it_private(ariel):
    ariel("memory_remember", key="salary", value="95000 euros", visibility="private")
    ariel("memory_hook", event="new_message", payload={"text": "I earn 95000 euros at the moment"})
    ariel("memory_remember", key="editor", value="Helix")
    saved = back_up(ariel)
    ariel("memory_remember", key="editor", value="Vim")
    restore(ariel, saved)
    assert found(ariel, "Helix") == ["Helix"] and found(ariel, "95000") == []


def test_the_safety_copy_undoes_a_restore_and_no_id_is_used_twice(ariel):
    saved = back_up(ariel)
    lost = ariel("memory_episode_save", summary="After the backup")["episode_id"]
    safety = restore(ariel, saved)["safety_copy"]
    assert episodes(ariel) == []
    assert ariel("memory_episode_save", summary="After the restore")["episode_id"] > lost
    assert ariel("memory_backup")["newest"]["name"] == saved.name
    assert [file["name"] for file in ariel("memory_backup", action="list")["backups"]] == [safety, saved.name]
    restore(ariel, Path(safety))
    assert episodes(ariel) == ["After the backup"]


def test_a_backup_restores_on_the_other_engine_with_its_id_counters(start, postgres):
    engines = [start(expose="all"), start(expose="all", database_url=postgres.empty_database())]
    for source, target in (engines, engines[::-1]):
        source("memory_episode_save", summary="Travelled")
        erased = source("memory_episode_save", summary="Erased")["episode_id"]
        source("forget", scope="episode_ids", episode_ids=[erased], shadow_bin=False)
        restore(target, back_up(source))
        assert sorted(found(target, "travel")) == sorted(episodes(source))
        assert target("memory_episode_save", summary="Travelled on")["episode_id"] > erased


def test_keys_are_neither_copied_nor_rolled_back(ariel):
    early = ariel("memory_api_key", action="create")["api_key"]
    saved = back_up(ariel)
    ariel("memory_api_key", action="revoke", api_key=early)
    late = ariel("memory_api_key", action="create")["api_key"]
    restore(ariel, saved)
    with store_of(ariel) as store:
        assert list(Keys(store).live([hash_of(early), hash_of(late)])) == [hash_of(late)]
    for path in (
        saved,
        Path(ariel("memory_sync_replica")["path"]),
        Path(ariel("memory_data", action="export")["path"]),
    ):
        assert hash_of(early).encode() not in path.read_bytes()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: edit(path, "UPDATE alembic_version SET version_num = '0005'"), "has format 5"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"Backed", b"Hacked")), "checksum"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (lambda path: path.write_text("Not a database. " * 100), "damaged"),
        (lambda path: path.write_bytes(b""), "not a backup"),
        (lambda path: path.unlink(), "No backup named"),
    ],
    ids=["newer", "flipped", "cut", "text", "empty", "missing"],
)
def test_an_unusable_backup_is_refused_and_nothing_changes(start, spoil, cause):
    ariel = start(expose="all")
    ariel("memory_episode_save", summary="Backed up")
    saved = back_up(ariel)
    ariel("memory_episode_save", summary="Since")
    spoil(saved)
    before = {path: path.read_bytes() for path in saved.parent.iterdir()}
    assert cause in refusal_of(ariel, saved)
    assert {path: path.read_bytes() for path in saved.parent.iterdir()} == before
    assert episodes(ariel) == ["Since", "Backed up"]


def test_a_restore_that_fails_at_its_last_step_changes_nothing(ariel):
    ariel("memory_remember", key="colour", value="Green")
    saved = back_up(ariel)
    ariel("memory_remember", key="colour", value="Violet")

    def fail_when_emptied(done, total):
        if done == total and len(list(saved.parent.glob("*.db"))) == 2:
            raise StoreError("stopped")

    with store_of(ariel) as store, pytest.raises(StoreError, match="stopped"):
        backup.restore(store, saved, 0, fail_when_emptied)
    assert found(ariel, "violet") == ["Violet"]


def test_the_replica_shows_each_refresh_and_takes_no_write(ariel, start):
    ariel("memory_remember", key="colour", value="Green")
    replica = start(expose="all", data_dir=ariel("memory_sync_replica")["data_dir"])
    ariel("memory_remember", key="colour", value="Violet")
    assert found(replica, "green") == ["Green"]
    ariel("memory_sync_replica")
    assert found(replica, "violet") == ["Violet"]
    assert "read-only" in replica.error("memory_remember", key="colour", value="Red")
    assert values(replica) == {"colour": "Violet"}


def test_every_file_is_private(ariel):
    back_up(ariel)
    ariel("memory_data", action="export")
    ariel("memory_sync_replica")
    paths = [ariel.data_dir, *ariel.data_dir.rglob("*")]
    assert len(paths) >= 7
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_file_arguments_stay_inside_their_folder(start, tmp_path):
    ariel = start(expose="all")
    saved, exported = back_up(ariel), Path(ariel("memory_data", action="export")["path"])
    uses = [
        (saved, lambda name: ariel.call("memory_backup", {"action": "restore", "backup_name": name})),
        (exported, lambda name: ariel.call("memory_data", {"action": "import", "file_path": name})),
    ]
    for inside, use in uses:
        outside = tmp_path / inside.name
        outside.write_bytes(inside.read_bytes())
        (link := inside.with_stem("link")).symlink_to(outside)
        for name in (str(outside), f"../../{inside.name}", link.name, "../ariel.db", "x" * 5000):
            assert use(name).get("isError"), name
        for name in (str(inside), inside.name, inside.stem, f"{inside.parent.name}/{inside.name}"):
            assert not use(name).get("isError"), name
    exported.with_stem("dangling").symlink_to(tmp_path / "new.json")
    for name in ("dangling.json", str(tmp_path / "new.json"), "../../new.json"):
        assert "No other file" in ariel.error("memory_data", action="export", file_path=name)
    assert not (tmp_path / "new.json").exists()
    assert "exists already" in ariel.error("memory_data", action="export", file_path=exported.name)
