"""How good predictions are. Written on NumPy, so that a serving install can evaluate."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.model.predictions import Predictions
from hdenet.model.targets import Target

N_CALIBRATION_BINS = 10
_SMALLEST_PROBABILITY = 1e-15
_N_SUBSAMPLES, _SUBSAMPLE_CELLS, _FEWEST_GROUPS = 80, 8000, 5
_BY_CLASS = ("precision", "recall", "f1", "roc_auc", "pr_auc")


@dataclass
class Sweep:
    """Weighted counts of the rows at or above each threshold, highest threshold first."""

    thresholds: Floats
    hits: Floats
    false_alarms: Floats

    @classmethod
    def of(cls, is_class: NDArray[np.bool_], scores: NDArray[Any], weights: Floats) -> "Sweep":
        thresholds, group = np.unique(scores, return_inverse=True)
        hits, false_alarms = (
            np.bincount(group, weights * rows)[::-1].cumsum() for rows in (is_class, ~is_class)
        )
        return cls(thresholds[::-1], hits, false_alarms)

    def place_of(self, threshold: float) -> int:
        """The index of the counts at a threshold, or -1 if no row reaches it."""
        return int(np.sum(self.thresholds >= threshold)) - 1

    @property
    def recall(self) -> Floats:
        return _ratio(self.hits, self.hits[-1])

    @property
    def precision(self) -> Floats:
        return _ratio(self.hits, self.hits + self.false_alarms)

    @property
    def roc_auc(self) -> float:
        false_rate = _ratio(self.false_alarms, self.false_alarms[-1])
        return float(np.trapezoid(np.r_[0, self.recall], np.r_[0, false_rate]))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)


def scores(
    predictions: Predictions, labels: Floats, weights: Floats | None = None
) -> dict[str, float]:
    """Scores by name. One that these rows leave undefined is left out.

    A label one past the last class stands for any class that the model lacks, and is an error.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    weights = weights / weights.sum()
    if predictions.target.task == "regression":
        errors = predictions.outputs[:, 0] - labels
        found = {"rmse": np.sqrt(weights @ errors**2), "mae": weights @ np.abs(errors)}
        if np.ptp(labels) > 0:
            found["r2"] = 1 - weights @ errors**2 / (weights @ (labels - weights @ labels) ** 2)
        if labels.min() >= 0 and (total := weights @ labels) > 0:
            found |= {"relative_error": found["mae"] / total, "bias": weights @ errors / total}
        if predictions.interval is not None:
            low, high = predictions.interval.T
            if (shares := weights * ~np.isnan(low)).any():  # a row may have none
                found["cover"] = shares @ ((low <= labels) & (labels <= high)) / shares.sum()
                found["width"] = shares @ np.nan_to_num(high - low) / shares.sum()
        return {name: float(value) for name, value in found.items()}

    truth = labels.astype(np.intp)
    if truth.max() == predictions.outputs.shape[1]:
        predictions = replace(predictions, outputs=np.pad(predictions.outputs, ((0, 0), (0, 1))))
    matrix = confusion(predictions, labels, weights)
    right, actual, claimed = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    used = actual + claimed > 0
    likelihoods = predictions.outputs[np.arange(len(truth)), truth].astype(np.float64)
    shares, claimed_rates, observed_rates = calibration(predictions, labels, weights)
    found = {
        "accuracy": right.sum() / (right.sum() + (matrix - np.diag(right)).sum()),
        "precision": _ratio(right, claimed)[used].mean(),
        "recall": _ratio(right, actual)[used].mean(),
        "f1": _ratio(2 * right, actual + claimed)[used].mean(),
        "log_loss": -weights @ np.log(likelihoods.clip(_SMALLEST_PROBABILITY)),
        "calibration_error": shares @ np.abs(claimed_rates - observed_rates),
    }
    present = np.flatnonzero(actual)
    if len(present) > 1:
        positive = predictions.target.positive
        judged = present if positive is None else [positive]
        sweeps = [Sweep.of(truth == k, predictions.outputs[:, k], weights) for k in judged]
        found["roc_auc"] = np.mean([sweep.roc_auc for sweep in sweeps])
        found["pr_auc"] = np.mean([sweep.average_precision for sweep in sweeps])
    return {name: float(value) for name, value in found.items()}


def main_score(target: Target) -> str:
    """The one by which models are ranked. Lower is better."""
    return "log_loss" if target.classes else "mae" if target.loss == "absolute" else "rmse"


def margins(
    predictions: Predictions,
    labels: Floats,
    weights: Floats | None = None,
    groups: NDArray[np.intp] | None = None,
) -> dict[str, float]:
    """Half the width of each score's 95% confidence interval."""
    weights = np.ones(len(labels)) if weights is None else weights
    groups = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    n_groups = int(groups.max()) + 1

    def of_rows(rows: NDArray[np.intp]) -> dict[str, float]:
        return scores(predictions.take(rows), labels[rows], weights[rows])

    found = jackknife(of_rows, len(labels), predictions.outputs.shape[1], groups)
    # No error among n rows leaves room for a rate of 3 / n, though no subset would show it. Nor do
    # subsets show how far a rare class's few rows may be from its others.
    floors = {"cover": 3 / n_groups}
    if predictions.target.classes:
        n_each = np.bincount(labels.astype(np.intp), 1 / np.bincount(groups)[groups])
        n_each = n_each[n_each > 0].clip(1)
        of_classes = min(1.0, 2 * float(np.linalg.norm(1 / n_each)) / len(n_each))
        floors = dict.fromkeys(_BY_CLASS, max(of_classes, 3 / n_groups))
        floors["accuracy"] = 3 / n_groups
    return {name: max(margin, floors.get(name, 0.0)) for name, margin in found.items()}


def jackknife(
    measure: Callable[[NDArray[np.intp]], dict[str, float]],
    n_rows: int,
    n_outputs: int,
    groups: NDArray[np.intp] | None = None,
) -> dict[str, float]:
    """The 95% margins of whatever is measured on rows, from random subsets of them.

    Rows of one group are drawn together, since they are not independent.
    """
    groups = np.arange(n_rows) if groups is None else groups
    n_groups = int(groups.max()) + 1
    if n_groups < _FEWEST_GROUPS:
        return {}
    n_wanted = max(1000, _SUBSAMPLE_CELLS // n_outputs)
    n_drawn = min(n_groups // 2, max(_FEWEST_GROUPS, n_groups * n_wanted // n_rows))
    generator, found = np.random.default_rng(0), []
    for _ in range(_N_SUBSAMPLES):
        is_drawn = np.zeros(n_groups, bool)
        is_drawn[generator.choice(n_groups, n_drawn, replace=False)] = True
        found.append(measure(np.flatnonzero(is_drawn[groups])))
    factor = 1.96 * (n_drawn / (n_groups - n_drawn)) ** 0.5
    return {
        name: factor * float(np.std([each[name] for each in found if name in each]))
        for name in dict.fromkeys(name for each in found for name in each)
    }


def baseline_scores(
    target: Target, labels: Floats, weights: Floats | None = None
) -> dict[str, float]:
    """The scores of always answering training's majority class and class shares, or its mean."""
    constant = np.tile(target.shares or [0.0], (len(labels), 1))
    plain = target.model_copy(update={"threshold": 0.5})
    return scores(Predictions.of(plain, constant), labels, weights)


def confusion(predictions: Predictions, labels: Floats, weights: Floats | None = None) -> Floats:
    """[actual class, predicted class], with one more row if some label is of neither."""
    n_classes = predictions.outputs.shape[1]
    cells = labels.astype(np.intp) * n_classes + predictions.chosen
    counts = np.bincount(cells, weights, n_classes**2)
    return np.pad(counts, (0, -len(counts) % n_classes)).reshape(-1, n_classes).astype(np.float64)


def calibration(
    predictions: Predictions, labels: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """For equal-width bins of probability: their weight, mean probability and observed rate.

    The probability is the positive class's of two, else the likeliest class's.
    """
    positive = predictions.target.positive
    judged = predictions.outputs.argmax(axis=1) if positive is None else positive
    claimed = predictions.outputs[np.arange(len(labels)), judged].astype(np.float64)
    bins = np.minimum((claimed * N_CALIBRATION_BINS).astype(np.intp), N_CALIBRATION_BINS - 1)
    total, claims, hits = (np.bincount(bins, weights * x) for x in (1, claimed, labels == judged))
    used = total > 0
    return total[used].astype(np.float64), claims[used] / total[used], hits[used] / total[used]


def _ratio(top: NDArray[Any], bottom: NDArray[Any]) -> Floats:
    return np.asarray(np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0))
