"""The time limit of a fit."""

import math
import time


class Deadline:
    """Counts from the first step's end, since that step pays for imports and a GPU's start."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._end = seconds, math.inf

    def start(self) -> None:
        """Only the first call counts."""
        self._end = min(self._end, time.monotonic() + self._seconds)

    @property
    def seconds_left(self) -> float:
        return min(self._seconds, self._end - time.monotonic())
