"""The Poincaré ball, and the tangent projection of the paper's Equation 2."""

import warnings

import torch
from torch import Tensor

with warnings.catch_warnings():  # geoopt scripts its functions, which torch has deprecated
    warnings.simplefilter("ignore")
    import geoopt

ManifoldParameter, RiemannianAdam = geoopt.ManifoldParameter, geoopt.optim.RiemannianAdam

_EDGE = 1 - 4e-3  # geoopt's own margin for float32
_TINY = 1e-12


class Ball(geoopt.PoincareBall):  # type: ignore[misc]
    """geoopt's ball, with Riemannian Adam's steps written for points in columns: [d, n_points].

    geoopt's general forms reduce over the last axis and handle any sign of curvature. On many
    short vectors they take longer than the network's forward and backward passes together.
    """

    def __init__(self) -> None:
        super().__init__(c=1.0, learnable=True)

    def tangent(self, points: Tensor) -> Tensor:
        """Equation 2, which is twice geoopt's `logmap0`."""
        radius = (self.c * _dot(points, points) + _TINY).sqrt().clamp(max=_EDGE)
        tangents: Tensor = points * (2 * radius.atanh() / radius)
        return tangents

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        return u * self._inverse_factor(x).square()

    def component_inner(self, x: Tensor, u: Tensor) -> Tensor:
        return _dot(u, u) / self._inverse_factor(x).square()

    def retr_transp(self, x: Tensor, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Step from x along u, and carry v there by parallel transport."""
        y = self.projx(x + u)
        c = self.c.item()
        xx, yy, xy, xv, yv = _dot(x, x), _dot(y, y), _dot(x, y), _dot(x, v), _dot(y, v)
        # The gyration gyr[y, -x] v, expanded.
        along_y = c * (c * (2 * xy * xv - yv * xx) - xv)
        along_x = c * (yv - c * xv * yy)
        scale = 2 / (1 - 2 * c * xy + c * c * xx * yy)
        turned = v.addcmul(y, along_y * scale).addcmul_(x, along_x * scale)
        return y, turned.mul_((1 - c * yy) / (1 - c * xx))

    def projx(self, x: Tensor) -> Tensor:
        return x * torch.rsqrt(self.c.item() * _dot(x, x) + _TINY).mul_(_EDGE).clamp_(max=1)

    def _inverse_factor(self, x: Tensor) -> Tensor:
        return _dot(x, x).mul_(-self.c.item() / 2).add_(0.5)


class Flat(geoopt.Euclidean):  # type: ignore[misc]
    """The paper's Euclidean ablation: the ball's limit as its curvature goes to zero."""

    def __init__(self) -> None:
        super().__init__(ndim=0)

    def tangent(self, points: Tensor) -> Tensor:
        return 2 * points

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        return u / 4

    def component_inner(self, x: Tensor, u: Tensor) -> Tensor:
        return 4 * _dot(u, u)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return torch.sum(a * b, dim=0, keepdim=True)
