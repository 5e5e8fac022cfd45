"""The report's figures. Each function returns one, as an SVG in a data URL."""

import base64
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from hdenet.cells.arrays import Floats
from hdenet.columns.base import Column, Measure
from hdenet.errors import shorten
from hdenet.model.predictions import Predictions, label_text
from hdenet.model.scores import calibration, confusion
from hdenet.model.targets import Target
from hdenet_training.data.dataset import Rows
from hdenet_training.network.fitting import Fit
from hdenet_training.report.analysis import NodeMap

_BLUE, _ORANGE, _GREY = "#2f5fd0", "#d9731a", "#7b8496"
_COLOURS = [_BLUE, _ORANGE, "#1b9477", "#a347b5", "#c43d55", _GREY]
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hdenet",
    "text.parse_math": False,  # a dollar sign in a name is not TeX
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}
_MOST_CLASSES = 12


@contextmanager
def style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        yield


def learning_curves(fit: Fit) -> str:
    figure, (axes,) = _figure(1, 1, 4.6, 3.2)
    epochs = np.arange(1, len(fit.train_losses) + 1)
    axes.plot(epochs, fit.train_losses, color=_GREY, label="training")
    axes.plot(epochs, fit.validation_losses, color=_BLUE, label="validation")
    best = fit.kept_epoch
    axes.plot(epochs[best], fit.validation_losses[best], "o", color=_BLUE, label="kept")
    axes.set(xlabel="epoch", ylabel="loss")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return _url(figure)


def confusion_and_calibration(predictions: Predictions, rows: Rows) -> str:
    figure, (left, right) = _figure(1, 2, 9.2, 3.6)
    target = predictions.target
    shown = np.sort(np.argsort(target.shares)[::-1][:_MOST_CLASSES])
    counts = confusion(predictions, rows.labels)
    shares = (counts / counts.sum(axis=1, keepdims=True).clip(1))[np.ix_(shown, shown)]
    left.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
    for (i, j), share in np.ndenumerate(shares):
        colour = "white" if share > 0.55 else "black"
        text = f"{counts[shown[i], shown[j]]:,.0f}"
        left.text(j + 0.5, i + 0.5, text, ha="center", va="center", color=colour)
    names = [_label(label_text(target.classes[k]), 14) for k in shown]
    left.set_xticks(np.arange(len(shown)) + 0.5, names, rotation=45 if len(shown) > 4 else 0)
    left.set_yticks(np.arange(len(shown)) + 0.5, names)
    left.set(title="Confusion matrix", xlabel="predicted", ylabel="actual", ylim=(len(shown), 0))

    weights, claimed, observed = calibration(predictions, rows.labels, rows.weights)
    right.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1)
    right.plot(claimed, observed, color=_BLUE)
    right.scatter(claimed, observed, 15 + 150 * weights / weights.max(), _BLUE)
    right.set(title="Calibration", xlabel="predicted probability", ylabel="observed rate")
    return _url(figure)


def residuals(predictions: Predictions, rows: Rows) -> str:
    figure, (left, right) = _figure(1, 2, 9.2, 3.4)
    predicted = predictions.outputs[:, 0]
    errors = rows.labels - predicted
    # Hexagons show density. A dot for each row would put real labels into the page.
    left.hexbin(predicted, errors, gridsize=32, mincnt=1, bins="log", cmap="Blues", linewidths=0.1)
    left.axhline(0, color=_GREY, linestyle="--", linewidth=1)
    left.set(title="Residuals", xlabel="predicted", ylabel="actual minus predicted")
    right.hist(errors, 40, color=_BLUE)
    right.set(title="Their spread", xlabel="actual minus predicted", ylabel="rows")
    return _url(figure)


def importance(names: Sequence[str], values: Floats, target: Target) -> str:
    figure, (axes,) = _figure(1, 1, 9.2, 0.8 + 0.24 * len(names))
    axes.barh(range(len(names)), values, color=_BLUE)
    axes.set_yticks(range(len(names)), [_label(name, 40) for name in names])
    moved = "probability" if target.classes else "the prediction"
    axes.set(xlabel=f"mean change in {moved} when the column is shuffled", ylim=(len(names), -1))
    return _url(figure)


def responses(curves: Sequence[tuple[Column, Floats, Floats]], target: Target) -> str:
    n_rows = math.ceil(len(curves) / 3)
    figure, grid = _figure(n_rows, 3, 9.2, 2.6 * n_rows)
    by_share = np.argsort(target.shares)[::-1][: len(_COLOURS)].tolist()
    shown = [target.positive] if target.positive is not None else by_share or [0]
    names = (
        [f"P({label_text(target.classes[k])})" for k in shown] if target.classes else [target.name]
    )
    for axes, (column, points, outputs) in zip(grid, curves, strict=False):
        for k, name, colour in zip(shown, names, _COLOURS, strict=False):
            if column.levels:
                axes.plot(outputs[:, k], points, "o", color=colour, label=_label(name))
            else:
                axes.plot(points, outputs[:, k], color=colour, label=_label(name))
        axes.set_title(_label(column.name))
        if column.levels:
            axes.set_yticks(points, [_label(text, 14) for text in column.levels[: len(points)]])
            axes.set_ylim(len(points) - 0.5, -0.5)
            axes.grid(axis="y", color="#e6e9ef")
        elif isinstance(column, Measure) and isinstance(column.example(), str):
            ticks = np.linspace(points[0], points[-1], 4)
            axes.set_xticks(ticks, list(map(column.tick, ticks)), rotation=30)
    for axes in grid[len(curves) :]:
        axes.set_visible(False)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return _url(figure)


def routing_weights(
    panels: Sequence[tuple[Column, Floats, Sequence[tuple[str, Floats]], Floats]],
) -> str:
    """For each column: its points, each routing's [n_nodes, n_points], and tree thresholds."""
    n_routings = len(panels[0][2])
    figure, grid = _figure(len(panels), n_routings, min(9.2, 4.6 * n_routings), 2.3 * len(panels))
    for i, (column, points, routings, thresholds) in enumerate(panels):
        for axes, (kind, weights) in zip(grid[i * n_routings :], routings, strict=False):
            colours = mpl.colormaps["viridis"](np.linspace(0, 0.9, len(weights)))
            for line, colour in zip(weights, colours, strict=True):
                axes.plot(points, line, color=colour, linewidth=1.1)
            for threshold in thresholds[(thresholds > points[0]) & (thresholds < points[-1])]:
                axes.axvline(threshold, color=_ORANGE, linestyle="--", linewidth=1)
            axes.set_title(f"{_label(column.name, 24)}: {kind}")
    return _url(figure)


def nodes(found: NodeMap) -> str:
    figure, grid = _figure(1, 2, 9.2, 4)
    for axes, title, points in zip(
        grid, ("Before", "After"), (found.before, found.after), strict=True
    ):
        x, y = (points[:-1] - points[-1]).T
        dots = axes.scatter(x, y, 45, found.covers, cmap="YlOrRd", edgecolors=_GREY, linewidths=0.5)
        axes.plot(0, 0, "+", color="black", markersize=10)
        axes.set(title=f"{title} training", aspect="equal", adjustable="datalim")
        axes.margins(0.15)
    for i in np.argsort(np.hypot(x, y))[-4:]:
        place = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center", "fontsize": 7}
        grid[1].annotate(_label(found.names[i], 36), (x[i], y[i]), **place)
    figure.colorbar(dots, ax=grid, label="cover in boosted trees", shrink=0.8)
    return _url(figure)


def _label(text: str, length: int = 30) -> str:
    return shorten("".join(c if c.isprintable() else " " for c in text), length)


def _figure(n_rows: int, n_columns: int, width: float, height: float) -> tuple[Figure, list[Any]]:
    figure = Figure((width, height), layout="constrained")
    return figure, list(figure.subplots(n_rows, n_columns, squeeze=False).flat)


def _url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
