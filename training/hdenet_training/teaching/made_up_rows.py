"""Rows made up from the real ones, on which the teachers show the student what they learned.

A made-up row is a real one with some cells taken from another, and its numbers moved a little
toward a neighbour's. No label has a say in them.
"""

from dataclasses import dataclass

import numpy as np
import torch

from hdenet.cells.arrays import Floats
from hdenet.columns.number import NumberColumn
from hdenet.model.layout import owners
from hdenet.model.schema import Schema
from hdenet_training.data.dataset import Rows
from hdenet_training.data.splits import Indices
from hdenet_training.network.examples import Examples, network_inputs

_N_NEIGHBOURS, _N_CANDIDATES, _TILE_ROWS = 8, 2048, 1024
_NEAR_SHARE, _MOST_TAKEN, _MOST_MOVED = 0.6, 0.3, 0.5
_FEWEST_LEVELS = 20
"""A number with fewer different values only ever takes those."""


@dataclass
class MadeUpRows:
    """Indices are into the real rows. Columns are in the graph's order."""

    bases: Indices
    donors: Indices
    """[n_rows, n_columns]: the row that each cell is taken from."""
    neighbours: Indices
    moves: Floats
    """[n_rows, n_columns]: how far each cell is then moved toward the neighbour's."""
    examples: Examples
    """As networks take them, with the labels, weights and folds of their bases."""

    def subset(self, is_chosen: torch.Tensor) -> "MadeUpRows":
        arrays = self.bases, self.donors, self.neighbours, self.moves
        bases, donors, neighbours, moves = (each[is_chosen.numpy()] for each in arrays)
        return MadeUpRows(bases, donors, neighbours, moves, self.examples[is_chosen])


def moved(cells: Floats, targets: Floats, moves: Floats) -> Floats:
    return cells + np.nan_to_num(moves * (targets - cells))


class RowMaker:
    def __init__(self, schema: Schema, rows: Rows, examples: Examples, seed: int) -> None:
        self._schema, self._values, self._examples = schema, rows.values, examples
        self._generator = generator = np.random.default_rng(seed)
        self._owners, columns = owners(schema), schema.graph_columns
        self._text_owners = np.arange(len(columns)).repeat([c.n_coordinates for c in columns])
        self._trainable = generator.permutation(np.flatnonzero(examples.is_trainable))
        sample = rows.values[self._trainable[:_N_CANDIDATES]]
        self._is_smooth = np.array(
            [
                isinstance(column, NumberColumn) and len(np.unique(cells)) >= _FEWEST_LEVELS
                for column, cells in zip(columns, sample.T, strict=False)
            ]
        )
        self.n_real, self.n_cells = len(self._trainable), rows.values.shape[1]
        n_outputs = len(examples.fold_range) * len(examples.loss.first_outputs())
        self.n_fed_cells = examples[:1].matrix(0).size + n_outputs
        """In a row of a student's lessons."""

    def every_row(self) -> MadeUpRows:
        """The real rows as they are, in their order."""
        return self._unchanged(np.arange(len(self._values)), self._examples)

    def real(self, start: int, end: int) -> MadeUpRows:
        """A run of those that some member trains on, shuffled."""
        bases = self._trainable[start:end]
        return self._unchanged(bases, self._examples[torch.from_numpy(bases)])

    def mixed(self, n_rows: int) -> MadeUpRows:
        generator, shape = self._generator, (n_rows, len(self._is_smooth))
        bases, strangers = generator.choice(self._trainable, (2, n_rows))
        near, neighbours = self._neighbours(bases)
        others = np.where(generator.random(n_rows) < _NEAR_SHARE, near, strangers)
        is_taken = generator.random(shape) < generator.random((n_rows, 1)) * _MOST_TAKEN
        moves = generator.random(shape) * _MOST_MOVED
        if self._schema.components:  # the numbers move as one, so a row's must stay together
            is_taken &= ~self._is_smooth
            moves[:] = moves[:, :1]
        if (exposure := self._schema.exposure_position) is not None:
            is_taken[:, exposure] = moves[:, exposure] = 0
        donors = np.where(is_taken, others[:, None], bases[:, None])
        return self._made(bases, donors, neighbours, moves * self._is_smooth)

    def _unchanged(self, bases: Indices, examples: Examples) -> MadeUpRows:
        shape = len(bases), len(self._is_smooth)
        donors, moves = np.broadcast_to(bases[:, None], shape), np.broadcast_to(0.0, shape)
        return MadeUpRows(bases, donors, bases, moves, examples)

    def _neighbours(self, bases: Indices) -> Indices:
        """[2, n_rows]: two of each row's nearest, among a sample."""
        found = []
        for start in range(0, len(bases), _TILE_ROWS):
            size = min(_N_CANDIDATES, len(self._trainable))
            candidates = self._generator.choice(self._trainable, size, replace=False)
            points, others = (
                _points(self._examples[torch.from_numpy(rows)])
                for rows in (bases[start : start + _TILE_ROWS], candidates)
            )
            distances = torch.addmm(others.square().sum(dim=1), points, others.T, alpha=-2)
            # The nearest of each eighth of the sample, which is far quicker than the nearest eight.
            n_parts = min(_N_NEIGHBOURS, size)
            width = size // n_parts
            parts = self._generator.integers(n_parts, size=(2, len(points)))
            split = distances[:, : n_parts * width].numpy().reshape(len(points), n_parts, width)
            found.append(
                candidates[parts * width + split[range(len(points)), parts].argmin(axis=2)]
            )
        return np.hstack(found)

    def _made(
        self, bases: Indices, donors: Indices, neighbours: Indices, moves: Floats
    ) -> MadeUpRows:
        values = np.take_along_axis(self._values, donors[:, self._owners], axis=0)
        smooth = np.flatnonzero(self._is_smooth)
        targets = self._values[neighbours[:, None], smooth]
        values[:, smooth] = moved(values[:, smooth], targets, moves[:, smooth])
        examples = self._examples[torch.from_numpy(bases)]
        examples.numbers, examples.categories, _ = network_inputs(self._schema, values)
        sources = torch.from_numpy(donors[:, None, self._text_owners])
        examples.texts = self._examples.texts.take_along_dim(sources, dim=0)
        return MadeUpRows(bases, donors, neighbours, moves, examples)


def _points(examples: Examples) -> torch.Tensor:
    """Where rows lie, for finding neighbours. A category is a random corner of a small cube."""
    generator = torch.Generator().manual_seed(0)
    corners = torch.randint(2, (256, 4), generator=generator) - 0.5
    parts = examples.numbers, examples.texts[:, 0]
    squashed = [2 * (part.nan_to_num() / 2).tanh() for part in parts]
    return torch.cat([*squashed, corners[examples.categories % 256].flatten(1)], dim=1)
