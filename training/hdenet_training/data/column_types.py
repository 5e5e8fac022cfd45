"""Deciding what each column of a training table is: a number, a time, a category or useless."""

import re
import shlex
from collections import Counter
from collections.abc import Callable
from datetime import date
from typing import Literal

import numpy as np

from hdenet.errors import CellError, listing
from hdenet.model import dates, numbers, times
from hdenet.model.cells import Floats, read_numbers
from hdenet.model.schema import Column
from hdenet.tables.header import UNNAMED
from hdenet_training.data import codes, name_hints, statistics, time_columns
from hdenet_training.data.raw_column import RawColumn, is_number

Kind = Literal["number", "time", "category"]

_FEW_VALUES = 20
_MIN_ROWS_FOR_PATTERNS = 20
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
_BOUND = re.compile(r"\s*([<>≤≥]=?\s*[\d.]+|[\d.]+\s*\+)\s*")  # an open-ended level, as in 3+


def describe(
    raw: RawColumn,
    labels: Floats,
    forced: Kind | None = None,
    zone: str | None = None,
    *,
    is_time: bool = False,
) -> Column | str:
    """The column's record, or the reason to leave it out. `is_time` is the word of `--time`."""
    if forced is None and is_index(raw.name):
        return "no name in the header, as an index has"
    kind = forced or ("category" if _is_named_code(raw) else kind_of(raw))
    if kind == "category":
        return _as_category(raw, is_forced=forced is not None)
    if kind == "time":
        found = time_columns.from_cells(raw, zone, labels, _advice(raw.name))
        return _why_useless(found.seconds) or statistics.time_column(raw, found)
    values = raw.numbers(_advice(raw.name))[raw.sample]
    present = values[~np.isnan(values)]
    if forced is None and len(present):
        _refuse_mixed_notations(raw)
        if unit := time_columns.time_unit(raw.name, present, is_time=is_time):
            found = time_columns.from_numbers(values, unit, zone)
            return _why_useless(found.seconds) or statistics.time_column(raw, found)
        if codes.are_long_codes(raw, present):
            return _as_category(raw, is_forced=False)
        if reason := _numeric_id(raw.name, present):
            return reason
    return _why_useless(values) or statistics.number_column(raw, values)


def is_index(name: str) -> bool:
    return name.startswith((UNNAMED, "__index_level_"))


def _why_useless(values: Floats) -> str | None:
    if np.isnan(values).all():
        return "empty"
    return "constant" if values.min() == values.max() else None  # NaN equals nothing


def _is_named_code(raw: RawColumn) -> bool:
    """Whether the name says id or code, and no cell is a fraction or a time."""
    if not (name_hints.is_id(raw.name) or name_hints.is_code(raw.name)):
        return False
    values = read_numbers(raw.cells, raw.notation)[raw.rows]
    return kind_of(raw) == "number" and not (values[np.isfinite(values)] % 1).any()


def kind_of(raw: RawColumn) -> Kind:
    """The kind that the cells are meant to be. Reading them as that kind reports any typo."""
    if not raw.is_plain and _mixes_dates_and_serials(raw):
        return "time"
    if raw.is_plain or _mostly(raw, is_number):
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
    return dates.looks_like_time(cell) if isinstance(cell, str) else isinstance(cell, date)


def _mixes_dates_and_serials(raw: RawColumn) -> bool:
    """As a spreadsheet's column does when some of its cells have lost their format."""
    values, _, counts = raw.tally
    n_dates = n_serials = 0
    for value, count in zip(values, counts.tolist(), strict=True):
        try:
            is_date = _is_time(value)
            if not (is_date or np.isnan(times.to_seconds(value, raw.file_notation))):
                n_serials += count
            n_dates += is_date * count
        except CellError:
            return False
    return 0 < n_serials <= 9 * n_dates


def _as_category(raw: RawColumn, *, is_forced: bool) -> Column | str:
    try:
        counts = raw.categories
    except CellError:
        return "holds lists, objects or other values that are neither text nor numbers"
    n_present = counts.total()
    if not counts:
        return "empty"
    if len(counts) == 1 and n_present == len(raw.sample):
        return "constant"
    if not is_forced:
        common = counts.most_common(1000)
        if 2 * sum(bool(_EMAIL.fullmatch(text)) for text, _ in common) > len(common):
            return "e-mail addresses"
        is_mostly_unique = 2 * len(counts) > n_present
        n_words = np.mean([len(text.split()) for text, _ in common])
        if is_mostly_unique and n_words >= 4:
            return "free text"
        if is_mostly_unique and name_hints.is_id(raw.name):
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


def _numeric_id(name: str, values: Floats) -> str | None:
    if len(values) < _MIN_ROWS_FOR_PATTERNS or (values % 1).any():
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


def _refuse_mixed_notations(raw: RawColumn) -> None:
    if not raw.is_plain:
        text = "".join(raw.texts)
        signs = [sign for sign in numbers.CURRENCIES if sign in text]
        if len(signs) > 1:
            raise raw.error(None, f"mixes the currencies {listing(signs)}; convert them to one")
    if raw.notation.marks == {","} and len(raw.file_notation.marks) > 1:
        name = shlex.quote(raw.name)
        raise raw.error(
            None,
            "has commas where other columns have decimal points; pass "
            f"--numerical {name} if they are decimal commas, or --categorical {name}",
        )


def _advice(name: str) -> str:
    column = shlex.quote(name)
    return (
        f"; mend the cell, or pass --na TOKEN if it means missing, --categorical {column} "
        f"if these are codes, or --ignore {column}"
    )
