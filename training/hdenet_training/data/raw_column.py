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

from hdenet.cells import dates, numbers, units
from hdenet.cells.arrays import (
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
from hdenet.cells.categories import to_category
from hdenet.cells.notation import PLAIN, DecimalMark, Notation, only
from hdenet.columns import time as times
from hdenet.errors import CellError, DataError, Problem
from hdenet_training.data import quantities

Mask = NDArray[np.bool_]

_FEW_VALUES = 20
_BOUND = re.compile(r"\s*([<>≤≥]=?\s*[\d.]+|[\d.]+\s*\+)\s*")  # an open-ended level, as in 3+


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
    def present(self) -> list[tuple[Any, int]]:
        """The different cells that a number would not take as missing, with their counts."""
        values, _, counts = self.tally
        return [
            (value, count)
            for value, count in zip(values, counts.tolist(), strict=True)
            if count and value is not None and value == value
            if not isinstance(value, str) or value in self.texts
        ]

    @cached_property
    def holds_numbers(self) -> bool:
        return self.is_plain or self.mostly(is_number)

    @cached_property
    def present_numbers(self) -> Floats:
        values = self.numbers()[self.sample]
        return values[~np.isnan(values)]

    @cached_property
    def quantities(self) -> quantities.Quantities:
        return quantities.find(self.name, [] if self.is_plain else self.present)

    @cached_property
    def unit(self) -> units.Unit | None:
        return None if self.is_plain else self.quantities.unit or quantities.one_sign(self.texts)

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
        written = [units.split(text)[0] for text in self.texts] if self.unit else self.texts
        own_marks = frozenset(numbers.shown_marks(written))
        marks = own_marks or notation.marks
        if self.quantities.unit and not (marks or notation.has_semicolons):
            # Beside 796 CC, a decimal comma would not always have three digits after it.
            has_whole = any(text.strip().isdigit() for text in written)
            marks = frozenset("." if has_whole and "," in "".join(written) else "")  # type: ignore[arg-type]
        orders = frozenset(dates.shown_orders(self.texts)) or notation.orders
        known = dict.fromkeys(get_args(DecimalMark), mark) if (mark := only(marks)) else {}
        if not (notation.has_semicolons or own_marks):
            known.pop(".", None)  # other columns' commas alone do not make 1.234 a thousand
        return replace(
            notation,
            marks=marks,
            orders=orders,
            trained_marks=known,
            trained_order=only(orders),
            unit=self.unit,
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

    def mostly(self, fits: Callable[[object], bool]) -> bool:
        """Whether the cells that do not fit are mistakes, rather than categories of their own."""
        n_fitting_values = n_fitting_rows = 0
        misfits: Counter[str] = Counter()
        for value, count in self.present:
            if fits(value):
                n_fitting_values += 1
                n_fitting_rows += count
            else:
                misfits[str(value)] += count
        if not misfits:
            return True
        misfit_share = misfits.total() / (misfits.total() + n_fitting_rows)
        if n_fitting_values > _FEW_VALUES:
            return misfit_share <= 0.1 or (
                len(misfits) <= max(3, n_fitting_values // 10) and misfit_share <= 0.9
            )
        are_slips = all(
            count <= 2 and not _BOUND.fullmatch(text) for text, count in misfits.items()
        )
        return are_slips and (misfit_share <= 0.05 or misfits.total() == 1 < n_fitting_values)

    def numbers(self, advice: str = "") -> Floats:
        values = read_numbers(self.cells, self.notation)
        return self._checked(values, lambda cell: numbers.to_number(cell, self.notation), advice)

    def seconds(self, advice: str = "") -> Floats:
        return self.read(lambda cell: times.to_seconds(cell, self.notation), advice)

    def read(self, read: Callable[[Any], float], advice: str = "") -> Floats:
        return self._checked(read_cells(self.cells, read), read, advice)

    def read_tallied(self, read: Callable[[Any], float], advice: str = "") -> Floats:
        """The same, on the very objects of the `tally`."""
        cells, indices, _ = self.tally
        return self._checked(read_cells(list(cells), read)[indices], read, advice)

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
