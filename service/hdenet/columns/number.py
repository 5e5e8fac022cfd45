"""Numbers, with or without a unit, and durations."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Self

import numpy as np

from hdenet.cells import durations
from hdenet.cells.arrays import (
    REFUSED,
    Cells,
    Floats,
    packed,
    plain_numbers,
    read_numbers,
    without_tokens,
)
from hdenet.cells.notation import DecimalMark, Notation
from hdenet.cells.numbers import to_number
from hdenet.cells.units import Unit, unit_change
from hdenet.columns.base import Block, Column, Inputs, Measure, Reader, Scaler, chained
from hdenet.errors import CellError, quote


class NumberColumn(Measure):
    kind: Literal["number"] = "number"
    marks: dict[DecimalMark, DecimalMark] = {}
    """For each separator that training had to interpret, the decimal mark it was read by."""
    unit: Unit | None = None
    is_exposure: bool = False

    TITLE = "numerical"
    JSON_TYPES = float, str
    IS_NUMBER = True

    @classmethod
    def block(cls, columns: Sequence[Self]) -> "Numbers":
        return Numbers(columns)

    @property
    def usual_json_types(self) -> tuple[type, ...]:
        return (int, float) if self.is_in_steps_of(1) else (float,)

    def show(self, value: float) -> str:
        return durations.written(value) if self._is_duration else f"{value:.10g}"

    def summary(self) -> str:
        if self._is_duration:
            return f"{super().summary()}; durations, which a bare number gives in seconds"
        unit = f" in the unit {self.unit}" if self.unit else ""
        return super().summary() + unit + "; the exposure" * self.is_exposure

    def description(self) -> str:
        if self._is_duration:
            return f"A duration such as `2h 50m`, or seconds; {super().summary()} in training."
        unit = f" of `{self.unit}`, with or without that unit" if self.unit else ""
        unit += ", above 0, to which the prediction is proportional" * self.is_exposure
        return f"A number{unit}; {self.low:g} to {self.high:g} in training."

    def example(self) -> str | float:
        if self._is_duration:
            return self.show(self.center)
        return int(self.center) if self.center.is_integer() else float(self.show(self.center))

    def usual_range(self) -> tuple[float, float]:
        margin = self.high - self.low
        return self.low - margin, self.high + margin

    def change_from(self, old: Column) -> str | None:
        if not isinstance(old, NumberColumn):
            return "type"
        if self.is_exposure and not old.is_exposure:  # which may no longer be missing or 0
            return "role"
        return "unit" if unit_change(old.unit, self.unit) else None

    def notation(self, notation: Notation) -> Notation:
        """A source's notation, with what training knew of this column."""
        if not (self.marks or self.unit or notation.has_semicolons):
            return notation
        is_whole = self.is_in_steps_of(1)
        return replace(notation, trained_marks=self.marks, is_whole=is_whole, unit=self.unit)

    @property
    def _is_duration(self) -> bool:
        return self.unit in durations.FORMS


class Numbers(Block[NumberColumn]):
    def __init__(self, columns: Sequence[NumberColumn]) -> None:
        super().__init__(columns)
        self._scale = Scaler(columns, [column.usual_range() for column in columns])
        self._exposure = next((j for j, column in enumerate(columns) if column.is_exposure), None)

    def reader(self, column: NumberColumn, notation: Notation) -> Reader:
        return partial(
            to_exposure if column.is_exposure else to_number, notation=column.notation(notation)
        )

    def read(
        self, columns: Sequence[Cells], notation: Notation, values: Floats, details: Floats
    ) -> None:
        for j, column in enumerate(self.columns):
            values[j] = read_numbers(columns[j], column.notation(notation))
        self._refuse_bad_exposures(values)

    def read_lists(
        self,
        columns: Sequence[Cells],
        notation: Notation,
        values: Floats,
        details: Floats,
        is_validated: bool,
    ) -> None:
        cells = chained(columns)
        found = packed(cells) if is_validated else None  # which would take a boolean
        found = plain_numbers(cells, notation) if found is None else found
        if found is None:
            self.read(columns, notation, values, details)
        else:
            found = without_tokens(found, notation) if notation.na_tokens else found
            values[:] = found.reshape(values.shape)
            self._refuse_bad_exposures(values)

    def inputs(self, values: Floats, details: Floats) -> Inputs:
        return {"numbers": self._scale(values)}

    def _refuse_bad_exposures(self, values: Floats) -> None:
        if self._exposure is not None:
            exposures = values[self._exposure]
            exposures[~(exposures > 0)] = REFUSED


def to_exposure(cell: object, notation: Notation) -> float:
    (exposure,) = without_tokens(np.array([to_number(cell, notation)]), notation).tolist()
    if not exposure > 0:
        got = quote(cell) if exposure == exposure else "a missing cell"
        raise CellError(f"an exposure must be a number above 0, not {got}")
    return float(exposure)
