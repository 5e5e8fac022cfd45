"""The column types: `number`, `time`, `time_of_day`, `category` and `text`.

Each module holds a type's record in the model file, which describes the column and says what is
unusual in it, and its `Block`, which reads cells and makes the graph's inputs. `base` says what a
type must offer. Nothing else switches on a column's type. `histograms` serves drift, and `ngrams`
serves `text`.
"""

from typing import Annotated

from pydantic import Field

from hdenet.columns.base import Column
from hdenet.columns.category import CategoryColumn
from hdenet.columns.number import NumberColumn
from hdenet.columns.text import TextColumn
from hdenet.columns.time import TimeColumn
from hdenet.columns.time_of_day import TimeOfDayColumn

TYPES: list[type[Column]] = [NumberColumn, TimeColumn, TimeOfDayColumn, CategoryColumn, TextColumn]
"""In the order in which the graph takes them."""

AnyColumn = Annotated[
    NumberColumn | TimeColumn | TimeOfDayColumn | CategoryColumn | TextColumn,
    Field(discriminator="kind"),
]
