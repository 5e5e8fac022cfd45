"""The default preset: teachers, their student, and what is said of them."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from hdenet import HdenetError, Predictor, TrainingWarning
from hdenet_training import HDENetClassifier, HDENetRegressor, recipes
from tests.running import cli, inspect, train, trained
from tests.tables import planted
from tests.test_text import reviews

pytestmark = pytest.mark.filterwarnings("ignore::hdenet.DataWarning")

QUICK = {"n_members": 8, "max_epochs": 4}
FRAME = planted(400)
X = FRAME.drop(columns=["y", "amount"])


def weights(model):
    return {each.name: each.weight for each in model.predictor_.card.teaching.teachers}


@pytest.mark.slow
def test_train_shows_each_stage_and_says_who_taught(tmp_path):
    options = "--ignore", "amount", "--report", tmp_path / "r.html"
    path, result = train(FRAME, tmp_path, "y", *options, preset="default")
    for stage in ("Fitting networks", "LightGBM", "CatBoost", "Making up rows", "Teaching the"):
        assert stage in result.err
    for text in (result.out, cli("inspect", path).out):
        assert "The file holds the student" in text
    teaching = inspect(path)["teaching"]
    assert [each["name"] for each in teaching["teachers"]] == ["networks", "LightGBM", "CatBoost"]
    assert sum(each["weight"] for each in teaching["teachers"]) == pytest.approx(1)
    assert teaching["student_loss"] == inspect(path)["validation"]["scores"]["log_loss"]

    again = trained(FRAME, tmp_path, "y", "--ignore", "amount", name="again", preset="default")
    assert again.read_bytes() == path.read_bytes()
    ensemble = trained(FRAME, tmp_path, "y", "--ignore", "amount", name="ensemble")
    assert inspect(ensemble)["teaching"] is None
    assert path.stat().st_size < ensemble.stat().st_size / 3
    assert sorted(each.suffix for each in tmp_path.iterdir() if each.suffix != ".csv") == [
        *(".html", ".onnx", ".onnx", ".onnx")
    ]


def test_the_student_comes_close_to_the_true_probabilities(models):
    fresh = planted(4000, seed=1)
    truth = expit(3 * (2 * fresh["x"] + 3 * (fresh["colour"] == "red") - 1))
    model = Predictor(models / "planted.onnx")
    found = log_loss(fresh["y"], model.predict_proba(fresh))
    assert model.card.teaching.shipped == "student"
    assert found < log_loss(fresh["y"], truth) + 0.02
    validation = model.card.validation
    assert abs(validation.scores["log_loss"] - found) < 1.5 * validation.margins["log_loss"]


def test_a_teacher_that_learns_by_heart_does_not_flatter_the_scores():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(800, 3)), rng.integers(2, size=800)
    card = HDENetClassifier(teacher=KNeighborsClassifier(1), **QUICK).fit(x, y).predictor_.card
    assert card.validation.scores["roc_auc"] < 0.6
    assert min(each.loss for each in card.teaching.teachers) > 0.67  # a coin's is 0.693


class Formula(RegressorMixin, BaseEstimator):
    """Knows the truth beforehand, as a pretrained model may, and needs the columns as they were."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        assert list(X.dtypes) == [np.float64, np.float64, np.int64, "category"]
        return np.sin(4 * X["a"] * X["b"]) + (X["kind"] == "up") + X["n"] / 50


def formula_rows(n_rows, seed):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 2)), columns=["a", "b"])
    x["n"], x["kind"] = rng.integers(50, size=n_rows), rng.choice(["up", "down"], n_rows)
    return x.astype({"kind": "category"})


def test_a_users_teacher_passes_on_what_the_rows_alone_cannot_show():
    x, fresh = formula_rows(150, 0), formula_rows(2000, 1)
    y = Formula().predict(x) + np.random.default_rng(2).normal(0, 0.3, 150)
    alone, taught = HDENetRegressor("fast").fit(x, y), HDENetRegressor(teacher=Formula()).fit(x, y)
    errors = [np.std(model.predict(fresh) - Formula().predict(fresh)) for model in (alone, taught)]
    assert weights(taught)["Formula"] > 0.7
    assert errors[1] < errors[0] / 2


def test_any_classifier_teaches_whether_or_not_it_reads_the_cells():
    by_name = make_column_transformer((OneHotEncoder(), ["colour"]), ("passthrough", ["x"]))
    teachers = [
        make_pipeline(by_name, LogisticRegression(C=100)),
        RandomForestClassifier(10),  # takes no text, and has no seed
        RidgeClassifier(),  # has no probabilities
    ]
    model = HDENetClassifier(teacher=teachers, **QUICK)
    first, second = (clone(model).fit(X, FRAME["y"], 1 + np.arange(400) % 2) for _ in "ab")
    assert first.predictor_.data == second.predictor_.data
    losses = {each.name: each.loss for each in first.predictor_.card.teaching.teachers}
    assert max(losses[type(each).__name__] for each in teachers) < 0.35
    assert max(weights(first), key=weights(first).get) == "Pipeline"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"teacher": "catboost"}, "must be a scikit-learn estimator"),
        ({"teacher": RidgeClassifier}, "must be a scikit-learn estimator"),
        ({"teacher": RidgeClassifier(), "preset": "fast"}, "needs the preset default or best"),
        ({"teacher": RidgeClassifier(alpha=-1)}, "RidgeClassifier cannot be fitted: .*alpha"),
    ],
)
def test_a_teacher_that_cannot_teach_is_named(settings, message):
    with pytest.raises(HdenetError, match=message):
        HDENetClassifier(max_epochs=1, **settings).fit(X, FRAME["y"])


def test_the_ensemble_is_shipped_if_the_student_falls_short(monkeypatch):
    short = recipes.COURSES["default"][0]._replace(n_steps=1, n_made_up_rows=100)
    monkeypatch.setitem(recipes.COURSES, "default", (short,))
    settings = {"n_members": 4, "max_epochs": 1}
    x, y = planted(6000)[["x", "colour"]], planted(6000)["y"]
    with pytest.warns(TrainingWarning, match="owes nothing to .RidgeClassifier"):
        model = HDENetClassifier(teacher=RidgeClassifier(), **settings).fit(x, y)
    assert model.predictor_.card.teaching.shipped == "ensemble"
    expected = HDENetClassifier("fast", **settings).fit(x, y).predict_proba(X[["x", "colour"]])
    assert np.array_equal(model.predict_proba(X[["x", "colour"]]), expected)


@pytest.mark.parametrize("role", ["time", "split", "groups"])
def test_a_student_learns_text_under_each_way_to_validate(role):
    frame, fresh = reviews(400), reviews(200, 1)
    cells = {
        "time": pd.date_range("2024-01-01", periods=400),
        "split": np.resize(["train"] * 3 + ["val", "test"], 400),
        "groups": np.arange(400) // 4,
    }
    model = HDENetClassifier(**QUICK).fit(frame[["review", "x"]], frame["y"], **{role: cells[role]})
    assert model.predictor_.card.teaching.shipped == "student"
    assert model.score(fresh[["review", "x"]], fresh["y"]) > 0.95


def test_a_class_with_one_row_is_no_obstacle():
    y = np.where(np.arange(400) == 7, "lone", FRAME["y"])
    model = HDENetClassifier(teacher=RidgeClassifier(), **QUICK).fit(X, y)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize(("n_rows", "time_limit"), [(60, None), (400, 3)])
def test_too_few_rows_or_seconds_go_to_the_ensemble_alone(n_rows, time_limit):
    model = HDENetClassifier(time_limit=time_limit, **QUICK).fit(X[:n_rows], FRAME["y"][:n_rows])
    assert model.predictor_.card.teaching is None


@pytest.mark.slow
def test_the_best_preset_tries_more_teachers():
    model = HDENetClassifier("best", time_limit=8, **QUICK).fit(X, FRAME["y"])
    fresh = planted(500, seed=1)
    assert model.predictor_.card.teaching.teachers[1].name == "LightGBM"
    assert model.score(fresh[list(X)], fresh["y"]) > 0.88


@pytest.mark.parametrize("loss", ["absolute", "squared"])
def test_the_trees_learn_each_loss_on_its_scale_with_an_exposure(loss):
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.normal(size=600), "years": rng.uniform(0.2, 3, 600)})
    y = x["years"] * np.where(x["x"] > 0, 30, 10) + rng.normal(0, 1, 600)
    model = HDENetRegressor(loss=loss, exposure="years", **QUICK).fit(x, y)
    assert max(each.loss for each in model.predictor_.card.teaching.teachers[1:]) < 4
    asked = pd.DataFrame({"x": [-1, 1, 1], "years": [1, 1, 2]})
    assert model.predict(asked) == pytest.approx([10, 30, 60], rel=0.05)
