"""A column's cells, as Python objects or an Arrow array, and how to read many at once."""

import functools
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.notation import Notation
from hdenet.cells.numbers import LARGEST, is_missing_word, to_number
from hdenet.errors import CellError

if TYPE_CHECKING:
    import pyarrow as pa

Cells: TypeAlias = "Sequence[Any] | pa.Array"
Floats: TypeAlias = NDArray[np.float64]

REFUSED = math.inf
"""Stands for a cell that raised `CellError`. Messages are made later, and only for a few."""

MAX_CELL_LENGTH = 100_000

_SLAB_CELLS = 1 << 18
_PLAIN_NUMBERS = frozenset({float, int, type(None)})


class _Nested:
    """Stands for an Arrow list or struct. No column takes one, and it may be of any size."""

    def __repr__(self) -> str:
        return "a list or an object"


def check_length(cell: object) -> None:
    if isinstance(cell, str) and len(cell) > MAX_CELL_LENGTH:
        raise CellError(f"has {len(cell):,} characters; the limit is {MAX_CELL_LENGTH:,}")


def is_arrow(cells: Cells) -> bool:
    return not isinstance(cells, list | tuple)


def is_text(array: "pa.Array") -> bool:
    import pyarrow as pa

    return bool(pa.types.is_string(array.type) or pa.types.is_large_string(array.type))


def is_nested(kind: "pa.DataType") -> bool:
    import pyarrow as pa

    if isinstance(kind, pa.DictionaryType | pa.RunEndEncodedType):
        return is_nested(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return is_nested(kind.storage_type)
    return bool(pa.types.is_nested(kind))


def holds(cells: Cells, character: str) -> bool:
    """Whether some text may hold the character. An Arrow array must be of text."""
    if not is_arrow(cells):
        return any(isinstance(cell, str) and character in cell for cell in cells)
    text = cells.buffers()[-1]  # type: ignore[union-attr]
    return text is not None and character.encode() in text.to_pybytes()


def spelt_size(cells: Cells) -> int:
    """The bytes that a dictionary's text takes once each row has its own copy; else 0."""
    if not is_arrow(cells) or not hasattr(cells, "dictionary"):
        return 0
    values, indices = distinct(cells)
    sizes = np.array([len(value) if isinstance(value, str | bytes) else 0 for value in values])
    return int(sizes[indices].sum())


def joined(column: "pa.ChunkedArray") -> "pa.Array":
    """Unlike `combine_chunks`, copies nothing if there is only one chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_objects(cells: Cells) -> Sequence[Any]:
    if isinstance(cells, list | tuple):
        return cells
    import pyarrow as pa

    array: pa.Array = cells
    if "[ns" in str(array.type):
        array = array.cast(_in_microseconds(array.type), safe=False)
    try:
        objects: list[Any] = array.to_pylist()
    except (OverflowError, ValueError):  # a date past the year 9999, as databases write infinity
        if len(array) == 1:
            return ["a value out of range"]
        return [as_objects(array[i : i + 1])[0] for i in range(len(array))]
    return objects


def _in_microseconds(kind: "pa.DataType") -> "pa.DataType":
    """Python's times have no nanoseconds."""
    import pyarrow as pa

    match kind:
        case pa.TimestampType(unit="ns"):
            return pa.timestamp("us", kind.tz)
        case pa.DurationType(unit="ns"):
            return pa.duration("us")
        case pa.Time64Type():
            return pa.time64("us")
        case pa.DictionaryType():
            return _in_microseconds(kind.value_type)
        case pa.StructType():
            return pa.struct([field.with_type(_in_microseconds(field.type)) for field in kind])
        case pa.MapType():
            return pa.map_(_in_microseconds(kind.key_type), _in_microseconds(kind.item_type))
        case pa.ListType() | pa.LargeListType() | pa.FixedSizeListType():
            return pa.large_list(_in_microseconds(kind.value_type))
    return kind


def cell_of(cells: Cells, row: int) -> Any:
    values, indices = distinct(cells[row : row + 1])
    return values[indices[0]]


def cell_getter(cells: Cells) -> Callable[[int], Any]:
    """Like `cell_of`, for many rows: an Arrow value is made once, however often it repeats."""
    if not is_arrow(cells):
        return cells.__getitem__
    values, indices = distinct(cells)
    return lambda row: values[indices[row]]


def distinct(cells: Cells) -> tuple[Sequence[Any], NDArray[np.integer[Any]]]:
    """The different cells, and for each row its index among them."""
    if is_arrow(cells):
        import pyarrow as pa

        array: pa.Array = cells
        if is_nested(array.type):
            return [_Nested(), None], array.is_null().to_numpy(zero_copy_only=False).astype(np.intp)
        if pa.types.is_dictionary(array.type):
            if not array.indices.null_count and len(array.dictionary) <= len(array):
                return as_objects(array.dictionary), array.indices.to_numpy()
            used = array.indices.dictionary_encode(null_encoding="encode")
            if isinstance(array.dictionary, pa.StringViewArray):  # which `take` does not know
                array = pa.DictionaryArray.from_arrays(
                    array.indices, array.dictionary.cast(pa.large_string())
                )
            return as_objects(array.dictionary.take(used.dictionary)), used.indices.to_numpy()
        with suppress(pa.ArrowNotImplementedError):  # extension types
            coded = array.dictionary_encode(null_encoding="encode")
            return as_objects(coded.dictionary), coded.indices.to_numpy()
    seen: dict[object, int] = {}
    values: list[Any] = []
    indices = np.empty(len(cells), np.intp)
    for row, cell in enumerate(as_objects(cells)):
        key = (type(cell), cell if isinstance(cell, str | int | float) else id(cell))
        indices[row] = index = seen.setdefault(key, len(values))
        if index == len(values):
            values.append(cell)
    return values, indices


def read_cells(cells: Cells, read: Callable[[Any], float]) -> Floats:
    """Apply `read` once to each different cell."""
    values, indices = distinct(cells)
    results = np.full(len(values), REFUSED)
    for i, value in enumerate(values):
        try:  # noqa: SIM105 (`suppress` would double the time)
            results[i] = read(value)
        except CellError:
            pass
    return results.take(indices)


def slabs(columns: Sequence[Cells]) -> Iterator[Sequence[Cells]]:
    """Runs of rows, so short that no native call on one holds the interpreter for long."""
    n_rows, step = len(columns[0]), _SLAB_CELLS // len(columns) + 1
    if n_rows <= step:
        yield columns
        return
    for start in range(0, n_rows, step):
        yield [cells[start : start + step] for cells in columns]


def packed(cells: Sequence[Any]) -> Floats | None:
    """Numbers alone, three times as fast as NumPy would. The array is read-only."""
    try:
        return np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))
    except struct.error:
        return None


def as_floats(cells: Sequence[float | None]) -> Floats:
    """NaN for None. The array may be read-only."""
    values = packed(cells)
    return np.fromiter(cells, np.float64, len(cells)) if values is None else values


def plain_numbers(cells: Cells, notation: Notation) -> Floats | None:
    """The values in one native call, or None if some cell needs `to_number`."""
    if isinstance(cells, list | tuple):
        if _PLAIN_NUMBERS.issuperset(map(type, cells)):
            with suppress(OverflowError):
                return as_floats(cells)
        return None
    import pyarrow as pa

    array: pa.Array = cells
    if array.type.id in _arrow_number_types():
        return np.asarray(array.to_numpy(zero_copy_only=False), np.float64)
    if is_text(array) and (notation.mark_beside(".") == "." or not holds(array, ".")):
        with suppress(pa.ArrowInvalid):
            values: Floats = array.cast(pa.float64()).to_numpy(zero_copy_only=False)
            is_nan = np.isnan(values)
            # Arrow takes more words for a NaN than `to_number` does.
            if np.count_nonzero(is_nan) == array.null_count or all(
                is_missing_word(word or "", notation) for word in distinct(array.filter(is_nan))[0]
            ):
                return values
    return None


@functools.cache
def _arrow_number_types() -> frozenset[int]:
    import pyarrow as pa

    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    return frozenset(pa.type_for_alias(n).id for n in (*integers, "float16", "float32", "float64"))


def read_numbers(cells: Cells, notation: Notation) -> Floats:
    values = plain_numbers(cells, notation)
    if values is None:
        values = read_cells(cells, lambda cell: to_number(cell, notation))
    return without_tokens(values, notation)


def without_tokens(values: Floats, notation: Notation) -> Floats:
    """Apply tokens such as `--na -999`, whether the number came as text or not."""
    for token in notation.na_tokens:
        with suppress(CellError):
            number = to_number(token)
            as_float32 = float(np.float32(number)) if abs(number) < 1e38 and number % 1 else number
            values = np.where((values == number) | (values == as_float32), np.nan, values)
    return values


def refused(values: Floats) -> NDArray[np.bool_]:
    return np.abs(values) > LARGEST


def why_refused(cell: object, read: Callable[[Any], object]) -> str:
    try:
        read(cell)
    except CellError as error:
        return str(error)
    raise AssertionError("the cell was refused in bulk but accepted alone")
