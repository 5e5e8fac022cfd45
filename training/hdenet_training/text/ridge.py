"""Ridge regressions on sparse blocks of columns, each row scored by one that left it out."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hdenet_training.text.vocabulary import Matrix

N_PARTS = 8

_PENALTY = 1.0
_MOST_STEPS, _PATIENCE, _LEAST_GAIN = 40, 2, 1e-3
_SIGNIFICANT = 3.0  # standard errors
_TINY = np.float32(1e-20)


class Features(Protocol):
    def times(self, coefficients: Matrix) -> Matrix: ...

    def transposed_times(self, values: Matrix) -> Matrix: ...


class Effect(NamedTuple):
    """One block's share of the fit. It is all zeros if that could be chance."""

    coefficients: Matrix
    """[n_features, n_outputs]: the mean of the parts' regressions."""
    scores: Matrix
    """[n_rows, n_outputs]: from the regression that left the row out, or from all if all did."""


def fit(
    blocks: Sequence[Features], targets: Matrix, weights: Matrix, parts: NDArray[np.intp]
) -> list[Effect]:
    """Rows of weight 0 have no say in anything.

    One regression leaves out each part. All are solved at once by conjugate gradients, which stop
    when the rows left out gain no more, so the number of steps sets the regularisation.
    """
    (n_rows, n_outputs), rows = targets.shape, np.arange(len(targets))
    shape = n_rows, N_PARTS, n_outputs
    masks = weights[:, None] * (parts[:, None] != np.arange(N_PARTS))
    means = masks.T @ targets / masks.sum(axis=0).clip(_TINY)[:, None]
    residuals = (masks[..., None] * (targets[:, None] - means)).reshape(n_rows, -1)
    masks = masks.repeat(n_outputs, axis=1)
    centred = targets - np.average(targets, 0, weights).astype(np.float32)

    gradients = [block.transposed_times(residuals) for block in blocks]
    directions, size = [g.copy() for g in gradients], _squares(gradients)
    coefficients = [np.zeros_like(g) for g in gradients]
    best, total = list(coefficients), np.zeros_like(residuals)
    lowest, n_idle = np.inf, 0
    for _ in range(_MOST_STEPS):
        moves = sum(block.times(d) for block, d in zip(blocks, directions, strict=True))
        pulls = masks * moves
        step = size / ((pulls * moves).sum(axis=0) + _PENALTY * _squares(directions) + _TINY)
        coefficients = [c + step * d for c, d in zip(coefficients, directions, strict=True)]
        total += step * moves
        loss = 1 - _correlation(total.reshape(shape)[rows, parts], centred, weights) ** 2
        n_idle = 0 if loss < lowest * (1 - _LEAST_GAIN) else n_idle + 1
        if loss < lowest:
            lowest, best = loss, coefficients
        if n_idle == _PATIENCE:
            break
        for block, gradient, direction in zip(blocks, gradients, directions, strict=True):
            gradient -= step * (block.transposed_times(pulls) + _PENALTY * direction)
        last, size = size, _squares(gradients)
        directions = [
            g + size / (last + _TINY) * d for g, d in zip(gradients, directions, strict=True)
        ]

    scores = []
    for block, found in zip(blocks, best, strict=True):
        each = block.times(found).reshape(shape)
        whole = each.mean(axis=1)
        # A level that differed between the parts would tell the network about the labels left out.
        unseen = (each - each.mean(axis=0) + whole.mean(axis=0))[rows, parts]
        scores.append(np.where(weights[:, None] > 0, unseen, whole))
    effects, n_effective = [], weights.sum() ** 2 / (weights**2).sum()
    for found, own in zip(best, scores, strict=True):
        others = sum(scores) - own
        correlation = _correlation(own, centred - others, weights)
        is_real = np.float32(correlation * (n_effective * n_outputs) ** 0.5 > _SIGNIFICANT)
        mean = found.reshape(len(found), N_PARTS, n_outputs).mean(axis=1)
        effects.append(Effect(mean * is_real, own * is_real))
    return effects


def _squares(arrays: Sequence[Matrix]) -> Any:
    return sum(np.einsum("ij,ij->j", array, array) for array in arrays)


def _correlation(first: Matrix, second: Matrix, weights: Matrix) -> float:
    """Zero if it is negative."""
    a, b = (np.sqrt(weights)[:, None] * (x - np.average(x, 0, weights)) for x in (first, second))
    return max(0.0, float((a * b).sum() / (np.linalg.norm(a) * np.linalg.norm(b) + _TINY)))
