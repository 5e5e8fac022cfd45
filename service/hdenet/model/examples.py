"""Rows made up from a model's training statistics."""

import numpy as np

from hdenet.model import times
from hdenet.model.categories import UNKNOWN
from hdenet.model.cells import Floats
from hdenet.model.schema import CategoryColumn, Column, Schema, TimeColumn


def example_row(schema: Schema) -> dict[str, str | float]:
    """Each column's median or most frequent category."""
    return {column.name: _typical(column) for column in schema.columns}


def background(schema: Schema, n_rows: int) -> Floats:
    """Encoded rows in which each column follows its training distribution, independently."""
    shuffle = np.random.RandomState(0).permutation  # this generator's stream never changes
    return np.column_stack([shuffle(_spread(column, n_rows)) for column in schema.graph_columns])


def _typical(column: Column) -> str | float:
    if isinstance(column, CategoryColumn):
        return column.categories[0]
    if isinstance(column, TimeColumn):
        return times.iso(column.center)
    return int(column.center) if column.center.is_integer() else float(f"{column.center:.10g}")


def _spread(column: Column, n_rows: int) -> Floats:
    if isinstance(column, CategoryColumn):
        values = [*range(len(column.categories)), UNKNOWN]
        shares = [*column.shares, column.rare_share]
    else:
        values = list(column.quantiles)
        shares = [(1 - column.missing_share) / len(values)] * len(values)
    bounds = np.cumsum([*shares, column.missing_share])
    levels = (np.arange(n_rows) + 0.5) / n_rows * bounds[-1]
    return np.asarray(np.take([*values, np.nan], np.searchsorted(bounds, levels)))
