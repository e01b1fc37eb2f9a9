"""The background process: start, memory and a call's cost, as ratios between real processes within one run."""

import argparse
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.measuring import FLOOR, calling, compressor, in_turn, report, resident_mib, spawning, written
from benchmarks.upstreams import six_servers
from mcp_server.reports.status import status_report
from mcp_server.sharing import control
from slots.options import MIB
from tests.support.wire import ARIEL, Wire

TRIVIAL = {"text": "hello"}


class Place(ExitStack):
    """A data folder and a config. Leaving the block ends their background process."""

    def __init__(self, folder, name, servers=None):
        super().__init__()
        self.config = written(folder / f"{name}.json", servers or {"mcpServers": {}})
        self.private = [ARIEL, "serve", "--data-dir", folder / name, "--config", self.config]
        self.front = [*self.private, "--shared"]
        self.address = control.address_of({"data_dir": str(folder / name), "config": str(self.config)})
        self.callback(control.stop, self.address)


def six(folder):
    (folder / "workspace").mkdir()
    return six_servers(folder / "workspace")


def start(folder, options):
    agent = ["--expose", "agent"]
    with Place(folder, "running") as running, Place(folder, "stopped") as stopped:
        rivals = {
            "running": spawning([*running.front, *agent]),
            "stopped": spawning([*stopped.front, *agent], env={"ARIEL_SHARED_LINGER": 0}),
            "floor": spawning(FLOOR),
        }
        times = in_turn(rivals, options.spawns)
    report("Spawn to first list, process running / floor", times["running"], times["floor"], 0.1)
    report("The same when it must be started / floor", times["stopped"], times["floor"], 1.25)


def start_with_servers(folder, options):
    with Place(folder, "six", six(folder)) as place:
        rivals = {
            "front": spawning(place.front),
            "floor": spawning(FLOOR),
            "peer": spawning([compressor(), "--config", place.config]),
        }
        times = in_turn(rivals, options.spawns)
    report("Spawn to first list, six upstreams, running / floor", times["front"], times["floor"], 0.1)
    report("The same / mcp-compressor", times["front"], times["peer"])


def calls(folder, options):
    with Place(folder, "one", {"mcpServers": {"up": {"command": FLOOR[0], "args": FLOOR[1:]}}}) as place:
        flags = ["--expose", "agent,upstreams"]
        wires = {kind: place.enter_context(Wire([*getattr(place, kind), *flags])) for kind in ("front", "private")}
        tools = {"A trivial built-in call": "memory_compress", "An upstream call": "up_echo"}
        rivals = {(kind, tool): calling(wire, tool, TRIVIAL) for tool in tools.values() for kind, wire in wires.items()}
        times = in_turn(rivals, options.rounds, 25)
        for title, tool in tools.items():
            report(f"{title}, front / private", times["front", tool], times["private", tool], 1.25)
        report("A front's resident memory after them / 20 MiB", resident_mib(wires["front"]), 20, 1, "MiB")


def use_of(server, wire, workspace, *, prefixed=False):
    """Make one call to one of the six servers."""
    tool, arguments = {
        "everything": ("echo", {"message": "hello"}),
        "filesystem": ("list_directory", {"path": str(workspace)}),
        "memory": ("read_graph", {}),
        "playwright": ("browser_close", {}),
        "git": ("git_status", {"repo_path": str(workspace)}),
        "time": ("get_current_time", {"timezone": "UTC"}),
    }[server]
    if prefixed:
        tool = f"{server}_{tool.removeprefix(f'{server}_')}"
    result = wire.call(tool, arguments)
    assert server == "playwright" or not result.get("isError"), result  # there may be no browser


def clients(folder, options):
    config, workspace = six(folder), folder / "workspace"
    with ExitStack() as stack:
        pids = []
        for _ in range(options.clients):
            for name, entry in config["mcpServers"].items():
                wire = stack.enter_context(Wire([entry["command"], *entry.get("args", [])], env=entry.get("env")))
                use_of(name, wire, workspace)
                pids.append(wire.process.pid)
        direct = memory_of(pids)
    shared_by_all = {name: entry | {"share": "all"} for name, entry in config["mcpServers"].items()}
    with Place(folder, "six", {"mcpServers": shared_by_all}) as place:
        fronts = [place.enter_context(Wire(place.front)) for _ in range(options.clients)]
        for wire in fronts:
            for server in config["mcpServers"]:
                use_of(server, wire, workspace, prefixed=True)
        status = status_report(place.address)
        assert {row.server for row in status.servers if row.state == "up"} == set(config["mcpServers"]), status
        shared = memory_of([status.pid, *(wire.process.pid for wire in fronts)])
    title = f"{options.clients} clients of six shared servers"
    report(f"{title}, resident memory / direct", shared["rss"], direct["rss"], 0.2, "MiB")
    if direct["pss"]:
        report("The same, with shared pages counted once (PSS)", shared["pss"], direct["pss"], None, "MiB")
    report("The same, processes", shared["count"], direct["count"], None, "")


def memory_of(pids):
    """Of these processes and all their descendants."""
    roots = [psutil.Process(pid) for pid in pids]
    sizes = [member.memory_full_info() for root in roots for member in (root, *root.children(recursive=True))]
    totals = {kind: sum(getattr(size, kind, 0) for size in sizes) / MIB for kind in ("rss", "pss")}
    return totals | {"count": len(sizes)}


def main():
    parts = {part.__name__: part for part in (start, start_with_servers, calls, clients)}
    parser = argparse.ArgumentParser("scripts/bench sharing", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--spawns", type=int, default=7)
    parser.add_argument("--rounds", type=int, default=20, help="of 25 calls each")
    parser.add_argument("--clients", type=int, default=10, help="connected directly, each takes about 450 MiB")
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(XDG_CONFIG_HOME=folder, ARIEL_SEMANTIC="0")
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
