"""Fitting a column of times of day."""

from functools import partial

from hdenet.columns.time_of_day import TimeOfDayColumn, to_time_of_day
from hdenet_training.data.columns.base import Context, MeasureFitter, advice, measures, why_useless
from hdenet_training.data.raw_column import RawColumn


class TimeOfDayFitter(MeasureFitter[TimeOfDayColumn]):
    def fit(self, raw: RawColumn, context: Context) -> TimeOfDayColumn | str:
        read = partial(to_time_of_day, notation=raw.file_notation)
        seconds = raw.read(read, advice(raw.name))[raw.sample]
        return why_useless(seconds) or TimeOfDayColumn(name=raw.name, **measures(seconds))
