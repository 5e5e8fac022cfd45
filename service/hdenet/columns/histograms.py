"""A column's distribution in bins, against which drift is judged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

N_BINS = 10

_ROWS_PER_BIN = 30


class Record(BaseModel):
    """A part of the model file's card."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Histogram(Record):
    """Shares of rows. Bin i holds the values above edge i - 1, up to and including edge i."""

    edges: list[float]
    shares: list[float]

    def coarser(self, n_rows: float) -> "Histogram":
        """Few rows cannot tell the shares of many bins."""
        merged = histogram(np.arange(len(self.shares)), np.array(self.shares), n_bins_for(n_rows))
        return Histogram(edges=[self.edges[int(i)] for i in merged.edges], shares=merged.shares)


@dataclass(frozen=True)
class Baseline:
    """What unchanged traffic should look like, given that training saw only a sample of it."""

    histogram: Histogram
    """Of the cells that are neither missing nor unusual."""
    missing_share: float
    unusual_share: float
    n_rows: float
    """That the shares were taken from, or fewer if they tell less than so many would."""

    @classmethod
    def of(cls, bins: Histogram, missing_share: float, n_rows: int) -> "Baseline":
        """For a column in which training saw nothing unusual."""
        return cls(bins.coarser(n_rows * (1 - missing_share)), missing_share, 0.0, n_rows)


def histogram(
    values: NDArray[Any], weights: NDArray[Any] | None = None, n_bins: int = N_BINS
) -> Histogram:
    """Up to `n_bins` bins of about equal share; one for each value if there are few."""
    levels, groups = np.unique(values, return_inverse=True)
    below = np.bincount(groups, weights).cumsum(dtype=np.float64)
    below /= below[-1]
    ends = np.arange(len(levels) - 1)
    if len(levels) > n_bins:
        quantiles = np.searchsorted(below, np.arange(1, n_bins) / n_bins)
        ends = np.unique(quantiles.clip(max=len(levels) - 2))
    edges = (levels[ends] + levels[ends + 1]) / 2
    return Histogram(
        edges=edges.tolist(), shares=np.diff(below[ends], prepend=0, append=1).tolist()
    )


def n_bins_for(n_rows: float) -> int:
    return int(np.clip(n_rows // _ROWS_PER_BIN, 2, N_BINS))
