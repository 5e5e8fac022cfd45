"""The report's figures. Each is a caption, and an SVG in a data URL."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.model.predictions import Predictions, label_text
from hdenet.model.scores import Sweep, calibration
from hdenet.model.targets import Target
from hdenet_training.data.dataset import Rows
from hdenet_training.network.fitting import Fit
from hdenet_training.report.analysis import NodeMap
from hdenet_training.report.drawing import (
    AXIS_CHARACTERS,
    BLUE,
    COLOURS,
    GREY,
    ORANGE,
    as_url,
    labels,
    panel,
    spread_out,
)
from hdenet_training.report.responses import Response

_GAP = 0.12  # of a curve's range; no line is drawn across a longer stretch without rows
_MOST_CURVE_POINTS = 300


class Picture(NamedTuple):
    caption: str
    url: str


def learning_curves(fit: Fit) -> Picture:
    axes, epochs = panel(), np.arange(1, len(fit.train_losses) + 1)
    axes.plot(epochs, fit.train_losses, color=GREY, label="training")
    axes.plot(epochs, fit.validation_losses, color=BLUE, label="validation")
    best = fit.kept_epoch
    axes.plot(epochs[best], fit.validation_losses[best], "o", color=BLUE, label="kept")
    axes.set(xlabel="epoch", ylabel="loss")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return Picture("Loss during training", as_url(axes))


def calibration_curve(predictions: Predictions, rows: Rows) -> Picture:
    axes = panel()
    weights, claimed, observed = calibration(predictions, rows.labels, rows.weights)
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    axes.plot(claimed, observed, color=BLUE)
    axes.scatter(claimed, observed, 15 + 150 * weights / weights.max(), BLUE)
    axes.set(xlabel="predicted probability", ylabel="observed rate")
    return Picture("Calibration: on the dashed line, probabilities can be trusted", as_url(axes))


def precision_and_recall(sweep: Sweep, target: Target) -> Picture:
    axes, step = panel(), len(sweep.recall) // _MOST_CURVE_POINTS + 1
    axes.plot(sweep.recall[::step], sweep.precision[::step], color=BLUE)
    axes.axhline(sweep.precision[-1], color=GREY, linestyle="--", linewidth=1, label="guessing")
    if (i := sweep.place_of(target.threshold)) >= 0:
        label = f"threshold {target.threshold:g}"
        axes.plot(sweep.recall[i], sweep.precision[i], "o", color=ORANGE, label=label)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend()
    return Picture("Precision against recall", as_url(axes))


def residuals(predictions: Predictions, rows: Rows) -> Iterator[Picture]:
    axes, predicted = panel(3), predictions.outputs[:, 0].astype(np.float64)
    errors = rows.labels - predicted
    # Hexagons show density. A dot for each row would put real labels into the page.
    places = spread_out(axes.xaxis, predicted), spread_out(axes.yaxis, errors)
    axes.hexbin(*places, gridsize=26, mincnt=1, bins="log", cmap="viridis", linewidths=0.1)
    axes.axhline(0, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel="predicted", ylabel="actual minus predicted")
    yield Picture("Errors by prediction; brighter cells hold more rows", as_url(axes))
    axes = panel(3)
    axes.hist(
        errors, 40, range=tuple(np.quantile(errors, [0.01, 0.99])), weights=rows.weights, color=BLUE
    )
    axes.set(xlabel="actual minus predicted", ylabel="rows")
    yield Picture("The errors' spread, without the furthest 1% on each side", as_url(axes))


def curves_of(target: Target) -> list[int]:
    """The outputs that a response shows."""
    by_share = np.argsort(target.shares)[::-1][: len(COLOURS)].tolist()
    return [target.positive] if target.positive is not None else by_share or [0]


def response(found: Response, target: Target) -> Picture:
    axes, points = panel(max(2.5, 0.7 + 0.24 * len(found.categories))), found.points
    breaks = (
        np.flatnonzero(
            np.diff(points)
            > max(1.5 * np.median(np.diff(points, prepend=points[0])), _GAP * np.ptp(points))
        )
        + 1
    )
    for outputs, colour in zip(found.outputs.T[curves_of(target)], COLOURS, strict=False):
        if found.categories:
            axes.plot(outputs, points, "o", color=colour)
        elif found.is_joined:
            line = (np.insert(each, breaks, np.nan) for each in (points, outputs))
            axes.plot(*line, ".-", color=colour, markersize=3)
        else:
            axes.plot(points, outputs, "o", color=colour)
    if found.categories:
        axes.set_yticks(points, labels(found.categories, 18))
        axes.set_ylim(len(points) - 0.5, -0.5)
        axes.grid(axis="y", color=GREY, alpha=0.25)
    elif found.tick:
        _name_ticks(axes, points, list(map(found.tick, points)))
    elif len(points) <= 4:
        axes.set_xticks(points)
        axes.margins(x=0.2)
    return Picture(found.title, as_url(axes))


def legend(target: Target) -> list[tuple[str, str]]:
    """For the responses: what each colour stands for."""
    if not target.classes:
        return [(f"the predicted {target.name}", BLUE)]
    names = (f"the probability of {label_text(target.classes[k])}" for k in curves_of(target))
    return list(zip(names, COLOURS, strict=False))


def routing_weights(title: str, points: Floats, weights: Floats, thresholds: Floats) -> Picture:
    """`weights` is [n_nodes, n_points]."""
    axes = panel(2.2)
    colours = mpl.colormaps["winter"](np.linspace(0.25, 0.85, len(weights)))
    for line, colour in zip(weights, colours, strict=True):
        axes.plot(points, line, color=colour, linewidth=1.1)
    for threshold in thresholds[(thresholds > points[0]) & (thresholds < points[-1])]:
        axes.axvline(threshold, color=ORANGE, linestyle="--", linewidth=1)
    return Picture(title, as_url(axes))


def nodes(found: NodeMap) -> Iterator[Picture]:
    for title, points in (("Before", found.before), ("After", found.after)):
        axes, (x, y) = panel(3.2), (points[:-1] - points[-1]).T
        dots = axes.scatter(x, y, 45, found.covers, cmap="YlOrRd", edgecolors=GREY, linewidths=0.5)
        axes.plot(0, 0, "+", color=GREY, markersize=12)
        axes.set(aspect="equal", adjustable="datalim", xticks=[], yticks=[])
        axes.margins(0.15)
        axes.figure.colorbar(dots, label="importance to boosted trees", shrink=0.8)
        furthest = found.names[int(np.hypot(x, y).argmax())]
        note = f"; the furthest is {furthest}" * (points is found.after)
        yield Picture(f"{title} training{note}", as_url(axes))


def _name_ticks(axes: Any, points: Floats, names: Sequence[str]) -> None:
    """As many as fit side by side."""
    n_ticks = min(len(points), max(2, AXIS_CHARACTERS // (max(map(len, names)) + 2)))
    chosen = np.unique(np.searchsorted(points, np.linspace(points[0], points[-1], n_ticks) - 1e-9))
    if len(points) <= 31 and np.ptp(np.diff(points, prepend=points[0] - 1)) == 0:  # of a calendar
        chosen = np.arange(0, len(points), -(-len(points) // n_ticks))
    axes.set_xticks(points[chosen], [names[i] for i in chosen])
