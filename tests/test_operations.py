"""Rotating keys, and OpenTelemetry."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.running import PENGUIN, Server, eventually


def test_keys_rotate_with_no_gap_and_a_bad_file_opens_nothing(tmp_path):
    (path := tmp_path / "keys").write_text("old\n")
    with Server("--api-key-file", path, "--poll-interval", 0.02) as server:

        def accepted():
            keys = "old", "new", "", "# retired"
            replies = {key: server.get("/models", headers={"x-api-key": key}) for key in keys}
            return {key for key, reply in replies.items() if reply.is_success}

        path.write_bytes(b"\xef\xbb\xbfold\r\n\r\n# retired\r\n new \r\n")
        eventually(lambda: "old" in (found := accepted()) and found == {"old", "new"})
        server.client.headers["authorization"] = "Bearer new"
        for content in (b"", b" \n# retired\n", "new".encode("utf_16"), None):
            path.write_text("old\nnew")
            eventually(lambda: server.metric("hdenet_key_file_failed") == 0)
            path.unlink() if content is None else path.write_bytes(content)
            eventually(lambda: server.metric("hdenet_key_file_failed") == 1)
            del server.client.headers["authorization"]
            assert accepted() == {"old", "new"}
            server.client.headers["authorization"] = "Bearer new"
        del server.client.headers["authorization"]
        path.write_text("new")
        eventually(lambda: accepted() == {"new"})


def test_spans_reach_a_collector_and_hold_no_cell():
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    trace = "0af7651916cd43dd8448eb211c80319c"
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.server_port}"}
        with Server(env=env | {"NO_PROXY": "127.0.0.1"}) as server:
            headers = {"traceparent": f"00-{trace}-b7ad6b7169203331-01"}
            server.predict([PENGUIN | {"id": "secret"}], "/predict?keep=id", headers=headers)
            server.post("/predict", json=PENGUIN | {"body_mass_g": "secret"})
            server.post("/predict?island=secret")
        collector.shutdown()
    assert not any(word in body for _, body in received for word in (b"secret", b"Dream"))
    batches = [ExportTraceServiceRequest.FromString(b) for p, b in received if p == "/v1/traces"]
    resources = [each for batch in batches for each in batch.resource_spans]
    spans = [span for each in resources for scope in each.scope_spans for span in scope.spans]
    assert [span.name for span in spans] == ["POST /predict"] * 2
    assert spans[0].trace_id.hex() == trace
    assert "hdenet" in str(resources[0].resource)
