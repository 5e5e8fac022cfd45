"""scikit-learn estimators. They predict with the compiled graph, as the service does."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hdenet.atomic import replacing
from hdenet.model.categories import Codes
from hdenet.model.notation import PLAIN
from hdenet.model.predictions import label_text
from hdenet.model.providers import Device
from hdenet.model.schema import Task
from hdenet.predictor import Predictor
from hdenet.tables.chunk import Chunk
from hdenet.tables.frames import select_columns
from hdenet_training.data.dataset import prepare
from hdenet_training.data.options import TableOptions
from hdenet_training.recipes import Preset, RoutingKind
from hdenet_training.training import FitOptions, train

_RECIPE_PARAMETERS = (
    *("routings", "n_linear_nodes", "router", "hyperbolic", "n_bins", "sigma", "d_embedding"),
    *("n_members", "n_layers", "d_hidden", "dropout", "learning_rate", "weight_decay"),
    *("max_epochs", "patience"),
)


class _HDENet(BaseEstimator):  # type: ignore[misc]
    _task: Task

    def __init__(
        self,
        preset: Preset = "default",
        *,
        routings: Sequence[RoutingKind] | None = None,
        n_linear_nodes: int | None = None,
        router: bool | None = None,
        hyperbolic: bool | None = None,
        n_bins: int | None = None,
        sigma: float | None = None,
        d_embedding: int | None = None,
        n_members: int | None = None,
        n_layers: int | None = None,
        d_hidden: int | None = None,
        dropout: float | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        max_epochs: int | None = None,
        patience: int | None = None,
        categorical: Sequence[str | int] = (),
        numerical: Sequence[str | int] = (),
        positive: object = None,
        threshold: float | None = None,
        time_limit: float | None = None,
        device: Device = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        """A recipe parameter left at None keeps the preset's value."""
        self.preset = preset
        self.routings = routings
        self.n_linear_nodes = n_linear_nodes
        self.router = router
        self.hyperbolic = hyperbolic
        self.n_bins = n_bins
        self.sigma = sigma
        self.d_embedding = d_embedding
        self.n_members = n_members
        self.n_layers = n_layers
        self.d_hidden = d_hidden
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.max_epochs = max_epochs
        self.patience = patience
        self.categorical = categorical
        self.numerical = numerical
        self.positive = positive
        self.threshold = threshold
        self.time_limit = time_limit
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        split: Any = None,
    ) -> Self:
        """`groups`, `time` and `split` hold a cell for each row, as `hdenet train`'s columns do."""
        frame = self._frame(X, reset=True)
        target = str(getattr(y, "name", None) or "target")
        extras = {"target": self._labels(y), "weight": sample_weight, "group": groups}
        extras |= {"time": time, "split": split}
        table, roles = {name: frame[name] for name in frame}, {}
        for role, cells in extras.items():
            if cells is not None:
                name = target if role == "target" else role
                while name in table:
                    name += "_"
                table[name], roles[role] = column_or_1d(cells), name
        check_consistent_length(*table.values())

        categorical, numerical = (
            [frame.columns[key] if not isinstance(key, str) else key for key in keys]
            for keys in (self.categorical, self.numerical)
        )
        # An array's numbers have no names to mark an id or a time, so they are taken as they are.
        by_dtype = "category" if isinstance(X, pd.DataFrame) else "number"
        implied = [n for n in frame.select_dtypes(by_dtype) if n not in (*categorical, *numerical)]
        (categorical if by_dtype == "category" else numerical).extend(implied)
        options = TableOptions(
            task=self._task,
            categorical=categorical,
            numerical=numerical,
            ignore=[roles["time"]] if "time" in roles else [],
            positive=self.positive.item()
            if isinstance(self.positive, np.generic)
            else self.positive,
            threshold=self.threshold,
            **roles,  # type: ignore[arg-type]
        )
        names = list(table)
        dataset = prepare(
            Chunk(names, select_columns(table, names), len(frame), is_typed=True), options
        )

        seed = self.random_state
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31))
        changes = {name: getattr(self, name) for name in _RECIPE_PARAMETERS}
        how = FitOptions(self.preset, changes, seed, self.device, self.time_limit)
        self.predictor_ = Predictor(train(dataset, how).data, device=self.device)
        return self

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the model file that `hdenet serve` takes."""
        check_is_fitted(self)
        with replacing(Path(path)) as file:
            file.write(self.predictor_.data)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _labels(self, y: Any) -> NDArray[Any]:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if pd.isna(np.asarray(y)).any():
            raise ValueError("Input y contains NaN or None; drop the rows that have no label")
        y = check_array(y, dtype=None, ensure_2d=False, input_name="y")
        labels: NDArray[Any] = column_or_1d(y, warn=True)
        return labels

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """An array's columns are called x0, x1 and so on."""
        if not reset:
            check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            is_rows = isinstance(X, list | tuple)  # which may mix text and numbers
            X = check_array(
                np.array(X, object) if is_rows else X, dtype=None, ensure_all_finite=False
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        return pd.DataFrame(X).set_axis(list(names), axis=1).infer_objects()


class HDENetClassifier(ClassifierMixin, _HDENet):  # type: ignore[misc]
    _task: Task = "classification"

    def predict(self, X: Any) -> NDArray[Any]:
        frame = self._frame(X, reset=False)
        matches = self.predictor_.predict(frame)[:, None] == np.array(self.predictor_.classes)
        labels: NDArray[Any] = self.classes_[(matches @ self._to_classes()).argmax(axis=1)]
        return labels

    def predict_proba(self, X: Any) -> NDArray[Any]:
        frame = self._frame(X, reset=False)
        probabilities = self.predictor_.predict_proba(frame) @ self._to_classes()
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def _labels(self, y: Any) -> NDArray[Any]:
        labels = super()._labels(y)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        return labels

    def _to_classes(self) -> NDArray[np.float64]:
        """[the file's classes, `classes_`]: which is which. The file may order them otherwise."""
        codes = Codes(list(map(label_text, self.predictor_.classes)), PLAIN)
        positions = [codes.read(label) for label in self.classes_.tolist()]
        matches = np.arange(len(self.predictor_.classes))[:, None] == positions
        return np.asarray(matches / matches.sum(axis=1, keepdims=True))


class HDENetRegressor(RegressorMixin, _HDENet):  # type: ignore[misc]
    _task: Task = "regression"

    def predict(self, X: Any) -> NDArray[Any]:
        frame = self._frame(X, reset=False)
        return self.predictor_.predict(frame)
