"""Per-column contributions: Shapley values, estimated by walking from made-up rows to a real one.

A walk starts at a background row and takes the real row's cells one column at a time. Each step's
change in the output goes to that column, so the contributions add up exactly. Every order is
walked backwards too, which makes interactions of two columns exact.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.model.examples import background
from hdenet.model.layout import owners
from hdenet.model.predictions import Explanations, Predictions
from hdenet.model.schema import Schema

N_BACKGROUND_ROWS = 64
_N_STEPS = 2400  # about how many rows the graph scores to explain one, if there are few columns
_MAX_CELLS = 1 << 20  # built at once


def _turns(n_columns: int) -> NDArray[np.intp]:
    """[n_walks, n_columns]: the step at which each walk takes each column."""
    n_orders = N_BACKGROUND_ROWS * max(1, _N_STEPS // (2 * N_BACKGROUND_ROWS * n_columns))
    turns = np.random.RandomState(1).random_sample((n_orders, n_columns)).argsort(axis=1)
    return np.vstack([turns, n_columns - 1 - turns])


def explain(
    schema: Schema,
    outputs_of: Callable[[Floats], NDArray[np.floating[Any]]],
    values: Floats,
    predictions: Predictions,
) -> Explanations:
    (n_rows, width), n_columns = values.shape, len(schema.columns)
    positive = schema.target.positive
    explained = predictions.chosen if positive is None else np.full(n_rows, positive)

    turns, starts = _turns(n_columns), background(schema, N_BACKGROUND_ROWS)
    n_walks, repeats = len(turns), (len(turns) // len(starts), 1)
    starts, at_start = (
        np.tile(starts, repeats),
        np.tile(outputs_of(starts), repeats).astype(np.float64),
    )
    steps = np.arange(1, n_columns)[:, None]
    n_at_once = max(1, _MAX_CELLS // (n_columns * width))
    cell_turns = turns[:, owners(schema)]

    contributions = np.zeros((n_rows, n_columns))
    path = np.empty((n_walks, n_columns + 1))
    for row, k in enumerate(explained):
        path[:, 0], path[:, -1] = at_start[:, k], predictions.outputs[row, k]
        for first in range(0, n_walks, n_at_once):
            walks = slice(first, first + n_at_once)
            between = np.where(cell_turns[walks, None] < steps, values[row], starts[walks, None])
            outputs = outputs_of(between.reshape(-1, width))
            path[walks, 1:-1] = outputs[:, k].reshape(between.shape[:2])
        contributions[row] = np.take_along_axis(np.diff(path), turns, axis=1).mean(axis=0)

    by_name = dict(zip((c.name for c in schema.graph_columns), contributions.T, strict=True))
    in_table_order = {column.name: by_name[column.name] for column in schema.columns}
    return Explanations(explained, at_start.mean(axis=0)[explained], in_table_order)
