"""The Pydantic validator of a model's JSON rows, and the limits on any JSON body."""

import re
from typing import Annotated, Any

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
from hdenet.model.examples import example_row
from hdenet.model.schema import CategoryColumn, Column, NumberColumn, Schema

_Measure = Annotated[StrictFloat | StrictStr, Field(union_mode="left_to_right")] | None
_Category = (
    Annotated[StrictStr | StrictInt | StrictFloat | StrictBool, Field(union_mode="left_to_right")]
    | None
)
_ROWS_START = re.compile(rb'\s*(?:(\[)|\{\s*"rows")')
_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_BRACKETS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_OTHER_BYTES = bytes(set(range(256)) - set(b"[{]}"))
_SLICE = 1 << 20
_N_SHOWN_CATEGORIES = 10


class RowValidator:
    """Checks keys and primitive types while parsing. What a cell means is the encoder's affair."""

    def __init__(self, schema: Schema) -> None:
        cells = {
            column.name: Annotated[
                _Category if isinstance(column, CategoryColumn) else _Measure,
                Field(title=column.name, description=_describe(column)),
            ]
            for column in schema.columns
        }
        row = TypedDict("Row", cells)  # type: ignore[misc]
        # Pydantic builds every error before it raises, unless told to stop at the first bad row.
        rows = Annotated[list[row], Field(fail_fast=True)]
        self._row: TypeAdapter[Any] = TypeAdapter(row)
        self._list: TypeAdapter[Any] = TypeAdapter(rows)
        self._body: TypeAdapter[Any] = TypeAdapter(TypedDict("Body", {"rows": rows}))  # type: ignore[operator]
        self._example = example_row(schema)

    def rows(self, body: bytes) -> list[dict[str, Any]] | None:
        """The rows of a body that is valid as it stands; None if it needs a closer look."""
        start = _ROWS_START.match(body)
        if start is None:
            return None
        try:
            valid = (self._list if start[1] else self._body).validator.validate_json(body)
        except ValidationError:
            return None
        rows: list[dict[str, Any]] = valid if start[1] else valid["rows"]
        return rows

    def row_schema(self) -> dict[str, Any]:
        return self._row.json_schema() | {"examples": [self._example]}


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
    marks = np.frombuffer(_STRING.sub(b"", body).translate(_BRACKETS, _OTHER_BYTES), np.int8)
    depth, n_rows = 0, np.zeros(4, np.int64)
    for start in range(0, len(marks), _SLICE):
        piece = marks[start : start + _SLICE]
        depths = depth + piece.cumsum(dtype=np.int32)
        if depths.max() > max_depth:
            raise LimitError(f"the JSON is nested over {max_depth} deep (--max-depth)")
        depth = int(depths[-1])
        n_rows += np.bincount(depths[(piece > 0) & (depths > 0) & (depths < 4)], minlength=4)
        # Rows lie at depth 2 in a bare list, and at depth 3 under a key.
        at = 2 if body[:64].lstrip().startswith(b"[") else 3
        if max_rows is not None:
            check_rows(int(n_rows[at]), max_rows)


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
