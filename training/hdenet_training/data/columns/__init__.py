"""Fitting each column type: one `Fitter` in each of `number`, `time`, `time_of_day`, `category`
and `text`. `base` says what they share. `codes` and `time_zones` look closer at some cells."""

from typing import Any

from hdenet_training.data.columns.base import Fitter
from hdenet_training.data.columns.category import CategoryFitter
from hdenet_training.data.columns.number import NumberFitter
from hdenet_training.data.columns.text import TextFitter
from hdenet_training.data.columns.time import TimeFitter
from hdenet_training.data.columns.time_of_day import TimeOfDayFitter

FITTERS: dict[str, Fitter[Any]] = {
    "number": NumberFitter(),
    "time": TimeFitter(),
    "time_of_day": TimeOfDayFitter(),
    "category": CategoryFitter(),
    "text": TextFitter(),
}
