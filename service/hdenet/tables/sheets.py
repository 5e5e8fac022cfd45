"""Spreadsheets."""

from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from hdenet.errors import DataError, HdenetError, listing, quote
from hdenet.tables.chunk import Chunk, ReadOptions
from hdenet.tables.header import N_HEAD_ROWS, find_header
from hdenet.tables.rows import RowReader


def read_sheet(file: BinaryIO, options: ReadOptions) -> Iterator[Chunk]:
    """The sheet that was asked for, else the one whose header has the expected columns."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    try:
        book = CalamineWorkbook.from_filelike(file)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise DataError(f"no sheet {quote(options.sheet)}; found {listing(book.sheet_names)}")
        titles = book.sheet_names if options.sheet is None else [options.sheet]
        sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
    except CalamineError as error:
        raise HdenetError(f"the file is not a readable spreadsheet: {error}") from None
    heads = {title: sheet.to_python(nrows=N_HEAD_ROWS) for title, sheet in sheets.items()}
    headers = {title: find_header(head, options) for title, head in heads.items()}
    title = max(titles, key=lambda t: (headers[t].n_matches, len(headers[t].names)))
    header = headers[title]
    rivals = [other for other in titles if headers[other].n_matches == header.n_matches]
    wide_rivals = [other for other in rivals if 2 * len(headers[other].names) > len(header.names)]
    if header.n_matches and len(wide_rivals) > 1:
        raise DataError(f"the table could be on any of {listing(wide_rivals)}; choose with --sheet")
    header.check(heads[title], options)
    first_line = (sheets[title].start or (0, 0))[0] + header.end + 1
    # An error such as #DIV/0! becomes the text that a CSV export of the sheet would hold.
    rows = (
        [cell.value if type(cell) is CellError else cell for cell in row]
        for row in sheets[title].to_python(preserve_errors=True)[header.end :]
    )
    chunk = RowReader(header, keep_going=options.keep_going).chunk(enumerate(rows, first_line))
    chunk.skipped.update(header.skipped)
    yield replace(chunk, notation=options.notation)
