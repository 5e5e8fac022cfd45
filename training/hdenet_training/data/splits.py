"""Choosing validation rows so that their scores do not flatter."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hdenet.cells.arrays import Floats
from hdenet.errors import DataError

Indices = NDArray[np.intp]

ALWAYS_TRAINED = -1
_HOLDOUT_PARTS, _FOLD_PARTS = 5, 6
_MOST_VALIDATION_ROWS = 50_000
_OUTSIZE = 8  # times the median group
_FEWEST_COPIED = 20  # a group that is a larger part of the table is outsize in any class


@dataclass(frozen=True)
class Split:
    folds: Indices
    """Each row's validation fold, or `ALWAYS_TRAINED`. Each member leaves out one fold."""
    method: str


def merge_groups(first: Indices, second: Indices) -> Indices:
    """Rows that share either id, directly or through other rows, share the new one."""
    second = second + first.max() + 1
    size = second.max() + 1
    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(size, size))
    merged: Indices = np.unique(connected_components(links)[1][first], return_inverse=True)[1]
    return merged


def at_random(groups: Indices, labels: Floats, *, by_class: bool, n_folds: int, seed: int) -> Split:
    """Deal whole groups into stratified parts.

    One fold is a fifth of the rows. Several are a sixth each, and half of the rows at most; the
    rest is trained on by every member, and is all that target-aware bins may look at.
    """
    _, first_rows, group_of, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.random.default_rng(seed).permutation(len(sizes))
    # One outsize group would be most of its fold, and would decide the stopping alone.
    usual = np.full(len(sizes), np.median(sizes))
    if by_class:  # an oversampled class has larger groups, and must validate all the same
        by_label = pd.Series(sizes).groupby(labels[first_rows]).transform("median").to_numpy()
        usual = np.maximum(usual, np.where(by_label * _FEWEST_COPIED <= len(groups), by_label, 0))
    order = order[sizes[order] <= _OUTSIZE * usual[order]]
    order = order[np.argsort(labels[first_rows][order], kind="stable")]
    strata = labels[first_rows][order] if by_class else np.zeros(len(order))
    ranks = np.arange(len(order)) - np.searchsorted(strata, strata)
    if not ranks.any():
        strata, ranks = strata * 0, np.arange(len(order))
    n_parts = _HOLDOUT_PARTS if n_folds == 1 else max(_FOLD_PARTS, 2 * n_folds)
    n_parts = max(n_parts, n_folds * len(groups) // _MOST_VALIDATION_ROWS)
    # Odd parts validate, so that a class with a single row is always trained on.
    parts = ranks % n_parts
    folds = np.full(len(sizes), ALWAYS_TRAINED)
    folds[order] = np.where((parts % 2 == 1) & (parts // 2 < n_folds), parts // 2, ALWAYS_TRAINED)
    if folds.max() < 0:
        raise DataError("there are too few different rows or groups to set some aside to validate")
    if folds.max() == 0:
        return Split(folds[group_of], "held out at random")
    return Split(folds[group_of], "each scored only by the members that never saw it")


def by_time(seconds: Floats, groups: Indices) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The rows to train on, and the latest fifth. No group is in both."""
    cut = np.quantile(seconds, 1 - 1 / _HOLDOUT_PARTS, method="higher")
    is_late = seconds >= cut if cut > seconds.min() else seconds > cut
    if not is_late.any():
        raise DataError("--time needs a column with more than one time")
    is_early = ~np.isin(groups, groups[is_late])
    if 2 * is_early.sum() < (~is_late).sum():
        raise DataError(
            "most groups go on into the latest rows, so --time and --group cannot both hold; use "
            "--time to predict later rows of the same groups, or --group to predict new groups"
        )
    return is_early, is_late


def given(is_validation: NDArray[np.bool_], method: str) -> Split:
    return Split(np.where(is_validation, 0, ALWAYS_TRAINED), method)
