"""A stdio MCP server on the revision that its argument names, with tools that wait, ask, and change its list."""

import json
import sys
import threading
import time
from pathlib import Path

REVISION = sys.argv[1]
CAPABILITIES = {"tools": {"listChanged": True}}
SCHEMA = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
tools = ["wait", "ask", "grow"]
writing = threading.Lock()


def send(message):
    with writing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(params):
    if params["name"] == "ask" and "requestState" not in params:
        question = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
        asked = {"sure": {"method": "elicitation/create", "params": question}}
        return {"resultType": "input_required", "inputRequests": asked, "requestState": "half way"}
    if params["name"] == "grow":
        tools.append(f"grown_{len(tools)}")
        send({"method": "notifications/tools/list_changed"})
    if params["name"] == "wait":
        gate = Path(params["arguments"]["gate"])
        gate.touch()
        while gate.exists():
            time.sleep(0.02)
    return {"content": [{"type": "text", "text": json.dumps(params.get("requestState", "done"))}]}


def answer(request):
    match request["method"], REVISION == "2026-07-28":
        case "server/discover", True:
            result = {"supportedVersions": [REVISION], "capabilities": CAPABILITIES}
        case "initialize", False:
            about = {"name": "fixture", "version": "1"}
            result = {"protocolVersion": REVISION, "capabilities": CAPABILITIES, "serverInfo": about}
        case "tools/list", _:
            result = {"tools": [{"name": name, "inputSchema": SCHEMA} for name in tools]}
        case "tools/call", _:
            result = call(request["params"])
        case _:
            return send({"id": request["id"], "error": {"code": -32601, "message": "Method not found"}})
    return send({"id": request["id"], "result": {"resultType": "complete"} | result})


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        threading.Thread(target=answer, args=[request], daemon=True).start()
