"""Reading a target column against a model's classes, and checking the rows' weights."""

import math
from dataclasses import replace

from hdenet.cells.arrays import (
    Cells,
    Floats,
    cell_of,
    read_cells,
    read_numbers,
    refused,
    why_refused,
)
from hdenet.cells.categories import UNKNOWN, Codes
from hdenet.cells.notation import Notation
from hdenet.cells.numbers import is_missing_word, to_number
from hdenet.errors import DataError, Problem
from hdenet.model.predictions import label_text
from hdenet.model.targets import Target


def read_labels(target: Target, cells: Cells, notation: Notation) -> Floats:
    """Class indices, or values; NaN where a row has no label.

    A class that the model lacks has the index after the last.
    """
    notation = replace(notation, unit=target.unit)
    codes = Codes([label_text(label) for label in target.classes], notation)
    exact = {label: float(i) for i, label in enumerate(target.classes) if isinstance(label, str)}

    def read(cell: object) -> float:
        if target.task == "regression":
            return to_number(cell, notation)
        code = exact[cell] if isinstance(cell, str) and cell in exact else codes.read(cell)
        if code != UNKNOWN:
            return code
        if isinstance(cell, str) and is_missing_word(cell, notation):
            return math.nan
        return len(target.classes)

    is_regression = target.task == "regression"
    labels = read_numbers(cells, notation) if is_regression else read_cells(cells, read)
    if (bad := refused(labels)).any():
        row = int(bad.argmax())
        raise DataError.of([Problem(row, target.name, why_refused(cell_of(cells, row), read))])
    return labels


def weight_problem(weights: Floats, name: str) -> Problem | None:
    """The first that cannot weigh its row."""
    bad = refused(weights) | ~(weights >= 0)
    if not bad.any():
        return None
    return Problem(int(bad.argmax()), name, "a weight must be a number, 0 or more")
