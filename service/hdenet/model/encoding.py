"""The one encoder of users' cells, for training and every interface."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Cells, Floats, cell_of, refused, slabs, why_refused
from hdenet.cells.notation import PLAIN, Notation
from hdenet.columns.base import Reader
from hdenet.errors import DataError, Problem
from hdenet.model.cell_checks import CellChecker, Encoded
from hdenet.model.layout import Layout
from hdenet.model.schema import Schema


class Encoder:
    def __init__(self, schema: Schema) -> None:
        self.layout = layout = Layout(schema)
        self.columns, self.target = layout.columns, schema.target
        self.names = tuple(column.name for column in self.columns)
        self.table_order = tuple(column.name for column in schema.columns)
        self.positions = {name: j for j, name in enumerate(self.names)}
        self.other_than_numbers = [j for j, c in enumerate(self.columns) if not c.IS_NUMBER]
        self._plain = Notation(na_tokens=frozenset(schema.na_tokens))
        self._blocks = [place.block for place in layout.places for _ in place.block.columns]
        self._check = CellChecker(self.columns)

    def encode(
        self,
        columns: Sequence[Cells],
        notation: Notation = PLAIN,
        *,
        strict: bool = False,
        keep_going: bool = False,
        failed: dict[int, Problem] | None = None,
        is_validated: bool = False,
    ) -> Encoded:
        """Read and check `columns`, given in the order of `names`.

        `is_validated` vouches that the number columns hold no booleans, which spares a check.
        """
        notation = self._with_tokens(notation)
        return self._check(
            self._read(columns, notation, is_validated),
            columns,
            partial(self.reader, notation=notation),
            strict=strict,
            keep_going=keep_going,
            failed=failed,
        )

    def values(
        self, columns: Sequence[Cells], notation: Notation, rows: NDArray[np.bool_]
    ) -> Floats:
        """Read a training table, in which nothing is unusual and only `rows` must be readable."""
        # Each column has stored what the table proved of its notation.
        notation = replace(self._with_tokens(notation), marks=frozenset(), orders=frozenset())
        values = self._read(columns, notation)
        for j, cells in enumerate(columns):
            if (bad := refused(values[:, j]) & rows).any():
                row = int(bad.argmax())
                reason = why_refused(cell_of(cells, row), self.reader(j, notation))
                raise DataError.of([Problem(row, self.names[j], reason)])
        return values

    def reader(self, j: int, notation: Notation = PLAIN) -> Reader:
        """What gives one cell of a column its value."""
        return self._blocks[j].reader(self.columns[j], self._with_tokens(notation))

    def _with_tokens(self, notation: Notation) -> Notation:
        if notation is PLAIN:
            return self._plain
        return replace(notation, na_tokens=notation.na_tokens | self._plain.na_tokens)

    def _read(
        self, columns: Sequence[Cells], notation: Notation, is_validated: bool = False
    ) -> Floats:
        values = np.empty((self.layout.width, len(columns[0])))
        if not {*map(type, columns)} <= {list, tuple}:
            for block, own, details, _ in self.layout.places:
                block.read(columns[own], notation, values[own], values[details])
            return values.T
        start = 0
        for run in slabs(columns):
            part = values[:, start : (start := start + len(run[0]))]
            for block, own, details, _ in self.layout.places:
                block.read_lists(run[own], notation, part[own], part[details], is_validated)
        return values.T
