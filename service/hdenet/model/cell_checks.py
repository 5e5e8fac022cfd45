"""Finding the bad and the unusual among cells that have been read."""

import functools
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Cells, Floats, cell_getter, refused, why_refused
from hdenet.columns.base import Column
from hdenet.errors import MAX_PROBLEMS, DataError, Problem, quote

MAX_WARNINGS_PER_ROW = 20
_MOST_NAMED = 4  # bad cells of a failed row, after its first
_FEW_ROWS = 4096
_ALL, _NO_ROWS = slice(None), np.empty(0, np.intp)


@dataclass(slots=True)
class Encoded:
    values: Floats
    """[n_rows, width], as `layout` has them."""
    warnings: dict[int, list[str]] = field(default_factory=dict)
    errors: dict[int, Problem] = field(default_factory=dict)
    """Rows that cannot be scored. They have no place in `values`."""

    def split(self, sizes: Iterable[int]) -> list["Encoded"]:
        """Into runs of rows. None may have failed."""
        bounds = [0, *accumulate(sizes)]
        parts = [Encoded(self.values[start:end]) for start, end in pairwise(bounds)]
        for row, notes in self.warnings.items():
            i = bisect(bounds, row) - 1
            parts[i].warnings[row - bounds[i]] = notes
        return parts


class CellChecker:
    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._low, self._high = usual_ranges(columns)
        self._may_be_missing = np.array([column.missing_share > 0 for column in columns])

    def __call__(
        self,
        encoded: Floats,
        columns: Sequence[Cells],
        reader_of: Callable[[int], Callable[[Any], float]],
        *,
        strict: bool,
        keep_going: bool = False,
        failed: dict[int, Problem] | None = None,
    ) -> Encoded:
        """A bad cell raises `DataError`, or with `keep_going` marks its row.

        `strict` makes an unusual value a bad one. `failed` rows are already known to be bad.
        """
        values = encoded[:, : len(self._low)]
        rows = self._unusual_rows(values)
        if not (len(rows) or failed):
            return Encoded(encoded)

        flagged, unreadable = ~self._are_usual(values[rows]), refused(values[rows])
        bad = flagged if strict else unreadable

        @functools.cache
        def getter(j: int) -> Callable[[int], Any]:
            return cell_getter(columns[j])

        # Said once for each different cell, since a small body can repeat one in millions of rows.
        said: dict[tuple[int, object], tuple[str, str]] = {}

        def words(i: int, j: int) -> tuple[str, str]:
            """What is wrong with a cell: alone, and as a warning."""
            column, row = self._columns[j], int(rows[i])
            value = values[row, j]
            is_quoted = unreadable[i, j] or (value == value and column.levels)
            cell = getter(j)(row) if is_quoted else None
            key = j, (id(cell),) if is_quoted else None if value != value else value
            if key not in said:
                if unreadable[i, j]:
                    why = why_refused(cell, reader_of(j))
                elif value != value:
                    why = "is missing, but was never missing in training"
                else:
                    why = column.why_unusual(value, cell)
                said[key] = why, f"column {quote(column.name)}: {why}"
            return said[key]

        def problem(i: int, j: int) -> Problem:
            return Problem(int(rows[i]), self._columns[j].name, words(i, j)[0])

        is_bad = np.asarray(bad.any(axis=1))
        if is_bad.any() and not keep_going:
            earliest = np.flatnonzero(is_bad)[:MAX_PROBLEMS]
            cells = np.argwhere(bad[earliest])[:MAX_PROBLEMS].tolist()
            raise DataError.of([problem(earliest[i], j) for i, j in cells])
        errors, warnings = dict(failed or {}), {}
        for i, row in enumerate(rows.tolist()):
            if row in errors:
                continue
            if is_bad[i]:
                first, *others = bad[i].nonzero()[0].tolist()
                text = "; ".join(
                    [words(i, first)[0], *(words(i, j)[1] for j in others[:_MOST_NAMED])]
                )
                n_more = len(others[_MOST_NAMED:])
                text += f"; and {n_more} more columns" * bool(n_more)
                errors[row] = Problem(row, self._columns[first].name, text)
                continue
            found = flagged[i].nonzero()[0].tolist()
            warnings[row] = notes = [words(i, j)[1] for j in found[:MAX_WARNINGS_PER_ROW]]
            if len(found) > MAX_WARNINGS_PER_ROW:
                notes.append(f"and {len(found) - MAX_WARNINGS_PER_ROW} more columns")
        return Encoded(np.delete(encoded, list(errors), 0) if errors else encoded, warnings, errors)

    def _unusual_rows(self, values: Floats) -> NDArray[np.intp]:
        if len(values) <= _FEW_ROWS:
            is_usual = self._are_usual(values)
            is_clean = np.count_nonzero(is_usual) == is_usual.size
            return _NO_ROWS if is_clean else np.flatnonzero(~is_usual.all(axis=1))
        is_usual_row = np.ones(len(values), bool)
        for j, cells in enumerate(values.T):  # so that each is in cache for all its tests
            is_usual_row &= self._are_usual(cells, j)
        return np.flatnonzero(~is_usual_row)

    def _are_usual(self, values: Floats, columns: int | slice = _ALL) -> NDArray[np.bool_]:
        is_usual: NDArray[np.bool_] = values >= self._low[columns]
        is_usual &= values <= self._high[columns]
        if (
            np.count_nonzero(is_usual) < is_usual.size
            and (may := self._may_be_missing[columns]).any()
        ):
            is_usual |= np.isnan(values) & may
        return is_usual


def usual_ranges(columns: Sequence[Column]) -> Floats:
    """[2, n_columns]: the lowest and highest values that get no warning."""
    return np.array([column.usual_range() for column in columns], float).reshape(-1, 2).T.copy()
