"""Importing from a real a-memory and a real server-memory, and the time of a large import."""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.a_memory_data import SHARED_QUESTIONS, USERS, WITHHELD, questions_for, store_for, store_shared
from benchmarks.measuring import report
from benchmarks.outside import FOLDER, npm_install
from benchmarks.peer_memories import a_memory
from benchmarks.speed import sentence
from benchmarks.upstreams import NPM
from tests.support import foreign
from tests.support.harness import text_of
from tests.support.wire import Wire, run, serve

_SHORTEST_LIFETIME = 61


def imported(source, data_dir):
    """Import twice. The source must stay as it is, and the second time must change nothing."""

    def contents():
        return {path: path.read_bytes() for path in (source, *source.rglob("*")) if path.is_file()}

    before = contents()
    first, second = (json.loads(import_once(source, data_dir)) for _ in range(2))
    assert contents() == before, "the source changed"
    assert not any(second[name] for name in ("added", "updated", "links", "changes")), second
    return first


def import_once(source, data_dir):
    done = run("store", "import", source, "--json", "--data-dir", data_dir, timeout=3600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def said(server, tool, arguments):
    result = server.call(tool, arguments)
    assert not result.get("isError"), (tool, arguments, result)
    return json.dumps(json.loads(text_of(result)), ensure_ascii=False)


def answers(server):
    """For each question, which of its texts the answer has."""
    asked = [(user, *question) for user in USERS for question in questions_for(user)]
    found = {}
    for user, tool, arguments, texts in [*asked, *(("default", *question) for question in SHARED_QUESTIONS)]:
        answer = said(server, tool, arguments | {"user_id": user})
        found[f"{user}: {tool} {arguments}"] = [text for text in texts if text in answer]
    return found


def leaks(server):
    """The withheld texts, and those of another user, that a search, context or listing shows, each with its tool."""
    found = set()
    for user in USERS:
        texts = [f"{text}{user}" for text in WITHHELD]
        reads = [(tool, {"query": text.split()[1]}) for tool in ("dream", "memory_recall") for text in texts]
        reads += [(tool, {}) for tool in ("wake_up", "memory_context", "memory_query", "memory_episode_list")]
        reads += [("memory_branch", {"action": "read", "name": "whatif"})]
        reads += [(tool, {}) for tool in ("memory_recap", "memory_graph_edges", "memory_graph_nodes")]
        for tool, arguments in reads:
            answer = said(server, tool, arguments | {"user_id": user})
            found |= {(tool, text) for text in texts if text in answer}
            found |= {(tool, other) for other in USERS if other != user and f"{other} " in answer}
    return sorted(found)


def from_a_memory(folder):
    source = folder / "a-memory"
    # Its own home folder, and no model downloads.
    env = {"HOME": folder, "MCP_MEMORY_DATA_DIR": source, "ARIEL_EXPOSE": "all", "HF_HUB_OFFLINE": 1, "PYTHONPATH": ""}
    with Wire([a_memory() / "a-memory", "--transport", "stdio"], env=env, cwd=folder) as theirs:
        for user in USERS:
            store_for(user, lambda tool, user=user, **arguments: theirs(tool, user_id=user, **arguments))
        store_shared(theirs)
        time.sleep(_SHORTEST_LIFETIME)
        expected, their_leaks = answers(theirs), leaks(theirs)
        export = Path(theirs("memory_data", action="export", user_id=USERS[0])["path"])
    assert (source / "memory.db-wal").stat().st_size, "its WAL should be unmerged"
    done = imported(source, folder / "from-folder")
    with serve("--expose", "all", "--data-dir", folder / "from-folder") as ours:
        given, our_leaks = answers(ours), leaks(ours)
    different = [question for question in expected if given[question] != expected[question]]
    print(
        f"a-memory: {done['added']} records; {len(expected) - len(different)} of {len(expected)} answers are the same"
    )
    for question in different:
        print(f"  {question}\n    there {expected[question]}\n    here  {given[question]}")
    for place, found in (("there", their_leaks), ("here", our_leaks)):
        print(f"  withheld or another user's, shown {place}: {len(found)}", *sorted({tool for tool, _ in found}))
    done = imported(export, folder / "from-export")
    print(f"a-memory's export: {done['added']} records; warnings: {len(done['warnings'])}")
    return not different and not our_leaks


def from_server_memory(folder):
    source, command = folder / "memory.jsonl", npm_install(FOLDER / "servers-npm", NPM) / "mcp-server-memory"
    entities = [
        foreign.entity("Ledgerly", "organization", "Bills monthly,\nin euros", "Founded in Zürich"),
        foreign.entity("ledgerly", "code name", "A prototype in Rust"),
        foreign.entity("Marta Kowal", "person", "Owns billing", "Likes gonetea"),
        foreign.entity("東京 office", "place"),
        foreign.entity("Intern", "person", "Was goneintern"),
    ]
    relations = [
        ("Marta Kowal", "works at", "Ledgerly"),
        ("Intern", "helps", "Marta Kowal"),
        ("Ledgerly", "owes", "Ghost"),
    ]
    queries = ["euros", "Zürich", "Rust", "billing", "東京", "gonetea", "goneintern"]
    with Wire([command], env={"MEMORY_FILE_PATH": source}) as theirs:
        theirs("create_entities", entities=entities)
        theirs("create_relations", relations=[foreign.relation(*parts) for parts in relations])
        theirs("add_observations", observations=[{"entityName": "Marta Kowal", "contents": ["Reviews billing code"]}])
        said_plainly = [
            ("delete_observations", {"deletions": [{"entityName": "Marta Kowal", "observations": ["Likes gonetea"]}]}),
            ("delete_entities", {"entityNames": ["Intern"]}),
        ]
        assert not any(theirs.call(*call).get("isError") for call in said_plainly)
        graph = theirs("read_graph")
        searches = {query: {e["name"] for e in theirs("search_nodes", query=query)["entities"]} for query in queries}
    imported(source, folder / "from-lines")
    with serve("--expose", "all", "--data-dir", folder / "from-lines") as ours:

        def names_found(query):
            rows = ours("memory_search", query=query)["results"]
            return {row.get("content") or row["value"].partition(": ")[0] for row in rows}

        nodes = {(row["content"], row["node_type"]) for row in ours("memory_graph_nodes")["nodes"]}
        same = {
            "entities": nodes - {("Ghost", "unknown")} == {(e["name"], e["entityType"]) for e in graph["entities"]},
            "observations": {row["value"] for row in ours("memory_query")["rows"]}
            == {f"{e['name']}: {text}" for e in graph["entities"] for text in e["observations"]},
            "relations": {
                (row["source"], row["relation"], row["target"]) for row in ours("memory_graph_edges")["edges"]
            }
            == {(r["from"], r["relationType"], r["to"]) for r in graph["relations"]},
        }
        for query, names in searches.items():
            found = names_found(query)
            same[f"search {query}"] = found >= names and bool(found) == bool(names)
            if found > names:
                print(f"  search {query} also finds {sorted(found - names)}, by another form of the word")
    different = [name for name, agrees in same.items() if not agrees]
    print(f"server-memory: {len(same) - len(different)} of {len(same)} answers agree", *different)
    return not different


def large_a_memory(folder, count):
    """Half facts, each with its history and one in twenty private; then episodes, and linked nodes."""
    chance = random.Random(count)
    facts = [
        foreign.fact(f"k{n}", sentence(chance, 12), visibility="visible" if n % 20 else "private")
        for n in range(count // 2)
    ]
    tables = {
        "core_memory": facts,
        "core_memory_history": [foreign.change(fact["key"], None, fact["value"]) for fact in facts],
        "episodes": [foreign.episode(sentence(chance, 12), created_at=foreign.THEN + n) for n in range(count // 4)],
        "epi_nodes": [foreign.node(n, sentence(chance, 4), "fact") for n in range(count // 4)],
        "epi_edges": [foreign.edge(n, n // 2, "about") for n in range(1, count // 4)],
    }
    foreign.write_database(folder / "source" / "memory.db", tables)
    return folder / "source"


def large_server_memory(folder, count):
    chance, names = random.Random(count), [f"entity {n}" for n in range(count // 4)]
    entities = [foreign.entity(name, "thing", *(sentence(chance, 12) for _ in range(3))) for name in names]
    relations = [foreign.relation(name, "knows", chance.choice(names)) for name in names]
    return foreign.write_lines(folder / "memory.jsonl", entities + relations)


def scale(count):
    for name, build in (("a-memory", large_a_memory), ("server-memory", large_server_memory)):
        seconds = {}
        for size in (8, count // 10, count):
            with tempfile.TemporaryDirectory() as scratch:
                source = build(Path(scratch), size)
                started = time.perf_counter()
                done = json.loads(import_once(source, Path(scratch, "data")))
                seconds[size] = time.perf_counter() - started
                assert done["added"] == size, done
        large, small = (1e6 * (seconds[size] - seconds[8]) / size for size in (count, count // 10))
        report(f"{name}, per record: {count:,} ({seconds[count]:.0f} s) / {count // 10:,}", large, small, 1.5, "µs")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000, help="of the large import; 0 leaves it out")
    parser.add_argument("--no-peers", action="store_true", help="leave out the real servers")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        agreed = options.no_peers or all([from_server_memory(Path(folder)), from_a_memory(Path(folder))])
    if options.records:
        scale(options.records)
    sys.exit(0 if agreed else 1)


if __name__ == "__main__":
    main()
