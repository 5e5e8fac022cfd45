"""Intervals: from the graph's quantiles for a row to its low and high ends at any level.

The quantiles are offsets from the prediction, on a scale that is logarithmic for large values. An
interval reaches along them as far as calibration showed it must. So wider levels hold narrower.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.columns.histograms import Record
from hdenet.errors import HdenetError, quote

KNOTS = np.array([-2.576, -1.645, -0.674, 0.0, 0.674, 1.645, 2.576])
"""The normal scores of the graph's quantiles: 0.5%, 5%, 25%, 50% and so on."""
LEVELS = np.arange(50, 100) / 100
USUAL_LEVEL = 0.9

_LEAST_SLOPE = 1e-3  # so that an interval grows with its reach even where the quantiles agree
_FURTHEST = 100.0  # on the scale, whose inverse would overflow


class Ranges(Record):
    origin: float
    scale: float
    """A value's place is asinh((value - origin) / scale)."""
    unit: float
    """Of the graph's offsets, on that scale."""
    step: float = 0.0
    """If every label was a multiple of this, as a count is of 1, the ends are too."""
    floor: float | None = None
    n_rows: int = 0
    """That calibrated it, or as many independent and equal ones as they were worth."""
    reaches: list[float] = []
    """The normal score to go to for each of `LEVELS`, as far as those rows suffice."""

    def check(self, level: float) -> None:
        if not 0.5 <= level <= 0.99:
            raise HdenetError(f"an interval's level must be from 0.5 to 0.99, not {quote(level)}")
        if not self.has(level):
            most = f"; the widest is {LEVELS[len(self.reaches) - 1]:g}" if self.reaches else ""
            n_needed = math.ceil(round(1 / (1 - math.ceil(round(100 * level, 6)) / 100), 6)) - 1
            raise HdenetError(
                f"a {level:g} interval needs at least {n_needed} validation rows, and this model "
                f"had {self.n_rows}{most}. Copies and groups count once, and uneven weights count "
                "less. Train it on more rows or groups"
            )

    def has(self, level: float) -> bool:
        return bool(self.reaches) and level <= (49 + len(self.reaches)) / 100

    def place(self, values: NDArray[Any]) -> Floats:
        return np.asarray(np.arcsinh((values - self.origin) / self.scale))

    def offsets(self, quantiles: NDArray[Any], reach: float) -> Floats:
        """[n_rows, n_knots] -> [n_rows, 2], on the scale."""
        slack = _LEAST_SLOPE * reach
        return np.asarray((np.sort(quantiles) @ _knot_weights(reach) + [-slack, slack]) * self.unit)

    def ends(self, values: NDArray[Any], quantiles: NDArray[Any], level: float) -> Floats:
        """[n_rows, 2]. An interval always holds the prediction itself."""
        reach = float(np.interp(level, LEVELS[: len(self.reaches)], self.reaches))
        places = self.place(values)[:, None] + self.offsets(quantiles, reach)
        ends = np.sinh(places.clip(-_FURTHEST, _FURTHEST)) * self.scale + self.origin
        if self.step:
            ends = np.round(ends / self.step) * self.step + 0.0  # never a negative zero
        if self.floor is not None:
            np.maximum(ends, self.floor, out=ends)
        np.minimum(ends[:, 0], values, out=ends[:, 0])
        np.maximum(ends[:, 1], values, out=ends[:, 1])
        return np.asarray(ends)


@functools.lru_cache(maxsize=64)
def _knot_weights(reach: float) -> Floats:
    """[n_knots, 2]: between the knots for each end. Past the last, the quantiles go on evenly."""
    weights = np.zeros((len(KNOTS), 2))
    if reach <= KNOTS[-1]:
        weights[:, 1] = [np.interp(reach, KNOTS, row) for row in np.eye(len(KNOTS))]
    else:
        weights[[len(KNOTS) // 2, -1], 1] = 1 - reach / KNOTS[-1], reach / KNOTS[-1]
    weights[:, 0] = weights[::-1, 1]
    return weights
