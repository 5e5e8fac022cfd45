"""Parquet bodies, whose pages are weighed before any is unpacked."""

from collections import defaultdict
from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq

from hdenet.api.formats.arrow_batches import gather
from hdenet.api.formats.parquet_pages import pages
from hdenet.cells.arrays import is_nested
from hdenet.errors import DataError, HdenetError, LimitError, Problem
from hdenet.model import names
from hdenet.tables.chunk import Chunk, ReadOptions, check_width

_DELTA_LENGTHS, _DELTA_PREFIXES = 6, 7  # encodings that Arrow cannot read as a dictionary
_BATCH_BYTES, _MAX_FOOTER_BYTES = 16 << 20, 4 << 20
_DAMAGE = pa.ArrowException, OSError, UnicodeError, LookupError, TypeError, RecursionError


def read_parquet(body: bytes, options: ReadOptions, check_bytes: Callable[[int], None]) -> Chunk:
    if body.endswith(b"PAR1") and int.from_bytes(body[-8:-4], "little") > _MAX_FOOTER_BYTES:
        raise LimitError("the Parquet footer is over 4 MiB; write fewer, larger row groups")
    try:
        file = pq.ParquetFile(pa.BufferReader(body))
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        check_width(len(schema), options.max_columns)
        options.check_rows(n_rows)
        wanted = [schema.field(i) for i in names.find(options.expected, schema.names)]
        if nested := [field.name for field in wanted if is_nested(field.type)]:
            raise DataError.of([Problem(None, name, "holds lists or objects") for name in nested])
        chosen = [field.name for field in wanted]
        coded, row_bytes = _weigh(body, file, set(chosen), check_bytes)
        file = pq.ParquetFile(pa.BufferReader(body), metadata=file.metadata, read_dictionary=coded)
        step = max(1, min(n_rows, _BATCH_BYTES // row_bytes))
        batches = file.iter_batches(step, columns=chosen, use_threads=False)
        return gather((b.select(chosen) for b in batches), range(len(chosen)), options, check_bytes)
    except _DAMAGE as error:
        raise HdenetError(f"the body is not a valid Parquet file: {error}") from None


def _weigh(
    body: bytes, file: pq.ParquetFile, chosen: set[str], check_bytes: Callable[[int], None]
) -> tuple[list[str], int]:
    """The columns to read as dictionaries, and the most bytes that a row of the others can take."""
    columns = {i: column for i, column in enumerate(file.schema) if column.path in chosen}
    row_bytes = 1 + sum(max(0, column.length) for column in columns.values())
    check_bytes(n_bytes := row_bytes * max(0, file.metadata.num_rows))
    largest: dict[int, int] = defaultdict(int)
    encodings = defaultdict(set)
    for page in pages(body, columns):
        check_bytes(n_bytes := n_bytes + page.n_bytes)
        largest[page.column] = max(largest[page.column], page.n_bytes)
        encodings[page.column].add(page.encoding)
    coded = []
    for i, column in columns.items():
        if encodings[i].isdisjoint((_DELTA_LENGTHS, _DELTA_PREFIXES)):
            coded.append(column.path)
        elif encodings[i] != {_DELTA_LENGTHS}:  # each value may be as long as a page
            row_bytes += largest[i]
    return coded, row_bytes
