"""Bin edges for piecewise-linear routing, from training rows only."""

import math

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hdenet.cells.arrays import Floats

_MIN_LEAF_ROWS = 5


def quantile_edges(values: Floats, n_bins: int) -> Floats:
    """Edges of bins with about equal numbers of rows.

    DEPARTURE: a value with more than one bin's share of the rows counts as one bin. Otherwise a
    column that is mostly zeros would keep almost no bins for the rest.
    """
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) <= n_bins + 1:
        return levels
    weights = counts.astype(np.float64)
    for _ in range(10):
        weights = np.minimum(counts, weights.sum() / n_bins)
    inner = np.searchsorted(weights.cumsum() / weights.sum(), np.arange(1, n_bins) / n_bins)
    return np.unique(levels[[0, *inner, -1]])


def tree_edges(values: Floats, labels: Floats, n_bins: int, n_classes: int) -> Floats:
    """Edges where a one-column decision tree splits. `n_classes` is 0 for standardised values.

    DEPARTURE: a split must gain more likelihood than choosing it among all the rows costs, so that
    noise gets none. The two values on either side of it both become edges, which makes a step.
    """
    levels, ranks = np.unique(values, return_inverse=True)
    if len(levels) < 2:
        return levels
    cost = (math.log(len(values)) + max(1, n_classes)) / len(values)
    limits = {"max_leaf_nodes": max(2, (n_bins + 1) // 2), "min_samples_leaf": _MIN_LEAF_ROWS}
    if n_classes:
        tree = DecisionTreeClassifier(criterion="entropy", min_impurity_decrease=cost / math.log(2))
    else:
        tree = DecisionTreeRegressor(min_impurity_decrease=2 * cost)
    fitted = tree.set_params(random_state=0, **limits).fit(ranks[:, None], labels).tree_
    below = fitted.threshold[fitted.feature >= 0].astype(np.intp)
    return np.unique(levels[[0, *below, *(below + 1), -1]])
