"""Dates and times, held as the seconds since 1970 on the clocks of the column's zone.

A time without an offset is already such a reading. An instant, which is a time with an offset or a
Unix time, is converted.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from typing import Literal, Self, get_args

import numpy as np

from hdenet.cells import dates
from hdenet.cells.arrays import Cells, Floats, is_arrow, is_text, read_cells
from hdenet.cells.categories import to_category
from hdenet.cells.notation import DateOrder, Notation
from hdenet.cells.numbers import is_missing_word, looks_like_number, to_number
from hdenet.cells.zones import DAY, EARLIEST, LATEST, YEAR, find_zone, offset_at, offsets_at
from hdenet.columns.base import Block, Inputs, Measure, Reader, Scaler
from hdenet.errors import CellError, quote

TimeUnit = Literal["s", "ms", "us", "ns", "digits", "excel"]
TimePart = Literal["month", "day", "weekday", "hour"]

PARTS: tuple[TimePart, ...] = get_args(TimePart)
USUAL_MARGIN = 20 * YEAR
"""Time moves on, so only a time this far outside the training range is unusual."""
PER_SECOND: dict[TimeUnit, float] = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
"""The units of Unix times."""
EXCEL_1970 = 25_569
"""Excel's serial of the day from which Unix times count."""

_EXCEL_SERIALS = 10_000, 73_051  # 1927 to 2099; a smaller number is more likely a year
# Most times are written so, and libraries read that ten times as fast.
_ISO = (
    r"[1-9]\d{3}-\d\d-\d\d"
    r"(?:[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,6})?)?(?:Z|[+-][01]\d:[0-5]\d)?)?"
)
_is_iso = re.compile(_ISO, re.ASCII).fullmatch
_EPOCH = datetime(1970, 1, 1)
_LAST_MONTH, _LAST_DAY = np.timedelta64(11, "M"), np.timedelta64(30, "D")


class TimeColumn(Measure):
    kind: Literal["time"] = "time"
    parts: list[TimePart]
    unit: TimeUnit | None = None
    """How training wrote a time as a number; `digits` is YYYYMMDD, with or without a time."""
    date_order: DateOrder | None = None
    zone: str | None = "UTC"
    """None if training's times had no zone. Format 1 stores none, and means UTC."""
    offsets: list[float] = []
    """In seconds. Without a zone, a time with one of these is read on its own clock."""

    TITLE = "time"
    JSON_TYPES = str, float
    ALERTS = False  # time always moves on

    @classmethod
    def block(cls, columns: Sequence[Self]) -> "Times":
        return Times(columns)

    def show(self, value: float) -> str:
        return str(np.datetime64(round(value), "s")).removesuffix("T00:00:00")

    def summary(self) -> str:
        summary = f"{super().summary()} ({', '.join(['trend', *self.parts])})"
        summary += f" in {self.zone}" if self.zone else ""
        summary += " on each row's own clock" if self.offsets else ""
        return summary + ("; read from numbers, which --numerical would keep" if self.unit else "")

    def description(self) -> str:
        zone = f"one without an offset is in `{self.zone}`" if self.zone else "in local time"
        return f"A date or time, best written as ISO 8601; {zone}."

    def usual_range(self) -> tuple[float, float]:
        return self.low - USUAL_MARGIN, self.high + USUAL_MARGIN


class Times(Block[TimeColumn]):
    def __init__(self, columns: Sequence[TimeColumn]) -> None:
        super().__init__(columns)
        for zone in filter(None, (column.zone for column in columns)):
            find_zone(zone)  # so that a zone which this host lacks fails when the model loads
        self._scale = Scaler(columns, [(c.low, c.high) for c in columns])  # no trend runs on
        parts = [(PARTS.index(part), j) for j, c in enumerate(columns) for part in c.parts]
        self._parts = tuple(np.array(parts, np.intp).T)

    def reader(self, column: TimeColumn, notation: Notation) -> Reader:
        if column.date_order:
            notation = replace(notation, trained_order=column.date_order)
        return lambda cell: to_seconds(cell, notation, column)

    def read(
        self, columns: Sequence[Cells], notation: Notation, values: Floats, details: Floats
    ) -> None:
        for j, column in enumerate(self.columns):
            seconds = plain_times(columns[j], notation, column.zone)
            if seconds is None:
                seconds = read_cells(columns[j], self.reader(column, notation))
            values[j] = seconds

    def number_sources(self) -> Sequence[TimeColumn]:
        return [*self.columns, *(column for column in self.columns for _ in column.parts)]

    def inputs(self, values: Floats, details: Floats) -> Inputs:
        trends = self._scale(values)
        if not self._parts:
            return {"numbers": trends}
        return {"numbers": np.concatenate([trends.T, calendar_parts(values.T)[self._parts]]).T}


def calendar_parts(seconds: Floats) -> Floats:
    """Each of `PARTS`, along a new first axis, spread evenly over -2 to 2. NaN stays."""
    days = np.floor(seconds / DAY)
    whole_days = days.astype("datetime64[D]")
    months = whole_days.astype("datetime64[M]")
    shares = {
        "month": (months - months.astype("datetime64[Y]")) / _LAST_MONTH,
        "day": (whole_days - months) / _LAST_DAY,
        "weekday": (days + 3) % 7 / 6,  # 1970 began on a Thursday
        "hour": (seconds - days * DAY) / DAY,
    }
    parts: Floats = np.array([shares[part] for part in PARTS])
    return 4 * parts - 2


def to_moment(cell: object, notation: Notation) -> datetime | float:
    """The time as the cell gives it, or the number that the cell is: NaN if it is missing."""
    if notation.na_tokens and to_category(cell, notation) is None:
        return math.nan
    if isinstance(cell, str) and _is_iso(cell):
        try:
            return datetime.fromisoformat(cell)
        except ValueError:  # no such day, which is said below
            pass
    if isinstance(cell, datetime):
        return cell
    if isinstance(cell, date):
        return datetime(cell.year, cell.month, cell.day)
    if isinstance(cell, str) and not (is_missing_word(cell, notation) or looks_like_number(cell)):
        return dates.parse(cell, notation)
    with suppress(CellError):
        return to_number(cell, notation)
    raise dates.not_a_time(cell)


def to_seconds(cell: object, notation: Notation, column: TimeColumn | None = None) -> float:
    """NaN if the cell is missing. Without a `column`, the zone is UTC and a number is a serial."""
    moment = to_moment(cell, notation)
    if isinstance(moment, datetime):
        offset = moment.utcoffset()
        if offset is None:
            return (moment - _EPOCH).total_seconds()
        if column and offset.total_seconds() in column.offsets:
            return moment.timestamp() + offset.total_seconds()
        return _on_the_clock(moment.timestamp(), cell, column) if column else moment.timestamp()
    if math.isnan(moment):
        return moment
    unit = _unit_of(moment, column) if column else "excel"
    seconds = from_unit(moment, unit) if unit else math.nan
    if math.isnan(seconds):
        raise dates.not_a_time(cell)
    return _on_the_clock(seconds, cell, column) if column and unit in PER_SECOND else seconds


def plain_times(cells: Cells, notation: Notation, zone: str | None = "UTC") -> Floats | None:
    """An Arrow column in one native call, or None if some cell needs `to_seconds`."""
    if not is_arrow(cells) or notation.na_tokens:
        return None
    import pyarrow as pa
    import pyarrow.compute as pc

    array: pa.Array = cells
    if is_text(array):
        if pc.match_substring_regex(array, f"^{_ISO}$").false_count:
            return None
        for written in (None, "UTC"):  # Arrow wants an offset in every cell or in none
            with suppress(pa.ArrowInvalid):
                return plain_times(array.cast(pa.timestamp("us", written)), notation, zone)
    elif pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        moments = array.to_numpy(zero_copy_only=False)
        seconds: Floats = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if ((seconds >= EARLIEST) & (seconds <= LATEST)).sum() == len(array) - array.null_count:
            if not getattr(array.type, "tz", None):
                return seconds
            return seconds + offsets_at(seconds, zone) if zone else None
    return None


def from_unit(number: float, unit: TimeUnit) -> float:
    """Seconds since 1970, or NaN if the number is no time in that unit."""
    if unit in PER_SECOND:
        seconds = number / PER_SECOND[unit]
        return seconds if EARLIEST < seconds < LATEST else math.nan
    if unit == "excel":
        is_serial = _EXCEL_SERIALS[0] <= number < _EXCEL_SERIALS[1]
        return float(round((number - EXCEL_1970) * DAY)) if is_serial else math.nan
    digits = f"{number:.0f}"
    if number.is_integer() and len(digits) in (8, 12, 14):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}Z").timestamp()
    return math.nan


def _on_the_clock(instant: float, cell: object, column: TimeColumn) -> float:
    if column.zone:
        return instant + offset_at(instant, column.zone)
    if instant % DAY == 0 and column.is_in_steps_of(DAY):  # how programs write a bare date
        return instant
    cause = "came from other zones" if column.offsets else "had no zone"
    raise CellError(
        f"the local time of {quote(cell)} is unknown, since training's times {cause}; send the "
        "local time without an offset, or train with --timezone"
    )


def _unit_of(number: float, column: TimeColumn) -> TimeUnit | None:
    """Prefer training's unit; take another where it alone lands near the training range."""

    def is_near(unit: TimeUnit) -> bool:
        return column.low - USUAL_MARGIN <= from_unit(number, unit) <= column.high + USUAL_MARGIN

    if column.unit and is_near(column.unit):
        return column.unit
    if column.unit not in PER_SECOND and is_near("excel"):  # which makes serials only of dates
        return "excel"
    near = list(filter(is_near, (*PER_SECOND, "digits")))
    return near[0] if len(near) == 1 else column.unit
