"""Fitting a column of dates and times."""

from collections.abc import Iterator

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.cells.zones import DAY, offsets_at
from hdenet.columns import time as times
from hdenet.columns.time import PARTS, TimeColumn, TimePart, TimeUnit, calendar_parts
from hdenet.errors import quote
from hdenet_training.data import name_hints
from hdenet_training.data.columns.base import (
    Context,
    MeasureFitter,
    advice,
    measures,
    why_useless,
)
from hdenet_training.data.columns.time_zones import Times, from_cells
from hdenet_training.data.options import TableOptions
from hdenet_training.data.raw_column import RawColumn
from hdenet_training.notes import Note

# A calendar part is kept only if the table spans enough of its cycles to tell it from the trend.
_MIN_SPANS: dict[TimePart, float] = {
    "month": 180 * DAY,
    "day": 60 * DAY,
    "weekday": 7 * DAY,
    "hour": DAY,
}


class TimeFitter(MeasureFitter[TimeColumn]):
    def fit(self, raw: RawColumn, context: Context) -> TimeColumn | str:
        if unit := raw.holds_numbers and time_unit(raw, is_time=context.is_time):
            found = _from_numbers(raw.numbers()[raw.sample], unit, context.zone)
        else:
            found = from_cells(raw, context.zone, context.labels, advice(raw.name))
        return why_useless(found.seconds) or TimeColumn(
            name=raw.name,
            parts=_parts(found.seconds),
            unit=found.unit,
            date_order=raw.notation.order if found.unit is None else None,
            zone=found.zone,
            offsets=found.offsets,
            **measures(found.seconds),
        )

    def restricted(self, column: TimeColumn, raw: RawColumn, values: Floats) -> TimeColumn | None:
        found = super().restricted(column, raw, values)
        return found and found.model_copy(update={"parts": _parts(values)})

    def cautions(self, column: TimeColumn, values: Floats, options: TableOptions) -> Iterator[Note]:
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


def time_unit(raw: RawColumn, *, is_time: bool = False) -> TimeUnit | None:
    """The unit in which these numbers are times, if they are. `is_time` is the user's word."""
    name, values = raw.name, raw.present_numbers
    if not len(values):
        return None
    low, high = values.min(), values.max()
    is_whole = not (values % 1).any()
    may_be_digits = is_whole and {str(int(low))[:2], str(int(high))[:2]} <= {"19", "20"}
    if may_be_digits and not any(
        np.isnan(times.from_unit(value, "digits")) for value in np.unique(values).tolist()
    ):
        return "digits"
    are_serials = not np.isnan([times.from_unit(end, "excel") for end in (low, high)]).any()
    if are_serials and (is_time or name_hints.is_date(name)) and high >= times.EXCEL_1970:
        return "excel"
    unit = unix_unit(values)
    if unit and (is_time or name_hints.is_time(name)):
        return unit
    # Amounts can be as large, and as round, but are not all multiples of 60.
    if unit and len(np.unique(values)) >= 10 and not (values / times.PER_SECOND[unit] % 60).any():
        return unit if low / times.PER_SECOND[unit] >= 1e9 else None
    return None


def unix_unit(values: Floats, earliest: float = 1e8, latest: float = 4.1e9) -> TimeUnit | None:
    """The unit in which all the numbers are Unix times, by default from 1973 to 2099."""
    for unit, per_second in times.PER_SECOND.items():
        if earliest <= values.min() / per_second and values.max() / per_second <= latest:
            return unit
    return None


def _from_numbers(values: Floats, unit: TimeUnit, zone: str | None) -> Times:
    levels, index = np.unique(values, return_inverse=True)
    seconds = np.array([times.from_unit(level, unit) for level in levels.tolist()])[index]
    if unit not in times.PER_SECOND:
        return Times(seconds, zone, unit)
    return Times(seconds + offsets_at(seconds, zone or "UTC"), zone or "UTC", unit)


def _parts(seconds: Floats) -> list[TimePart]:
    present = seconds[~np.isnan(seconds)]
    spreads = dict(zip(PARTS, np.ptp(calendar_parts(present), axis=1), strict=True))
    if not spreads["day"]:  # the dates stand for months, whose first weekday means nothing
        spreads["weekday"] = 0
    return [part for part in PARTS if spreads[part] and np.ptp(present) >= _MIN_SPANS[part]]
