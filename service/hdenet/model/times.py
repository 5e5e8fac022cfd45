"""What a cell means in a time column: the seconds since 1970 on the clocks of the column's zone.

A time without an offset is already such a reading. An instant, which is a time with an offset or a
Unix time, is converted.
"""

import math
import re
from contextlib import suppress
from datetime import date, datetime

import numpy as np

from hdenet.errors import CellError, quote
from hdenet.model import dates
from hdenet.model.categories import to_category
from hdenet.model.cells import Cells, Floats, is_arrow, is_text
from hdenet.model.notation import Notation
from hdenet.model.numbers import is_missing_word, looks_like_number, to_number
from hdenet.model.schema import TimeColumn, TimeUnit
from hdenet.model.zones import DAY, EARLIEST, LATEST, YEAR, offset_at, offsets_at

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


def iso(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).removesuffix("T00:00:00")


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
