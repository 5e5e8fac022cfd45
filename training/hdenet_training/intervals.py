"""Calibrating a regression's intervals on rows that did not fit it: split conformal prediction."""

import numpy as np

from hdenet.model.predictions import Predictions
from hdenet.model.ranges import KNOTS, LEVELS, Ranges
from hdenet_training.data.amounts import smoothed
from hdenet_training.data.dataset import Rows


def calibration(predictions: Predictions, rows: Rows) -> dict[str, object]:
    """The fields that complete a `Ranges`."""
    ranges = predictions.target.ranges
    assert ranges is not None
    needed = _needed_reaches(ranges, predictions, rows)
    order = np.argsort(needed)
    # Kish's effective number, with copies, or the rows of a group, taken as one.
    masses = np.bincount(rows.groups, rows.weights)
    n_rows = int(masses.sum() ** 2 / (masses**2).sum() + 1e-6)
    covered = np.cumsum(rows.weights[order]) / rows.weights.sum()
    # A new row is one more, and might need the furthest reach of all.
    shares = LEVELS * (n_rows + 1) / n_rows
    chosen = np.searchsorted(covered, shares[shares <= 1 + 1e-9] - 1e-9).clip(max=len(order) - 1)
    return {"n_rows": n_rows, "reaches": needed[order][chosen].tolist()}


def _needed_reaches(
    ranges: Ranges, predictions: Predictions, rows: Rows
) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    """The least that takes in each row's label. The offsets are linear between the knots."""
    assert predictions.quantiles is not None
    errors = ranges.place(smoothed(ranges, rows.labels)) - ranges.place(predictions.outputs[:, 0])
    reaches = np.append(KNOTS[KNOTS >= 0], 1e6)
    ends = np.stack([ranges.offsets(predictions.quantiles, reach) for reach in reaches], axis=1)
    is_above = errors > ends[:, 0, 1]
    curves = np.where(is_above[:, None], ends[..., 1], -ends[..., 0])
    errors = np.where(is_above, errors, -errors)
    return np.array([np.interp(e, curve, reaches) for e, curve in zip(errors, curves, strict=True)])
