"""`create_app` is a FastAPI app like any other."""

import contextlib
import datetime as dt
import json
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pyarrow as pa
import pytest
from fastapi import Depends, FastAPI, HTTPException
from fastapi.middleware.cors import CORSMiddleware
from fastapi.testclient import TestClient

from hdenet import HdenetError, Predictor
from hdenet.api import create_app
from tests.interfaces import ARROW, as_arrow, as_csv
from tests.running import DEMO, PENGUIN, Server, cli, eventually, probabilities
from tests.system.programs import free_port, started

EXPECTED = Predictor(DEMO).predict_proba([PENGUIN])[0].tolist()
USERS_APP = """
from fastapi import FastAPI
from hdenet.api import create_app

inner = create_app(read_timeout=0.3)

@inner.middleware("http")
async def stamp(request, call_next):
    response = await call_next(request)
    response.headers["x-team"] = "risk"
    return response

app = FastAPI()
app.mount("/ml", inner)
"""


def answer(client, path="/predict", **options):
    response = client.post(path, **{"json": [PENGUIN], **options})
    assert response.status_code == 200, response.text
    return probabilities(response.json()["predictions"])[0]


@pytest.fixture(scope="module")
def client():
    with TestClient(create_app(model=DEMO, max_rows=5000)) as client:
        yield client


@contextlib.contextmanager
def run_by(folder, server, *arguments):
    port = free_port()
    address = ["--port", port] if server == "uvicorn" else ["--bind", f"127.0.0.1:{port}"]
    command = (sys.executable, "-m", server, *arguments, *address)
    with (
        started(folder / "log", *command, cwd=folder),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as client,
    ):
        eventually(lambda: client.get("/").status_code)
        yield client


@pytest.mark.parametrize(
    "command",
    [("uvicorn", "--factory", "hdenet.api:create_app"), ("hypercorn", "hdenet.api:create_app()")],
    ids=["uvicorn", "hypercorn"],
)
def test_other_servers_run_it(tmp_path, command):
    rows = [PENGUIN | {"note": "x" * 1000}] * 6000
    with run_by(tmp_path, *command) as client:
        assert answer(client) == pytest.approx(EXPECTED)
        huge = {"json": None, "content": as_csv(rows), "headers": {"content-type": "text/csv"}}
        assert answer(client, **huge) == pytest.approx(EXPECTED, abs=1e-6)
        assert 'hdenet_rows_total{model="penguins"} 6001' in client.get("/metrics").text


def test_it_runs_mounted_and_under_a_users_middleware(tmp_path):
    (tmp_path / "service.py").write_text(USERS_APP)
    with run_by(tmp_path, "uvicorn", "service:app") as client:
        response = client.post("/ml/predict", json=PENGUIN)
        assert response.headers["x-team"] == "risk"
        assert probabilities(response.json()["predictions"])[0] == pytest.approx(EXPECTED)
        with socket.create_connection(("127.0.0.1", client.base_url.port), 30) as stalled:
            stalled.sendall(b"POST /ml/predict HTTP/1.1\r\nhost: x\r\ncontent-length: 9\r\n\r\n[")
            assert stalled.recv(4096).startswith(b"HTTP/1.1 408")


def test_behind_a_prefix_the_key_the_pages_and_reloads_work(tmp_path):
    (tmp_path / "m.onnx").write_bytes(DEMO.read_bytes())
    outer, inner = FastAPI(), create_app(tmp_path, api_key="k", poll_interval=0.02)
    outer.mount("/ml", inner)
    client, key = TestClient(outer), {"x-api-key": "k"}
    assert client.post("/ml/predict", json=[PENGUIN]).status_code == 401
    assert answer(client, "/ml/predict", headers=key) == pytest.approx(EXPECTED)
    for path, final in {"/ml": "/ml/", "/ml/docs/": "/ml/docs", "/ml/readyz": "/ml/readyz"}.items():
        response = client.get(path)
        assert (response.status_code, response.url.path) == (200, final)
    assert client.get("/ml/static/swagger-ui.css").is_success
    assert client.get("/ml/openapi.json", headers=key).json()["servers"] == [{"url": "/ml"}]
    (tmp_path / "new.onnx").write_bytes(DEMO.read_bytes())
    eventually(lambda: client.get("/ml/models/new", headers=key).is_success)
    with TestClient(inner):  # its lifespan ends the chores
        pass


def test_a_mounts_own_parameters_name_no_model():
    outer = FastAPI()
    outer.mount("/{name}/{version}", create_app())
    assert answer(TestClient(outer), "/acme/v7/predict") == pytest.approx(EXPECTED)


@pytest.mark.parametrize("root", ["/ml", "/"])
def test_behind_a_proxy_that_strips_the_prefix_the_pages_load(root):
    app = create_app(api_key="k")
    app.root_path = root
    with TestClient(app) as client:
        paths = ("/healthz", "/docs", "/static/page.js", "/models")
        assert [client.get(path).status_code for path in paths] == [200, 200, 200, 401]


def test_a_users_middleware_sees_a_request_before_the_key_does():
    app = create_app(api_key="k")
    app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["POST"])
    asking = {"origin": "https://example.org", "access-control-request-method": "POST"}
    with TestClient(app) as client:
        assert client.options("/predict", headers=asking).is_success


def test_a_users_dependency_guards_predictions_too():
    def refuse():
        raise HTTPException(403)

    outer = FastAPI()
    outer.include_router(create_app().router, dependencies=[Depends(refuse)])
    with TestClient(outer) as client:
        assert client.post("/predict", json=[PENGUIN]).status_code == 403


def test_a_test_client_may_be_used_twice_and_from_several_threads():
    client = TestClient(create_app())
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: answer(client), range(40)):
            assert found == pytest.approx(EXPECTED)
    for _ in range(2):
        with client:
            assert answer(client, "/predict?explain=true") == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"max_rowz": 1}, "max-rowz"), ({"max_rows": 0}, "max-rows"), ({"model": "no.onnx"}, "read")],
)
def test_a_bad_setting_fails_at_once(settings, cause):
    with pytest.raises(HdenetError, match=cause):
        create_app(**settings)


@pytest.mark.parametrize("path", ["/predict", "/invocations", "/v2/models/penguins/infer"])
def test_a_misspelt_query_gets_the_nearest_name(client, path):
    response = client.post(f"{path}?explian=true", json=[PENGUIN])
    assert response.status_code == 400
    assert 'no parameter \\"explian\\" (the nearest name is \\"explain\\")' in response.text


def test_the_document_has_the_routes_query_and_the_validators_row(client):
    operation = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    assert [parameter["name"] for parameter in operation["parameters"]] == [
        *(
            "explain",
            "interval",
            "threshold",
            "keep",
            "on_error",
            "decimal",
            "date_order",
            "encoding",
        )
    ]
    row = operation["requestBody"]["content"]["application/json"]["schema"]["anyOf"][1]["items"]
    allowed = {kind["type"] for kind in row["properties"]["body_mass_g"]["anyOf"]}
    cells = {"number": 3300, "string": "3300", "null": None, "boolean": True, "array": [3300]}
    for kind, cell in cells.items():
        response = client.post("/predict", json=PENGUIN | {"body_mass_g": cell})
        assert response.is_success == (kind in allowed), kind


@pytest.mark.parametrize(
    "document",
    [
        PENGUIN,
        PENGUIN | {"data": [1, 2], "rows": 3},
        [PENGUIN],
        {"rows": [PENGUIN]},
        {"data": [PENGUIN], "schema": {}},
        {"columns": list(PENGUIN), "data": [list(PENGUIN.values())]},
    ],
    ids=range(6),
)
def test_a_file_and_a_body_take_the_same_shapes(client, tmp_path, document):
    (tmp_path / "rows.json").write_text(json.dumps(document))
    table = cli("predict", DEMO, tmp_path / "rows.json").table
    assert table.filter(like="probability").values.tolist() == [pytest.approx(EXPECTED)]
    assert answer(client, json=document) == pytest.approx(EXPECTED)


def test_bad_types_and_bad_meanings_are_listed_together_in_order(client):
    changes = [{"body_mass_g": "heavy", "island": []}, {}, {"bill_depth_mm": True}]
    rows = [PENGUIN | change for change in changes] * 1000
    details = client.post("/predict", json=rows).json()["details"]
    assert len(details) == 20
    assert [list(detail.values()) for detail in details[:3]] == [
        [0, "body_mass_g", 'expected a number, got "heavy"'],
        [0, "island", "expected text, a number or a boolean, got []"],
        [2, "bill_depth_mm", "expected a number, got true"],
    ]
    found = client.post("/predict?on_error=row", json=rows).json()["predictions"]
    assert ["error" in prediction for prediction in found] == [True, False, True] * 1000


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([b"\xff"]),
        pa.array([[1]]),
        pa.array([{"a": 1}]),
        pa.array([1], pa.timestamp("s", "Mars/Base")),
        pa.array([dt.timedelta(1)]),
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        pa.RunEndEncodedArray.from_arrays([1], [True]),
        pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([True])]),
    ],
    ids=lambda cells: str(cells.type)[:12],
)
def test_an_arrow_column_of_any_other_type_is_refused_by_name(client, cells):
    table = pa.Table.from_pylist([PENGUIN]).set_column(1, "bill_length_mm", cells)
    response = client.post("/predict", content=as_arrow(table), headers={"content-type": ARROW})
    assert response.json()["details"][0]["column"] == "bill_length_mm"


@pytest.mark.filterwarnings("ignore::hdenet.DataWarning")
@pytest.mark.parametrize("island", ["Dream", " dream", "Atlantis", 7, None])
@pytest.mark.parametrize("place", [0, 1500, 2999])
def test_an_unusual_category_anywhere_in_a_long_body_is_read_as_in_python(client, island, place):
    rows = [PENGUIN] * 3000
    rows[place] = PENGUIN | {"island": island}
    expected = Predictor(DEMO).predict_proba(rows)
    served = probabilities(client.post("/predict", json=rows).json()["predictions"])
    assert expected == pytest.approx(np.array(served), abs=1e-6)


def test_requests_in_one_batch_keep_their_own_warnings_and_errors():
    bodies = [[PENGUIN] * i + [PENGUIN | {"island": f"isle{i}"}] for i in range(5)]
    with Server() as server, contextlib.ExitStack() as stack:
        for batch in (bodies, [*bodies, [PENGUIN | {"body_mass_g": True}]]):
            address = ("127.0.0.1", server.port)
            callers = [stack.enter_context(socket.create_connection(address, 30)) for _ in batch]
            server.get("/readyz", headers={"connection": "close"})
            server.get("/readyz")  # on a later connection, so the callers' have been accepted
            server.process.send_signal(signal.SIGSTOP)  # so that all of them arrive in one turn
            os.waitpid(server.process.pid, os.WUNTRACED)
            for caller, body in zip(callers, map(json.dumps, batch), strict=True):
                head = f"POST /predict HTTP/1.0\r\ncontent-length: {len(body)}\r\n\r\n"
                caller.sendall((head + body).encode())
            server.process.send_signal(signal.SIGCONT)
            for i, caller in enumerate(callers):
                with caller.makefile("rb") as stream:
                    reply = json.loads(stream.read().partition(b"\r\n\r\n")[2])
                if i == 5:
                    assert reply["details"][0]["row"] == 0
                    continue
                notes = [row.get("warnings") for row in reply["predictions"]]
                assert notes == [None] * i + [[f'column "island": unknown category "isle{i}"']]
        assert server.metric("hdenet_rows_total") == 30
        assert server.metric("hdenet_batch_rows_count") < 10
        assert server.metric("hdenet_stage_seconds_count", stage="queue") == 11


def test_only_predictions_count_as_refused_predictions():
    with Server(env={"HDENET_API_KEY": "k"}) as server:
        assert server.get("/favicon.ico").is_success
        assert server.get("/apple-touch-icon.png").status_code == 401
        assert server.post("/predict", json=[]).status_code == 401
        server.client.headers["x-api-key"] = "k"
        assert server.metric("hdenet_requests_total", status="401") == 1
