"""What a model file says about its columns, its target and its training."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]
TimeUnit = Literal["s", "ms", "us", "ns", "digits", "excel"]
TimePart = Literal["month", "day", "weekday", "hour"]
Task = Literal["classification", "regression"]
Label = bool | int | str

# A category column's nodes, as the graph numbers them.
MISSING_NODE, UNKNOWN_NODE, FIRST_CATEGORY_NODE = 0, 1, 2


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Histogram(Record):
    """Shares of rows. Bin i holds the values above edge i - 1, up to and including edge i."""

    edges: list[float]
    shares: list[float]


class _Column(Record):
    name: str
    missing_share: float


class _Measure(_Column):
    low: float
    high: float
    center: float
    """The median."""
    scale: float
    histogram: Histogram
    quantiles: list[float]
    """Evenly spaced quantiles, from which made-up rows are drawn."""

    def is_in_steps_of(self, step: float) -> bool:
        """Whether every stored value is a multiple of `step`, as whole numbers are of 1."""
        return not any(value % step for value in (self.low, self.high, *self.quantiles))


class NumberColumn(_Measure):
    kind: Literal["number"] = "number"
    marks: dict[DecimalMark, DecimalMark] = {}
    """For each separator that training had to interpret, the decimal mark it was read by."""


class TimeColumn(_Measure):
    """A time, held as the seconds since 1970 that the clocks of its zone show."""

    kind: Literal["time"] = "time"
    parts: list[TimePart]
    unit: TimeUnit | None = None
    """How training wrote a time as a number; `digits` is YYYYMMDD, with or without a time."""
    date_order: DateOrder | None = None
    zone: str | None = "UTC"
    """None if training's times had no zone. Format 1 stores none, and means UTC."""
    offsets: list[float] = []
    """In seconds. Without a zone, a time with one of these is read on its own clock."""


class CategoryColumn(_Column):
    kind: Literal["category"] = "category"
    categories: list[str]
    """Most frequent first."""
    shares: list[float]
    rare_share: float
    """The share of rows whose category was too rare to store."""
    exact_only: list[str] = []
    """Categories with a rare look-alike, such as 02116 beside 2116, that must stay distinct."""
    are_codes: bool = False
    """Whether all are whole numbers, which a spreadsheet may write with thousands separators."""

    @property
    def n_nodes(self) -> int:
        return FIRST_CATEGORY_NODE + len(self.categories)


Column = Annotated[NumberColumn | TimeColumn | CategoryColumn, Field(discriminator="kind")]


class Target(Record):
    name: str
    task: Task
    classes: list[Label] = []
    shares: list[float] = []
    positive: int | None = None
    """Of two classes, the index of the one that `threshold` applies to."""
    threshold: float = 0.5
    center: float = 0.0
    scale: float = 1.0


class Schema(Record):
    columns: list[Column]
    """In the training table's order."""
    target: Target
    na_tokens: list[str] = []
    components: list[list[float]] = []
    """Weights over the standardised number columns. Each weighted sum is one more input."""
    n_described_rows: int | None = None
    """How many rows the columns' statistics come from. Format 1 does not say."""

    @property
    def graph_columns(self) -> list[Column]:
        """The columns as the graph takes them: numbers, then times, then categories."""
        return sorted(self.columns, key=lambda c: ("number", "time", "category").index(c.kind))


class Validation(Record):
    method: str
    n_rows: int
    scores: dict[str, float]
    baseline: dict[str, float]
    """The same scores for always answering the class shares, or the mean."""
    predictions: Histogram
    """The mix of predicted classes (edges 0, 1, ...) or values."""
    margins: dict[str, float] = {}
    """Half the width of each score's 95% confidence interval. Format 1 has none."""


class Card(Record):
    """All that a model file holds besides its graph."""

    table: Schema
    preset: str
    seed: int
    n_rows: int
    left_out: dict[str, str]
    validation: Validation
    test_scores: dict[str, float] | None = None
    test_margins: dict[str, float] = {}
