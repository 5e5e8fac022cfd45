"""Columns that were read in a way their owner may not mean."""

import shlex
from collections.abc import Iterator

import numpy as np

from hdenet.errors import quote
from hdenet.model.cells import Floats
from hdenet.model.schema import CategoryColumn, Schema, TimeColumn
from hdenet_training.data import name_hints
from hdenet_training.data.codes import look_like_codes
from hdenet_training.data.leaks import leaking_columns
from hdenet_training.data.options import TableOptions
from hdenet_training.data.roles import PARTS
from hdenet_training.data.time_columns import unix_unit
from hdenet_training.notes import Note

_N_SAMPLE_ROWS = 20_000
_SERIALS = 36_526, 51_136  # 2000 to 2040


def cautions(
    schema: Schema, values: Floats, labels: Floats, options: TableOptions, *, is_random: bool
) -> Iterator[Note]:
    """`is_random` says that the validation rows are drawn at random."""
    sample = values[:: len(values) // _N_SAMPLE_ROWS + 1]
    for column, cells in zip(schema.graph_columns, sample.T, strict=True):
        if isinstance(column, CategoryColumn):
            yield from _of_categories(column)
        elif isinstance(column, TimeColumn):
            yield from _of_times(column, options)
        elif column.name not in options.numerical:
            yield from _of_numbers(column.name, cells[~np.isnan(cells)])
    for name in leaking_columns(schema, values, labels):
        yield Note(
            f"{quote(name)} alone gives the label away. If it is only known afterwards, it is a "
            "leak:",
            is_warning=True,
            option=f"pass --ignore {shlex.quote(name)}",
            parameter="drop it from X",
        )
    times = [column.name for column in schema.columns if isinstance(column, TimeColumn)]
    if times and is_random:
        yield Note(
            f"{quote(times[0])} is a time, but the validation rows are drawn at random, so their "
            "scores may flatter. If the model is to predict later rows,",
            is_warning=True,
            option=f"pass --time {shlex.quote(times[0])}",
            parameter=f"pass time=X[{times[0]!r}] to fit",
        )


def _of_categories(column: CategoryColumn) -> Iterator[Note]:
    if len(column.categories) > 1 and {text.lower() for text in column.categories} <= PARTS.keys():
        yield Note(
            f"{quote(column.name)} is learned from like any other column. If it marks the rows "
            "to train and test on,",
            is_warning=True,
            option=f"pass --split {shlex.quote(column.name)}",
            parameter="pass it to fit as split=",
        )


def _of_times(column: TimeColumn, options: TableOptions) -> Iterator[Note]:
    cures = "pass --timezone ZONE", "pass timezone="
    if column.offsets:
        text = (
            f"{quote(column.name)} holds times from several zones, and the label follows their "
            "local hours, so each is read on its own clock. Keep sending local offsets or, to "
            "read all times in one zone,"
        )
        yield Note(text, True, *cures)
    elif not options.timezone and column.zone and column.zone[0] in "+-":
        text = (
            f"{quote(column.name)} is read at its one offset, {column.zone}. If the place's "
            "clocks change in summer,"
        )
        yield Note(text, True, *cures)


def _of_numbers(name: str, values: Floats) -> Iterator[Note]:
    if not len(values) or name_hints.is_amount(name):
        return
    if look_like_codes(values):
        yield Note(
            f"{quote(name)} is read as a quantity, but its whole numbers look like codes. If they "
            "are,",
            is_warning=True,
            option=f"pass --categorical {shlex.quote(name)}",
            parameter=f"pass categorical=[{name!r}]",
        )
    elif name_hints.is_time(name) and _SERIALS[0] <= values.min() and values.max() <= _SERIALS[1]:
        yield Note(
            f"{quote(name)} is read as a quantity. If it holds Excel's serials, end its name in "
            '"date", so that its weekdays are learned.',
            is_warning=True,
        )
    elif unix_unit(values, 1e9, 2.2e9):
        yield Note(
            f"{quote(name)} is read as a quantity. If it holds Unix times, end its name in "
            '"time", so that its hours and weekdays are learned.',
            is_warning=True,
        )
