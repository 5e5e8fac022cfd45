"""Predictions as a table: the columns of `hdenet predict`, and of CSV and Arrow replies."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from hdenet.errors import HdenetError, Problem, quote
from hdenet.model.predictions import Predictions, label_text

if TYPE_CHECKING:
    import pyarrow as pa


def result_table(
    predictions: Predictions,
    *,
    with_errors: bool = False,
    describe: Callable[[Problem], str] = Problem.describe,
    kept: Mapping[str, "pa.Array"] | None = None,
) -> "pa.Table":
    """The `kept` columns come first."""
    import pyarrow as pa

    n_rows, target = len(predictions), predictions.target
    failed = None
    if predictions.errors:
        failed = np.zeros(n_rows, bool)
        failed[list(predictions.errors)] = True

    def numbers(values: np.ndarray[Any, Any]) -> pa.Array:
        return pa.array(values, mask=failed)

    def texts(by_row: Mapping[int, str]) -> pa.Array:
        indices = np.zeros(n_rows, np.intp)
        indices[list(by_row)] = range(1, len(by_row) + 1)
        return pa.array(["", *by_row.values()], pa.string()).take(indices)

    if target.task == "regression":
        columns = {"prediction": numbers(predictions.outputs[:, 0])}
        if predictions.interval is not None:
            columns["low"], columns["high"] = map(numbers, predictions.interval.T)
    else:
        columns = {"prediction": pa.array(target.classes).take(numbers(predictions.chosen))}
        for label, probabilities in zip(target.classes, predictions.outputs.T, strict=True):
            columns[f"probability_{label_text(label)}"] = numbers(probabilities)
    columns["warnings"] = texts({row: "; ".join(w) for row, w in predictions.warnings.items()})
    if with_errors:
        columns["error"] = texts({row: describe(p) for row, p in predictions.errors.items()})
    if explanations := predictions.explanations:
        columns["baseline"] = numbers(explanations.baselines)
        for name, contributions in explanations.contributions.items():
            columns[f"contribution_{name}"] = numbers(contributions)
    if taken := [name for name in kept or () if name in columns]:
        raise HdenetError(f"cannot keep {quote(taken[0])}: the output has a column of that name")
    return pa.table({**(kept or {}), **columns})
