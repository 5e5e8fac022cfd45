"""The shapes in which JSON holds a table, for files and requests alike."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from hdenet.cells.arrays import Cells
from hdenet.errors import DataError, listing
from hdenet.model import names
from hdenet.tables import records
from hdenet.tables.chunk import Chunk, ReadOptions, check_width

SHAPES = 'a row, a list of rows, {"rows": [...]} or {"columns": [...], "data": [[...]]}'


def from_document(document: object, options: ReadOptions) -> Chunk:
    if isinstance(document, list):
        return from_rows(document, options)
    if not isinstance(document, dict):
        raise DataError(f"the JSON must be {SHAPES}")
    rows = document.get("rows", document.get("data"))
    found = names.locate(options.expected, list(document)[: options.max_columns])
    if isinstance(rows, list) and (None in found or len(found) == 1):
        if "columns" in document and "rows" not in document:
            return from_lists(document["columns"], rows, options)
        return from_rows(rows, options)
    if found.count(None) == len(found) > 1:
        raise DataError(f"the JSON must be {SHAPES}, with the columns {listing(options.expected)}")
    if document and all(isinstance(value, dict | list) for value in document.values()):
        raise DataError(f'the JSON must be {SHAPES}; from pandas, use orient="records"')
    return from_rows([document], options)


def from_rows(rows: Sequence[Any], options: ReadOptions) -> Chunk:
    options.check_rows(len(rows))
    widths = (len(row) for row in rows if isinstance(row, dict))
    check_width(max(widths, default=0), options.max_columns)
    chunk = Chunk(list(options.expected), [], len(rows), options.notation, is_typed=True)
    if options.all_columns and all(isinstance(row, dict) for row in rows):
        chunk.names, chunk.columns = _all_columns(rows, options)
    else:
        failed = chunk.failed if options.keep_going else None
        chunk.columns = records.from_records(rows, chunk.names, failed)
    return chunk


def from_lists(header: object, rows: object, options: ReadOptions) -> Chunk:
    if not isinstance(header, list) or not all(isinstance(name, str) for name in header):
        raise DataError('"columns" must be a list of names')
    if not isinstance(rows, list):
        raise DataError('"data" must be a list of rows')
    check_width(len(header), options.max_columns)
    options.check_rows(len(rows))
    wanted = header if options.all_columns and header else list(options.expected)
    chunk = Chunk(wanted, [], len(rows), options.notation, is_typed=True)
    failed = chunk.failed if options.keep_going else None
    chunk.columns = records.from_lists(header, rows, wanted, failed)
    return chunk


def _all_columns(rows: Sequence[Any], options: ReadOptions) -> tuple[list[str], list[Cells]]:
    """For training, a key that a row leaves out is missing, as exporters omit nulls."""
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    check_width(len(keys), options.max_columns)
    layouts = set(map(frozenset, rows))
    spellings: dict[str, str] = {}
    for key in keys:
        other = spellings.setdefault(names.fold(key), key)
        if other != key and not any({key, other} <= layout for layout in layouts):
            rows = [{other if k == key else k: v for k, v in r.items()} for r in rows]
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    return keys, [[record.get(key) for record in rows] for key in keys]
