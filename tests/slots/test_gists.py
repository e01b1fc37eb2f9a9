"""What a hook saved follows a private or erased value that it repeats in other words."""

from pathlib import Path

import pytest

from slots.store import tables
from slots.store.model import Type
from slots.store.privacy import gist_index
from tests.slots.test_automatic_records import hook_saves
from tests.support.stores import episodes, files_holding, store_of, values

SALARY = "User's salary is 95000 euros"
SAME, SIMILAR = "Remember that my salary is 95000 euros", "Remember that my salary is not 95000 euros any more"


def saves(ariel, text):
    ariel("memory_hook", event="new_message", payload={"text": text, "importance": 0})
    return hook_saves(ariel, text)


def shown(ariel):
    with store_of(ariel) as store, store.transaction("default", "test", False, ariel.clock) as transaction:
        found = transaction.whole().find(None, order=None, sources=("ariel hook", "memory_hook"))
    return {record.type for record in found}


def rows_of(ariel, table):
    with store_of(ariel) as store, store.connection(writes=False) as connection:
        return connection.execute(table.select()).all()


def gist_rows(ariel):
    return [row for row in rows_of(ariel, tables.marks) if row.anchor <= gist_index.FIRST_ANCHOR]


ALL, ASKED_FOR = {Type.FACT, Type.EPISODE, Type.SESSION, Type.MESSAGE}, {Type.FACT, Type.EPISODE}


@pytest.mark.parametrize("is_saved_first", [True, False])
@pytest.mark.parametrize(
    ("value", "text", "left"),
    [
        (SALARY, SAME, set()),
        (SALARY, SIMILAR, set()),
        ("User is diabetic", "Remember that I am diabetic", set()),
        ("Das Gehalt des Nutzers ist 95000 Euro", "Merk dir, dass mein Gehalt 95.000 Euro ist", set()),
        (SALARY, "With 95,000 a year you can afford the flat", ASKED_FOR),
        (SALARY, "Remember that salaries are paid in euros", ASKED_FOR),
        ("The patient number is zq9412", "Looked up ZQ9412 for you", ASKED_FOR),
        (SALARY, "The invoice is in euros", ALL),
        ("User left Globex in 2024", "The 2024 report is done", ALL),
    ],
)
def test_it_is_withheld_while_the_value_is_private(ariel, is_saved_first, value, text, left):
    if is_saved_first:
        saves(ariel, text)
    ariel("memory_remember", key="secret", value=value, visibility="private")
    if not is_saved_first:
        saves(ariel, text)
    assert shown(ariel) == left
    ariel("memory_remember", key="secret", value=value, visibility="visible")
    assert shown(ariel) == ALL and gist_rows(ariel) == []


@pytest.mark.parametrize("visibility", ["visible", "private"])
def test_a_restatement_and_all_chatter_are_erased_with_the_value(ariel, visibility):
    saves(ariel, SAME)
    ariel("memory_hook", event="session_ended", payload={"summary": "With 95000 you can afford it"})
    ariel("memory_history", action="snapshot_create", name="s")
    ariel("memory_remember", key="salary", value=SALARY, visibility=visibility)
    assert ariel("forget", key="salary", shadow_bin=False)["erased"]
    assert files_holding(ariel, "95000") == [] and gist_rows(ariel) == []


@pytest.mark.parametrize("visibility", ["visible", "private"])
def test_a_fact_that_is_only_similar_stays_private_and_is_named(ariel, visibility):
    key = saves(ariel, SIMILAR)
    ariel("memory_history", action="snapshot_create", name="s")
    ariel("memory_remember", key="salary", value=SALARY, visibility=visibility)
    result = ariel("forget", key="salary", shadow_bin=False)
    assert not result["erased"]
    assert {row["type"] for row in result["remaining"]["similar_records"]} == ASKED_FOR
    ariel("memory_history", action="snapshot_restore", name="s")
    assert shown(ariel) == set() and "95000" not in str(ariel("memory_history", action="list"))
    assert SIMILAR in str(ariel("memory_fact_blame", key=key))


def test_an_agents_own_version_of_an_erased_request_is_named(ariel):
    key = hook_saves(ariel, SAME)
    ariel("memory_remember", key="salary", value=SALARY)
    result = ariel("forget", key=key, shadow_bin=False)
    assert not result["erased"] and [row["key"] for row in result["remaining"]["similar_records"]] == ["salary"]
    assert values(ariel) == {"salary": SALARY}


@pytest.mark.parametrize("erasure", [{"scope": "fuzzy", "key": "User"}, {"scope": "recent"}])
def test_another_erasure_of_a_private_value_neither_changes_nor_shows_its_likenesses(ariel, erasure):
    saves(ariel, SAME)
    ariel.clock.advance(hours=2)
    ariel("memory_remember", key="salary", value=SALARY, visibility="private")
    assert len(ariel("forget", shadow_bin=False, **erasure)["remaining"]["similar_records"]) == 4
    assert shown(ariel) == set()
    assert [row.body for row in rows_of(ariel, tables.records)] == [SAME] * 4


def test_an_export_has_no_gist_and_an_import_finds_them_again(ariel):
    hook_saves(ariel, SAME)
    ariel("memory_remember", key="salary", value=SALARY, visibility="private")
    export = ariel("memory_data", action="export")
    assert gist_rows(ariel)[0].context not in Path(export["path"]).read_text(encoding="utf-8")
    ariel("memory_data", action="import", file_path=export["name"], target_user_id="b")
    assert episodes(ariel, user_id="b") == []


def test_a_word_that_many_secrets_share_leads_to_few_and_each_is_still_found(ariel, monkeypatch):
    monkeypatch.setattr(gist_index, "_CROWD", 2)
    for number in range(5):
        ariel("memory_remember", key=f"k{number}", value=f"User's salary is 9500{number} euros", visibility="private")
    assert len(gist_rows(ariel)) == 5 + 2 + 2
    saves(ariel, "Remember that my salary is 95004 euros")
    assert shown(ariel) == set()
