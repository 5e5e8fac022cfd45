"""Lengths of time, and times of day, in seconds."""

import re
from datetime import datetime, time, timedelta

from hdenet.cells.zones import DAY, YEAR

HOURS_FIRST, MINUTES_FIRST = FORMS = "h:mm", "m:ss"
"""The units of a column of durations, by what `3:45` means in it."""

_NAMES = {
    1e-9: "ns nanosecond",
    1e-6: "us µs μs microsecond",
    1e-3: "ms msec millisecond",
    1: "s sec second",
    60: "m mn min minute",
    3600: "h hr hour",
    DAY: "d day",
    7 * DAY: "w wk week",
    YEAR / 12: "mo mon mth month",
    YEAR: "y yr year",
}
SECONDS = {name: float(seconds) for seconds, names in _NAMES.items() for name in names.split()}
SECONDS |= {f"{name}s": seconds for name, seconds in SECONDS.items() if len(name) > 1}

_AMOUNT = r"\d{1,12}(?:\.\d{1,12})?"
_PART = re.compile(rf"({_AMOUNT}) ?([a-zµμ]+)\.?(?:,? and |[, ]*)")
_COLONS = re.compile(r"(\d{1,6}):([0-5]\d)(?::([0-5]\d))?(?:[.,](\d{1,9}))?")
_SIGNED_DAYS = re.compile(r"(-\d{1,9}) days?,? \+?(.+)")  # as pandas and Python write
_ISO = re.compile(
    rf"p(?:({_AMOUNT})y)?(?:({_AMOUNT})m)?(?:({_AMOUNT})w)?(?:({_AMOUNT})d)?"
    rf"(?:t(?:({_AMOUNT})h)?(?:({_AMOUNT})m)?(?:({_AMOUNT})s)?)?"
)
_ISO_UNITS = "y", "mo", "w", "d", "h", "m", "s"
_CLOCK = re.compile(
    r"(\d\d?)(?::([0-5]\d)(?::([0-5]\d(?:[.,]\d{1,9})?))?)? ?(?:([ap])\.?m\.?)?", re.IGNORECASE
)
_CODE = re.compile(r"\s*[\d.]+ ?[A-GI-Z]\s*")  # 3M may be months or millions, and 7D a seat
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d\d? ?[a-z])")
_HOURS_AND_MINUTES = re.compile(r"\d+ ?h ?[0-5]\d")
_LONGEST = 80


def to_seconds(cell: object, form: str = HOURS_FIRST) -> float | None:
    """None if the cell is no duration. A spreadsheet gives a short one as a time of day."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, time):
        return on_the_clock(cell)
    if not isinstance(cell, str) or len(cell) > _LONGEST or _CODE.fullmatch(cell):
        return None
    text = _DECIMAL_COMMA.sub(".", " ".join(cell.lower().split()))
    text += "m" * bool(_HOURS_AND_MINUTES.fullmatch(text))
    if found := _SIGNED_DAYS.fullmatch(text):
        rest = _unsigned(found[2], form) if _COLONS.fullmatch(found[2]) else None
        if rest is not None:
            return int(found[1]) * DAY + rest
    seconds = _unsigned(text.removeprefix("-"), form)
    return seconds and (-seconds if text.startswith("-") else seconds)


def n_colon_parts(cell: object) -> int:
    """2 for 3:45, 3 for 1:03:45, and 0 for any other form."""
    found = _COLONS.fullmatch(cell.strip()) if isinstance(cell, str) else None
    return 0 if not found else 3 if found[3] else 2


def on_the_clock(cell: object) -> float | None:
    """The seconds since midnight; None if the cell is no time of day, or has an offset."""
    if isinstance(cell, time) and cell.utcoffset() is None:
        return (datetime.combine(datetime.min, cell) - datetime.min).total_seconds()
    if isinstance(cell, timedelta):  # as some databases hand a time over
        return cell.total_seconds() % DAY if 0 <= cell.total_seconds() <= DAY else None
    found = _CLOCK.fullmatch(" ".join(cell.split())) if isinstance(cell, str) else None
    if not found or not (found[2] or found[4]):
        return None
    hour = int(found[1])
    if found[4]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (found[4] in "pP")
    seconds = 3600 * hour + 60 * int(found[2] or 0) + float((found[3] or "0").replace(",", "."))
    return seconds % DAY if seconds <= DAY else None


def written(seconds: float) -> str:
    seconds = float(seconds)
    parts, rest = [], round(abs(seconds), 6)
    for name in "dhm":
        count, rest = divmod(rest, SECONDS[name])
        parts += [f"{count:.0f}{name}"] * bool(count)
    parts += [f"{rest:.6f}".rstrip("0").rstrip(".") + "s"] * (rest > 1e-7 or not parts)
    return "-" * (seconds < 0) + " ".join(parts)


def _unsigned(text: str, form: str) -> float | None:
    if (found := _ISO.fullmatch(text)) and any(found.groups()):
        amounts = zip(found.groups("0"), _ISO_UNITS, strict=True)
        return sum(float(amount) * SECONDS[unit] for amount, unit in amounts)
    total, end, last = 0.0, 0, float("inf")
    while found := _PART.match(text, end):
        seconds = SECONDS.get(found[2], last)
        if seconds >= last or (found[2] == "m" and last == YEAR):  # 1y 3m means months
            return None
        total, end, last = total + float(found[1]) * seconds, found.end(), seconds
    if end == len(text):
        return total if end else None
    found = _COLONS.fullmatch(text, end)
    if not found or last < DAY:
        return None
    first, second, third, fraction = found.groups()
    fields = [int(first), int(second), int(third or 0)]
    if not third and not end and (fraction or form == MINUTES_FIRST):
        fields = [0, *fields[:2]]
    return total + 3600 * fields[0] + 60 * fields[1] + fields[2] + float(f"0.{fraction or 0}")
