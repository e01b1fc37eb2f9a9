"""Six real servers behind one Ariel: what they cost in tokens, and that calls through dispatchers work."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.outside import FOLDER, npm_install, pip_install
from mcp_server.gateway.listing.tokens import count_tokens, listing_tokens
from tests.support.harness import text_of
from tests.support.wire import ERAS, Wire, serve

NPM = [
    *(f"@modelcontextprotocol/server-{name}@2026.8.31" for name in ("everything", "filesystem", "memory")),
    "@playwright/mcp@0.0.86",
]
PYPI = ["mcp-server-git", "mcp-server-time"]
MOST_TOKENS = {"signatures": 1400, "names": 700}
NOTE = "read through a dispatcher"


def six_servers(workspace):
    """Install the six servers and give a client's config for them, as a dict. `workspace` becomes a git repository."""
    node, python = npm_install(FOLDER / "servers-npm", NPM), pip_install(FOLDER / "servers-python", PYPI)
    subprocess.run(["git", "init", "--quiet", workspace], check=True)
    servers = {
        "everything": {"command": node / "mcp-server-everything"},
        "filesystem": {"command": node / "mcp-server-filesystem", "args": [str(workspace)]},
        "memory": {"command": node / "mcp-server-memory", "env": {"MEMORY_FILE_PATH": f"{workspace}/memory.jsonl"}},
        "playwright": {"command": node / "playwright-mcp", "args": ["--headless"]},
        "git": {"command": python / "mcp-server-git", "args": ["--repository", str(workspace)]},
        "time": {"command": python / "mcp-server-time"},
    }
    return {"mcpServers": {name: entry | {"command": str(entry["command"])} for name, entry in servers.items()}}


def listed_directly(config):
    tools = []
    for entry in config["mcpServers"].values():
        with Wire([entry["command"], *entry.get("args", [])], env=entry.get("env")) as server:
            tools += server.tools()
    return tools


def children_of(process):
    return subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True).stdout.split()


def main():
    with tempfile.TemporaryDirectory() as folder:
        workspace, path = Path(folder, "workspace"), Path(folder, "servers.json")
        path.write_text(json.dumps(config := six_servers(workspace)))
        (workspace / "note.txt").write_text(NOTE)
        direct = listed_directly(config)
        print(f"Directly: {len(direct)} tools, {listing_tokens(direct):,} tokens")
        flags, env = ("--config", path, "--data-dir", Path(folder, "data")), {"ARIEL_META": 1, "ARIEL_MEMORY": 0}
        checks = {}
        for cache, era in zip(("cold", "warm"), ERAS, strict=True):
            started = time.perf_counter()
            with serve(*flags, env=env, era=era) as ariel:
                ariel.tools()
                print(f"Spawn to first list, {cache} cache: {time.perf_counter() - started:.2f} s")
                if cache == "warm":
                    checks["a warm listing starts no child"] = not children_of(ariel.process)
                members = {name: ariel(name, action="list")["tools"] for name in config["mcpServers"]}
                read = {"action": "read_text_file", "args": {"path": str(workspace / "note.txt")}}
                status = {"action": "status", "args": {"repo_path": str(workspace)}}
                checks[f"a file is read ({era})"] = text_of(ariel.call("filesystem", read)) == NOTE
                checks[f"git gives its status ({era})"] = "note.txt" in text_of(ariel.call("git", status))
        count = sum(map(len, members.values()))
        checks["no tool is lost"] = count >= len(direct)
        with serve(*flags, env=env | {"ARIEL_META": 0}) as ariel:
            print(f"Through Ariel, flat: {count} tools, {listing_tokens(ariel.tools()):,} tokens")
        for detail, most in MOST_TOKENS.items():
            with serve(*flags, "--detail", detail, env=env) as ariel:
                listing, instructions = ariel.tools(), count_tokens(ariel.initialized.get("instructions", ""))
            tokens = listing_tokens(listing)
            print(f"{len(listing)} dispatchers with {detail}: {tokens:,} tokens, and {instructions} of instructions")
            named = {
                f"{tool['name']}_{word}" for tool in listing for word in re.findall(r"[\w-]+", tool["description"])
            }
            checks[f"{detail}: every member is named"] = all(
                name in named for tools in members.values() for name in tools
            )
            checks[f"{detail}: at most {most:,} tokens"] = tokens <= most
    for claim, holds in checks.items():
        print(f"{'ok    ' if holds else 'MISSED'} {claim}")
    sys.exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
