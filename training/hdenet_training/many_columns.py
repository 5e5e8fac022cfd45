"""Choosing the columns of a wide table that the networks get to see.

Quick boosted trees rank the columns, and the best few are kept if they predict other rows clearly
better than all do. Only rows that no member validates on take part.
"""

from dataclasses import replace

import numpy as np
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

_WIDE = 200
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 60, 8_000_000
_N_PARTS, _FEWEST_KEPT = 4, 6
_N_ROUNDS, _MOST_TREES, _PATIENCE = 80, 400, 15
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
    names, trial = _droppable(schema), _Trial(examples[allowed], seed)  # type: ignore[index]
    candidates = np.flatnonzero([name is not None for name in names])
    groups = dataset.rows.groups
    parts = generator.permutation(int(groups.max()) + 1)[groups[allowed]] % _N_PARTS
    sizes = [_FEWEST_KEPT * 2**k for k in range(20) if _FEWEST_KEPT * 2**k < len(candidates) / 2]
    sizes = [len(candidates), *reversed(sizes)]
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
    def __init__(self, examples: Examples, seed: int) -> None:
        from hdenet_training.teaching.trees import lightgbm_settings

        self._x = examples.matrix(0)
        self._labels, self._weights = (each.numpy() for each in examples.plain_labels())
        self._settings = lightgbm_settings(examples, seed)
        self._settings |= {"learning_rate": 0.15, "num_leaves": 12, "max_bin": 15}
        self._n_rounds = max(2, min(_N_ROUNDS, _MOST_TREES // self._settings["num_class"]))

    def narrowing(
        self, candidates: Indices, sizes: list[int], is_held: NDArray[np.bool_] | None
    ) -> list[tuple[float, Indices]]:
        """For each size, the loss on the held rows and the columns. Each fit ranks for the next."""
        fixed, found = np.setdiff1d(range(self._x.shape[1]), candidates), []
        for size in sizes:
            candidates = candidates[:size]
            loss, gains = self._fit(np.append(candidates, fixed), is_held)
            found.append((loss, candidates))
            candidates = candidates[np.argsort(-gains[:size], kind="stable")]
        return found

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
    sources = [c for place in Layout(schema).places for c in place.block.number_sources()]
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
