"""Where each column lies in an encoded row: every column's value, and then their details."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from hdenet.columns.base import Block, Column
from hdenet.model.schema import Schema


class Place(NamedTuple):
    block: Block[Any]
    values: slice
    details: slice
    is_fed: bool
    """Whether the graph takes these columns."""


class Layout:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.columns = schema, schema.graph_columns
        self.places: list[Place] = []
        start, self.width = 0, len(self.columns)
        unused = set(schema.unused)
        for (is_fed, _), group in groupby(self.columns, lambda c: (c.name not in unused, type(c))):
            columns = list(group)
            values = slice(start, start := start + len(columns))
            end = self.width + sum(column.n_details for column in columns)
            self.places.append(
                Place(columns[0].block(columns), values, slice(self.width, end), is_fed)
            )
            self.width = end

    def number_sources(self) -> list[Column]:
        """The column behind each of the graph's `numbers`, but for any principal components."""
        return [c for place in self.places if place.is_fed for c in place.block.number_sources()]


def owners(schema: Schema) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
    """For each number of an encoded row, the index of its column."""
    columns = np.arange(len(schema.columns))
    return np.append(columns, columns.repeat([c.n_details for c in schema.graph_columns]))
