"""For an hour the store knows a text that repeats an erased one, by a fingerprint that leaves it in no copy."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from slots.store import meta
from slots.store.model import Project
from slots.store.privacy import fingerprints
from tests.support.stores import files_holding, store_of, values

BY_TEXT = {"scope": "fuzzy", "key": "Quillon", "shadow_bin": False}


def repeats(ariel, text, project="none", owner="default"):
    with (
        store_of(ariel) as store,
        store.transaction(owner, "test", False, ariel.clock, project=Project.named(project)) as transaction,
    ):
        return transaction.withheld.repeats_erased(text)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("I erased everything about QUILLON.", True),
        ("Quillon's number is gone, and so is the key quillonPhone.", True),
        ("The key `quillonPhone` is gone.", True),
        ("Gone: '[erased] owes us money'", True),
        ("The quillons of a sword", False),
        ("Done.", False),
    ],
)
def test_a_confirmation_repeats_an_erased_text(start, reply, expected):
    ariel = start(expose="all")
    ariel("think", text="Quillon owes us money")
    assert not repeats(ariel, reply)
    ariel("forget", **BY_TEXT, dry_run=True)
    assert not repeats(ariel, reply)
    ariel("forget", **BY_TEXT)
    assert repeats(ariel, reply) is expected
    assert not repeats(ariel, reply, owner="bob")
    assert files_holding(ariel, "quillon") == []


def test_it_repeats_each_value_of_a_fact_that_was_erased_by_key(ariel):
    for key, value in (("address", "12 Elm Road"), ("address", "3 Oak Lane"), ("tracking", "on")):
        ariel("memory_remember", key=key, value=value)
    for key in ("address", "tracking"):
        ariel("forget", key=key, shadow_bin=False)
    for reply in ("I forgot 12 elm road.", "No more 3 Oak Lane", "I no longer know that tracking is on"):
        assert repeats(ariel, reply)
    assert not repeats(ariel, "The address on Elm Road is on file")


def test_binning_and_housekeeping_leave_no_fingerprint(ariel):
    ariel("memory_remember", key="address", value="12 Elm Road")
    ariel("forget", key="address")
    assert ariel("memory_cleanup", retention_days=0)["bin_entries"] == 1
    assert not repeats(ariel, "12 Elm Road")


def test_it_holds_where_the_text_could_be_read(start):
    a = start(expose="all", project="a")
    start(expose="all", project="b")("think", text="Something else")
    a("memory_remember", key="own", value="Quillon")
    a("memory_remember", key="common", value="Marzipan", everywhere=True)
    a("forget", **BY_TEXT)
    a("forget", **BY_TEXT | {"key": "Marzipan"})
    assert [repeats(a, "Quillon", project) for project in "ab"] == [True, False]
    assert [repeats(a, "Marzipan", project) for project in "ab"] == [True, True]


def test_the_fingerprint_is_in_no_copy_and_is_deleted_after_an_hour(ariel):
    def kept():
        with store_of(ariel) as store, store.connection(writes=False) as connection:
            return meta.read_all(connection, meta.LATELY_ERASED)

    digest = fingerprints.digest(["quillon"])
    ariel("think", text="Quillon owes us money")
    ariel("forget", **BY_TEXT)
    ariel.clock.advance(minutes=59)
    ariel("think", text="Meanwhile")
    assert digest in kept()[0] and repeats(ariel, "Quillon")
    backup = ariel("memory_backup", action="now")
    for copy in (backup, ariel("memory_data", action="export"), ariel("memory_sync_replica")):
        assert digest.encode() not in Path(copy["path"]).read_bytes()
    with closing(sqlite3.connect(backup["path"])) as saved:
        assert saved.execute("SELECT * FROM meta").fetchall() == []
    ariel.clock.advance(minutes=2)
    assert not repeats(ariel, "Quillon")
    ariel("think", text="Later")
    assert kept() == []


def test_the_text_can_be_said_anew_at_once(ariel):
    ariel("memory_remember", key="name", value="Quillon")
    ariel("forget", **BY_TEXT)
    ariel("memory_remember", key="name", value="Quillon")
    assert values(ariel) == {"name": "Quillon"}
