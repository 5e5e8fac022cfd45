"""The prediction log, and joining labels to it."""

import json
import os
import shutil
import threading

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fastapi.testclient import TestClient
from prometheus_client import REGISTRY
from sklearn import metrics

from hdenet import Predictor
from hdenet.api import create_app
from hdenet.cli import outcome_join, outcome_scores
from hdenet.serving import prediction_log
from hdenet.serving.log_folder import LogFile
from tests.interfaces import ARROW, as_arrow
from tests.running import DEMO, PENGUIN, Server, cli, eventually, probabilities, records
from tests.tables import CUSTOMER, planted

pytestmark = pytest.mark.filterwarnings("ignore::hdenet.DataWarning")


def test_every_scored_row_of_every_format_and_worker_is_there_after_a_graceful_stop(
    models, tmp_path
):
    folder, odd = tmp_path / "log", CUSTOMER | {"price": "12.5", "country": "Mars", "class": None}
    options = "--default-model", "customers", "--workers", 2, "--prediction-log-seconds", 600
    with Server(models, "--prediction-log", folder, *options) as server:
        rows = [CUSTOMER | {"id": "007"}, {"id": "bad"}, odd | {"id": 8.0}]
        headers = {"x-request-id": "first"}
        found = server.predict(rows, "/predict?keep=id&on_error=row", headers=headers)
        table = pa.Table.from_pylist([CUSTOMER] * 3000)
        server.post("/predict", content=as_arrow(table), headers={"content-type": ARROW})
        server.post("/invocations", json={"dataframe_records": [CUSTOMER]})
        (amount,) = server.predict(records(planted(1)), "/models/amounts/predict?interval=0.8")
        for _ in range(20):
            server.post("/predict", json=CUSTOMER, headers={"connection": "close"})
        server.predict([])
        assert server.post("/predict", json=[{}]).status_code == 422
        assert "Mars" not in server.log

    log = pd.read_parquet(folder)
    assert len(log) == 2 + 3000 + 1 + 1 + 20
    first = log[log["request_id"] == "first"].sort_values("row")
    assert first["row"].tolist() == [0, 2]
    assert list(map(dict, first["kept"])) == [{"id": "007"}, {"id": "8"}]
    assert set(first["version"]) == {Predictor(models / "customers.onnx").version}
    assert dict(first["input_numbers"].iloc[1]) == {"price": 12.5, "größe": 1200, "a b": 3.25}
    texts = {name: cell for name, cell in odd.items() if name not in ("price", "größe", "a b")}
    assert dict(first["input_texts"].iloc[1]) == texts
    logged = [list(dict(each).values()) for each in first["probabilities"]]
    assert np.array(logged) == pytest.approx(np.array(probabilities([found[0], found[2]])))
    assert abs(first["time"].iloc[0] - pd.Timestamp.now("UTC")) < pd.Timedelta("10min")

    query = f"SELECT value, low, high, level, input_texts['colour'] FROM '{folder}/*.parquet'"
    (row,) = duckdb.sql(f"{query} WHERE model = 'amounts'").fetchall()
    assert row == (*amount.values(), 0.8, planted(1)["colour"][0])
    assert {path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]} == {0}


def test_the_folder_stays_within_its_limit_and_other_files_stay(tmp_path):
    (tmp_path / "notes.parquet").write_bytes(bytes(200_000))
    stale = tmp_path / ".20240101T000000.000000Z-0123abcd.parquet.partial"
    stale.touch()
    os.utime(stale, (0, 0))
    app = create_app(
        DEMO, prediction_log=tmp_path, prediction_log_bytes=100_000, prediction_log_seconds=0.01
    )
    with TestClient(app) as client:
        for i in range(20):
            before = count("written")
            client.post("/predict?keep=id", json=[PENGUIN | {"id": i}] * 20)
            eventually(lambda: count("written") > before)  # noqa: B023
    files = sorted(tmp_path.glob("2*"))
    assert 70_000 < sum(path.stat().st_size for path in files) <= 100_000
    assert dict(pd.read_parquet(files[-1])["kept"][0]) == {"id": "19"}
    assert {path.name for path in tmp_path.iterdir() if path not in files} == {"notes.parquet"}


def count(outcome):
    return REGISTRY.get_sample_value("hdenet_prediction_log_rows_total", {"outcome": outcome})


def test_a_failing_disk_costs_rows_but_no_prediction_and_the_log_recovers(tmp_path):
    folder = tmp_path / "log"
    with Server("--prediction-log", folder, "--prediction-log-seconds", 0.05) as server:
        folder.rmdir()
        folder.touch()
        assert len(server.predict([PENGUIN] * 3)) == 3
        eventually(
            lambda: server.metric("hdenet_prediction_log_rows_total", outcome="dropped") == 3
        )
        folder.unlink()
        server.predict([PENGUIN] * 2)
        eventually(
            lambda: server.metric("hdenet_prediction_log_rows_total", outcome="written") == 2
        )
        assert "prediction log not written" in server.log
        assert "Dream" not in server.log
    assert len(pd.read_parquet(folder)) == 2
    refused = cli("serve", "--port", 0, "--prediction-log", next(folder.iterdir()))
    assert "cannot write the prediction log" in refused.err


def test_a_stalled_disk_holds_up_no_prediction(tmp_path, monkeypatch):
    moving, publish = threading.Event(), LogFile.publish
    monkeypatch.setattr(LogFile, "publish", lambda file: moving.wait() and publish(file))
    monkeypatch.setattr(prediction_log, "_MOST_WAITING_BYTES", 10_000)
    with TestClient(
        create_app(DEMO, prediction_log=tmp_path, prediction_log_seconds=0.01)
    ) as client:
        before = count("dropped")
        eventually(
            lambda: client.post("/predict", json=PENGUIN).is_success and count("dropped") > before
        )
        assert list(tmp_path.glob("[!.]*")) == []
        moving.set()
    assert len(pd.read_parquet(tmp_path)) >= 4


FRESH = planted(3000, seed=5).assign(id=[f"{i:05}" for i in range(3000)])


@pytest.fixture(scope="module")
def logged(models, tmp_path_factory):
    """Both models score every row; then some again, with other cells, and some with no id."""
    folder = tmp_path_factory.mktemp("logged")
    with TestClient(create_app(models, prediction_log=folder)) as client:
        for name in ("planted", "amounts"):
            path = f"/models/{name}/predict"
            client.post(f"{path}?keep=id", json=records(FRESH))
            client.post(f"{path}?keep=id", json=records(FRESH[:10].assign(x=9)))
            client.post(path, json=records(FRESH[:7]), headers={"x-request-id": "plain"})
    return folder


@pytest.mark.parametrize("is_in_parts", [False, True])
def test_outcomes_scores_first_predictions_by_last_labels(
    logged, models, tmp_path, monkeypatch, is_in_parts
):
    if is_in_parts:
        monkeypatch.setattr(outcome_join, "_PART_CELLS", 2000)
        monkeypatch.setattr(outcome_scores, "_PIECE_CELLS", 1500)
    known = FRESH[:2500]
    wrong, strange = known[:30].assign(y="up"), known[:4].assign(id=["a", "b", "1", "c"])
    blank = FRESH[2500:2505].assign(y=None)
    labels = pd.concat([wrong, known, strange, blank])[["y", "id"]]
    labels.to_csv(tmp_path / "l.csv", index=False, sep=";")
    found = cli("outcomes", logged, tmp_path / "l.csv", "--on", "ID", "--json").json
    assert found["labels"] == {
        "n_rows": 2539,
        "n_blank": 5,
        "n_repeated": 30,
        "n_conflicting": (known["y"][:30] != "up").sum(),
        "n_unmatched": 4,
    }
    (model,), predictor = found["models"], Predictor(models / "planted.onnx")
    counts = [
        model[f"n_{key}"] for key in ("logged", "without_id", "repeated", "unmatched", "rows")
    ]
    assert counts == [3017, 7, 10, 500, 2500]
    expected = predictor.predict_proba(known)
    assert model["scores"]["log_loss"] == pytest.approx(
        metrics.log_loss(known["y"], expected), 1e-5
    )
    auc = metrics.roc_auc_score(known["y"], expected[:, 1])
    assert model["scores"]["roc_auc"] == pytest.approx(auc, 1e-3 if is_in_parts else 1e-6)
    assert model["training"]["scores"] == predictor.card.validation.scores
    assert sum(period["n_rows"] for period in model["periods"]) == 2500


def test_outcomes_gives_a_regressions_cover_though_no_caller_asked_for_intervals(
    logged, models, tmp_path
):
    FRESH[["id", "amount"]].to_parquet(tmp_path / "l.parquet")
    arguments = "outcomes", logged, tmp_path / "l.parquet", "--on", "id", "--every", "week"
    (model,), predictor = (
        cli(*arguments, "--json").json["models"],
        Predictor(models / "amounts.onnx"),
    )
    rmse = metrics.root_mean_squared_error(FRESH["amount"], predictor.predict(FRESH))
    cover = FRESH["amount"].between(*predictor.predict_interval(FRESH)).mean()
    assert [model["scores"]["rmse"], model["scores"]["cover"]] == pytest.approx([rmse, cover], 1e-3)
    assert pd.Timestamp(model["periods"][0]["start"]).day_name() == "Monday"
    text = cli(*arguments).out
    assert all(part in text for part in ("interval cover", "training", "the first one counts"))


@pytest.mark.parametrize(
    ("text", "on", "message"),
    [
        ("id,y\n1,up\n2,down\n", "id", 'ids are like "00000"; the labels\' are like "1"'),
        ("key,y\n00001,up\n", "key", "callers add one with ?keep=key"),
        ("key,y\n00001,up\n", "id", 'column "id": is absent'),
        ("id,a,b\n00001,up,up\n", "id", "name the labels' column with --target"),
        ("id,y\n00001,1\n00002,0\n", "id", "has only the classes"),
        ("id,amount\n00001,much\n", "id", 'row 1 (line 2), column "amount"'),
        ("id,y\n", "id", "has both a label and an id"),
        ("id,y\n1,\n2,\n", "id", "has both a label and an id"),
    ],
)
def test_labels_that_cannot_be_joined_say_why(logged, tmp_path, text, on, message):
    (tmp_path / "l.csv").write_text(text)
    result = cli("outcomes", logged, tmp_path / "l.csv", "--on", on)
    assert result.code == 2
    assert message in result.err


def test_a_request_id_serves_as_an_id_and_a_damaged_file_is_named(logged, tmp_path):
    (tmp_path / "l.json").write_text('[{"request_id": "plain", "y": "up"}]')
    arguments = tmp_path / "l.json", "--on", "request_id", "--json"
    assert cli("outcomes", logged, *arguments).json["models"][0]["n_rows"] == 1
    copy = shutil.copytree(logged, tmp_path / "copy")
    (damaged := next(copy.iterdir())).write_bytes(b"PAR1")
    assert f"{damaged} is damaged" in cli("outcomes", copy, *arguments).err
    assert "holds no prediction log" in cli("outcomes", tmp_path, *arguments).err


def test_odd_cells_of_one_caller_cost_no_row_of_the_log(tmp_path):
    cells = ["007", 7, 2**70, 1.5, True, None, "", {"a": [1]}, float("nan")]
    with TestClient(create_app(DEMO, prediction_log=tmp_path)) as client:
        for cell in cells:
            rows = [PENGUIN | {"id": cell, "island": cell}, PENGUIN | {"id": 1, "island": "Mars"}]
            client.post("/predict?keep=id&on_error=row", content=json.dumps(rows))
        client.post("/predict?keep=id", content=json.dumps(PENGUIN | {"id": "\ud800"}))
        for ids in (pa.array([b"\xff"]), pa.array([1], pa.timestamp("ns", "UTC")), pa.nulls(1)):
            table = pa.Table.from_pylist([PENGUIN]).append_column("id", ids)
            reply = client.post(
                "/predict?keep=id", content=as_arrow(table), headers={"content-type": ARROW}
            )
            assert reply.is_success
    kept = [dict(each)["id"] for each in pd.read_parquet(tmp_path)["kept"]]
    assert len(kept) == 2 * len(cells) - 1 + 3
    assert {"007", "7", str(2**70), "1.5", "true", None} <= set(kept)
