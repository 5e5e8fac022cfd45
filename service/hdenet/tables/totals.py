"""A last row of totals, which is no record."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from hdenet.errors import CellError, DataError
from hdenet.model.cells import cell_of, distinct, read_numbers, refused
from hdenet.model.numbers import to_number
from hdenet.tables.chunk import Chunk
from hdenet.tables.header import is_empty

_LABEL = re.compile(
    r"\s*(grand |overall )?(totals?|sum|totaal|totale|summe|gesamt|somme|suma|合計|合计|итого)"
    r":?\s*(\(.*\))?",
    re.IGNORECASE,
)
_FEWEST_UNLABELLED = 10  # among fewer rows, a record may equal their sums by chance
_ROUNDING = 2e-3


def without_totals(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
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
    if _ends_in_totals(held, first):
        held.skipped["totals"] += 1
        held.failed.pop(held.n_rows - 1, None)
        columns = [cells[:-1] for cells in held.columns]
        lines = held.lines and held.lines[:-1]
        held = replace(held, columns=columns, n_rows=held.n_rows - 1, lines=lines)
    yield held


def _ends_in_totals(chunk: Chunk, first: Chunk) -> bool:
    """A label needs one sum to bear it out. Without one, every number must be its column's sum."""
    if chunk.lines is None or chunk.n_rows < (3 if chunk is first else 1):
        return False
    label, n_sums = None, 0
    for j, cells in enumerate(chunk.columns):
        cell = cell_of(cells, chunk.n_rows - 1)
        if cell is None or is_empty(cell):
            continue
        if isinstance(cell, str) and _LABEL.fullmatch(cell) and not n_sums and not label:
            if cell in distinct(cells[:-1])[0]:
                return False
            label = cell
        elif _is_sum(cell, j, chunk, first):
            n_sums += 1
        elif not label:
            return False
    if not label:
        return n_sums > 1 and first.n_rows > _FEWEST_UNLABELLED
    last_row = (cell_of(cells, chunk.n_rows - 1) for cells in chunk.columns)
    if not n_sums and any(cell is None or is_empty(cell) for cell in last_row):
        raise DataError(
            f"line {chunk.lines[-1]} is a row of totals by its label, but its numbers are not the "
            "columns' sums; remove it or, if it is a record, put ? in its empty cells"
        )
    return n_sums > 0


def _is_sum(cell: object, j: int, chunk: Chunk, first: Chunk) -> bool:
    """Of a long table only the first chunk is at hand, whose sum the total must exceed."""
    try:
        total = abs(to_number(cell, chunk.notation))
    except CellError:
        return False
    if not total > 0:
        return False
    values = read_numbers(first.columns[j][: -1 if chunk is first else None], chunk.notation)
    values = values[~refused(values) & ~np.isnan(values)]
    if np.count_nonzero(values) < 2:
        return False
    if chunk is first:
        return math.isclose(total, abs(values.sum()), rel_tol=_ROUNDING)
    return bool(total >= abs(values.sum()) > np.abs(values).max())
