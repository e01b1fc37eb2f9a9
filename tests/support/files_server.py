"""Stands in for `mcp-server-filesystem`, with two of its tools. It is one file, so that it also runs in a sandbox."""

import json
import sys
from pathlib import Path

TOOLS = [
    {"name": "read_text_file", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "write_file", "inputSchema": {"type": "object"}},
]


def read_text_file(path):
    return Path(path).read_text(encoding="utf-8")


def write_file(path, content):
    Path(path).write_text(content, encoding="utf-8")
    return f"Successfully wrote to {path}"


def call(name, arguments):
    tool = {"read_text_file": read_text_file, "write_file": write_file}[name]
    try:
        return {"content": [{"type": "text", "text": tool(**arguments)}]}
    except OSError as error:
        text = f"{error.strerror}, open '{Path(arguments['path']).absolute()}'"
        return {"content": [{"type": "text", "text": text}], "isError": True}


def answer(method, params):
    if method == "initialize":
        hello = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
        return {"result": hello | {"serverInfo": {"name": "files", "version": "1"}}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method == "tools/call":
        return {"result": call(params["name"], params["arguments"])}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            reply = answer(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
