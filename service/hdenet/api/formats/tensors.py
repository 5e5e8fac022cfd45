"""The Open Inference Protocol's tensors, as JSON data or in its binary extension."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from hdenet.cells.arrays import Cells
from hdenet.columns.base import Column
from hdenet.errors import DataError, HdenetError, Problem, quote

DTYPES = {
    "BOOL": np.dtype(bool),
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
}
_LENGTH = struct.Struct("<I")
# What clients make of a missing string, since the protocol has no null.
_MISSING_STRINGS = frozenset({"None", "nan", "<NA>", "NaT"})


def n_rows_of(name: str, tensor: dict[str, Any]) -> int:
    shape = tensor.get("shape")
    match shape:
        case [int(n_rows)] | [int(n_rows), 1] if n_rows >= 0:
            return n_rows
    raise _error(name, f"its shape must be [N] or [N, 1], not {quote(shape)}")


def json_cells(column: Column, tensor: dict[str, Any], n_rows: int) -> Cells:
    data = tensor.get("data")
    if isinstance(data, list) and data and isinstance(data[0], list):
        data = list(chain.from_iterable(row if isinstance(row, list) else [row] for row in data))
    if not isinstance(data, list) or len(data) != n_rows:
        raise _error(column.name, f"its data must be a list of {n_rows} cells, as its shape says")
    return _with_nulls(data, column)


def binary_cells(column: Column, tensor: dict[str, Any], n_rows: int, data: memoryview) -> Cells:
    import pyarrow as pa

    name, datatype = column.name, tensor.get("datatype")
    if datatype == "BYTES":
        try:
            return _strings(data, n_rows, column)
        except (struct.error, ValueError):
            raise HdenetError(
                f"the bytes of {quote(name)} are not {n_rows} UTF-8 strings"
            ) from None
    if not isinstance(datatype, str) or datatype not in DTYPES:
        raise _error(name, f"unknown datatype {quote(datatype)}")
    if len(data) != n_rows * DTYPES[datatype].itemsize:
        raise HdenetError(f"the bytes of {quote(name)} are not {n_rows} values of {datatype}")
    values = np.frombuffer(data, DTYPES[datatype])
    return pa.array(values.astype(np.float64) if datatype == "FP16" else values.copy())


def _with_nulls(cells: list[Any], column: Column) -> list[Any]:
    """Turn a client's words for a missing string into None, unless they are real categories."""
    with suppress(TypeError):  # a list among the cells, which the encoder will refuse
        if column.n_nodes and not _MISSING_STRINGS.isdisjoint(cells):
            blanks = _MISSING_STRINGS.difference(column.levels)
            return [None if cell in blanks else cell for cell in cells]
    return cells


def pack_strings(texts: Sequence[str]) -> list[bytes]:
    encoded = [text.encode() for text in texts]
    return [_LENGTH.pack(len(text)) + text for text in encoded]


def _strings(data: memoryview, n_rows: int, column: Column) -> Cells:
    import pyarrow as pa

    starts = _element_starts(np.frombuffer(data, np.uint8), n_rows)
    if starts is None:
        starts = np.empty(n_rows + 1, np.int32)
        position = 0
        for row in range(n_rows):
            starts[row] = position
            position += _LENGTH.size + _LENGTH.unpack_from(data, position)[0]
        if position != len(data):
            raise ValueError
        starts[-1] = position
    # Each element keeps its length prefix until the few different ones are known.
    prefixed = pa.Array.from_buffers(
        pa.binary(), n_rows, [None, pa.py_buffer(starts), pa.py_buffer(data)]
    ).dictionary_encode()
    texts = [element[_LENGTH.size :].decode() for element in prefixed.dictionary.to_pylist()]
    return pa.DictionaryArray.from_arrays(
        prefixed.indices, pa.array(_with_nulls(texts, column), pa.string())
    )


def _element_starts(codes: np.ndarray[Any, Any], n_rows: int) -> np.ndarray[Any, Any] | None:
    """Without a loop, where each element is 1 to 255 bytes of text; None if that does not hold."""
    zero = codes == 0
    starts = np.flatnonzero(zero[1:-2] & zero[2:-1] & zero[3:])
    if len(starts) != n_rows or not n_rows:
        return None
    bounds = np.append(0, starts + _LENGTH.size + codes[starts]).astype(np.int32)
    return bounds if bounds[-1] == len(codes) and np.array_equal(bounds[:-1], starts) else None


def _error(name: str, problem: str) -> DataError:
    return DataError.of([Problem(None, name, problem)])
