"""From a caller's record batches to a chunk. A few bytes of them can stand for gigabytes."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa

from hdenet.cells.arrays import Cells, is_nested, joined
from hdenet.tables.chunk import Chunk, ReadOptions

_VIEW_BYTES = 16  # each starts with its text's length


def gather(
    batches: Iterable[pa.RecordBatch],
    positions: Sequence[int],
    options: ReadOptions,
    check_bytes: Callable[[int], None],
) -> Chunk:
    """The columns at `positions`. No other is looked at."""
    parts: list[list[pa.Array]] = []
    n_rows = n_bytes = 0
    for batch in batches:
        options.check_rows(n_rows := n_rows + batch.num_rows)
        batch.validate()
        if batch.num_rows:
            parts.append([batch.column(i) for i in positions])
            sizes = (_size(a.values if _has_runs(a) else a) for a in parts[-1])
            check_bytes(n_bytes := n_bytes + sum(sizes))
    columns: list[Cells] = [_join(arrays) for arrays in zip(*parts, strict=True)]
    columns = columns or [[] for _ in positions]
    return Chunk(list(options.expected), columns, n_rows, options.notation, is_typed=True)


def _join(arrays: Sequence[pa.Array]) -> Cells:
    if is_nested(arrays[0].type):  # refused whatever it holds, so only its nulls are read
        is_null = np.concatenate([_is_null(array) for array in arrays])
        return pa.StructArray.from_arrays([], [], mask=pa.array(is_null))
    column = pa.chunked_array(arrays)
    column.validate(full=True)  # offsets that point outside a buffer would crash the process
    array = joined(column)
    if not _has_runs(array):
        return array
    # A dictionary says the same, and its values are never copied for each row.
    runs = np.searchsorted(array.run_ends, array.offset + np.arange(len(array)), "right")
    return pa.DictionaryArray.from_arrays(runs, array.values)


def _has_runs(array: pa.Array) -> bool:
    return isinstance(array, pa.RunEndEncodedArray)


def _is_null(array: pa.Array) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
    bitmap = array.buffers()[0]
    if bitmap is None:
        return np.zeros(len(array), bool)
    is_valid = pa.Array.from_buffers(pa.bool_(), len(array), [None, bitmap], offset=array.offset)
    return ~np.asarray(is_valid.to_numpy(zero_copy_only=False))


def _size(array: pa.Array) -> int:
    """With text that several views share counted for each."""
    if isinstance(array, pa.ExtensionArray):
        return _size(array.storage)
    if isinstance(array, pa.DictionaryArray):  # so each of its values is counted once a batch
        return _size(array.indices) + _size(array.dictionary) + 8 * len(array.dictionary)
    if _has_runs(array):  # inside another layout, where they would be spelt out
        return _size(array.values) * len(array)
    if isinstance(array, pa.StringViewArray | pa.BinaryViewArray) and len(array):
        words = np.frombuffer(array.buffers()[1], np.uint32, len(array) * _VIEW_BYTES // 4)
        return int(words[:: _VIEW_BYTES // 4].sum(dtype=np.int64))
    return int(array.get_total_buffer_size())
