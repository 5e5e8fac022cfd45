"""Hyperbolic decision embeddings: each column as a weighted sum of its decision nodes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hdenet_training.network.ball import Ball, Flat, ManifoldParameter
from hdenet_training.network.routing import Routing
from hdenet_training.recipes import Recipe

_RADIUS = 0.1  # of a category's node and a missing number's, at the start
_MOST_TEXT_EMBEDDINGS = 4


class DecisionEmbeddings(nn.Module):
    """A number has its routings' nodes, then one for missing. A category has one node.

    A text has a node for each of its coordinates, which weigh them. With many classes it has more
    to say than one embedding holds, so it gets several, and counts as so many columns.
    """

    first_nodes: Tensor

    def __init__(
        self,
        recipe: Recipe,
        routings: Sequence[Routing],
        category_sizes: Sequence[int],
        text_sizes: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.routings: Sequence[Routing] = nn.ModuleList(routings)  # type: ignore[assignment]
        self.category_sizes = list(category_sizes)
        self.n_members, self.d = recipe.n_members, recipe.d_embedding
        self.n_numbers = len(routings[0].used) if routings else 0
        n_coordinates = max(text_sizes, default=0)
        n_embeddings = min(_MOST_TEXT_EMBEDDINGS, math.ceil(n_coordinates / (2 * self.d)))
        self.text_shape = len(text_sizes), n_embeddings, n_coordinates
        self.n_columns = self.n_numbers + len(category_sizes) + len(text_sizes) * n_embeddings
        self._n_kinds = recipe.n_kinds
        self._n_plain_nodes = sum(category_sizes) + math.prod(self.text_shape)
        self.register_buffer("first_nodes", torch.tensor([0, *category_sizes]).cumsum(0)[:-1, None])

        radii = [r.initial_radius for r in routings for _ in range(r.used.shape[1])] + [_RADIUS]
        self.n_number_nodes = len(radii)
        radius = torch.cat(
            [
                torch.tensor(radii).repeat(self.n_numbers * self.n_members),
                torch.full([self._n_plain_nodes * self.n_members], _RADIUS),
            ]
        )
        self.ball = Ball() if recipe.hyperbolic else Flat()
        points = torch.randn(self.d, len(radius)) * radius / (2 * self.d**0.5)
        self.nodes: Tensor = ManifoldParameter(self.ball.projx(points).detach(), manifold=self.ball)
        self.relu_bias = None
        if any(routing.kind == "plr" for routing in routings):
            self.relu_bias = nn.Parameter(
                torch.full([self.n_numbers, self.n_members * self.d, 1], 0.1)
            )

    def by_column(self, nodes: Tensor) -> tuple[Tensor, Tensor]:
        """[d, n_points] as [d, n_numbers, n_members, n_nodes] and [d, n_nodes, n_members].

        The second holds the categories' nodes, and then the texts'.
        """
        shape = (self.n_numbers, self.n_members, self.n_number_nodes)
        cut = shape[0] * shape[1] * shape[2]
        categories = nodes[:, cut:].unflatten(1, (self._n_plain_nodes, self.n_members))
        return nodes[:, :cut].unflatten(1, shape), categories

    def tangents(self) -> tuple[Tensor, Tensor]:
        """The log-maps: [n_numbers, n_members * d, n_nodes] and [n_nodes, n_members * d]."""
        numbers, categories = self.by_column(self.ball.tangent(self.nodes))
        return numbers.permute(1, 2, 0, 3).flatten(1, 2), categories.permute(1, 2, 0).flatten(1)

    def text_tangents(self, tangents: Tensor) -> Tensor:
        """From the second of `tangents`: [n_texts, n_embeddings, n_coordinates, n_members * d]"""
        return tangents[sum(self.category_sizes) :].reshape(*self.text_shape, tangents.shape[1])

    def forward(
        self,
        numbers: Tensor,
        categories: Tensor,
        texts: Tensor | None,
        tangents: tuple[Tensor, Tensor],
        dtype: torch.dtype,
    ) -> Tensor:
        """Inputs as `Examples` holds them -> [n_members, n_columns, d, n_rows]"""
        parts = []
        if self.n_numbers:
            x = numbers.T.contiguous()[:, None]
            missing = x.isnan()
            x = x.masked_fill(missing, 0)  # the median; the missing node adds the difference
            weights = torch.cat(
                [*(routing(x) for routing in self.routings), missing.to(x.dtype)], 1
            )
            summed = tangents[0].to(dtype) @ weights.to(dtype)  # Equation 4
            if self.relu_bias is not None:
                summed = (summed + self.relu_bias.to(dtype)).relu()
            parts.append(summed.unflatten(1, (self.n_members, self.d)).transpose(0, 1))
        if self.category_sizes:
            found = F.embedding(categories.T + self.first_nodes, tangents[1]).to(dtype)
            parts.append(found.unflatten(2, (self.n_members, self.d)).permute(2, 0, 3, 1))
        if texts is not None and self.text_shape[0]:
            folds = torch.arange(self.n_members) // self._n_kinds % texts.shape[1]
            weights = texts.permute(1, 2, 0)[folds].unflatten(1, self.text_shape[::2]).to(dtype)
            nodes = self.text_tangents(tangents[1]).unflatten(3, (self.n_members, self.d))
            summed = nodes.permute(3, 0, 1, 4, 2).flatten(2, 3).to(dtype) @ weights  # Equation 4
            parts.append(summed.unflatten(2, (-1, self.d)).flatten(1, 2))
        return torch.cat(parts, dim=1)
