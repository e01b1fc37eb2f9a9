"""An erasure, and a value's privacy, reach what a project can read, and all copies of what holds everywhere."""

import pytest

from slots.store.model import EVERYWHERE, Project
from tests.slots.test_automatic_records import hook_saves
from tests.slots.test_projects import join, rows_of  # noqa: F401
from tests.support.harness import text_of
from tests.support.stores import episodes, files_holding, rows, values

VALUE = "Quillon Ward 7"
B = Project.named("b").id
BY_KEY = {"key": "ward", "shadow_bin": False}
BY_TEXT = {"scope": "fuzzy", "key": VALUE, "shadow_bin": False}
either_way = pytest.mark.parametrize("how", [BY_KEY, BY_TEXT], ids=["by key", "by text"])


@pytest.fixture
def a(join):  # noqa: F811
    return join("a")


@pytest.fixture
def b(a, join):  # noqa: F811
    return join("b")


def make_copies(ariel):
    ariel("memory_history", action="snapshot_create", name="s")
    ariel("memory_branch", action="create", name="b")
    ariel("memory_hook", event="new_message", payload={"text": f"Is it {VALUE}?", "importance": 0})


def everything(ariel):
    return repr(rows(ariel.gateway.services.store)).lower()


def shown(ariel):
    reads = [("wake_up", {}), ("dream", {"query": "ward", "everywhere": True}), ("memory_query", {})]
    reads += [("memory_branch", {"action": "read", "name": "b"}), ("memory_history", {"action": "list"})]
    return [tool for tool, arguments in reads if VALUE in text_of(ariel.call(tool, arguments))]


@either_way
@pytest.mark.parametrize("visibility", ["visible", "private"])
def test_an_erasure_changes_nothing_that_another_project_wrote(a, b, how, visibility):
    for ariel, name in ((a, "a"), (b, "b")):
        hook_saves(ariel, f"I visit {VALUE}", project=name)
        ariel("memory_remember", key="ward", value=VALUE, visibility=visibility)
        make_copies(ariel)
    b("wiki_add", title=VALUE, content=f"About {VALUE}")
    before = rows_of(b, B)
    result = a("forget", **how)
    assert rows_of(b, B) == before
    assert "quillon" not in repr(rows_of(a, Project.named("a").id)).lower()
    assert list(result["remaining"]["other_projects"]) == ["b"]


@either_way
@pytest.mark.parametrize("visibility", ["visible", "private"])
def test_what_holds_everywhere_is_erased_with_its_copies_in_every_project(a, b, how, visibility):
    a("memory_remember", key="ward", value=VALUE, everywhere=True)
    for ariel in (a, b):
        make_copies(ariel)
    a("memory_remember", key="ward", value=VALUE, everywhere=True, visibility=visibility)
    result = a("forget", **how)
    assert "other_projects" not in result.get("remaining", {}) and result["held_everywhere"]["count"] == 1
    assert "quillon" not in everything(a) and files_holding(a, "quillon") == []
    b("memory_history", action="snapshot_restore", name="s")
    assert shown(b) == []


def test_a_text_that_only_the_history_of_a_common_fact_has_leaves_other_projects_copies(a, b):
    a("memory_remember", key="ward", value=f"In {VALUE}", everywhere=True)
    b("memory_history", action="snapshot_create", name="s")
    a("memory_remember", key="ward", value="At home", everywhere=True)
    a("forget", **BY_TEXT)
    assert "quillon" not in everything(a)


@either_way
def test_another_projects_own_words_outlast_the_common_value_and_are_counted(a, b, how):
    a("memory_remember", key="ward", value=VALUE, everywhere=True)
    b("memory_remember", key="ward", value=f"{VALUE}, east wing")
    said = hook_saves(b, f"Remember that I visit {VALUE}", project="b")
    b("memory_episode_save", summary=f"Went to {VALUE}")
    b("memory_history", action="snapshot_create", name="s")
    assert a("forget", **how)["remaining"]["other_projects"]["b"] >= 3
    b("memory_history", action="snapshot_restore", name="s")
    assert values(b) == {"ward": f"{VALUE}, east wing", said: f"Remember that I visit {VALUE}"}
    assert f"Went to {VALUE}" in episodes(b)


def test_erasing_a_projects_own_version_leaves_the_common_fact_in_its_snapshot_and_elsewhere(a, b):
    a("memory_remember", key="ward", value="The common ward", everywhere=True)
    for ariel in (a, b):
        ariel("memory_history", action="snapshot_create", name="s")
    a("memory_remember", key="ward", value=VALUE)
    assert a("forget", **BY_KEY)["still_everywhere"][0]["key"] == "ward"
    for ariel in (a, b):
        ariel("memory_history", action="snapshot_restore", name="s")
        assert values(ariel) == {"ward": "The common ward"}


def test_a_private_value_withholds_nothing_in_another_project(a, b):
    hook_saves(b, f"I visit {VALUE}", project="b")
    b("memory_remember", key="ward", value=VALUE)
    a("memory_remember", key="ward", value=VALUE, visibility="private")
    b("memory_history", action="snapshot_create", name="s")
    b("forget", key="ward")
    b("memory_history", action="snapshot_restore", name="s")
    assert (values(b)["ward"], episodes(b)) == (VALUE, [f"I visit {VALUE}"])


@pytest.mark.parametrize("everywhere", [False, True])
@pytest.mark.parametrize("way", ["snapshot", "merge", "import", "cleanup, then snapshot"])
def test_a_private_value_stays_private_when_a_copy_comes_back(a, b, way, everywhere):
    a("memory_remember", key="ward", value=VALUE, everywhere=everywhere)
    holder = b if everywhere else a
    make_copies(holder)
    holder("memory_branch", action="write", name="b", key="ward", value=VALUE, importance=0.9)
    export = a("memory_data", action="export")["name"]
    a("memory_remember", key="ward", value=VALUE, visibility="private")
    a("forget", key="ward")
    if way.startswith("cleanup"):
        a("memory_cleanup", retention_days=0)
    if way == "merge":
        holder("memory_branch", action="merge", name="b", keys=["ward"])
    elif way == "import":
        holder("memory_data", action="import", file_path=export)
    else:
        holder("memory_history", action="snapshot_restore", name="s")
    assert holder("memory_fact_blame", key="ward")["visibility"] == "private"
    assert shown(a) == shown(b) == []


def test_a_projects_version_of_a_private_common_fact_is_private_too(a, b):
    a("memory_remember", key="ward", value=VALUE, everywhere=True, visibility="private")
    b("memory_remember", key="ward", value=VALUE, ttl_minutes=5)
    assert [row.visibility for row in rows_of(b, B)["records"]] == ["private"]
    assert shown(a) == shown(b) == []


def test_showing_a_value_in_one_project_leaves_the_common_fact_private(a, b):
    a("memory_remember", key="ward", value=VALUE, everywhere=True, visibility="private")
    b("memory_remember", key="ward", value=VALUE, visibility="visible", ttl_minutes=5)
    assert [row.visibility for row in rows_of(a, EVERYWHERE)["records"]] == ["private"]
    assert (values(a), values(b)) == ({}, {"ward": VALUE})


@either_way
def test_erasing_a_common_fact_leaves_another_projects_version_of_it_private(a, b, how):
    a("memory_remember", key="ward", value=VALUE, everywhere=True)
    b("memory_remember", key="ward", value=VALUE, ttl_minutes=500)
    make_copies(b)
    b("memory_remember", key="ward", value=VALUE, visibility="private")
    a("forget", **how)
    b("forget", key="ward")
    b("memory_history", action="snapshot_restore", name="s")
    assert b("memory_fact_blame", key="ward")["visibility"] == "private" and shown(b) == []
