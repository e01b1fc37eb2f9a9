"""A backup from before an erasure is restored only at a second, deliberate step."""

import shutil
from pathlib import Path

import pytest

from slots.store import meta
from slots.store.transfer.move import move
from tests.support.harness import text_of
from tests.support.stores import episodes, load_unmigrated, opened, rows, store_of

ERASURES = {
    "by text": ("forget", {"scope": "fuzzy", "key": "Quillon", "shadow_bin": False}),
    "by key": ("forget", {"key": "name", "shadow_bin": False}),
    "purge": ("memory_lucidity_purge", {}),
}


def refusal(ariel, name):
    return text_of(ariel.call("memory_backup", {"action": "restore", "backup_name": name}))


@pytest.mark.parametrize("how", ERASURES)
def test_it_says_so_before_anything_is_restored(ariel, how):
    ariel("memory_remember", key="name", value="Quillon", user_id="ann")
    before = ariel("memory_backup", action="now")["name"]
    tool, arguments = ERASURES[how]
    ariel(tool, **arguments, user_id="ann")
    after = ariel("memory_backup", action="now")["name"]
    with store_of(ariel) as store:
        present = rows(store)
        said = refusal(ariel, before)
        assert "from before the erasure at 2027-01-15" in said and "with_erased=true" in said
        assert (rows(store), ariel("memory_backup", action="list")["count"]) == (present, 2)
    assert ariel("memory_backup", action="restore", backup_name=after)["records"] == 0
    assert ariel("memory_backup", action="restore", backup_name=before, with_erased=True)["records"] == 1


def test_housekeeping_previews_and_erasures_of_nothing_do_not_count(ariel):
    ariel("memory_remember", key="name", value="Quillon")
    name = ariel("memory_backup", action="now")["name"]
    ariel("forget", key="name", shadow_bin=False, dry_run=True)
    ariel("forget", scope="fuzzy", key="absent", shadow_bin=False)
    ariel("forget", key="name")
    assert ariel("memory_cleanup", retention_days=0)["bin_entries"] == 1
    assert ariel("memory_backup", action="restore", backup_name=name)["records"] == 1


def test_a_copy_under_another_name_is_dated_by_what_it_holds(ariel):
    ariel("think", text="Quillon")
    backup = Path(ariel("memory_backup", action="now")["path"])
    ariel("forget", **ERASURES["by text"][1])
    shutil.copyfile(backup, backup.with_name("monday.db"))
    assert "from before the erasure" in refusal(ariel, "monday.db")


def test_an_erasure_by_the_release_counts(start, tmp_path):
    sample = Path(__file__).parents[2] / "formats" / "2" / "backup.db"
    load_unmigrated(sample, tmp_path / "data")
    with opened(tmp_path / "data") as store, store.backend.writing(None) as connection:
        meta.put(connection, meta.LAST_ERASURE + "default", "1900000000.0")
    (tmp_path / "data" / "backups").mkdir()
    shutil.copyfile(sample, tmp_path / "data" / "backups" / "old.db")
    assert "from before the erasure" in refusal(start(expose="all"), "old.db")


def test_an_erasure_counts_after_a_move_to_postgres(start, postgres):
    old = start(expose="all")
    old("think", text="Quillon")
    name = old("memory_backup", action="now")["name"]
    old("forget", **ERASURES["by text"][1])
    new = start(expose="all", database_url=postgres.empty_database())
    move(new.gateway.config.options)
    assert "from before the erasure" in refusal(new, name)


def test_an_import_says_when_it_may_have_brought_erased_text_back(ariel):
    ariel("memory_episode_save", summary="Quillon")
    name = ariel("memory_data", action="export")["name"]
    ariel("forget", **ERASURES["by text"][1])
    assert "warning" not in ariel("memory_data", action="import", file_path=name, target_user_id="bob")
    assert "from before the erasure" in ariel("memory_data", action="import", file_path=name)["warning"]
    assert episodes(ariel) == ["Quillon"]
