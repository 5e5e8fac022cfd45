"""How the mean prediction follows one column, over the values that the column really has."""

import calendar
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.cells.zones import DAY
from hdenet.columns.base import Measure
from hdenet.columns.time import TimeColumn
from hdenet.model.compiled import CompiledModel
from hdenet_training.compiler.export import decoded

_N_POINTS, _N_SHOWN_CATEGORIES, _FEW_VALUES = 60, 10, 10
_FENCE = 3  # interquartile ranges
_MONDAY = 4 * DAY
# For each part of a time: its title, times that differ in it, and their labels.
_PARTS = {
    "month": ("month", np.arange(12) * 31 * DAY, calendar.month_abbr[1:]),
    "day": ("day of the month", np.arange(31) * DAY, [str(day) for day in range(1, 32)]),
    "weekday": ("weekday", _MONDAY + np.arange(7) * DAY, calendar.day_abbr[:]),
    "hour": ("hour", np.arange(24) * 3600, [str(hour) for hour in range(24)]),
}


@dataclass
class Response:
    title: str
    points: Floats
    outputs: Floats
    """[n_points, n_outputs]"""
    categories: Sequence[str] = ()
    """If the points are categories."""
    tick: Callable[[float], str] | None = None
    """If they are not written as numbers."""
    is_joined: bool = True


def grid(cells: Floats, n_points: int = _N_POINTS) -> Floats:
    """Values that occur, evenly spread over the range that leaves the outliers out."""
    present = cells[~np.isnan(cells)]
    if len(levels := np.unique(present)) <= _FEW_VALUES:
        return levels
    lower, upper = np.quantile(levels, [0.25, 0.75])
    fences = lower - _FENCE * (upper - lower), upper + _FENCE * (upper - lower)
    low, high = np.quantile(present, [0.005, 0.995]).clip(*fences)
    low, high = (low, high) if low < high else fences
    levels = levels[(levels >= low) & (levels <= high)]
    places = np.searchsorted(levels, np.linspace(levels[0], levels[-1], n_points))
    return np.asarray(levels[np.unique(places)])


def responses(model: CompiledModel, sample: Floats, n_rows: int, j: int) -> Iterator[Response]:
    """Each point is the mean over the `sample`'s first rows. A text has none."""
    column, values = model.schema.graph_columns[j], sample[:n_rows]
    if column.levels:
        shown = column.levels[:_N_SHOWN_CATEGORIES]
        points = np.arange(len(shown), dtype=np.float64)
        title = column.name + f": the {len(shown)} most frequent" * (
            len(shown) < len(column.levels)
        )
        yield Response(title, points, _outputs(model, values, j, points), shown)
    elif isinstance(column, Measure) and len(points := grid(sample[:, j])):
        tick = column.tick if isinstance(column.example(), str) else None
        if isinstance(column, TimeColumn) and column.parts:
            yield from _of_time(model, values, j, column, points)
        else:
            outputs, is_joined = _outputs(model, values, j, points), len(points) > _FEW_VALUES
            yield Response(column.name, points, outputs, tick=tick, is_joined=is_joined)


def _of_time(
    model: CompiledModel, values: Floats, j: int, column: TimeColumn, points: Floats
) -> Iterator[Response]:
    """The network sees the trend and each part of the calendar apart, so each is moved alone."""
    sources = model.encoder.layout.number_sources()
    trend, *parts = (k for k, source in enumerate(sources) if source is column)
    outputs = _outputs(model, values, j, points, trend)
    yield Response(f"{column.name}: trend", points, outputs, tick=column.tick)
    for part, k in zip(column.parts, parts, strict=True):
        title, times, labels = _PARTS[part]
        yield Response(
            f"{column.name}: {title}",
            np.arange(len(times), dtype=np.float64),
            _outputs(model, values, j, times.astype(np.float64), k),
            tick=lambda i, labels=labels: labels[round(i)],  # type: ignore[misc]
        )


def _outputs(
    model: CompiledModel, values: Floats, j: int, points: Floats, only: int | None = None
) -> Floats:
    """With column j set to each point, or `only` that one of the graph's numbers."""
    rows = np.tile(values, (len(points), 1))
    rows[:, j] = points.repeat(len(values))
    inputs = model.inputs(rows)
    if only is not None:
        moved = inputs["numbers"][:, only]
        inputs = model.inputs(np.tile(values, (len(points), 1)))
        inputs["numbers"][:, only] = moved
    outputs = decoded(model.schema, model.session.run(inputs, len(rows)), rows).outputs
    return np.asarray(outputs.reshape(len(points), len(values), -1).mean(axis=1, dtype=np.float64))
