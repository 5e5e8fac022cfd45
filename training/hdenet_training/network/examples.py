"""Rows as tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hdenet.cells.arrays import Floats
from hdenet.columns.category import MISSING_NODE, UNKNOWN_NODE
from hdenet.model.inputs import INPUT_TYPES, InputMaker
from hdenet.model.layout import Layout
from hdenet.model.schema import Schema
from hdenet_training.data.amounts import smoothed
from hdenet_training.data.dataset import Rows
from hdenet_training.data.splits import ALWAYS_TRAINED, Indices
from hdenet_training.network.losses import LOSSES, Labels, Loss

_BLANKED_CELLS_PER_ROW, _MOST_BLANKED = 0.15, 0.02


@dataclass
class Examples:
    numbers: Tensor
    categories: Tensor
    texts: Tensor
    """[n_rows, n_folds, n]: texts' and long categories' coordinates, as each fold sees them."""
    labels: Tensor
    exposures: Tensor
    places: Tensor
    """These three are as in `Labels`."""
    weights: Tensor
    folds: Tensor
    loss: Loss

    @classmethod
    def of(
        cls, schema: Schema, rows: Rows, folds: Indices, texts: NDArray[np.float32]
    ) -> "Examples":
        target, position = schema.target, schema.exposure_position
        exposures = np.ones(len(rows)) if position is None else rows.values[:, position]
        ranges = target.ranges
        places = ranges.place(smoothed(ranges, rows.labels)) if ranges else rows.labels
        parts = (
            (rows.labels - target.center) / target.scale,
            exposures / target.mean_exposure,
            places,
        )
        labels = Labels(*(torch.tensor(part, dtype=torch.float32) for part in parts))
        if target.classes:
            labels = labels._replace(values=labels.values.long())
        return cls(
            *network_inputs(schema, rows.values)[:2],
            torch.from_numpy(texts),
            *labels,
            torch.tensor(rows.weights, dtype=torch.float32),
            torch.tensor(folds),
            LOSSES[target.loss](target, labels),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(torch.cat(v) if isinstance(v[0], Tensor) else v[0] for v in fields))  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | slice) -> Self:
        return self._changed(lambda tensor: tensor[rows])

    def to(self, device: torch.device) -> Self:
        return self._changed(lambda tensor: tensor.to(device))

    @property
    def fold_range(self) -> range:
        return range(self.texts.shape[1])

    @property
    def is_trainable(self) -> Tensor:
        """Whether some member trains on each."""
        return (self.folds == ALWAYS_TRAINED) | (len(self.fold_range) > 1)

    def trainable(self) -> "Examples":
        return self if len(self.fold_range) > 1 else self[self.is_trainable]

    def validation(self) -> "Examples":
        return self[self.folds != ALWAYS_TRAINED]

    def matrix(self, fold: int) -> NDArray[np.float32]:
        """Numbers, categories' nodes and coordinates side by side, as a fold's models see them."""
        return torch.cat([self.numbers, self.categories, self.texts[:, fold]], dim=1).numpy()

    def plain_labels(self) -> tuple[Tensor, Tensor]:
        """Labels and weights for a learner that knows of no exposure."""
        labels, weights = self.loss.without_exposure(self.truth)
        return labels, weights * self.weights

    @property
    def truth(self) -> Labels:
        return Labels(self.labels, self.exposures, self.places)

    def losses(self, outputs: Tensor) -> Tensor:
        """[n_members, n_outputs, n_rows] -> [n_members, n_rows], weighted."""
        return self.loss(outputs, self.truth) * self.weights

    def objectives(self, outputs: Tensor) -> tuple[Tensor, Tensor | None]:
        """What training lowers, unweighted: the value's loss, and any quantiles'."""
        return self.loss(outputs, self.truth), self.loss.of_quantiles(outputs, self.truth)

    def _changed(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(*(change(v) if isinstance(v, Tensor) else v for v in vars(self).values()))  # type: ignore[arg-type]

    def blank_some_cells(self) -> None:
        """Give the missing and unknown nodes examples, which the table itself may never do."""
        n_columns = self.numbers.shape[1] + self.categories.shape[1]
        rate = min(_MOST_BLANKED, _BLANKED_CELLS_PER_ROW / n_columns)
        for cells, blank in (
            (self.numbers, torch.nan),
            (self.categories, MISSING_NODE),
            (self.categories, UNKNOWN_NODE),
        ):
            if cells.numel():
                count = int(rate * cells.numel()) + 1
                cells.view(-1)[torch.randint(cells.numel(), (count,)).to(cells.device)] = blank


@dataclass
class Lessons(Examples):
    """What a student trains on. It has a member for each fold."""

    answers: Tensor
    """[n_rows, n_folds, n_outputs]: the teachers'."""
    label_shares: Tensor
    """How much a row's own label counts beside those. A made-up row's counts for nothing."""

    def objectives(self, outputs: Tensor) -> tuple[Tensor, Tensor | None]:
        answers = self.answers.permute(1, 2, 0)
        values = self.loss.divergence(outputs, answers).lerp(
            self.loss(outputs, self.truth), self.label_shares
        )
        return values, (outputs - answers)[:, 1:].abs().mean(1) if self.loss.n_quantiles else None


def network_inputs(schema: Schema, values: Floats) -> tuple[Tensor, Tensor, Tensor]:
    """Numbers, categories and texts. Every member sees the same."""
    inputs = InputMaker(Layout(schema))(values)
    numbers, categories, texts = (
        torch.from_numpy(inputs.get(name, np.empty((len(values), 0), kind)))
        for name, kind in INPUT_TYPES.items()
    )
    return numbers, categories, texts[:, None]
