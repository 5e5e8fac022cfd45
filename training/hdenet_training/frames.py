"""From what scikit-learn's users pass as X to a training table."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from hdenet.tables.chunk import Chunk
from hdenet.tables.frames import as_arrow_table, select_columns
from hdenet_training.data.columns.codes import EXACT_LIMIT

# As floats, which they become beside a null, long codes would be rounded.
_WITH_NULLS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def is_frame(X: Any) -> bool:
    """pandas, polars, Arrow, or any other table that converts to Arrow."""
    return hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns")


def checked(X: Any) -> Any:
    """A pandas DataFrame, or an array of two dimensions."""
    if isinstance(X, pd.DataFrame):
        return X
    if is_frame(X):
        return as_arrow_table(X).to_pandas(types_mapper=_WITH_NULLS.get)
    is_rows = isinstance(X, list | tuple)  # which may mix text and numbers
    return check_array(np.array(X, object) if is_rows else X, dtype=None, ensure_all_finite=False)


def as_table(
    frame: pd.DataFrame, extras: dict[str, Any], target: str
) -> tuple[Chunk, dict[str, str]]:
    """With a column for each of the `extras` that is given, and the name that each one got."""
    columns, roles = {name: frame[name] for name in frame}, {}
    for role, cells in extras.items():
        if cells is not None:
            name = target if role == "target" else role
            while name in columns:
                name += "_"
            columns[name], roles[role] = column_or_1d(cells), name
    check_consistent_length(*columns.values())
    names = list(columns)
    return Chunk(names, select_columns(columns, names), len(frame), is_typed=True), roles


def names_of(frame: pd.DataFrame, keys: Any) -> list[str]:
    """From none, one or several names or positions."""
    keys = [] if keys is None else [keys] if np.isscalar(keys) else keys
    return [key if isinstance(key, str) else frame.columns[key] for key in keys]


def add_implied_types(frame: pd.DataFrame, named: dict[str, list[str]], *, has_names: bool) -> None:
    """An array's numbers have no names to mark an id or a time, so they are taken as they are."""
    typed = [*named["categorical"], *named["numerical"], *named["text"]]
    others = frame.drop(columns=typed, errors="ignore")
    if has_names:
        named["categorical"] += list(others.select_dtypes("category"))
    else:
        numbers = others.select_dtypes("number", exclude="timedelta").items()
        named["numerical"] += [name for name, cells in numbers if not _has_long_integers(cells)]


def _has_long_integers(cells: "pd.Series[Any]") -> bool:
    return bool(cells.dtype.kind in "iu" and cells.abs().max() >= EXACT_LIMIT)
