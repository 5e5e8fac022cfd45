"""Columns that were read in a way their owner may not mean."""

import shlex
from collections.abc import Iterator

from hdenet.cells.arrays import Floats
from hdenet.columns.time import TimeColumn
from hdenet.errors import quote
from hdenet.model.schema import Schema
from hdenet_training.data.columns import FITTERS
from hdenet_training.data.leaks import leaking_columns
from hdenet_training.data.options import TableOptions
from hdenet_training.notes import Note

_N_SAMPLE_ROWS = 20_000


def cautions(
    schema: Schema, values: Floats, labels: Floats, options: TableOptions, *, is_random: bool
) -> Iterator[Note]:
    """`is_random` says that the validation rows are drawn at random."""
    sample = values[:: len(values) // _N_SAMPLE_ROWS + 1]
    for column, cells in zip(schema.graph_columns, sample.T, strict=False):
        yield from FITTERS[column.kind].cautions(column, cells, options)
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
