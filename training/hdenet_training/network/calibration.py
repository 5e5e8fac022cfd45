"""Weighing an ensemble's kinds of member, and its temperature, on the validation rows."""

from collections.abc import Callable

import torch
from torch import Tensor

from hdenet_training.network.examples import Examples

# Priors on the logarithms, which keep the weights even and the temperature 1 on few rows.
_WEIGHT_SPREAD, _TEMPERATURE_SPREAD = 1.0, 0.1


def member_factors(terms: Tensor, validation: Examples, n_kinds: int, *, calibrate: bool) -> Tensor:
    """[n_members, 1, 1] factors for the outputs' `terms`, [n_members, n_outputs, n_rows]."""
    kinds = torch.arange(len(terms)) % n_kinds
    weights = torch.zeros(n_kinds, requires_grad=True)
    sharpness = torch.zeros((), requires_grad=True)

    def factors() -> Tensor:
        each = weights[kinds].exp()
        return (each / each.mean() * (sharpness * calibrate).exp()).view(-1, 1, 1)

    def cost() -> Tensor:
        prior = (weights / _WEIGHT_SPREAD).square().sum() + (sharpness / _TEMPERATURE_SPREAD) ** 2
        return surprise(validation, (terms * factors()).sum(dim=0, keepdim=True)) + prior / 2

    minimise(cost, [weights, sharpness])
    return factors().detach()


def surprise(validation: Examples, outputs: Tensor) -> Tensor:
    """The labels' negative log-likelihood under [1, n_outputs, n_rows]."""
    return validation.loss.surprise(validation.losses(outputs).sum(), len(validation))


def minimise(cost: Callable[[], Tensor], parameters: list[Tensor]) -> None:
    def step() -> Tensor:
        optimizer.zero_grad()
        total = cost()
        total.backward()
        return total.detach()

    optimizer = torch.optim.LBFGS(parameters, max_iter=20, line_search_fn="strong_wolfe")
    optimizer.step(step)
