"""What a cell means in a time column. A time without an offset is read as UTC."""

import calendar
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np

from hdenet.errors import AmbiguousCellError, CellError, quote
from hdenet.model.categories import to_category
from hdenet.model.cells import Cells, Floats, is_arrow, is_text
from hdenet.model.notation import Notation, only
from hdenet.model.numbers import is_missing_word, looks_like_number, to_number
from hdenet.model.schema import DateOrder, TimeColumn, TimeUnit

DAY = 86_400.0
YEAR = 365.25 * DAY
USUAL_MARGIN = 20 * YEAR
"""Time moves on, so only an instant this far outside the training range is unusual."""
PER_SECOND: dict[TimeUnit, float] = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}

_EARLIEST, _LATEST = -1968 * YEAR, 8029 * YEAR  # within the years 1 to 9999
_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {name[:n]: i for i, name in enumerate(_NAMES, 1) for n in (3, 4, len(name))}
_DATE_TIME = re.compile(
    r"""
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<a>\d{1,4}|[a-z]{3,9}) (?P<separator>[-/.\ ])\ ?
    (?P<b>\d{1,2}|[a-z]{3,9}) (?:st|nd|rd|th)? (?:(?P=separator)|[,.])\ ?
    (?P<c>\d{1,4})
    (?: (?:t|,?\ +) (?P<hour>\d{1,2}) : (?P<minute>\d\d)
        (?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?
        \ ?(?P<half>[ap]m)?
        \ ?(?:z|utc|gmt)? (?:(?P<sign>[+-])(?P<zone_hour>[01]\d):?(?P<zone_minute>[0-5]\d)?)?
    )?
    """,
    re.VERBOSE,
)
# Most times are written so, and libraries read that ten times as fast.
_ISO = (
    r"[1-9]\d{3}-\d\d-\d\d"
    r"(?:[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,6})?)?(?:Z|[+-][01]\d:[0-5]\d)?)?"
)
_is_iso = re.compile(_ISO, re.ASCII).fullmatch
_EPOCH = datetime(1970, 1, 1)
_YEAR_MONTH = re.compile(r"\d{4}-\d\d")
_COMPACT = re.compile(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)")
_LONGEST = 60
_FIRST_SHORT_YEAR = 1940  # 39 is 2039


def to_seconds(cell: object, notation: Notation, column: TimeColumn | None = None) -> float:
    """Seconds since 1970, NaN if missing. A number is read as `column` learned in training."""
    if notation.na_tokens and to_category(cell, notation) is None:
        return math.nan
    if isinstance(cell, str) and _is_iso(cell):
        try:  # noqa: SIM105 (`suppress` would double the time)
            cell = datetime.fromisoformat(cell)
        except ValueError:  # no such day, which is said below
            pass
    if isinstance(cell, datetime):
        return cell.timestamp() if cell.tzinfo else (cell - _EPOCH).total_seconds()
    if isinstance(cell, date):
        return float(calendar.timegm(cell.timetuple()))
    if isinstance(cell, str) and not (is_missing_word(cell, notation) or looks_like_number(cell)):
        return _parse(cell, notation.order)
    with suppress(CellError):
        number = to_number(cell, notation)
        if math.isnan(number):
            return number
        if column is not None:
            return _from_number(number, column)
    raise _not_a_time(cell)


def plain_times(cells: Cells, notation: Notation) -> Floats | None:
    """An Arrow column in one native call, or None if some cell needs `to_seconds`."""
    if not is_arrow(cells) or notation.na_tokens:
        return None
    import pyarrow as pa
    import pyarrow.compute as pc

    array: pa.Array = cells
    if is_text(array):
        if pc.match_substring_regex(array, f"^{_ISO}$").false_count:
            return None
        for zone in (None, "UTC"):  # Arrow wants an offset in every cell or in none
            with suppress(pa.ArrowInvalid):
                return plain_times(array.cast(pa.timestamp("us", zone)), notation)
    elif pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        instants = array.to_numpy(zero_copy_only=False)
        seconds: Floats = (instants - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if ((seconds >= _EARLIEST) & (seconds <= _LATEST)).sum() == len(array) - array.null_count:
            return seconds
    return None


def looks_like_time(text: str) -> bool:
    try:
        _parse(text, None)
    except CellError as error:
        return isinstance(error, AmbiguousCellError)
    return True


def has_two_orders(text: str) -> bool:
    """Whether the date is written in a form that may start with the day or with the month."""
    found = _match(text)
    return found is not None and _needs_order(found)


def shown_orders(texts: Iterable[str]) -> set[DateOrder]:
    """The day and month orders that these dates prove: 25/03/2024 proves `dmy`."""
    orders: set[DateOrder] = set()
    for found in filter(None, map(_match, texts)):
        if not _needs_order(found) or _may_start_with_year(found):
            continue
        if int(found["a"]) > 12:
            orders.add("dmy")
        elif int(found["b"]) > 12:
            orders.add("mdy")
    return orders


def from_unit(number: float, unit: TimeUnit) -> float:
    """Seconds since 1970, or NaN if the number is no instant in that unit."""
    if unit != "digits":
        seconds = number / PER_SECOND[unit]
        return seconds if _EARLIEST < seconds < _LATEST else math.nan
    digits = f"{number:.0f}"
    if number.is_integer() and len(digits) in (8, 12, 14):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{digits[:8]}T{digits[8:] or '00'}Z").timestamp()
    return math.nan


def iso(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).removesuffix("T00:00:00")


def _from_number(number: float, column: TimeColumn) -> float:
    """Prefer training's unit; take another where it alone lands near the training range."""
    low, high = column.low - USUAL_MARGIN, column.high + USUAL_MARGIN
    own = from_unit(number, column.unit) if column.unit else math.nan
    if low <= own <= high:
        return own
    readings = [from_unit(number, unit) for unit in (*PER_SECOND, "digits")]
    near = [seconds for seconds in readings if low <= seconds <= high]
    seconds = near[0] if len(near) == 1 else own
    if math.isnan(seconds):
        raise _not_a_time(number)
    return seconds


def _match(text: str) -> re.Match[str] | None:
    return _DATE_TIME.fullmatch(text.strip().lower()) if len(text) <= _LONGEST else None


def _needs_order(found: re.Match[str]) -> bool:
    both_numbers = found["a"].isdigit() and found["b"].isdigit()
    return both_numbers and len(found["a"]) <= 2 and found["separator"] != "."


def _may_start_with_year(found: re.Match[str]) -> bool:
    return found["separator"] == "-" and len(found["c"]) == 2


def _parse(text: str, order: DateOrder | None) -> float:
    whole = _COMPACT.sub(r"\1-\2-\3T\4:\5:\6", text.strip())
    found = _match(f"{whole}-01" if _YEAR_MONTH.fullmatch(whole) else whole)
    if found is None:
        raise _not_a_time(text)
    year, month, day = _year_month_day(found, text, order)
    hour = int(found["hour"] or 0)
    if found["half"]:
        if hour > 12:
            raise _not_a_time(text)
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    try:
        minute = datetime(year, month, day, hour, int(found["minute"] or 0), tzinfo=UTC)
    except ValueError:
        raise _not_a_time(text) from None
    offset = 3600 * int(found["zone_hour"] or 0) + 60 * int(found["zone_minute"] or 0)
    second = float((found["second"] or "0").replace(",", "."))
    return minute.timestamp() + second + (offset if found["sign"] == "-" else -offset)


def _year_month_day(
    found: re.Match[str], text: str, order: DateOrder | None
) -> tuple[int, int, int]:
    a, b, c = (int(f) if f.isdigit() else _MONTHS.get(f, 0) for f in found.group("a", "b", "c"))
    if found["a"].isdigit() and len(found["a"]) == 4:
        return a, b, c
    is_version = found["separator"] == "." and len(found[0]) < len("01.02.24")  # such as 1.2.10
    if len(found["c"]) not in (2, 4) or is_version:
        raise _not_a_time(text)
    year = c if len(found["c"]) == 4 else _FIRST_SHORT_YEAR + (c - _FIRST_SHORT_YEAR) % 100
    if not _needs_order(found):
        return (year, a, b) if found["a"].isalpha() else (year, b, a)
    if _may_start_with_year(found) and not order:
        raise AmbiguousCellError(
            f"{quote(text)} could start or end with the year; write it as YYYY-MM-DD or, if the "
            "year is last, pass --date-order dmy or --date-order mdy"
        )
    shown = only(shown_orders([text]))
    if shown and order and shown != order and min(a, b) <= 12:
        raise CellError(f"{quote(text)} is not in the order {order} of this column's other dates")
    if not (shown or order or a == b):
        raise AmbiguousCellError(
            f"{quote(text)} could start with the day or the month; say which with "
            "--date-order dmy or --date-order mdy (or write it as YYYY-MM-DD)"
        )
    return (year, a, b) if (shown or order) == "mdy" else (year, b, a)


def _not_a_time(cell: object) -> CellError:
    return CellError(f"expected a date or time such as 2024-03-25 14:30, got {quote(cell)}")
