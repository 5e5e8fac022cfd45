"""Reading a date or time that is written as text."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone

from hdenet.cells.notation import PLAIN, DateOrder, Notation, only
from hdenet.errors import AmbiguousCellError, CellError, quote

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
        \ ?(?P<utc>z|utc|gmt)?
        (?:(?P<sign>[+-])(?P<zone_hour>[01]\d):?(?P<zone_minute>[0-5]\d)?)?
    )?
    """,
    re.VERBOSE,
)
# Other forms, and how to write them as one that `_DATE_TIME` reads.
_REWRITES = [
    (re.compile(r"(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)(.*)"), r"\1-\2-\3T\4:\5:\6\7"),
    (re.compile(r"(\d{4})-(\d\d)"), r"\1-\2-01"),
    (re.compile(r"([A-Za-z]{3,9})[- ]?(\d{4})"), r"01 \1 \2"),
    (re.compile(r"(\d\d?)([A-Za-z]{3})(\d{4}|\d\d)(?:[: ](.+))?"), r"\1 \2 \3 \4"),  # SAS, Stata
]
_LONGEST = 60
_FIRST_SHORT_YEAR = 1940  # 39 is 2039


def looks_like_time(text: str) -> bool:
    try:
        parse(text, PLAIN)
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


def _match(text: str) -> re.Match[str] | None:
    return _DATE_TIME.fullmatch(text.strip().lower()) if len(text) <= _LONGEST else None


def _needs_order(found: re.Match[str]) -> bool:
    both_numbers = found["a"].isdigit() and found["b"].isdigit()
    return both_numbers and len(found["a"]) <= 2 and found["separator"] != "."


def _may_start_with_year(found: re.Match[str]) -> bool:
    return found["separator"] == "-" and len(found["c"]) == 2


def parse(text: str, notation: Notation) -> datetime:
    """The time, with a fixed zone if the text has an offset."""
    found = _match(text) or _match(_rewritten(text.strip()))
    if found is None:
        raise not_a_time(text)
    year, month, day = _year_month_day(found, text, notation)
    hour = int(found["hour"] or 0)
    if found["half"]:
        if hour > 12:
            raise not_a_time(text)
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    zone = UTC if found["utc"] else None
    if found["sign"]:
        offset = timedelta(hours=int(found["zone_hour"]), minutes=int(found["zone_minute"] or 0))
        zone = timezone(-offset if found["sign"] == "-" else offset)
    second = timedelta(seconds=float((found["second"] or "0").replace(",", ".")))
    try:
        return datetime(year, month, day, hour, int(found["minute"] or 0), tzinfo=zone) + second
    except (ValueError, OverflowError):
        raise not_a_time(text) from None


def _rewritten(text: str) -> str:
    for form, template in _REWRITES:
        if found := form.fullmatch(text):
            return found.expand(template)
    return ""


def _year_month_day(found: re.Match[str], text: str, notation: Notation) -> tuple[int, int, int]:
    a, b, c = (int(f) if f.isdigit() else _MONTHS.get(f, 0) for f in found.group("a", "b", "c"))
    if found["a"].isdigit() and len(found["a"]) == 4:
        return a, b, c
    is_version = found["separator"] == "." and len(found[0]) < len("01.02.24")  # such as 1.2.10
    if len(found["c"]) not in (2, 4) or is_version:
        raise not_a_time(text)
    year = c if len(found["c"]) == 4 else _FIRST_SHORT_YEAR + (c - _FIRST_SHORT_YEAR) % 100
    if not _needs_order(found):
        return (year, a, b) if found["a"].isalpha() else (year, b, a)
    order = notation.order
    if _may_start_with_year(found) and not order:
        raise AmbiguousCellError(
            f"{quote(text)} could start or end with the year; write it as YYYY-MM-DD or, if the "
            "year is last, pass --date-order dmy or --date-order mdy"
        )
    shown = only(shown_orders([text]))
    if shown and order and shown != order and min(a, b) <= 12:
        raise CellError(f"{quote(text)} is not in the order {order} of this column's other dates")
    if not (shown or order or a == b):
        others = only(notation.orders)
        choice = f"{others}, as other rows have it" if others else "dmy or --date-order mdy"
        raise AmbiguousCellError(
            f"{quote(text)} could start with the day or the month; say which with "
            f"--date-order {choice} (or write it as YYYY-MM-DD)"
        )
    return (year, a, b) if (shown or order) == "mdy" else (year, b, a)


def not_a_time(cell: object) -> CellError:
    return CellError(f"expected a date or time such as 2024-03-25 14:30, got {quote(cell)}")
