"""Speed and memory, as ratios between real processes over stdio within one run."""

import argparse
import itertools
import os
import random
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from benchmarks.measuring import FLOOR, RIVALS, calling, compressor, in_turn, report, resident_mib, spawning, written
from benchmarks.upstreams import six_servers
from slots.options import Options
from slots.store.database import Store
from slots.store.model import Project, Type
from tests.support.replay_server import replay_config
from tests.support.wire import ARIEL, Wire

ROUNDS, REPEATS, SPAWNS = 20, 25, 7
UPSTREAM_CALLS = 1000
TRIVIAL = {"text": "hello"}
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
VOCABULARY = ["".join(parts) for parts in itertools.islice(itertools.product(_SYLLABLES, repeat=3), 0, 140_000, 7)]
# Word frequencies follow Zipf's law, as in real text, so that a query meets both rare and common words.
_FREQUENCIES = list(itertools.accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


def ariel(folder, *flags):
    return [ARIEL, "serve", "--data-dir", folder, "--project", "acme", *flags]


def sentence(chance, length):
    return " ".join(chance.choices(VOCABULARY, cum_weights=_FREQUENCIES, k=length))


def memory_calls(server, owner="default"):
    chance, numbers = random.Random(1), itertools.count()

    def fact():
        return {"key": f"new-{next(numbers)}", "value": sentence(chance, 12), "user_id": owner}

    return {
        "remember": calling(server, "memory_remember", fact),
        "recall": calling(server, "memory_recall", lambda: {"query": sentence(chance, 3), "user_id": owner}),
        "wake_up": calling(server, "wake_up", {"user_id": owner}),
    }


def fill(folder, owner, count, project="acme"):
    """Half facts and half episodes, written through the store itself in large transactions."""
    chance = random.Random(count)
    with closing(Store(Options(folder))) as store:
        for start in range(0, count, 5000):
            with store.transaction(owner, "benchmark", True, time.time, project=Project.named(project)) as transaction:
                for number in range(start, min(start + 5000, count)):
                    kind = (
                        {"type": Type.FACT, "key": f"k{number}", "kind": "fact"}
                        if number % 2
                        else {"type": Type.EPISODE}
                    )
                    transaction.space("user").add(**kind, body=sentence(chance, 12), importance=chance.random())


def start(folder):
    times = in_turn({"ariel": spawning(ariel(folder, "--expose", "agent")), "floor": spawning(FLOOR)}, SPAWNS)
    report("Spawn to first list, agent / floor", times["ariel"], times["floor"], 1.15)
    (folder / "workspace").mkdir()
    config = written(folder / "six.json", six_servers(folder / "workspace"))
    rivals = {
        "ariel": spawning(ariel(folder, "--config", config, "--expose", "agent")),
        "peer": spawning([compressor(), "--config", config]),
    }
    with Wire(ariel(folder, "--config", config)) as warming:
        warming.tools()
    times = in_turn(rivals, SPAWNS)
    report("The same, six upstreams, warm cache / mcp-compressor", times["ariel"], times["peer"], 0.6)


def calls(folder):
    fill(folder, "default", 200)
    flat = ariel(folder, "--expose", "agent")
    with Wire(FLOOR) as floor, Wire(flat) as server, Wire([*flat, "--meta"]) as meta:
        rivals = {
            "floor": calling(floor, "echo", TRIVIAL),
            "trivial": calling(server, "memory_compress", TRIVIAL),
            "dispatched": calling(meta, "context", {"action": "compress", "args": TRIVIAL}),
            "remember": memory_calls(server, "writer")["remember"],
            "recall": memory_calls(server)["recall"],
        }
        times = in_turn(rivals, ROUNDS, REPEATS)
    report("A trivial built-in call, audit on / floor", times["trivial"], times["floor"], 1.2)
    report("The same through a dispatcher / flat", times["dispatched"], times["trivial"], 1.1)
    report("memory_remember / floor", times["remember"], times["floor"], 2)
    report("memory_recall, 200 records / floor", times["recall"], times["floor"], 2.5)


def cpu_ms(process):
    times = process.cpu_times()
    return 1000 * (times.user + times.system)


def upstream(folder):
    config = written(folder / "one.json", {"mcpServers": {"up": {"command": FLOOR[0], "args": FLOOR[1:]}}})
    with ExitStack() as stack:
        commands = (ariel(folder, "--config", config), [*RIVALS, "proxy", *FLOOR], [compressor(), "--", *FLOOR], FLOOR)
        ours, proxy, peer, direct = (stack.enter_context(Wire(command)) for command in commands)
        invoke = next(name for name in peer.names() if name.endswith("invoke_tool"))
        rivals = {
            "ariel": calling(ours, "up_echo", TRIVIAL),
            "proxy": calling(proxy, "echo", TRIVIAL),
            "peer": calling(peer, invoke, {"tool_name": "echo", "tool_input": TRIVIAL}),
            "direct": calling(direct, "echo", TRIVIAL),
        }
        in_turn(rivals, REPEATS)
        processes = {"ariel": psutil.Process(ours.process.pid), "peer": psutil.Process(peer.process.pid)}
        before = {name: cpu_ms(process) for name, process in processes.items()}
        times = in_turn(rivals, UPSTREAM_CALLS)  # call by call, so that a burst of other work falls on all of them
        used = {name: (cpu_ms(process) - before[name]) / UPSTREAM_CALLS for name, process in processes.items()}
    report("An upstream call / stock proxy", times["ariel"], times["proxy"], 0.45)
    report("An upstream call / mcp-compressor", times["ariel"], times["peer"], 1.3)
    report("The gateway's own CPU time for it / mcp-compressor's", used["ariel"], used["peer"])
    report("An upstream call / no gateway", times["ariel"], times["direct"])


def records(folder):
    fill(folder / "small", "default", 10_000)
    fill(folder / "large", "default", 100_000)
    fill(folder / "large", "neighbour", 10_000)
    with (
        Wire(ariel(folder / "small", "--expose", "agent")) as small,
        Wire(ariel(folder / "large", "--expose", "agent")) as large,
    ):
        stores = {
            "small": memory_calls(small),
            "large": memory_calls(large),
            "shared": memory_calls(large, "neighbour"),
        }
        times = in_turn({(name, call): run for name, runs in stores.items() for call, run in runs.items()}, ROUNDS, 10)
    for call, target in (("remember", 1.5), ("wake_up", 1.5), ("recall", 3)):
        report(f"{call}, 100,000 records / 10,000", times["large", call], times["small", call], target)
    for call in stores["small"]:
        report(f"{call}, beside another's 100,000 / alone", times["shared", call], times["small", call])


def projects(folder):
    fill(folder / "alone", "default", 2000)
    for number in range(50):
        fill(folder / "many", "default", 2000, "acme" if number == 25 else f"client-{number}")
    with (
        Wire(ariel(folder / "alone", "--expose", "agent")) as alone,
        Wire(ariel(folder / "many", "--expose", "agent")) as many,
    ):
        stores = {"alone": memory_calls(alone), "many": memory_calls(many)}
        for name, server in (("alone", alone), ("many", many)):
            chance = random.Random(2)
            stores[name]["dream"] = calling(server, "dream", lambda chance=chance: {"query": sentence(chance, 3)})
        rivals = {(name, call): run for name, runs in stores.items() for call, run in runs.items()}
        for common in (0, 200):
            for name in stores:
                fill(folder / name, "default", common, "none")
            times = in_turn(rivals, ROUNDS, 10)
            print(f"With {common} records that hold everywhere:")
            for call in stores["alone"]:
                title = f"{call}, 100,000 records in 50 projects / one alone"
                report(title, times["many", call], times["alone", call], 1.2 if call in ("recall", "dream") else None)


def tools(folder):
    chance, commands = random.Random(2), {}
    schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
    for count in (1000, 10_000):
        listed = [{"name": f"t{n}", "description": sentence(chance, 20), "inputSchema": schema} for n in range(count)]
        catalog = written(folder / f"catalog{count}.json", {f"s{n}": listed[n::10] for n in range(10)})
        commands[count] = ariel(folder, "--config", written(folder / f"{count}.json", replay_config(catalog)))
    with Wire(commands[1000]) as few, Wire(commands[10_000]) as many:
        assert [len(few.tools()), len(many.tools())] == [1007, 10_007]
        call = in_turn(
            {"few": calling(few, "s0_t0", TRIVIAL), "many": calling(many, "s0_t0", TRIVIAL)}, ROUNDS, REPEATS
        )
        listing = in_turn({"few": few.tools, "many": many.tools}, ROUNDS)
    spawn = in_turn({count: spawning(command) for count, command in commands.items()}, 3)
    report("A call, 10,000 tools / 1,000", call["many"], call["few"], 1.1)
    report("A listing, 10,000 tools / 1,000", listing["many"], listing["few"], 10)
    report("Spawn to first list, 10,000 tools / 1,000", spawn[10_000], spawn[1000], 10)
    with Wire([*commands[10_000], "--profile", "core"]) as profiled, Wire(FLOOR) as floor:
        search = calling(profiled, "memory_smart_load", lambda: {"intent": sentence(chance, 6)})
        times = in_turn({"search": search, "floor": calling(floor, "echo", TRIVIAL)}, 10, 10)
    report("smart_load over 10,000 tools / floor", times["search"], times["floor"], 10)


def memory(folder):
    fill(folder, "default", 200)
    with Wire(FLOOR) as floor, Wire(ariel(folder, "--expose", "agent")) as server:
        in_turn({"floor": calling(floor, "echo", TRIVIAL)}, 1000)
        reads = memory_calls(server)
        mix = [
            memory_calls(server, "writer")["remember"],
            reads["recall"],
            *[calling(server, "memory_compress", TRIVIAL)] * 8,
        ]
        sizes = []
        for count in (5000, 50_000):
            for run in itertools.islice(itertools.cycle(mix), count):
                run()
            sizes.append(resident_mib(server))
        report("Resident memory, agent, store in use / floor", sizes[0], resident_mib(floor), 1.35, "MiB")
        report("The same after 50,000 more calls / before", sizes[1], sizes[0], None, "MiB")


def main():
    parts = {part.__name__: part for part in (start, calls, upstream, records, projects, tools, memory)}
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(XDG_CONFIG_HOME=folder, ARIEL_SEMANTIC="0")
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
