"""How often the real Claude Code's tool search finds a tool: flat and direct, and as the dispatcher that holds it.

A catalog is `{server: [tool]}`, and a fixture replays it. A line of queries is `{"query", "tools": ["server/tool"]}`,
or a task's `{"task", "server", "tool"}`. Each is searched for as it is, without its stop words. So are three words
drawn from the name, and three from the description, of each of a sample of the tools.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.clients import programs
from benchmarks.clients.drivers.claude_code import ClaudeCode
from benchmarks.clients.home import Home
from benchmarks.clients.model import Model
from benchmarks.clients.session import Session
from benchmarks.first_call import lines_of
from mcp_server.gateway.listing.tokens import priced_part
from mcp_server.upstream.catalog.naming import safe_tier
from slots.search.text.terms import STOP_WORDS, split_names
from tests.support.replay_server import replay_config
from tests.support.wire import ARIEL, serve

SAMPLE, KEYWORDS, SEARCHES_PER_SESSION = 60, 3, 60
ENTRY = "ariel"


def keywords_of(text):
    return [word for word in dict.fromkeys(re.findall(r"[a-z]{2,}", text.lower())) if word not in STOP_WORDS]


def queries_of(catalog, path):
    """Each query's kind, its words, and the servers and tools that count as a hit."""
    chance = random.Random(0)
    tools = [(server, tool) for server, listed in catalog.items() for tool in listed]
    for server, tool in chance.sample(tools, min(SAMPLE, len(tools))):
        sentence = (tool.get("description") or "").strip().partition("\n")[0].partition(". ")[0]
        for kind, text in (("name", split_names(tool["name"])), ("description", sentence)):
            words = keywords_of(text)
            if words:
                yield kind, chance.sample(words, min(KEYWORDS, len(words))), [(server, tool["name"])]
    for line in lines_of(path):
        wanted = [tuple(name.split("/", 1)) for name in line.get("tools", ())] or [(line["server"], line["tool"])]
        yield "request", keywords_of(line.get("query") or line["task"]), wanted


def found_by(client, servers, queries):
    """The names that each query finds, best first; and the definitions that the model was then sent."""
    client.configure(servers)
    model, found, loaded = Model(client.api), [], {}
    for start in range(0, len(queries), SEARCHES_PER_SESSION):
        with Session(client, model, (), "Please do the scripted steps.") as session:
            for _, words, _ in queries[start : start + SEARCHES_PER_SESSION]:
                found.append(client.search(session, " ".join(words)))
            loaded |= session.request.tools
    model.close()
    return found, loaded


def as_client_names_it(name):
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench tool-search", description=__doc__)
    parser.add_argument("catalog", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    programs.check_requirements()
    installed = programs.install()
    if not arguments.isolated:
        programs.run_isolated([*sys.argv[1:], "--isolated"], "benchmarks.tool_search")
    queries = list(queries_of(json.loads(arguments.catalog.read_text(encoding="utf-8")), arguments.queries))
    config = replay_config(arguments.catalog)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        flat, _ = found_by(ClaudeCode(Home(Path(folder, "flat"), installed)), config["mcpServers"], queries)
        home = Home(Path(folder, "meta"), installed)
        home.write("servers.json", json.dumps(config))
        flags = ["--config", str(home.path / "servers.json"), "--no-memory", "--meta"]
        home.ariel("doctor", *flags)  # caches every catalog, so that the first listing is whole
        served = {ENTRY: {"command": str(ARIEL), "args": ["serve", *flags]}}
        dispatched, loaded = found_by(ClaudeCode(home), served, queries)
        with serve(*flags, "--data-dir", Path(folder, "data")) as ariel:
            for name in ariel.names():
                ariel(name, action="list")
            report_whole(ariel.tools(), loaded)
    report(queries, flat, dispatched)


def report_whole(listing, loaded):
    sent = [(entry, loaded.get(f"mcp__{ENTRY}__{entry['name']}")) for entry in listing]
    pairs = [(entry, got) for entry, got in sent if got]
    whole = sum(
        (got["description"], got["input_schema"]) == (it["description"], it["inputSchema"]) for it, got in pairs
    )
    longest = max(len(json.dumps(priced_part(entry))) for entry, _ in pairs)
    hinted = sum(entry["_meta"]["anthropic/searchHint"] in json.dumps(got) for entry, got in pairs)
    print(f"{whole} of {len(pairs)} found dispatchers reached the model whole (the longest has {longest:,} characters)")
    print(f"{hinted} of them came with the search hint")


def report(queries, flat, dispatched):
    print(f"{'Words from':14}{'queries':>8}{'flat: first':>13}{'in five':>9}{'dispatcher: first':>19}{'in five':>9}")
    for kind in dict.fromkeys(kind for kind, _, _ in queries):
        rows = []
        for (its_kind, _, wanted), direct, through in zip(queries, flat, dispatched, strict=True):
            tools = {as_client_names_it(f"mcp__{server}__{tool}") for server, tool in wanted}
            holders = {f"mcp__{ENTRY}__{safe_tier(server)}" for server, _ in wanted}
            hits = (tools & set(direct[:1]), tools & set(direct), holders & set(through[:1]), holders & set(through))
            if its_kind == kind:
                rows.append(list(map(bool, hits)))
        counts = [sum(column) for column in zip(*rows, strict=True)]
        print(f"{kind:14}{len(rows):8}{counts[0]:13}{counts[1]:9}{counts[2]:19}{counts[3]:9}")


if __name__ == "__main__":
    main()
