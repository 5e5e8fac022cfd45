import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from hdenet import Predictor, TrainingWarning
from hdenet_training import HDENetClassifier, HDENetRegressor
from tests.running import cli
from tests.tables import planted

SMALL = {
    "preset": "fast",
    "n_members": 2,
    "n_layers": 1,
    "d_hidden": 16,
    "max_epochs": 5,
    "learning_rate": 0.03,
}
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "copies are split and batched otherwise",
}
FRAME = planted(450)
X = FRAME.drop(columns=["y", "amount"])


@pytest.mark.filterwarnings("ignore::hdenet.DataWarning")
@parametrize_with_checks(
    [HDENetClassifier(**SMALL), HDENetRegressor(**SMALL)],
    expected_failed_checks=lambda _: EXCEPTIONS,
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_a_frame_with_text_cross_validates():
    assert cross_val_score(HDENetClassifier(**SMALL), X, FRAME["y"], cv=3).mean() > 0.85


def test_an_array_goes_through_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), HDENetRegressor(**SMALL))
    numbers = np.column_stack([FRAME["x"], FRAME["colour"] == "red"])
    assert cross_val_score(pipeline, numbers, FRAME["amount"], cv=3).mean() > 0.9


@pytest.mark.parametrize(
    "ablation", [{"hyperbolic": False}, {"router": False}, {"n_linear_nodes": 10}], ids=str
)
def test_each_ablation_learns_and_exports_what_it_predicts(tmp_path, ablation):
    model = HDENetClassifier("paper", max_epochs=25, **ablation).fit(X, FRAME["y"])
    model.export(tmp_path / "m.onnx")
    assert model.score(X, FRAME["y"]) > 0.85
    exported = Predictor(tmp_path / "m.onnx")
    np.testing.assert_allclose(exported.predict_proba(X), model.predict_proba(X), atol=1e-6)
    assert exported.card.table.target.name == "y"


def test_a_category_dtype_is_categorical_and_classes_keep_their_order():
    frame = pd.DataFrame({"level": pd.Categorical(np.resize([1, 2, 3], 90))})
    y = np.resize(["10", "9", "b"], 90)
    model = HDENetClassifier(**SMALL).fit(frame, y)
    assert model.predictor_.card.table.columns[0].kind == "category"
    assert model.classes_[model.predict_proba(frame).argmax(axis=1)].tolist() == y.tolist()


@pytest.mark.parametrize(
    "labels",
    [
        ["NA", "null", "?"],
        ["Polish", "polish", "Polish "],
        ["1", "1.0", "01"],
        ["true", "TRUE", ""],
    ],
    ids=str,
)
def test_a_label_means_what_it_says(tmp_path, labels):
    y = np.array(labels, object)[np.digitize(FRAME["x"], [-0.5, 0.5])]
    model = HDENetClassifier(**SMALL | {"max_epochs": 20}).fit(X[["x"]], y)
    assert model.classes_.tolist() == model.predictor_.classes == sorted(labels)
    assert model.predictor_.card.n_rows == len(y)
    assert model.score(X[["x"]], y) > 0.9
    model.export(tmp_path / "m.onnx")
    X.assign(target=y).to_parquet(tmp_path / "t.parquet")
    found = cli("evaluate", tmp_path / "m.onnx", tmp_path / "t.parquet", "--json").json
    assert (found["n_rows"], found["accuracy"]) == (len(y), model.score(X[["x"]], y))


@pytest.mark.parametrize(
    ("columns", "weights", "message"),
    [
        ({"ticket": [f"T{i}" for i in range(450)]}, None, 'Left out of the model: "ticket"'),
        ({"refund": FRAME["y"] == "up"}, None, '"refund" alone gives the label away.*drop it'),
        ({"day": pd.date_range("2024", periods=450)}, None, "may flatter.*time=X"),
        ({}, np.arange(450) >= 7, "Skipped 7 of 450 rows"),
    ],
    ids=["left out", "leak", "time", "skipped"],
)
def test_fit_warns_of_what_train_would_print(columns, weights, message):
    with pytest.warns(TrainingWarning, match=message) as caught:
        HDENetClassifier(**SMALL).fit(X.assign(**columns), FRAME["y"], weights)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_a_clean_table_gets_no_warning():
    assert HDENetClassifier(**SMALL).fit(X, FRAME["y"]).score(X, FRAME["y"]) > 0.85


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_other_frames_fit_as_pandas_does(convert):
    frame = X.assign(
        at=pd.date_range("2024", periods=450, freq="7h", tz="Asia/Tokyo"),
        size=pd.Categorical(np.resize(["1", "2", "3"], 450)),
        store=pd.array(np.resize([4 * 10**18, 4 * 10**18 + 1, None], 450), "Int64"),
    )
    expected = HDENetRegressor(**SMALL).fit(frame, FRAME["amount"])
    table = convert(frame)
    model = HDENetRegressor(**SMALL).fit(table, convert(FRAME)["amount"])
    assert model.feature_names_in_.tolist() == list(frame)
    assert model.predictor_.card.table.columns == expected.predictor_.card.table.columns
    for found in (model.predict(table), model.predictor_.predict(table)):
        np.testing.assert_allclose(found, expected.predict(frame), rtol=0, atol=1e-3)
