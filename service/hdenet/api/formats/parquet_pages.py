"""What a Parquet file's pages unpack to, by their own headers.

Arrow allocates what each page says, whatever the footer's totals are, and has no limit for it. Its
accessors for the footer also abort the process on a damaged one. So both are read here.
"""

import io
from collections.abc import Container, Iterator
from typing import Any, NamedTuple

# Types in Thrift's compact protocol.
_BOOLEANS, _INTEGERS, _BINARY, _LIST, _STRUCT = (1, 2), (4, 5, 6), 8, 9, 12
_FIXED_SIZES = {1: 1, 2: 1, 3: 1, 7: 8}
# Field numbers in parquet.thrift.
_ROW_GROUPS, _COLUMNS, _METADATA = 4, 1, 3
_TOTAL_SIZE, _DATA_OFFSET, _DICTIONARY_OFFSET = 7, 9, 11
_UNPACKED_SIZE, _PACKED_SIZE = 2, 3
_ENCODING_FIELDS = {5: 2, 7: 2, 8: 4}  # for each kind of page


class Page(NamedTuple):
    column: int
    n_bytes: int
    encoding: int | None


def pages(body: bytes, columns: Container[int]) -> Iterator[Page]:
    """A damaged file raises `LookupError`, `TypeError` or `RecursionError`."""
    stream = io.BytesIO(body)
    stream.seek(max(0, len(body) - 8 - int.from_bytes(body[-8:-4], "little")))
    n_read = 0
    for group in _struct(stream)[_ROW_GROUPS]:
        for i, column in enumerate(group[_COLUMNS]):
            if i not in columns:
                continue
            part = column[_METADATA]
            start = min(filter(None, (part[_DATA_OFFSET], part.get(_DICTIONARY_OFFSET))), default=0)
            if start < 0 or (n_read := n_read + abs(part[_TOTAL_SIZE])) > len(body):
                raise LookupError("its columns overlap")
            stream.seek(min(start, len(body)))
            while stream.tell() < start + part[_TOTAL_SIZE]:
                header = _struct(stream)
                encodings = (header[k][f] for k, f in _ENCODING_FIELDS.items() if k in header)
                yield Page(i, abs(header[_UNPACKED_SIZE]), next(encodings, None))
                stream.seek(min(len(body), abs(header[_PACKED_SIZE])), io.SEEK_CUR)


def _struct(stream: io.BytesIO) -> dict[int, Any]:
    fields, number = {}, 0
    while byte := stream.read(1)[0]:
        step, kind = divmod(byte, 16)
        number = number + step if step else _value(stream, _INTEGERS[0])
        fields[number] = None if kind in _BOOLEANS else _value(stream, kind)
    return fields


def _value(stream: io.BytesIO, kind: int) -> Any:
    """None for all but integers, lists and structs."""
    if kind in _INTEGERS:
        zigzag = _varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == _STRUCT:
        return _struct(stream)
    if kind == _LIST:
        size, kind = divmod(stream.read(1)[0], 16)
        return [_value(stream, kind) for _ in range(_varint(stream) if size == 15 else size)]
    size = _varint(stream) & 0xFFFF_FFFF if kind == _BINARY else _FIXED_SIZES[kind]
    if len(stream.read(size)) < size:
        raise LookupError("it ends too soon")
    return None


def _varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        value |= ((byte := stream.read(1)[0]) & 0x7F) << shift
        if byte < 0x80:
            break
    return value
