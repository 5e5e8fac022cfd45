"""Telling copies of a row, which must stay on one side of a split, from rows that agree by chance.

A table with few possible rows repeats them by nature. Holding out every row of a kind would then
only keep the model from learning that kind.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hdenet.cells import words
from hdenet.cells.arrays import Floats
from hdenet.model.schema import Schema
from hdenet_training.data.splits import Indices

_FEWEST_KINDS = 20
_FREQUENT_ROWS, _USUAL_SHARE = 30, 0.05
_SENTENCE_WORDS, _LEAST_VARIETY = 6, 0.25
_MOST_NATURAL_TWINS = 10
"""Where rows that were not copied have more twins than this, each kind is worth learning."""


def row_ids(values: Floats) -> Indices:
    """An id that equal rows share."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(values, copy=False), index=False)
    return np.asarray(pd.factorize(hashes)[0], np.intp)


def shared_texts(texts: NDArray[Any]) -> Indices | None:
    """An id that rows with the same sentence share, where most sentences are written only once.

    Nobody writes one twice by chance, whatever the other cells are. None if no row does.
    """
    codes, different = pd.factorize(texts)
    if len(different) < _LEAST_VARIETY * (codes >= 0).sum():
        return None
    forms = ([word for word in words.split(text) if word not in b"!?"] for text in different)
    keys = [b" ".join(form) if len(form) >= _SENTENCE_WORDS else None for form in forms]
    ids = np.append(pd.factorize(np.array(keys, object))[0], -1)[codes]
    if np.bincount(ids[ids >= 0]).max(initial=0) < 2:
        return None
    return np.where(ids >= 0, ids, len(different) + np.arange(len(ids)))


def copy_groups(schema: Schema, values: Floats, labels: Floats, ids: Indices) -> Indices:
    """An id that copies share. `ids` are the `row_ids`."""
    n_kinds, groups = int(ids.max()) + 1, np.arange(len(ids))
    if n_kinds == len(ids) or n_kinds <= _FEWEST_KINDS:
        return groups
    if _chance_twins(values, 0.5) < 0.5:
        return _without_usual_cases(ids, labels)
    labelled_ids = row_ids(np.column_stack([ids, labels]))
    classes = labels if schema.target.classes else np.zeros(len(labels))
    by_class = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    sizes = [np.unique(labelled_ids[rows], return_counts=True)[1] for rows in by_class]
    twins = [float(counts @ (counts - 1) / counts.sum()) for counts in sizes]

    # Oversampling gives a class more twins than its columns explain, and adds no kinds to it.
    original = int(np.argmax(list(map(len, sizes))))
    n_levels = [len(column.levels) for column in schema.columns]
    hides_levels = max(n_levels, default=0) > 0.8 * n_kinds
    in_excess = [
        len(rows) > _FEWEST_KINDS and n_twins > 1.5 * _chance_twins(values[rows]) + 0.3
        for rows, n_twins in zip(by_class, twins, strict=True)
    ]
    if any(in_excess) and not hides_levels:
        if twins[original] <= _MOST_NATURAL_TWINS:
            return ids
        # A real effect would take rows from the other class. Copies come on top of them.
        n_others = np.bincount(ids[by_class[original]], minlength=n_kinds)
        beside = n_others[np.unique(ids[by_class[in_excess.index(True)]])]
        if not in_excess[original] and beside.mean() >= 0.85 * n_others.mean():
            return ids

    # If every row of a class comes a multiple of k times, each k of them are one row.
    for rows, counts in zip(by_class, sizes, strict=True):
        if len(counts) > _FEWEST_KINDS and (k := int(np.gcd.reduce(counts))) > 1:
            in_order = rows[np.argsort(labelled_ids[rows], kind="stable")]
            groups[in_order] = in_order[::k].repeat(k)
    return groups


def _without_usual_cases(ids: Indices, labels: Floats) -> Indices:
    """Rows that recur very often with different labels are no copies, but what usually happens.

    Where there are many, every frequent kind is taken so. Otherwise none of them would validate.
    """
    sizes = np.bincount(ids)
    is_frequent = sizes[ids] >= _FREQUENT_ROWS
    n_labels = pd.Series(labels).groupby(ids).transform("nunique").to_numpy()
    if np.mean(is_frequent & (n_labels > 1)) < _USUAL_SHARE:
        return ids
    parted = np.where(is_frequent, len(sizes) + np.arange(len(ids)), ids)
    return np.asarray(np.unique(parted, return_inverse=True)[1])


def _chance_twins(values: Floats, enough: float = 0.0) -> float:
    """How many equal rows a row would have if columns were independent. Stops below `enough`."""
    n_twins = float(len(values))
    for column in values.T:
        n_twins *= (pd.Series(column).value_counts(normalize=True, dropna=False) ** 2).sum()
        if n_twins < enough:
            break
    return n_twins
