"""A user's CSV with the predictions added to its lines, written as that file is."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from hdenet.tables.chunk import Chunk
from hdenet.tables.writing import as_inert_text

_BATCH_RECORDS = 2000


def annotated(text: str, table: Chunk, results: pa.Table) -> tuple[str, int]:
    """`table` was read from `text`. Titles, blank lines and totals keep their places.

    Also gives the number of lines below the header that are no rows.
    """
    layout, lines = table.layout, table.lines
    assert layout is not None
    cells = zip(*(_written(column, table) for column in results.columns), strict=True)
    added = dict(zip(lines or (), cells, strict=True))
    added[layout.header_line] = tuple(results.column_names)

    def records() -> Iterator[list[str]]:
        source = io.StringIO(text, newline="")
        reader, line = csv.reader(source, delimiter=layout.delimiter, skipinitialspace=True), 1
        for record in reader:
            if line == layout.header_line and table.skipped["row_names"]:
                record.insert(0, "")
            if line in added:
                record = [*(record + [""] * layout.width)[: layout.width], *added[line]]
            elif line > layout.header_line:
                others.append(line)
            yield record
            line = reader.line_num + 1

    others: list[int] = []
    out, remaining = io.StringIO(), records()
    writer = csv.writer(out, delimiter=layout.delimiter)
    while batch := list(islice(remaining, _BATCH_RECORDS)):
        inert = iter(as_inert_text(pa.array(chain.from_iterable(batch), pa.string())).to_pylist())
        writer.writerows([*islice(inert, len(record))] for record in batch)
    return out.getvalue(), len(others)


def _written(column: pa.ChunkedArray, table: Chunk) -> list[str]:
    notation, texts = table.notation, column.cast(pa.string()).fill_null("")
    marks = {notation.decimal} if notation.decimal else notation.marks
    if pa.types.is_floating(column.type) and (
        marks == {","} or (notation.has_semicolons and not marks)
    ):
        texts = pc.replace_substring(texts, ".", ",")
    return list(texts.to_pylist())
