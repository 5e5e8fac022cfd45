"""Scores are right, and do not flatter."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from hdenet import Predictor
from hdenet.model.predictions import Predictions
from hdenet.model.scores import margins, scores
from hdenet.model.targets import Target
from tests.fitting import dataset_of
from tests.running import cli, inspect, train, trained
from tests.tables import planted


def noise(n, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 5)).round(4)).add_prefix("x")
    return frame.assign(y=rng.integers(0, 2, n))


def validation(path):
    return inspect(path)["validation"]


def test_evaluate_agrees_with_scikit_learn(models, tmp_path):
    fresh = planted(400, seed=1)
    fresh.to_csv(tmp_path / "t.csv", index=False)
    found = cli("evaluate", models / "planted.onnx", tmp_path / "t.csv", "--json").json
    predictor = Predictor(models / "planted.onnx")
    labels, up = predictor.predict(fresh), predictor.predict_proba(fresh)[:, 1].astype(float)
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(fresh["y"], labels))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(fresh["y"], up), abs=1e-5)
    assert found["confusion_matrix"] == metrics.confusion_matrix(fresh["y"], labels).tolist()
    assert "Confusion matrix" in cli("evaluate", models / "planted.onnx", tmp_path / "t.csv").out

    found = cli("evaluate", models / "amounts.onnx", tmp_path / "t.csv", "--json").json
    pair = fresh["amount"], Predictor(models / "amounts.onnx").predict(fresh)
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(*pair))
    assert found["r2"] == pytest.approx(metrics.r2_score(*pair))


def test_evaluate_counts_a_rare_class_that_the_model_lacks_as_errors(models, tmp_path):
    fresh = planted(100, seed=1)
    fresh.loc[:4, "y"] = "sideways"
    fresh.to_csv(tmp_path / "t.csv", index=False)
    result = cli("evaluate", models / "planted.onnx", tmp_path / "t.csv", "--json")
    right = Predictor(models / "planted.onnx").predict(fresh) == fresh["y"]
    assert result.json["accuracy"] == pytest.approx(right.mean())
    assert sum(result.json["confusion_matrix"][2]) == 5
    assert "no class for 5 of 100 rows" in result.err


def test_evaluate_refuses_labels_of_which_many_are_unknown(models, tmp_path):
    planted(3).assign(y=["up", "sideways", "down"]).to_csv(tmp_path / "t.csv", index=False)
    result = cli("evaluate", models / "planted.onnx", tmp_path / "t.csv")
    assert result.code == 2
    assert 'row 2 (line 3), column "y": "sideways" is not among the classes' in result.err


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(2, 4))
def test_weighted_scores_with_ties_agree_with_scikit_learn(seed, k):
    rng = np.random.default_rng(seed)
    y, weights = np.r_[:k, rng.integers(0, k, 60)], rng.uniform(0.1, 2, 60 + k)
    p = rng.integers(1, 4, (len(y), k)).astype(float)
    p /= p.sum(axis=1, keepdims=True)
    target = Target(name="y", task="classification", classes=list(range(k)))
    found = scores(Predictions.of(target, p), y.astype(float), weights)
    how = {"average": "macro", "sample_weight": weights}
    prf = metrics.precision_recall_fscore_support(y, p.argmax(axis=1), zero_division=0, **how)
    assert [found["precision"], found["recall"], found["f1"]] == pytest.approx(prf[:3])
    assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(np.eye(k)[y], p, **how))
    assert found["pr_auc"] == pytest.approx(metrics.average_precision_score(np.eye(k)[y], p, **how))


def test_calibration_error_worked_by_hand():
    target = Target(name="y", task="classification", classes=[0, 1], positive=1)
    p = np.array([[0.75, 0.25]] * 4 + [[0.15, 0.85]] * 4)
    found = scores(Predictions.of(target, p), np.array([1.0, 0, 0, 0, 1, 1, 0, 0]))
    assert found["calibration_error"] == pytest.approx((0 + 0.35) / 2)


def test_copies_of_a_row_stay_on_one_side(tmp_path):
    path, result = train(pd.concat([noise(300)] * 4), tmp_path, "y")
    assert "75.0% of the rows repeat another" in result.err
    assert validation(path)["scores"]["roc_auc"] < 0.7


@pytest.mark.parametrize(
    ("n_columns", "n_levels", "n_copies"), [(4, 6, 9), (3, 6, 9), (2, 20, 9), (4, 6, 25)]
)
def test_oversampled_rows_of_a_few_categories_stay_on_one_side(n_columns, n_levels, n_copies):
    rng = np.random.default_rng(0)
    frame = "v" + pd.DataFrame(rng.integers(0, n_levels, (600, n_columns))).astype(str)
    frame = frame.add_prefix("c").assign(y=rng.random(600) < 0.1)
    rare = np.flatnonzero(frame["y"])
    originals = np.r_[np.arange(600), rng.choice(rare, len(rare) * n_copies)]
    folds = dataset_of(frame.iloc[originals], "y").split(4, seed=0).folds
    assert pd.Series(folds).groupby(originals).nunique().max() == 1
    assert np.mean(frame["y"].to_numpy()[originals][folds >= 0]) > 0.3


def test_columns_that_follow_from_one_another_do_not_make_rows_copies(tmp_path):
    rng = np.random.default_rng(0)
    town = rng.integers(0, 60, 1200)
    frame = "v" + pd.DataFrame({"town": town, "county": town // 6, "state": town // 20}).astype(str)
    path = trained(frame.assign(y=rng.permutation(60)[town] < 30), tmp_path, "y")
    assert validation(path)["scores"]["accuracy"] > 0.95


@pytest.mark.parametrize("scale", [1, 10**6, 1e-3])
@pytest.mark.slow
def test_a_frequency_table_fits_as_its_expansion_does(tmp_path, scale):
    rng = np.random.default_rng(0)
    shares = rng.integers(5, 95, 30)
    cells = pd.DataFrame({"town": [f"t{i // 2}" for i in range(30)], "sex": ["f", "m"] * 15})
    frame = pd.concat([cells.assign(y="yes", n=shares), cells.assign(y="no", n=100 - shares)])
    path, result = train(frame.assign(n=frame["n"] * scale), tmp_path, "y", "--weight", "n")
    assert "read as counts" in result.err
    assert np.abs(Predictor(path).predict_proba(cells)[:, 1] - shares / 100).mean() < 0.05


@pytest.mark.parametrize("is_class", [False, True])
def test_a_grid_of_weighted_averages_is_no_frequency_table(tmp_path, is_class):
    rng = np.random.default_rng(0)
    frame = "v" + pd.DataFrame({"a": np.arange(180) // 12, "b": np.arange(180) % 12}).astype(str)
    y = rng.normal(size=180)
    frame = frame.assign(y=y > 0 if is_class else y, sales=rng.integers(5, 60, 180))
    scores = validation(trained(frame, tmp_path, "y", "--weight", "sales"))["scores"]
    assert scores["roc_auc"] < 0.75 if is_class else scores["r2"] < 0.2


def test_time_with_groups_cuts_in_time_or_stops(tmp_path):
    frame = noise(600).assign(day=np.arange(600) // 2)
    earlier = dataset_of(
        frame.assign(g=(frame.index + 5) // 10), "y", time="day", group="g"
    ).earlier
    assert (len(earlier.rows), len(earlier.test)) == (475, 120)
    panel = frame.assign(g=frame.index % 20)
    assert "cannot both hold" in train(panel, tmp_path, "y", "--time", "day", "--group", "g")[1].err


def test_survey_weights_are_not_counts_and_put_no_name_in_the_file(tmp_path):
    frame = noise(300).assign(w=np.arange(300) + 900, name=[f"person-{i}" for i in range(300)])
    path = trained(frame, tmp_path, "y", "--weight", "w")
    assert (inspect(path)["n_rows"], b"person-" in path.read_bytes()) == (300, False)
    assert validation(path)["scores"]["roc_auc"] < 0.7


def test_a_table_with_few_possible_rows_is_not_split_by_them(tmp_path):
    kinds = np.random.default_rng(0).choice(list("abcdef"), 600)
    path = trained(pd.DataFrame({"kind": kinds, "y": np.isin(kinds, ["a", "d"])}), tmp_path, "y")
    assert validation(path)["scores"]["accuracy"] == 1


def test_a_group_stays_on_one_side(tmp_path):
    visits = pd.concat([noise(200).assign(patient=[f"p{i}" for i in range(200)])] * 6)
    visits["x0"] += np.random.default_rng(1).normal(0, 0.01, len(visits))
    mixed = validation(trained(visits, tmp_path, "y", "--ignore", "patient"))
    grouped = validation(trained(visits, tmp_path, "y", "--group", "patient"))
    assert grouped["scores"]["roc_auc"] < 0.75 < 0.9 < mixed["scores"]["roc_auc"]


def test_time_validates_on_the_latest_rows(tmp_path):
    frame = noise(500).assign(day=pd.date_range("2024-01-01", periods=500))
    frame["y"] = (frame["x0"] > 0) ^ (frame.index >= 400)  # the rule flips in the last fifth
    found = validation(
        trained(frame.sample(frac=1, random_state=0), tmp_path, "y", "--time", "day")
    )
    assert found["n_rows"] == 100
    assert found["scores"]["roc_auc"] < 0.5


def test_time_ships_a_model_of_all_rows_and_scores_one_that_never_saw_the_latest(tmp_path):
    rng = np.random.default_rng(0)
    month = rng.integers(0, 50, 1500)
    frame = pd.DataFrame(
        {
            "month": pd.period_range("2020-01", periods=50, freq="M").to_timestamp()[month],
            "town": np.where(month >= 45, rng.choice(["old", "new"], 1500), "old"),
            "area": rng.normal(size=1500).round(2),
        }
    )
    frame["y"] = month + 5 * frame["area"] + 100 * (frame["town"] == "new") + rng.normal(size=1500)
    path, result = train(frame, tmp_path, "y", "--time", "month", "--report", tmp_path / "r.html")
    latest = frame[month == 49]
    errors = Predictor(path).predict(latest) - latest["y"]
    assert np.sqrt(np.mean(errors**2)) < 4
    assert inspect(path)["n_rows"] == 1500
    assert validation(path)["scores"]["rmse"] > 40  # it knew neither the trend's end nor the town
    assert "may flatter" not in result.err
    assert "pass --time month" in train(frame, tmp_path, "y", quick=True)[1].err


def test_no_statistic_of_the_scored_model_comes_from_the_latest_rows():
    frame = noise(500).assign(day=np.arange(500) // 2, kind=np.resize(["a", "b"], 500))
    spoiled = frame.copy()
    spoiled.loc[400:, ["x0", "kind", "y"]] = [99.0, "c", 1]
    first, second = (dataset_of(table, "y", time="day").earlier for table in (frame, spoiled))
    assert first.schema == second.schema
    assert len(first.test) == 100


@pytest.mark.parametrize("classes", [["down", "up", "sideways"], [0, 1, 2]])
def test_test_rows_of_a_class_that_training_lacks_are_errors(tmp_path, classes):
    frame = pd.DataFrame({"x": np.resize([-1.5, 1.5], 300), "y": np.resize(classes[:2], 300)})
    frame = frame.assign(part=["train"] * 200 + ["test"] * 100).astype({"y": object})
    frame.loc[280:289, "y"], frame.loc[290:, "y"] = classes[2], "NA"
    path, result = train(frame, tmp_path, "y", "--split", "part")
    assert inspect(path)["test_scores"]["accuracy"] == pytest.approx(80 / 90)
    assert "no class for 10 of the test rows" in result.err
    assert "Skipped 10 of 300 rows" in result.err


@pytest.mark.parametrize("n", [200, 60_000])
def test_margins_agree_with_the_textbook(n):
    target = Target(name="y", task="classification", classes=[0, 1], positive=1)
    predictions = Predictions.of(target, np.tile([0.3, 0.7], (n, 1)))
    labels = (np.random.default_rng(0).random(n) < 0.7).astype(float)
    expected = 1.96 * labels.std() / n**0.5
    assert margins(predictions, labels)["accuracy"] == pytest.approx(expected, rel=0.2)
    assert margins(predictions, np.ones(n))["accuracy"] == 3 / n
    assert margins(predictions, 1.0 * (np.arange(n) > 1))["roc_auc"] >= 0.4  # of two rows
    copied = np.arange(n // 4).repeat(4)
    found = margins(predictions, labels[copied], groups=copied)
    assert found["accuracy"] == pytest.approx(2 * expected, rel=0.25)


def test_scores_are_printed_with_their_margins_and_no_idle_digits(tmp_path):
    path, result = train(noise(200), tmp_path, "y")
    for out in (
        result.out,
        cli("inspect", path).out,
        cli("evaluate", path, tmp_path / "model.csv").out,
    ):
        assert re.search(r"accuracy +0\.\d\d ± 0\.\d\d +0\.\d\d\n", out)


def test_test_rows_are_scored_and_change_nothing(tmp_path):
    frame = planted(500).assign(part=np.resize(["train", "train", "train", "val", "test"], 500))
    frame = frame.drop(columns="amount")
    spoiled, is_test = frame.copy(), frame["part"] == "test"
    spoiled.loc[is_test, ["y", "x", "colour"]] = ["up", 50.0, "black"]
    first, second = (
        Predictor(trained(table, tmp_path, "y", "--split", "part")) for table in (frame, spoiled)
    )
    seen = frame[frame["part"] == "train"]
    np.testing.assert_array_equal(first.predict_proba(seen), second.predict_proba(seen))
    assert first.card.validation.n_rows == 100
    right = first.predict(frame[is_test]) == frame["y"][is_test]
    assert first.card.test_scores["accuracy"] == pytest.approx(right.mean())


def test_a_column_that_gives_the_label_away_is_named(tmp_path):
    frame = planted(400).drop(columns="amount")
    assert "label away" not in train(frame, tmp_path, "y", quick=True)[1].err
    frame["refund"] = np.where(frame["y"] == "up", frame["x"].abs(), np.nan)
    assert '"refund" alone gives the label away' in train(frame, tmp_path, "y", quick=True)[1].err


def test_a_model_that_learned_nothing_is_called_so(tmp_path):
    frame = planted(400).drop(columns="amount")
    assert "no better than the baseline" not in train(frame, tmp_path, "y")[1].err
    assert "a longer --time-limit" in train(frame, tmp_path, "y", quick=True)[1].err


def test_a_column_that_marks_a_split_is_pointed_out(tmp_path):
    frame = planted(90).assign(part=["train", "Train", "test"] * 30)
    assert "pass --split part" in train(frame, tmp_path, "y", quick=True)[1].err
    assert "pass --split" not in train(frame, tmp_path, "y", "--split", "part", quick=True)[1].err


def test_rows_that_often_recur_with_either_label_validate_like_any_others():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 12))).add_prefix("x")
    frame[:400] = 0.0
    frame["y"] = np.where(np.arange(1000) < 400, rng.random(1000) < 0.5, frame["x0"] > 0)
    folds = dataset_of(frame, "y").split(4, seed=0).folds
    assert np.mean(folds[:400] >= 0) == pytest.approx(0.5, abs=0.1)
