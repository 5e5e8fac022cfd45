"""Times of day, held as seconds since midnight. The network sees them as points on a circle."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal, Self

import numpy as np

from hdenet.cells import durations
from hdenet.cells.arrays import Floats
from hdenet.cells.categories import to_category
from hdenet.cells.notation import Notation
from hdenet.cells.numbers import is_missing_word
from hdenet.cells.zones import DAY
from hdenet.columns.base import Block, Inputs, Measure, Reader
from hdenet.errors import CellError, quote


class TimeOfDayColumn(Measure):
    kind: Literal["time_of_day"] = "time_of_day"

    TITLE = "time of day"
    JSON_TYPES = str, float

    @classmethod
    def block(cls, columns: Sequence[Self]) -> "TimesOfDay":
        return TimesOfDay(columns)

    def show(self, value: float) -> str:
        minutes, seconds = divmod(int(value), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")

    def description(self) -> str:
        return "A time of day, such as `14:35`."

    def usual_range(self) -> tuple[float, float]:
        return 0.0, DAY


class TimesOfDay(Block[TimeOfDayColumn]):
    def reader(self, column: TimeOfDayColumn, notation: Notation) -> Reader:
        return partial(to_time_of_day, notation=notation)

    def number_sources(self) -> Sequence[TimeOfDayColumn]:
        return [*self.columns] * 2

    def inputs(self, values: Floats, details: Floats) -> Inputs:
        angles = values * (2 * math.pi / DAY)
        return {"numbers": math.sqrt(2) * np.hstack([np.sin(angles), np.cos(angles)])}


def to_time_of_day(cell: object, notation: Notation) -> float:
    """NaN if the cell is missing. A bare number is refused: 14 could be hours or seconds."""
    seconds = durations.on_the_clock(cell)
    if seconds is not None and not notation.na_tokens:
        return seconds
    text = to_category(cell, notation)
    if text is None or is_missing_word(text, notation):
        return math.nan
    if seconds is None:
        raise CellError(f"expected a time of day such as 14:35, got {quote(cell)}")
    return seconds
