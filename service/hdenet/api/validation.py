"""The Pydantic validator of a model's JSON rows."""

from collections.abc import Sequence
from typing import Annotated, Any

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

from hdenet.model.cells import Cells
from hdenet.model.examples import example_row
from hdenet.model.schema import CategoryColumn, Column, NumberColumn, Schema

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
_N_SHOWN_CATEGORIES = 10


class RowValidator:
    """Checks primitive types, a column at a time. What a cell means is the encoder's affair."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        columns = tuple(_PLAIN_COLUMNS[column.kind] for column in schema.graph_columns)
        self._columns = TypeAdapter(tuple[columns]).validator  # type: ignore[valid-type]

    def is_plain(self, columns: Sequence[Cells]) -> bool:
        """Whether every cell is of its column's type. If not, the encoder reads or names it."""
        try:
            self._columns.validate_python(columns)
        except ValidationError:
            return False
        return True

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


def _describe(column: Column) -> str:
    if isinstance(column, CategoryColumn):
        shown = ", ".join(column.categories[:_N_SHOWN_CATEGORIES]).replace("`", "'")
        return f"A category, such as `{' '.join(shown.split())}`."  # as code, so never markup
    if isinstance(column, NumberColumn):
        return f"A number; {column.low:g} to {column.high:g} in training."
    zone = f"one without an offset is in `{column.zone}`" if column.zone else "in local time"
    return f"A date or time, best written as ISO 8601; {zone}."
