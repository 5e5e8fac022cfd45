"""Rows made up from a model's training statistics."""

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.model.schema import Schema


def example_row(schema: Schema) -> dict[str, str | float]:
    return {column.name: column.example() for column in schema.columns}


def background(schema: Schema, n_rows: int) -> Floats:
    """Encoded rows in which each column follows its training distribution, independently."""
    shuffle = np.random.RandomState(0).permutation  # this generator's stream never changes
    parts = [column.made_up(n_rows)[shuffle(n_rows)] for column in schema.graph_columns]
    return np.hstack([*(part[:, :1] for part in parts), *(part[:, 1:] for part in parts)])
