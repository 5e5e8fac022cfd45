"""Columns from tables that are already in memory."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hdenet.cells.arrays import Cells, joined
from hdenet.errors import DataError
from hdenet.model import names
from hdenet.tables.records import from_records

_FEW_ROWS = 64  # up to here, one conversion to objects beats taking each column out


def select_columns(table: Any, wanted: Sequence[str]) -> list[Cells]:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(table, pandas.DataFrame):
        positions = names.find(wanted, [str(name) for name in table.columns.tolist()])
        if len(table) == 1 and (cells := _only_row(table, positions)):
            return cells
        if len(table) <= _FEW_ROWS:
            return _objects(table.to_numpy(object).T[positions])
        return [_cells(table.iloc[:, i]) for i in positions]
    if isinstance(table, list | tuple):
        return [_cells(cells) for cells in from_records(table, wanted)]
    if isinstance(table, Mapping):
        columns = list(table.values())
        chosen = [columns[i] for i in names.find(wanted, [str(name) for name in table])]
        if any(isinstance(c, str) or not hasattr(c, "__len__") for c in chosen):
            raise DataError("a dict must map names to columns; put a single row in a list")
        if len({len(cells) for cells in chosen}) > 1:
            raise DataError("the columns differ in length")
        return [_cells(cells) for cells in chosen]
    if hasattr(table, "__arrow_c_stream__"):
        table = as_arrow_table(table)
        return [joined(table.column(i)) for i in names.find(wanted, table.column_names)]
    raise DataError(
        "expected a DataFrame, an Arrow table, a dict of columns or a list of dicts, "
        f"not {type(table).__name__}"
    )


def _only_row(frame: Any, positions: list[int]) -> list[Cells] | None:
    """Several times faster still. None if pandas may have rounded a long integer to a float."""
    row = frame.iloc[0]
    cells = _objects(row.to_numpy(object)[positions, None])
    is_rounded = row.dtype.kind == "f" and any(abs(cell or 0) >= 2**53 for (cell,) in cells)
    return None if is_rounded else cells


def as_arrow_table(frame: Any) -> Any:
    import pyarrow as pa

    try:
        return pa.table(frame)
    except pa.ArrowException as error:
        raise DataError(
            f"a column has a type that Arrow lacks ({error}); cast or drop it"
        ) from None


def _cells(column: Any) -> Cells:
    if not isinstance(column, list | tuple) and getattr(column, "dtype", None) != object:  # noqa: E721
        import pyarrow as pa

        with suppress(pa.ArrowException):
            # Every reader takes NaN as missing, so turning each into a null would only cost time.
            is_float = getattr(column, "dtype", None) in (np.float32, np.float64)
            array = pa.array(column, from_pandas=not is_float)
            if isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
                raise pa.ArrowTypeError  # periods and intervals, whose storage is not their value
            return joined(array) if isinstance(array, pa.ChunkedArray) else array
    return _objects(np.fromiter(column, object, len(column))[None])[0]


def _objects(columns: np.ndarray[Any, Any]) -> list[Cells]:
    """Plain Python cells: None for pandas' own missing values, and no NumPy scalars."""
    lists: list[Any] = columns.tolist()
    if {*map(type, columns.flat)} <= {str, int, float, bool, type(None)}:
        return lists
    return [[_plain(cell) for cell in cells] for cells in lists]


def _plain(cell: Any) -> object:
    if isinstance(cell, np.datetime64):
        return cell.astype("datetime64[us]").item()
    if isinstance(cell, np.generic):
        return cell.item()
    match type(cell).__name__:
        case "NAType" | "NaTType":
            return None
        case "Period":
            return cell.start_time
        case "Interval":
            return str(cell)
    return cell
