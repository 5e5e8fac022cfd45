"""JSON and JSON Lines."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

from pydantic_core import from_json

from hdenet.errors import DataError, HdenetError, Problem
from hdenet.model import names
from hdenet.model.cells import Cells
from hdenet.tables.chunk import Chunk, ReadOptions, check_width
from hdenet.tables.records import from_lists, from_records

_COMMENT = r"(?://|\#)[^\r\n]*+|/\*(?s:.*?)\*/"
_FENCE = r"```[^\r\n]*+"
_GAP = rf"(?>\s+|{_COMMENT})*+"
_PROSE = r"(?:[^\r\n`]*+[\r\n]++){0,3}"  # as a chat puts around a fence
JSON_START = re.compile(rf'(?:{_PROSE}\s*{_FENCE})?{_GAP}(\{{{_GAP}["}}]|\[{_GAP}[\[{{\]])')
_FENCED = re.compile(rf"^[ \t]*{_FENCE}\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_STRING_OR_COMMENT = re.compile(rf'("(?:[^"\\\n]++|\\.)*+"?)|{_COMMENT}|/\*(?s:.*)')
SHAPES = 'a list of rows, {"rows": [...]} or {"columns": [...], "data": [[...]]}'
_BLOCK_CHARACTERS = 1 << 22


def read_json(text: TextIO, options: ReadOptions) -> Iterator[Chunk]:
    lines = (line for line in iter(text.readline, "") if line.strip())
    first, has_more, document = next(lines, ""), next(lines, None), None
    with suppress(ValueError):
        document = from_json(first)
    text.seek(0)
    if isinstance(document, dict) and has_more:
        yield from _read_lines(text, options)
        return
    whole = text.read()
    try:
        document = from_json(whole)
    except ValueError as error:
        if (bare := _without_comments(whole)) != whole:
            yield from read_json(io.StringIO(bare), options)
            return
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
            failed = chunk.failed if options.keep_going else None
            chunk.columns = from_lists(header, document["data"], wanted, failed)
        yield chunk
    else:
        yield _from_records(document.get("rows", document.get("data")), options)


def _without_comments(text: str) -> str:
    """What a code fence holds, less comments. Lines keep their numbers."""
    if fenced := _FENCED.search(text):
        if _FENCED.search(text, fenced.end()):
            raise HdenetError("the file has several code fences; keep the table's JSON alone")
        text = "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1]
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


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
        records: list[Any] = []
        lines, broken = [], {}
        for line in block.removesuffix("\n").split("\n"):
            n_lines += 1
            try:
                records.append(from_json(line))
            except ValueError:
                if not (line := _without_comments(line)).strip():
                    continue
                try:
                    records.append(from_json(line))
                except ValueError as error:
                    problem = f"is not valid JSON: {str(error).replace('line 1 ', '')}"
                    if not options.keep_going:
                        raise HdenetError(f"line {n_lines} {problem}") from None
                    broken[len(records)] = Problem(len(records), None, problem)
                    records.append(None)
            lines.append(n_lines)
        chunk = _from_records(records, options, lines, n_rows)
        chunk.failed.update(broken)
        yield chunk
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
            failed = chunk.failed if options.keep_going else None
            chunk.columns = from_records(records, wanted, failed)
    if chunk.failed:  # such a row keeps the cells it has, by which its owner will know it
        columns = list(map(list, chunk.columns))
        for row in chunk.failed:
            for name, cells in zip(wanted, columns, strict=True):
                cells[row] = records[row].get(name) if isinstance(records[row], dict) else None
        chunk.columns = list(columns)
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
