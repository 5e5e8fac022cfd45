"""Noticing a column that alone gives the label away."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hdenet.cells.arrays import Floats
from hdenet.model.schema import Schema

_MIN_ROWS, _MAX_ROWS = 60, 6000
_ERROR_LEFT = 0.02
"""A column leaks if it leaves no more than this share of the baseline's error."""


def leaking_columns(schema: Schema, values: Floats, labels: Floats) -> list[str]:
    """Fit a small tree to each column on some rows, and judge it on others."""
    if len(labels) < _MIN_ROWS:
        return []
    rows = np.random.default_rng(0).permutation(len(labels))[:_MAX_ROWS]
    fit, judged = np.array_split(rows, 2)
    truth = labels[judged]
    if schema.target.classes:
        tree = DecisionTreeClassifier(max_leaf_nodes=8 + 2 * len(schema.target.classes))
        baseline = float(np.mean(truth != np.argmax(schema.target.shares)))
        if baseline * len(truth) < 10:
            return []
    else:
        tree, baseline = DecisionTreeRegressor(max_leaf_nodes=48), float(truth.var())
    leaking = []
    for column, cells in zip(schema.graph_columns, values.T, strict=False):
        x = np.unique(cells[rows], return_inverse=True)[1][:, None]  # ranks, with NaN last
        guess = (
            tree.set_params(random_state=0).fit(x[: len(fit)], labels[fit]).predict(x[len(fit) :])
        )
        error = np.mean(guess != truth if schema.target.classes else (guess - truth) ** 2)
        if error <= _ERROR_LEFT * baseline:
            leaking.append(column.name)
    return leaking
