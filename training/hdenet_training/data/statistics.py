"""The training statistics that a model file keeps for each column."""

from collections import Counter
from typing import Any, get_args

import numpy as np

from hdenet.model.calendar import PARTS, calendar_parts
from hdenet.model.categories import is_code, min_category_rows, normalised
from hdenet.model.cells import Floats
from hdenet.model.drift_baseline import histogram
from hdenet.model.numbers import looks_like_number
from hdenet.model.schema import (
    CategoryColumn,
    Column,
    DecimalMark,
    NumberColumn,
    TimeColumn,
    TimePart,
)
from hdenet.model.zones import DAY
from hdenet_training.data.raw_column import RawColumn
from hdenet_training.data.time_columns import Times

MAX_CATEGORIES = 10_000
_N_QUANTILES = 16
_NORMAL_IQR = 1.349
# A calendar part is kept only if the table spans enough of its cycles to tell it from the trend.
_MIN_SPANS: dict[TimePart, float] = {
    "month": 180 * DAY,
    "day": 60 * DAY,
    "weekday": 7 * DAY,
    "hour": DAY,
}


def number_column(raw: RawColumn, values: Floats) -> NumberColumn:
    notation = raw.notation
    marks: dict[DecimalMark, DecimalMark] = {}
    if notation.has_semicolons or not raw.is_plain:
        written = "".join(raw.texts)
        for separator in get_args(DecimalMark):
            if separator in written and (mark := notation.mark_beside(separator)):
                marks[separator] = mark
    if marks == {".": "."} and not notation.has_semicolons:
        marks = {}  # plain numbers say nothing of how another file may write thousands
    return NumberColumn(name=raw.name, marks=marks, **_measures(values))


def time_column(raw: RawColumn, times: Times) -> TimeColumn:
    return TimeColumn(
        name=raw.name,
        parts=_parts(times.seconds),
        unit=times.unit,
        date_order=raw.notation.order if times.unit is None else None,
        zone=times.zone,
        offsets=times.offsets,
        **_measures(times.seconds),
    )


def restricted(column: Column, raw: RawColumn, values: Floats) -> Column | None:
    """The column, read the same way, with the statistics of `raw`'s rows and their `values`."""
    if isinstance(column, CategoryColumn):
        return category_column(raw)
    if np.isnan(values).all():
        return None
    parts = {"parts": _parts(values)} if isinstance(column, TimeColumn) else {}
    return column.model_copy(update=_measures(values) | parts)


def category_column(raw: RawColumn) -> CategoryColumn | None:
    """None if every category is too rare to learn."""
    n_rows = len(raw.sample)
    least = min_category_rows(n_rows)
    ranked = sorted(raw.categories.items(), key=lambda item: (-item[1], item[0]))
    kept = Counter({text: count for text, count in ranked[:MAX_CATEGORIES] if count >= least})
    if not kept:
        return None
    twins: dict[str, list[str]] = {}
    for text in kept:
        twins.setdefault(normalised(text), []).append(text)
    exact_only = set()
    for text, count in ranked[len(kept) :]:
        found = twins.get(normalised(text), [])
        if raw.has_leading_zeros and looks_like_number(text):
            exact_only.update(found)
        elif len(found) == 1:  # a rare spelling of a category that is kept
            kept[found[0]] += count
    n_present = raw.categories.total()
    return CategoryColumn(
        name=raw.name,
        missing_share=(n_rows - n_present) / n_rows,
        categories=list(kept),
        shares=[count / n_rows for count in kept.values()],
        rare_share=(n_present - kept.total()) / n_rows,
        exact_only=sorted(exact_only),
        are_codes=all(map(is_code, kept)),
    )


def _parts(seconds: Floats) -> list[TimePart]:
    present = seconds[~np.isnan(seconds)]
    spreads = dict(zip(PARTS, np.ptp(calendar_parts(present), axis=1), strict=True))
    if not spreads["day"]:  # the dates stand for months, whose first weekday means nothing
        spreads["weekday"] = 0
    return [part for part in PARTS if spreads[part] and np.ptp(present) >= _MIN_SPANS[part]]


def _measures(values: Floats) -> dict[str, Any]:
    present = np.sort(values[~np.isnan(values)])
    lower, upper = np.quantile(present, [0.25, 0.75])
    levels = (np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES
    scale = (upper - lower) / _NORMAL_IQR or present.std() or 1.0
    return {
        "missing_share": 1 - len(present) / len(values),
        "low": present[0],
        "high": present[-1],
        "center": present[len(present) // 2],
        "scale": max(scale, 1e-100),
        "histogram": histogram(present),
        "quantiles": np.quantile(present, levels, method="nearest").tolist(),
    }
