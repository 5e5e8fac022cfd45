"""A run of a table's rows, and the options it was read with."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from hdenet.cells.arrays import Cells
from hdenet.cells.notation import PLAIN, Notation
from hdenet.errors import DataError, LimitError, Problem
from hdenet.model import names

MAX_COLUMNS = 10_000
CHUNK_CELLS = 1 << 20


@dataclass(frozen=True)
class ReadOptions:
    expected: Sequence[str]
    """Names that the table should have; they mark its header among title rows."""
    notation: Notation = PLAIN
    encoding: str | None = None
    sheet: str | None = None
    max_columns: int = MAX_COLUMNS
    all_columns: bool = False
    """Whether columns besides `expected` are needed."""
    keep_going: bool = False
    """Whether a row that cannot be read is marked as failed, rather than raising."""
    check_rows: Callable[[int], None] = lambda _: None
    """Raises if the table may not have this many rows."""
    check_cells: Callable[[int], None] = lambda _: None


class TextLayout(NamedTuple):
    """How a CSV is written."""

    delimiter: str
    header_line: int
    width: int


@dataclass
class Chunk:
    names: list[str]
    columns: list[Cells]
    n_rows: int
    notation: Notation = PLAIN
    lines: Sequence[int] | None = None
    """Each row's line in a text file, or its row in a sheet."""
    first_row: int = 0
    is_typed: bool = False
    """Whether the format tells text from numbers, as JSON and Parquet do."""
    categorical: frozenset[str] = frozenset()
    """The columns that the source itself declares to be categories."""
    skipped: Counter[str] = field(default_factory=Counter)
    """What is no part of a record, by kind: title, header, row_names, blank, totals, footer."""
    failed: dict[int, Problem] = field(default_factory=dict)
    """Rows that could not be read, under `keep_going`. Their cells mean nothing."""
    layout: TextLayout | None = None

    def without_cells(self) -> "Chunk":
        return replace(self, columns=[])

    def select(self, wanted: Sequence[str]) -> list[Cells]:
        return [self.columns[i] for i in names.find(wanted, self.names)]

    def column(self, j: int) -> Cells:
        return self.columns[j]

    def describe(self, problem: Problem) -> str:
        """The problem, placed as a person counts: from 1, and by the line that an editor shows."""
        if problem.row is None:
            return problem.describe()
        line = "" if self.lines is None else f" (line {self.lines[problem.row]})"
        return problem.describe(f"row {self.first_row + problem.row + 1}{line}")

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            if not error.details:
                raise
            raise DataError("\n".join(map(self.describe, error.details[:5]))) from None


class FlatRows(NamedTuple):
    """Rows' cells in one list, so that a batch is cut into columns once, and not each request."""

    cells: list[Any]
    columns: list[slice]
    n_rows: int

    def column(self, j: int) -> Cells:
        return self.cells[self.columns[j]]


Rows = Chunk | FlatRows


def check_width(n_columns: int, limit: int) -> None:
    if n_columns > limit:
        raise LimitError(
            f"the table has at least {n_columns} columns; the limit is {limit} (--max-columns)"
        )
