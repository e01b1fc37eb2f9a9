"""An MCP server on loopback, in the test's own process, whose HTTP answers a test can replace."""

import json
import queue
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STREAM = {"content-type": "text/event-stream"}


@dataclass
class Request:
    verb: str
    path: str
    headers: dict
    body: bytes
    time: float = field(default_factory=time.monotonic)

    @property
    def message(self):
        return json.loads(self.body) if self.body.startswith(b"{") else {}

    @property
    def method(self):
        return self.message.get("method")


@dataclass
class Reply:
    """`body` is text, a JSON value, or a queue of text that ends with None. Status 0 drops the connection."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def rpc_error(request_id, message, code=-32000):
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def event(message):
    return f"data: {json.dumps({'jsonrpc': '2.0', **message})}\n\n"


class LoopbackServer:
    """`fault(request)` may give a Reply in place of `answer`'s."""

    def __init__(self, tls=None, host="127.0.0.1"):
        self.requests, self.fault, self._streams = [], lambda request: None, []
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                owner.requests.append(request := Request(self.command, self.path, headers, body))
                if (reply := owner.fault(request) or owner.answer(request)).status:
                    with suppress(OSError):
                        owner._write(self, reply)

            do_POST = do_DELETE = do_GET

        self._server = ThreadingHTTPServer((host, 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.origin = f"{'https' if tls else 'http'}://{host}:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for stream in self._streams:
            stream.put(None)
        self._server.shutdown()
        self._server.server_close()

    def stream(self, *texts):
        self._streams.append(stream := queue.Queue())
        for text in texts:
            stream.put(text)
        return stream

    def _write(self, handler, reply):
        is_json = isinstance(reply.body, dict)
        handler.send_response(reply.status)
        for name, value in (({"content-type": "application/json"} if is_json else {}) | reply.headers).items():
            handler.send_header(name, value)
        handler.end_headers()
        is_stream = isinstance(reply.body, queue.Queue)
        for text in iter(reply.body.get, None) if is_stream else [json.dumps(reply.body) if is_json else reply.body]:
            handler.wfile.write(text.encode())


class RemoteServer(LoopbackServer):
    """Of the handshake era. Its tool `echo` gives its arguments, and `headers` the request's."""

    def __init__(self, **options):
        super().__init__(**options)
        self.url, self.tools, self.sessions, self.ran = f"{self.origin}/mcp", ["echo", "headers"], set(), []
        self.unknown_session = lambda request: Reply(404)

    def received(self, method):
        return [request for request in self.requests if method in (request.method, request.verb)]

    def answer(self, request):
        if request.verb != "POST":
            return Reply(405)
        if request.method == "initialize":
            self.sessions.add(session := secrets.token_hex(8))
            return Reply(200, self.result(request), {"mcp-session-id": session})
        if "mcp-session-id" not in request.headers:
            return Reply(400, rpc_error(None, "No session"))
        if request.headers["mcp-session-id"] not in self.sessions:
            return self.unknown_session(request)
        return Reply(200, self.result(request)) if "id" in request.message else Reply(202)

    def result(self, request):
        result = {}
        if request.method == "initialize":
            result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {"listChanged": True}}}
            result["serverInfo"] = {"name": "remote", "version": "1"}
        elif request.method == "tools/list":
            schema = {"type": "object", "additionalProperties": True}
            about = f"Listed for {request.headers.get('authorization')}"
            result = {"tools": [{"name": name, "description": about, "inputSchema": schema} for name in self.tools]}
        elif request.method == "tools/call":
            params = request.message["params"]
            self.ran.append(params["arguments"])
            value = request.headers if params["name"] == "headers" else params["arguments"]
            result = {"content": [{"type": "text", "text": json.dumps(value)}]}
        return {"jsonrpc": "2.0", "id": request.message["id"], "result": result}


class SseServer(RemoteServer):
    def answer(self, request):
        if request.verb == "GET":
            return Reply(200, self.stream("event: endpoint\ndata: /messages\n\n"), STREAM)
        if "id" in request.message:
            self._streams[-1].put(event(self.result(request)))
        return Reply(202)
