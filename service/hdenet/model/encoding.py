"""The one encoder of users' cells, for training and every interface."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.errors import CellError, DataError, Problem
from hdenet.model import times
from hdenet.model.categories import Codes
from hdenet.model.cell_checks import CellChecker, Encoded
from hdenet.model.cells import (
    Cells,
    Floats,
    as_floats,
    cell_of,
    packed,
    plain_numbers,
    read_cells,
    read_numbers,
    refused,
    slabs,
    why_refused,
    without_tokens,
)
from hdenet.model.notation import PLAIN, Notation
from hdenet.model.numbers import to_number
from hdenet.model.schema import CategoryColumn, NumberColumn, Schema, TimeColumn
from hdenet.model.zones import find_zone


class Encoder:
    def __init__(self, schema: Schema) -> None:
        self.columns, self.target = schema.graph_columns, schema.target
        self.names = tuple(column.name for column in self.columns)
        self.table_order = tuple(column.name for column in schema.columns)
        self.positions = {name: j for j, name in enumerate(self.names)}
        self._plain = Notation(na_tokens=frozenset(schema.na_tokens))
        self._numbers = [c for c in self.columns if isinstance(c, NumberColumn)]
        self._times = [c for c in self.columns if isinstance(c, TimeColumn)]
        for zone in filter(None, (column.zone for column in self._times)):
            find_zone(zone)  # so that a zone which this host lacks fails when the model loads
        self._codes = self._build_codes(self._plain)
        self._n_measures = len(self.columns) - len(self._codes)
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

    def reader(self, j: int, notation: Notation = PLAIN) -> Callable[[Any], float]:
        """What gives one cell of a column its value."""
        column = self.columns[j]
        if isinstance(column, NumberColumn):
            return partial(to_number, notation=_number_notation(column, notation))
        if isinstance(column, TimeColumn):
            if column.date_order:
                notation = replace(notation, trained_order=column.date_order)
            return lambda cell: times.to_seconds(cell, notation, column)
        return self._codes[j - self._n_measures].read

    def _with_tokens(self, notation: Notation) -> Notation:
        if notation is PLAIN:
            return self._plain
        return replace(notation, na_tokens=notation.na_tokens | self._plain.na_tokens)

    def _build_codes(self, notation: Notation) -> list[Codes]:
        categorical = [c for c in self.columns if isinstance(c, CategoryColumn)]
        return [Codes(c.categories, notation, c.exact_only, c.are_codes) for c in categorical]

    def _read(
        self, columns: Sequence[Cells], notation: Notation, is_validated: bool = False
    ) -> Floats:
        in_blocks = {*map(type, columns)} <= {list, tuple}
        runs = slabs(columns) if in_blocks else [columns]
        parts = [self._read_run(run, notation, in_blocks, is_validated) for run in runs]
        return (parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)).T

    def _read_run(
        self, columns: Sequence[Cells], notation: Notation, in_blocks: bool, is_validated: bool
    ) -> Floats:
        """[n_columns, n_rows]. Python's cells are read `in_blocks`, of numbers and of categories.

        A call for each column would cost a one-row request more than the graph does.
        """
        n_rows, n_numbers, n_measures = len(columns[0]), len(self._numbers), self._n_measures
        values = np.empty((len(columns), n_rows))
        block = None
        if in_blocks:
            cells = _chained(columns[:n_numbers])
            block = packed(cells) if is_validated else None
            block = plain_numbers(cells, notation) if block is None else block
        if block is not None:
            values[:n_numbers] = block.reshape(n_numbers, n_rows)
            if notation.na_tokens:
                values[:n_numbers] = without_tokens(values[:n_numbers], notation)
        else:
            for j, number in enumerate(self._numbers):
                values[j] = read_numbers(columns[j], _number_notation(number, notation))

        for j, time in enumerate(self._times, n_numbers):
            seconds = times.plain_times(columns[j], notation, time.zone)
            values[j] = (
                read_cells(columns[j], self.reader(j, notation)) if seconds is None else seconds
            )

        same_tokens = notation.na_tokens == self._plain.na_tokens
        all_codes = self._codes if same_tokens else self._build_codes(notation)
        if in_blocks:
            with suppress(TypeError, CellError):  # some cell is unhashable or refused
                found = as_floats(_chained(map(Codes.of_each, all_codes, columns[n_measures:])))
                values[n_measures:] = found.reshape(len(all_codes), n_rows)
                return values
        for j, codes in enumerate(all_codes, n_measures):
            values[j] = read_cells(columns[j], codes.read)
        return values


def _chained(columns: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iadd, columns, [])


def _number_notation(column: NumberColumn, notation: Notation) -> Notation:
    if not (column.marks or notation.has_semicolons):
        return notation
    return replace(notation, trained_marks=column.marks, is_whole=column.is_in_steps_of(1))
