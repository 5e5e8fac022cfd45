"""What every column type offers, and what the types that measure something share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import iadd
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Cells, Floats, read_cells
from hdenet.cells.notation import Notation
from hdenet.columns.histograms import Baseline, Histogram, Record

Reader = Callable[[Any], float]
Inputs = dict[str, NDArray[Any]]
"""For each of the graph's inputs, [n_rows, width]."""

_MAX_STANDARD_SCORE = 1e9  # its square still fits float32


class Column(Record, ABC):
    """A cell is read as one value, NaN if it is missing, and `n_details` more numbers."""

    name: str
    missing_share: float
    kind: str

    TITLE: ClassVar[str]
    """The type, as `train` and `inspect` call it."""
    JSON_TYPES: ClassVar[tuple[type, ...]]
    """What a JSON cell may be, the usual first."""
    UNUSUAL: ClassVar[str] = "out_of_range"
    """What the metrics call a value outside the `usual_range`."""
    IS_NUMBER: ClassVar[bool] = False
    """Whether a cell's value is the number that its owner would write."""
    ALERTS: ClassVar[bool] = True
    """Whether drift in it is news."""
    BULKY: ClassVar[set[str]] = set()
    """Fields that are weights, and no description."""

    @classmethod
    @abstractmethod
    def block(cls, columns: Sequence[Self]) -> "Block[Self]": ...

    @property
    def n_details(self) -> int:
        return 0

    @property
    def n_coordinates(self) -> int:
        """How many cells of the graph's `texts` are its own."""
        return 0

    @property
    def n_nodes(self) -> int:
        """Among which its cell of the graph's `categories` chooses; 0 if it has no such cell."""
        return 0

    @property
    def levels(self) -> Sequence[str]:
        """The names of the values 0, 1 and so on, if they have names."""
        return ()

    @property
    def closed_levels(self) -> Sequence[str]:
        """The `levels`, if other cells are not to be expected."""
        return ()

    @property
    def usual_json_types(self) -> tuple[type, ...]:
        """Of which a whole column is likely to be."""
        return self.JSON_TYPES[:1]

    @property
    def tensor_type(self) -> str:
        return "FP64" if self.JSON_TYPES[0] is float else "BYTES"

    @abstractmethod
    def summary(self) -> str:
        """What training saw, for the terminal."""

    @abstractmethod
    def description(self) -> str:
        """What to send, in Markdown."""

    @abstractmethod
    def example(self) -> str | float: ...

    @abstractmethod
    def made_up(self, n_rows: int) -> Floats:
        """[n_rows, 1 + n_details], sorted, spread as training's were."""

    @abstractmethod
    def usual_range(self) -> tuple[float, float]:
        """The lowest and highest values that get no warning."""

    @abstractmethod
    def why_unusual(self, value: float, cell: object) -> str: ...

    @abstractmethod
    def baseline(self, n_rows: int) -> Baseline: ...

    def change_from(self, old: "Column") -> str | None:
        """What would break the callers of a model that had `old` in its place."""
        return None if self.kind == old.kind else "type"

    def spread(self, values: Sequence[float], shares: Sequence[float], n_rows: int) -> Floats:
        """[n_rows, 1]: each value in its share of the rows, and NaN in that of the missing."""
        bounds = np.cumsum([*shares, self.missing_share])
        levels = (np.arange(n_rows) + 0.5) / n_rows * bounds[-1]
        return np.asarray(np.take([*values, np.nan], np.searchsorted(bounds, levels)))[:, None]


C = TypeVar("C", bound=Column)


class Block(ABC, Generic[C]):
    """All of a model's columns of one type. A call for each would cost more than the graph does."""

    def __init__(self, columns: Sequence[C]) -> None:
        self.columns = columns

    @abstractmethod
    def reader(self, column: C, notation: Notation) -> Reader:
        """What gives one cell its value, or raises `CellError`."""

    def read(
        self, columns: Sequence[Cells], notation: Notation, values: Floats, details: Floats
    ) -> None:
        """Fill [n_columns, n_rows] and [n_details, n_rows]. A bad cell's value is `REFUSED`."""
        for j, column in enumerate(self.columns):
            values[j] = read_cells(columns[j], self.reader(column, notation))

    def read_lists(
        self,
        columns: Sequence[Cells],
        notation: Notation,
        values: Floats,
        details: Floats,
        is_validated: bool,
    ) -> None:
        """The same for Python's cells alone. `is_validated` vouches for their `JSON_TYPES`."""
        self.read(columns, notation, values, details)

    def number_sources(self) -> Sequence[C]:
        """The column behind each cell of its part of the graph's `numbers`."""
        return [column for column in self.columns if not column.n_nodes]

    @abstractmethod
    def inputs(self, values: Floats, details: Floats) -> Inputs:
        """From [n_rows, n_columns] and [n_rows, n_details], its part of the graph's inputs."""


class Measure(Column):
    low: float
    high: float
    center: float
    """The median."""
    scale: float
    histogram: Histogram
    quantiles: list[float]
    """Evenly spaced quantiles, from which made-up rows are drawn."""

    @abstractmethod
    def show(self, value: float) -> str: ...

    def tick(self, value: float) -> str:
        """Its label on an axis, rounded to suit the column's range."""
        span = self.high - self.low
        step = next((step for step in (86_400, 3600, 60, 1) if span >= 10 * step), None)
        return self.show(round(value / step) * step if step else float(f"{value:.3g}"))

    def is_in_steps_of(self, step: float) -> bool:
        """Whether every stored value is a multiple of `step`, as whole numbers are of 1."""
        return not any(value % step for value in (self.low, self.high, *self.quantiles))

    def summary(self) -> str:
        return f"{self.show(self.low)} to {self.show(self.high)}"

    def example(self) -> str | float:
        return self.show(self.center)

    def made_up(self, n_rows: int) -> Floats:
        share = (1 - self.missing_share) / len(self.quantiles)
        return self.spread(self.quantiles, [share] * len(self.quantiles), n_rows)

    def why_unusual(self, value: float, cell: object) -> str:
        return f"{self.show(value)} is far outside the training range {Measure.summary(self)}"

    def baseline(self, n_rows: int) -> Baseline:
        return Baseline.of(self.histogram, self.missing_share, n_rows)


class Scaler:
    """Standard scores. Centring is done in float64, before digits can be lost."""

    def __init__(self, columns: Sequence[Measure], ranges: Sequence[tuple[float, float]]) -> None:
        """A value outside its range is held at the edge."""
        self._center = np.array([column.center for column in columns])
        self._scale = np.array([column.scale for column in columns])
        reach = _MAX_STANDARD_SCORE * self._scale
        held = np.clip(np.array(ranges).T, self._center - reach, self._center + reach)
        self._floor, self._ceiling = held.copy()

    def __call__(self, values: Floats) -> Floats:
        scores: Floats = np.maximum(values, self._floor)
        np.minimum(scores, self._ceiling, out=scores)
        scores -= self._center
        scores /= self._scale
        return scores


def chained(columns: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iadd, columns, [])
