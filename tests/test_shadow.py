"""A shadow model, and a model's whole life from launch to rollback."""

import os
import shutil
import signal

import numpy as np
import pandas as pd
import psutil
import pytest
from fastapi.testclient import TestClient
from prometheus_client import REGISTRY
from sklearn.metrics import log_loss

from hdenet import Predictor
from hdenet.api import create_app
from hdenet.serving import shadow
from tests.running import DEMO, PENGUIN, Server, cli, eventually, probabilities, records, trained
from tests.tables import planted

pytestmark = pytest.mark.filterwarnings("ignore::hdenet.DataWarning")


def orders(n_rows, seed, *, is_shifted=False):
    """After the shift prices are higher, and a new column decides as much as they do."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame({"id": [f"{seed}-{i:04}" for i in range(n_rows)]})
    x["price"] = rng.normal(50 + 15 * is_shifted, 10, n_rows).round(2)
    score = (x["price"] - 50 - 15 * is_shifted) / 5
    if is_shifted:
        x["channel"] = rng.choice(["shop", "web"], n_rows)
        score += np.where(x["channel"] == "web", 2, -2)
    return x.assign(returned=np.where(score + rng.logistic(size=n_rows) > 0, "yes", "no"))


def test_launch_shift_alert_retrain_shadow_compare_promote_and_roll_back(tmp_path):
    folder, log = tmp_path / "models", tmp_path / "log"
    folder.mkdir()
    old = trained(orders(800, 0), tmp_path, "returned", name="old")
    versions = {"old": Predictor(old).version}

    def publish(source, name):
        shutil.copy(source, folder / ".new")
        (folder / ".new").replace(folder / f"{name}.onnx")

    def send(server, frame):
        rows = records(frame.drop(columns="returned"))
        parts = (
            server.predict(rows[i : i + 100], "/predict?keep=id") for i in range(0, len(rows), 100)
        )
        return [prediction for part in parts for prediction in part]

    def outcomes(*frames, options=("--json",)):
        pd.concat(frames)[["id", "returned"]].to_csv(tmp_path / "labels.csv", index=False)
        return cli("outcomes", log, tmp_path / "labels.csv", "--on", "id", *options)

    publish(old, "orders")
    options = folder, "--prediction-log", log, "--prediction-log-seconds", 0.2, "--access-log"
    early, late, latest = orders(600, 1), *(orders(n, n, is_shifted=True) for n in (1500, 1000))
    with Server(*options) as server:
        send(server, early)
        assert server.metric("hdenet_drift_psi", column="price") < 0.1
        send(server, late)
        noise = server.metric("hdenet_drift_noise", column="price")
        assert server.metric("hdenet_drift_psi", column="price") > max(0.25, noise)  # the alert
    (launched,) = outcomes(late).json["models"]
    assert launched["scores"]["log_loss"] > 2 * launched["training"]["scores"]["log_loss"]

    new = trained(late, tmp_path, "returned", name="new")
    versions["new"] = Predictor(new).version
    publish(new, "challenger")
    options += "--shadow", "challenger", "--poll-interval", 0.05, "--allow-breaking-reload"
    with Server(*options) as server:
        live, other = (Predictor(path).predict_proba(latest) for path in (old, new))
        assert np.array(probabilities(send(server, latest))) == pytest.approx(live, abs=1e-6)
        eventually(lambda: server.metric("hdenet_shadow_rows_total", outcome="scored") == 1000)
        n_agreeing = (live.argmax(axis=1) == other.argmax(axis=1)).sum()
        assert server.metric("hdenet_shadow_agreeing_rows_total") == n_agreeing
        gaps = np.abs(live - other)[:, 0].sum()
        assert server.metric("hdenet_shadow_difference_sum") == pytest.approx(gaps, 1e-4)

        eventually(lambda: server.metric("hdenet_prediction_log_rows_total") == 2000)
        (compared,) = outcomes(early, late, latest).json["shadows"]
        assert (compared["n_rows"], compared["verdict"]) == (1000, "better")
        gain = log_loss(latest["returned"], other) - log_loss(latest["returned"], live)
        assert compared["difference"]["log_loss"] == pytest.approx(gain, 1e-4)
        assert "The new model is better" in outcomes(latest, options=()).out

        for name, path in (("new", new), ("old", old)):
            publish(path, "orders")
            eventually(lambda: server.get("/models/orders").json()["version"] == versions[name])  # noqa: B023
            send(server, orders(50, len(name) + ord(name[0]), is_shifted=True))
            requests = [entry for entry in server.entries if entry["message"] == "request"]
            assert requests[-1]["version"] == versions[name]

        server.predict([{"price": 1.25}])  # as an old caller would
        eventually(lambda: server.metric("hdenet_shadow_rows_total", outcome="failed") == 1)
        assert eventually(lambda: [e for e in server.entries if e.get("columns") == ["channel"]])
    whole = pd.read_parquet(log)
    assert whole.groupby(["model", "version", "is_shadow"]).size().to_dict() == {
        ("orders", versions["old"], False): 600 + 1500 + 1000 + 50 + 1,
        ("orders", versions["new"], False): 50,
        ("challenger", versions["new"], True): 1100,
    }
    channels = {dict(cells).get("channel") for cells in whole["input_texts"]}
    assert channels == {None, "shop", "web"}


@pytest.fixture
def shadowed(tmp_path):
    """A server whose shadow has scored one row, and the shadow's process."""
    for name in ("live", "twin"):
        shutil.copy(DEMO, tmp_path / f"{name}.onnx")
    with Server(tmp_path, "--shadow", "twin", "--prediction-log", tmp_path / "log") as server:
        server.predict([PENGUIN])
        eventually(lambda: server.metric("hdenet_shadow_rows_total", outcome="scored") == 1)
        below = map(psutil.Process, server.pids())
        (process,) = (each for each in below if "--multiprocessing-fork" in each.cmdline())
        yield server, process


def test_a_shadow_that_gets_no_processor_time_does_not_hold_up_a_stop(shadowed, tmp_path):
    server, process = shadowed
    assert os.sched_getscheduler(process.pid) == os.SCHED_IDLE
    process.suspend()
    try:
        server.predict([PENGUIN] * 3000)
        server.process.send_signal(signal.SIGTERM)
        server.process.wait(40)
    finally:
        if was_left := process.is_running():
            process.kill()
    assert not was_left
    assert {entry["level"] for entry in server.entries} == {"info"}
    log = pd.read_parquet(tmp_path / "log")
    assert log.groupby("model").size().to_dict() == {"live": 3001, "twin": 1}


def test_a_shadow_whose_process_died_gets_a_new_one(shadowed):
    server, process = shadowed
    process.kill()
    server.predict([PENGUIN] * 2)
    eventually(lambda: server.metric("hdenet_shadow_rows_total", outcome="failed") == 2)
    server.predict([PENGUIN] * 4)
    eventually(lambda: server.metric("hdenet_shadow_rows_total", outcome="scored") == 5)


def counted(name, outcome):
    return REGISTRY.get_sample_value(
        "hdenet_shadow_rows_total", {"shadow": name, "outcome": outcome}
    )


def test_a_shadow_of_another_task_fails_alone_and_a_full_queue_sheds(models, monkeypatch):
    rows = records(planted(5))
    with TestClient(create_app(models, default_model="planted", shadow="amounts")) as client:
        answer = client.post("/predict", json=rows).json()
        client.post("/models/amounts/predict", json=rows)  # not the default model's traffic
        eventually(lambda: counted("amounts", "failed") == 5)
        monkeypatch.setattr(shadow, "_MOST_WAITING_BYTES", 0)
        assert client.post("/predict", json=rows).json() == answer
        assert [counted("amounts", kind) for kind in ("scored", "failed", "shed")] == [0, 5, 5]


def test_a_twin_agrees_on_every_row_that_was_scored_in_any_protocol(models, tmp_path):
    for name in ("live", "twin"):
        shutil.copy(models / "amounts.onnx", tmp_path / f"{name}.onnx")
    frame = planted(4).drop(columns=["y", "amount"])
    with TestClient(create_app(tmp_path, shadow="twin", prediction_log=tmp_path / "log")) as client:
        client.post("/predict?on_error=row", json=[{}, *records(frame)])
        client.post("/predict", content=frame.to_csv(), headers={"content-type": "text/csv"})
        eventually(lambda: counted("twin", "scored") == 8)
        client.post("/predict?keep=x&interval=0.5", json=records(frame))
        client.post("/v1/models/live:predict", json={"instances": frame.to_numpy().tolist()})
    assert [counted("twin", kind) for kind in ("scored", "failed")] == [16, 0]
    assert REGISTRY.get_sample_value("hdenet_shadow_agreeing_rows_total", {"shadow": "twin"}) == 16
    log = pd.read_parquet(tmp_path / "log").sort_values(["time", "row"])
    live, twin = (
        log[log["model"] == n][["row", "value", "low", "level"]] for n in ("live", "twin")
    )
    assert len(live) == 16
    assert twin.to_numpy() == pytest.approx(live.to_numpy(), abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--shadow", "plantde"), 'the shadow "plantde" is not among'),
        (("--shadow", "planted"), "name that one with --default-model"),
        (("--shadow", "planted", "--default-model", "planted"), "needs another model"),
    ],
)
def test_a_shadow_needs_a_file_and_a_model_to_follow(models, options, message):
    assert message in cli("serve", models, "--port", 0, *options).err
