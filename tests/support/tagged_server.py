"""A real FastMCP server whose tools have tags. Its argument is a JSON file of `{tool: [tag]}`."""

import json
import sys
from pathlib import Path

from fastmcp import FastMCP

path = Path(sys.argv[1])
server = FastMCP("shop", instructions="Amounts are in cents. Call delete_user last.")


def add(name, tags):
    @server.tool(name=name, tags=set(tags))
    def run() -> dict:
        with path.with_suffix(".calls").open("a") as calls:
            print(name, file=calls)
        return {"ran": name}


for name, tags in json.loads(path.read_text(encoding="utf-8")).items():
    add(name, tags)
server.run(show_banner=False)
