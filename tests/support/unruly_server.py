"""A server that floods its output, stops reading, or sends halves of surrogate pairs.

It is on stdio. With the argument `http` it is on streamable HTTP, and prints its port. Its tools:

- `give` answers with the JSON text in `answer`, after the lines in `first`. In them `ID` stands for the call's id.
- `flood` writes `count` blocks of one `kind` before it answers. With `seconds`, it floods for that long afterwards,
  in place of any earlier flood. With `exit`, it ends after its answer. `size` makes that answer as long.
- `stall` answers, and then reads nothing until the file `until` exists. It takes `seconds` and `kind` too.
- `seen` gives each message so far: its `label` argument, or else its method, or else the whole of it.
"""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HALF = "\ud83d"
TOOLS = [
    {"name": name, "inputSchema": {"type": "object", "additionalProperties": True}}
    for name in ("give", "flood", "stall", "seen")
]
BROKEN_TOOL = {
    "name": "broken",
    "description": f"Cut {HALF}",
    "inputSchema": {"type": "object", "properties": {f"key{HALF}": {"type": "string", "description": HALF}}},
}


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


BLOCKS = {
    "junk": b"a line that is no message\n" * 1000,
    "blank": b"\n" * 30_000,
    "logs": line(method="notifications/message", params={"level": "info", "data": "again"}) * 300,
    "list_changed": line(method="notifications/tools/list_changed") * 300,
    "pings": line(id="ping", method="ping") * 300,
    "answers": line(id=10**9, result={}) * 300,
    "endless": b"x" * 65_536,
    "stderr": b"a line on stderr\n" * 1000,
}
FLOODS = [("stdio", kind) for kind in BLOCKS] + [("http", kind) for kind in BLOCKS if kind != "stderr"]


class Unruly:
    def __init__(self, write_outside):
        """`write_outside` is for what belongs to no request."""
        self.write_outside, self.seen, self.flood_number = write_outside, [], 0

    def handle(self, request, write):
        method, params = request.get("method"), request.get("params", {})
        tool, arguments = params.get("name"), params.get("arguments", {})
        self.seen.append(arguments.get("label") or method or request)
        if not method or "id" not in request:
            return
        if tool == "give":
            for text in [*arguments.get("first", ()), f'{{"jsonrpc":"2.0","id":ID,{arguments["answer"]}}}']:
                write(text.replace("ID", str(request["id"])).encode() + b"\n")
            return
        if tool == "flood" and "count" in arguments:
            for _ in range(arguments["count"]):
                write_block(write, arguments["kind"])
        start = b"\n" if "kind" in arguments else b""  # it ends a flood's line
        write(start + line(id=request["id"], result=self.result_of(method, tool, arguments)))
        if "exit" in arguments:
            os._exit(0)
        if "seconds" in arguments:
            self.flood_number += 1
            work = (self.flood_number, arguments["kind"], time.monotonic() + arguments["seconds"])
            threading.Thread(target=self.keep_flooding, args=work, daemon=True).start()
        while tool == "stall" and not Path(arguments["until"]).exists():
            time.sleep(0.01)

    def result_of(self, method, tool, arguments):
        if method == "initialize":
            info = {"name": "unruly", "version": "1", "title": f"Title {HALF}"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
            return result | {"instructions": f"Instructions {HALF}"}
        if method == "tools/list":
            return {"tools": [*TOOLS, BROKEN_TOOL]}
        text = "x" * arguments.get("size", 0) or json.dumps(self.seen if tool == "seen" else "done")
        return {"content": [{"type": "text", "text": text}]}

    def keep_flooding(self, number, kind, deadline):
        with suppress(OSError):
            while number == self.flood_number and time.monotonic() < deadline:
                write_block(self.write_outside, kind)
            self.write_outside(b"\n")


def write_block(write, kind):
    if kind == "stderr":
        os.write(2, BLOCKS[kind])
    else:
        write(BLOCKS[kind])


def serve_stdio():
    def write(data):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    server = Unruly(write)
    for text in sys.stdin:
        server.handle(json.loads(text), write)


def serve_http():
    listening, streams = threading.Event(), []

    def write_outside(data):
        listening.wait()
        streams[-1].write_events(data)

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def log_message(self, *_):
            pass

        def begin(self, status):
            self.send_response(status)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()

        def write_events(self, data):
            self.wfile.write(data.replace(b'{"jsonrpc"', b'data: {"jsonrpc"').replace(b"}\n", b"}\n\n"))

        def do_GET(self):
            self.begin(200)
            streams.append(self)
            listening.set()
            with suppress(OSError):
                self.rfile.read()

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.begin(200 if "id" in request and "method" in request else 202)
            with suppress(OSError):
                server.handle(request, self.write_events)

    server = Unruly(write_outside)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        print(http.server_port, flush=True)
        http.serve_forever()


@contextmanager
def entry(transport):
    """Its `[servers.NAME]` table. One on HTTP runs during the block."""
    arguments = ["-I", "-S", __file__]
    if transport == "stdio":
        yield {"command": sys.executable, "args": arguments, "protocol": "handshake"}
        return
    with subprocess.Popen([sys.executable, *arguments, "http"], stdout=subprocess.PIPE) as process:
        try:
            yield {"url": f"http://127.0.0.1:{int(process.stdout.readline())}/mcp", "protocol": "handshake"}
        finally:
            process.kill()


if __name__ == "__main__":
    serve_http() if sys.argv[1:] else serve_stdio()
