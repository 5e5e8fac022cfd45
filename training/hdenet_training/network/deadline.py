"""The time limit of a fit."""

import math
import time


class Deadline:
    """Counts from the first step's end, since that step pays for imports and a GPU's start."""

    def __init__(self, seconds: float, whole: "Deadline | None" = None) -> None:
        self._seconds, self._end, self._whole = seconds, math.inf, whole

    def start(self) -> None:
        """Only the first call counts."""
        self._end = min(self._end, time.monotonic() + self._seconds)
        if self._whole:
            self._whole.start()

    def share(self, fraction: float) -> "Deadline":
        """A deadline for one stage, with that share of the time that is left."""
        part = Deadline(fraction * self.seconds_left, self)
        if self._end < math.inf:
            part.start()
        return part

    @property
    def seconds_left(self) -> float:
        return min(self._seconds, self._end - time.monotonic())
