"""A shortcut from the usual JSON body to its cells, which builds no object for each row.

The usual body is a list of rows, bare or as `{"rows": [...]}`, that hold every column by its exact
name. Any other is declined. Cells come out as they were sent: this parser judges none of them.
It declines a list or an object as a cell, since only the general parser bounds their memory.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal
from weakref import WeakKeyDictionary

import msgspec

from hdenet.columns.base import Column
from hdenet.model.encoding import Encoder
from hdenet.tables.chunk import FlatRows

_OPENING = re.compile(rb'[ \t\r\n]*(\{[ \t\r\n]*"rows"[ \t\r\n]*:[ \t\r\n]*)?\[')
_BETWEEN_ROWS = re.compile(rb"\}[ \t\r\n]*,(?=[ \t\r\n]*\{)")
_PIECE_BYTES = 1 << 17
_LONGEST_ROW, _LONGEST_SPACE = 1 << 20, 1 << 10  # so that no step holds the interpreter long
_ORDERED_BYTES = 1 << 15  # from here on, it pays to look at the order of the keys

_SCALAR = str | int | float | bool | None
_Decode = Callable[[bytes], Any]
_decoders: WeakKeyDictionary[Encoder, Callable[..., Any]] = WeakKeyDictionary()


def read_rows(
    body: bytes, encoder: Encoder, others: tuple[str, ...], check_rows: Callable[[int], None]
) -> FlatRows | None:
    """The encoder's columns and then the `others`. None if the body is not of the usual form."""
    opening = _OPENING.match(body, 0, _LONGEST_SPACE)
    if opening is None:
        return None
    start, end = opening.end(), body.rfind(b"]", -_LONGEST_SPACE)
    if body[end:].translate(None, b" \t\r\n") != (b"]}" if opening[1] else b"]"):
        return None
    keys = encoder.table_order + others
    cells: list[Any] = []
    pieces: Iterable[bytes]
    try:
        if len(body) < _ORDERED_BYTES:
            pieces = [body[start - 1 : end + 1]]
        else:
            keys = _key_order(next(_pieces(body, start, end, 1)), keys)
            pieces = _pieces(body, start, end, _PIECE_BYTES)
        if (decoders := _decoders.get(encoder)) is None:
            decoders = functools.lru_cache(8)(functools.partial(_decoders_for, encoder.columns))
            _decoders[encoder] = decoders
        decode, decode_any, slices = decoders(keys, others)
        for piece in pieces:
            try:
                rows = decode(piece)
            except msgspec.ValidationError:
                rows = (decode := decode_any)(piece)
            for row in map(msgspec.structs.astuple, rows):
                cells += row
            check_rows(len(cells) // len(keys))
    except (msgspec.DecodeError, UnicodeError, RecursionError, _DeclinedError):
        return None
    return FlatRows(cells, slices, len(cells) // len(keys))


class _DeclinedError(Exception):
    pass


def _decoders_for(
    columns: Sequence[Column], keys: tuple[str, ...], others: tuple[str, ...]
) -> tuple[_Decode, _Decode, list[slice]]:
    """Two that give equal cells, and where each column lies among the cells.

    They take keys in any order, and fastest in that of `keys`. The first takes only known
    categories, and hands out the model's own strings, so none has to be built and hashed.
    """
    if re.search(r'["\\\x00-\x1f]', "".join(keys)):  # msgspec refuses such keys
        raise _DeclinedError
    known = {c.name: Literal[(*c.closed_levels, None)] for c in columns if c.closed_levels}
    fields = {f"c{i}": key for i, key in enumerate(keys)}

    def decoder(types: dict[str, Any]) -> _Decode:
        typed = [(field, types.get(key, _SCALAR)) for field, key in fields.items()]
        row = msgspec.defstruct("Row", typed, rename=fields, gc=False)
        return msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]

    places = {key: i for i, key in enumerate(keys)}
    wanted = *(column.name for column in columns), *others
    return decoder(known), decoder({}), [slice(places[name], None, len(keys)) for name in wanted]


def _key_order(first_row: bytes, wanted: tuple[str, ...]) -> tuple[str, ...]:
    rows = msgspec.json.decode(first_row, type=list[dict[str, msgspec.Raw]])
    keys = tuple(filter(set(wanted).__contains__, rows[0])) if rows else ()
    return keys if len(keys) == len(wanted) else wanted


def _pieces(body: bytes, start: int, end: int, size: int) -> Iterator[bytes]:
    """The rows, as lists of a little over `size` bytes.

    A cut inside a string or a cell is harmless: the piece that ends there is not valid JSON.
    """
    view = memoryview(body)
    while cut := _BETWEEN_ROWS.search(body, start + size, min(end, start + _LONGEST_ROW)):
        yield b"".join((b"[", view[start : cut.start() + 1], b"]"))
        start = cut.end()
    if end - start > _LONGEST_ROW:
        raise _DeclinedError
    yield b"".join((b"[", view[start:end], b"]"))
