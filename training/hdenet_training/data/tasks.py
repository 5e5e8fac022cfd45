"""Deciding whether a target of numbers holds classes or quantities."""

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.errors import DataError, listing, quote
from hdenet.model.targets import Task
from hdenet_training.data import name_hints
from hdenet_training.data.column_types import kind_of
from hdenet_training.data.raw_column import RawColumn

_MOST_INFERRED_CLASSES = 20
_MOST_NAMED_LEVELS = 10  # such as 1 month, 6 months and 1 year
_MOST_MISSED_ROWS = 5
"""A count's tail that ends where this many rows were due one step further was cut off."""


def infer_task(raw: RawColumn) -> Task:
    if (kind := kind_of(raw)) != "number":
        obstacle = "holds times of day" if kind == "time_of_day" else raw.quantities.obstacle
        if obstacle and len(raw.present) > _MOST_INFERRED_CLASSES:
            cure = "give it as numbers in one unit, or pass --task classification"
            raise raw.error(None, f"{obstacle}; {cure}")
        return "classification"
    values = raw.numbers("; mend the cell, or pass --na TOKEN or --task classification")[raw.sample]
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if raw.quantities.unit:
        hints = name_hints.is_count, name_hints.is_amount, name_hints.is_duration
        is_measured = len(levels) > 2 and any(hint(raw.name) for hint in hints)
        are_many = len(levels) > _MOST_NAMED_LEVELS and not name_hints.is_class(raw.name)
        return "regression" if is_measured or are_many else "classification"
    are_whole = not (levels % 1).any()
    if are_whole and name_hints.is_class(raw.name):
        return "classification"
    if name_hints.is_count(raw.name):
        return "regression"
    if len(levels) <= 2:
        # A small sample of rare events may hold no 2 yet.
        may_be_count = levels.tolist() == [0, 1] and _has_thin_tail(levels, counts, 0.2)
        return "regression" if may_be_count and name_hints.is_event(raw.name) else "classification"
    if not are_whole or len(levels) > min(_MOST_INFERRED_CLASSES, counts.sum() / 2):
        return "regression"
    if name_hints.may_be_class(raw.name):
        return "classification"
    verdict = _is_count(levels, counts)
    if name_hints.is_plural(raw.name) and (verdict is None or levels[0] == 0):
        return "regression"
    is_disputed = verdict and name_hints.words(raw.name)[-1] in ("label", "labels")
    if verdict is None or is_disputed:
        raise DataError(
            f"the target {quote(raw.name)} holds {listing(map(int, levels))}, in "
            f"{listing(counts.tolist())} rows, which could be a count or class codes; say which "
            "with --task regression or --task classification"
        )
    return "regression" if verdict else "classification"


def _is_count(levels: Floats, counts: NDArray[np.intp]) -> bool | None:
    """Whether a few whole numbers are spread as counts are; None if codes could be so too.

    A count has one hump, apart from any spike at zero, and a tail that thins out to nothing. Its
    variance is about its mean or more, where a rating's is far less.
    """
    if levels[0] < 0:
        return False
    zero_share = counts[0] / counts.sum() if levels[0] == 0 else 0.0
    is_mostly_zero, n_levels = zero_share >= 0.5, len(levels)
    has_thin_tail = _has_thin_tail(levels, counts)
    if not _has_one_hump(levels[levels > 0], counts[levels > 0]):
        is_heaped = has_thin_tail or levels[-1] >= n_levels  # codes would leave no gaps
        return None if is_mostly_zero and is_heaped and n_levels > 5 else False
    if not is_mostly_zero:
        return _is_spread_like_a_count(levels, counts, has_thin_tail=has_thin_tail)
    if not has_thin_tail:  # class codes, or a count that was capped
        return None if n_levels > 3 and counts[1] >= 2 * counts[-1] else False
    if n_levels > 3 or levels[-1] > 2:
        return True
    # Of 0, 1 and 2, only Poisson's steep fall is unlike codes in order of frequency.
    n_due = counts[1] ** 2 / counts[0] / 2
    return True if zero_share >= 0.6 and counts[2] <= n_due + 2 * n_due**0.5 + 1 else None


def _is_spread_like_a_count(
    levels: Floats, counts: NDArray[np.intp], *, has_thin_tail: bool
) -> bool | None:
    """For a single hump that is not mostly zero."""
    shifted = levels - (levels[0] == 1)
    mean = np.average(shifted, weights=counts)
    dispersion = np.average((shifted - mean) ** 2, weights=counts) / mean
    are_numbered = shifted[-1] == len(levels) - 1  # from 0 or 1 without a gap, as codes are
    top_share = counts[shifted > shifted[-1] * 2 / 3].sum() / counts.sum()
    if dispersion < 0.5 or len(levels) < 4:
        return False
    if not are_numbered:
        return has_thin_tail or bool(counts[-1] <= 5)
    if top_share > 0.2 or (levels[0] == 1 and len(levels) <= 5):
        return False
    if not has_thin_tail:
        return None if top_share < 0.1 and counts[-1] < 10 else False
    return True if len(levels) > (8 if levels[0] == 1 else 4) else None


def _has_one_hump(levels: Floats, counts: NDArray[np.intp]) -> bool:
    """Whether, going away from the commonest value, no step rises by more than chance."""
    count_of = dict(zip(levels.tolist(), counts.tolist(), strict=True))
    peak = levels[counts.argmax()]
    for level, count in count_of.items():
        nearer = count_of.get(level + np.sign(peak - level), 0)
        if count - nearer > 3 * (count + nearer) ** 0.5:
            return False
    # A value that many rows share, with none beside it, is a code such as 99.
    return bool(counts.max() < 10 or peak - 1 in count_of or peak + 1 in count_of or peak == 1)


def _has_thin_tail(levels: Floats, counts: NDArray[np.intp], most: float = 0.05) -> bool:
    last, before = counts[-1], counts[-2]
    n_due = last * min(1, last / before) * levels[-1] / (levels[-1] + 1)  # by Poisson's law
    return bool(last <= max(2, most * counts.sum()) and n_due <= _MOST_MISSED_ROWS)
