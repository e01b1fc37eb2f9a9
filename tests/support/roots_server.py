"""A server that, like those on the TypeScript SDK, asks for roots only if `initialized` comes after its greeting."""

import json
import os
import select
import sys
import time


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def serve():
    roots, is_hurried = None, False
    for line in os.fdopen(0, "rb", buffering=0):
        message = json.loads(line)
        method = message.get("method")
        if method == "initialize":
            time.sleep(0.1)
            is_hurried = bool(select.select([sys.stdin], [], [], 0)[0])
            greeting = {"capabilities": {"tools": {}}, "serverInfo": {"name": "roots", "version": "1"}}
            say(id=message["id"], result=greeting | {"protocolVersion": message["params"]["protocolVersion"]})
        elif method == "notifications/initialized" and not is_hurried:
            say(id="roots", method="roots/list")
        elif method == "tools/list":
            say(id=message["id"], result={"tools": [{"name": "roots", "inputSchema": {"type": "object"}}]})
        elif method == "tools/call":
            say(id=message["id"], result={"content": [{"type": "text", "text": json.dumps(roots)}]})
        elif method is None:
            roots = message["result"]["roots"]


if __name__ == "__main__":
    serve()
