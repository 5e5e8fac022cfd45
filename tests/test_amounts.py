"""Losses, exposures and intervals."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from hdenet import DataError, HdenetError, Predictor
from hdenet_training import HDENetRegressor
from tests.interfaces import ARROW
from tests.running import DEMO, PENGUIN, ROOT, Server, cli, inspect, records, train, trained

pytestmark = pytest.mark.filterwarnings("ignore::hdenet.DataWarning")


def claims(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"risk": rng.normal(size=n_rows), "years": rng.uniform(0.1, 8, n_rows)})
    return frame.assign(y=rng.poisson(0.3 * np.exp(frame["risk"]) * frame["years"]))


def noisy(n_rows, seed=0):
    """The noise is normal, and its size is a column."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n_rows), "size": rng.uniform(0.2, 2, n_rows)})
    return frame.assign(y=3 * frame["x"] + frame["size"] * rng.normal(size=n_rows))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("amounts")
    trained(noisy(4000), folder, "y", name="noisy", preset="default")
    trained(claims(4000), folder, "y", "--exposure", "years", name="claims", preset="default")
    return folder


@pytest.fixture(scope="module")
def served(folder):
    with Server(folder, "--default-model", "noisy") as running:
        yield running


def test_a_skewed_amount_gets_positive_predictions_that_add_up(tmp_path):
    frame, fresh = claims(3000), claims(20_000, 1)
    path, result = train(frame, tmp_path, "y", "--task", "regression")
    assert "Loss: poisson, since" in result.err
    values = Predictor(path).predict(fresh)
    assert values.min() > 0
    assert Predictor(path).predict(frame).sum() == pytest.approx(frame["y"].sum(), rel=1e-3)
    assert values.sum() == pytest.approx(fresh["y"].sum(), rel=0.05)


@pytest.mark.parametrize(
    ("settings_", "loss", "can_be_negative"),
    [
        ({}, "squared", False),
        ({"loss": "absolute"}, "absolute", False),
        ({"loss": "squared"}, "squared", True),
        ({"preset": "paper", "max_epochs": 30}, "squared", True),
    ],
)
def test_only_the_plain_squared_loss_may_go_below_zero(settings_, loss, can_be_negative):
    x = pd.DataFrame({"x": np.random.default_rng(0).uniform(-1, 2, 600)})
    fitted = HDENetRegressor(**{"preset": "fast"} | settings_).fit(x, x["x"].clip(0))
    assert fitted.predictor_.card.table.target.loss == loss
    assert (fitted.predict(x).min() < 0) == can_be_negative


def test_each_loss_finds_its_own_centre():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"group": rng.choice(["a", "b"], 4000)})
    y = rng.exponential(np.where(x["group"] == "a", 1, 5))
    asked = pd.DataFrame({"group": ["a", "b"]})
    for loss, share in {"squared": 1, "poisson": 1, "absolute": np.log(2)}.items():
        found = HDENetRegressor("fast", loss=loss, n_members=4).fit(x, y).predict(asked)
        assert found == pytest.approx([share, 5 * share], rel=0.12), loss


@settings(max_examples=40)
@given(st.floats(-5, 5), st.floats(1e-3, 1e4), st.floats(1e-3, 1e4))
def test_the_prediction_is_proportional_to_the_exposure(folder, risk, first, second):
    a, b = Predictor(folder / "claims.onnx").predict({"risk": [risk] * 2, "years": [first, second]})
    assert a / first == pytest.approx(b / second, rel=1e-6)


def test_an_exposure_gives_the_true_rate_and_intervals_that_follow_it(folder):
    model, fresh = Predictor(folder / "claims.onnx"), claims(20_000, 1)
    assert model.predict({"risk": [0, 1], "years": [1, 1]}) == pytest.approx([0.3, 0.815], rel=0.15)
    low, high = model.predict_interval(fresh, 0.9)
    is_inside = (low <= fresh["y"]) & (fresh["y"] <= high)
    assert is_inside.groupby(pd.qcut(fresh["years"], 5)).mean().min() > 0.88
    true_width = np.subtract(*stats.poisson.interval(0.9, model.predict(fresh))[::-1])
    assert np.mean(high - low) == pytest.approx(true_width.mean(), rel=0.15)


@pytest.mark.parametrize("cell", [0, -1, None, "NA"])
def test_a_bad_exposure_is_an_error_that_names_the_row(folder, served, tmp_path, cell):
    rows = [{"risk": 0, "years": 1}, {"risk": 0, "years": cell}]
    with pytest.raises(DataError, match=r'row 1, column "years": an exposure must be'):
        Predictor(folder / "claims.onnx").predict(rows)
    good, bad = served.predict(rows, "/models/claims/predict?on_error=row&interval=0.9")
    assert (list(good), "above 0" in bad["error"]) == (["value", "low", "high"], True)
    frame = claims(50).astype(object)
    frame.loc[7, "years"] = cell
    assert (
        'row 8 (line 9), column "years"'
        in train(frame, tmp_path, "y", "--exposure", "years")[1].err
    )


def test_a_negative_label_under_poisson_names_its_row(tmp_path):
    frame = claims(50)
    frame.loc[3, "y"] = -2
    result = train(frame, tmp_path, "y", "--loss", "poisson")[1]
    assert (result.code, 'row 4 (line 5), column "y": -2 is negative' in result.err) == (2, True)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.9, 0.955, 0.99])
def test_an_interval_covers_its_level_and_its_width_follows_the_row(folder, level):
    fresh = noisy(20_000, 1)
    low, high = Predictor(folder / "noisy.onnx").predict_interval(fresh, level)
    is_inside = (low <= fresh["y"]) & (fresh["y"] <= high)
    assert is_inside.mean() == pytest.approx(level, abs=0.1 * (level * (1 - level)) ** 0.5)
    widths = pd.Series(high - low) / (2 * stats.norm.ppf((1 + level) / 2))
    narrow, middle, wide = widths.groupby(pd.qcut(fresh["size"], 3)).median()
    assert (middle, wide) == pytest.approx((1.1, 1.7), rel=0.3)
    assert narrow < 0.55 * wide  # the noise's own sizes are 0.5 and 1.7


@settings(max_examples=60)
@given(st.lists(st.floats(0.5, 0.99), min_size=2, max_size=2), st.sampled_from(["noisy", "claims"]))
def test_a_wider_level_holds_a_narrower_one_and_the_prediction(folder, levels, name):
    rng, model = np.random.default_rng(0), Predictor(folder / f"{name}.onnx")
    wild = pd.DataFrame(rng.standard_cauchy((200, 4)), columns=["x", "size", "risk", "years"])
    wild["years"] = wild["years"].abs()
    (low, high), (lower, higher) = (model.predict_interval(wild, p) for p in sorted(levels))
    steps = np.diff([lower, low, model.predict(wild), high, higher], axis=0)
    assert (steps >= -1e-9).all()


def test_amounts_that_are_mostly_zero_are_covered_where_they_are_not():
    def table(seed):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame({"chance": rng.uniform(0, 0.6, 5000)})
        return x, (rng.random(5000) < x["chance"]) * rng.lognormal(5, 1, 5000)

    (x, y), (fresh, truth) = table(0), table(1)
    low, high = HDENetRegressor("fast").fit(x, y).predict_interval(fresh)
    is_inside = (low <= truth) & (truth <= high)
    assert low.min() == 0
    assert is_inside.groupby(pd.qcut(fresh["chance"], 5)).mean().min() > 0.88


def test_under_time_the_latest_rows_calibrate(tmp_path):
    rng, days = np.random.default_rng(0), pd.date_range("2020-01-01", periods=1500)
    frame = pd.DataFrame({"day": days, "x": rng.normal(size=1500)})
    frame["y"] = frame["x"] + rng.normal(size=1500) * np.where(np.arange(1500) < 1200, 0.2, 1)
    path = trained(frame, tmp_path, "y", "--time", "day", "--ignore", "day")
    low, high = Predictor(path).predict_interval({"x": [0.0]}, 0.9)
    assert high - low >= 2 * 1.645 * 0.85


def test_every_interface_gives_the_same_interval(folder, served, tmp_path):
    frame = noisy(5, 2).drop(columns="y")
    expected = np.array(Predictor(folder / "noisy.onnx").predict_interval(frame, 0.8)).T
    frame.to_csv(tmp_path / "rows.csv", index=False)

    def post(accept):
        options = {"json": records(frame), "headers": {"accept": accept}}
        return served.post("/predict?interval=0.8", **options).content

    for table in (
        pd.DataFrame(json.loads(post("application/json"))["predictions"]),
        pd.read_csv(io.BytesIO(post("text/csv"))),
        pa.ipc.open_stream(post(ARROW)).read_pandas(),
        cli("predict", folder / "noisy.onnx", tmp_path / "rows.csv", "--interval", 0.8).table,
    ):
        np.testing.assert_allclose(table[["low", "high"]], expected, atol=1e-5)
    assert list(served.predict(records(frame))[0]) == ["value"]


def test_train_and_evaluate_give_cover_and_width(folder):
    noisy(5000, 3).to_csv(folder / "new.csv", index=False)
    found = cli("evaluate", folder / "noisy.onnx", folder / "new.csv", "--json").json
    assert found["cover"] == pytest.approx(0.9, abs=0.03)
    assert found["width"] == pytest.approx(2 * 1.645 * 1.1, rel=0.1)
    assert "interval cover" in cli("inspect", folder / "noisy.onnx").out


def test_an_interval_that_cannot_be_given_is_a_clear_error(served, tmp_path):
    small = trained(noisy(60), tmp_path, "y", quick=True)
    assert inspect(small)["target"]["ranges"]["n_rows"] == 30
    assert len(Predictor(small).predict_interval(noisy(3), 0.96)[0]) == 3
    for model, level, words in (
        (
            small,
            0.99,
            "needs at least 99 validation rows, and this model had 30; the widest is 0.96",
        ),
        (small, 0.4, "from 0.5 to 0.99"),
        (small, float("nan"), "from 0.5 to 0.99"),
        (DEMO, 0.9, "needs a regression"),
        (ROOT / "tests/formats/1-regression.onnx", 0.9, "retrain"),
    ):
        predictor = Predictor(model)
        row = PENGUIN if model == DEMO else inspect_example(predictor)
        with pytest.raises(HdenetError, match=words):
            predictor.predict_interval([row], level)
    for path in ("/predict?interval=90", "/predict?interval=x", "/invocations?interval=0.9"):
        assert served.post(path, json={"inputs": {"x": 1, "size": 1}}).status_code == 400


def inspect_example(predictor):
    return {column.name: column.example() for column in predictor.card.table.columns}


def test_a_skewed_sum_of_effects_with_little_noise_can_get_the_squared_loss():
    def chosen(seed):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame({"a": rng.normal(size=1000), "flag": 1 * (rng.random(1000) < 0.1)})
        y = 10 + 1000 * x["flag"] + 5 * x["a"] + rng.normal(size=1000)
        target = HDENetRegressor("fast").fit(x, y.clip(0)).predictor_.card.table.target
        return target.loss, target.floor

    assert ("squared", 0) in map(chosen, range(4))


def test_one_wild_label_is_named_and_does_not_hurt_the_absolute_loss(tmp_path):
    frame, fresh = noisy(1000), noisy(2000, 1)
    frame.loc[5, "y"] = 1e9
    assert "One label, 1000000000, is so far" in train(frame, tmp_path, "y", quick=True)[1].err
    model = Predictor(trained(frame, tmp_path, "y", "--loss", "absolute"))
    assert np.abs(model.predict(fresh) - 3 * fresh["x"]).mean() < 0.25
    low, high = model.predict_interval(fresh)
    assert np.mean(high - low) < 5


def test_a_few_heavy_rows_cannot_calibrate_an_interval():
    frame = noisy(1000)
    weights = np.where(np.arange(1000) % 100 == 0, 1e4, 1)
    fitted = HDENetRegressor("fast", max_epochs=2).fit(frame[["x"]], frame["y"], weights)
    with pytest.raises(HdenetError, match="uneven weights count less"):
        fitted.predict_interval(frame[["x"]], 0.95)
