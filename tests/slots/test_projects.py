"""Memory belongs to a project: what no other project can do, and how records that hold everywhere behave."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from slots.memory.moving import move
from slots.store.model import EVERYWHERE, Project, Type
from tests.support.harness import text_of
from tests.support.stores import found, rows, store_of, values, write_every_type
from tests.support.tour import SECRET, tour

ACME = Project.named("acme").id


@pytest.fixture
def join(start, database):
    """Gateways of one store, on one clock."""
    started = []

    def join(project, **flags):
        started.append(start(expose="all", project=project, **database, **flags))
        started[-1].clock = started[-1].gateway.services.clock = started[0].clock
        return started[-1]

    return join


def rows_of(ariel, project):
    tables = rows(ariel.gateway.services.store)
    del tables["projects"]
    return {
        name: [row for row in table if (row.owner, row.project) == ("default", project)]
        for name, table in tables.items()
    }


def move_fact(ariel, key, target):
    source = Project.named(ariel.gateway.config.settings.project)
    with store_of(ariel) as store, store.transaction("default", "test", True, ariel.clock, project=source) as call:
        move(call, [call.space("user").by_key(Type.FACT, key)], Project.named(target))


def with_text(arguments, text):
    return json.loads(json.dumps(arguments).replace(SECRET, text))


def test_no_call_in_another_project_shows_or_changes_a_record_by_its_id_or_key(join):
    """The tour makes every call of every tool, which `test_sweeps.py` checks."""
    acme, other = join("acme"), join("other")

    def call(tool, **arguments):
        before = rows_of(acme, ACME)
        attempt = text_of(other.call(tool, with_text(arguments, "marigold")))
        assert SECRET not in attempt and "Internal error" not in attempt, (tool, arguments)
        assert rows_of(acme, ACME) == before, (tool, arguments)
        return acme(tool, **arguments)

    tour(call, admin=False)
    assert not any(rows_of(acme, EVERYWHERE).values())


@pytest.mark.parametrize("project", ["other", "general", "none"])
def test_a_record_of_every_type_outlasts_all_calls_and_erasures_in_another_project(join, project):
    acme, other = join("acme"), join(project)
    write_every_type(acme)
    before = rows_of(acme, ACME)
    assert {row.type for row in before["records"]} == set(Type)
    texts = {row.body for row in before["records"] if len(row.body) > 12 and row.type != Type.REFLECTION}
    made = set()

    def call(tool, **arguments):
        made.add(tool)
        result = other(tool, **arguments)
        assert not [text for text in texts if text in json.dumps(result, ensure_ascii=False)], (tool, arguments)
        assert rows_of(acme, ACME) == before, (tool, arguments)
        return result

    tour(call)
    for word in ("orders", "walrus", "gateway", "launch", "invoice", "morning"):
        for tool in ("dream", "memory_recall", "memory_search", "wiki_search", "memory_recall_protocol"):
            call(tool, query=word)
        call("forget", scope="fuzzy", key=word, shadow_bin=False)
    call("dream", since="7d")
    if project != "none":  # a private value that holds everywhere is withheld everywhere
        call("memory_remember", key="greeting", value="Good morning", visibility="private")
        call("forget", key="greeting", shadow_bin=False)
    call("memory_cleanup", retention_days=0)
    assert made == set(other.names())


def test_no_call_puts_a_projects_text_into_a_record_that_holds_everywhere(start, tmp_path):
    earlier = start(expose="all", project="none")
    acme = start(expose="all", project="acme", data_dir=tmp_path / "copy")
    earlier("wake_up"), acme("wake_up")

    def call(tool, **arguments):
        with (
            closing(sqlite3.connect(earlier.data_dir / "ariel.db")) as source,
            closing(sqlite3.connect(acme.data_dir / "ariel.db")) as copy,
        ):
            source.backup(copy)
        acme.clock.time = earlier.clock.time
        assert "Internal error" not in text_of(acme.call(tool, with_text(arguments, "marigold"))), (tool, arguments)
        assert "marigold" not in repr(rows_of(acme, EVERYWHERE)), (tool, arguments)
        return earlier(tool, **arguments)

    tour(call, admin=False)


def test_keys_and_pages_stay_in_their_project_and_win_over_what_holds_everywhere(join):
    acme, other, third = join("acme"), join("other"), join("third")
    common = acme("memory_remember", key="package_manager", value="npm", everywhere=True)["entry_id"]
    assert acme("memory_remember", key="package_manager", value="pnpm")["own_version_of"]["ids"] == [common]
    other("memory_remember", key="package_manager", value="poetry")
    for ariel, value in ((acme, "pnpm"), (other, "poetry"), (third, "npm")):
        assert values(ariel) == {"package_manager": value} and found(ariel, "package manager") == [value]
        assert ariel("wake_up")["markdown"].count("package_manager") == 1
        ariel("wiki_add", title="Architecture", content=f"Built with {value}")
    assert acme("wiki_read", path="Architecture")["content"] == "Built with pnpm"
    assert "wins here" in acme("memory_remember", key="package_manager", value="yarn", everywhere=True)["hint"]
    assert acme("forget", key="package_manager")["still_everywhere"][0]["id"] == common
    assert values(acme) == values(third) == {"package_manager": "yarn"}


def test_only_everywhere_saves_for_all_projects(join):
    acme, other = join("acme"), join("other")
    for everywhere, word in ((False, "local"), (True, "common")):
        acme("think", text=f"A {word} rule", kind="rule", everywhere=everywhere)
        acme("evolve", instruction=f"A {word} habit", everywhere=everywhere)
    context = other("wake_up")["markdown"]
    assert "common rule" in context and "common habit" in context and "local" not in context


def test_dream_counts_other_projects_and_labels_them_on_request(join):
    acme, other = join("acme"), join("other")
    acme("think", text="The staging port is 8443")
    acme("think", text="Never expose a staging port", everywhere=True)
    here = other("dream", query="staging port")
    assert (here["result_count"], here["in_other_projects"]) == (1, 1) and "8443" not in here["summary"]
    assert "in_other_projects" not in acme("dream", query="staging port")
    for number in range(40):
        other("think", text=f"Staging port note {number}")
    assert other("dream", query="staging port")["in_other_projects"] == 1
    assert acme("dream", query="note", limit=7)["in_other_projects"] == 7
    other("forget", scope="fuzzy", key="note")
    assert "in_other_projects" not in acme("dream", query="note")
    for arguments in ({"query": "staging port"}, {"since": "1d"}):
        summary = other("dream", everywhere=True, **arguments)["summary"]
        assert "(project acme) The staging port is 8443" in summary and "(everywhere) Never expose" in summary


def test_a_rule_that_holds_everywhere_is_corrected_and_forgotten_from_inside_a_project(join):
    earlier, acme, other = join("none"), join("acme"), join("other")
    old = earlier("think", text="Always push straight to main", kind="rule")["actions"][0]["id"]
    first = acme("think", text="Never push straight to main")
    assert [(row["id"], row["everywhere"]) for row in first["similar"]] == [(old, True)]
    assert "in all projects" in first["hint"]
    corrected = acme("think", text="Never push straight to main", replaces=old)
    assert corrected["replaced"][0]["everywhere"] and corrected["held_everywhere"]["ids"] == [old]
    assert found(acme, "push") == ["Never push straight to main"] and found(other, "push") == []
    acme("think", text="Never push straight to main", replaces=corrected["actions"][0]["id"], everywhere=True)
    assert found(acme, "push") == found(other, "push") == ["Never push straight to main"]

    assert other("forget", scope="fuzzy", key="push", dry_run=True)["entries"][0]["everywhere"]
    forgotten = other("forget", scope="fuzzy", key="push")
    assert forgotten["held_everywhere"]["count"] == 1 and found(acme, "push") == []
    other("forget", scope="undo", archived_ids=forgotten["archived_ids"])
    assert found(acme, "push") == ["Never push straight to main"]


def test_adding_to_what_holds_everywhere_gives_the_project_its_own_version(join):
    earlier, acme, other = join("none"), join("acme"), join("other")
    earlier("think", text="Three services", wiki_title="Architecture")
    kim = earlier("memory_graph_add", content="Kim", node_type="person")["node_id"]
    earlier("memory_graph_add", content="Likes tea", relates_to=kim)
    assert "own_version_of" in acme("think", text="And a secret fourth", wiki_title="Architecture")
    acme("memory_graph_add", content="Kim", node_type="person", tags=["buyer"])
    assert acme("wiki_read", path="Architecture")["content"] == "Three services\n\nAnd a secret fourth"
    assert other("wiki_read", path="Architecture")["content"] == "Three services"
    assert [acme("memory_graph_query", tag="buyer")["count"], other("memory_graph_query", tag="buyer")["count"]] == [
        1,
        0,
    ]
    for ariel in (acme, other):
        assert [(edge["source"], edge["target"]) for edge in ariel("memory_graph_edges")["edges"]] == [
            ("Likes tea", "Kim")
        ]


def test_a_value_that_holds_everywhere_is_made_private_for_all_and_expires_for_one(join):
    acme, other = join("acme"), join("other")
    for key in ("door", "trial"):
        acme("memory_remember", key=key, value=f"The {key} code", everywhere=True)
    assert acme("memory_remember", key="door", value="The door code", visibility="private")["held_everywhere"]
    acme("memory_remember", key="trial", value="The trial code", ttl_minutes=1)
    acme.clock.advance(minutes=2)
    assert values(other) == {"trial": "The trial code"}


def test_a_snapshot_takes_back_nothing_that_another_project_saved_for_all(join):
    acme, other = join("acme"), join("other")
    acme("memory_remember", key="editor", value="vim", everywhere=True)
    acme("memory_history", action="snapshot_create", name="monday")
    acme("memory_remember", key="editor", value="emacs")
    acme("memory_remember", key="scratch", value="later")
    other("memory_remember", key="language", value="German", everywhere=True)
    assert acme("memory_history", action="snapshot_restore", name="monday")["kept_everywhere"] == 1
    assert values(acme) == values(other) == {"editor": "vim", "language": "German"}


def test_listings_page_through_both_projects_in_order(join):
    acme = join("acme")
    for number in range(9):
        acme("think", text=f"Event {number}", everywhere=number % 3 == 0)
    pages = [acme("memory_episode_list", limit=4, offset=offset)["episodes"] for offset in (0, 4, 8)]
    assert [episode["summary"][-1] for page in pages for episode in page] == list("876543210")


@pytest.mark.parametrize("way", ["export", "backup"])
def test_exports_and_backups_carry_the_project(join, start, tmp_path, way):
    acme, other = join("acme"), join("other")
    write_every_type(acme)
    other("memory_remember", key="database", value="We keep orders in SQLite")
    copies = [start(expose="all", project=name, data_dir=tmp_path / "copy") for name in ("acme", "other", "none")]
    made = other("memory_data", action="export") if way == "export" else other("memory_backup", action="now")
    (folder := tmp_path / "copy" / f"{way}s").mkdir(parents=True)
    (folder / made["name"]).write_bytes((other.data_dir / f"{way}s" / made["name"]).read_bytes())
    if way == "export":
        copies[1]("memory_data", action="import", file_path=made["name"])
        assert copies[1]("memory_data", action="import", file_path=made["name"])["added"] == 0
    else:
        copies[1]("memory_backup", action="restore", backup_name=made["name"])
    assert [found(copy, "orders") for copy in copies] == [
        ["We keep orders in PostgreSQL"],
        ["We keep orders in SQLite"],
        [],
    ]
    with store_of(acme) as store, store_of(copies[0]) as copied:
        assert [row[1:] for row in rows(store)["projects"]] == [row[1:] for row in rows(copied)["projects"]]
        for name in ("records", "links", "changes"):
            assert [row.project for row in rows(store)[name]] == [row.project for row in rows(copied)[name]]


def test_an_import_leaves_a_moved_record_where_it_is(join):
    earlier, acme = join("none"), join("acme")
    earlier("memory_remember", key="port", value="The port is 8443")
    export = earlier("memory_data", action="export")["name"]
    move_fact(earlier, "port", "acme")
    earlier("memory_data", action="import", file_path=export)
    assert (found(acme, "port"), found(earlier, "port")) == (["The port is 8443"], [])


def test_a_purge_counts_what_it_leaves_in_other_projects_and_a_cleanup_for_all_reaches_them(join):
    acme, other = join("acme"), join("other")
    acme("memory_remember", key="trial", value="Soon over", ttl_minutes=1)
    assert other("memory_lucidity_purge")["other_projects"] == {"acme": 1}
    acme.clock.advance(minutes=2)
    assert [other("memory_cleanup", all_users=wide)["expired_facts"] for wide in (False, True)] == [0, 1]


def test_a_fact_that_is_moved_to_everywhere_leaves_its_earlier_wording_behind(join):
    acme, other = join("acme"), join("other")
    acme("memory_remember", key="commits", value="Never name the Initech takeover")
    acme("think", text="Never name Initech", replaces="commits")
    acme("memory_remember", key="commits", value="Never name a deal")
    move_fact(acme, "commits", "none")
    assert values(other) == {"commits": "Never name a deal"}
    assert "Initech" not in str([other("memory_history"), other("memory_fact_blame", key="commits")])
    assert "Initech takeover" in str(acme("memory_fact_blame", key="commits"))


def test_an_earlier_snapshot_or_branch_gives_a_moved_fact_to_no_other_project(join):
    earlier, acme, other = join("none"), join("acme"), join("other")
    earlier("memory_remember", key="port", value="The port is 8443")
    earlier("memory_history", action="snapshot_create", name="monday")
    earlier("memory_branch", action="create", name="trial")
    move_fact(earlier, "port", "acme")
    acme("forget", key="port")
    assert [ariel("memory_branch", action="read", name="trial")["count"] for ariel in (acme, other)] == [1, 0]
    for ariel in (other, acme):
        ariel("memory_history", action="snapshot_restore", name="monday")
    assert (values(acme), values(other)) == ({"port": "The port is 8443"}, {})


def test_a_reflection_leaves_out_what_hooks_saved_before_there_were_projects(join):
    join("none")("memory_hook", event="auto_save_candidate", payload={"text": "Buying Initech"})
    assert join("other")("memory_reflect", action="write")["stats"]["episodes"] == 0


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("wake_up", {}), ("dream", {"query": "invoices"}), ("memory_context", {}), ("memory_get_smart_context", {})],
)
def test_a_context_marks_what_holds_everywhere_only_inside_a_project(join, tool, arguments):
    acme, nowhere = join("acme"), join("none")
    acme("memory_remember", key="language", value="Invoices are in German", everywhere=True)
    acme("memory_remember", key="currency", value="Invoices are in euros")
    context = str(acme(tool, **arguments))
    assert re.search(r"in German \[fact \d+, [\d-]+, everywhere\]", context)
    assert re.search(r"in euros \[fact \d+, [\d-]+\]", context)
    assert re.search(r"in German \[fact \d+, [\d-]+\]", str(nowhere(tool, **arguments)))


def test_correcting_a_projects_own_version_does_not_bring_back_the_common_one(join):
    acme, other = join("acme"), join("other")
    common = acme("memory_remember", key="manager", value="npm", everywhere=True)["entry_id"]
    acme("memory_remember", key="manager", value="pnpm")
    assert "still_everywhere" not in acme("think", text="yarn", replaces="manager")
    assert (values(acme), values(other)) == ({"manager": "yarn"}, {"manager": "npm"})
    assert acme("think", text="bun", replaces="manager", everywhere=True)["still_everywhere"][0]["id"] == common

    acme("think", text="Use tabs", wiki_title="Style", everywhere=True)
    own = acme("think", text="Short lines", wiki_title="Style")["actions"][0]["id"]
    acme("think", text="Use spaces", replaces=own)
    assert [ariel("wiki_read", path="Style")["content"] for ariel in (acme, other)] == ["Use spaces", "Use tabs"]
