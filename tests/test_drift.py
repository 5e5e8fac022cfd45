import math

import numpy as np
import pandas as pd
import pytest

from hdenet.columns.histograms import histogram
from hdenet.model.compiled import CompiledModel
from hdenet.model.drift import DriftCounter, psi
from hdenet.model.examples import background
from tests.running import DEMO, Server, records, trained
from tests.tables import customers


def by_column(server, name, **labels):
    return {sample.labels["column"]: sample.value for sample in server.samples(name, **labels)}


def test_psi_worked_by_hand():
    expected = 0.3 * math.log(0.8 / 0.5) - 0.3 * math.log(0.2 / 0.5)
    assert psi(np.array([[80, 20]]), np.array([[0.5, 0.5]])) == pytest.approx([expected], abs=1e-3)


def test_a_histogram_has_deciles_or_a_bin_for_each_value():
    assert histogram(np.arange(100.0)).edges == [9.5 + 10 * i for i in range(9)]
    assert histogram(np.array([0.0, 0, 0, 4])).model_dump() == {
        "edges": [2],
        "shares": [0.75, 0.25],
    }


def test_drift_is_quiet_on_few_rows_and_then_shows_the_shifted_columns_alone(models):
    with Server(models / "customers.onnx", "--drift-mute", "Country,holiday") as server:
        frame = customers(1000, seed=5)
        server.predict(records(frame[:400]))
        assert by_column(server, "hdenet_drift_psi") == {}
        server.predict(records(frame[400:]))
        assert max(by_column(server, "hdenet_drift_psi").values()) < 0.1

        server.predict(records(frame.assign(price=frame["price"] * 100, country="FR", member=None)))
        shifted = {
            name for name, value in by_column(server, "hdenet_drift_psi").items() if value > 0.25
        }
        assert shifted - {"churn"} == {"price", "country", "member"}
        for column, kind in {
            "price": "out_of_range",
            "country": "unknown",
            "member": "missing",
        }.items():
            assert by_column(server, "hdenet_drift_recent_rows", bin=kind)[column] == 1000
        quiet = {name for name, on in by_column(server, "hdenet_drift_alerting").items() if not on}
        assert quiet == {"joined", "country", "holiday"}
        mix = server.samples("hdenet_drift_recent_rows", kind="prediction")
        assert [sample.labels["bin"] for sample in mix] == ["no", "yes"]
        assert sum(sample.value for sample in mix) == 2000


def shops(n, seed):
    rng = np.random.default_rng(seed)
    popularity = 1 / np.arange(1, 501)
    frame = pd.DataFrame(
        {
            "shop": [f"s{i}" for i in rng.integers(0, 300, n)],
            "brand": [f"b{i}" for i in rng.choice(500, n, p=popularity / popularity.sum())],
            "price": rng.normal(size=n).round(3),
        }
    )
    return frame.assign(y=frame["price"] + rng.normal(size=n))


@pytest.mark.parametrize("n_rows", [60, 400, 1500])
def test_a_small_table_of_rare_categories_alerts_on_a_shift_alone(tmp_path, n_rows):
    def alerting(server):
        noise, scores = (by_column(server, f"hdenet_drift_{name}") for name in ("noise", "psi"))
        return {name for name, score in scores.items() if score > max(0.25, noise[name])}

    with Server(trained(shops(n_rows, seed=0), tmp_path, "y")) as server:
        server.predict(records(shops(1000, seed=1)))
        assert alerting(server) == set()
        if n_rows > 100:
            assert max(by_column(server, "hdenet_drift_psi").values()) < 0.2
        moved = shops(9000, seed=2)
        server.predict(records(moved.assign(brand="b0", price=moved["price"] + 3)))
        assert alerting(server) - {"y"} == {"brand", "price"}


def test_a_regression_with_few_possible_answers_stays_quiet(tmp_path):
    def plans(n, seed):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(
            {"plan": rng.choice(list("abc"), n), "area": rng.choice(list("ns"), n)}
        )
        return frame.assign(y=3 * (frame["plan"] == "a") + rng.normal(size=n))

    with Server(trained(plans(1000, seed=0), tmp_path, "y")) as server:
        server.predict(records(plans(1000, seed=1)))
        assert by_column(server, "hdenet_drift_psi")["y"] < 0.1
        server.predict(records(plans(4000, seed=2).assign(plan="a")))
        assert by_column(server, "hdenet_drift_psi")["y"] > 0.25


def test_old_traffic_leaves_the_window():
    model, now = CompiledModel.open(DEMO), [0.0]
    counter = DriftCounter(model.card, window=60, clock=lambda: now[0])
    totals = []
    for now[0], n_rows in ((0, 100), (40, 10), (70, 1)):
        rows = background(model.schema, n_rows)
        counter.observe(rows, model.predict(rows))
        totals.append([int(counts[0].sum()) for counts in counter.counts()])
    assert totals == [[100, 100], [110, 110], [11, 111]]
