"""The losses. Each takes [n_members, n_outputs, n_rows] and gives [n_members, n_rows]."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from hdenet.model.ranges import KNOTS
from hdenet.model.targets import Target

_WILD = 100.0  # times the labels' robust spread


class Labels(NamedTuple):
    values: Tensor
    """Class indices, or standard scores."""
    exposures: Tensor
    """As multiples of their mean."""
    places: Tensor
    """On the scale of the intervals."""


class Objectives(NamedTuple):
    """The same loss in the libraries of boosted trees, whose raw scores are then on its scale."""

    lightgbm: str
    catboost: str


class Loss(ABC):
    objectives: Objectives
    negligible = 1e-6
    """A smaller difference between two models' mean losses does not matter."""
    n_quantiles = 0
    """How many of the outputs, the last ones, are for the intervals."""
    is_shifted = False

    def __init__(self, target: Target, labels: Labels) -> None:
        self.target = target

    @abstractmethod
    def first_outputs(self) -> Tensor:
        """The biases to start from."""

    @abstractmethod
    def __call__(self, outputs: Tensor, labels: Labels) -> Tensor: ...

    @abstractmethod
    def divergence(self, outputs: Tensor, taught: Tensor) -> Tensor:
        """The loss that is added by giving these outputs, if the `taught` ones are right."""

    def without_exposure(self, labels: Labels) -> tuple[Tensor, Tensor]:
        """The labels that the `objectives` take, and a factor for each row's weight."""
        return labels.values, labels.exposures

    def of_quantiles(self, outputs: Tensor, labels: Labels) -> Tensor | None:
        """What training adds, and validation does not."""
        return None

    def surprise(self, total: Tensor, n_rows: int) -> Tensor:
        """A total over the rows, as a negative log-likelihood."""
        return total

    def shifts(self, outputs: Tensor, labels: Labels, weights: Tensor) -> Tensor:
        """If it `is_shifted`, what to add to each member's first output once it has trained."""
        raise NotImplementedError


class CrossEntropy(Loss):
    negligible = 2e-4

    def __init__(self, target: Target, labels: Labels) -> None:
        super().__init__(target, labels)
        names = ("binary", "Logloss") if len(target.classes) == 2 else ("multiclass", "MultiClass")
        self.objectives = Objectives(*names)

    def first_outputs(self) -> Tensor:
        return torch.tensor(self.target.shares).add(1e-6).log()

    def __call__(self, outputs: Tensor, labels: Labels) -> Tensor:
        return F.cross_entropy(outputs, labels.values.expand(len(outputs), -1), reduction="none")

    def divergence(self, outputs: Tensor, taught: Tensor) -> Tensor:
        logs = taught.log_softmax(dim=1)
        return (logs.exp() * (logs - outputs.log_softmax(dim=1))).sum(dim=1)


class Regression(Loss):
    """The first output is the value. The others are quantiles, under the pinball loss."""

    n_quantiles = len(KNOTS)

    def __init__(self, target: Target, labels: Labels) -> None:
        super().__init__(target, labels)
        self._knots = knots = torch.tensor(KNOTS, dtype=torch.float32)[:, None]
        self._levels = torch.special.ndtr(knots)
        self._gains = (knots.square() / 2).exp() / len(knots)  # so that the tails count as much

    def first_outputs(self) -> Tensor:
        return torch.cat([torch.zeros(1), self._knots[:, 0] / 2])

    def of_quantiles(self, outputs: Tensor, labels: Labels) -> Tensor:
        target, ranges = self.target, self.target.ranges
        assert ranges is not None
        with torch.no_grad():
            scores = self.scores(outputs[:, 0], labels.exposures)
            if target.floor is not None:
                scores = scores.clamp(min=(target.floor - target.center) / target.scale)
            start = (target.center - ranges.origin) / ranges.scale
            places = (start + scores * (target.scale / ranges.scale)).asinh()
        levels, gains = self._levels.to(outputs), self._gains.to(outputs)
        errors = ((labels.places - places) / ranges.unit)[:, None] - outputs[:, 1:]
        pinball: Tensor = (errors * (gains * (levels - (errors < 0).float()))).sum(dim=1)
        return pinball

    def scores(self, outputs: Tensor, exposures: Tensor) -> Tensor:
        """The predictions, as standard scores."""
        if self.target.exposure is None:
            return outputs
        zero = self.target.center / self.target.scale
        return (outputs + zero) * exposures - zero

    def divergence(self, outputs: Tensor, taught: Tensor) -> Tensor:
        return (outputs[:, 0] - taught[:, 0]).square()

    def _rates(self, labels: Labels) -> Tensor:
        """The inverse of `scores`."""
        if self.target.exposure is None:
            return labels.values
        zero = self.target.center / self.target.scale
        return (labels.values + zero) / labels.exposures - zero

    def surprise(self, total: Tensor, n_rows: int) -> Tensor:
        return n_rows / 2 * (total + 1e-9).log()  # as a Gaussian's of unknown variance


class Squared(Regression):
    objectives = Objectives("l2", "RMSE")

    def __call__(self, outputs: Tensor, labels: Labels) -> Tensor:
        return (self.scores(outputs[:, 0], labels.exposures) - labels.values).square()

    def without_exposure(self, labels: Labels) -> tuple[Tensor, Tensor]:
        return self._rates(labels), labels.exposures.square()


class Absolute(Regression):
    objectives = Objectives("l1", "MAE")

    def __call__(self, outputs: Tensor, labels: Labels) -> Tensor:
        # A wild label pulls no harder than a near one, but would drown the loss's changes.
        held = labels.values.clamp(-_WILD, _WILD)
        return (self.scores(outputs[:, 0], labels.exposures) - held).abs()

    def without_exposure(self, labels: Labels) -> tuple[Tensor, Tensor]:
        return self._rates(labels).clamp(-_WILD, _WILD), labels.exposures


class Poisson(Regression):
    """The deviance, as a share of the mean's. The labels need not be whole."""

    objectives = Objectives("poisson", "Poisson")
    is_shifted = True

    def __init__(self, target: Target, labels: Labels) -> None:
        super().__init__(target, labels)
        self._spread, self._size = target.scale / target.center, 1.0
        self._highest = torch.tensor((target.ceiling or 0) / target.center).log().item()
        flat = torch.zeros(1, 1, len(labels.values), device=labels.values.device)
        self._size = max(1e-6, float(self(flat, labels._replace(exposures=flat[0, 0] + 1)).mean()))

    def __call__(self, outputs: Tensor, labels: Labels) -> Tensor:
        return self._deviance(outputs[:, 0], self._amounts(labels), labels.exposures)

    def divergence(self, outputs: Tensor, taught: Tensor) -> Tensor:
        means = taught[:, 0].clamp(max=self._highest).exp()
        return self._deviance(outputs[:, 0], means, torch.ones_like(means[0]))

    def without_exposure(self, labels: Labels) -> tuple[Tensor, Tensor]:
        return self._amounts(labels) / labels.exposures, labels.exposures

    def scores(self, outputs: Tensor, exposures: Tensor) -> Tensor:
        return (outputs.clamp(max=self._highest).exp() * exposures - 1) / self._spread

    def shifts(self, outputs: Tensor, labels: Labels, weights: Tensor) -> Tensor:
        """So that the predictions add up to the labels, which stopping early leaves undone."""
        means = outputs[:, 0].clamp(max=self._highest).exp() * labels.exposures
        wanted, found = (weights * self._amounts(labels)).sum(1), (weights * means).sum(1)
        return (wanted / found).clamp(0.5, 2).log()

    def _deviance(self, outputs: Tensor, amounts: Tensor, exposures: Tensor) -> Tensor:
        logs = outputs + exposures.log()
        # Past the ceiling the cost grows evenly, since one wild row would wreck a step.
        held = outputs.clamp(max=self._highest)
        means = held.exp() * (1 + outputs - held) * exposures
        return (means - amounts * (logs + 1) + torch.xlogy(amounts, amounts)) / self._size

    def _amounts(self, labels: Labels) -> Tensor:
        return (labels.values * self._spread + 1).clamp(min=0)


LOSSES: dict[str | None, type[Loss]] = {
    None: CrossEntropy,
    "squared": Squared,
    "poisson": Poisson,
    "absolute": Absolute,
}
