import json
import os

import pytest

from tests.support.foreign import (
    THEN,
    change,
    edge,
    entity,
    episode,
    fact,
    node,
    page,
    relation,
    write_database,
    write_lines,
)

WITHHELD = {"door": "privheron", "salary": "hidheron", "guest": "expheron", "phone": "goneheron", "pin": "erasedheron"}
MINE = {"user_id": "ann", "layer": "user", "created_at": THEN, "updated_at": THEN}
COPIES = [fact(key, value, expires_at=THEN if key == "guest" else None) for key, value in WITHHELD.items()]
MEMORY = {
    "core_memory": [
        fact("city", "Lives in Zürich", importance=0.9, updated_at=THEN + 5),
        fact("editor", "Helix", visibility="pinned"),
        fact("evolution:17", "Greet her by name", layer="agent", memory_kind="commitment", importance=1.0),
        fact("door", "privheron", visibility="private"),
        fact("salary", "hidheron", visibility="hidden"),
        fact("guest", "expheron", expires_at=THEN),
        fact("k" * 600, "A long key and a \0"),
        fact("city", "Lives in Oslo", user_id="bob"),
        *(copy | {"layer": "user@whatif"} for copy in COPIES),
        fact("queue", "Try Kafka", layer="user@whatif"),
    ],
    "core_memory_history": [
        change("city", None, "Lived in Porto"),
        change("city", "Lived in Porto", "Lives in Zürich", created_at=THEN + 5),
        change("door", "oldheron", "privheron"),
        change("phone", "goneheron", None),
        change("pin", "erasedheron", None),
        change("queue", None, "Try Kafka", layer="user@whatif"),
    ],
    "archived_memories": [
        {"id": number, "user_id": "ann", "content": content, "memory_type": type}
        | {"importance": 0.5, "archived_at": "2023-11-15 10:00:00"}
        for number, (type, content) in enumerate([("fact", "phone=goneheron"), ("episode", "a lostheron")])
    ],
    "core_memory_snapshots": [MINE | {"name": "monday", "payload_json": json.dumps(COPIES)}],
    "memory_stash": [
        MINE
        | {"name": "later", "l1_json": '[{"content": "privheron"}]'}
        | {"scratchpad_json": '[{"key": "aside", "content": "For later"}]'}
    ],
    "episodes": [episode("Deployed the café", tags='["ops"]')],
    "sessions": [
        {"session_id": "s1", "user_id": "ann", "summary": "Planned the launch", "state_deltas": "{}"}
        | {"topics": '["launch"]', "message_count": 3, "started_at": THEN, "ended_at": THEN + 9}
    ],
    "procedural_memory": [
        MINE
        | {"name": "release", "steps_json": '["tag"]', "notes": "weekdays; learned: read the log"}
        | {"times_used": 2, "times_succeeded": 1}
    ],
    "epi_nodes": [node(1, "Marta", "person"), node(2, "Owns billing", "fact"), node(3, "X", "fact", user_id="bob")],
    "epi_edges": [edge(2, 1, "about"), edge(3, 1, "across")],
    "wiki_index": [page("Runbook", "See [[Glossary]]"), page("Glossary", "A tenant pays")],
    "unheard_of": [{"text": "?"}],
}
PROJECTS = {
    "project_decisions": [
        {"project_name": "atlas", "decision": "Use tiles", "rationale": "small", "outcome": "", "created_at": THEN}
    ]
}


@pytest.fixture
def folder(tmp_path):
    write_database(tmp_path / "old" / "memory.db", MEMORY)
    write_database(tmp_path / "old" / "projects.db", PROJECTS)
    return tmp_path / "old"


@pytest.fixture
def load(cli, ariel, database, monkeypatch):
    """`ariel store import`, into the store that `ariel` serves."""
    for name, value in {"data_dir": ariel.data_dir, **database}.items():
        monkeypatch.setenv(f"ARIEL_{name.upper()}", str(value))
    return lambda *arguments: cli.json("store", "import", *arguments)


def contents(folder):
    return {path: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_comes_whole_for_each_owner_and_only_once(load, ariel, folder):
    before = contents(folder)
    report = load(folder, "--user-id", "team", "--project", ".")
    assert contents(folder) == before
    assert list(report["owners"]) == ["ann", "bob", "team"]
    assert report["skipped"]["rows of table unheard_of"] == 1 and len(report["altered"]) == 2

    def ask(tool, user_id="ann", **arguments):
        return ariel(tool, user_id=user_id, **arguments)

    context = ask("wake_up")["markdown"]
    for part in (
        "## pinned\n- editor: Helix",
        "## instructions\n- evolution:17",
        "Planned the launch",
        "café",
        "Zürich",
    ):
        assert part in context
    city = ask("memory_recall", query="Zürich")["results"][0]
    assert (city["importance"], city["created_at"], city["updated_at"]) == (0.9, THEN, THEN + 5)
    assert "Porto" in json.dumps(ask("memory_fact_blame", key="city"))
    assert [row["value"] for row in ask("memory_query", "bob")["rows"]] == ["Lives in Oslo"]
    assert [(row["source"], row["target"]) for row in ask("memory_graph_edges")["edges"]] == [("Owns billing", "Marta")]
    assert not ask("memory_graph_add", content="marta", node_type="person")["created"]
    assert "read the log" in json.dumps(ask("memory_procedure", action="get", name="release"))
    assert ask("memory_branch", action="diff", name="whatif")["added"] == ["queue"]
    assert "Glossary" in json.dumps(ask("wiki_query", "team", path="work_notes/Runbook"))
    assert ask("project", "team", action="recall", name="atlas")["decisions"][0]["reason"] == "small"

    again = load(folder, "--user-id", "team", "--project", ".")
    assert [again[name] for name in ("added", "updated", "links", "changes")] == [0, 0, 0, 0]


def test_nothing_that_a_memory_withheld_shows_through_any_copy(load, ariel, folder):
    load(folder)

    def shown():
        reads = [
            ("wake_up", {}),
            ("memory_context", {}),
            ("memory_query", {}),
            ("memory_episode_list", {}),
            ("dream", {"query": " ".join([*WITHHELD, *WITHHELD.values(), "oldheron", "lostheron"])}),
            ("memory_branch", {"action": "read", "name": "whatif"}),
        ]
        return json.dumps([ariel(tool, user_id="ann", **arguments) for tool, arguments in reads])

    assert "heron" not in shown() and "Kafka" in shown()
    ariel("memory_branch", action="merge", name="whatif", user_id="ann")
    ariel("memory_stash", action="pop", name="later", user_id="ann")
    ariel("memory_history", action="snapshot_restore", name="monday", user_id="ann")
    assert "heron" not in shown()
    assert ariel("memory_fact_blame", key="door", user_id="ann")["value"] == "privheron"


def test_an_export_warns_of_lost_visibility_which_the_folder_then_puts_right(load, ariel, folder, tmp_path):
    facts = [
        {name: row[name] for name in ("layer", "key", "value", "created_at", "updated_at")}
        for row in MEMORY["core_memory"]
        if row["user_id"] == "ann"
    ]
    export = {"user_id": "ann", "version": "1.2", "core_memory": facts, "episodes": MEMORY["episodes"], "sessions": []}
    report = load(write_lines(tmp_path / "export.json", [export]))
    assert "lost visibility" in report["warnings"][0] and report["skipped"] == {"facts in branches": 6}
    assert ariel("dream", query="privheron", user_id="ann")["result_count"] == 1
    load(folder)
    assert ariel("dream", query="privheron hidheron expheron", user_id="ann")["result_count"] == 0
    assert ariel("memory_episode_list", user_id="ann")["count"] == 1


def test_server_memory_becomes_nodes_links_and_facts(load, ariel, tmp_path):
    items = [
        entity("Ledgerly", "organization", "Bills monthly\nin euros\u2028", "Twice", "Twice"),
        entity("ledgerly", "organization"),
        relation("Ledgerly", "works with", "Ghost"),
    ]
    path = write_lines(tmp_path / "memory.json", items)
    assert load(path)["owners"]["default"]["found"] == {"node": 3, "fact": 2}
    assert "Ledgerly: Bills monthly\nin euros" in ariel("dream", query="how does Ledgerly bill?")["summary"]
    (link,) = ariel("memory_graph_edges")["edges"]
    assert (link["source"], link["relation"], link["target"]) == ("Ledgerly", "works with", "Ghost")
    write_lines(path, [*items, entity("Ann", "person")])
    os.utime(path, (2e9, 2e9))
    again = load(path)
    assert (again["added"], again["updated"], again["links"]) == (1, 0, 0)


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset, os.SEEK_END if offset < 0 else os.SEEK_SET)
        file.write(b"\xff" * 64)


DAMAGE = {
    "memory.db": lambda folder: (folder / "memory.db-wal").unlink() or overwrite(folder / "memory.db", 0),
    "memory.db-wal": lambda folder: overwrite(folder / "memory.db-wal", -9000),
    "projects.db-wal": lambda folder: overwrite(folder / "projects.db-wal", 0),
    "table episodes": lambda folder: write_database(
        folder / "memory.db", MEMORY | {"episodes": [episode("x", tags="[")]}
    ),
    "no memory.db": lambda folder: (folder / "memory.db").unlink(),
    "ARIEL_MAX_TEXT_BYTES": lambda folder: write_database(
        folder / "memory.db", MEMORY | {"episodes": [episode("x" * 2**21, user_id="zoe")]}
    ),
}


@pytest.mark.parametrize("named", DAMAGE)
def test_a_damaged_folder_is_named_and_stores_nothing(cli, folder, named):
    DAMAGE[named](folder)
    outcome = cli("store", "import", folder)
    assert outcome.status == 1 and named in outcome.err
    assert cli.json("memory", "list", "--user-id", "ann", "--all")["total"] == 0


def test_a_damaged_line_is_named_and_stores_nothing(cli, tmp_path):
    path = write_lines(tmp_path / "memory.jsonl", [entity("A", "thing"), entity("B", "thing")])
    path.write_text(path.read_text()[:-3])
    outcome = cli("store", "import", path)
    assert outcome.status == 1 and "line 2" in outcome.err
    assert cli.json("memory", "list")["total"] == 0


def test_the_report_says_what_was_taken_and_skipped(cli, folder):
    words = cli("store", "import", folder).words
    assert "bob: 1 fact, 1 node" in words and "Skipped rows of table unheard_of: 1" in words
