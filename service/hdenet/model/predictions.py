"""What a model answers for some rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.errors import Problem
from hdenet.model.targets import Label, Target


@dataclass(slots=True)
class Explanations:
    explained: NDArray[np.intp]
    """[n_rows]: the class whose probability is explained; 0 for a regression."""
    baselines: NDArray[np.float64]
    """[n_rows]"""
    contributions: dict[str, NDArray[np.float64]]
    """[n_rows] for each column."""


@dataclass(slots=True)
class Predictions:
    target: Target
    outputs: NDArray[np.floating[Any]]
    """[n_rows, n_classes] probabilities, or [n_rows, 1] values."""
    chosen: NDArray[np.intp]
    """[n_rows]: the index of the predicted class; 0 for a regression."""
    warnings: dict[int, list[str]] = field(default_factory=dict)
    errors: dict[int, Problem] = field(default_factory=dict)
    """Rows that were not scored. Their outputs mean nothing."""
    explanations: Explanations | None = None
    quantiles: NDArray[Any] | None = None
    """[n_rows, n_knots]: a regression's other outputs, from which an interval is made."""
    interval: NDArray[np.float64] | None = None
    """[n_rows, 2]: the low and high ends, if they were asked for."""

    @classmethod
    def of(
        cls, target: Target, raw: NDArray[np.floating[Any]], exposures: NDArray[Any] | None = None
    ) -> "Predictions":
        """Decode the graph's output."""
        if target.task == "regression":
            values = target.values(raw[:, :1], exposures)
            return cls(target, values, np.zeros(len(raw), np.intp), quantiles=raw[:, 1:])
        return cls(target, raw, _chosen(target, raw, target.threshold))

    @classmethod
    def joined(cls, parts: Sequence["Predictions"]) -> "Predictions":
        """Without their warnings and explanations."""
        intervals = [part.interval for part in parts if part.interval is not None]
        return cls(
            parts[0].target,
            np.concatenate([part.outputs for part in parts]),
            np.concatenate([part.chosen for part in parts]),
            interval=np.concatenate(intervals) if intervals else None,
        )

    def take(self, rows: Any) -> "Predictions":
        """Likewise."""
        some = Predictions(self.target, self.outputs[rows], self.chosen[rows])
        if self.quantiles is not None:
            some.quantiles = self.quantiles[rows]
        if self.interval is not None:
            some.interval = self.interval[rows]
        return some

    def split(self, sizes: Iterable[int]) -> list["Predictions"]:
        return [self.take(slice(*run)) for run in pairwise(accumulate(sizes, initial=0))]

    def apply_threshold(self, threshold: float) -> None:
        self.chosen = _chosen(self.target, self.outputs, threshold)

    def add_interval(self, level: float) -> None:
        assert self.target.ranges is not None
        assert self.quantiles is not None
        self.interval = self.target.ranges.ends(self.outputs[:, 0], self.quantiles, level)

    def with_failed_rows(self, errors: dict[int, Problem]) -> "Predictions":
        scored = np.ones(len(self) + len(errors), bool)
        scored[list(errors)] = False

        def spread(values: NDArray[Any]) -> NDArray[Any]:
            whole = np.zeros((len(scored), *values.shape[1:]), values.dtype)
            whole[scored] = values
            return whole

        result = Predictions(self.target, spread(self.outputs), spread(self.chosen), errors=errors)
        if self.interval is not None:
            result.interval = spread(self.interval)
        if found := self.explanations:
            parts = {name: spread(values) for name, values in found.contributions.items()}
            result.explanations = Explanations(
                spread(found.explained), spread(found.baselines), parts
            )
        return result

    def __len__(self) -> int:
        return len(self.outputs)

    @property
    def answers(self) -> NDArray[Any]:
        """[n_rows]: labels in their own type, or values."""
        if self.target.task == "regression":
            return self.outputs[:, 0]
        return np.array(self.target.classes)[self.chosen]


def _chosen(target: Target, probabilities: NDArray[Any], threshold: float) -> NDArray[np.intp]:
    if target.positive is None:
        return np.asarray(probabilities.argmax(axis=1))
    is_positive = probabilities[:, target.positive] >= threshold
    return (is_positive if target.positive else ~is_positive).astype(np.intp)


def label_text(label: Label) -> str:
    """A label as a JSON key or in a column name."""
    return str(label).lower() if isinstance(label, bool) else str(label)
