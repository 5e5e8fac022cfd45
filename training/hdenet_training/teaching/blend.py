"""Weighing the teachers on the validation rows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hdenet_training.network.calibration import minimise, surprise
from hdenet_training.network.examples import Examples
from hdenet_training.teaching.made_up_rows import MadeUpRows
from hdenet_training.teaching.teachers import Ensemble, Teacher

_WEIGHT_SPREAD = 2.5  # of a prior on the weights' logarithms, which counts on few rows
_LEAST_WEIGHT = 0.06  # a teacher with less is not worth the time that its answers take


class Blend:
    """A weighted mean of the teachers' outputs. Any quantiles are the ensemble's."""

    def __init__(self, ensemble: Ensemble, others: Sequence[Teacher], validation: Examples) -> None:
        self._n_values = len(ensemble.validation_outputs) - validation.loss.n_quantiles
        teachers: list[Teacher] = [ensemble, *others]
        weights = self._weights(teachers, validation)
        while len(teachers) > 1 and min(weights[1:]) < _LEAST_WEIGHT:
            del teachers[weights.index(min(weights[1:]), 1)]
            weights = self._weights(teachers, validation)
        self.teachers, self.weights = teachers, weights
        self.validation_outputs = self._mixed([each.validation_outputs for each in teachers])

    def answer(self, rows: MadeUpRows) -> Tensor:
        return self._mixed([each.answer(rows) for each in self.teachers])

    def _mixed(self, outputs: list[Tensor]) -> Tensor:
        mixed, values = outputs[0].clone(), (..., slice(self._n_values), slice(None))
        mixed[values] = sum(w * each[values] for w, each in zip(self.weights, outputs, strict=True))
        return mixed

    def _weights(self, teachers: list[Teacher], validation: Examples) -> list[float]:
        """The ensemble starts with half."""
        outputs = torch.stack([each.validation_outputs[: self._n_values] for each in teachers])
        start = torch.ones(len(teachers))
        start[0] = max(1, len(teachers) - 1)
        changes = torch.zeros(len(teachers), requires_grad=True)

        def weights() -> Tensor:
            return (start.log() + changes).softmax(dim=0)

        def cost() -> Tensor:
            blended = (outputs * weights()[:, None, None]).sum(dim=0, keepdim=True)
            return surprise(validation, blended) + (changes / _WEIGHT_SPREAD).square().sum() / 2

        minimise(cost, [changes])
        return weights().tolist()
