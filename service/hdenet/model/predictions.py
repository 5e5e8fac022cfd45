"""What a model answers for some rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.errors import Problem
from hdenet.model.schema import Label, Target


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

    @classmethod
    def of(cls, target: Target, raw: NDArray[np.floating[Any]]) -> "Predictions":
        """Decode the graph's output."""
        if target.task == "regression":
            values = raw.astype(np.float64) * target.scale + target.center
            return cls(target, values, np.zeros(len(raw), np.intp))
        if target.positive is None:
            return cls(target, raw, raw.argmax(axis=1))
        is_positive = raw[:, target.positive] >= target.threshold
        return cls(target, raw, (is_positive if target.positive else ~is_positive).astype(np.intp))

    def split(self, sizes: Iterable[int]) -> list["Predictions"]:
        """Into runs of rows, before they have warnings or explanations."""
        runs = (slice(*run) for run in pairwise(accumulate(sizes, initial=0)))
        return [Predictions(self.target, self.outputs[run], self.chosen[run]) for run in runs]

    def with_failed_rows(self, errors: dict[int, Problem]) -> "Predictions":
        scored = np.ones(len(self) + len(errors), bool)
        scored[list(errors)] = False

        def spread(values: NDArray[Any]) -> NDArray[Any]:
            whole = np.zeros((len(scored), *values.shape[1:]), values.dtype)
            whole[scored] = values
            return whole

        result = Predictions(self.target, spread(self.outputs), spread(self.chosen), errors=errors)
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


def label_text(label: Label) -> str:
    """A label as a JSON key or in a column name."""
    return str(label).lower() if isinstance(label, bool) else str(label)
