"""How often a model's first call is the right one, given only a listing.

    first-call write FOLDER [--shared DATA]   prompts for each set of tasks and each listing
    first-call score FOLDER [--shared DATA]   each NAME.calls.jsonl that a model wrote for NAME.prompt.md

A task is `{"task", "tool", "args"}`, with `server` for an upstream's tool and `also` for other right calls, and
`setup` for calls that come first. In `args`, text that starts with `~` must be contained in the argument, and any other
value must equal it. BFCL's tasks each have a server of their own, and each argument lists its right values.
"""

import argparse
import asyncio
import json
import re
import sys
import tempfile
from collections import Counter
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import product
from pathlib import Path

from mcp_server.assembly import build_gateway
from mcp_server.config import load_config
from mcp_server.errors import RpcError
from mcp_server.gateway.call import Call
from mcp_server.gateway.listing.tokens import listing_tokens, priced_part
from mcp_server.gateway.schema.reader import shapes_of
from mcp_server.gateway.schema.repair import Repair
from mcp_server.messages import compact
from tests.support.harness import text_of
from tests.support.replay_server import replay_config

DATA = Path(__file__).with_name("data")
LISTINGS = {"flat": {}, "signatures": {"meta": "1"}, "names": {"meta": "1", "detail": "names"}}
RIGHT, REFUSED, WRONG = "right", "refused", "ran but wrong"
LONGEST_PROMPT = 90_000
PROMPT = """You are an assistant with tools. Each request below is from another conversation, and has only the tools
that are listed last before it. For each, give the one tool call that you would make to carry it out. You get no second
turn, so do not list or describe tools first.

Answer with one JSON object on each line: {"id": 1, "name": "TOOL", "arguments": {...}}
"""


@dataclass
class TaskSet:
    tasks: list
    catalog: Path | None
    """Without one, the tasks are for the memory tools."""
    is_bfcl: bool = False

    def rounds(self):
        """The tasks that share a listing, by their numbers, and the one server that it has if not all."""
        numbered = dict(enumerate(self.tasks, 1))
        if self.is_bfcl:
            return [({number: task}, task["server"]) for number, task in numbered.items()]
        return [(numbered, None)]


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def task_sets(shared):
    invented = ("tuning-1", "tuning-2", "held-out")
    sets = {name: TaskSet(lines_of(DATA / f"{name}-tasks.jsonl"), DATA / f"{name}-catalog.json") for name in invented}
    sets["memory"] = TaskSet(lines_of(DATA / "memory-tasks.jsonl"), None)
    if shared:
        sets["inhouse"] = TaskSet(lines_of(shared / "inhouse-tasks.jsonl"), shared / "inhouse-catalog.json")
        sets["bfcl"] = TaskSet(lines_of(shared / "bfcl-tasks.jsonl"), shared / "bfcl-catalog.json", is_bfcl=True)
    return sets


@asynccontextmanager
async def serving(tasks, listing, server):
    servers = replay_config(tasks.catalog)["mcpServers"] if tasks.catalog else {}
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "servers.json")
        config.write_text(json.dumps({"mcpServers": {server: servers[server]} if server else servers}))
        flags = {
            "config": config,
            "data_dir": Path(folder, "data"),
            "memory": not tasks.catalog,
            "expose": "agent",
            "semantic": False,
        }
        gateway = build_gateway(load_config(flags | LISTINGS[listing]))
        async with gateway.running():
            await gateway.wait_for_catalogs()
            assert not gateway.inventory.pending, "A server was late. Run this again."
            yield gateway


async def write(folder, sets, listings):
    """A prompt has no instructions of the server's, since many clients send a model none."""
    folder.mkdir(parents=True, exist_ok=True)
    for (name, tasks), listing in product(sets.items(), listings):
        prompts, tokens = [PROMPT], 0
        for numbered, server in tasks.rounds():
            async with serving(tasks, listing, server) as gateway:
                tools = await gateway.list_tools(gateway.local_caller)
            tokens += listing_tokens(tools)
            shown = "".join(f"{compact(priced_part(tool))}\n" for tool in tools)
            requests = "".join(f"{number}. {task['task']}\n" for number, task in numbered.items())
            part = f"\n# Tools\n\n{shown}\n# Requests\n\n{requests}"
            if len(prompts[-1]) + len(part) > LONGEST_PROMPT:
                prompts.append(PROMPT)
            prompts[-1] += part
        for number, prompt in enumerate(prompts, 1):
            (folder / f"{name}-{listing}-{number}.prompt.md").write_text(prompt, encoding="utf-8")
        print(f"{name}-{listing}: {len(tasks.tasks)} tasks in {len(prompts)} files, {tokens:,} tokens of listing")


async def score(folder, sets, listings):
    print(f"{'':22}{'tokens':>7}{'tasks':>7}{RIGHT:>7}{REFUSED:>9}{WRONG:>16}")
    notes = []
    for (name, tasks), listing in product(sets.items(), listings):
        row = f"{name}-{listing}"
        calls = {call["id"]: call for path in folder.glob(f"{row}-*.calls.jsonl") for call in lines_of(path)}
        if not calls:
            continue
        missing = set(range(1, len(tasks.tasks) + 1)) - calls.keys()
        if missing:
            sys.exit(f"{row} has no call for the requests {sorted(missing)}.")
        counts, tokens = Counter(), 0
        for numbered, server in tasks.rounds():
            async with serving(tasks, listing, server) as gateway:
                tokens += listing_tokens(await gateway.list_tools(gateway.local_caller))
                for number, task in numbered.items():
                    verdict, why = await judge(gateway, task, calls[number], f"task{number}", tasks.is_bfcl)
                    counts[verdict] += 1
                    if verdict == WRONG or (verdict == REFUSED and listing != "names"):
                        notes.append(f"{row} {number}, {verdict}: {why[:400]}")
        print(f"{row:22}{tokens:7,}{len(tasks.tasks):7}{counts[RIGHT]:7}{counts[REFUSED]:9}{counts[WRONG]:16}")
    print("", *notes, sep="\n")


async def judge(gateway, task, made, owner, is_bfcl):
    """Refused covers every answer that tells the model of its mistake. Each task has its own owner."""
    caller = replace(gateway.local_caller, viewer=replace(gateway.local_caller.viewer, owner=owner))
    for tool, arguments in task.get("setup", ()):
        assert not (result := await gateway.call(tool, arguments, caller))["isError"], text_of(result)
    call = Call(gateway, made["name"], made.get("arguments") or {}, caller)
    try:
        result = await gateway.enter(call)
    except RpcError as error:
        return REFUSED, error.message
    if not call.ran or result.get("isError") or call.warning:
        return REFUSED, call.warning or text_of(result)
    card, found = call.tool.card, Repair(shapes_of(call.tool.card), 64)
    found.of(call.arguments)
    reached = (card.slot, card.original_name) if "server" in task else (None, card.name)
    defaults = {
        name: field["default"] for name, field in card.schema.get("properties", {}).items() if "default" in field
    }
    for right in (task, *task.get("also", ())):
        if is_bfcl:
            fits = matches_bfcl(right["args"], call.arguments, card.schema)
        else:
            fits = matches(right["args"], defaults | call.arguments)
        if reached == (task.get("server"), right["tool"]) and fits:
            return (WRONG, f"{found.unknown[0].path} was ignored") if found.unknown else (RIGHT, "")
    return WRONG, f"{card.name} {compact(call.arguments)}, not {task['tool']} {compact(task['args'])}"


def matches(wanted, given):
    """Arguments that the label does not name may be there too."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(matches(value, given.get(name)) for name, value in wanted.items())
    if isinstance(wanted, list):
        same_length = isinstance(given, list) and len(given) == len(wanted)
        return same_length and all(any(matches(item, other) for other in given) for item in wanted)
    if isinstance(wanted, str) and wanted.startswith("~"):
        return given is not None and wanted[1:].casefold() in str(given).casefold()
    with suppress(TypeError, ValueError):
        if "T" in wanted and "T" in given:
            return datetime.fromisoformat(wanted) == datetime.fromisoformat(given)
    return wanted == given


def matches_bfcl(wanted, given, schema):
    """An argument that is left out counts as its default. One that the label does not name must be its default."""
    if isinstance(wanted, dict):
        fields = schema.get("properties", {})
        return isinstance(given, dict) and all(
            is_right_argument(wanted.get(name), given.get(name), fields.get(name, {})) for name in {*wanted, *given}
        )
    if isinstance(wanted, list):
        same_length = isinstance(given, list) and len(given) == len(wanted)
        items = schema.get("items", {})
        return same_length and all(matches_bfcl(*pair, items) for pair in zip(wanted, given, strict=True))
    if isinstance(wanted, str) and isinstance(given, str):
        return re.sub(r"[ ,./_*^-]", "", wanted).casefold() == re.sub(r"[ ,./_*^-]", "", given).casefold()
    return wanted == given


def is_right_argument(values, given, field):
    """`""` among the right values means that it may be left out."""
    if values is None:
        return given in (None, field.get("default"))
    if given is None and "" in values:
        return True
    return any(matches_bfcl(value, field.get("default") if given is None else given, field) for value in values)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["write", "score"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shared", type=Path, help="a folder with the catalogs and tasks of inhouse and bfcl")
    parser.add_argument("--listings", nargs="+", choices=LISTINGS, default=list(LISTINGS))
    arguments = parser.parse_args()
    act = write if arguments.action == "write" else score
    asyncio.run(act(arguments.folder, task_sets(arguments.shared), arguments.listings))


if __name__ == "__main__":
    main()
