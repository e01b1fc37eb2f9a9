"""The scripted model: an HTTP server on loopback that hands each request to a scenario and streams back its reply."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from urllib.parse import urlsplit

from mcp_server.gateway.listing.tokens import count_tokens
from mcp_server.messages import compact


class Request:
    """One request of a client. Its connection waits for `answer`."""

    def __init__(self, api, body):
        self.body = body
        self.tools = api.tools(body)
        self.text = compact({key: body[key] for key in api.content_keys if key in body})
        self.replies = SimpleQueue()

    def tokens(self):
        return count_tokens(self.text)

    def answer(self, reply):
        self.replies.put(reply)


class Model(ThreadingHTTPServer):
    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api = api
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = SimpleQueue()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        api = self.server.api
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if not urlsplit(self.path).path.endswith(api.endpoint):
            self.send_error(404)
            return
        request = Request(api, json.loads(body))
        if request.tools:
            self.server.requests.put(request)
        else:  # a client's own errand, such as a title for the session
            request.answer("A title")
        events = api.stream(request.replies.get()).encode()
        self.send_response(200)
        self.send_header("Content-Type", api.content_type)
        self.send_header("Content-Length", str(len(events)))
        self.end_headers()
        self.wfile.write(events)

    def log_message(self, *_):
        pass
