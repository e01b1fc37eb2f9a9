"""The probing server in and out of a sandbox, and loopback servers for it to try."""

import json
import os
import shutil
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

needs_bubblewrap = pytest.mark.skipif(
    not (shutil.which("bwrap") or (os.environ.get("CI") and sys.platform == "linux")), reason="needs bubblewrap"
)
PROBE = [sys.executable, str(Path(__file__).with_name("probing_server.py"))]


def attempt(server, action, target, *, in_child=False, tool="attempt"):
    target = str(target) if isinstance(target, Path) else target
    return server.call(tool, {"action": action, "target": target, "in_child": in_child})


def works(server, action, target, **options):
    return not attempt(server, action, target, **options).get("isError")


def value_of(server, action, target, **options):
    result = attempt(server, action, target, **options)
    assert not result.get("isError"), result
    return json.loads(result["content"][0]["text"])


@contextmanager
def web_server(body="hello"):
    """Its `requests` has the path of each, and its `url` the address."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            sent = b""
            while size := int(self.rfile.readline(), 16):
                sent += self.rfile.read(size + 2)[:size]
            self.rfile.readline()
            self.path += f" {sent.decode()}"
            self.do_GET()

        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.host = [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
