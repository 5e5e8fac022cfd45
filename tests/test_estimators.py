import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from hdenet import Predictor
from hdenet_training import HDENetClassifier, HDENetRegressor
from tests.tables import planted

SMALL = {"n_members": 2, "n_layers": 1, "d_hidden": 16, "max_epochs": 5, "learning_rate": 0.03}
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
