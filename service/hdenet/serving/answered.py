"""A request that has been answered, as the prediction log and the shadow take it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdenet.cells.arrays import Cells, Floats
from hdenet.model.predictions import Predictions
from hdenet.model.schema import Card


class Sent(NamedTuple):
    """What is kept of a request's cells. They include those of its failed rows."""

    kept: dict[str, Cells]
    texts: list[Cells]
    """Of each column that is no number, if there is a log."""
    n_spelt_bytes: int = 0
    """How much more than the body these may take."""


class Source(NamedTuple):
    name: str
    version: str
    card: Card
    is_shadow: bool = False


class Answered(NamedTuple):
    time: float
    request_id: str
    sent: Sent
    values: Floats
    predictions: Predictions
    """These two are of the rows that were scored."""
    failed: Sequence[int]
    level: float | None
    """Of the interval that the caller asked for."""

    def scored_rows(self) -> np.ndarray[tuple[int], np.dtype[np.intp]]:
        rows = np.arange(len(self.values) + len(self.failed))
        return np.delete(rows, self.failed) if self.failed else rows
