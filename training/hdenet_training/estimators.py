"""scikit-learn estimators. They predict with the compiled graph, as the service does."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hdenet.atomic import replacing
from hdenet.cells.notation import PLAIN
from hdenet.errors import HdenetError, TrainingWarning, quote
from hdenet.model.compiled import CompiledModel
from hdenet.model.examples import background
from hdenet.model.labels import read_labels
from hdenet.model.providers import Device
from hdenet.model.ranges import USUAL_LEVEL
from hdenet.model.targets import Label, LossName, Task
from hdenet.predictor import Predictor
from hdenet.tables.frames import select_columns
from hdenet_training import frames
from hdenet_training.data.dataset import Dataset, prepare
from hdenet_training.data.features import GIVEN_TO
from hdenet_training.data.options import TableOptions
from hdenet_training.importances import importances
from hdenet_training.notes import Note
from hdenet_training.recipes import Preset, RoutingKind
from hdenet_training.stages import FitOptions
from hdenet_training.teaching.estimator import Given
from hdenet_training.training import train

_RECIPE_PARAMETERS = (
    *("routings", "n_linear_nodes", "router", "hyperbolic", "n_bins", "sigma", "d_embedding"),
    *("n_members", "n_layers", "d_hidden", "dropout", "learning_rate", "weight_decay"),
    *("max_epochs", "patience"),
)
_N_IMPORTANCE_ROWS = 500
_COLUMN_PARAMETERS = "categorical", "numerical", "text", "increasing", "decreasing"


class _HDENet(BaseEstimator):  # type: ignore[misc]
    _task: Task

    def __init__(
        self,
        preset: Preset = "default",
        *,
        teacher: Any = None,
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
        text: Sequence[str | int] = (),
        timezone: str | None = None,
        positive: object = None,
        threshold: float | None = None,
        loss: LossName | Literal["auto"] = "auto",
        exposure: str | int | None = None,
        increasing: Sequence[str | int] = (),
        decreasing: Sequence[str | int] = (),
        time_limit: float | None = None,
        device: Device = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        """A recipe parameter left at None keeps the preset's value."""
        self.preset = preset
        self.teacher = teacher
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
        self.text = text
        self.timezone = timezone
        self.positive = positive
        self.threshold = threshold
        self.loss = loss
        self.exposure = exposure
        self.increasing = increasing
        self.decreasing = decreasing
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
        labels, classes = self._labels(y)
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        extras = {
            "target": labels,
            "weight": weights,
            "group": groups,
            "time": time,
            "split": split,
        }
        table, roles = frames.as_table(frame, extras, str(getattr(y, "name", None) or "target"))
        named = {key: frames.names_of(frame, getattr(self, key)) for key in _COLUMN_PARAMETERS}
        frames.add_implied_types(frame, named, has_names=frames.is_frame(X))
        is_numpy = isinstance(self.positive, np.generic)
        options = TableOptions(
            task=self._task,
            ignore=[roles["time"]] if "time" in roles else [],
            positive=np.asarray(self.positive).item() if is_numpy else self.positive,
            threshold=self.threshold,
            timezone=self.timezone,
            loss=self.loss,
            exposure=next(iter(frames.names_of(frame, self.exposure)), None),
            preset=self.preset,
            classes=classes,
            **named | roles,  # type: ignore[arg-type]
        )
        dataset = prepare(table, options)

        seed = self.random_state
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31))
        changes = {name: getattr(self, name) for name in _RECIPE_PARAMETERS}
        teachers = self._teachers(frame, X)
        how = FitOptions(self.preset, changes, seed, self.device, self.time_limit, teachers)
        _warn([*_left_out(dataset), *dataset.notes])
        trained = train(dataset, how)
        self.predictor_ = Predictor(trained.data, device=self.device)
        _warn(trained.notes)
        return self

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """How far shuffling each column of X moves the output on made-up rows. They add up to 1."""
        check_is_fitted(self)
        model = CompiledModel(self.predictor_.data, "cpu")
        moves = importances(model, background(model.schema, _N_IMPORTANCE_ROWS))
        by_name = dict(zip(model.encoder.names, moves / (moves.sum() or 1), strict=True))
        return np.array([by_name.get(name, 0.0) for name in self._names(self.n_features_in_)])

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

    def _labels(self, y: Any) -> tuple[NDArray[Any], list[Label]]:
        """The target column, and the classes that it holds indices of."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if pd.isna(np.asarray(y)).any():
            raise ValueError("Input y contains NaN or None; drop the rows that have no label")
        y = check_array(y, dtype=None, ensure_2d=False, input_name="y")
        return column_or_1d(y, warn=True), []

    def _teachers(self, frame: pd.DataFrame, X: Any) -> list[Given]:
        is_several = isinstance(self.teacher, list | tuple)
        teachers = self.teacher if is_several else [] if self.teacher is None else [self.teacher]
        for teacher in teachers:
            if isinstance(teacher, type) or not hasattr(teacher, "get_params"):
                raise HdenetError(f"a teacher must be a scikit-learn estimator, not {teacher!r}")
        names = frames.checked(X).columns if teachers and frames.is_frame(X) else None
        return [Given(each, frame, names, getattr(self, "classes_", None)) for each in teachers]

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """An array's columns are called x0, x1 and so on."""
        if not reset:
            check_is_fitted(self)
        X = frames.checked(X)
        validate_data(self, X, reset=reset, skip_check_array=True)
        frame = X if frames.is_frame(X) else pd.DataFrame(X).infer_objects()
        return frame.set_axis(self._names(X.shape[1]), axis=1)

    def _names(self, n_columns: int) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(n_columns)]))


class HDENetClassifier(ClassifierMixin, _HDENet):  # type: ignore[misc]
    _task: Task = "classification"

    def predict(self, X: Any) -> NDArray[Any]:
        frame = self._frame(X, reset=False)
        chosen = pd.Index(self.predictor_.classes).get_indexer(self.predictor_.predict(frame))
        labels: NDArray[Any] = self.classes_[chosen]
        return labels

    def predict_proba(self, X: Any) -> NDArray[Any]:
        frame = self._frame(X, reset=False)
        probabilities = self.predictor_.predict_proba(frame).astype(np.float64)
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def _labels(self, y: Any) -> tuple[NDArray[Any], list[Label]]:
        labels, _ = super()._labels(y)
        check_classification_targets(labels)
        self.classes_, indices = np.unique(labels, return_inverse=True)
        return indices, list(map(_as_label, self.classes_.tolist()))


class HDENetRegressor(RegressorMixin, _HDENet):  # type: ignore[misc]
    _task: Task = "regression"

    def predict(self, X: Any) -> NDArray[Any]:
        frame = self._frame(X, reset=False)
        return self.predictor_.predict(frame)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2. Labels with a unit, and durations, are read as `fit` reads them."""
        check_is_fitted(self)
        if (target := self.predictor_.card.table.target).unit:
            y = read_labels(target, select_columns({"y": column_or_1d(y)}, ["y"])[0], PLAIN)
        return float(super().score(X, y, sample_weight))

    def predict_interval(
        self, X: Any, level: float = USUAL_LEVEL
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each row's low and high end."""
        frame = self._frame(X, reset=False)
        return self.predictor_.predict_interval(frame, level)


def _as_label(label: object) -> Label:
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, float):
        return int(label)  # scikit-learn has refused any fraction
    return label if isinstance(label, bool | int) else str(label)


def _left_out(dataset: Dataset) -> list[Note]:
    reasons = [
        f"{quote(name)} ({reason})"
        for name, reason in dataset.left_out.items()
        if not reason.startswith(GIVEN_TO)
    ]
    return [Note(f"Left out of the model: {'; '.join(reasons)}.", True)] if reasons else []


def _warn(notes: Sequence[Note]) -> None:
    for note in notes:
        if note.is_warning:
            warnings.warn(note.for_python, TrainingWarning, stacklevel=3)
