"""A model's Pydantic validator, whose verdict on a row's types decides.

What a cell of an accepted type means, such as the text "39.5" in a column of numbers, is for the
encoder to say.
"""

from collections.abc import Sequence
from functools import reduce
from operator import iadd, or_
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

from hdenet.cells.arrays import Cells, as_objects, is_arrow, slabs
from hdenet.columns.base import Column
from hdenet.errors import MAX_PROBLEMS, CellError, DataError, Problem
from hdenet.model.cell_checks import Encoded
from hdenet.model.encoding import Encoder
from hdenet.model.examples import example_row
from hdenet.model.schema import Schema
from hdenet.tables.chunk import Chunk, FlatRows, Rows

_IN_ORDER = Field(union_mode="left_to_right")
_STRICT: dict[type, Any] = {str: StrictStr, int: StrictInt, float: StrictFloat, bool: StrictBool}


class RowValidator:
    def __init__(self, schema: Schema, encoder: Encoder, *, strict: bool) -> None:
        self._schema, self._encoder, self._strict = schema, encoder, strict
        cells = {
            column.name: Annotated[
                _cell(column), Field(title=column.name, description=column.description())
            ]
            for column in schema.columns
        }
        self._row: TypeAdapter[Any] = TypeAdapter(TypedDict("Row", cells))  # type: ignore[operator]
        columns = tuple(map(_whole_column, encoder.columns))
        self._check_columns = TypeAdapter(tuple[columns]).validator.validate_python  # type: ignore[valid-type]

    def json_schema(self) -> dict[str, Any]:
        return self._row.json_schema() | {"examples": [example_row(self._schema)]}

    def encode_each(self, batch: Sequence[tuple[Rows, bool]]) -> list[Encoded]:
        """Requests of one layout are taken as one table, which spares each the cost of the calls.

        One bad row then fails them all, whatever their `keep_going`, and the batcher parts them.
        """
        flat = [rows for rows, _ in batch if isinstance(rows, FlatRows)]
        if not len(flat) == len(batch) > 1 or any(r.columns is not flat[0].columns for r in flat):
            return [self.encode(*request) for request in batch]
        cells: list[Any] = reduce(iadd, (rows.cells for rows in flat), [])
        sizes = [rows.n_rows for rows in flat]
        return self.encode(FlatRows(cells, flat[0].columns, sum(sizes)), False).split(sizes)

    def encode(self, rows: Rows, keep_going: bool) -> Encoded:
        """Validate the rows and encode them. A bad one raises, or with `keep_going` is marked."""
        if isinstance(rows, FlatRows):
            rows = Chunk([], list(map(rows.cells.__getitem__, rows.columns)), rows.n_rows)
        columns = rows.columns[: len(self._encoder.names)]  # any more are kept for the caller
        problems: list[Problem] = []
        if is_json := not all(map(is_arrow, columns)):  # Arrow's columns have types of their own
            try:
                for slab in slabs(columns):
                    self._check_columns(slab)
            except ValidationError:
                columns, problems = self._without_bad_cells(columns, keep_going=keep_going)
        failed = {p.row: p for p in problems if p.row is not None} | rows.failed
        try:
            encoded = self._encoder.encode(
                columns,
                rows.notation,
                strict=self._strict,
                keep_going=keep_going,
                failed=failed,
                is_validated=is_json,
            )
        except DataError as error:
            problems += error.details
        if problems and not keep_going:
            # Of two problems in one cell, Pydantic's is kept.
            order = self._encoder.positions
            by_cell = {(p.row, order[p.column or ""]): p for p in reversed(problems)}
            raise DataError.of([by_cell[cell] for cell in sorted(by_cell)])
        return encoded

    def _without_bad_cells(
        self, columns: Sequence[Cells], *, keep_going: bool
    ) -> tuple[list[Cells], list[Problem]]:
        """Pydantic's errors, a row at a time, since it builds all that it finds before it raises.

        Without `keep_going`, the rows after the first few errors are dropped unseen.
        """
        names, problems = self._encoder.names, []
        cleaned = [list(as_objects(cells)) for cells in columns]
        for row, cells in enumerate(zip(*cleaned, strict=True)):
            try:
                self._row.validate_python(dict(zip(names, cells, strict=True)))
            except ValidationError as error:
                refused = {
                    self._encoder.positions[str(e["loc"][0])]: e
                    for e in error.errors(include_url=False)
                }
                for j in sorted(refused)[: 1 if keep_going else MAX_PROBLEMS]:
                    problems.append(Problem(row, names[j], self._reworded(j, refused[j])))
                for j in refused:
                    cleaned[j][row] = None
                if len(problems) >= MAX_PROBLEMS and not keep_going:
                    return [cells[: row + 1] for cells in cleaned], problems
        return list(cleaned), problems

    def _reworded(self, j: int, error: Any) -> str:
        """In the words that a file with the same cell would get."""
        try:
            self._encoder.reader(j)(error["input"])
        except CellError as reason:
            return str(reason)
        return str(error["msg"])


def _cell(column: Column) -> Any:
    return Annotated[reduce(or_, map(_STRICT.get, column.JSON_TYPES)), _IN_ORDER] | None


def _whole_column(column: Column) -> Any:
    """The same rule for all of a column's cells. Lists of one type are tried first, for speed."""
    usual = map(_STRICT.__getitem__, column.usual_json_types)
    lists = [
        Annotated[list[cell], Field(fail_fast=True)]  # type: ignore[valid-type]
        for cell in (*(kind | None for kind in usual), _cell(column))
    ]
    return Annotated[reduce(or_, lists), _IN_ORDER]
