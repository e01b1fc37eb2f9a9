"""A real OTLP receiver on loopback, over HTTP or gRPC, which decodes the spans that it gets."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from tests.support.web import eventually

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
CONTEXT = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "shop=7", "baggage": "plan=gold"}


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    kind: str
    failed: bool
    attributes: dict
    service: str

    @property
    def context(self):
        """What a server that it calls should get, if the client sent `CONTEXT`."""
        return CONTEXT | {"traceparent": f"00-{self.trace}-{self.id}-01"}


class Collector(ExitStack):
    """`variables` send spans to it. `status` is its HTTP answer, and with None it never answers."""

    def __init__(self, protocol="http/protobuf", status=200):
        super().__init__()
        self.status, self.spans, self.raw, self.headers = status, [], b"", []
        self.port = self._serve_grpc() if protocol == "grpc" else self._serve_http()
        self.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_BSP_SCHEDULE_DELAY": "20",
            "no_proxy": "127.0.0.1",
        }

    def wait_for(self, count):
        eventually(lambda: len(self.spans) >= count)
        return self.spans

    def _take(self, request, headers):
        self.raw += request.SerializeToString()
        self.headers.append({name.lower(): value for name, value in headers})
        for group in request.resource_spans:
            service = _attributes(group.resource)["service.name"]
            for span in (span for scope in group.scope_spans for span in scope.spans):
                ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                kind = span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_")
                failed = span.status.code == span.status.STATUS_CODE_ERROR
                self.spans.append(Span(span.name, *ids, kind, failed, _attributes(span), service))

    def _serve_http(self):
        collector, ended = self, threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                status = collector.status if self.path == "/v1/traces" else 404
                if status is None:
                    ended.wait()
                    return
                if status == 200:
                    collector._take(ExportTraceServiceRequest.FromString(body), self.headers.items())
                else:
                    collector.headers.append({})
                self.send_response(status)
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.callback(server.shutdown)
        self.callback(ended.set)
        return server.server_port

    def _serve_grpc(self):
        import grpc
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service

        collector = self

        class Servicer(service.TraceServiceServicer):
            def Export(self, request, context):
                collector._take(request, context.invocation_metadata())
                return ExportTraceServiceResponse()

        server = grpc.server(ThreadPoolExecutor(1))
        service.add_TraceServiceServicer_to_server(Servicer(), server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self.callback(lambda: server.stop(None).wait())
        return port


def _attributes(holder):
    return {pair.key: pair.value.string_value for pair in holder.attributes}
