"""What a model predicts: classes, or a value."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.cells.units import Unit
from hdenet.columns.histograms import Record
from hdenet.model.ranges import Ranges

Task = Literal["classification", "regression"]
Label = bool | int | str
LossName = Literal["squared", "poisson", "absolute"]


class Target(Record):
    name: str
    task: Task
    classes: list[Label] = []
    shares: list[float] = []
    positive: int | None = None
    """Of two classes, the index of the one that `threshold` applies to."""
    threshold: float = 0.5

    center: float = 0.0
    scale: float = 1.0
    """The labels' mean and standard deviation; under the absolute loss, robust ones."""
    unit: Unit | None = None
    loss: LossName | None = None
    """Of a regression. Format 1 does not say, and means squared."""
    link: Literal["identity", "log"] = "identity"
    """The graph gives a standard score, or the logarithm of a multiple of the mean."""
    floor: float | None = None
    ceiling: float | None = None
    """Bounds on the value at the mean exposure."""
    exposure: str | None = None
    """The column to which the value is proportional."""
    mean_exposure: float = 1.0
    ranges: Ranges | None = None
    increasing: list[str] = []
    decreasing: list[str] = []
    """The columns with which the value, or the positive class's probability, may only go so."""

    def has_interval(self, level: float) -> bool:
        return self.ranges is not None and self.ranges.has(level)

    def values(self, outputs: NDArray[Any], exposures: Floats | None = None) -> Floats:
        """[n_rows, 1], from the graph's first output. Without `exposures`, at their mean."""
        values: Floats = outputs.astype(np.float64)
        if self.link == "log":
            np.exp(np.minimum(values, 100, out=values), out=values)
            values *= self.center
        else:
            values *= self.scale
            values += self.center
        if self.floor is not None:
            np.maximum(values, self.floor, out=values)
        if self.ceiling is not None:
            np.minimum(values, self.ceiling, out=values)
        return values if exposures is None else values * (exposures[:, None] / self.mean_exposure)
