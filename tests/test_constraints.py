"""Monotone columns hold in the compiled file, for any row, even against the data."""

import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdenet import Predictor
from hdenet_training import HDENetClassifier, HDENetRegressor
from tests.running import train

pytestmark = pytest.mark.filterwarnings("ignore::hdenet.DataWarning")

RULES = {"increasing": ["up"], "decreasing": ["down"]}
CASES = {
    "values": (HDENetRegressor, {"preset": "fast"}),
    "counts": (HDENetRegressor, {"exposure": "years", "max_epochs": 4}),
    "paper": (HDENetRegressor, {"preset": "paper", "max_epochs": 10}),
    "plr": (HDENetRegressor, {"preset": "fast", "routings": ["plr"], "max_epochs": 5}),
    "best": (HDENetRegressor, {"preset": "best", "time_limit": 3}),
    "positive first": (HDENetClassifier, {"preset": "fast", "positive": False}),
    "positive last": (HDENetClassifier, {"positive": True, "max_epochs": 4}),
}


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["free", "up", "down"])
    return x.assign(kind=rng.choice(["a", "b"], n_rows), years=rng.uniform(0.5, 2, n_rows))


@functools.cache
def contrary(case):
    """The labels wave up and down in both columns, and tempt the model to break the rules."""
    estimator, options = CASES[case]
    x = table(1000)
    y = np.sin(3 * x["up"]) + x["up"] * np.sign(x["free"]) + np.cos(3 * x["down"]) - x["down"] / 2
    y = y > 0 if estimator is HDENetClassifier else np.exp(y / 2)
    return Predictor(estimator(**RULES, **options).fit(x, y).predictor_.data)


WILD = st.floats(-4, 4) | st.floats(-1e12, 1e12)


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=40)
@given(st.lists(st.none() | WILD, min_size=2, max_size=2), st.sampled_from(["a", "b", "new", None]))
def test_the_output_never_moves_the_wrong_way(case, others, kind):
    model, far = contrary(case), np.logspace(1, 15, 30)
    grid = np.r_[-far[::-1], np.linspace(-5, 5, 300), far]
    target = model.card.table.target
    for name, other, way in (("up", "down", 1), ("down", "up", -1)):
        rows = pd.DataFrame({name: grid, other: others[0], "free": others[1], "kind": kind})
        rows["years"] = 1.5
        found = (
            model.predict_proba(rows)[:, target.positive] if target.classes else model.predict(rows)
        )
        # float32 rounds, and no further fall may add up.
        fall = np.maximum.accumulate(way * found) - way * found
        assert fall.max() <= 2e-6 * max(1, np.abs(found).max())


@pytest.mark.slow
def test_a_true_rule_costs_little_even_where_the_columns_interact():
    def labelled(seed):
        x = table(3000, seed)
        steep = np.where(x["kind"] == "a", 3, 0.5)
        truth = (
            steep * np.tanh(2 * x["up"]) + np.minimum(x["up"], -x["down"]) + np.sin(2 * x["free"])
        )
        return x, truth + np.random.default_rng(seed).normal(0, 0.3, 3000)[::-1]

    (x, y), (fresh, truth) = labelled(0), labelled(1)
    held, free = (
        HDENetRegressor("fast", **rules).fit(x, y).predict(fresh) for rules in (RULES, {})
    )
    assert np.std(held - truth) < 1.1 * np.std(free - truth)


@pytest.mark.parametrize(("rule", "way"), [("increasing", 1), ("decreasing", -1)])
def test_a_boolean_column_takes_a_rule_too(rule, way):
    x = table(800).assign(day=pd.date_range("2024-01-01", periods=800), flag=lambda x: x["up"] > 0)
    fitted = HDENetRegressor("fast", **{rule: "flag"}).fit(
        x.drop(columns="up"), x["flag"] * x["free"]
    )
    on, off = (fitted.predict(x.drop(columns="up").assign(flag=flag)) for flag in (True, False))
    assert (way * (on - off)).min() >= -2e-6
    assert (way * (on - off)).max() > 0.5


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--increasing", "kind"], '"kind" is read as categorical'),
        (["--increasing", "up", "--ignore", "up"], '"up" is left out'),
        (["--increasing", "up", "--decreasing", "UP"], "both --increasing and --decreasing"),
        (["--increasing", "nothing"], '"nothing"'),
        (["--increasing", "years", "--exposure", "years"], "is the exposure"),
        (["--increasing", "up", "--task", "classification"], "two classes, not 3"),
        (["--loss", "poisson", "--task", "classification"], "need a regression"),
    ],
)
def test_a_rule_that_cannot_hold_is_an_error(tmp_path, options, words):
    frame = table(60).assign(y=np.resize([0.5, 1.5, 2.5], 60))
    result = train(frame, tmp_path, "y", *options)[1]
    assert (result.code, words in result.err) == (2, True), result.err
