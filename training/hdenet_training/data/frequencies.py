"""Frequency tables: one row for each combination of values, with its count as the weight.

Such a row stands for many, and all of them would be held out at once. So it is repeated, and
everything after that treats the table as it would the rows that were counted.
"""

import math
from collections.abc import Sequence

import numpy as np

from hdenet.cells.arrays import Cells, Floats, distinct
from hdenet_training.data import name_hints
from hdenet_training.data.copies import row_ids
from hdenet_training.data.raw_column import Mask
from hdenet_training.data.splits import Indices

_MOST_ROWS, _MOST_GROWTH = 50_000, 10
_FEW_LABELS, _FEW_ROWS, _N_CHECKED_SHARES = 20, 30, 200
_TELLING_PAIRS = 10
"""Rows that all differ, where chance would make this many equal pairs, were counted."""


def repeats_of(
    features: Sequence[Cells], target: Cells, weights: Floats, rows: Mask, weight_name: str
) -> Indices | None:
    """How often to repeat each row, or None if the weights of `rows` are not their counts."""
    if not features or rows.sum() < 4 or np.ptp(weights[rows]) == 0:
        return None
    codes = np.column_stack([distinct(cells)[1][rows] for cells in (*features, target)])
    labels, are_whole = codes[:, -1], not (weights % 1).any()
    has_few_labels = len(np.unique(labels)) <= min(_FEW_LABELS, len(labels) / 2)
    if has_few_labels and _n_kinds(np.c_[labels, weights[rows]]) == len(np.unique(labels)):
        return None  # a weight for each class
    if _n_kinds(codes[:, :-1]) < len(codes):  # cells are listed under several labels
        is_counted = _is_counted(codes)
    else:  # one label for each cell is more often an average, or a single case that weighs more
        is_named = name_hints.is_frequency(weight_name)
        may_be = are_whole and has_few_labels and (is_named or len(codes) <= _FEW_ROWS)
        is_counted = may_be and _is_counted(codes[:, :-1])
    if not is_counted:
        return None
    counts = weights if are_whole else weights / _unit(weights[rows])
    share = min(1, max(_MOST_ROWS, _MOST_GROWTH * len(codes)) / counts[rows].sum())
    return np.where(rows, (counts * share).round().clip(1), 1).astype(np.intp)


def _unit(shares: Floats) -> float:
    """What one row weighs, if the shares were counts; failing that, the smallest of them."""
    ratios = shares[:_N_CHECKED_SHARES] / shares.min()
    n_rows = (n for n in range(1, 1000) if np.allclose(n * ratios, (n * ratios).round(), rtol=1e-9))
    return float(shares.min() / next(n_rows, 1))


def _n_kinds(codes: Floats | Indices) -> int:
    return int(row_ids(codes.astype(np.float64)).max()) + 1


def _is_counted(codes: Indices) -> bool:
    n_rows = len(codes)
    if _n_kinds(codes) < n_rows:
        return False
    counts = [np.unique(column, return_counts=True)[1] for column in codes.T]
    counts = [each for each in counts if len(each) > 1]
    n_pairs = n_rows * (n_rows - 1) / 2
    n_equal_pairs = n_pairs * math.prod(float(c @ (c - 1)) / 2 / n_pairs for c in counts)
    fills_grid = len(counts) > 1 and 10 * n_rows >= 6 * math.prod(map(len, counts))
    return n_equal_pairs >= _TELLING_PAIRS or fills_grid
