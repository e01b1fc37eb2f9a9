import json

import pytest

from slots.store.keys import Keys, hash_of
from tests.support.databases import PASSWORD
from tests.support.stores import add_login, episodes, found, memory, rows, store_of, write_every_type
from tests.support.wire import run


def store(ariel, *arguments, **options):
    return run("store", *arguments, "--data-dir", ariel.data_dir, **options)


def test_move_takes_memory_and_keys_to_postgres_and_never_overwrites(start, postgres):
    url = postgres.empty_database()
    old, new = start(expose="all"), start(expose="all", database_url=url)
    write_every_type(old)
    last = old("memory_episode_save", summary="Bob's own", user_id="bob")["episode_id"]
    live, revoked = (old("memory_api_key", action="create")["api_key"] for _ in range(2))
    old("memory_api_key", action="revoke", api_key=revoked)
    old("memory_api_key", action="edit", api_key=live, settings={"expires": "2099-01-31"})
    with store_of(old) as source:
        add_login(source, "bob", "tracker", "token-of-bob")

    moved = store(old, "move", env={"ARIEL_DATABASE_URL": url})
    assert "verified" in moved.stdout, moved.stderr
    with store_of(old) as source, store_of(new) as target:
        assert rows(target) == rows(source)
        assert list(Keys(target).live([hash_of(live), hash_of(revoked)])) == [hash_of(live)]
    assert found(new, "walrus") == ["A pinned walrus"]
    assert json.loads(store(old, "move", url, "--json").stdout)["verified"] is True

    assert new("memory_api_key")["keys"][0]["expires"] == "2099-01-31T23:59:59Z"
    with store_of(new) as target:
        add_login(target, "bob", "mail", "another")  # under an id of its own
    assert new("memory_api_key", action="revoke", target_user_id="bob")["logins_deleted"] == 2

    assert new("memory_episode_save", summary="Only here", user_id="bob")["episode_id"] > last
    refused = store(old, "move", url)
    assert (refused.returncode, "already holds" in refused.stderr) == (1, True)
    assert set(episodes(new, user_id="bob")) == {"Only here", "Bob's own"}
    assert PASSWORD not in moved.stdout + moved.stderr + refused.stderr


def test_export_and_import_carry_a_user_between_data_folders(start, tmp_path):
    here, there = start(expose="all"), start(expose="all", data_dir=tmp_path / "other")
    here("memory_episode_save", summary="Ann's own", user_id="ann")
    assert "--user-id: ann" in store(here, "export").stderr
    assert store(here, "export", "ann.json", "--user-id", "ann", cwd=tmp_path).returncode == 0
    assert "read-only" in store(there, "import", "ann.json", "--read-only", cwd=tmp_path).stderr
    assert json.loads(store(there, "import", "ann.json", "--json", cwd=tmp_path).stdout)["added"] == 1
    with store_of(here) as source, store_of(there) as target:
        assert memory(target, "ann") == memory(source, "ann")


def test_backup_and_restore_work_beside_a_running_server(start):
    ariel = start(expose="all")
    ariel("memory_episode_save", summary="Saved")
    assert "There is no backup" in store(ariel, "restore").stderr
    assert "1 record," in store(ariel, "backup").stdout
    ariel("memory_episode_save", summary="Not saved")
    assert "To undo this" in store(ariel, "restore").stdout
    assert episodes(ariel) == ["Saved"]


@pytest.mark.parametrize("more", [[], ["--set-aside"]])
def test_restoring_a_backup_from_before_an_erasure_takes_a_flag(tmp_path, more):
    def command(*arguments):
        return run(*arguments, "--data-dir", tmp_path)

    command("call", "think", "text=Quillon")
    command("store", "backup")
    command("call", "forget", "scope=fuzzy", "key=Quillon", "shadow_bin=false")
    refused = command("store", "restore", *more)
    assert (refused.returncode, "--with-erased" in refused.stderr) == (1, True)
    assert [path.name for path in tmp_path.glob("damaged-*")] == []
    assert "Restored 1 record," in command("store", "restore", *more, "--with-erased").stdout
    assert "--with-erased" in command("store", "restore").stderr


@pytest.mark.parametrize(("is_copy", "more"), [(False, ["--set-aside"]), (True, [])])
def test_restoring_a_backup_from_before_a_fact_was_made_private_takes_a_flag(tmp_path, is_copy, more):
    def command(*arguments):
        return run(*arguments, "--data-dir", tmp_path)

    remember = ("call", "memory_remember", "--expose=all", "key=salary", "value=95000 euros")
    request = ("call", "memory_hook", "event=new_message", "payload.text=Remember that I earn 95000 euros")
    command(*(request if is_copy else remember))
    command("store", "backup")
    command(*remember, "visibility=private")
    assert "private or hidden now" in command("store", "restore", *more).stderr
    assert "95000" not in command("call", "wake_up").stdout
    command("store", "restore", "--with-erased")
    assert "95000" in command("call", "wake_up").stdout


def test_an_erasure_names_a_store_that_was_set_aside(tmp_path):
    def command(*arguments):
        return run(*arguments, "--data-dir", tmp_path)

    command("call", "think", "text=Quillon")
    command("store", "backup")
    command("store", "restore", "--set-aside")
    [folder] = tmp_path.glob("damaged-*")
    assert folder.name in command("call", "forget", "scope=fuzzy", "key=Quillon", "shadow_bin=false").stdout


@pytest.mark.parametrize("command", ["backup", "export"])
def test_copying_a_store_that_is_not_there_fails_and_creates_nothing(tmp_path, command):
    refused = run("store", command, "--data-dir", tmp_path / "typo")
    assert (refused.returncode, f"There is no store in {tmp_path / 'typo'}" in refused.stderr) == (1, True)
    assert not (tmp_path / "typo").exists()


def test_backing_up_an_empty_database_fails_and_leaves_it_empty(tmp_path, postgres):
    url = postgres.empty_database()
    for _ in range(2):
        refused = run("store", "backup", "--data-dir", tmp_path / "data", env={"ARIEL_DATABASE_URL": url})
        assert (refused.returncode, "There is no store in PostgreSQL" in refused.stderr) == (1, True)
    assert not (tmp_path / "data").exists()
