"""What a model file says about its columns, its target and its training."""

from hdenet.columns import TYPES, AnyColumn
from hdenet.columns.base import Column
from hdenet.columns.histograms import Histogram, Record
from hdenet.model.targets import Target


class Schema(Record):
    columns: list[AnyColumn]
    """In the training table's order."""
    target: Target
    na_tokens: list[str] = []
    components: list[list[float]] = []
    """Weights over the standardised number columns. Each weighted sum is one more input."""
    n_described_rows: int | None = None
    """How many rows the columns' statistics come from. Format 1 does not say."""

    @property
    def exposure_position(self) -> int | None:
        names = [column.name for column in self.graph_columns]
        return None if self.target.exposure is None else names.index(self.target.exposure)

    @property
    def graph_columns(self) -> list[Column]:
        """The columns as the graph takes them."""
        return sorted(self.columns, key=lambda column: TYPES.index(type(column)))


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
