"""Requests for the demo model that could cost far more than their size. `scale` 10 is the most."""

import gzip
import io
import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.interfaces import ARROW, as_arrow
from tests.running import PENGUIN

PARQUET = "application/vnd.apache.parquet"
N_ROWS = 100_000


class Request(NamedTuple):
    body: bytes
    statuses: tuple[int, int]
    """At the scales 1 and 10."""
    content_type: str = "application/json"
    path: str = "/predict"
    coding: str = "identity"

    @property
    def headers(self):
        return {"content-type": self.content_type, "content-encoding": self.coding}


def as_parquet(table, **options):
    pq.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


def _json(content):
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()


def _table(island):
    usual = {name: pa.repeat(cell, len(island)) for name, cell in PENGUIN.items()}
    return pa.table(usual | {"island": island})


def _repeated(text, n_rows=N_ROWS, mask=None):
    return pa.DictionaryArray.from_arrays(pa.array(np.zeros(n_rows, np.int8), mask=mask), [text])


def _split(n_rows, n_extra, cell):
    names = _json([*PENGUIN, *(f"x{i}" for i in range(n_extra))])
    row = _json([*PENGUIN.values(), *[cell] * n_extra])
    return b'{"dataframe_split":{"columns":%b,"data":[%b]}}' % (names, b",".join([row] * n_rows))


def combining_marks(scale):
    marks = "a" + "\u0301\u0316" * 49_000
    return Request(_json([PENGUIN | {"island": marks + str(i)} for i in range(scale)]), (200, 200))


def marks_in_a_name(scale):
    row = {name.upper(): cell for name, cell in PENGUIN.items()}
    return Request(_json([row | {"\u0301\u0316" * 150_000 * scale: 1}]), (200, 200))


def long_cell(scale):
    return Request(_json([PENGUIN | {"island": "\ufdfa" * 2_000_000 * scale}]), (422, 422))


def long_csv_cell(scale):
    text = f"{','.join(PENGUIN)}\n{'x' * 3_000_000 * scale},1,2,3,4,\n"
    return Request(text.encode(), (422, 422), "text/csv")


def list_of_nulls(scale):
    n_cells = 100_000_000 * scale
    nulls = pa.Array.from_buffers(pa.null(), n_cells, [None])
    table = _table(pa.ListArray.from_arrays([0, n_cells], nulls))
    return Request(as_arrow(table), (422, 422), ARROW)


def repeated_dictionary_value(scale):
    island = _repeated("x" * 9_000 * scale, mask=np.arange(N_ROWS) == 0)
    return Request(as_arrow(_table(island), compression="zstd"), (200, 200), ARROW)


def repeated_long_dictionary_value(scale):
    body = as_arrow(_table(_repeated("x" * 1_000_000 * scale)), compression="zstd")
    return Request(body, (200, 200), ARROW, "/predict?on_error=row")


def repeated_view(scale):
    one = pa.array(["x" * 9_000 * scale], pa.string_view())
    views = pa.py_buffer(one.buffers()[1].to_pybytes()[:16] * N_ROWS)
    island = pa.Array.from_buffers(one.type, N_ROWS, [None, views, one.buffers()[2]])
    return Request(as_arrow(_table(island), compression="zstd"), (413, 413), ARROW)


def repeated_run(scale):
    island = pa.RunEndEncodedArray.from_arrays([N_ROWS], ["x" * 9_000 * scale])
    return Request(as_arrow(_table(island), compression="zstd"), (200, 200), ARROW)


def null_rows(scale):
    table = pa.table({name: pa.nulls(10_000 * scale) for name in PENGUIN})
    return Request(as_arrow(table), (200, 200), ARROW)


def parquet_dictionary(scale):
    body = as_parquet(_table(_repeated("x" * 9_000 * scale)), store_schema=False)
    return Request(body, (200, 200), PARQUET, "/invocations")


def parquet_shared_prefixes(scale):
    island = pa.chunked_array([pa.repeat("x" * 90_000, 100)] * 10 * scale)
    encodings = {"use_dictionary": False, "column_encoding": {"island": "DELTA_BYTE_ARRAY"}}
    body = as_parquet(_table(island), compression="zstd", **encodings)
    return Request(body, (413, 413), PARQUET, "/invocations")


def blank_rows(scale):
    return Request(_json([{}] * 10_000 * scale), (200, 200), path="/predict?on_error=row")


def blank_lines(scale):
    text = ",".join(PENGUIN).encode() + b"\n" * 6_000_000 * scale
    return Request(text, (413, 413), "text/csv", "/predict?on_error=row")


def separators(scale):
    return Request(b"," * 6_000_000 * scale, (422, 413), "text/csv")


def split_zeros(scale):
    return Request(_split(10_000 * scale, 140, 0), (200, 413), path="/invocations")


def split_numbers(scale):
    return Request(_split(10_000 * scale, 68, 0.5), (200, 200), path="/invocations")


def split_texts(scale):
    return Request(_split(10_000 * scale, 54, "ab"), (200, 200), path="/invocations")


def nested_lists(scale):
    row = _json(PENGUIN | {"island": [[]] * 200_000})
    return Request(b"[%b]" % b",".join([row] * 10 * scale), (422, 413))


def gzip_members(scale):
    body = gzip.compress(b" ") * 50_000 * scale + gzip.compress(_json([PENGUIN]))
    return Request(body, (200, 200), coding="gzip")


CASES = {
    make.__name__: make
    for make in (
        *(combining_marks, marks_in_a_name, long_cell, long_csv_cell, list_of_nulls),
        *(repeated_dictionary_value, repeated_long_dictionary_value, repeated_view, repeated_run),
        *(null_rows, parquet_dictionary, parquet_shared_prefixes, blank_rows, blank_lines),
        *(separators, split_zeros, split_numbers, split_texts, nested_lists, gzip_members),
    )
}
