"""Reading a table from a file, whose first bytes say what format it is."""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from hdenet.errors import HdenetError, quote
from hdenet.model.cells import Cells, is_arrow
from hdenet.model.names import locate, refuse_repeats
from hdenet.tables.chunk import CHUNK_CELLS, Chunk, ReadOptions, check_width
from hdenet.tables.delimited import read_delimited
from hdenet.tables.evidence import settle
from hdenet.tables.grid import refuse_totals
from hdenet.tables.json_files import JSON_START, read_json
from hdenet.tables.sheets import read_sheet

_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"
_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 1 << 18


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
    try:
        if _starts_with(file, _GZIP):
            file = cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb"))
        if _starts_with(file, _PARQUET):
            chunks = _read_parquet(file, options)
        elif _starts_with(file, *_SPREADSHEETS):
            chunks = read_sheet(file, options)
        else:
            chunks = read_text(file, options, may_be_json=True)
        yield from settled(chunks, options)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise HdenetError(f"the gzip file is damaged: {error}") from None


def read_text(file: BinaryIO, options: ReadOptions, *, may_be_json: bool) -> Iterator[Chunk]:
    encoding = options.encoding or _encoding_of(file)
    advice = "name its encoding with --encoding"
    try:
        text = io.TextIOWrapper(file, "utf_8_sig" if _is_utf8(encoding) else encoding)
    except (LookupError, ValueError):
        raise HdenetError(f"unknown encoding {quote(encoding)}") from None
    try:
        start = text.read(1024)
        text.seek(0)
        if "\0" in start:
            raise HdenetError(f"this is not a table in a known format; if it is text, {advice}")
        is_json = may_be_json and JSON_START.match(start)
        yield from (read_json if is_json else read_delimited)(cast(TextIO, text), options)
    except UnicodeError:
        raise HdenetError(f"the text is not valid {encoding}; {advice}") from None
    finally:
        if not text.closed:
            text.detach()


def read_whole(chunks: Iterator[Chunk]) -> Chunk:
    parts = list(chunks)
    if len(parts) == 1:
        return parts[0]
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
        n_blank_rows=sum(part.n_blank_rows for part in parts),
    )


def settled(chunks: Iterator[Chunk], options: ReadOptions) -> Iterator[Chunk]:
    """Number the chunks, and give each the notation that the needed columns have proved so far."""
    notation, n_rows = None, 0
    for chunk in chunks:
        if not chunk.is_typed:
            refuse_totals(chunk)
        needed = chunk.columns
        if not options.all_columns:
            needed = [needed[i] for i in locate(options.expected, chunk.names) if i is not None]
        chunk.notation = notation = settle(notation or chunk.notation, needed)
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
