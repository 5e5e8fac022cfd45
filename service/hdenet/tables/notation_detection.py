"""What a file's own cells prove about its notation."""

from collections.abc import Iterable
from dataclasses import replace

from hdenet.cells import dates, numbers, units
from hdenet.cells.arrays import Cells, distinct, holds, is_arrow, is_text
from hdenet.cells.notation import Notation

_N_ROWS = 20_000
_N_TEXTS = 400  # of each column


def detect_notation(notation: Notation, columns: Iterable[Cells]) -> Notation:
    """Add the decimal marks and date orders that these columns prove, if none is known yet."""
    samples = [cells[:_N_ROWS] for cells in columns if not is_arrow(cells) or is_text(cells)]
    marks, orders = set(notation.marks), set(notation.orders)
    is_open = not (notation.decimal or marks)
    if is_open and (notation.has_semicolons or any(holds(cells, ",") for cells in samples)):
        for cells in samples:
            if all(map(numbers.looks_like_number, _without_units(cells[:10], notation))):
                texts = _without_units(cells, notation)
                if 10 * sum(map(numbers.looks_like_number, texts)) >= 9 * len(texts):
                    marks |= numbers.shown_marks(texts)
    if not (notation.date_order or orders):
        for cells in samples:
            may_be_dates = holds(cells, "/") or holds(cells, "-")
            if may_be_dates and any(map(dates.has_two_orders, _texts(cells[:100], notation)[:3])):
                orders |= dates.shown_orders(_texts(cells, notation))
    return replace(notation, marks=frozenset(marks), orders=frozenset(orders))


def _without_units(cells: Cells, notation: Notation) -> list[str]:
    return [units.split(text)[0] for text in _texts(cells, notation)[:_N_TEXTS]]


def _texts(cells: Cells, notation: Notation) -> list[str]:
    texts = (cell for cell in distinct(cells)[0] if isinstance(cell, str))
    return [text for text in texts if not numbers.is_missing_word(text, notation)]
