"""The columns that a prediction must follow: in one direction, or in proportion."""

from collections.abc import Callable, Sequence

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.columns.base import Column
from hdenet.columns.number import NumberColumn, to_exposure
from hdenet.errors import HdenetError, quote
from hdenet.model.targets import Target
from hdenet_training.data.options import TableOptions
from hdenet_training.data.raw_column import RawColumn


def read_exposures(raw: RawColumn) -> Floats:
    exposures = raw.numbers()
    if (raw.rows & ~(exposures > 0)).any():
        raw.read(lambda cell: to_exposure(cell, raw.notation))  # which raises, and says why
    return np.where(raw.rows, exposures, 1.0)


def with_rules(target: Target, options: TableOptions, spelling: Callable[[str], str]) -> Target:
    """`spelling` gives the table's own for a column's name."""
    rising, falling = (
        list(dict.fromkeys(map(spelling, names)))
        for names in (options.increasing, options.decreasing)
    )
    if target.classes and (options.exposure is not None or options.loss != "auto"):
        raise HdenetError("--loss and --exposure need a regression; pass --task regression")
    if len(target.classes) > 2 and (rising or falling):
        raise HdenetError(
            f"--increasing and --decreasing need a value or two classes, not {len(target.classes)}"
        )
    exposure = None if options.exposure is None else spelling(options.exposure)
    if both := set(rising) & set(falling):
        raise HdenetError(f"{quote(min(both))} is given to both --increasing and --decreasing")
    if exposure in (*rising, *falling):
        raise HdenetError(f"{quote(exposure)} is the exposure, which takes no other constraint")
    update = {"increasing": rising, "decreasing": falling, "exposure": exposure}
    return target.model_copy(update=update)


def check_columns(target: Target, columns: Sequence[Column], left_out: dict[str, str]) -> None:
    by_name = {column.name: column for column in columns}
    for name in (*target.increasing, *target.decreasing):
        column = by_name.get(name)
        if isinstance(column, NumberColumn) or (column and {*column.levels} == {"true", "false"}):
            continue
        reason = (
            f"is read as {column.TITLE}; give its levels as numbers in their order"
            if column
            else ""
        )
        reason = reason or f"is left out ({left_out.get(name, 'it is the target')})"
        raise HdenetError(
            f"--increasing and --decreasing need numbers or booleans, but {quote(name)} {reason}"
        )
