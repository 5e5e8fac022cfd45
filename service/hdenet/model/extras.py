"""What a caller may ask for besides the plain prediction."""

from typing import NamedTuple

from hdenet.errors import HdenetError, quote
from hdenet.model.targets import Target


class Extras(NamedTuple):
    explain: bool = False
    interval: float | None = None
    """Its level."""
    threshold: float | None = None
    """In place of the model's own."""

    def check(self, target: Target) -> None:
        """Raise unless the model can give them."""
        if self.threshold is not None:
            check_threshold(target, self.threshold)
        if self.interval is None:
            return
        if target.classes:
            raise HdenetError("an interval needs a regression; a classifier gives probabilities")
        if target.ranges is None:
            raise HdenetError("this model's file is too old to give intervals; retrain it")
        target.ranges.check(self.interval)


NO_EXTRAS = Extras()


def check_threshold(target: Target, threshold: float) -> None:
    if len(target.classes) != 2:
        found = len(target.classes) or "a regression"
        raise HdenetError(f"a threshold needs two classes, not {found}")
    if not 0 < threshold < 1:
        raise HdenetError(f"the threshold must lie between 0 and 1, not {quote(threshold)}")
