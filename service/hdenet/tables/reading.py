"""Reading a table from a file, whose first bytes say what format it is."""

import io
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from hdenet.cells.arrays import Cells, is_arrow
from hdenet.errors import HdenetError, quote
from hdenet.model.names import locate, refuse_repeats
from hdenet.tables.archives import ZIP, unpacked
from hdenet.tables.arff_files import ARFF_START, read_arff
from hdenet.tables.chunk import CHUNK_CELLS, Chunk, ReadOptions, check_width
from hdenet.tables.delimited import read_delimited
from hdenet.tables.json_files import JSON_START, read_json
from hdenet.tables.notation_detection import detect_notation
from hdenet.tables.sheets import read_sheet
from hdenet.tables.totals import without_totals

_PARQUET = b"PAR1"
_SPREADSHEETS = (ZIP, b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ADVICE = "name its encoding with --encoding"
_SAMPLE_BYTES = 1 << 18
_START_CHARACTERS = 1 << 16  # an ARFF file may open with pages of comments


@contextmanager
def open_source(source: str) -> Iterator[BinaryIO]:
    """A seekable file for a path, or for standard input if `source` is `-`."""
    with ExitStack() as stack:
        try:
            file = (
                sys.stdin.buffer if source == "-" else stack.enter_context(Path(source).open("rb"))
            )
        except OSError as error:
            raise HdenetError(f"cannot read {source}: {error.strerror}") from None
        if not file.seekable():
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, spool)
            file = spool
        file.seek(0)
        yield file


def read_chunks(file: BinaryIO, options: ReadOptions) -> Iterator[Chunk]:
    """The table in pieces of bounded size: at least one, which may have no rows."""
    with unpacked(file) as table:
        if _starts_with(table, _PARQUET):
            chunks = _read_parquet(table, options)
        elif _starts_with(table, *_SPREADSHEETS):
            chunks = read_sheet(table, options)
        else:
            chunks = read_text(table, options)
        yield from finished(chunks, options)


@contextmanager
def decoded(file: BinaryIO, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """With its line ends as they are. The file stays open."""
    encoding = encoding or _encoding_of(file)
    try:
        text = io.TextIOWrapper(file, "utf_8_sig" if _is_utf8(encoding) else encoding, newline="")
    except (LookupError, ValueError):
        raise HdenetError(f"unknown encoding {quote(encoding)}") from None
    try:
        yield text
    except UnicodeError:
        raise HdenetError(f"the text is not valid {encoding}; {_ADVICE}") from None
    finally:
        if not text.closed:
            text.detach()


def read_text(file: BinaryIO, options: ReadOptions, *, is_csv: bool = False) -> Iterator[Chunk]:
    with decoded(file, options.encoding) as text:
        start = text.read(1024 if is_csv else _START_CHARACTERS)
        text.seek(0)
        if "\0" in start[:1024]:
            raise HdenetError(f"this is not a table in a known format; if it is text, {_ADVICE}")
        if not is_csv and JSON_START.match(start):
            text.reconfigure(newline=None)
            yield from read_json(text, options)
        elif not is_csv and ARFF_START.match(start):
            yield from read_arff(text, options)
        else:
            yield from read_delimited(text, options)


def read_whole(chunks: Iterator[Chunk]) -> Chunk:
    parts = list(chunks)
    if len(parts) == 1:
        return parts[0]
    skipped: Counter[str] = Counter()
    for part in parts:
        skipped.update(part.skipped)
    names = list(dict.fromkeys(name for part in parts for name in part.names))
    by_name = [dict(zip(part.names, part.columns, strict=True)) for part in parts]
    for part in parts:
        part.columns = []  # so that each piece is freed as soon as it is joined
    columns = [
        _join([held.pop(name, (None,) * p.n_rows) for p, held in zip(parts, by_name, strict=True)])
        for name in names
    ]
    return replace(
        parts[0],
        names=names,
        columns=columns,
        n_rows=sum(part.n_rows for part in parts),
        notation=parts[-1].notation,
        lines=[line for part in parts for line in part.lines or ()] or None,
        skipped=skipped,
    )


def finished(chunks: Iterator[Chunk], options: ReadOptions) -> Iterator[Chunk]:
    """Number the chunks, give each the notation proved so far, and drop a last row of totals."""
    return without_totals(_with_notation(chunks, options), keep_going=options.keep_going)


def _with_notation(chunks: Iterator[Chunk], options: ReadOptions) -> Iterator[Chunk]:
    notation, n_rows = None, 0
    for chunk in chunks:
        needed = chunk.columns
        if not options.all_columns:
            needed = [needed[i] for i in locate(options.expected, chunk.names) if i is not None]
        chunk.notation = notation = detect_notation(notation or chunk.notation, needed)
        chunk.first_row = n_rows
        n_rows += chunk.n_rows
        yield chunk


def _join(pieces: list[Cells]) -> Cells:
    if not is_arrow(pieces[0]):
        return list(chain.from_iterable(pieces))
    import pyarrow as pa

    return pa.concat_arrays(pieces)


def _starts_with(file: BinaryIO, *marks: bytes) -> bool:
    start = file.read(4)
    file.seek(0)
    return start.startswith(marks)


def _is_utf8(encoding: str) -> bool:
    return encoding.lower().replace("-", "").replace("_", "") == "utf8"


def _encoding_of(file: BinaryIO) -> str:
    blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(), b"")
    sample = next((block for block in blocks if not block.isascii()), b"")
    file.seek(0)
    if not sample:
        return "utf_8"
    from charset_normalizer import from_bytes

    sample += b"\0" * (len(sample) % 2)  # a UTF-16 line is cut inside its last character
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    # Its ranking by language takes short UTF-8 texts for Windows-1252, so go by our own order.
    possible = {name for match in matches for name in match.could_be_from_charset}
    return next((name for name in _ENCODINGS if name in possible), "utf_8")


def _read_parquet(file: BinaryIO, options: ReadOptions) -> Iterator[Chunk]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        names = parquet.schema_arrow.names
        check_width(len(names), options.max_columns)
        refuse_repeats(names)
        batches = parquet.iter_batches(max(1, CHUNK_CELLS // max(1, len(names))), use_threads=False)
        if not parquet.metadata.num_rows:
            batches = [pa.RecordBatch.from_pylist([], parquet.schema_arrow)]
        for batch in batches:
            yield Chunk(names, batch.columns, batch.num_rows, options.notation, is_typed=True)
    except (pa.ArrowException, OSError) as error:
        raise HdenetError(f"the Parquet file is damaged: {error}") from None
