"""Thresholds at prediction, and comparing models."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from hdenet import HdenetError, Predictor
from hdenet_training import HDENetRegressor
from tests.running import DEMO, Server, cli, records, train, trained

pytestmark = pytest.mark.filterwarnings("ignore::hdenet.DataWarning")


def frauds(n_rows, seed=0):
    """Even the riskiest row is honest more often than not."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((n_rows, 2)), columns=["risk", "noise"])
    is_fraud = rng.random(n_rows) < 0.3 * frame["risk"] ** 3
    frame["shop"] = rng.choice(["a", "b", None], n_rows, p=[0.6, 0.3, 0.1])
    return frame.assign(y=np.where(is_fraud, "fraud", "honest"))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frauds")
    good, result = train(frauds(3000), folder, "y", name="good")
    trained(frauds(3000), folder, "y", "--ignore", "risk", name="blind")
    fresh = frauds(3000, 1).assign(w=np.resize([0, 1, 3], 3000))
    fresh.to_csv(folder / "fresh.csv", index=False)
    return good, result, fresh, folder / "fresh.csv"


def test_a_model_that_never_flags_is_offered_a_threshold_that_does(fitted):
    good, result, fresh, _ = fitted
    offered = float(re.search(r'never predicts "fraud".*--threshold ([\d.]+)', result.err)[1])
    assert "fraud" not in Predictor(good).predict(fresh)
    flagged = Predictor(good, threshold=offered).predict(fresh) == "fraud"
    assert metrics.recall_score(fresh["y"] == "fraud", flagged) > 0.3


def test_every_interface_applies_a_threshold_to_its_own_request_alone(fitted):
    good, _, fresh, path = fitted
    expected = np.where(
        Predictor(good).predict_proba(fresh)[:, 0] >= 0.1, "fraud", "honest"
    ).tolist()
    assert (
        pickle.loads(pickle.dumps(Predictor(good, threshold=0.1))).predict(fresh).tolist()
        == expected
    )
    assert cli("predict", good, path, "--threshold", 0.1).table["prediction"].tolist() == expected
    with Server(good) as server:
        rows = records(fresh[:200])
        assert [r["label"] for r in server.predict(rows, "/predict?threshold=0.1")] == expected[
            :200
        ]
        reply = server.post("/invocations?threshold=0.1", json={"instances": rows}).json()
        assert reply["predictions"] == expected[:200]
        assert {row["label"] for row in server.predict(rows)} == {"honest"}
        assert server.post("/predict?threshold=1", json=rows).status_code == 400
    with pytest.raises(HdenetError, match="two classes, not 3"):
        Predictor(DEMO, threshold=0.2)


def test_evaluate_takes_weights_a_threshold_and_groups(fitted):
    good, _, fresh, path = fitted
    options = "--weight", "w", "--threshold", 0.1, "--by", "shop"
    found = cli("evaluate", good, path, *options, "--json").json
    chances = Predictor(good).predict_proba(fresh)[:, 0].astype(float)
    for scores, rows in ((found, fresh.index), (found["by"]["(missing)"], fresh["shop"].isna())):
        truth, weights = (fresh["y"] == "fraud")[rows], fresh["w"][rows]
        given = {"sample_weight": weights}
        assert scores["n_rows"] == (weights > 0).sum()
        assert scores["log_loss"] == pytest.approx(
            metrics.log_loss(truth, chances[rows], **given), rel=1e-5
        )
        assert scores["accuracy"] == pytest.approx(
            metrics.accuracy_score(truth, chances[rows] >= 0.1, **given)
        )
    assert list(found["by"]) == ["a", "b", "(missing)"]
    assert "(missing)" in cli("evaluate", good, path, *options).out
    assert len(cli("evaluate", good, path, "--by", "risk", "--json").json["by"]) == 10


def test_against_gives_the_paired_difference_and_a_plain_verdict(fitted):
    good, _, fresh, path = fitted
    blind, is_honest = good.with_name("blind.onnx"), (fresh["y"] == "honest").to_numpy(int)
    new, old = (
        -np.log(Predictor(m).predict_proba(fresh)[np.arange(3000), is_honest])
        for m in (good, blind)
    )
    found = cli("evaluate", good, path, "--against", blind, "--json").json["against"]
    assert found["difference"]["log_loss"] == pytest.approx(np.mean(new - old), abs=1e-6)
    assert found["margins"]["log_loss"] == pytest.approx(
        1.96 * np.std(new - old) / 3000**0.5, rel=0.2
    )
    assert "The new model is better" in cli("evaluate", good, path, "--against", blind).out
    assert "The new model is worse" in cli("evaluate", blind, path, "--against", good).out
    assert "Neither model is clearly better" in cli("evaluate", good, path, "--against", good).out
    flipped = trained(frauds(3000), good.parent, "y", "--positive", "honest", name="flipped")
    found = cli("evaluate", good, path, "--against", flipped, "--json").json["against"]
    assert found["difference"]["pr_auc"] == pytest.approx(0, abs=1e-3)
    assert "cannot be compared" in cli("evaluate", good, path, "--against", DEMO).err


def test_amounts_get_relative_error_and_bias_and_columns_their_importance(tmp_path):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((800, 3)), columns=["weak", "noise", "strong"]).assign(same=1)
    y = x["weak"] + 3 * x["strong"]
    model = HDENetRegressor("fast").fit(x, y)
    assert model.feature_importances_ == pytest.approx([0.25, 0, 0.75, 0], abs=0.04)
    model.export(tmp_path / "m.onnx")
    x.assign(target=2 * y).to_csv(tmp_path / "doubled.csv", index=False)
    found = cli("evaluate", tmp_path / "m.onnx", tmp_path / "doubled.csv", "--json").json
    assert (found["bias"], found["relative_error"]) == pytest.approx((-0.5, 0.5), abs=0.01)
