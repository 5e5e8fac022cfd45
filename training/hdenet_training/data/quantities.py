"""Telling numbers with a unit, durations and times of day from codes that look like them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import time, timedelta
from typing import Any

from hdenet.cells import durations, numbers, units
from hdenet.errors import listing, quote
from hdenet_training.data import name_hints

Tally = Sequence[tuple[Any, int]]
"""A column's different cells, with their counts."""

_N_TRIED, _FEW_VALUES, _MOST_UNITS = 50, 20, 8
_LEAST_SHARE = 0.9
_NO_UNITS = re.compile(
    r"st|nd|rd|th|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}", re.IGNORECASE
)
# Units that need no space before them to be told from the letters in 4WD or 12B.
_KNOWN = re.compile(
    r"[µmck][mgl]|[mk][wv]|[mk]?(wh|hz|pa)|[kmgt]b|[kmg]bps|ghz|cc|lbs?|oz|ft|in|mi|mph|km/h|b?hp"
    r"|nm|rpm|px|m[23²³]|sqft|°[cf]?|ms|secs?|mins?|hrs?|days?|yrs?",
    re.IGNORECASE,
)
_CHECK_LETTER = re.compile("[A-JN-UX-Z]")  # as ends a code; the others are watts, volts and so on
_MULTIPLIERS = re.compile(r"(\W )?(k|m|mm|mn|b|bn|l|cr|thousand|million|billion|lakh|crore)s?")


@dataclass(frozen=True)
class Quantities:
    """What a column's cells are. With no field set, they are none of these."""

    unit: units.Unit | None = None
    is_time_of_day: bool = False
    obstacle: str | None = None
    """Why they cannot be read as numbers, though most are quantities."""


def find(name: str, cells: Tally) -> Quantities:
    if name_hints.is_id(name) or name_hints.is_code(name):
        return Quantities()
    if not any(map(_may_be_quantity, (cell for cell, _ in cells[:: len(cells) // _N_TRIED + 1]))):
        return Quantities()
    n_rows = sum(count for _, count in cells)
    is_typed = any(isinstance(cell, timedelta) for cell, _ in cells)
    on_clock = sum(count for cell, count in cells if durations.on_the_clock(cell) is not None)
    timed = sum(count for cell, count in cells if _as_duration(cell) is not None)
    is_clock = on_clock >= max(timed, _LEAST_SHARE * n_rows) and not is_typed
    n_parts = {durations.n_colon_parts(cell) for cell, _ in cells}
    is_duration = timed >= on_clock and (name_hints.is_duration(name) or _are_laps(cells))
    if is_clock and not is_duration:
        return _unless_stray(cells, Quantities(is_time_of_day=True), durations.on_the_clock)
    found = _with_units(cells)
    suffixes = {units.split(cell)[1] if isinstance(cell, str) else "" for cell, _ in cells}
    is_one_word = len(suffixes) == 1 and suffixes != {""}  # as in the ages 20s, 30s and 40s
    n_bare = sum(
        n
        for cell, n in cells
        if numbers.looks_like_number(str(cell)) and _as_duration(cell) is None
    )
    if found.unit or is_one_word or timed < max(_LEAST_SHARE * n_rows - n_bare, n_rows / 2):
        return found
    form = durations.MINUTES_FIRST if _are_laps(cells) and 2 in n_parts else durations.HOURS_FIRST
    return _unless_stray(cells, Quantities(form), _as_duration)


def one_sign(texts: Iterable[str]) -> units.Unit | None:
    """The one currency, or the percent sign, that a column of numbers is written with."""
    found = {units.unit_of(text, "") for text in texts if numbers.looks_like_number(text)} - {""}
    return found.pop() if len(found) == 1 else None


def _may_be_quantity(cell: object) -> bool:
    if isinstance(cell, str):
        is_time = durations.on_the_clock(cell) or durations.to_seconds(cell)
        return bool(is_time or units.split(cell)[1])
    return isinstance(cell, time | timedelta)


def _as_duration(cell: object) -> float | None:
    """Among durations a bare number has no unit, unless it is zero."""
    return 0.0 if cell in (0, "0") else durations.to_seconds(cell)


def _are_laps(cells: Tally) -> bool:
    """As a race's are: 59:30 beside 1:02:10, or with fractions of a second, as in 1:23.4."""
    short, long = (
        Counter({text: n for text, n in cells if durations.n_colon_parts(text) == n_parts})
        for n_parts in (2, 3)
    )
    is_past_a_day = any(durations.on_the_clock(text) is None for text in short)
    are_hours_rare = long.total() < short.total() and all(text.strip()[1] == ":" for text in long)
    return any("." in text for text in short) or bool(long and (is_past_a_day or are_hours_rare))


def _unless_stray(
    cells: Tally, found: Quantities, read: Callable[[object], float | None]
) -> Quantities:
    stray = next((cell for cell, _ in cells if read(cell) is None), None)
    return found if stray is None else Quantities(obstacle=f"also holds {quote(stray)}")


def _with_units(cells: Tally) -> Quantities:
    spellings: dict[str, Counter[str]] = {}
    n_bare = n_values = 0
    others: Counter[object] = Counter()
    is_evident = False
    for cell, count in cells:
        number, suffix = units.split(cell) if isinstance(cell, str) else (str(cell), "")
        if isinstance(cell, str) and numbers.looks_like_number(cell):
            number, suffix = cell, ""
        if not numbers.looks_like_number(number) or _NO_UNITS.fullmatch(suffix):
            others[cell if isinstance(cell, str) else str(cell)] += count
        elif unit := units.unit_of(number, suffix):
            spellings.setdefault(units.key(unit), Counter())[unit] += count
            n_values += bool(suffix)
            is_set_off = suffix and (number + suffix not in cell or "." in number)
            is_evident |= bool(is_set_off or (suffix and _KNOWN.fullmatch(suffix)))
        else:
            n_bare += count
    names = [counts.most_common(1)[0][0] for counts in spellings.values()]
    n_rows = sum(counts.total() for counts in spellings.values())
    for name in names:
        others.pop(name, None)  # a unit that was written after an empty cell
    if len(names) == 1 and n_values > _FEW_VALUES and not _CHECK_LETTER.fullmatch(names[0]):
        is_evident = True
    is_slip = n_rows < n_bare and n_values < 3
    if not is_evident or is_slip or len(names) > _MOST_UNITS:
        return Quantities()
    if n_rows + n_bare < _LEAST_SHARE * (n_rows + n_bare + others.total()):
        return Quantities()
    if n_bare and len(names) == 1 and _MULTIPLIERS.fullmatch(names[0].lower()):
        return Quantities(obstacle=f"mixes bare numbers with numbers in {quote(names[0])}")
    if len(names) > 1:
        return Quantities(obstacle=f"mixes the units {listing(names)}")
    if others:
        is_few = n_values <= _FEW_VALUES  # levels such as "2 years" beside "10+ years"
        return Quantities(obstacle=None if is_few else f"also holds {quote(next(iter(others)))}")
    return Quantities(names[0])
