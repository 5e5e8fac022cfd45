"""The rows below a header, as people lay them out: blank rows, the header again, footers."""

import re
from collections import Counter
from collections.abc import Iterable

from hdenet.cells.numbers import looks_like_number
from hdenet.errors import DataError, Problem, quote
from hdenet.tables.chunk import Chunk
from hdenet.tables.header import Header, Row, as_name, is_empty
from hdenet.tables.records import transpose

_FOOTER = re.compile(
    r"""
    \(?[\d,.\ ]+\ (?:rows?|records?|row\(s\))\b.* | \[\d+\ rows\ x.* | `{3} | \x1a | [-=_*+]{3,}
    | \#\ .* | (?:©|copyright\b|end\ of\ (?:file|report|data)).*
    | (?:sources?|notes?|completion\ time|time|elapsed|total\ (?:rows|records)) \s*: .*
    | (?:generated|exported|printed|downloaded|created) (?::|\ (?:on|at|by|from)\b) .*
    """,
    re.VERBOSE | re.IGNORECASE,
)


class RowReader:
    """Makes chunks of a table's rows. What may be a footer waits to see if a record follows."""

    def __init__(self, header: Header, *, keep_going: bool = False) -> None:
        """With `keep_going`, a ragged row is marked as failed and raises nothing."""
        self.header, self._keep_going = header, keep_going
        self._width = len(header.names)
        self._footers: list[tuple[int, Row]] = []
        self._follows_gap = False
        self._headings = [_texts(row) for row in header.rows]
        # A record could equal a header of numbers.
        can_repeat = self._width > 1 and not all(map(looks_like_number, header.names))
        self.last_named = len(self._headings[0]) - 1
        cells = [cell for row in header.rows for cell in row if not is_empty(cell)]
        cases = (str, str.lower, str.upper, str.title)
        spellings = [case(as_name(cell)) for cell in cells for case in cases]
        self.header_cells = {*cells, *spellings} if can_repeat else set()
        """A row with one of these at `last_named` may be the header again."""

    def ends_in_record(self, last_row: Row) -> bool:
        """Whether rows that need no other care, and end so, can be taken without `chunk`."""
        if self._footers or self._is_footer(last_row):
            return False
        self._follows_gap = False
        return True

    def chunk(self, numbered_rows: Iterable[tuple[int, Row]]) -> Chunk:
        width, last_named = self._width, self.last_named
        rows: list[Row] = []
        lines: list[int] = []
        failed: dict[int, Problem] = {}
        skipped: Counter[str] = Counter()
        gaps: list[int] = []

        def add(line: int, row: Row) -> None:
            if len(row) != width or self.header.row_width != width:
                if problem := self._why_ragged(row):
                    if not self._keep_going:
                        raise DataError(f"line {line} {problem}")
                    failed[len(rows)] = Problem(len(rows), None, problem)
                row = [*row, *[""] * width][:width]
            rows.append(row)
            lines.append(line)

        for line, row in numbered_rows:
            if all(map(is_empty, row)) and not (width == len(row) == 1 and row[0] == ""):
                skipped["blank"] += len(row) >= width
                self._follows_gap = True
                if width == 1 and not row:
                    gaps.append(line)
            elif (
                len(row) > last_named
                and row[last_named] in self.header_cells
                and self._is_header(line, row)
            ):
                skipped["header"] += 1
                self._footers.clear()  # they ended the table above
            elif (len(row) != width or width == 1 or row[-1] == "") and self._is_footer(row):
                skipped["footer"] += 1
                self._footers.append((line, row))
            else:
                if self._footers or gaps:
                    skipped["footer"] -= len(self._footers)
                    # In a table of one column, an empty line above another row is a missing value.
                    for waiting in sorted([*self._footers, *((gap, [""]) for gap in gaps)]):
                        add(*waiting)
                    self._footers, gaps = [], []
                self._follows_gap = False
                add(line, row)
        columns = transpose(rows, width)
        return Chunk(
            self.header.names, columns, len(rows), lines=lines, skipped=skipped, failed=failed
        )

    def _why_ragged(self, row: Row) -> str | None:
        width = self._width
        is_short = len(row) < width or (len(row) == width and is_empty(row[-1]))
        if not is_short and all(map(is_empty, row[width:])):
            return None
        if len(row) == width + 1 == self.header.row_width:
            cure = "add a name to the header, at its start if the rows begin with row names"
        else:
            cure = "remove it if it is a note"
        return (
            f"is a ragged row: it has {len(row)} cells, but the header has {width} columns (the "
            f"row starts {quote(row[0])}); mend it, put quotes around cells that hold the "
            f"separator, or {cure}"
        )

    def _is_header(self, line: int, row: Row) -> bool:
        texts = _texts(row)
        if texts not in self._headings and sorted(texts) == sorted(self._headings[0]):
            raise DataError(
                f"line {line} repeats the header with its columns in another order; put the "
                "tables that were joined here in one order"
            )
        return texts in self._headings

    def _is_footer(self, row: Row) -> bool:
        """A line that has no place in the columns, and says it is a note or stands apart."""
        cells = [cell for cell in row if not is_empty(cell)]
        if is_empty(row[0]) or not all(isinstance(cell, str) for cell in cells):
            return False
        if len(cells) > 1 and (len(row) >= self._width or self._width == 1):
            return len(row) > self._width and bool(_FOOTER.fullmatch(",".join(cells)))
        text = ",".join(cells).strip()
        n_words = len(row[0].split()) + (text[-1] == "." or ":" in text)
        is_sentence = n_words >= 4 and not text[0].isdigit()
        is_apart = (self._follows_gap or self._footers) and len(row) + self._width != 2
        return bool(_FOOTER.fullmatch(text) or (is_apart and is_sentence))


def _texts(row: Row) -> list[str]:
    texts = [as_name(cell).strip('\ufeff"').lower() for cell in row]
    while texts and not texts[-1]:
        texts.pop()
    return texts
