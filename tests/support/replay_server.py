"""A stdio MCP server that replays one server of a `{server: [tool]}` file: `replay_server.py CATALOG SERVER`.

A call answers with the tool's name and the arguments that it got. Only the standard library is used, so that
seventy of these start in a moment. The variable GREETING adds fields to its `initialize` result, and
STRUCTURED repeats each answer as structured content.
"""

import json
import os
import sys


def replay_config(catalog_path):
    """A client's config, as a dict, that replays every server of the catalog."""
    with open(catalog_path, encoding="utf-8") as file:  # noqa: PTH123
        names = json.load(file)
    arguments = ["-I", "-S", os.path.abspath(__file__), os.path.abspath(catalog_path)]  # noqa: PTH100
    return {"mcpServers": {name: {"command": sys.executable, "args": [*arguments, name]} for name in names}}


def answer(method, params, name, tools, greeting):
    if method == "initialize":
        identity = {"name": name, "version": "1"}
        hello = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": identity}
        return hello | greeting
    if method == "tools/list":
        return {"tools": tools}
    if method == "tools/call":
        echo = {"server": name, "tool": params["name"], "arguments": params.get("arguments", {})}
        structured = {"structuredContent": echo} if "STRUCTURED" in os.environ else {}
        return {"content": [{"type": "text", "text": json.dumps(echo)}], **structured}
    return {} if method == "ping" else None


def main(catalog_path, name):
    with open(catalog_path, encoding="utf-8") as file:  # noqa: PTH123
        tools = [{"inputSchema": {"type": "object"}, **tool} for tool in json.load(file)[name]]
    greeting = json.loads(os.environ.get("GREETING", "{}"))
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request and "method" in request:
            result = answer(request["method"], request.get("params", {}), name, tools, greeting)
            reply = {"error": {"code": -32601, "message": "Method not found"}} if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
