"""The one encoder between users' cells and the graph, for training and every interface."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.errors import MAX_PROBLEMS, DataError, Problem, quote
from hdenet.model import times
from hdenet.model.categories import Codes
from hdenet.model.cells import (
    Cells,
    Floats,
    as_floats,
    cell_of,
    plain_numbers,
    read_cells,
    read_numbers,
    refused,
    why_refused,
    without_tokens,
)
from hdenet.model.notation import PLAIN, Notation
from hdenet.model.numbers import to_number
from hdenet.model.schema import (
    FIRST_CATEGORY_NODE,
    MISSING_NODE,
    CategoryColumn,
    Column,
    NumberColumn,
    Schema,
    TimeColumn,
)

MAX_WARNINGS_PER_ROW = 20
_MAX_STANDARD_SCORE = 1e9  # its square still fits float32

Inputs = dict[str, NDArray[Any]]


@dataclass(slots=True)
class Encoded:
    values: Floats
    """[n_rows, n_columns] in graph order: numbers, seconds and category indices; NaN is missing."""
    warnings: dict[int, list[str]] = field(default_factory=dict)
    errors: dict[int, Problem] = field(default_factory=dict)
    """Rows that cannot be scored. They have no place in `values`."""
    n_blank_rows: int = 0

    @classmethod
    def joined(cls, parts: Sequence["Encoded"]) -> "Encoded":
        """Runs of rows, none of which failed, as one."""
        if len(parts) == 1:
            return parts[0]
        whole, start = cls(np.concatenate([part.values.T for part in parts], axis=1).T), 0
        for part in parts:
            whole.warnings.update({start + row: notes for row, notes in part.warnings.items()})
            start += len(part.values)
        return whole


class Encoder:
    def __init__(self, schema: Schema) -> None:
        self.columns = schema.graph_columns
        self.names = [column.name for column in self.columns]
        self.positions = {name: j for j, name in enumerate(self.names)}
        self._plain = Notation(na_tokens=frozenset(schema.na_tokens))
        self._numbers = [c for c in self.columns if isinstance(c, NumberColumn)]
        self._times = [c for c in self.columns if isinstance(c, TimeColumn)]
        measures = [*self._numbers, *self._times]
        self.n_measures = len(measures)
        self._components = np.array(schema.components).T
        self._codes = self._build_codes(self._plain)

        self.usual_low, self.usual_high = np.array([_usual_range(c) for c in self.columns]).T
        self._may_be_missing = np.array([column.missing_share > 0 for column in self.columns])
        self._center = np.array([column.center for column in measures])
        self._scale = np.array([column.scale for column in measures])
        # A number is held at the edge of its usual range. A trend is not extrapolated at all.
        held = [_usual_range(c) for c in self._numbers] + [(c.low, c.high) for c in self._times]
        reach = _MAX_STANDARD_SCORE * self._scale
        self._floor, self._ceiling = np.clip(
            np.reshape(held, (-1, 2)).T, self._center - reach, self._center + reach
        )

    def encode(
        self,
        columns: Sequence[Cells],
        notation: Notation = PLAIN,
        *,
        strict: bool = False,
        keep_going: bool = False,
        failed: dict[int, Problem] | None = None,
        numbers_are_plain: bool = False,
    ) -> Encoded:
        """Read `columns`, given in the order of `names`.

        A bad cell raises `DataError`, or with `keep_going` marks its row. `strict` makes an
        unusual value a bad one. `failed` rows are already known to be bad. `numbers_are_plain`
        vouches that the number columns hold only floats and None.
        """
        notation = self._with_tokens(notation)
        values = self._read(columns, notation, numbers_are_plain)
        return self.review(
            values,
            lambda row, j: cell_of(columns[j], row),
            notation,
            strict=strict,
            keep_going=keep_going,
            failed=failed,
        )

    def review(
        self,
        values: Floats,
        cell_at: Callable[[int, int], object],
        notation: Notation,
        *,
        strict: bool,
        keep_going: bool = False,
        failed: dict[int, Problem] | None = None,
    ) -> Encoded:
        """The second half of `encode`: find the bad and the unusual among cells that are read."""
        notation = self._with_tokens(notation)
        self._drop_tokens(values, notation)
        is_usual = values >= self.usual_low
        is_usual &= values <= self.usual_high
        if not failed and np.count_nonzero(is_usual) == is_usual.size:
            return Encoded(values)
        flagged = ~(is_usual | np.isnan(values) & self._may_be_missing)
        if not (failed or np.count_nonzero(flagged)):
            return Encoded(values)

        unreadable = refused(values)
        bad = flagged if strict else unreadable

        def problem(row: int, j: int) -> Problem:
            if unreadable[row, j]:
                text = why_refused(cell_at(row, j), self.reader(j, notation))
            else:
                text = self._unusual(j, values[row, j], cell_at(row, j))
            return Problem(row, self.names[j], text)

        is_bad_row = np.asarray(bad.any(axis=1))
        bad_rows = np.flatnonzero(is_bad_row)
        if len(bad_rows) and not keep_going:
            first = bad_rows[:MAX_PROBLEMS]
            cells = np.argwhere(bad[first])[:MAX_PROBLEMS].tolist()
            raise DataError.of([problem(int(first[i]), j) for i, j in cells])
        errors = dict(failed or {})
        for row in bad_rows.tolist():
            if row not in errors:
                errors[row] = problem(row, int(bad[row].argmax()))
        is_bad_row[list(errors)] = True
        encoded = Encoded(values[~is_bad_row] if errors else values, errors=errors)

        for row in np.flatnonzero(flagged.any(axis=1) & ~is_bad_row).tolist():
            found = np.flatnonzero(flagged[row]).tolist()
            encoded.warnings[row] = notes = [
                f"column {quote(self.names[j])}: {problem(row, j).problem}"
                for j in found[:MAX_WARNINGS_PER_ROW]
            ]
            if len(found) > MAX_WARNINGS_PER_ROW:
                notes.append(f"and {len(found) - MAX_WARNINGS_PER_ROW} more columns")
        return encoded

    def values(
        self, columns: Sequence[Cells], notation: Notation, rows: NDArray[np.bool_]
    ) -> Floats:
        """Read a training table, in which nothing is unusual and only `rows` must be readable."""
        notation = self._with_tokens(notation)
        values = self._read(columns, notation)
        self._drop_tokens(values, notation)
        for j, cells in enumerate(columns):
            if (bad := refused(values[:, j]) & rows).any():
                row = int(bad.argmax())
                reason = why_refused(cell_of(cells, row), self.reader(j, notation))
                raise DataError.of([Problem(row, self.names[j], reason)])
        return values

    def inputs(self, values: Floats) -> Inputs:
        """The graph's inputs. Centring is done in float64, before digits can be lost."""
        inputs: Inputs = {}
        if self.n_measures:
            numbers = np.maximum(values[:, : self.n_measures], self._floor)
            np.minimum(numbers, self._ceiling, out=numbers)
            numbers -= self._center
            numbers /= self._scale
            if self._times or self._components.size:
                parts = [
                    times.calendar_part(values[:, j], part)
                    for j, column in enumerate(self._times, len(self._numbers))
                    for part in column.parts
                ]
                if self._components.size:
                    parts.append(numbers[:, : len(self._numbers)] @ self._components)
                numbers = np.column_stack([numbers, *parts])
            inputs["numbers"] = numbers.astype(np.float32, order="C")
        if self._codes:
            # `fmax` turns NaN into its other argument; UNKNOWN lands on the node between.
            nodes = np.fmax(values[:, self.n_measures :] + FIRST_CATEGORY_NODE, MISSING_NODE)
            inputs["categories"] = nodes.astype(np.int32, order="C")
        return inputs

    def read_primitives(self, j: int, cells: list[Any], notation: Notation) -> Iterable[float]:
        """A time or category column of JSON's primitives. A bad cell may raise `CellError`."""
        if j >= self.n_measures:
            return map(self._codes[j - self.n_measures].__getitem__, cells)
        return map(self.reader(j, self._with_tokens(notation)), cells)

    def _drop_tokens(self, values: Floats, notation: Notation) -> None:
        if notation.na_tokens:
            numbers = values[:, : len(self._numbers)]
            numbers[:] = without_tokens(numbers, notation)

    def _with_tokens(self, notation: Notation) -> Notation:
        if notation is PLAIN:
            return self._plain
        return replace(notation, na_tokens=notation.na_tokens | self._plain.na_tokens)

    def _build_codes(self, notation: Notation) -> list[Codes]:
        categorical = [c for c in self.columns if isinstance(c, CategoryColumn)]
        return [Codes(c.categories, notation, c.exact_only) for c in categorical]

    def _read(
        self, columns: Sequence[Cells], notation: Notation, numbers_are_plain: bool = False
    ) -> Floats:
        n_rows, n_numbers = len(columns[0]), len(self._numbers)
        values = np.empty((len(columns), n_rows))
        same_tokens = notation.na_tokens == self._plain.na_tokens
        all_codes = self._codes if same_tokens else self._build_codes(notation)
        # Python cells are read in two blocks, because a call for each column would cost a
        # one-row request more than the graph does.
        in_blocks = {*map(type, columns)} <= {list, tuple}

        block = None
        if numbers_are_plain:
            block = as_floats(_chained(columns[:n_numbers]))
        elif in_blocks:
            block = plain_numbers(_chained(columns[:n_numbers]), notation)
        if block is not None:
            values[:n_numbers] = block.reshape(n_numbers, n_rows)
        else:
            for j, number in enumerate(self._numbers):
                values[j] = read_numbers(columns[j], _number_notation(number, notation))

        for j in range(n_numbers, self.n_measures):
            values[j] = read_cells(columns[j], self.reader(j, notation))

        categorical = columns[self.n_measures :]
        if in_blocks:
            try:
                found = chain.from_iterable(
                    map(map, (c.__getitem__ for c in all_codes), categorical)
                )
                block = np.fromiter(found, float, len(categorical) * n_rows)
            except (TypeError, ValueError):  # some cell is unhashable or refused
                pass
            else:
                values[self.n_measures :] = block.reshape(len(categorical), n_rows)
                return values.T
        for j, (codes, cells) in enumerate(
            zip(all_codes, categorical, strict=True), self.n_measures
        ):
            values[j] = read_cells(cells, codes.read)
        return values.T

    def reader(self, j: int, notation: Notation = PLAIN) -> Callable[[Any], float]:
        column = self.columns[j]
        if isinstance(column, NumberColumn):
            return partial(to_number, notation=_number_notation(column, notation))
        if isinstance(column, TimeColumn):
            if column.date_order:
                notation = replace(notation, orders=notation.orders | {column.date_order})
            return partial(times.to_seconds, notation=notation, column=column)
        return self._codes[j - self.n_measures].read

    def _unusual(self, j: int, value: float, cell: object) -> str:
        column = self.columns[j]
        if value != value:
            return "is missing, but was never missing in training"
        if isinstance(column, CategoryColumn):
            return f"unknown category {quote(cell)}"
        show = times.iso if isinstance(column, TimeColumn) else "{:.10g}".format
        return (
            f"{show(value)} is far outside the training range "
            f"{show(column.low)} to {show(column.high)}"
        )


def _chained(columns: Sequence[Cells]) -> list[Any]:
    return reduce(iadd, columns, [])


def _usual_range(column: Column) -> tuple[float, float]:
    if isinstance(column, CategoryColumn):
        return 0, len(column.categories) - 1
    margin = times.USUAL_MARGIN if isinstance(column, TimeColumn) else column.high - column.low
    return column.low - margin, column.high + margin


def _number_notation(column: NumberColumn, notation: Notation) -> Notation:
    return replace(notation, trained_marks=column.marks) if column.marks else notation
