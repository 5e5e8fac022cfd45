"""A table inside a compressed file."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from hdenet.errors import HdenetError, listing

ZIP = b"PK\x03\x04"
_STREAMS: dict[str, tuple[bytes, Callable[[BinaryIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", lambda file: gzip.GzipFile(fileobj=file, mode="rb")),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.BZ2File),
    "xz": (rb"\xfd7zXZ\x00", lzma.LZMAFile),
}
_SPREADSHEET_PARTS = {"[Content_Types].xml", "mimetype"}
_NO_TABLE = re.compile(r"\..*|(readme|licen[cs]e)(\.txt)?|.*\.(md|pdf|html?|names)", re.IGNORECASE)
_DAMAGE = (gzip.BadGzipFile, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError)


@contextmanager
def unpacked(file: BinaryIO) -> Iterator[BinaryIO]:
    """The table's own bytes, seekable. Any other file comes back as it is."""
    start = file.read(10)
    file.seek(0)
    kind = next((name for name, (mark, _) in _STREAMS.items() if re.match(mark, start)), "zip")
    try:
        if kind in _STREAMS:
            yield _STREAMS[kind][1](file)
        else:
            yield _from_zip(file) if start.startswith(ZIP) else file
    except _DAMAGE as error:
        raise HdenetError(f"the {kind} file is damaged: {error}") from None


def _from_zip(file: BinaryIO) -> Any:
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise HdenetError(
            "the file is not a readable spreadsheet or zip archive; it may be incomplete"
        ) from None
    if not _SPREADSHEET_PARTS.isdisjoint(archive.namelist()):
        file.seek(0)
        return file
    members = [member.filename for member in archive.infolist() if not member.is_dir()]
    tables = [name for name in members if not _NO_TABLE.fullmatch(PurePosixPath(name).name)]
    if len(tables) != 1:
        raise HdenetError(
            f"the zip archive must hold one table, but has {listing(tables) or 'none'}; "
            "unpack it and name the table"
        )
    try:
        return archive.open(tables[0])
    except RuntimeError as error:  # a password, or a compression that Python lacks
        raise HdenetError(f"cannot open the zip archive ({error}); unpack it first") from None
