"""Routings: how a number becomes weights over its column's decision nodes.

A routing handles every numerical column at once. Columns with fewer nodes than others are padded
with nodes whose weight is always zero.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from hdenet.cells.arrays import Floats
from hdenet_training.network import bins
from hdenet_training.network.capacity import capacity
from hdenet_training.recipes import Recipe

Place = Callable[[Tensor], Tensor]
"""Lays [n_columns, n_functions] constants out to match the compiled input."""

_SQUASH_LIMIT = 3.0
_MAX_SAMPLE_ROWS = 50_000
_NARROWEST_BIN = 1e-12
MAX_BIN_NODES = 8192
"""For one routing over all columns, so that a wide table gets coarser bins, not a huge model."""


class Graph(Protocol):
    """What a routing needs of the compiler's graph."""

    def op(self, kind: str, *operands: Any) -> str: ...


@dataclass
class Basis:
    """A routing's compiled form: weights = mixing @ functions(x) + offset."""

    emit: Callable[[Graph, str, Place], str]
    used: Tensor
    """[n_columns, n_functions]: False for padding."""
    mixing: Tensor
    """[n_columns, n_nodes, n_functions]"""
    offset: Tensor
    """[n_columns, n_nodes]"""


class Routing(nn.Module, ABC):
    kind: str
    used: Tensor
    """[n_columns, n_nodes]: False for padding."""
    initial_radius: float
    """How far from the origin the nodes start."""
    is_rising = True
    """Whether no weight falls as the number grows, as long as no `slopes` are negative."""

    def slopes(self) -> list[Tensor]:
        return []

    @abstractmethod
    def forward(self, x: Tensor) -> Tensor:
        """[n_columns, 1, n_rows] -> [n_columns, n_nodes, n_rows]"""

    @abstractmethod
    def basis(self) -> Basis: ...


class Scaling(nn.Module):
    """Z-scores, or a smooth squash of numbers that the encoder has scaled robustly.

    DEPARTURE: section 4.2 normalises by each batch, which would turn a lone row into zeros. These
    statistics are frozen from the training rows.
    """

    mean: Tensor
    gain: Tensor

    def __init__(self, columns: Sequence[Floats], *, squash: bool) -> None:
        super().__init__()
        self.squash = squash
        means = [0.0 if squash else column.mean() for column in columns]
        gains = [_SQUASH_LIMIT if squash else 1 / (column.std() or 1) for column in columns]
        self.register_buffer("mean", torch.tensor(means, dtype=torch.float32).view(-1, 1, 1))
        self.register_buffer("gain", torch.tensor(gains, dtype=torch.float32).view(-1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        curved = x / (x * x + _SQUASH_LIMIT**2).sqrt() if self.squash else x
        return (curved - self.mean) * self.gain

    def emit_curve(self, graph: Graph, x: str) -> str:
        """All but the affine part, which the caller folds into its own constants."""
        if not self.squash:
            return x
        norm = graph.op("Sqrt", graph.op("Add", graph.op("Mul", x, x), _SQUASH_LIMIT**2))
        return graph.op("Div", x, norm)


class Linear(Routing):
    """Soft decision routing: Equation 3, with Equation 4's division by k."""

    kind = "linear"
    initial_radius = 0.6
    share: Tensor

    def __init__(self, scaling: Scaling, capacities: Sequence[int], *, router: bool = True) -> None:
        super().__init__()
        self.scaling = scaling
        k = torch.tensor(capacities if router else [2] * len(capacities))[:, None]
        self.used = torch.arange(int(k.max())) < k
        self.register_buffer("share", (self.used / k)[..., None])
        a, b = torch.randn(2, *self.share.shape)
        if not router:  # one fixed map of x, and a bias: the paper's ablation
            a, b = torch.eye(2)[:, None, :, None].repeat(1, len(k), 1, 1)
        self.a = nn.Parameter(a * k[..., None].sqrt(), requires_grad=router)
        self.b = nn.Parameter(b, requires_grad=router)

    def slopes(self) -> list[Tensor]:
        return [self.a]

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.b * self.share, self.a * self.share, self.scaling(x))

    def basis(self) -> Basis:
        slope = self.a * self.scaling.gain * self.share
        offset = self.b * self.share - slope * self.scaling.mean
        return Basis(
            lambda graph, x, _: self.scaling.emit_curve(graph, x),
            self.used[:, :1],
            slope,
            offset[..., 0],
        )


class Piecewise(Routing):
    """Piecewise-linear encoding: how full each bin is.

    DEPARTURE: the outer bins are clipped too, so a value far outside the training range has a
    bounded effect; and each weight is centred on its training mean, which speeds up fitting.
    """

    initial_radius = 0.02
    low: Tensor
    slope: Tensor
    mean: Tensor

    def __init__(self, kind: str, edges: Sequence[Floats], columns: Sequence[Floats] = ()) -> None:
        super().__init__()
        self.kind = kind
        low, slope, mean = np.zeros((3, len(edges), max(2, *map(len, edges)) - 1, 1), np.float32)
        for j, column_edges in enumerate(edges):
            n_bins = len(column_edges) - 1
            low[j, :n_bins, 0] = column_edges[:-1]
            slope[j, :n_bins, 0] = 1 / np.diff(column_edges).clip(_NARROWEST_BIN)
        for j, column in enumerate(columns):
            mean[j, :, 0] = ((column[:4096] - low[j]) * slope[j]).clip(0, 1).mean(axis=1)
        for name, values in {"low": low, "slope": slope, "mean": mean}.items():
            self.register_buffer(name, torch.from_numpy(values))
        self.used = self.slope[..., 0] > 0

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.low).mul_(self.slope).clamp_(0, 1).sub_(self.mean)

    def basis(self) -> Basis:
        def emit(graph: Graph, x: str, place: Place) -> str:
            # Subtracting first is exact. Folded into one product, a narrow bin would lose digits.
            filled = graph.op("Mul", graph.op("Sub", x, place(self.low)), place(self.slope))
            return graph.op("Clip", filled, 0.0, 1.0)

        return Basis(emit, self.used, _identity(self.used, self.low), -self.mean[..., 0])


class Periodic(Routing):
    """sin(2π f x) and cos(2π f x), with trained frequencies f drawn from N(0, sigma)."""

    initial_radius = 0.1
    is_rising = False

    def __init__(self, kind: str, scaling: Scaling, n_frequencies: int, sigma: float) -> None:
        super().__init__()
        self.kind, self.scaling = kind, scaling
        self.frequencies = nn.Parameter(torch.randn(len(scaling.mean), n_frequencies, 1) * sigma)
        self.used = torch.ones(len(scaling.mean), 2 * n_frequencies, dtype=torch.bool)

    def forward(self, x: Tensor) -> Tensor:
        angles = 2 * math.pi * self.frequencies * self.scaling(x)
        return torch.cat([angles.sin(), angles.cos()], dim=1)

    def basis(self) -> Basis:
        speed = 2 * math.pi * self.frequencies.repeat(1, 2, 1) * self.scaling.gain
        phase = -speed * self.scaling.mean
        phase[:, self.frequencies.shape[1] :] += math.pi / 2  # a cosine is a shifted sine

        def emit(graph: Graph, x: str, place: Place) -> str:
            angles = graph.op("Mul", self.scaling.emit_curve(graph, x), place(speed))
            return graph.op("Sin", graph.op("Add", angles, place(phase)))

        return Basis(emit, self.used, _identity(self.used, speed), torch.zeros_like(speed[..., 0]))


def build_routings(
    recipe: Recipe, numbers: Floats, labels: Floats, n_classes: int, *, has_monotone: bool = False
) -> list[Routing]:
    """`numbers` is [n_rows, n_columns] of rows that no member validates on."""
    sample = torch.randperm(len(numbers))[:_MAX_SAMPLE_ROWS].numpy()
    numbers, labels = numbers[sample].astype(np.float64).T, labels[sample]
    present = [~np.isnan(column) for column in numbers]
    columns = [
        c[rows] if rows.any() else np.zeros(1) for c, rows in zip(numbers, present, strict=True)
    ]
    scaling = Scaling(columns, squash=recipe.squash)
    n_bins = max(2, min(recipe.n_bins, MAX_BIN_NODES // len(columns)))

    routings: list[Routing] = []
    kinds = recipe.routings
    if has_monotone and set(kinds) <= {"periodic", "plr"}:  # which such a column cannot use
        kinds += ("quantile",)
    for kind in kinds:
        if kind == "linear":
            capacities = [recipe.n_linear_nodes or capacity(column) for column in columns]
            routings.append(Linear(scaling, capacities, router=recipe.router))
        elif kind == "quantile":
            edges = [bins.quantile_edges(column, n_bins) for column in columns]
            routings.append(Piecewise(kind, edges, columns))
        elif kind == "tree":
            edges = [
                bins.tree_edges(column, labels[rows], n_bins, n_classes)
                for column, rows in zip(columns, present, strict=True)
            ]
            routings.append(Piecewise(kind, edges, columns))
        else:
            routings.append(Periodic(kind, scaling, recipe.n_frequencies, recipe.sigma))
    return routings


def _identity(used: Tensor, like: Tensor) -> Tensor:
    return torch.diag_embed(used.to(like.dtype))
