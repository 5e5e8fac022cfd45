"""One column of a training table, before its type is known."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdenet.errors import CellError, DataError, Problem
from hdenet.model import numbers, times
from hdenet.model.categories import to_category
from hdenet.model.cells import (
    Cells,
    Floats,
    distinct,
    is_arrow,
    plain_numbers,
    read_cells,
    read_numbers,
    refused,
    why_refused,
)
from hdenet.model.notation import Notation
from hdenet.tables.evidence import only

Mask = NDArray[np.bool_]


@dataclass
class RawColumn:
    name: str
    cells: Cells
    file_notation: Notation
    rows: Mask
    """The rows that training may learn from."""

    @cached_property
    def tally(self) -> tuple[Sequence[Any], NDArray[Any], NDArray[np.intp]]:
        """The different cells, each row's index among them, and their counts within `rows`."""
        values, indices = distinct(self.cells)
        return values, indices, np.bincount(indices[self.rows], minlength=len(values))

    @cached_property
    def is_plain(self) -> bool:
        """Whether every cell is a plain number or null, which needs no look at single cells."""
        return plain_numbers(self.cells, self.file_notation) is not None

    @cached_property
    def texts(self) -> Counter[str]:
        """The cells that are text, without those that a number would take as missing."""
        values, _, counts = self.tally
        found: Counter[str] = Counter()
        for value, count in zip(values, counts.tolist(), strict=True):
            is_text = count and isinstance(value, str)
            if is_text and not numbers.is_missing_word(value, self.file_notation):
                found[value] += count
        return found

    @cached_property
    def categories(self) -> Counter[str]:
        """How often each category occurs. Raises `CellError` for a list or an object."""
        values, _, counts = self.tally
        found: Counter[str] = Counter()
        for value, count in zip(values, counts.tolist(), strict=True):
            if count and (category := to_category(value, self.file_notation)) is not None:
                found[category] += count
        return found

    @cached_property
    def notation(self) -> Notation:
        """The file's notation, completed by what this column proves."""
        notation = self.file_notation
        if self.is_plain:
            return notation
        if notation.decimal is None:
            marks = numbers.shown_marks(self.texts)
            may_group = notation.points_may_group or "," in marks
            notation = replace(notation, decimal=only(marks), points_may_group=may_group)
        return notation.otherwise(date_order=only(times.shown_orders(self.texts)))

    @cached_property
    def has_leading_zeros(self) -> bool:
        """As postcodes and other codes have, and quantities do not."""
        texts = self.cells
        if not is_arrow(texts):
            texts = pa.array([cell for cell in texts if isinstance(cell, str)], pa.string())
        with suppress(pa.ArrowNotImplementedError):
            if pa.types.is_dictionary(texts.type):  # type: ignore[union-attr]
                texts = texts.dictionary  # type: ignore[union-attr]
            return bool(pc.match_substring_regex(texts, r"^\s*0[0-9]+\s*$").true_count)
        return False

    def numbers(self, advice: str = "") -> Floats:
        values = read_numbers(self.cells, self.notation)
        return self._checked(values, lambda cell: numbers.to_number(cell, self.notation), advice)

    def seconds(self, advice: str = "") -> Floats:
        return self.read(lambda cell: times.to_seconds(cell, self.notation), advice)

    def read(self, read: Callable[[Any], float], advice: str = "") -> Floats:
        return self._checked(read_cells(self.cells, read), read, advice)

    def error(self, row: int | None, problem: str) -> DataError:
        return DataError.of([Problem(row, self.name, problem)])

    def _checked(self, values: Floats, read: Callable[[Any], float], advice: str) -> Floats:
        bad = refused(values) & self.rows
        if bad.any():
            row, n_more = int(bad.argmax()), int(bad.sum()) - 1
            reason = why_refused(self.cells, row, read)
            more = f" ({n_more:,} more cells cannot be read either)" if n_more else ""
            raise self.error(row, f"{reason}{more}{'' if '--' in reason else advice}")
        return values


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return numbers.looks_like_number(cell) or cell.strip().lstrip("+-").lower() in _INFINITE
    try:
        numbers.to_number(cell)
    except CellError:
        return isinstance(cell, float)
    return True


_INFINITE = ("inf", "infinity")
