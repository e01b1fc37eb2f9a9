"""How often search finds the right tool and the right memory, through the served tools over stdio.

DATA_DIR holds toole-catalog.json, toole-queries.jsonl, livemcp-catalog.json, livemcp-queries.jsonl and locomo.json.
The two `everyday` sets need no DATA_DIR: they are 40 model-written requests each, for the tools of six real servers.
"""

import argparse
import json
import os
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from statistics import mean

from benchmarks.upstreams import six_servers
from mcp_server.assembly import build_gateway
from mcp_server.config import load_config
from mcp_server.upstream.catalog.naming import public_names
from tests.support import wire
from tests.support.replay_server import replay_config

EVERYDAY = ("everyday", "everyday-held-out")
SETS = ("toole", "livemcp", "locomo", *EVERYDAY)
METHODS = {"words": "fts", "semantic": "hybrid"}
TARGETS = {
    ("everyday", "words"): 85,
    ("everyday-held-out", "words"): 85,
    ("toole", "words"): 71,
    ("toole", "semantic"): 83,
    ("locomo", "words"): 74,
    ("locomo", "semantic"): 80,
}


def ariel(*arguments, env):
    done = wire.run(*arguments, "--json", env=env, timeout=1800)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def ask(server, mode, tool, **arguments):
    answer = server(tool, **arguments)
    if answer["method"] != METHODS[mode]:
        sys.exit(f"{tool} searched by {answer['method']}, not {METHODS[mode]}:\n{server.stderr}")
    return answer


def served_names(catalog, config):
    """For each name that Ariel serves, the `server/tool` that the data calls it."""
    gateway = build_gateway(load_config({"config": config, "data_dir": config.parent, "memory": False}))
    tools = json.loads(catalog.read_text(encoding="utf-8"))
    return {
        served: f"{server.name}/{original}"
        for server in (each.served for each in gateway.upstreams.servers.values())
        for original, served in public_names((tool["name"] for tool in tools[server.name]), server.prefix).items()
    }


def real_catalog(folder):
    """The file of the six real servers' tools, as they list them."""
    path = folder / "six-servers.json"
    if not path.exists():
        tools = {}
        for name, entry in six_servers(folder / "workspace")["mcpServers"].items():
            with wire.Wire([entry["command"], *entry.get("args", [])], env=entry.get("env")) as server:
                tools[name] = server.tools()
        path.write_text(json.dumps(tools), encoding="utf-8")
    return path


def tool_hits(data, name, mode, env):
    if name in EVERYDAY:
        data, catalog = Path(__file__).with_name("data"), real_catalog(Path(env["ARIEL_DATA_DIR"]))
    else:
        catalog = data / f"{name}-catalog.json"
    config = Path(env["ARIEL_DATA_DIR"], f"{name}.json")
    config.write_text(json.dumps(replay_config(catalog)), encoding="utf-8")
    flags = ("--config", config, "--no-memory")
    ariel(*(("model", "embed") if mode == "semantic" else ("catalog",)), *flags, env=env)
    served = served_names(catalog, config)
    ranks = []
    with wire.serve(*flags, "--profile", "core", env=env, era=wire.MODERN) as server:
        for line in (data / f"{name}-queries.jsonl").read_text(encoding="utf-8").splitlines():
            query = json.loads(line)
            found = ask(server, mode, "ariel_smart_load", intent=query["query"], limit=5)["tools"]
            ranks.append([served[tool["name"]] in query["tools"] for tool in found])
    return {"hit@5": mean(any(hits) for hits in ranks), "hit@1": mean(any(hits[:1]) for hits in ranks)}


def memory_recall(data, mode, env):
    conversations = json.loads((data / "locomo.json").read_text(encoding="utf-8"))
    turn_ids, recalls = {}, []
    with wire.serve("--expose", "all", env=env) as server:
        for conversation in conversations:
            for turn in conversation["turns"]:
                day = datetime.fromisoformat(turn["date"])
                summary = f"{turn['speaker']} ({day.day} {day:%B %Y}): {turn['text']}"
                saved = server("memory_episode_save", summary=summary, user_id=f"{mode}-{conversation['id']}")
                turn_ids[saved["episode_id"]] = turn["id"]
        if mode == "semantic":
            ariel("model", "embed", env=env)
    with wire.serve("--expose", "all", env=env) as server:
        for conversation in conversations:
            for question in conversation["questions"]:
                owner = f"{mode}-{conversation['id']}"
                answer = ask(server, mode, "memory_recall", query=question["question"], limit=10, user_id=owner)
                found = {turn_ids[record["id"]] for record in answer["results"]}
                recalls.append(mean(turn in found for turn in question["evidence"]))
    return {"recall@10": mean(recalls)}


def main():
    parser = argparse.ArgumentParser(prog="scripts/bench retrieval", description=__doc__)
    parser.add_argument("data", metavar="DATA_DIR", type=Path, nargs="?", default=Path())
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--modes", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--model", help="a model's name or folder; by default Ariel's own is downloaded")
    given = parser.parse_args()
    public = [name for name in given.sets if name not in EVERYDAY]
    needed = [f"{name}.json" if name == "locomo" else f"{name}-catalog.json" for name in public]
    if missing := [name for name in needed if not (given.data / name).is_file()]:
        parser.error(f"{given.data} lacks {', '.join(missing)}")
    for name in [name for name in os.environ if name.startswith("ARIEL_")]:
        del os.environ[name]
    missed = False
    for mode in given.modes:
        with tempfile.TemporaryDirectory() as folder:
            env = {"ARIEL_DATA_DIR": folder, "XDG_CONFIG_HOME": folder, "ARIEL_SEMANTIC": int(mode == "semantic")}
            env |= {"ARIEL_MODEL": given.model} if given.model else {}
            if mode == "semantic":
                ariel("model", "pull", env=env)
            for name in given.sets:
                shares = (
                    memory_recall(given.data, mode, env) if name == "locomo" else tool_hits(given.data, name, mode, env)
                )
                figures = "  ".join(f"{measure} {100 * share:.1f}" for measure, share in shares.items())
                target = TARGETS.get((name, mode))
                short = target is not None and 100 * next(iter(shares.values())) < target
                verdict = "" if target is None else f"target {target}: {'MISSED' if short else 'met'}"
                print(f"{name:17} {mode:9} {figures:24} {verdict}", flush=True)
                missed |= short
    sys.exit(missed)


if __name__ == "__main__":
    main()
