"""The Pydantic validator of a model's JSON rows, and the limits on any JSON body."""

import re
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import numpy as np
from pydantic import (
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    TypeAdapter,
    ValidationError,
)
from typing_extensions import TypedDict

from hdenet.errors import LimitError
from hdenet.model.cells import Cells
from hdenet.model.examples import example_row
from hdenet.model.schema import CategoryColumn, Column, NumberColumn, Schema
from hdenet.tables.records import transpose

_IN_ORDER = Field(union_mode="left_to_right")
_PLAIN_CELLS: dict[str, Any] = {
    "number": StrictFloat | None,
    "time": Annotated[StrictStr | StrictFloat, _IN_ORDER] | None,
    "category": Annotated[StrictStr | StrictInt | StrictFloat | StrictBool, _IN_ORDER] | None,
}
"""A number may also come as text, which the encoder then has to read."""
# Pydantic builds every error before it raises, unless told to stop at the first.
_PLAIN_COLUMNS = {
    kind: Annotated[list[cell], Field(fail_fast=True)]  # type: ignore[valid-type]
    for kind, cell in _PLAIN_CELLS.items()
}
_ROWS_START = re.compile(rb'\s*(?:(\[)|\{\s*"rows")')
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_BRACKETS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_OTHER_BYTES = bytes(set(range(256)) - set(b"[{]}"))
_SLICE = 1 << 20
_N_SHOWN_CATEGORIES = 10


class RowValidator:
    """Checks keys and primitive types. What a cell means is the encoder's affair.

    Pydantic checks the cells a column at a time, after msgspec has picked them out of the body.
    Letting Pydantic parse the rows itself is slower, and more so the wider the table.
    """

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        columns = tuple(_PLAIN_COLUMNS[column.kind] for column in schema.graph_columns)
        self._columns = TypeAdapter(tuple[columns]).validator  # type: ignore[valid-type]
        # Keys are found fastest in the order they are declared, and most callers send the table's.
        positions = {column.name: i for i, column in enumerate(schema.columns)}
        self._order = [positions[column.name] for column in schema.graph_columns]
        self._decoders = None
        with suppress(ValueError):  # msgspec refuses names with quotes or control characters
            keys = {f"c{i}": name for name, i in positions.items()}
            row = msgspec.defstruct("Row", list(keys), rename=keys, gc=False)
            body = msgspec.defstruct("Body", [("rows", list[row])])  # type: ignore[valid-type]
            self._decoders = msgspec.json.Decoder(list[row]), msgspec.json.Decoder(body)  # type: ignore[valid-type]

    def columns(self, body: bytes) -> tuple[list[Cells], bool] | None:
        """The columns in graph order, and whether every cell is of its column's plain type.

        None if the body is not simply rows that hold every column by its exact name.
        """
        start = _ROWS_START.match(body)
        if start is None or self._decoders is None:
            return None
        try:
            parsed: Any = self._decoders[0 if start[1] else 1].decode(body)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return None
        rows = parsed if start[1] else parsed.rows
        cells = transpose(map(msgspec.structs.astuple, rows), len(self._order))
        columns = [cells[i] for i in self._order]
        try:
            return list(self._columns.validate_python(columns)), True
        except ValidationError:
            return columns, False

    def row_schema(self) -> dict[str, Any]:
        cells = {
            column.name: Annotated[
                _PLAIN_CELLS[column.kind] | StrictStr,
                Field(title=column.name, description=_describe(column)),
            ]
            for column in self._schema.columns
        }
        row: TypeAdapter[Any] = TypeAdapter(TypedDict("Row", cells))  # type: ignore[operator]
        return row.json_schema() | {"examples": [example_row(self._schema)]}


def count_containers(body: bytes) -> int:
    """At least as many as the body has arrays and objects."""
    if len(body) < 4096:
        return body.count(b"{") + body.count(b"[")
    # The two brackets differ in one bit, and NumPy counts ten times as fast as `bytes.count`.
    codes = np.frombuffer(body, np.uint8)
    pieces = (codes[start : start + _SLICE] for start in range(0, len(codes), _SLICE))
    return sum(int(np.count_nonzero(piece | 0x20 == ord("{"))) for piece in pieces)


def check_structure(body: bytes, max_depth: int, max_rows: int | None) -> None:
    """Refuse deep nesting, or too many rows, without building anything."""
    try:
        _check_brackets(body, max_depth, max_rows)
    except LimitError:  # the brackets may be inside strings, which take long to skip
        _check_brackets(_STRING.sub(b"", body), max_depth, max_rows)


def _check_brackets(body: bytes, max_depth: int, max_rows: int | None) -> None:
    marks = np.frombuffer(body.translate(_BRACKETS, _OTHER_BYTES), np.int8)
    depth = n_rows = 0
    for start in range(0, len(marks), _SLICE):
        piece = marks[start : start + _SLICE]
        depths = depth + piece.cumsum(dtype=np.int32)
        if depths.max() > max_depth:
            raise LimitError(f"the JSON is nested over {max_depth} deep (--max-depth)")
        depth = int(depths[-1])
        if max_rows is not None:
            # Rows lie at depth 2 in a bare list, and at depth 3 under a key.
            row_depth = 2 if body[:64].lstrip().startswith(b"[") else 3
            n_rows += int(np.count_nonzero((piece > 0) & (depths == row_depth)))
            check_rows(n_rows, max_rows)


def check_rows(n_rows: int, limit: int) -> None:
    if n_rows > limit:
        raise LimitError(f"the request has more than {limit} rows (--max-rows); send it in parts")


def _describe(column: Column) -> str:
    if isinstance(column, CategoryColumn):
        shown = ", ".join(column.categories[:_N_SHOWN_CATEGORIES]).replace("`", "'")
        return f"A category, such as `{' '.join(shown.split())}`."  # as code, so never markup
    if isinstance(column, NumberColumn):
        return f"A number; {column.low:g} to {column.high:g} in training."
    return "A date or time, best written as ISO 8601."
