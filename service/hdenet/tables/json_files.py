"""JSON and JSON Lines."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

from pydantic_core import from_json

from hdenet.errors import DataError, HdenetError
from hdenet.model import names
from hdenet.model.cells import Cells
from hdenet.tables.chunk import Chunk, ReadOptions, check_width
from hdenet.tables.records import from_lists, from_records

JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
SHAPES = 'a list of rows, {"rows": [...]} or {"columns": [...], "data": [[...]]}'
_BLOCK_CHARACTERS = 1 << 22


def read_json(text: TextIO, options: ReadOptions) -> Iterator[Chunk]:
    lines = (line for line in iter(text.readline, "") if line.strip())
    first, has_more, document = next(lines), next(lines, None), None
    with suppress(ValueError):
        document = from_json(first)
    text.seek(0)
    if isinstance(document, dict) and has_more:
        yield from _read_lines(text, options)
        return
    try:
        document = from_json(text.read())
    except ValueError as error:
        raise HdenetError(f"the file is not valid JSON: {error}") from None
    if isinstance(document, list):
        yield _from_records(document, options)
    elif not _is_envelope(document):
        yield _from_records([document], options)
    elif "columns" in document:
        header = document["columns"]
        is_header = options.all_columns and isinstance(header, list) and header
        wanted = header if is_header else options.expected
        chunk = Chunk(list(wanted), [], len(document["data"]), options.notation, is_typed=True)
        with chunk.placing_errors():
            chunk.columns = from_lists(header, document["data"], wanted)
        yield chunk
    else:
        yield _from_records(document.get("rows", document.get("data")), options)


def _is_envelope(document: dict[str, Any]) -> bool:
    rows = document.get("rows", document.get("data"))
    if not isinstance(rows, list) or not all(isinstance(row, dict | list) for row in rows[:1]):
        if document and all(isinstance(value, dict | list) for value in document.values()):
            raise DataError(f'the JSON must be {SHAPES}; from pandas, use orient="records"')
        return False
    return "columns" not in document or isinstance(document.get("data"), list)


def _read_lines(text: TextIO, options: ReadOptions) -> Iterator[Chunk]:
    n_lines = n_rows = 0
    while block := (text.read(_BLOCK_CHARACTERS) + text.readline()):
        records, lines = [], []
        for line in block.removesuffix("\n").split("\n"):
            n_lines += 1
            if line.strip():
                try:
                    records.append(from_json(line))
                except ValueError as error:
                    reason = str(error).replace("line 1 ", "")
                    raise HdenetError(f"line {n_lines} is not valid JSON: {reason}") from None
                lines.append(n_lines)
        yield _from_records(records, options, lines, n_rows)
        n_rows += len(records)


def _from_records(
    records: list[Any], options: ReadOptions, lines: Sequence[int] | None = None, first_row: int = 0
) -> Chunk:
    wanted = list(options.expected)
    chunk = Chunk(wanted, [], len(records), options.notation, lines, first_row, is_typed=True)
    with chunk.placing_errors():
        if options.all_columns and all(isinstance(record, dict) for record in records):
            chunk.names, chunk.columns = _all_columns(records, options)
        else:
            chunk.columns = from_records(records, wanted)
    return chunk


def _all_columns(records: list[Any], options: ReadOptions) -> tuple[list[str], list[Cells]]:
    """For training, a key that a row leaves out is missing, as exporters omit nulls."""
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(keys), options.max_columns)
    layouts = set(map(frozenset, records))
    spellings: dict[str, str] = {}
    for key in keys:
        other = spellings.setdefault(names.fold(key), key)
        if other != key and not any({key, other} <= layout for layout in layouts):
            records = [{other if k == key else k: v for k, v in r.items()} for r in records]
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    return keys, [[record.get(key) for record in records] for key in keys]
