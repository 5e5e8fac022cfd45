"""What unchanged traffic should look like, given that training saw only a sample of it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.model.categories import min_category_rows
from hdenet.model.cells import Floats
from hdenet.model.schema import Card, CategoryColumn, Column, Histogram

N_BINS = 10
SMOOTHING = 1e-4
"""Added to both shares inside PSI's logarithm, since either may be zero."""

_ROWS_PER_BIN = 30
_UNCERTAIN_ROWS = 30  # a category with fewer may owe its rank, or its place in the file, to luck
_FEWEST_ROWS = 0.5  # that a stored category is expected in, since PSI magnifies a share near zero
_HELD_OUT, _N_DRAWS = 0.1, 20_000
_RARE_VARIANCE = 6  # about how much noisier their corrected shares are than plain ones
_ONE_IN_A_THOUSAND = 3.09  # standard deviations


@dataclass(frozen=True)
class Baseline:
    histogram: Histogram
    """Of the cells that are neither missing nor unusual."""
    missing_share: float
    unusual_share: float
    n_rows: float
    """That the shares were taken from, or fewer if they tell less than so many would."""

    @property
    def noise(self) -> float:
        """A PSI that the luck of training's sample alone is unlikely to reach."""
        k = max(1, len(self.histogram.shares) - 1 + bool(self.missing_share + self.unusual_share))
        # PSI times n is chi-squared; this is Wilson and Hilferty's formula for its quantile.
        quantile = k * (1 - 2 / (9 * k) + _ONE_IN_A_THOUSAND * (2 / (9 * k)) ** 0.5) ** 3
        unseen = min(1, 4 / self.n_rows)  # a share that the sample may have missed altogether
        return float(max(quantile / self.n_rows, unseen * math.log(1 + unseen / SMOOTHING)))


def baselines(card: Card) -> list[Baseline]:
    """For each column in graph order, and last for the predictions."""
    n_rows = card.table.n_described_rows or card.n_rows
    mix, n_predictions = card.validation.predictions, card.validation.n_rows
    if not card.table.target.classes:
        mix = _coarser(mix, n_predictions)
    columns = [_of_column(column, n_rows) for column in card.table.graph_columns]
    return [*columns, Baseline(mix, 0.0, 0.0, n_predictions)]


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


def _of_column(column: Column, n_rows: int) -> Baseline:
    missing = column.missing_share
    if not isinstance(column, CategoryColumn):
        return Baseline(_coarser(column.histogram, n_rows * (1 - missing)), missing, 0.0, n_rows)
    shares, n_telling = np.array(column.shares), float(n_rows)
    counts = (shares * n_rows).round().astype(np.int64)
    is_rare = counts < _UNCERTAIN_ROWS
    if is_rare.sum() > (0 if column.rare_share else N_BINS):
        n_telling /= 1 + _RARE_VARIANCE * shares[is_rare].sum()
        shares[is_rare] *= _fresh_ratios(counts[is_rare], min_category_rows(n_rows))
    codes = np.arange(len(shares), dtype=np.float64)
    bins = histogram(codes, shares, _n_bins(n_telling * shares.sum()))
    lost = max(0.0, float((column.shares - shares).sum()))
    return Baseline(bins, missing, column.rare_share + lost, n_telling)


def _fresh_ratios(counts: NDArray[np.int64], least: int) -> Floats:
    """Each rare category's share of new rows, as a multiple of its share of training's.

    It was stored because it happened to reach `least` rows, so its own share flatters. This repeats
    training's choice and ranking on most of the rows, and sees where the others fall.
    """
    generator = np.random.RandomState(0)  # its stream never changes, so that replicas agree
    held = generator.binomial(counts, _HELD_OUT, (_N_DRAWS // len(counts) + 1, len(counts)))
    rest = counts - held
    ranked = np.argsort(generator.random_sample(rest.shape) - rest, axis=1)
    known = np.take_along_axis(held * (rest >= least), ranked, axis=1)
    shares = known.sum(axis=0) / held.sum()
    return np.asarray((shares * counts.sum()).clip(_FEWEST_ROWS) / counts)


def _n_bins(n_rows: float) -> int:
    return int(np.clip(n_rows // _ROWS_PER_BIN, 2, N_BINS))


def _coarser(fine: Histogram, n_rows: float) -> Histogram:
    """Few rows cannot tell the shares of many bins."""
    merged = histogram(np.arange(len(fine.shares)), np.array(fine.shares), _n_bins(n_rows))
    return Histogram(edges=[fine.edges[int(edge)] for edge in merged.edges], shares=merged.shares)
