"""Choosing the columns of a wide table that the networks get to see.

Quick boosted trees rank the columns, and the best few are kept if they predict other rows clearly
better than all do. Only rows that no member validates on take part.
"""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.columns.category import CategoryColumn
from hdenet.columns.number import NumberColumn
from hdenet.model.layout import Layout
from hdenet.model.schema import Schema
from hdenet_training.data.dataset import Dataset, Rows
from hdenet_training.data.splits import ALWAYS_TRAINED, Indices
from hdenet_training.network.examples import Examples
from hdenet_training.progress import OnStep
from hdenet_training.text.learning import label_targets
from hdenet_training.text.vocabulary import Matrix

_WIDE = 200
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 60, 8_000_000
_N_PARTS, _SIZES = 4, (384, 96, 48, 24, 12, 6)
_N_PAIRS, _MOST_PAIRED, _FEW_COLUMNS = 4, 5000, 24
_N_ROUNDS, _MOST_TREES = 80, 400
_MOST_PAIRED_TARGETS = 3
_LEAST_GAIN = 0.01


def is_wide(schema: Schema) -> bool:
    """Columns that move as one hold their signal together."""
    return len(schema.columns) > _WIDE and not schema.components


def choose_columns(dataset: Dataset, examples: Examples, seed: int, on_step: OnStep) -> Dataset:
    schema, generator = dataset.schema, np.random.default_rng(seed)
    allowed = generator.permutation(np.flatnonzero(examples.folds == ALWAYS_TRAINED))
    allowed = allowed[: min(_MOST_ROWS, _MOST_CELLS // len(schema.columns))]
    if len(allowed) < _FEWEST_ROWS:
        return dataset
    targets = label_targets(schema, dataset.rows.labels[allowed])
    names, trial = _droppable(schema), _Trial(examples[torch.from_numpy(allowed)], targets, seed)
    candidates = np.flatnonzero([name is not None for name in names])
    groups = dataset.rows.groups
    parts = generator.permutation(int(groups.max()) + 1)[groups[allowed]] % _N_PARTS
    sizes = [len(candidates), *(size for size in _SIZES if size < len(candidates) / 2)]
    if len(np.unique(parts)) < _N_PARTS or len(sizes) == 1:
        return dataset
    losses = np.zeros(len(sizes))
    for part in range(_N_PARTS):
        on_step(part, _N_PARTS + 1, None)
        losses += [loss for loss, _ in trial.narrowing(candidates, sizes, parts == part)]
    best = int(losses.argmin())
    if losses[best] >= losses[0] - _LEAST_GAIN * abs(losses[0]):
        return dataset
    _, kept = trial.narrowing(candidates, sizes[: best + 1], None)[-1]
    unused = [str(names[j]) for j in np.setdiff1d(candidates, kept)]
    narrow = schema.model_copy(update={"unused": unused})
    rows, test = (_reordered(each, schema, narrow) for each in (dataset.rows, dataset.test))
    return replace(dataset, schema=narrow, rows=rows, test=test)


class _Trial:
    def __init__(self, examples: Examples, targets: Matrix, seed: int) -> None:
        from hdenet_training.teaching.trees import lightgbm_settings

        self._x, self._targets = examples.matrix(0), targets[:, :_MOST_PAIRED_TARGETS]
        self._labels, self._weights = (each.numpy() for each in examples.plain_labels())
        self._settings = lightgbm_settings(examples, seed)
        self._settings |= {"learning_rate": 0.15, "num_leaves": 12, "max_bin": 15}
        self._n_rounds = max(2, min(_N_ROUNDS, _MOST_TREES // self._settings["num_class"]))

    def narrowing(
        self, candidates: Indices, sizes: list[int], is_held: NDArray[np.bool_] | None
    ) -> list[tuple[float, Indices]]:
        """For each size, the loss on the held rows and the columns. Each fit ranks for the next."""
        fixed, found = np.setdiff1d(range(self._x.shape[1]), candidates), []
        paired = self._paired(candidates[:_MOST_PAIRED], is_held)
        for size in sizes:
            if size >= _FEW_COLUMNS:  # among fewer, the trees find a pair by themselves
                candidates = candidates[np.argsort(~np.isin(candidates, paired), kind="stable")]
            candidates = candidates[:size]
            loss, gains = self._fit(np.append(candidates, fixed), is_held)
            found.append((loss, candidates))
            candidates = candidates[np.argsort(-gains[:size], kind="stable")]
        return found

    def _paired(self, columns: Indices, is_held: NDArray[np.bool_] | None) -> Indices:
        """Those whose products best predict the label. Trees miss pairs that only act together."""
        rows = slice(None) if is_held is None else ~is_held
        x, targets = np.tanh(np.nan_to_num(self._x[rows][:, columns])), self._targets[rows]
        x = (x - x.mean(axis=0)) / x.std(axis=0).clip(1e-6)
        centred = targets - targets.mean(axis=0)
        strengths = np.triu(sum(np.square((x.T * y) @ x) for y in centred.T), 1).ravel()
        best = np.argpartition(-strengths, _N_PAIRS)[:_N_PAIRS]
        return columns.take(np.concatenate(np.divmod(best, len(columns))))

    def _fit(self, columns: Indices, is_held: NDArray[np.bool_] | None) -> tuple[float, Floats]:
        import lightgbm

        def dataset(rows: NDArray[np.bool_] | slice) -> lightgbm.Dataset:
            x, y, weights = self._x[rows][:, columns], self._labels[rows], self._weights[rows]
            return lightgbm.Dataset(x, y, weight=weights, params=self._settings)

        trained = dataset(slice(None) if is_held is None else ~is_held)
        booster, losses = lightgbm.Booster(self._settings, trained), []
        if is_held is not None:
            booster.add_valid(dataset(is_held).set_reference(trained), "held")
        for _ in range(self._n_rounds):
            booster.update()
            losses += [result[2] for result in booster.eval_valid()]
        return min(losses, default=np.nan), booster.feature_importance("gain")


def _droppable(schema: Schema) -> list[str | None]:
    """For each cell of the graph's numbers and categories, its column if that may be dropped."""
    target = schema.target
    ruled = {*target.increasing, *target.decreasing, target.exposure}
    sources = Layout(schema).number_sources()
    sources += [column for column in schema.graph_columns if column.n_nodes]
    return [
        column.name
        if isinstance(column, NumberColumn | CategoryColumn)
        and not (column.n_coordinates or column.name in ruled)
        else None
        for column in sources
    ]


def _reordered(rows: Rows, old: Schema, new: Schema) -> Rows:
    """The unused columns have no details, so only the values move."""
    positions = {column.name: j for j, column in enumerate(old.graph_columns)}
    order = [positions[column.name] for column in new.graph_columns]
    return replace(rows, values=rows.values[:, [*order, *range(len(order), rows.values.shape[1])]])
