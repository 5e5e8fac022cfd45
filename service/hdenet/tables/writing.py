"""Writing tables as CSV, Parquet or JSON Lines."""

import csv
import io
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hdenet.cells.arrays import Cells, as_objects, is_arrow, joined
from hdenet.errors import DataError, HdenetError

Writer = Callable[[Iterable[pa.Table], BinaryIO], None]

_FORMULA = r"^(\s*[=@]|\s*[+-].|[\t\r])"
_NUMBER = r"^\s*[+-]?[$€£]?[\d.,' ]+([eE][+-]?\d+)?%?\s*$"


def writer_for(path: Path | None) -> Writer:
    writers = {"": write_csv, ".csv": write_csv, ".parquet": write_parquet, ".jsonl": write_jsonl}
    suffix = path.suffix.lower() if path else ""
    if suffix not in writers:
        raise HdenetError(f"cannot write {path}: the name must end in .csv, .parquet or .jsonl")
    return writers[suffix]


def as_arrow(cells: Cells) -> pa.Array:
    """Cells for writing: in their own type if they share a flat one, else as text."""
    with suppress(pa.ArrowException, OverflowError):
        array = cells if is_arrow(cells) else pa.array([None if c == "" else c for c in cells])
        if pa.types.is_dictionary(array.type):  # type: ignore[union-attr]
            array = array.dictionary_decode()  # type: ignore[union-attr]
        if not (pa.types.is_nested(array.type) or pa.types.is_null(array.type)):  # type: ignore[union-attr]
            return array
    return pa.array([_as_text(cell) for cell in as_objects(cells)], pa.string())


def as_text(cells: Cells) -> pa.Array:
    """Each cell as it would be written. A whole number gets no point, so that 7.0 matches 7."""
    with suppress(pa.ArrowException, OverflowError):
        array: pa.Array = cells if is_arrow(cells) else pa.array(cells)
        if pa.types.is_dictionary(array.type):
            return as_text(array.dictionary).take(array.indices)
        if not pa.types.is_floating(array.type):
            return array.cast(pa.string())
    return pa.array([_as_text(cell) for cell in as_objects(cells)], pa.string())


def write_csv(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    for i, table in enumerate(tables):
        if i == 0:
            header = io.StringIO()
            names = as_inert_text(pa.array(table.column_names)).to_pylist()
            csv.writer(header, lineterminator="\n").writerow(names)
            file.write(header.getvalue().encode())
        table = pa.table([as_inert_text(joined(c)) for c in table.columns], table.column_names)
        try:
            rows = _csv_rows(table, "none")
        except pa.ArrowInvalid:  # Arrow quotes all text or none, and some of this needs quotes
            rows = _csv_rows(table, "needed")
        file.write(rows)


def write_parquet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for table in tables:
            if writer is None:
                texts = [field.name for field in table.schema if pa.types.is_string(field.type)]
                writer = stack.enter_context(
                    pq.ParquetWriter(file, table.schema, use_dictionary=texts)
                )
            try:
                writer.write_table(table.cast(writer.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise DataError(
                    f"a kept column changes type ({error}); write CSV instead"
                ) from None


def write_jsonl(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    for table in tables:
        names = table.column_names
        for row in zip(*(as_objects(column) for column in table.columns), strict=True):
            record = dict(zip(names, row, strict=True))
            file.write(orjson.dumps(record, default=str, option=orjson.OPT_APPEND_NEWLINE))


def _as_text(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if cell != cell:
        return None
    if isinstance(cell, bool | dict | list):
        return msgspec.json.encode(cell, enc_hook=str).decode()
    return str(cell).removesuffix(".0")


def as_inert_text(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if pa.types.is_string_view(column.type) or pa.types.is_large_string(column.type):
        column = column.cast(pa.string())
    if not pa.types.is_string(column.type):
        return column
    texts = pc.unique(column)
    risky = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER)
    )
    if not risky.true_count:
        return column
    marked = pc.binary_join_element_wise("'", column, "")
    return pc.if_else(pc.is_in(column, texts.filter(risky)), marked, column)


def _csv_rows(table: pa.Table, quoting: str) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pa.csv.write_csv(table, sink, pa.csv.WriteOptions(include_header=False, quoting_style=quoting))
    return sink.getvalue()
