"""The other servers' protocols on the wire. Their real clients are in system/test_clients.py."""

import json
import struct

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.costly import PARQUET, as_parquet
from tests.interfaces import ARROW, as_arrow, as_csv, as_tensors
from tests.running import probabilities, records
from tests.tables import planted

FRAME = planted(3, seed=6).drop(columns=["y", "amount"])
ROWS = records(FRAME)
INFER = "/v2/models/planted/infer"


def binary_request(colours):
    inputs, blobs = [], []
    for name in FRAME:
        blob, datatype = FRAME[name].to_numpy().tobytes(), "FP64"
        if name == "colour":
            blob = b"".join(struct.pack("<I", len(c.encode())) + c.encode() for c in colours)
            datatype = "BYTES"
        size = {"binary_data_size": len(blob)}
        inputs.append({"name": name, "shape": [3, 1], "datatype": datatype, "parameters": size})
        blobs.append(blob)
    head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    return head + b"".join(blobs), {"inference-header-content-length": str(len(head))}


@pytest.mark.parametrize(
    "colours", [["red", "blue", "red"], ["", "x" * 300, "red"], ["None", "nan", "é\0\0\0"]]
)
def test_binary_tensors_give_the_native_answer(server, colours):
    body, headers = binary_request(colours)
    response = server.post(INFER, content=body, headers=headers)
    length = int(response.headers["inference-header-content-length"])
    label, found, _ = json.loads(response.content[:length])["outputs"]
    offset = length + label["parameters"]["binary_data_size"]
    meant = [None if colour in ("None", "nan") else colour for colour in colours]
    expected = server.predict(records(FRAME.assign(colour=meant)), "/models/planted/predict")
    assert found["shape"] == [3, 2]
    actual = np.frombuffer(response.content, "<f4", 6, offset).reshape(3, 2)
    np.testing.assert_allclose(actual, probabilities(expected), atol=1e-6)


def test_open_inference_echoes_the_id_and_sends_the_outputs_asked_for(server):
    request = {"id": "r1", "inputs": as_tensors(ROWS), "outputs": [{"name": "value"}], "x": 1}
    reply = server.post("/v2/models/amounts/infer", json=request).json()
    values = [row["value"] for row in server.predict(ROWS, "/models/amounts/predict")]
    assert reply["id"] == "r1"
    assert reply["outputs"] == [{"name": "value", "datatype": "FP64", "shape": [3], "data": values}]
    assert server.get("/v2/health/ready").json() == {"live": True, "ready": True}
    refused = server.post(INFER, json={"inputs": []})
    assert (refused.status_code, list(refused.json())) == (400, ["error"])
    assert refused.headers["content-type"] == "application/json"


@pytest.mark.parametrize(
    "body",
    [
        {"dataframe_records": ROWS},
        {"dataframe_split": FRAME.to_dict("split")},
        {"instances": ROWS},
        {"inputs": FRAME.to_dict("list")},
        as_csv(ROWS),
    ],
    ids=["records", "split", "instances", "inputs", "csv"],
)
def test_each_mlflow_form_gives_the_labels(server, body):
    how = (
        {"json": body}
        if isinstance(body, dict)
        else {"content": body, "headers": {"content-type": "text/csv"}}
    )
    labels = [row["label"] for row in server.predict(ROWS, "/models/planted/predict")]
    assert server.post("/models/planted/invocations", **how).json() == {"predictions": labels}


def test_mlflow_errors_keep_their_own_shape(server):
    response = server.post("/invocations", json={"instances": [], "inputs": []})
    assert (response.status_code, response.json()["error_code"]) == (400, "BAD_REQUEST")


BODIES = [
    (INFER, *binary_request(["red", "blue", "red"])),
    (INFER, json.dumps({"inputs": as_tensors(ROWS)}).encode(), {}),
    (
        "/models/planted/invocations",
        json.dumps({"dataframe_split": FRAME.to_dict("split")}).encode(),
        {},
    ),
    ("/models/planted/predict", as_csv(ROWS), {"content-type": "text/csv"}),
    ("/models/planted/predict", as_arrow(pa.table(FRAME.to_dict("list"))), {"content-type": ARROW}),
    (
        "/models/planted/predict",
        as_arrow(pa.table(FRAME.to_dict("list")), compression="lz4"),
        {"content-type": ARROW},
    ),
]


@settings(max_examples=600)
@given(
    st.sampled_from(BODIES), st.randoms(use_true_random=False), st.binary(min_size=1, max_size=3)
)
def test_a_damaged_body_is_never_a_server_error(server, request_, random, noise):
    path, body, headers = request_
    at = random.randrange(len(body))
    damaged = body[:at] + noise + body[at + len(noise) :]
    assert server.post(path, content=damaged, headers=headers).status_code in (200, 400, 413, 422)


def test_class_count_names_the_likeliest_classes_as_triton_does(server):
    def infer(name, count, path=INFER):
        outputs = [{"name": name, "parameters": {"classification": count}}]
        return server.post(path, json={"inputs": as_tensors(ROWS), "outputs": outputs})

    (output,) = infer("probabilities", 5).json()["outputs"]
    assert (output["datatype"], output["shape"]) == ("BYTES", [3, 2])
    expected = []
    for row in server.predict(ROWS, "/models/planted/predict"):
        ranked = sorted(enumerate(row["probabilities"].items()), key=lambda item: -item[1][1])
        expected += [(pytest.approx(p, abs=1e-6), str(i), label) for i, (label, p) in ranked]
    found = (text.split(":") for text in output["data"])
    assert [(float(share), i, label) for share, i, label in found] == expected
    assert infer("label", 1).status_code == infer("probabilities", "2").status_code == 400
    assert infer("value", 1, "/v2/models/amounts/infer").status_code == 400


@pytest.mark.parametrize(
    "instances",
    [ROWS, FRAME.to_numpy().tolist(), [FRAME[:2].to_dict("list"), FRAME[2:].to_dict("list")]],
)
def test_kserve_v1_takes_each_shape_of_instance(server, instances):
    values = [row["value"] for row in server.predict(ROWS, "/models/amounts/predict")]
    reply = server.post("/v1/models/amounts:predict", json={"instances": instances})
    assert reply.json() == {"predictions": values}
    refused = server.post("/v1/models/amounts:predict", json={"instances": [*instances, [1]]})
    assert (refused.status_code, list(refused.json())) == (400, ["error"])
    assert "amounts" in server.get("/v1/models").json()["models"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row_group_size": 1, "compression": "zstd", "data_page_version": "2.0"},
        {"use_dictionary": False, "column_encoding": {"colour": "DELTA_BYTE_ARRAY"}},
        {"use_dictionary": False, "column_encoding": {"colour": "DELTA_LENGTH_BYTE_ARRAY"}},
        {"write_page_index": True, "write_page_checksum": True},
    ],
)
def test_parquet_bodies_give_the_native_answer(server, options):
    table = pa.Table.from_pandas(FRAME[FRAME.columns[::-1]].assign(extra=[[1], [], None]))
    request = {"content": as_parquet(table, **options), "headers": {"content-type": PARQUET}}
    expected = server.predict(ROWS, "/models/planted/predict")
    assert server.post("/models/planted/predict", **request).json()["predictions"] == expected
    labels = server.post("/models/planted/invocations", **request).json()["predictions"]
    assert labels == [row["label"] for row in expected]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), max_size=4))
def test_a_damaged_parquet_body_is_never_the_servers_fault(server, changes):
    body = bytearray(as_parquet(pa.Table.from_pandas(FRAME), store_schema=False))
    for place, byte in changes:
        body[int(place * len(body))] = byte
    request = {"content": bytes(body), "headers": {"content-type": PARQUET}}
    assert server.post("/models/planted/predict", **request).status_code < 500
