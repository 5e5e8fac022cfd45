"""Deciding what each column of a training table is, or that it is useless."""

from dataclasses import replace
from datetime import date
from typing import Literal

import numpy as np

from hdenet.cells import dates
from hdenet.cells.arrays import read_numbers
from hdenet.columns import time as times
from hdenet.columns.base import Column
from hdenet.errors import CellError, quote
from hdenet.tables.header import UNNAMED
from hdenet_training.data import name_hints
from hdenet_training.data.columns import FITTERS, codes
from hdenet_training.data.columns.base import Context, advice
from hdenet_training.data.columns.category import why_not_categories
from hdenet_training.data.columns.text import is_text
from hdenet_training.data.columns.time import time_unit
from hdenet_training.data.raw_column import RawColumn
from hdenet_training.notes import Note

Kind = Literal["number", "time", "time_of_day", "category", "text"]


def describe(
    raw: RawColumn, forced: Kind | None, context: Context, notes: list[Note]
) -> Column | str:
    """The column's record, or the reason to leave it out."""
    if forced is None and is_index(raw.name):
        return "no name in the header, as an index has"
    kind = forced or _detect(raw, context, notes)
    found: Column | str = FITTERS[kind].fit(raw, replace(context, is_forced=forced is not None))
    return found


def _detect(raw: RawColumn, context: Context, notes: list[Note]) -> Kind:
    kind = kind_of(raw)
    if kind == "number" and not raw.unit:
        if _is_named_code(raw):
            return "category"
        raw.numbers(advice(raw.name))  # so that a typo is reported with its cures
        if time_unit(raw, is_time=context.is_time):
            return "time"
        return "category" if codes.are_long_codes(raw, raw.present_numbers) else kind
    if kind != "category" or raw.is_plain or why_not_categories(raw):
        return kind
    if obstacle := raw.quantities.obstacle:
        text = f"{quote(raw.name)} {obstacle}, so it is read as text. To have it read as numbers,"
        cure = "mend those cells."
        notes.append(Note(text, True, cure, cure))
        return "text"
    return "text" if is_text(raw) and not name_hints.is_id(raw.name) else kind


def is_index(name: str) -> bool:
    return name.startswith((UNNAMED, "__index_level_"))


def kind_of(raw: RawColumn) -> Kind:
    """The kind that the cells are written as. Reading them as that kind reports any typo."""
    if not raw.is_plain:
        if _mixes_dates_and_serials(raw):
            return "time"
        if raw.quantities.is_time_of_day:
            return "time_of_day"
        if raw.quantities.unit or raw.quantities.obstacle:
            return "number" if raw.quantities.unit else "category"
    if raw.holds_numbers:
        return "category" if raw.has_leading_zeros else "number"
    return "time" if raw.mostly(_is_time) else "category"


def _is_named_code(raw: RawColumn) -> bool:
    """Whether the name says id or code, and no cell is a fraction."""
    if not (name_hints.is_id(raw.name) or name_hints.is_code(raw.name)):
        return False
    values = read_numbers(raw.cells, raw.notation)[raw.rows]
    return not (values[np.isfinite(values)] % 1).any()


def _is_time(cell: object) -> bool:
    return dates.looks_like_time(cell) if isinstance(cell, str) else isinstance(cell, date)


def _mixes_dates_and_serials(raw: RawColumn) -> bool:
    """As a spreadsheet's column does when some of its cells have lost their format."""
    values, _, counts = raw.tally
    n_dates = n_serials = 0
    for value, count in zip(values, counts.tolist(), strict=True):
        try:
            is_date = _is_time(value)
            if not (is_date or np.isnan(times.to_seconds(value, raw.file_notation))):
                n_serials += count
            n_dates += is_date * count
        except CellError:
            return False
    return 0 < n_serials <= 9 * n_dates
