"""What a teacher is, and the ensemble as one.

A teacher is a model for each validation fold, fitted without that fold's rows. It answers as the
network does before any softmax: with a logit for each class, or a value on the loss's scale.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from hdenet_training.data.splits import ALWAYS_TRAINED
from hdenet_training.network.fitting import Fit, left_out_folds
from hdenet_training.network.hardware import working_dtype
from hdenet_training.teaching.made_up_rows import MadeUpRows

_TILE_ROWS = 512


class Teacher(ABC):
    name: str
    validation_outputs: Tensor
    """[n_outputs, n_validation_rows], each from the model that never saw the row."""

    @abstractmethod
    def answer(self, rows: MadeUpRows) -> Tensor:
        """[n_folds, n_outputs, n_rows]"""


class Ensemble(Teacher):
    """The only teacher that has quantiles among its outputs."""

    name = "networks"

    def __init__(self, fits: Sequence[Fit], device: torch.device) -> None:
        """Their outputs add up."""
        self._fits, self._device = fits, device
        self.validation_outputs = torch.stack([fit.validation_outputs for fit in fits]).sum(dim=0)

    @torch.no_grad()
    def answer(self, rows: MadeUpRows) -> Tensor:
        examples, device, answers = rows.examples.to(self._device), self._device, []
        n_folds = len(examples.fold_range)
        for fit in self._fits:
            network = fit.network.to(device)
            tangents, dtype = network.embeddings.tangents(), working_dtype(device)
            tiles = (examples[i : i + _TILE_ROWS] for i in range(0, len(examples), _TILE_ROWS))
            outputs = [network(t.numbers, t.categories, t.texts, dtype, tangents) for t in tiles]
            network.cpu()
            is_own = (left_out_folds(fit.recipe, n_folds) == torch.arange(n_folds)).float()
            shares = is_own / is_own.sum(dim=0)
            answers.append(torch.einsum("mf,mor->for", shares, torch.cat(outputs, dim=2).cpu()))
        return torch.stack(answers).sum(dim=0)


class FoldModels(Teacher):
    """A teacher from another library, which is fitted once for each fold."""

    @abstractmethod
    def outputs(self, rows: MadeUpRows, fold: int) -> Tensor:
        """[n_outputs, n_rows]"""

    def answer(self, rows: MadeUpRows) -> Tensor:
        return torch.stack([self.outputs(rows, fold) for fold in rows.examples.fold_range])

    def validate(self, real: MadeUpRows) -> None:
        """Once the models are fitted. `real` holds every row."""
        folds = real.examples.folds
        found = [self.outputs(real.subset(folds == k), k) for k in real.examples.fold_range]
        by_fold = folds[folds != ALWAYS_TRAINED].argsort(stable=True)
        self.validation_outputs = torch.cat(found, dim=1)[:, by_fold.argsort()]


def logits(raw: NDArray[Any], n_classes: int) -> Tensor:
    """[n_outputs, n_rows] from a library's raw scores, which for two classes are the log odds."""
    outputs = torch.tensor(raw, dtype=torch.float32).reshape(len(raw), -1).T
    return torch.cat([-outputs, outputs]) / 2 if n_classes == 2 and len(outputs) == 1 else outputs
