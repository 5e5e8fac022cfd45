"""A user's scikit-learn estimator as a teacher."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter
from torch import Tensor

from hdenet.errors import HdenetError
from hdenet_training.data.dataset import Dataset
from hdenet_training.network.calibration import minimise, surprise
from hdenet_training.progress import OnStep
from hdenet_training.teaching.made_up_rows import MadeUpRows, moved
from hdenet_training.teaching.teachers import FoldModels, logits

_DOUBT, _LEAST_MEAN = 0.005, 1e-3
_MOST_FLAGS = 32


@dataclass(frozen=True)
class Given:
    """The estimator, and the table as its owner would pass it."""

    estimator: Any
    frame: pd.DataFrame
    """With the names that the model has for the columns."""
    names: pd.Index | None
    """The owner's names for them; None if they passed an array."""
    classes: NDArray[Any] | None


class EstimatorTeacher(FoldModels):
    """It gets the user's own cells. If it cannot fit those, it gets them as numbers."""

    def __init__(self, given: Given, dataset: Dataset, real: MadeUpRows, seed: int) -> None:
        self.name, self._given = type(given.estimator).__name__, given
        self._schema, self._rows, self._real, self._seed = dataset.schema, dataset.rows, real, seed
        self._takes_cells, self._sharpness = True, 1.0
        self._models: list[Any] = []

    def fit(self, on_step: OnStep) -> None:
        folds = self._real.examples.fold_range
        try:
            self._models = [self._fit_one(0)]
        except Exception as first:  # an estimator may raise anything at text or a missing cell
            self._takes_cells = False
            try:
                self._models = [self._fit_one(0)]
            except Exception:
                raise HdenetError(f"the teacher {self.name} cannot be fitted: {first}") from first
        for fold in folds[1:]:
            on_step(fold, len(folds), None)
            self._models.append(self._fit_one(fold))
        self.validate(self._real)
        if not self.validation_outputs.isfinite().all():
            raise HdenetError(f"the teacher {self.name} predicts NaN or infinity")
        if self._schema.target.classes:
            self._calibrate()

    def outputs(self, rows: MadeUpRows, fold: int) -> Tensor:
        model, x, target = self._models[fold], self._features(rows, fold), self._schema.target
        if self._given.classes is not None:
            return self._sharpness * self._logits(model, x, self._given.classes)
        values = np.ravel(model.predict(x)) / rows.examples.exposures.numpy()
        if target.link == "log":
            return logits(np.log((values / target.center).clip(_LEAST_MEAN)), 0)
        return logits((values - target.center) / target.scale, 0)

    def _fit_one(self, fold: int) -> Any:
        model, trained = clone(self._given.estimator), self._real.examples.folds != fold
        unseeded = [k for k, v in model.get_params().items() if v is None and "random_state" in k]
        model.set_params(**dict.fromkeys(unseeded, self._seed % 2**31))
        labels, weights = self._rows.labels[trained.numpy()], self._rows.weights[trained.numpy()]
        if self._given.classes is not None:
            labels = self._given.classes[labels.astype(np.intp)]
        is_weighted = np.ptp(weights) > 0 and has_fit_parameter(model, "sample_weight")
        extras = {"sample_weight": weights} if is_weighted else {}
        return model.fit(self._features(self._real.subset(trained), fold), labels, **extras)

    def _features(self, rows: MadeUpRows, fold: int) -> Any:
        if not self._takes_cells:
            return self._numbers(rows, fold)
        given, sources, columns = self._given, self._rows.sources, {}
        positions = {column.name: j for j, column in enumerate(self._schema.graph_columns)}
        for name, whole in given.frame.items():
            j = positions.get(name)
            cells = whole.take(sources[rows.bases if j is None else rows.donors[:, j]])
            cells = cells.reset_index(drop=True)
            if j is not None and whole.dtype.kind in "iuf" and rows.moves[:, j].any():
                targets = whole.take(sources[rows.neighbours]).to_numpy(float, na_value=np.nan)
                found = moved(cells.to_numpy(float, na_value=np.nan), targets, rows.moves[:, j])
                cells = pd.Series(found if whole.dtype.kind == "f" else found.round())
            columns[name] = cells.astype(whole.dtype)
        frame = pd.DataFrame(columns)
        return frame.to_numpy() if given.names is None else frame.set_axis(given.names, axis=1)

    def _numbers(self, rows: MadeUpRows, fold: int) -> NDArray[np.float32]:
        """A category is its rank in frequency, and one-hot too, as a linear model needs it."""
        sizes = [column.n_nodes for column in self._schema.fed_columns if column.n_nodes]
        nodes = rows.examples.categories.numpy().T
        flags = (
            n[:, None] == np.arange(min(s, _MOST_FLAGS)) for n, s in zip(nodes, sizes, strict=True)
        )
        return np.hstack([np.nan_to_num(rows.examples.matrix(fold)), *flags])

    def _logits(self, model: Any, x: Any, classes: NDArray[Any]) -> Tensor:
        """A class that the fold's rows lack gets the lowest."""
        own = pd.Index(classes).get_indexer(model.classes_)
        if hasattr(model, "predict_proba"):  # which may be exactly 0
            raw = np.log(model.predict_proba(x) + _DOUBT * np.take(self._schema.target.shares, own))
        elif hasattr(model, "decision_function"):
            raw = model.decision_function(x)
        else:
            raw = np.ravel(model.predict(x))[:, None] == model.classes_
        known = logits(raw, len(model.classes_))
        outputs = known.amin(dim=0).repeat(len(classes), 1)
        outputs[own] = known
        return outputs

    def _calibrate(self) -> None:
        """A margin or a share of votes is no probability, until it is scaled."""
        validation, log = self._real.examples.validation(), torch.zeros((), requires_grad=True)
        outputs = self.validation_outputs[None]
        minimise(lambda: surprise(validation, outputs * log.exp()) + log.square() / 2, [log])
        self._sharpness = log.exp().item()
        self.validation_outputs *= self._sharpness
