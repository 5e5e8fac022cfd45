"""CSV and its relatives."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import TextIO

from hdenet.errors import DataError
from hdenet.model.cells import joined
from hdenet.tables.chunk import Chunk, ReadOptions
from hdenet.tables.grid import N_HEAD_ROWS, Header, find_header, to_chunk

_DELIMITERS = ",\t;|"
_BLOCK_CHARACTERS = 1 << 22

csv.field_size_limit(2**31 - 1)


def read_delimited(text: TextIO, options: ReadOptions) -> Iterator[Chunk]:
    import pyarrow as pa

    delimiter, header, n_lines = _find_layout(text, options)
    header.check(options)
    notation = replace(options.notation, has_semicolons=delimiter == ";")
    n_title_rows = header.position
    while True:
        block = text.read(_BLOCK_CHARACTERS) + text.readline()
        chunk = _read_regular(block, delimiter, header, n_lines)
        if chunk is not None:
            n_lines += chunk.n_rows
        else:
            records = _Records(block, text, delimiter, header.row_width, n_lines)
            chunk = to_chunk(header, records)
            chunk.columns = [pa.array(cells, pa.string()) for cells in chunk.columns]
            n_lines = records.n_lines
        yield replace(chunk, notation=notation, n_title_rows=n_title_rows)
        n_title_rows = 0
        if len(block) < _BLOCK_CHARACTERS:
            return


def _find_layout(text: TextIO, options: ReadOptions) -> tuple[str, Header, int]:
    """The delimiter under which the header fits best; `text` is left just after that header."""
    head = list(islice(iter(text.readline, ""), N_HEAD_ROWS))
    candidates = []
    for delimiter in _DELIMITERS:
        if delimiter != "," and not any(delimiter in line for line in head):
            continue
        reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
        records = [(row, reader.line_num) for row in reader]
        header = find_header([row for row, _ in records], options.expected)
        width = len(header.names)
        fit = (header.n_matches, width > 1, header.row_width == width, width)
        candidates.append((fit, delimiter, header, records[header.position][1] if width else 0))
    _, delimiter, header, n_lines = max(candidates, key=lambda candidate: candidate[0])
    text.seek(0)
    for _ in range(n_lines):
        text.readline()
    return delimiter, header, n_lines


def _read_regular(block: str, delimiter: str, header: Header, n_lines: int) -> Chunk | None:
    """Let Arrow read a block in which every line is one whole row; None for any other block."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    if '"' in block:
        last_line = block[block.rfind("\n", 0, -1) + 1 :]
        if f'{delimiter} "' in block or '  "' in block or last_line.count('"') % 2:
            return None
    data = block.encode()
    fields = [str(i) for i in range(header.row_width)]
    with suppress(pa.ArrowInvalid):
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
        if n_rows != data.count(b"\n") + (not data.endswith(b"\n")):
            return None
        if any(spare.null_count < n_rows for spare in columns[width:]):
            return None
        blank = pa.scalar(True)
        for column in columns:
            blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True))
            if not blank.true_count:
                lines = range(n_lines + 1, n_lines + 1 + n_rows)
                return Chunk(header.names, columns[:width], n_rows, lines=lines)
    return None


class _Records:
    """A block's rows with their line numbers. A quoted cell may run on into the `rest`."""

    def __init__(self, block: str, rest: TextIO, delimiter: str, width: int, n_lines: int) -> None:
        self.n_lines, self._width = n_lines, width
        self._block, self._rest, self._delimiter = io.StringIO(block).readlines(), rest, delimiter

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
