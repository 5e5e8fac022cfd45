"""What training needs of a column type."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.columns.base import Column, Measure
from hdenet.columns.histograms import histogram
from hdenet_training.data.options import TableOptions
from hdenet_training.data.raw_column import RawColumn
from hdenet_training.notes import Note

C = TypeVar("C", bound=Column)
M = TypeVar("M", bound=Measure)

MIN_ROWS_FOR_PATTERNS = 20

_N_QUANTILES = 16
_NORMAL_IQR = 1.349


@dataclass(frozen=True)
class Context:
    labels: Floats
    zone: str | None = None
    is_forced: bool = False
    """Whether the user named the column's type."""
    is_time: bool = False
    """Whether it was given to `--time`."""
    is_as_published: bool = False
    """Whether every category that is kept gets a node, as in the paper."""


class Fitter(ABC, Generic[C]):
    @abstractmethod
    def fit(self, raw: RawColumn, context: Context) -> C | str:
        """The column's record, or the reason to leave it out."""

    @abstractmethod
    def restricted(self, column: C, raw: RawColumn, values: Floats) -> C | None:
        """The column, read the same way, with the statistics of `raw`'s rows and their `values`."""

    def cautions(self, column: C, values: Floats, options: TableOptions) -> Iterator[Note]:
        """How it was read in a way that its owner may not mean."""
        yield from ()


class MeasureFitter(Fitter[M]):
    def restricted(self, column: M, raw: RawColumn, values: Floats) -> M | None:
        return None if np.isnan(values).all() else column.model_copy(update=measures(values))


def measures(values: Floats) -> dict[str, Any]:
    present = np.sort(values[~np.isnan(values)])
    lower, upper = np.quantile(present, [0.25, 0.75])
    levels = (np.arange(_N_QUANTILES) + 0.5) / _N_QUANTILES
    scale = (upper - lower) / _NORMAL_IQR or present.std() or 1.0
    return {
        "missing_share": 1 - len(present) / len(values),
        "low": present[0],
        "high": present[-1],
        "center": present[len(present) // 2],
        "scale": max(scale, 1e-100),
        "histogram": histogram(present),
        "quantiles": np.quantile(present, levels, method="nearest").tolist(),
    }


def why_useless(values: Floats) -> str | None:
    if np.isnan(values).all():
        return "empty"
    return "constant" if values.min() == values.max() else None  # NaN equals nothing


def advice(name: str) -> str:
    """For a cell that cannot be read."""
    column = shlex.quote(name)
    return (
        f"; mend the cell, or pass --na TOKEN if it means missing, --categorical {column} "
        f"if these are codes, or --ignore {column}"
    )
