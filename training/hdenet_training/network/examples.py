"""Rows as tensors."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hdenet.model.cells import Floats
from hdenet.model.inputs import InputMaker
from hdenet.model.schema import MISSING_NODE, UNKNOWN_NODE, Schema
from hdenet_training.data.dataset import Rows
from hdenet_training.data.splits import Indices

_BLANKED_CELLS_PER_ROW, _MOST_BLANKED = 0.15, 0.02


@dataclass
class Examples:
    numbers: Tensor
    categories: Tensor
    labels: Tensor
    """Class indices, or standardised values."""
    weights: Tensor
    folds: Tensor

    @classmethod
    def of(cls, schema: Schema, rows: Rows, folds: Indices) -> "Examples":
        target = schema.target
        labels = torch.tensor((rows.labels - target.center) / target.scale, dtype=torch.float32)
        return cls(
            *network_inputs(schema, rows.values),
            labels.long() if target.classes else labels,
            torch.tensor(rows.weights, dtype=torch.float32),
            torch.tensor(folds),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | slice) -> "Examples":
        return Examples(*(getattr(self, field.name)[rows] for field in fields(self)))

    def to(self, device: torch.device) -> "Examples":
        return Examples(*(getattr(self, field.name).to(device) for field in fields(self)))

    def losses(self, outputs: Tensor) -> Tensor:
        """[n_members, n_outputs, n_rows] -> [n_members, n_rows], weighted."""
        if self.labels.is_floating_point():
            return (outputs[:, 0] - self.labels).square() * self.weights
        labels = self.labels.expand(len(outputs), -1)
        return F.cross_entropy(outputs, labels, reduction="none") * self.weights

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


def network_inputs(schema: Schema, values: Floats) -> tuple[Tensor, Tensor]:
    inputs = InputMaker(schema)(values)
    numbers = inputs.get("numbers", np.empty((len(values), 0), np.float32))
    categories = inputs.get("categories", np.empty((len(values), 0), np.int32))
    return torch.from_numpy(numbers), torch.from_numpy(categories)
