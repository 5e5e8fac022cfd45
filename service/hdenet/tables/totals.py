"""Last rows of totals and averages, which are no records."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from hdenet.cells.arrays import Floats, cell_of, distinct, read_numbers, refused
from hdenet.cells.numbers import to_number
from hdenet.errors import CellError, DataError, Problem
from hdenet.tables.chunk import Chunk
from hdenet.tables.header import is_empty

_TOTAL = re.compile(
    r"\s*(grand |overall )?(totals?|sum|totaal|totale|summe|gesamt|somme|suma|合計|合计|итого)"
    r":?\s*(\(.*\))?",
    re.IGNORECASE,
)
_MEAN = re.compile(r"\s*(average|avg\.?|mean):?\s*", re.IGNORECASE)
_OTHER = re.compile(r"\s*(median|min(imum)?|max(imum)?|count|std(ev)?|sd):?\s*", re.IGNORECASE)
_MOST_SUMMARIES = 6
_TELLING_ROWS = 10  # among fewer, a record may equal some of their sums by chance
_ROUNDING = 2e-3


def without_totals(chunks: Iterator[Chunk], *, keep_going: bool) -> Iterator[Chunk]:
    """Each chunk waits for the next, since only the last can end in totals."""
    first = held = next(chunks)
    if first.is_typed or first.lines is None:  # programs write these formats, and add no totals
        yield from chain([first], chunks)
        return
    for chunk in chunks:
        if chunk.n_rows:
            yield held
            held = chunk
        else:
            held.skipped.update(chunk.skipped)
    if held.n_rows:
        held = _trimmed(held, first, keep_going=keep_going)
    yield held


def _trimmed(chunk: Chunk, first: Chunk, *, keep_going: bool) -> Chunk:
    last, lines = chunk.n_rows - 1, chunk.lines or ()
    end = chunk.n_rows
    while end > max(0, chunk.n_rows - _MOST_SUMMARIES) and _is_named_summary(chunk, end - 1):
        end -= 1
    # The first of the rows so named may be a record, of a firm called Total.
    for start in range(min(end, last), chunk.n_rows):
        above = _Above(first, start if chunk is first else None)
        if any(above.is_summed_up_by(chunk, row) for row in range(start, chunk.n_rows)):
            chunk.skipped["totals"] += chunk.n_rows - start
            columns = [cells[:start] for cells in chunk.columns]
            failed = {row: problem for row, problem in chunk.failed.items() if row < start}
            return replace(chunk, columns=columns, n_rows=start, lines=lines[:start], failed=failed)
    if chunk.first_row + last and _has_label_and_gaps(chunk, first):
        problem = (
            "is a row of totals by its label, but its numbers are not the columns' sums; remove "
            "it or, if it is a record, put ? in its empty cells"
        )
        if not keep_going:
            raise DataError(f"line {lines[last]} {problem}")
        chunk.failed[last] = Problem(last, None, problem)
    return chunk


class _Above:
    """The records: the first `n_rows` of a chunk or, for None, a table that starts with it."""

    def __init__(self, chunk: Chunk, n_rows: int | None) -> None:
        self._chunk, self._n_rows = chunk, n_rows

    def is_summed_up_by(self, chunk: Chunk, row: int) -> bool:
        """Most numbers must be sums, and two unless the label says so. Of few rows, all must."""
        label = _label(chunk, row)[1]
        is_mean, is_total = bool(_MEAN.fullmatch(label)), bool(_TOTAL.fullmatch(label))
        are_few = self._n_rows is not None and self._n_rows < _TELLING_ROWS
        n_needed = 2 if is_total else 3 if are_few else _TELLING_ROWS // 2
        if self._n_rows is not None and self._n_rows < n_needed:
            return False
        n_hits = n_misses = 0
        for j, cells in enumerate(chunk.columns):
            if not (number := _number(cell_of(cells, row), chunk)):
                continue
            values = self._values(j)
            is_telling = int(np.count_nonzero(values)) >= n_needed
            is_hit = is_telling and self._matches(number, values, is_mean=is_mean)
            n_hits, n_misses = n_hits + is_hit, n_misses + (not is_hit)
            if n_misses > n_hits + 1 and not (is_total or is_mean):
                return False
        if are_few:
            return n_hits >= (1 if is_total else 3) and not n_misses
        return n_hits >= (1 if is_total else max(2 - is_mean, n_misses))

    def _values(self, j: int) -> Floats:
        values = read_numbers(self._chunk.columns[j][: self._n_rows], self._chunk.notation)
        return values[~refused(values) & ~np.isnan(values)]

    def _matches(self, number: float, values: Floats, *, is_mean: bool) -> bool:
        if self._n_rows is None:  # the table's sum is not at hand, but exceeds its first chunk's
            return not is_mean and bool(abs(number) >= abs(values.sum()) > np.abs(values).max())
        return math.isclose(number, values.mean() if is_mean else values.sum(), rel_tol=_ROUNDING)


def _number(cell: Any, chunk: Chunk) -> float | None:
    try:
        number = to_number(cell, chunk.notation)
    except CellError:
        return None
    return number if number == number else None


def _label(chunk: Chunk, row: int) -> tuple[int, str]:
    """The row's first filled cell, as text, after its column."""
    cells = enumerate(cell_of(column, row) for column in chunk.columns)
    return next(((j, str(cell)) for j, cell in cells if not _is_gap(cell)), (0, ""))


def _is_named_summary(chunk: Chunk, row: int) -> bool:
    label = _label(chunk, row)[1]
    return any(names.fullmatch(label) for names in (_TOTAL, _MEAN, _OTHER))


def _has_label_and_gaps(chunk: Chunk, first: Chunk) -> bool:
    """Whether the last row starts with `Total`, as no record does, and leaves cells empty."""
    last = chunk.n_rows - 1
    j, label = _label(chunk, last)
    if not _TOTAL.fullmatch(label):
        return False
    others = [chunk.columns[j][:last], *([first.columns[j]] if chunk is not first else [])]
    has_gaps = any(_is_gap(cell_of(cells, last)) for cells in chunk.columns)
    return has_gaps and not any(label in distinct(cells)[0] for cells in others)


def _is_gap(cell: object) -> bool:
    return cell is None or is_empty(cell)
