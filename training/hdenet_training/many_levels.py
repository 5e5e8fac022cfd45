"""Giving the levels of a long category their coordinates: their labels' means, shrunk toward zero.

A level has the mean of the label, the mean of what the other columns leave unexplained, and two
measures of how many rows those rest on. As with text, each validation fold gets its own, which
never saw its rows, and a training row gets those of the other rows.
"""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from hdenet.cells.arrays import Floats
from hdenet.columns.category import CategoryColumn
from hdenet.columns.ngrams import pack
from hdenet_training.data.dataset import Dataset
from hdenet_training.data.splits import ALWAYS_TRAINED, Indices
from hdenet_training.text.learning import Learned, label_targets

_N_PARTS, _MOST_FOREST_ROWS = 10, 30_000
_PRIOR_ROWS = 0.05, 1000.0  # bounds on how many rows the overall mean counts as


def learn_levels(dataset: Dataset, folds: Indices, seed: int) -> Learned:
    schema, rows, n_folds = dataset.schema, dataset.rows, int(folds.max()) + 1
    columns = {
        j: column
        for j, column in enumerate(schema.graph_columns)
        if isinstance(column, CategoryColumn) and column.digests
    }
    if not columns:
        return Learned(dataset, np.empty((len(rows), n_folds, 0), np.float32))
    generator = np.random.default_rng(seed)
    parts = generator.permutation(int(rows.groups.max()) + 1)[rows.groups] % _N_PARTS
    targets = label_targets(schema, rows.labels).astype(np.float64)
    sample = generator.permutation(np.flatnonzero(folds == ALWAYS_TRAINED))[:_MOST_FOREST_ROWS]
    others = np.delete(rows.values, list(columns), axis=1)
    targets = np.hstack([targets, _unexplained(others, targets, sample, seed)])
    targets -= targets[sample].mean(axis=0)
    targets /= np.where(targets[sample].std(axis=0) > 1e-6, targets[sample].std(axis=0), 1)

    finished, coordinates = {}, []
    for j, column in columns.items():
        # Missing and unknown cells share one more level, which keeps no rows.
        codes = np.where(rows.values[:, j] >= 0, rows.values[:, j], column.n_levels).astype(np.intp)
        weights = rows.weights * (codes < column.n_levels)
        prior = _prior_rows(_Sums(codes, targets, weights * (folds == ALWAYS_TRAINED), column))
        seen = np.empty((len(rows), n_folds, targets.shape[1] + 2), np.float32)
        for fold in range(n_folds):
            is_trained = folds != fold
            sums = _Sums(codes, targets, weights * is_trained, column)
            seen[:, fold] = sums.coordinates(prior)[codes]
            for own in ((parts == part) & is_trained for part in range(_N_PARTS)):
                part_sums = _Sums(codes[own], targets[own], weights[own], column)
                seen[own, fold] = sums.coordinates(prior, without=part_sums)[codes[own]]
        # Rows that a user set aside are never learned from.
        is_learned = (folds == ALWAYS_TRAINED) | (n_folds > 1)
        table = _Sums(codes, targets, weights * is_learned, column).coordinates(prior)[:-1]
        update = {"vectors": pack(table, "<f2"), "width": table.shape[1]}
        finished[column.name] = column.model_copy(update=update)
        coordinates.append(seen)
    update = {"columns": [finished.get(column.name, column) for column in schema.columns]}
    dataset = replace(dataset, schema=schema.model_copy(update=update))
    return Learned(dataset, np.concatenate(coordinates, axis=2))


class _Sums:
    """For each level, of its rows' weights, and of their targets and squares so weighted."""

    def __init__(
        self, codes: Indices, targets: Floats, weights: Floats, column: CategoryColumn
    ) -> None:
        def by_level(terms: Floats) -> Floats:
            size = column.n_levels + 1
            return np.column_stack([np.bincount(codes, weights * t, size) for t in terms.T])

        self.weights, self.targets = by_level(np.ones((len(codes), 1))), by_level(targets)
        self.n_rows = np.bincount(codes, weights > 0, column.n_levels + 1)
        self.squares = weights @ targets**2

    def coordinates(self, prior: Floats, without: "_Sums | None" = None) -> Floats:
        weights, targets = self.weights, self.targets
        if without:
            weights, targets = (weights - without.weights).clip(0), targets - without.targets
        trust = weights / (weights + prior.mean())
        return np.hstack([targets / (weights + prior), trust, np.log1p(weights) / 4])


def _prior_rows(sums: _Sums) -> Floats:
    """For each target, its variance within levels over that between them, by one-way ANOVA."""
    is_seen = sums.n_rows > 0
    weights, targets = sums.weights[is_seen], sums.targets[is_seen]
    n_rows, n_levels, total = sums.n_rows.sum(), int(is_seen.sum()), weights.sum()
    if not 1 < n_levels < n_rows:
        return np.full(targets.shape[1], _PRIOR_ROWS[1])
    explained = (targets**2 / weights).sum(axis=0)
    within = (sums.squares - explained) / (n_rows - n_levels)
    between = explained - targets.sum(axis=0) ** 2 / total - within * (n_levels - 1)
    between /= total - (weights**2).sum() / total
    return np.asarray((within / between.clip(1e-9)).clip(*_PRIOR_ROWS))


def _unexplained(values: Floats, targets: Floats, sample: Indices, seed: int) -> Floats:
    """The targets, less a small forest's predictions from the other columns."""
    if not values.shape[1]:
        return targets
    scaled = values - np.nan_to_num(values[sample[0]])  # a time's digits would not fit float32
    x = scaled.clip(-1e30, 1e30).astype(np.float32)
    forest = ExtraTreesRegressor(12, min_samples_leaf=30, max_features=0.5, random_state=seed)
    forest.fit(x[sample], targets[sample].squeeze())
    return np.asarray(targets - forest.predict(x).reshape(targets.shape))
