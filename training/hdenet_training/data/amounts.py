"""A regression's loss, its bounds and the scale of its intervals, from its labels."""

from typing import get_args

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.errors import HdenetError, quote
from hdenet.model.ranges import Ranges
from hdenet.model.targets import LossName, Target
from hdenet_training.data.options import TableOptions
from hdenet_training.data.raw_column import RawColumn
from hdenet_training.notes import Note

_SKEWED, _VARIED = 1.0, 0.5
_HEADROOM = 2  # times the largest label, since a logarithm's small error can be a huge one
_STEPS = 1000, 500, 100, 50, 10, 5, 1, 0.5, 0.25, 0.1
_MOST_STEPS = 200


def choose_loss(raw: RawColumn, labels: Floats, options: TableOptions) -> tuple[LossName, Note]:
    """`labels` has every row's."""
    is_negative = (labels < 0) & raw.rows
    if options.loss == "poisson" and is_negative.any():
        row = int(is_negative.argmax())
        problem = f"{quote(float(labels[row]))} is negative, which the Poisson loss cannot fit"
        raise raw.error(row, f"{problem}; mend it, or pass --loss squared")
    present = labels[raw.sample][~np.isnan(labels[raw.sample])]
    if options.loss != "auto":
        if options.loss not in get_args(LossName):
            choices = ", ".join(get_args(LossName))
            raise HdenetError(f"the loss must be one of auto, {choices}, not {quote(options.loss)}")
        return options.loss, Note(f"Loss: {options.loss}.")
    if _is_as_published(options):
        return "squared", Note("Loss: squared, as in the paper.")
    if is_negative.any() or not present.any():
        return "squared", Note("Loss: squared, since the target can be negative.")
    deviations = present - present.mean()
    is_skewed = np.mean(deviations**3) > _SKEWED * present.std() ** 3
    if options.exposure is not None or (is_skewed and present.std() > _VARIED * present.mean()):
        reason = "has an exposure" if options.exposure is not None else "is skewed"
        return "poisson", Note(
            f"Loss: poisson, since the target is never negative and {reason}. Predictions are "
            "positive, and add up."
        )
    return "squared", Note("Loss: squared. The target is never negative, so no prediction is.")


def with_statistics(
    target: Target, labels: Floats, weights: Floats, exposures: Floats, options: TableOptions
) -> Target:
    center = float(np.average(labels, weights=weights))
    scale = float(np.sqrt(np.average((labels - center) ** 2, weights=weights)))
    if target.loss == "absolute":
        center = float(np.quantile(labels, 0.5, weights=weights, method="inverted_cdf"))
        scale = _robust_spread(labels)
    mean_exposure = float(np.average(exposures, weights=weights))
    is_amount = labels.min() >= 0
    update = {"center": center, "scale": scale, "mean_exposure": mean_exposure}
    target = target.model_copy(update=update | {"ranges": _ranges(labels, is_amount)})
    if target.loss == "poisson":
        ceiling = _HEADROOM * float((labels / exposures).max()) * mean_exposure
        return target.model_copy(update={"link": "log", "ceiling": ceiling})
    is_plain = options.loss == "squared" or _is_as_published(options)
    return target.model_copy(update={"floor": 0.0}) if is_amount and not is_plain else target


def as_squared(target: Target) -> Target:
    """An amount's other automatic choice."""
    update = {"loss": "squared", "link": "identity", "floor": 0.0, "ceiling": None}
    return target.model_copy(update=update)


def outlier_notes(target: Target, labels: Floats) -> list[Note]:
    squares = (labels - np.median(labels)) ** 2
    if target.loss == "absolute" or len(labels) < 100 or squares.max() < 0.9 * squares.sum():
        return []
    text = (
        f"One label, {quote(float(labels[squares.argmax()]))}, is so far from the others that it "
        "decides the fit. Mend it if it is wrong, or"
    )
    return [Note(text, True, "pass --loss absolute", 'pass loss="absolute"')]


def smoothed(ranges: Ranges, labels: Floats) -> Floats:
    """The labels with their ties broken, without which no quantile could be calibrated.

    Rounding an interval's ends, and holding them at zero, undoes it.
    """
    draws = np.random.default_rng(0).random(len(labels))
    if ranges.step:
        return labels + ranges.step * (draws - 0.5)
    return np.where(labels == ranges.floor, -ranges.scale * draws / 2, labels)


def _is_as_published(options: TableOptions) -> bool:
    return options.preset == "paper" and options.loss == "auto" and options.exposure is None


def _robust_spread(labels: Floats) -> float:
    bounds = np.quantile(labels, 0.005, method="higher"), np.quantile(labels, 0.995, method="lower")
    return float(labels.clip(*bounds).std() or labels.std())


def _ranges(labels: Floats, is_amount: bool) -> Ranges:
    origin, scale = float(np.median(labels)), 2 * _robust_spread(labels)
    # A scale that is logarithmic from zero would have no digits left for a narrow, distant range.
    if (is_amount or labels.max() <= 0) and abs(origin) < 10 * scale:
        origin, scale = 0.0, float(np.median(np.abs(labels[labels != 0]))) / 2
    steps = (s for s in _STEPS if np.allclose(labels / s, np.round(labels / s), 0, 1e-6))
    step = next(steps, 0.0)
    lower, upper = np.quantile(labels, [0.05, 0.95])
    ranges = Ranges(
        origin=origin,
        scale=scale,
        unit=1,
        step=step if step and upper - lower <= _MOST_STEPS * step and np.ptp(labels) >= step else 0,
        floor=0.0 if is_amount else None,
    )
    return ranges.model_copy(update={"unit": float(ranges.place(smoothed(ranges, labels)).std())})
