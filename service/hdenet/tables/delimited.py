"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, islice
from typing import NamedTuple, TextIO, TypeVar

from hdenet.cells.arrays import joined
from hdenet.errors import DataError
from hdenet.tables.chunk import Chunk, ReadOptions, TextLayout
from hdenet.tables.header import N_HEAD_ROWS, Header, find_header
from hdenet.tables.rows import RowReader

T = TypeVar("T")

_DELIMITERS = ",\t;|"
_BLOCK_CHARACTERS = 1 << 22
_FEWEST_COUNTED = 5
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)|Completion time: [^\"]*")
_ID_NAME = re.compile(r"(.*[\W_])?(id|index|key|no|nr|number|row|name)", re.IGNORECASE)

csv.field_size_limit(2**31 - 1)


def read_delimited(text: TextIO, options: ReadOptions) -> Iterator[Chunk]:
    """`text` must leave its line ends as they are, since a quoted cell may hold some."""
    import pyarrow as pa

    layout, header, n_lines = _find_layout(text, options)
    delimiter = layout.delimiter
    has_semicolons = delimiter == ";" and len(header.names) > 1
    notation = replace(options.notation, has_semicolons=has_semicolons)
    reader, skipped = RowReader(header, keep_going=options.keep_going), header.skipped
    n_separators, counter = 0, count(1)
    while True:
        block = text.read(_BLOCK_CHARACTERS) + text.readline()
        options.check_cells(n_separators := n_separators + block.count(delimiter))
        chunk = _read_regular(block, delimiter, reader, n_lines)
        if chunk is not None:
            n_lines += chunk.n_rows
        else:
            records = _Records(block, text, delimiter, header.row_width, n_lines)
            chunk = reader.chunk(_counted(records, counter, options))
            chunk.columns = [pa.array([c or None for c in cs], pa.string()) for cs in chunk.columns]
            n_lines = records.n_lines
        chunk.skipped.update(skipped)
        yield replace(chunk, notation=notation, layout=layout)
        skipped = Counter()
        if len(block) < _BLOCK_CHARACTERS:
            return


def _counted(records: Iterable[T], counter: Iterator[int], options: ReadOptions) -> Iterator[T]:
    """Blank lines are work too. Some files have one after each row, so a line is half a row."""
    for record, n_lines in zip(records, counter, strict=False):
        if not n_lines % 1024:
            options.check_rows((n_lines - N_HEAD_ROWS) // 2)
        yield record


class _Layout(NamedTuple):
    delimiter: str
    header: Header
    rows: list[list[str]]
    ends: list[int]
    """The line on which each of `rows` ends."""

    @classmethod
    def of(cls, head: Sequence[str], delimiter: str, options: ReadOptions) -> "_Layout":
        options.check_cells(sum(line.count(delimiter) for line in head))
        reader = csv.reader(_trimmed(head, delimiter), delimiter=delimiter, skipinitialspace=True)
        # One cell past the limit is enough to refuse a row, and searching the rest takes long.
        records = [(row[: options.max_columns + 1], reader.line_num) for row in reader]
        rows = [row for row, _ in records]
        return cls(delimiter, find_header(rows, options), rows, [end for _, end in records])

    def fit(self) -> tuple[int, bool, bool, int]:
        width = len(self.header.names)
        return self.header.n_matches, width > 1, self.header.row_width == width, width


def _find_layout(text: TextIO, options: ReadOptions) -> tuple[TextLayout, Header, int]:
    """The delimiter under which the header fits best; `text` is left just after that header."""
    head = list(islice(iter(text.readline, ""), N_HEAD_ROWS))
    present = [d for d in _DELIMITERS if d == "," or any(d in line for line in head)]
    layout = max((_Layout.of(head, delimiter, options) for delimiter in present), key=_Layout.fit)
    if not layout.header.n_matches:  # spaces are in too many names to compete on equal terms
        spaced = _Layout.of(head, " ", options)
        below = spaced.rows[spaced.header.end :]
        n_full = sum(len(row) >= len(spaced.header.names) for row in below)
        layout = spaced if spaced.header.n_matches and 2 * n_full >= len(below) else layout
    delimiter, header, rows, ends = layout
    header.check(rows, options)
    n_lines = ends[header.end - 1]
    if _has_row_names(layout, head[n_lines - 1 :]):
        header = header.with_row_names()
    text.seek(0)
    for _ in range(n_lines):
        text.readline()
    header_line = [0, *ends][header.position] + 1
    return TextLayout(delimiter, header_line, len(header.names)), header, n_lines


def _has_row_names(layout: _Layout, lines: Sequence[str]) -> bool:
    """Whether each row starts with a name of its own that the header leaves out, as R writes.

    An unquoted separator in every row would look the same. So the header and the names must be
    quoted, as R has them, or the names must count the rows.
    """
    header = layout.header
    rows = [row for row in layout.rows[header.end :] if len(row) >= len(header.names)]
    if not rows or any(len(row) != len(header.names) + 1 for row in rows):
        return False
    firsts = [row[0] for row in rows]
    if not any(row[-1].strip() for row in rows) or len(set(firsts)) < len(firsts):
        return False
    if all(line.startswith('"') for line in lines[:2]):
        return True
    do_count = any(firsts == list(map(str, range(i, i + len(rows)))) for i in (0, 1))
    return do_count and len(rows) >= _FEWEST_COUNTED and not _ID_NAME.fullmatch(header.names[0])


def _trimmed(lines: Sequence[str], delimiter: str) -> Sequence[str]:
    """Where spaces separate cells, those at a line's end or in a count of rows separate nothing."""
    if delimiter != " ":
        return lines
    stripped = (line.rstrip() for line in lines)
    return [f'"{line}"\n' if _ROW_COUNT.fullmatch(line) else f"{line}\n" for line in stripped]


def _read_regular(block: str, delimiter: str, reader: RowReader, n_lines: int) -> Chunk | None:
    """Let Arrow read a block in which every line is one whole record; None for any other block."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    header, line_end = reader.header, "\n" if "\n" in block else "\r"
    last_line = block[block.rfind(line_end, 0, -1) + 1 :]
    if '"' in block and (_has_padded_quotes(block, delimiter) or last_line.count('"') % 2):
        return None
    if delimiter == " " and ("  " in block or "\n " in block or block.startswith(" ")):
        return None
    data = block.encode()
    fields = [str(i) for i in range(header.row_width)]
    with suppress(pa.ArrowInvalid, csv.Error):
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=fields, block_size=len(data) + 1, use_threads=False),
            pa.csv.ParseOptions(delimiter=delimiter),
            pa.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(fields, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        columns = list(map(joined, table.columns))
        width, n_rows = len(header.names), table.num_rows
        if n_rows != data.count(line_end.encode()) + (not block.endswith(line_end)):
            return None
        if any(spare.null_count < n_rows for spare in columns[width:]):
            return None
        header_cells = pa.array(reader.header_cells, pa.string())
        if pc.is_in(columns[reader.last_named], header_cells).true_count:
            return None
        blank = pa.scalar(True)
        for column in columns:
            blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True))
            if not blank.true_count:
                last_row = next(csv.reader(_trimmed([last_line], delimiter), delimiter=delimiter))
                if not reader.ends_in_record(last_row):
                    return None
                lines = range(n_lines + 1, n_lines + 1 + n_rows)
                return Chunk(header.names, columns[:width], n_rows, lines=lines)
    return None


def _has_padded_quotes(block: str, delimiter: str) -> bool:
    return f'{delimiter} "' in block or '  "' in block


class _Records:
    """A block's rows with their line numbers. A quoted cell may run on into the `rest`."""

    def __init__(self, block: str, rest: TextIO, delimiter: str, width: int, n_lines: int) -> None:
        self.n_lines, self._width = n_lines, width
        self._block = _trimmed(io.StringIO(block, newline="").readlines(), delimiter)
        self._rest, self._delimiter = rest, delimiter

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        source: list[str] = []

        def lines() -> Iterator[str]:
            for line in chain(self._block, iter(self._rest.readline, "")):
                source.append(line)
                yield line
            source.append("")  # the reader asks for more than there is only inside a quote

        end = self.n_lines + len(self._block)
        reader = csv.reader(lines(), delimiter=self._delimiter, skipinitialspace=True)
        while self.n_lines < end:
            row = next(reader)
            if len(source) > 1:
                self._check_quotes(source)
            yield self.n_lines + 1, row
            self.n_lines += len(source)
            source.clear()

    def _check_quotes(self, source: list[str]) -> None:
        """A quote left open would swallow the rows below it."""
        counts = {line.count(self._delimiter) for line in source}
        are_rows = counts == {self._width - 1} and (len(source) - 1) * (self._width - 1) >= 6
        with suppress(csv.Error):
            next(csv.reader(source, delimiter=self._delimiter, skipinitialspace=True, strict=True))
            if not are_rows:
                return
        raise DataError(
            f"line {self.n_lines + 1} opens a quote that is not closed in its row; close it, and "
            "double any quote inside a quoted cell"
        )
