import contextlib
import gzip
import json
import signal
import socket

import psutil
import pyarrow as pa
import pytest

from tests.costly import PARQUET, as_parquet
from tests.interfaces import ARROW, as_arrow, as_csv, as_tensors
from tests.running import PENGUIN, Server, eventually

LIMITS = {
    "CELLS": 1500,
    "BODY_BYTES": 300_000,
    "ROWS": 50,
    "COLUMNS": 10,
    "DEPTH": 6,
    "EXPLAIN_ROWS": 2,
}
MANY, WIDE = [PENGUIN] * 51, [PENGUIN | dict.fromkeys("abcde")]
PADDED = [PENGUIN | {"pad": "x" * 400_000}]
CSV, ARROW_TYPE = {"content-type": "text/csv"}, {"content-type": ARROW}
PARQUET_TYPE = {"content-type": PARQUET}


@pytest.fixture(scope="module")
def limited():
    settings = {f"HDENET_MAX_{name}": str(value) for name, value in LIMITS.items()}
    with Server("--read-timeout", 0.5, env=settings) as running:
        yield running


def upload(server, length, n_sent=1):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(
        f"POST /predict HTTP/1.1\r\nhost: x\r\ncontent-length: {length}\r\n\r\n".encode()
        + b" " * n_sent
    )
    return connection


CASES = {
    "rows": ("/predict", json.dumps(MANY), {}, "--max-rows"),
    "empty rows": ("/predict", json.dumps({"rows": [{}] * 5000}), {}, "--max-rows"),
    "csv rows": ("/predict", as_csv(MANY), CSV, "--max-rows"),
    "arrow rows": ("/predict", as_arrow(pa.Table.from_pylist(MANY)), ARROW_TYPE, "--max-rows"),
    "tensors": ("/v2/models/penguins/infer", json.dumps({"inputs": as_tensors(MANY)}), {}, "rows"),
    "mlflow": ("/invocations", json.dumps({"instances": MANY}), {}, "--max-rows"),
    "parquet": ("/invocations", as_parquet(pa.Table.from_pylist(MANY)), PARQUET_TYPE, "--max-rows"),
    "kserve": ("/v1/models/penguins:predict", json.dumps({"instances": MANY}), {}, "--max-rows"),
    "unused cells": (
        "/invocations",
        json.dumps({"inputs": [PENGUIN], "x": [0] * 2000}),
        {},
        "cells",
    ),
    "explained": ("/predict?explain=true", json.dumps(MANY[:3]), {}, "--max-explain-rows"),
    "columns": ("/predict", as_csv(WIDE), CSV, "--max-columns"),
    "json columns": ("/predict", json.dumps(WIDE), {}, "--max-columns"),
    "depth": ("/predict", json.dumps([PENGUIN | {"x": [[[[[1]]]]]}]), {}, "--max-depth"),
    "abyss": ("/predict", "[" * 100_000, {}, "--max-depth"),
    "bytes": ("/predict", json.dumps(PADDED), {}, "--max-body-bytes"),
    "chunked": ("/predict", [b" " * 100_000] * 4, {}, "--max-body-bytes"),
    "gzip": ("/predict", gzip.compress(bytes(10**7)), {"content-encoding": "gzip"}, "bytes"),
    "zstd": (
        "/predict",
        as_arrow(pa.Table.from_pylist(PADDED), compression="zstd"),
        ARROW_TYPE,
        "bytes",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_past_a_limit_the_refusal_names_it(limited, case):
    path, body, headers, option = CASES[case]
    response = limited.post(path, content=body, headers=headers)
    assert response.status_code == 413
    assert option in response.text


def test_at_the_limits_requests_are_served(limited):
    brackets_in_text = PENGUIN | {"note": '[{\\"' * 50, "x": [[[1]]]}
    assert len(limited.predict([brackets_in_text] * 50)) == 50
    zipped = gzip.compress(b"[") + gzip.compress(json.dumps(PENGUIN).encode() + b"]")
    assert limited.post("/predict", content=zipped, headers={"content-encoding": "gzip"}).is_success
    packed = as_arrow(pa.Table.from_pylist(MANY[:50]), compression="lz4")
    assert limited.post("/predict", content=packed, headers=ARROW_TYPE).is_success


def test_a_body_is_refused_by_its_declared_length_and_a_stalled_one_times_out(limited):
    with upload(limited, 10**9) as huge, upload(limited, 100) as stalled:
        assert huge.recv(4096).startswith(b"HTTP/1.1 413")
        assert stalled.recv(4096).startswith(b"HTTP/1.1 408")


def test_a_small_body_full_of_errors_costs_little_memory():
    with Server() as server:
        before = server.megabytes("VmHWM")
        response = server.post("/predict", json=[{}] * 100_000)
        assert response.status_code == 422
        assert len(response.json()["details"]) == 20
        assert server.megabytes("VmHWM") - before < 50


def test_a_flood_gets_only_whole_answers_or_503():
    body = json.dumps([PENGUIN] * 20).encode()
    request = b"POST /predict HTTP/1.0\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)
    with Server("--max-queue", 4) as server, contextlib.ExitStack() as stack:
        address = ("127.0.0.1", server.port)
        callers = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(300)]
        eventually(lambda: psutil.Process(server.process.pid).num_fds() > 300)
        server.process.send_signal(signal.SIGSTOP)  # so that all of them arrive in one turn
        for caller in callers:
            caller.sendall(request)
        server.process.send_signal(signal.SIGCONT)
        assert {caller.recv(12) for caller in callers} == {b"HTTP/1.1 200", b"HTTP/1.1 503"}
        assert server.predict([PENGUIN])


def test_a_full_queue_sheds_with_retry_after_and_recovers():
    with Server("--max-queue", 3, "--max-queue-bytes", 1_000_000) as server:
        with upload(server, 950_000, 900_000):
            eventually(lambda: server.metric("hdenet_queue_bytes") == 900_000)
            assert server.post("/predict", json=PADDED).status_code == 503
            assert server.predict([PENGUIN])  # large bodies do not crowd out small ones
            with upload(server, 10), upload(server, 10):
                eventually(lambda: server.metric("hdenet_queue_requests") == 3)
                assert server.post("/predict", json=[]).headers["retry-after"] == "1"
                assert server.get("/readyz").is_success
        eventually(lambda: server.post("/predict", json=PADDED).is_success)


def test_only_bulk_text_that_needs_the_general_parser_starts_the_helper_process():
    rows = [PENGUIN | {"note": "x" * 1000}] * 6000
    with Server() as server:
        expected = server.predict(rows)
        assert len(server.pids()) == 1
        assert (
            server.post("/predict", content=as_csv(rows), headers=CSV).json()["predictions"]
            == expected
        )
        assert len(server.pids()) > 1
        refused = server.post("/predict", json=[*rows, PENGUIN | {"body_mass_g": "heavy"}])
        assert refused.json()["details"][0]["row"] == 6000


@pytest.mark.parametrize("form", ["json", "blank rows", "csv", "arrow"])
def test_rows_times_the_models_columns_count_as_cells_however_few_bytes_they_take(form):
    def send(n_rows):
        rows = [PENGUIN] * n_rows
        body, headers = {
            "json": (json.dumps(rows), {}),
            "blank rows": (json.dumps([{}] * n_rows), {}),
            "csv": (as_csv(rows), CSV),
            "arrow": (as_arrow(pa.Table.from_pylist(rows)), ARROW_TYPE),
        }[form]
        return server.post("/predict?on_error=row", content=body, headers=headers)

    with Server("--max-cells", 60) as server:
        assert send(10).status_code == 200
        assert (send(11).status_code, "--max-cells" in send(11).text) == (413, True)
