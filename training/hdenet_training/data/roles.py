"""The columns that say how rows are used: their part, weight, group and time."""

import numpy as np
import pandas as pd

from hdenet.cells.arrays import Floats
from hdenet.cells.categories import to_category
from hdenet.errors import CellError, DataError, quote
from hdenet.model.labels import weight_problem
from hdenet_training.data.column_types import kind_of
from hdenet_training.data.options import SPLIT_PARTS, TRAIN
from hdenet_training.data.raw_column import RawColumn
from hdenet_training.data.splits import Indices


def read_parts(raw: RawColumn) -> Floats:
    def read(cell: object) -> float:
        part = (to_category(cell) or "").lower()
        if part not in SPLIT_PARTS:
            raise CellError(f"expected train, val or test, got {quote(cell)}")
        return SPLIT_PARTS[part]

    parts = raw.read(read)
    if not (parts == TRAIN).any():
        raise DataError(f"no row of {quote(raw.name)} says train")
    return parts


def read_weights(raw: RawColumn) -> Floats:
    weights = raw.numbers()
    if problem := weight_problem(weights, raw.name):
        raise DataError.of([problem])
    if not weights.any():
        raise raw.error(None, "every weight is zero")
    return weights


def read_groups(raw: RawColumn) -> Indices:
    """A row without a group is a group of its own."""
    ids: dict[str, int] = {}

    def read(cell: object) -> float:
        group = to_category(cell, raw.file_notation)
        return np.nan if group is None else ids.setdefault(group, len(ids))

    found = raw.read(read)
    own = len(ids) + np.arange(len(found))
    return np.asarray(pd.factorize(np.where(np.isfinite(found), found, own))[0], np.intp)


def read_times(raw: RawColumn) -> Floats:
    is_time = kind_of(raw) == "time"
    seconds = raw.seconds() if is_time else raw.numbers("; --time takes dates, times or numbers")
    if (gaps := np.isnan(seconds) & raw.rows).any():
        raise raw.error(int(gaps.argmax()), "--time needs a time in every row")
    return seconds
