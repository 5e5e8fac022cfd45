"""Whole numbers that are codes rather than quantities."""

import re
from itertools import compress

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet_training.data import name_hints
from hdenet_training.data.raw_column import RawColumn

EXACT_LIMIT = 2.0**53  # past it, a float cannot tell neighbouring whole numbers apart
_DIGITS = re.compile(r"-?[0-9]+")
_ROWS_PER_CODE = 5


def are_long_codes(raw: RawColumn, values: Floats) -> bool:
    """Whether the cells are written out in more digits than a number can hold, as ids are."""
    if np.abs(values).max(initial=0) < EXACT_LIMIT:
        return False
    cells, _, counts = raw.tally
    if any(isinstance(cell, float) and cell == cell for cell in compress(cells, counts)):
        return False
    texts = [text for text in raw.categories if _DIGITS.fullmatch(text)]
    are_merged = len(np.unique(values)) < len(texts)
    is_one_width = len(set(map(len, texts))) == 1 and not name_hints.is_amount(raw.name)
    return are_merged or is_one_width


def look_like_codes(values: Floats) -> bool:
    """Whether a few long, equally wide, unround numbers repeat, with gaps between them."""
    levels = np.unique(values)
    if not 3 <= len(levels) <= len(values) / _ROWS_PER_CODE or levels[0] < 100:
        return False
    is_one_width = len(f"{levels[0]:.0f}") == len(f"{levels[-1]:.0f}")
    are_years = levels[0] >= 1800 and levels[-1] <= 2100
    are_round = np.mean(levels % 5 == 0) > 0.8
    are_sparse = len(levels) < np.ptp(levels) / (2 if levels[0] >= 1000 else 20)
    return bool(is_one_width and are_sparse and not (are_years or are_round or (levels % 1).any()))
