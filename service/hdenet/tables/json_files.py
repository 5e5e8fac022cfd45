"""JSON and JSON Lines."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TextIO

from pydantic_core import from_json

from hdenet.errors import HdenetError, Problem
from hdenet.tables.chunk import Chunk, ReadOptions
from hdenet.tables.json_shapes import from_document, from_rows

_COMMENT = r"(?://|\#)[^\r\n]*+|/\*(?s:.*?)\*/"
_FENCE = r"```[^\r\n]*+"
_GAP = rf"(?>\s+|{_COMMENT})*+"
_PROSE = r"(?:[^\r\n`]*+[\r\n]++){0,3}"  # as a chat puts around a fence
JSON_START = re.compile(rf'(?:{_PROSE}\s*{_FENCE})?{_GAP}(\{{{_GAP}["}}]|\[{_GAP}[\[{{\]])')
_FENCED = re.compile(rf"^[ \t]*{_FENCE}\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_STRING_OR_COMMENT = re.compile(rf'("(?:[^"\\\n]++|\\.)*+"?)|{_COMMENT}|/\*(?s:.*)')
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
    with Chunk([], [], 0).placing_errors():
        yield from_document(document, options)


def _without_comments(text: str) -> str:
    """What a code fence holds, less comments. Lines keep their numbers."""
    if fenced := _FENCED.search(text):
        if _FENCED.search(text, fenced.end()):
            raise HdenetError("the file has several code fences; keep the table's JSON alone")
        text = "\n" * text.count("\n", 0, fenced.start(1)) + fenced[1]
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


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
        place = Chunk([], [], 0, lines=lines, first_row=n_rows)
        with place.placing_errors():
            chunk = replace(from_rows(records, options), lines=lines)
        chunk.failed.update(broken)
        yield chunk
        n_rows += len(records)
