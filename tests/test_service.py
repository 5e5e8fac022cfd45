import asyncio
import hashlib
import io
import json
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hdenet import Predictor
from hdenet.cli import devices
from hdenet.cores import usable_cores
from hdenet.model.compiled import CompiledModel
from hdenet.model.examples import background
from hdenet.model.nvidia import has_card
from hdenet.model.providers import CPU
from hdenet.serving.batcher import Batcher
from tests.interfaces import ARROW
from tests.running import DEMO, PENGUIN, Server, cli, probabilities, records
from tests.tables import CUSTOMER, customers, planted

without_gpu = pytest.mark.skipif(has_card(), reason="needs a machine without a GPU")


def test_plain_serve_answers_with_the_demo_and_never_loads_torch():
    with Server() as server:
        reply = server.post("/predict", json={"rows": [PENGUIN]}).json()
        server.predict([PENGUIN], "/predict?explain=true")
        mapped = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert reply["model"] == "penguins"
    assert reply["version"] == hashlib.sha256(DEMO.read_bytes()).hexdigest()[:12]
    assert list(reply["predictions"][0]) == ["label", "probabilities"]
    assert reply["predictions"][0]["label"] == "Adelie"
    assert "onnxruntime" in mapped
    assert "torch" not in mapped
    assert "pandas" not in mapped


@pytest.mark.parametrize("n_rows", [2, 257, 1500, 30_000])
def test_a_row_scores_the_same_alone_and_in_a_batch_of_any_size(server, models, n_rows):
    frame = customers(n_rows, seed=3)
    rows = records(frame)
    together = np.array(probabilities(server.predict(rows)))
    for i in (0, n_rows // 2, n_rows - 1):
        alone = probabilities(server.predict([dict(reversed(rows[i].items()))]))
        np.testing.assert_allclose(alone[0], together[i], atol=1e-6, rtol=0)
    expected = Predictor(models / "customers.onnx").predict_proba(frame)
    np.testing.assert_allclose(together, expected, atol=1e-6, rtol=0)


def test_200_callers_each_get_their_own_answer_while_others_fail_or_leave(server, models):
    frame = customers(600, seed=4)
    rows, expected = records(frame), Predictor(models / "customers.onnx").predict_proba(frame)

    async def call(i, opened):
        mine = rows[3 * i : 3 * i + 1 + i % 3]
        body = json.dumps([*mine, CUSTOMER | {"price": f"bad{i}"}] if i % 5 == 1 else mine).encode()
        head = f"POST /predict HTTP/1.0\r\ncontent-length: {len(body)}\r\n\r\n".encode()
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        await opened.wait()
        writer.write(head + (body[:20] if i % 10 == 2 else body))
        raw = None if i % 5 == 2 else await reader.read()
        writer.close()
        if raw and i % 5 == 1:
            assert b" 422 " in raw
            assert f"bad{i}".encode() in raw
        elif raw:
            found = probabilities(json.loads(raw.partition(b"\r\n\r\n")[2])["predictions"])
            np.testing.assert_allclose(found, expected[3 * i : 3 * i + len(mine)], atol=1e-6)
        return bool(raw)

    async def everyone():
        opened = asyncio.Barrier(200)
        return await asyncio.gather(*(call(i, opened) for i in range(200)))

    assert sum(asyncio.run(everyone())) == 160


def test_requests_of_one_turn_share_a_batch_and_a_failure_stays_with_its_request():
    model, sizes = CompiledModel.open(DEMO), []
    rows = background(model.schema, 3)

    def predict(model, batch):
        sizes.append(len(batch))
        if any((values == 666).any() for values in batch):
            raise RuntimeError("boom")
        return [model.predict(values) for values in batch]

    async def scenario():
        batcher = Batcher(predict)
        await asyncio.gather(*(batcher.submit(model, rows[i : i + 1], 1) for i in range(3)))
        pair = batcher.submit(model, np.full((1, 6), 666.0), 1), batcher.submit(model, rows, 3)
        found = await asyncio.gather(*pair, return_exceptions=True)
        return *found, await batcher.submit(model, rows, 3)

    failed, neighbour, later = asyncio.run(scenario())
    assert sizes[0] == 3
    assert isinstance(failed, RuntimeError)
    np.testing.assert_array_equal(neighbour.outputs, model.predict(rows).outputs)
    assert len(later) == 3


def test_on_error_row_scores_the_good_rows_in_their_places(server):
    rows = [{}, CUSTOMER, CUSTOMER | {"price": "x"}, 7, CUSTOMER | {"country": "FR"}]
    found = server.predict(rows, "/predict?on_error=row&explain=true")
    assert [list(row) == ["error"] for row in found] == [True, False, True, True, False]
    assert found[1::3] == server.predict(rows[1::3], "/predict?explain=true")
    assert found[2]["error"] == 'row 2, column "price": expected a number, got "x"'


@pytest.mark.parametrize("accept", ["text/csv", ARROW])
def test_csv_and_arrow_replies_have_the_columns_of_predict(server, accept):
    rows = [CUSTOMER, CUSTOMER | {"price": "x"}]
    reply = server.post("/predict?on_error=row", json=rows, headers={"accept": accept}).content
    table = (
        pa.ipc.open_stream(reply).read_pandas()
        if accept == ARROW
        else pd.read_csv(io.BytesIO(reply))
    )
    assert list(table) == ["prediction", "probability_no", "probability_yes", "warnings", "error"]
    assert table.iloc[0, 1:3].tolist() == pytest.approx(probabilities(server.predict(rows[:1]))[0])
    assert table.iloc[1, :3].isna().all()
    assert "expected a number" in table["error"][1]


def test_a_regression_answers_with_values_and_no_rows_with_an_empty_list(server, models):
    frame = planted(2)
    expected = Predictor(models / "amounts.onnx").predict(frame)
    found = server.predict(records(frame), "/models/amounts/predict")
    assert found == [{"value": value} for value in expected]
    assert server.predict([]) == []


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/predict", "{", {}, 400),
        ("/predict", b"\xff", {}, 400),
        ("/predict", '[{"price": "\\ud800"}]', {}, 400),
        ("/predict?explain=maybe", "[]", {}, 400),
        ("/predict", "junk", {"content-type": ARROW}, 400),
        ("/predict", "junk", {"content-encoding": "gzip"}, 400),
        ("/models/absent/predict", "[]", {}, 404),
        ("/nowhere", "[]", {}, 404),
        ("/predict", "<a/>", {"content-type": "text/xml"}, 415),
        ("/predict", '{"records": 1}', {}, 422),
        ("/predict", '{"columns": ["a"], "data": 1}', {}, 422),
        ("/predict", json.dumps([CUSTOMER | {"price": "x" * 50_000}] * 100), {}, 422),
    ],
    ids=range(12),
)
def test_every_error_has_one_small_shape(server, path, body, headers, status):
    response = server.post(path, content=body, headers=headers)
    assert response.status_code == status
    assert list(response.json()) == ["error", "details"]
    assert len(response.content) < 5000


def test_models_are_described_with_an_example_that_works(server):
    listed = server.get("/models").json()
    assert [model["name"] for model in listed["models"]] == ["amounts", "customers", "planted"]
    model = server.get("/models/customers").json()
    assert [column["name"] for column in model["columns"]] == list(CUSTOMER)
    assert model["provider"].endswith("ExecutionProvider")
    assert "warnings" not in server.predict([model["example"]])[0]


def test_the_docs_show_the_models_schema_with_an_example_that_works(server):
    operation = server.get("/openapi.json").json()["paths"]["/predict"]["post"]
    body = operation["requestBody"]["content"]["application/json"]
    assert body["schema"]["anyOf"][1]["items"]["required"] == list(CUSTOMER)
    assert server.post("/predict", json=body["example"]).status_code == 200
    assert "//" not in server.get("/docs").text


def test_metrics_count_requests_rows_and_unknowns_and_hold_no_request_text():
    with Server() as server:
        server.predict([PENGUIN, PENGUIN | {"island": "SECRET"}, PENGUIN])
        server.post(
            "/predict", json=[PENGUIN | {"body_mass_g": "SECRET"}], headers={"x-request-id": "r-1"}
        )
        server.post("/models/SECRET/predict", json=[])
        for status in ("200", "422"):
            assert server.metric("hdenet_requests_total", model="penguins", status=status) == 1
        assert server.metric("hdenet_rows_total", model="penguins") == 3
        assert server.metric("hdenet_batch_rows_sum") == 3
        assert server.metric("hdenet_unusual_cells_total", column="island", kind="unknown") == 1
        assert server.samples("hdenet_request_seconds_bucket")[0].labels["le"] == "5e-05"
        assert server.metric("hdenet_stage_seconds_count", stage="inference") == 1
        assert "SECRET" not in server.get("/metrics").text + server.log
        (entry,) = (entry for entry in server.entries if entry.get("request_id") == "r-1")
        assert (entry["status"], entry["columns"]) == (422, ["body_mass_g"])


@pytest.mark.parametrize("source", ["HDENET_API_KEY", "HDENET_API_KEY_FILE"])
def test_the_key_guards_all_but_the_probes_and_static_files(tmp_path, source):
    (tmp_path / "key").write_text("s3cret\n")
    value = "s3cret" if source == "HDENET_API_KEY" else str(tmp_path / "key")
    with Server(env={source: value}) as server:
        for path in ("/healthz", "/readyz", "/ping", "/v2/health/ready", "/", "/static/page.js"):
            assert server.get(path).status_code == 200
        for path in ("/metrics", "/models", "/openapi.json", "/v2/models/penguins"):
            assert server.get(path).status_code == 401
            assert server.get(path, headers={"x-api-key": "s3cret"}).status_code == 200
        for path in ("/predict", "/invocations", "/v2/models/penguins/infer", "/models/x/predict"):
            assert server.post(path, headers={"authorization": "Bearer s3cre"}).status_code == 401
        assert server.predict([PENGUIN], headers={"authorization": "Bearer s3cret"})
        assert "s3cret" not in server.log


def test_a_bad_start_exits_2_with_its_cause(models, tmp_path, monkeypatch):
    (tmp_path / "key").write_text("\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", "--port", taken.getsockname()[1]).err
    assert "holds no .onnx" in cli("serve", tmp_path).err
    assert "is not among" in cli("serve", models, "--default-model", "x").err
    assert "is empty" in cli("serve", "--api-key-file", tmp_path / "key").err
    monkeypatch.setenv("HDENET_WORKERS", "none")
    result = cli("serve")
    assert result.code == 2
    assert "HDENET_WORKERS" in result.err


@without_gpu
def test_without_a_gpu_auto_says_cpu_and_cuda_fails_at_start(server):
    assert f"with {CPU}" in server.log
    result = cli("serve", "--device", "cuda")
    assert result.code == 2
    assert "CUDA was asked for but does not work" in result.err
    assert "Use --device cpu" in cli("devices", DEMO).out


def test_the_device_check_reads_placement_and_finds_the_crossover():
    model = CompiledModel.open(DEMO, "cpu")
    placed = devices.placement(DEMO.read_bytes(), CPU, model, background(model.schema, 2))
    assert set(placed.values()) == {CPU}
    assert "from batches of 256 rows" in devices.advice(
        [1, 4, 16, 64, 256, 1e3, 4e3, 2e4], [99] * 8
    )


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "50000 100000"},
        {"cpu/cpu.cfs_quota_us": "100000", "cpu/cpu.cfs_period_us": "100000"},
    ],
)
def test_threads_follow_the_containers_quota(tmp_path, files):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cores(tmp_path) == 1


def test_pipelined_requests_are_answered_in_order_and_a_head_gets_no_body():
    def request(method, name, body="", more=""):
        head = f"{method} /predict HTTP/1.1\r\nhost: x\r\nx-request-id: {name}\r\n{more}"
        return f"{head}content-length: {len(body)}\r\n\r\n{body}".encode()

    key, body = "x-api-key: k\r\n", json.dumps([PENGUIN])
    with (
        Server(env={"HDENET_API_KEY": "k"}) as server,
        socket.create_connection(("127.0.0.1", server.port), 30) as connection,
    ):
        connection.sendall(request("POST", "a", body, key) + request("HEAD", "b"))
        connection.sendall(request("POST", "c", body, key + "connection: close\r\n"))
        replies = b"".join(iter(lambda: connection.recv(4096), b"")).split(b"HTTP/1.1 ")[1:]
    assert [reply[:3] for reply in replies] == [b"200", b"401", b"200"]
    assert [reply.split(b"x-request-id: ")[1][:1] for reply in replies] == [b"a", b"b", b"c"]
    assert replies[1].endswith(b"\r\n\r\n")


def test_a_histogram_counts_each_sample_in_the_first_bucket_that_holds_it():
    with Server() as server:
        for n_rows in (1, 2, 3, 4, 5, 2000):
            server.predict([PENGUIN] * n_rows)
        buckets = {s.labels["le"]: s.value for s in server.samples("hdenet_batch_rows_bucket")}
        assert [buckets[le] for le in ("1.0", "2.0", "4.0", "1024.0", "+Inf")] == [1, 2, 4, 5, 6]
        assert server.metric("hdenet_batch_rows_sum") == 2015


def test_csv_sent_as_json_is_told_its_content_type(server):
    assert "text/csv" in server.post("/predict", content="a,b\n1,2").json()["error"]
    assert "text/csv" not in server.post("/predict", content=" [{").json()["error"]
