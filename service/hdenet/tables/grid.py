"""Finding the table in a grid of cells as people lay it out: titles, blank rows, spare columns."""

import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hdenet.errors import DataError, quote
from hdenet.model import names
from hdenet.model.cells import Cells, cell_of, distinct
from hdenet.tables.chunk import Chunk, ReadOptions, check_width
from hdenet.tables.records import transpose

N_HEAD_ROWS = 100
"""The header is looked for among this many rows."""
UNNAMED = "Unnamed: "
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*(\(.*\))?", re.IGNORECASE)

Row = Sequence[Any]


@dataclass(frozen=True)
class Header:
    position: int
    names: list[str]
    n_matches: int
    row_width: int
    """How many cells most rows have: more than there are names, if they end in separators."""

    def check(self, options: ReadOptions) -> None:
        if not self.names:
            raise DataError("the table is empty: it has no header and no rows")
        check_width(len(self.names), options.max_columns)
        names.refuse_repeats(self.names)


def is_empty(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()


def find_header(head: Sequence[Row], expected: Sequence[str]) -> Header:
    filled = [sum(not is_empty(cell) for cell in row) for row in head]
    if not any(filled):
        return Header(0, [], 0, 0)
    wanted = set(map(names.fold, expected))
    matches = []
    for row in head:
        matches.append(len(wanted.intersection(names.fold(_name(cell)) for cell in row)))
        if matches[-1] == len(wanted) and filled[len(matches) - 1] >= max(filled) - 1:
            break
    rows = range(len(matches))
    first_wide = next(i for i in rows if 2 * filled[i] > max(filled[: len(matches)]))
    position = max(rows, key=lambda i: (matches[i], min(filled[i], max(filled) - 1), -i))
    above = filled[position - 1] if position else 0
    is_below_data = above >= min(filled[position], max(3, filled[position] // 2 + 1))
    if not matches[position] or (matches[position] == 1 and is_below_data):
        position = first_wide  # nothing matched, or the one match is a value and not a name

    header = list(map(_name, head[position]))
    while not header[-1]:
        header.pop()
    widths = [len(row) for row, n in zip(head, filled, strict=True) if n][-N_HEAD_ROWS // 2 :]
    return Header(
        position,
        [name or f"{UNNAMED}{i}" for i, name in enumerate(header)],
        matches[position],
        max(len(header), statistics.mode(widths)),
    )


def to_chunk(header: Header, numbered_rows: Iterable[tuple[int, Row]]) -> Chunk:
    """Skip blank rows, and refuse any other whose cells do not line up with the header."""
    width = len(header.names)
    rows: list[Row] = []
    lines: list[int] = []
    gaps: list[int] = []
    n_blank = 0
    for line, row in numbered_rows:
        if all(map(is_empty, row)) and not (width == len(row) == 1 and row[0] == ""):
            n_blank += len(row) >= width
            if width == 1 and not row:
                gaps.append(line)
            continue
        # In a table of one column, an empty line above another row is a missing value.
        while gaps:
            rows.append([""])
            lines.append(gaps.pop(0))
        if len(row) != width or header.row_width != width:
            is_short = len(row) < width or (len(row) == width and is_empty(row[-1]))
            if is_short or not all(map(is_empty, row[width:])):
                raise DataError(
                    f"line {line} is a ragged row: it has {len(row)} cells, but the header has "
                    f"{width} columns (the row starts {quote(row[0])}); mend it, or put quotes "
                    "around cells that hold the separator"
                )
            row = row[:width]
        rows.append(row)
        lines.append(line)
    return Chunk(header.names, transpose(rows, width), len(rows), lines=lines, n_blank_rows=n_blank)


def refuse_totals(chunk: Chunk) -> None:
    """A last row with gaps that starts with `Total`, as no other row does, is not a record."""
    if chunk.n_rows < 2 or chunk.lines is None:
        return
    for cells in chunk.columns:
        last = _last(cells)
        if last is None:
            continue
        is_total = isinstance(last, str) and _TOTAL.fullmatch(last)
        if is_total and None in map(_last, chunk.columns) and last not in distinct(cells[:-1])[0]:
            raise DataError(f"line {chunk.lines[-1]} is a row of totals; remove it")
        return


def _last(cells: Cells) -> object:
    cell = cell_of(cells, len(cells) - 1)
    return None if is_empty(cell) else cell


def _name(cell: object) -> str:
    return cell.strip() if isinstance(cell, str) else str(cell).removesuffix(".0")
