"""One column of a training table, before its type is known."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from hdenet.errors import CellError, DataError, Problem
from hdenet.model import dates, numbers, times
from hdenet.model.categories import to_category
from hdenet.model.cells import (
    Cells,
    Floats,
    cell_of,
    distinct,
    is_arrow,
    is_text,
    plain_numbers,
    read_cells,
    read_numbers,
    refused,
    why_refused,
)
from hdenet.model.notation import PLAIN, Notation, only
from hdenet.model.schema import DecimalMark

Mask = NDArray[np.bool_]


@dataclass
class RawColumn:
    name: str
    cells: Cells
    file_notation: Notation
    rows: Mask
    """The rows that training may learn from."""
    repeats: NDArray[np.intp] | None = None
    """How many rows each one stands for, in a frequency table."""

    @cached_property
    def sample(self) -> NDArray[np.intp]:
        """The indices of `rows`, each as often as it counts."""
        return sample_of(self.rows, self.repeats)

    @cached_property
    def tally(self) -> tuple[Sequence[Any], NDArray[Any], NDArray[np.intp]]:
        """The different cells, each row's index among them, and their counts within `rows`."""
        values, indices = distinct(self.cells)
        return values, indices, np.bincount(indices[self.sample], minlength=len(values))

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
        real = {text: n for text, n in found.items() if not numbers.is_missing_word(text, PLAIN)}
        return Counter(real) if real and real.keys() <= {"true", "false"} else found

    @cached_property
    def notation(self) -> Notation:
        """The file's notation, completed by what this column proves."""
        notation = self.file_notation
        if self.is_plain:
            return notation
        own_marks = frozenset(numbers.shown_marks(self.texts))
        marks = own_marks or notation.marks
        orders = frozenset(dates.shown_orders(self.texts)) or notation.orders
        known = dict.fromkeys(get_args(DecimalMark), mark) if (mark := only(marks)) else {}
        if not (notation.has_semicolons or own_marks):
            known.pop(".", None)  # other columns' commas alone do not make 1.234 a thousand
        return replace(
            notation, marks=marks, orders=orders, trained_marks=known, trained_order=only(orders)
        )

    @cached_property
    def has_leading_zeros(self) -> bool:
        """As postcodes and other codes have. One or two padded quantities do not count."""
        if self.is_plain and is_arrow(self.cells):  # spares tallying a long column of numbers
            if not is_text(self.cells):
                return False
            if not pc.match_substring_regex(self.cells, "^0[0-9]+$").true_count:
                return False
        texts = {text.strip(): count for text, count in self.texts.items()}
        padded = {text: count for text, count in texts.items() if re.fullmatch("0[0-9]+", text)}
        widths = set(map(len, padded))
        n_as_wide = sum(
            count for text, count in texts.items() if len(text) in widths and text.isdigit()
        )
        if not padded or any(re.search(r"\.\d*[1-9]", text) for text in texts):
            return False
        return sum(padded.values()) > 2 or n_as_wide >= 0.9 * sum(texts.values()) or len(texts) <= 5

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
            reason = why_refused(cell_of(self.cells, row), read)
            more = f" ({n_more:,} more cells cannot be read either)" if n_more else ""
            raise self.error(row, f"{reason}{more}{'' if '--' in reason else advice}")
        return values


def sample_of(rows: Mask, repeats: NDArray[np.intp] | None) -> NDArray[np.intp]:
    indices = np.flatnonzero(rows)
    return indices if repeats is None else indices.repeat(repeats[rows])


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return numbers.looks_like_number(cell) or cell.strip().lstrip("+-").lower() in _INFINITE
    try:
        numbers.to_number(cell)
    except CellError:
        return isinstance(cell, float)
    return True


_INFINITE = ("inf", "infinity")
