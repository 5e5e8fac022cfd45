"""The usual JSON body, parsed straight to the encoder's numbers.

Plain rows hold every column by its exact name, and numbers as numbers. msgspec checks their types
and looks their categories up as it parses, which takes a third of the time of building the rows
and validating them afterwards. Any other body is declined, as is any with a bad cell.
"""

import functools
import re
from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, Self

import msgspec
import numpy as np

from hdenet.api.limits import check_rows
from hdenet.errors import CellError, DataError
from hdenet.model.cells import as_floats
from hdenet.model.encoding import Encoder
from hdenet.model.notation import Notation
from hdenet.model.numbers import looks_like_number
from hdenet.model.review import Encoded
from hdenet.model.schema import CategoryColumn, NumberColumn, Schema

_OPENING = re.compile(rb'[ \t\r\n]*(\{[ \t\r\n]*"rows"[ \t\r\n]*:[ \t\r\n]*)?\[')
_BETWEEN_ROWS = re.compile(rb"\}[ \t\r\n]*,(?=[ \t\r\n]*\{)")
_PIECE_BYTES = 1 << 17  # a piece's cells stay in cache
_LONGEST_ROW, _LONGEST_SPACE = 1 << 20, 1 << 10  # so that no step holds the interpreter long
_ORDERED_BYTES = 1 << 15  # from here on, it pays to look at the order of the keys
_MAX_MEMBERS = 256  # an enum is slow to build
_PRIMITIVE = str | int | float | bool | None
_NOT_PLAIN = (msgspec.DecodeError, UnicodeError, RecursionError, CellError, DataError)


class _Text(float, Enum):
    """A category's text, which is also its code."""

    read: Callable[[str], float]

    def __new__(cls, text: str, code: float) -> Self:
        member = float.__new__(cls, code)
        member._value_ = text
        return member

    @classmethod
    def _missing_(cls, value: Any) -> Self:
        stranger = float.__new__(cls, cls.read(value))
        stranger._value_ = value
        return stranger


class PlainRows:
    def __init__(self, schema: Schema, encoder: Encoder) -> None:
        self._encoder = encoder
        types = {name: _cell_type(encoder, j) for j, name in enumerate(encoder.names)}
        self._unread = [name for name in types if types[name] is _PRIMITIVE]
        self._layout = functools.lru_cache(8)(functools.partial(_Layout, encoder, types))
        # msgspec refuses keys with quotes, backslashes or control characters.
        is_possible = not re.search(r'["\\\x00-\x1f]', "".join(types))
        self._usual = self._layout(*(c.name for c in schema.columns)) if is_possible else None

    def encode(
        self, body: bytes, notation: Notation, strict: bool, max_rows: int
    ) -> Encoded | None:
        opening = _OPENING.match(body, 0, _LONGEST_SPACE)
        if opening is None or self._usual is None:
            return None
        start, end = opening.end(), body.rfind(b"]", -_LONGEST_SPACE)
        if body[end:].translate(None, b" \t\r\n") != (b"]}" if opening[1] else b"]"):
            return None
        encoder = self._encoder
        readers = {
            n: encoder.primitive_reader(encoder.positions[n], notation) for n in self._unread
        }
        try:
            if len(body) < _ORDERED_BYTES:
                return self._usual.encode(body[start - 1 : end + 1], readers, strict)
            layout = self._layout_of(next(_pieces(body, start, end, 1))) or self._usual
            parts, n_rows = [], 0
            for piece in _pieces(body, start, end, _PIECE_BYTES):
                parts.append(layout.encode(piece, readers, strict))
                check_rows(n_rows := n_rows + len(parts[-1].values), max_rows)
        except _NOT_PLAIN:
            return None
        return Encoded.joined(parts)

    def _layout_of(self, first_row: bytes) -> "_Layout | None":
        """Keys are found several times as fast in the order they are declared."""
        rows = msgspec.json.decode(first_row, type=list[dict[str, msgspec.Raw]])
        names = [key for key in rows[0] if key in self._encoder.positions] if rows else []
        return self._layout(*names) if len(names) == len(self._encoder.names) else None


class _Layout:
    """Reads rows whose keys come in any order, and fastest in that of `names`."""

    def __init__(self, encoder: Encoder, types: dict[str, Any], *names: str) -> None:
        self._encoder = encoder
        fields = [(f"c{encoder.positions[name]}", types[name]) for name in names]
        keys = {field: name for (field, _), name in zip(fields, names, strict=True)}
        row = msgspec.defstruct("Row", fields, rename=keys, gc=False)
        self._decode = msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]
        self._order = np.argsort([encoder.positions[name] for name in names])
        self._places = {name: i for i, name in enumerate(names)}

    def encode(
        self, piece: bytes, readers: dict[str, Callable[[Any], float]], strict: bool
    ) -> Encoded:
        """`readers` are for the columns that the parser leaves as they came."""
        rows, width = self._decode(piece), len(self._order)
        cells: list[Any] = []
        for row in map(msgspec.structs.astuple, rows):
            cells += row
        for name, read in readers.items():
            column = slice(self._places[name], None, width)
            cells[column] = map(read, cells[column])
        values = as_floats(cells).reshape(-1, width).T[self._order].T

        def cell_at(row: int, j: int) -> object:
            cell = getattr(rows[row], f"c{j}")
            return cell.value if isinstance(cell, _Text) else cell

        return self._encoder.encode_parsed(values, cell_at, strict)


def _cell_type(encoder: Encoder, j: int) -> Any:
    column = encoder.columns[j]
    if isinstance(column, NumberColumn):
        return float | None
    texts = column.categories if isinstance(column, CategoryColumn) else []
    may_come_unquoted = (looks_like_number(text) or text in ("true", "false") for text in texts)
    if not 0 < len(texts) <= _MAX_MEMBERS or any(may_come_unquoted):
        return _PRIMITIVE
    read = encoder.reader(j)
    known: Any = _Text("Text", {f"m{i}": (text, read(text)) for i, text in enumerate(texts)})  # type: ignore[arg-type]
    known.read = read
    return known | None


def _pieces(body: bytes, start: int, end: int, size: int) -> Iterator[bytes]:
    """The rows, as lists of a little over `size` bytes.

    A cut inside a string or a cell is harmless: the piece that ends there is not valid JSON.
    """
    view = memoryview(body)
    while cut := _BETWEEN_ROWS.search(body, start + size, min(end, start + _LONGEST_ROW)):
        yield b"".join((b"[", view[start : cut.start() + 1], b"]"))
        start = cut.end()
    if end - start > _LONGEST_ROW:
        raise DataError("no end of a row was found")
    yield b"".join((b"[", view[start:end], b"]"))
