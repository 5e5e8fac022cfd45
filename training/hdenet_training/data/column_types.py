"""Deciding what each column of a training table is: a number, a time, a category or useless."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from datetime import date
from typing import Literal

import numpy as np

from hdenet.errors import CellError, listing
from hdenet.model import numbers, times
from hdenet.model.cells import Floats
from hdenet.model.schema import Column, TimeUnit
from hdenet.tables.grid import UNNAMED
from hdenet_training.data import statistics
from hdenet_training.data.raw_column import RawColumn, is_number

Kind = Literal["number", "time", "category"]

_FEW_VALUES = 20
_MIN_ROWS_FOR_PATTERNS = 20
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ID_WORDS = {"id", "uuid", "guid", "identifier"}
_SERIAL_WORDS = {"number", "no", "nr", "num", "key"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "at", "unix", "created"}
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
_BOUND = re.compile(r"\s*([<>≤≥]=?\s*[\d.]+|[\d.]+\s*\+)\s*")  # an open-ended level, as in 3+


def describe(raw: RawColumn, forced: Kind | None = None) -> Column | str:
    """The column's record, or the reason to leave it out."""
    if forced is None and raw.name.startswith((UNNAMED, "__index_level_")):
        return "no name in the header, as an index has"
    kind = forced or kind_of(raw)
    if kind == "category":
        return _as_category(raw, is_forced=forced is not None)
    values = (raw.seconds if kind == "time" else raw.numbers)(_advice(raw.name))[raw.rows]
    present = values[~np.isnan(values)]
    if not len(present):
        return "empty"
    if len(present) == len(values) and present.min() == present.max():
        return "constant"
    if kind == "time":
        return statistics.time_column(raw, values, None)
    if forced is None:
        _refuse_mixed_currencies(raw)
        if raw.notation.marks == {","} and len(raw.file_notation.marks) > 1:
            name = shlex.quote(raw.name)
            raise raw.error(
                None,
                "has commas where other columns have decimal points; pass "
                f"--numerical {name} if they are decimal commas, or --categorical {name}",
            )
        if _words(raw.name)[-1] in _ID_WORDS and (present % 1 == 0).all():
            return _as_category(raw, is_forced=False)
        if unit := _time_unit(raw.name, present):
            levels, index = np.unique(values, return_inverse=True)
            seconds = np.array([times.from_unit(level, unit) for level in levels.tolist()])
            return statistics.time_column(raw, seconds[index], unit)
        if reason := _numeric_id(raw.name, present):
            return reason
    return statistics.number_column(raw, values)


def kind_of(raw: RawColumn) -> Kind:
    """The kind that the cells are meant to be. Reading them as that kind reports any typo."""
    if raw.is_plain:
        return "category" if raw.has_leading_zeros else "number"
    if _mostly(raw, is_number):
        return "category" if raw.has_leading_zeros else "number"
    return "time" if _mostly(raw, _is_time) else "category"


def _mostly(raw: RawColumn, fits: Callable[[object], bool]) -> bool:
    """Whether the cells that do not fit are mistakes, rather than categories in their own right."""
    values, _, counts = raw.tally
    n_fitting_values = n_fitting_rows = 0
    misfits: Counter[str] = Counter()
    for value, count in zip(values, counts.tolist(), strict=True):
        is_blank = isinstance(value, str) and numbers.is_missing_word(value, raw.file_notation)
        if not count or value is None or value != value or is_blank:
            continue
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
    are_slips = all(count <= 2 and not _BOUND.fullmatch(text) for text, count in misfits.items())
    return are_slips and (misfit_share <= 0.05 or misfits.total() == 1 < n_fitting_values)


def _is_time(cell: object) -> bool:
    return times.looks_like_time(cell) if isinstance(cell, str) else isinstance(cell, date)


def _as_category(raw: RawColumn, *, is_forced: bool) -> Column | str:
    try:
        counts = raw.categories
    except CellError:
        return "holds lists, objects or other values that are neither text nor numbers"
    n_present = counts.total()
    if not counts:
        return "empty"
    if len(counts) == 1 and n_present == raw.rows.sum():
        return "constant"
    if not is_forced:
        common = counts.most_common(1000)
        if 2 * sum(bool(_EMAIL.fullmatch(text)) for text, _ in common) > len(common):
            return "e-mail addresses"
        is_mostly_unique = 2 * len(counts) > n_present
        n_words = np.mean([len(text.split()) for text, _ in common])
        if is_mostly_unique and n_words >= 4:
            return "free text"
        if is_mostly_unique and _words(raw.name)[-1] in _ID_WORDS:
            return "an id, by its name"
        if len(counts) >= 0.9 * n_present and n_present >= _MIN_ROWS_FOR_PATTERNS:
            return _uniqueness_reason(counts)
    return statistics.category_column(raw) or "no value occurs often enough to learn from"


def _uniqueness_reason(counts: Counter[str]) -> str:
    if all(re.fullmatch(r"[\d.,]+ ?[^\d\s]+", text) for text in counts):
        return "numbers with a unit or a sign after them; remove it to use them"
    if all(re.search(r"\d\d[:.]\d\d[:.]\d\d|\d:\d\d", text) for text in counts):
        return "times in a form that is not read; write them as 2024-03-25 14:30:00+01:00"
    return "an id: nearly every row has its own value"


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)] or [""]


def _numeric_id(name: str, values: Floats) -> str | None:
    if len(values) < _MIN_ROWS_FOR_PATTERNS or (values % 1).any():
        return None
    steps = np.diff(np.sort(values))
    if (steps == 0).any():
        return None
    if _words(name)[-1] in _SERIAL_WORDS:
        return "an id, by its name and its unique whole numbers"
    # Gaps, where rows were deleted, are allowed only if the rows are still in order.
    in_order = (np.diff(values) > 0).all()
    if np.mean(steps == 1) >= (0.5 if in_order else 1):
        return "an id: it counts the rows (--numerical keeps it)"
    return None


def _time_unit(name: str, values: Floats) -> TimeUnit | None:
    low, high = values.min(), values.max()
    is_whole = not (values % 1).any()
    may_be_digits = is_whole and {str(int(low))[:2], str(int(high))[:2]} <= {"19", "20"}
    if may_be_digits and not any(
        np.isnan(times.from_unit(value, "digits")) for value in np.unique(values).tolist()
    ):
        return "digits"
    # Without a telling name, only whole numbers from 2001 to 2039 are taken for Unix times.
    is_named = not _TIME_WORDS.isdisjoint(_words(name))
    earliest, latest = (1e8, 4.1e9) if is_named else (1e9, 2.2e9)
    for unit, per_second in times.PER_SECOND.items():
        if (is_named or is_whole) and earliest <= low / per_second and high / per_second <= latest:
            return unit
    return None


def _refuse_mixed_currencies(raw: RawColumn) -> None:
    if not raw.is_plain:
        text = "".join(raw.texts)
        signs = [sign for sign in numbers.CURRENCIES if sign in text]
        if len(signs) > 1:
            raise raw.error(None, f"mixes the currencies {listing(signs)}; convert them to one")


def _advice(name: str) -> str:
    column = shlex.quote(name)
    return (
        f"; mend the cell, or pass --na TOKEN if it means missing, --categorical {column} "
        f"if these are codes, or --ignore {column}"
    )
