"""What a model file says about its columns, its target and its training."""

from typing import Literal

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
    unused: list[str] = []
    """Columns of a wide table that are read and checked, but not fed to the graph."""

    @property
    def exposure_position(self) -> int | None:
        names = [column.name for column in self.graph_columns]
        return None if self.target.exposure is None else names.index(self.target.exposure)

    @property
    def graph_columns(self) -> list[Column]:
        """In the order of an encoded row: as the graph takes them, and then the unused."""
        unused = set(self.unused)
        return sorted(self.columns, key=lambda c: (c.name in unused, TYPES.index(type(c))))

    @property
    def fed_columns(self) -> list[Column]:
        return self.graph_columns[: len(self.columns) - len(self.unused)]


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


class TeacherScore(Record):
    name: str
    weight: float
    """In the blend that the student learned from."""
    loss: float


class Teaching(Record):
    """Losses are the model's main score, on rows that each model never saw."""

    teachers: list[TeacherScore]
    """The ensemble of networks comes first."""
    blend_loss: float
    student_loss: float
    n_made_up_rows: int
    shipped: Literal["student", "ensemble"]


class Card(Record):
    """All that a model file holds besides its graph."""

    table: Schema
    preset: str
    seed: int
    n_rows: int
    left_out: dict[str, str]
    validation: Validation
    teaching: Teaching | None = None
    test_scores: dict[str, float] | None = None
    test_margins: dict[str, float] = {}
