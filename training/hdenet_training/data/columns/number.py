"""Fitting a column of numbers."""

import shlex
from collections.abc import Iterator
from typing import get_args

import numpy as np

from hdenet.cells import numbers, units
from hdenet.cells.arrays import Floats
from hdenet.cells.notation import DecimalMark
from hdenet.cells.units import CURRENCIES
from hdenet.columns.number import NumberColumn
from hdenet.errors import listing, quote
from hdenet_training.data import name_hints
from hdenet_training.data.columns.base import (
    MIN_ROWS_FOR_PATTERNS,
    Context,
    MeasureFitter,
    advice,
    measures,
    why_useless,
)
from hdenet_training.data.columns.codes import look_like_codes
from hdenet_training.data.columns.time import unix_unit
from hdenet_training.data.options import TableOptions
from hdenet_training.data.raw_column import RawColumn
from hdenet_training.notes import Note

_SERIALS = 36_526, 51_136  # 2000 to 2040


class NumberFitter(MeasureFitter[NumberColumn]):
    def fit(self, raw: RawColumn, context: Context) -> NumberColumn | str:
        values = raw.numbers(advice(raw.name))[raw.sample]
        present = values[~np.isnan(values)]
        if not context.is_forced and len(present):
            _refuse_mixed_notations(raw)
            if not raw.unit and (reason := _numeric_id(raw.name, present)):
                return reason
        if reason := why_useless(values):
            return reason
        return NumberColumn(name=raw.name, marks=_marks(raw), unit=raw.unit, **measures(values))

    def cautions(
        self, column: NumberColumn, values: Floats, options: TableOptions
    ) -> Iterator[Note]:
        name, values = column.name, values[~np.isnan(values)]
        if (
            not len(values)
            or column.unit
            or name in options.numerical
            or name_hints.is_amount(name)
        ):
            return
        if look_like_codes(values):
            yield Note(
                f"{quote(name)} is read as a quantity, but its whole numbers look like codes. If "
                "they are,",
                is_warning=True,
                option=f"pass --categorical {shlex.quote(name)}",
                parameter=f"pass categorical=[{name!r}]",
            )
        elif (
            name_hints.is_time(name) and _SERIALS[0] <= values.min() and values.max() <= _SERIALS[1]
        ):
            yield Note(
                f"{quote(name)} is read as a quantity. If it holds Excel's serials, end its name "
                'in "date", so that its weekdays are learned.',
                is_warning=True,
            )
        elif unix_unit(values, 1e9, 2.2e9):
            yield Note(
                f"{quote(name)} is read as a quantity. If it holds Unix times, end its name in "
                '"time", so that its hours and weekdays are learned.',
                is_warning=True,
            )


def exposure_column(raw: RawColumn) -> NumberColumn:
    """Kept even if it is constant."""
    found = measures(raw.numbers()[raw.sample])
    return NumberColumn(name=raw.name, marks=_marks(raw), unit=raw.unit, is_exposure=True, **found)


def _marks(raw: RawColumn) -> dict[DecimalMark, DecimalMark]:
    notation = raw.notation
    marks: dict[DecimalMark, DecimalMark] = {}
    if notation.has_semicolons or not raw.is_plain:
        written = "".join(units.split(text)[0] for text in raw.texts)
        for separator in get_args(DecimalMark):
            if separator in written and (mark := notation.mark_beside(separator)):
                marks[separator] = mark
    if marks == {".": "."} and not notation.has_semicolons:
        marks = {}  # plain numbers say nothing of how another file may write thousands
    return marks


def _numeric_id(name: str, values: Floats) -> str | None:
    if len(values) < MIN_ROWS_FOR_PATTERNS or (values % 1).any():
        return None
    steps = np.diff(np.sort(values))
    if (steps == 0).any():
        return None
    if name_hints.is_serial(name):
        return "an id, by its name and its unique whole numbers"
    # Gaps, where rows were deleted, are allowed only if the rows are still in order.
    in_order = (np.diff(values) > 0).all()
    if np.mean(steps == 1) >= (0.5 if in_order else 1):
        return "an id: it counts the rows (--numerical keeps it)"
    return None


def _bare_percentage(raw: RawColumn) -> object:
    """A bare number beyond every percentage, as 45 is beside 45%, which is 0.45."""
    sizes = [(cell, abs(numbers.to_number(cell, raw.notation))) for cell, _ in raw.present]
    largest = max(size for cell, size in sizes if "%" in str(cell))
    return next((cell for cell, size in sizes if size > max(1, 2 * largest)), None)


def _refuse_mixed_notations(raw: RawColumn) -> None:
    if not raw.is_plain:
        text = "".join(raw.texts)
        signs = [sign for sign in CURRENCIES if sign in text]
        if len(signs) > 1:
            raise raw.error(None, f"mixes the currencies {listing(signs)}; convert them to one")
        if raw.unit == "%" and (stray := _bare_percentage(raw)):
            raise raw.error(
                None, f"mixes percentages with bare numbers such as {quote(stray)}; write all alike"
            )
    if raw.notation.marks == {","} and len(raw.file_notation.marks) > 1:
        name = shlex.quote(raw.name)
        raise raw.error(
            None,
            "has commas where other columns have decimal points; pass "
            f"--numerical {name} if they are decimal commas, or --categorical {name}",
        )
