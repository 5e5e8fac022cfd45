"""Rows as tensors."""

from dataclasses import dataclass, fields

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from hdenet.cells.arrays import Floats
from hdenet.columns.category import MISSING_NODE, UNKNOWN_NODE
from hdenet.model.inputs import INPUT_TYPES, InputMaker
from hdenet.model.layout import Layout
from hdenet.model.schema import Schema
from hdenet_training.data.dataset import Rows
from hdenet_training.data.splits import Indices

_BLANKED_CELLS_PER_ROW, _MOST_BLANKED = 0.15, 0.02


@dataclass
class Examples:
    numbers: Tensor
    categories: Tensor
    texts: Tensor
    """[n_rows, n_folds, n_text_columns * n_coordinates], as each fold's members see them."""
    labels: Tensor
    """Class indices, or standardised values."""
    weights: Tensor
    folds: Tensor

    @classmethod
    def of(
        cls, schema: Schema, rows: Rows, folds: Indices, texts: NDArray[np.float32]
    ) -> "Examples":
        target = schema.target
        labels = torch.tensor((rows.labels - target.center) / target.scale, dtype=torch.float32)
        return cls(
            *network_inputs(schema, rows.values)[:2],
            torch.from_numpy(texts).flatten(2),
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


def network_inputs(schema: Schema, values: Floats) -> tuple[Tensor, Tensor, Tensor]:
    """Numbers, categories and texts. Every member sees the same."""
    inputs = InputMaker(Layout(schema))(values)
    numbers, categories, texts = (
        torch.from_numpy(inputs.get(name, np.empty((len(values), 0), kind)))
        for name, kind in INPUT_TYPES.items()
    )
    return numbers, categories, texts[:, None]
