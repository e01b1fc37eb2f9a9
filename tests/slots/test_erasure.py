"""Erased means gone: from every read, every table and, on SQLite, every byte."""

import json
import random
import re
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import Text

from slots.store import tables
from slots.store.index.postings import tokens_of
from slots.store.model import Record, Scope
from slots.store.privacy import wiping
from slots.store.privacy.erasure import Erasure
from slots.store.privacy.phrases import Phrase
from slots.store.privacy.redaction import FIELD_NAMES
from tests.support.harness import text_of
from tests.support.stores import files_holding, rows, store_of, write_every_type
from tests.support.tour import SECRET, stored, tour
from tiers import Effect

OWN_WORDS = {"fact", "note", "message", "active", "pending", "closed", "enabled", "visible", "concept", "core_write"}
OWN_WORDS |= {"new_message", "save_episode", "mentions", "user", "think", "create"}


def erase(ariel, text, **more):
    return ariel("forget", scope="fuzzy", key=text, shadow_bin=False, **more)


def tour_without_removals(ariel, rewrite=lambda arguments: arguments):
    """Returns the tour's reading calls, to repeat later."""
    reads = []

    def call(tool, **arguments):
        if tool in ("forget", "wiki_delete"):
            return {"archived_ids": []}
        if ariel.gateway.inventory.catalog.cards[tool].effect_of(arguments) is Effect.READ:
            reads.append((tool, arguments))
        return ariel(tool, **rewrite(arguments))

    tour(call, admin=False)
    return reads


def answers(ariel, reads):
    text = "\n".join(text_of(ariel.call(tool, arguments)) for tool, arguments in reads)
    assert "Internal error" not in text
    return text


def test_the_text_of_every_writing_call_can_be_erased_and_the_rest_stays(ariel):
    markers = []

    def mark(arguments):
        if SECRET not in (given := json.dumps(arguments)):
            return arguments
        markers.append(f"{SECRET}{len(markers):02}")
        return json.loads(given.replace(SECRET, markers[-1]))

    reads = tour_without_removals(ariel, mark)
    assert len({*re.findall(rf"{SECRET}\d\d", repr(stored(ariel)))}) > 25
    for marker in markers:
        result = erase(ariel, marker)
        if "agent_layer" in result.get("remaining", ()):
            result = erase(ariel, marker, layer="agent")
        assert result["erased"] is True
        assert marker not in repr(stored(ariel))
        assert files_holding(ariel, marker) == []
    assert SECRET not in answers(ariel, reads)
    rest = "deploy the [erased] service"
    assert ariel("wiki_read", path="Runbook")["content"] == f"{rest} [[Deploy notes]] [[target]]"
    project = ariel("project", action="recall", name="atlas")
    assert [project["project"]["details"], project["decisions"][0]["reason"], project["artifacts"][0]["role"]] == [
        rest
    ] * 3
    assert ariel("memory_diagnose")["failed"] == []


def test_names_keys_and_tags_are_erased_too_and_what_they_name_still_works(ariel):
    for name in (f"{SECRET} x", f"{SECRET.upper()} x"):
        ariel("project", action="decision", name=name, decision=f"Decided in {name[0]}")
        ariel("memory_branch", action="create", name=name)
        ariel("memory_branch", action="write", name=name, key=SECRET, value=name[0])
        ariel("wiki_add", title=name, content="Stays", tags=[SECRET])
    ariel("memory_scratchpad", action="write", key=SECRET, content="A note")
    ariel("memory_stash", action="save", name=SECRET)
    ariel("memory_hook", event="new_message", payload={"text": "Hello", "sender": SECRET})
    ariel("memory_hook", event="session_ended", payload={"summary": "Done", "state_deltas": {SECRET: [{"a": SECRET}]}})
    node = ariel("memory_graph_add", content="One", node_type=SECRET, source=SECRET)["node_id"]
    ariel("memory_graph_add", content="Two", relates_to=node, relation=f"knows {SECRET}")
    ariel("memory_standing", action="save", name=SECRET, spec_json=json.dumps({"tag": SECRET}))
    ariel("think", text=f"{'word ' * 11}{SECRET} and more\n" + "filler " * 400)
    ariel("memory_api_key", action="create", label=f"for {SECRET}")

    erase(ariel, SECRET)
    assert ariel("memory_api_key")["keys"][0]["label"] == "for [erased]"
    assert SECRET[:5] not in repr(stored(ariel)).lower()
    for name, own in (("[erased] x", "h"), ("[erased] x (2)", "H")):
        assert [row["decision"] for row in ariel("project", action="recall", name=name)["decisions"]] == [
            f"Decided in {own}"
        ]
        assert [row["value"] for row in ariel("memory_branch", action="read", name=name)["facts"]] == [own]
        assert ariel("wiki_read", path=f"concept/{name}")["content"] == "Stays"
    ariel("memory_stash", action="pop", name="[erased]")
    assert ariel("memory_scratchpad", key="[erased]")["entries"][0]["content"] == "A note"
    assert ariel("memory_graph_edges")["edges"][0]["relation"] == "knows [erased]"


def test_a_record_type_that_erasure_has_never_heard_of_does_not_escape(ariel):
    fields = dict.fromkeys(("key", "kind", "title", "body", "source"), f"a {SECRET}")
    with store_of(ariel) as store, store.transaction("default", "test", True, ariel.clock) as transaction:
        space = transaction.space("user")
        record = space.add("invention", **fields, tags=[SECRET], data={SECRET: [{"deep": SECRET}]})
        space.update(record, body="changed")
    assert erase(ariel, SECRET)["redacted"] == {"invention": 1}
    assert SECRET not in repr(stored(ariel))


def test_erasure_knows_every_text_column():
    """A new column must be redacted in erasure.py, or be shown here to hold no user's text."""
    redacted = {"memories": "key kind title body tags data source", "history": "key before after", "links": "relation"}
    redacted["api_keys"] = "label"
    ariels_own = {
        "memories": "uid owner layer type visibility project",
        "history": "owner layer type operation actor batch project",
        "links": "owner project",
        "marks": "owner layer uid subject digest visibility context project",
        "projects": "owner uid name path remote",  # `remaining.project_names` tells of these
        "meta": "name value",
        "api_keys": "hash owner role surface project",
        "logins": "owner server name value",
    }
    for name, table in tables.metadata.tables.items():
        texts = {column.name for column in table.c if isinstance(column.type, Text)}
        assert texts == {*redacted.get(name, "").split(), *ariels_own[name].split()}, name


def test_erasing_one_of_ariels_own_words_breaks_no_record(start):
    ariel = start(expose="all")
    write_every_type(ariel)
    reads = tour_without_removals(ariel)
    with store_of(ariel) as store, store.transaction("default", "test", True, ariel.clock) as transaction:
        erasure = Erasure(transaction.space("user"))
        names = {name for record in erasure.space.find(None, scope=Scope.ANY) for name in record.data}
        assert names <= FIELD_NAMES, "list a new field's name, or erasing that word would rename the field"
        for word in sorted(FIELD_NAMES | OWN_WORDS):
            erasure.text(word)
        erasure.finish()
    answers(ariel, reads)
    assert ariel("memory_diagnose")["failed"] == []
    ariel("memory_data", action="import", file_path=ariel("memory_data", action="export")["name"], target_user_id="b")
    assert ariel("memory_proposals", action="list")["proposals"][0]["payload"]["value"] == "vim"
    assert ariel("memory_hook", event="new_message", payload={"text": "An outage"})["results"][0]["saved"]
    assert "Planned the launch" in str(ariel("memory_session_list"))
    assert ariel("memory_standing", action="run", name="weighty")["count"] > 0
    assert ariel("wiki_read", path="concept/Rollback")["wiki_type"] == "concept"


@pytest.mark.parametrize(
    ("phrase", "text", "left"),
    [
        ("cafe", "A CAFÉ, a cafe\u0301.", "A [erased], a [erased]."),
        ("Größe", "ß GROSSE é", "ß [erased] é"),
        ("blue heron", "a blue\n heron, a blueheron", "a [erased]\n, a blueheron"),
        ("cat", "cat catalog concatenate cat42", "[erased] catalog concatenate [erased]42"),
        ("1234", "pin1234 12345", "pin[erased] 12345"),
        ("hunter2!x", "pw%20hunter2!x", "pw%20[erased]"),
        ("東京", "私は東京へ", "私は[erased]へ"),
        ("하", "한 하", "한 [erased]"),
        ("era", "[erased] era", "[erased] [erased]"),
        ("a.*b", "axb a.*b", "axb [erased]"),
        ("a/b", "a%2Fb", "[erased]"),
        ('"q"\\', 'say "q"\\ now', "say [erased] now"),
    ],
)
def test_a_phrase_is_erased_however_it_is_spelled(phrase, text, left):
    assert Phrase(phrase).erase_in(text) == left
    assert Phrase(phrase).may_be_in(tables.to_json(text))


def test_a_preview_shows_all_that_the_erasure_does_and_changes_nothing(ariel):
    ariel("memory_remember", key="plan", value=f"First {SECRET}")
    ariel("memory_history", action="snapshot_create", name="s")
    ariel("memory_remember", key="plan", value="Second")
    ariel("think", text=f"An episode about {SECRET}")
    ariel("wiki_add", title="Page", content=f"On {SECRET}")
    ariel("think", text=f"Mine: {SECRET}", layer="agent")
    backup = ariel("memory_backup", action="now")["name"]
    assert ariel("forget", scope="fuzzy", key=SECRET, dry_run=True)["still_in"] == {"page": 1}
    before = stored(ariel)
    preview = erase(ariel, SECRET, dry_run=True)
    assert stored(ariel) == before and "erased" not in preview
    assert {row["key"] for row in preview["redacted_records"]} == {"plan", "s", "concept/Page"}
    assert preview["remaining"].items() >= {"agent_layer": 1, "backups": [backup]}.items()
    done = erase(ariel, SECRET)
    assert all(done[name] == preview[name] for name in ("deleted_l3", "redacted", "redacted_changes", "remaining"))
    ariel("memory_history", action="snapshot_restore", name="s")
    assert ariel("memory_fact_blame", key="plan")["value"] == "First [erased]"


def test_only_the_text_leaves_the_copies_of_a_fact_unless_the_fact_was_withheld(ariel):
    for key, value in (("open", f"The code is {SECRET}"), ("closed", f"Asthma ward {SECRET}")):
        ariel("memory_hook", event="new_message", payload={"text": f"Listen. {value}. Bye."})
        ariel("memory_remember", key=key, value=value)
    ariel("memory_branch", action="create", name="b")
    ariel("memory_remember", key="closed", value=f"Asthma ward {SECRET}", visibility="private")
    assert erase(ariel, SECRET)["deleted_l4"] == 2
    said = [row["text"] for row in ariel("memory_hook", event="post_session_diff")["results"][0]["unsaved"]]
    assert said == ["Listen. [erased]. Bye.", "Listen. The code is [erased]. Bye."]
    assert [row["value"] for row in ariel("memory_branch", action="read", name="b")["facts"]] == [
        "The code is [erased]"
    ]


def test_what_is_left_in_the_layer_is_named(ariel):
    ariel("wiki_add", title="Page", content="A cat can concatenate")
    ariel("memory_scratchpad", action="write", key="n", content="cat")
    narrowed = erase(ariel, "cat", memory_type="note")
    assert (narrowed["erased"], narrowed["remaining"]["other_types"]) == (False, 1)
    assert erase(ariel, "cat")["remaining"]["inside_longer_words"]
    for value in ("concatenate", "join"):
        ariel("memory_remember", key="verb", value=value)
    ariel("forget", key="verb")
    assert ariel("forget", key="verb", shadow_bin=False)["remaining"]["records_with_the_same_text"] == 1
    ariel.clock.advance(hours=2)
    ariel("think", text="An addition", wiki_title="Page")
    assert ariel("forget", scope="recent", shadow_bin=False)["remaining"]["changed_records"] == 1


def test_erasing_a_fact_by_key_takes_what_it_replaced(ariel):
    key = ""
    for number in range(3):
        key = ariel("think", text=f"Use {SECRET} {number}", kind="decision", replaces=key)["actions"][0]["key"]
    assert ariel("forget", key=key, shadow_bin=False)["deleted_l4"] == 3
    assert SECRET not in repr(stored(ariel))


@pytest.mark.parametrize("how", [{"key": "k"}, {"key": SECRET, "scope": "fuzzy"}])
def test_a_fact_that_was_cleaned_from_the_bin_is_erased_from_snapshots_and_branches(ariel, how):
    ariel("memory_remember", key="k", value=SECRET)
    ariel("memory_history", action="snapshot_create", name="s")
    ariel("memory_branch", action="create", name="b")
    ariel("forget", key="k")
    ariel("memory_cleanup", retention_days=0)
    assert ariel("forget", shadow_bin=False, **how)["redacted"] == {"snapshot": 1, "branch": 1}
    assert SECRET not in repr(stored(ariel))
    ariel("memory_history", action="snapshot_delete", name="s")
    assert ariel("memory_history", action="snapshot_list")["count"] == 0


def test_a_page_is_erased_by_its_path(ariel):
    for content in (SECRET, "Rewritten"):
        path = ariel("wiki_add", title="Page", content=content)["path"]
    ariel("wiki_delete", title=path)
    assert ariel("forget", key=path, shadow_bin=False)["deleted_other"] == 1
    assert stored(ariel) == [[], [], [], []]


def test_no_byte_stays_in_a_churned_file_or_its_word_index(start):
    """Without VACUUM, some of these survive `secure_delete` in the unused parts of pages."""
    ariel, chance = start(expose="all"), random.Random(1)
    with store_of(ariel) as store, store.transaction("default", "test", True, ariel.clock) as transaction:
        space, facts = transaction.space("user"), []
        for number in range(600):
            facts.append(space.add("fact", key=f"{chance.random()}", body=f"{SECRET} " * (number % 2) + "x " * 40))
            place = chance.randrange(len(facts))
            facts[place] = space.update(facts[place], body=facts[place].body + "y" * chance.randrange(500))
    (token,) = tokens_of("default", Record(0, "", "user", "fact", 0, 0, 0, body=SECRET))
    assert files_holding(ariel, token[3:])
    assert erase(ariel, SECRET)["deleted_l4"] == 300
    assert files_holding(ariel, SECRET) == files_holding(ariel, token[3:]) == []


@contextmanager
def open_reader(ariel):
    with closing(sqlite3.connect(ariel.data_dir / "ariel.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM memories").fetchone()
        yield


def wait_until_wiped(ariel):
    deadline = time.monotonic() + 60
    while ariel("memory_diagnose")["failed"]:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert files_holding(ariel, SECRET) == []


@pytest.mark.parametrize("restarted", [False, True])
def test_beside_an_open_reader_an_erasure_says_so_lets_writes_pass_and_finishes_later(start, monkeypatch, restarted):
    monkeypatch.setattr(wiping, "PATIENCE_SECONDS", 0.05)
    ariel = start(expose="all")
    ariel("think", text=SECRET)
    with open_reader(ariel):
        result = erase(ariel, SECRET)
        assert (result["erased"], "wipe_pending" in result) == (False, True)
        assert ariel("memory_diagnose")["failed"] == ["erased_text_wiped"]
        ariel("think", text="Another owner writes meanwhile", user_id="bob")
        if restarted:
            ariel.gateway.services.store.wiper.close()
    wait_until_wiped(start(expose="all") if restarted else ariel)


def test_an_erasure_is_announced_to_this_process_and_to_others(ariel):
    heard = []
    ariel.gateway.services.on_erasure.append(heard.append)
    ariel("think", text=SECRET, user_id="ann")
    erase(ariel, SECRET, user_id="ann", dry_run=True)
    with store_of(ariel) as store:
        assert (heard, store.last_erasure(None)) == ([], 0)
        erase(ariel, SECRET, user_id="ann")
        assert (heard, store.last_erasure("bob")) == (["ann"], 0)
        assert store.last_erasure(None) == store.last_erasure("ann") > 0
        assert rows(store)["records"] == []


def test_forgetting_a_text_counts_the_messages_that_go_on_showing_it(ariel):
    ariel("think", text="Yorick is ill")
    for text in ("Yorick is ill, so take his tickets", "Write to Yorick"):
        ariel("memory_hook", event="new_message", payload={"text": text})
    assert ariel("forget", scope="fuzzy", key="Yorick")["still_in"] == {"message": 1}
    assert ariel("memory_context")["context"].count("Yorick") == 1
