"""HDE-Net: decision embeddings read by an MLP, for each member of an ensemble at once."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from hdenet_training.network.embeddings import DecisionEmbeddings
from hdenet_training.recipes import Recipe

_POOL_SLACK = 1 << 15
_MOST_DROPPED = 0.6


class Dropout(nn.Module):
    """Cuts its masks from one random pool, since drawing them takes longer than the layer does."""

    def __init__(self, rates: list[float], *, rescale: bool) -> None:
        """One rate for each member."""
        super().__init__()
        self._rates = torch.tensor(rates).clamp(max=_MOST_DROPPED)[:, None]
        self._is_on, self._rescale = any(rates), rescale
        self._pool = torch.empty(0, 0)

    def forward(self, x: Tensor, shape: tuple[int, ...] | None = None) -> Tensor:
        if not (self.training and self._is_on):
            return x
        shape = shape or x.shape
        size = math.prod(shape[1:])
        if self._pool.shape[1] < size + _POOL_SLACK:
            kept = torch.rand(len(x), size + _POOL_SLACK) >= self._rates
            self._pool = (kept / (1 - self._rates) if self._rescale else kept).to(x)
        start = int(torch.randint(_POOL_SLACK, ()))
        return x * self._pool[:, start : start + size].view(shape)


class HDENet(nn.Module):
    """Rows are the last axis throughout, which keeps every copy between steps contiguous."""

    def __init__(
        self, recipe: Recipe, embeddings: DecisionEmbeddings, n_outputs: int, n_quantiles: int = 0
    ) -> None:
        """The last `n_quantiles` of the outputs are for intervals."""
        super().__init__()
        self._n_quantiles, self._interval_pull = n_quantiles, recipe.interval_pull
        self.embeddings = embeddings
        n_members = recipe.n_members
        widths = [
            embeddings.n_columns * embeddings.d,
            *[recipe.d_hidden] * recipe.n_layers,
            n_outputs,
        ]

        def uniform(d_out: int, d_in: int, fan_in: int) -> nn.Parameter:
            return nn.Parameter((2 * torch.rand(n_members, d_out, d_in) - 1) / fan_in**0.5)

        self.weights = nn.ParameterList(uniform(b, a, a) for a, b in pairwise(widths))
        self.biases = nn.ParameterList(uniform(b, 1, a) for a, b in pairwise(widths))
        self.column_scales = nn.Parameter(
            torch.ones(n_members, 1, embeddings.n_columns, 1), requires_grad=recipe.scale_rate > 0
        )
        self.dropout = Dropout(recipe.by_member("dropout"), rescale=True)
        self.column_dropout = Dropout(recipe.by_member("column_dropout"), rescale=False)

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """[n_members, d_out, d_in] weights and [n_members, d_out, 1] biases."""
        first = self.weights[0].unflatten(2, (-1, self.embeddings.d)) * self.column_scales
        return list(zip([first.flatten(2), *list(self.weights)[1:]], self.biases, strict=True))

    def forward(
        self,
        numbers: Tensor,
        categories: Tensor,
        texts: Tensor | None = None,
        dtype: torch.dtype | None = None,
        tangents: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """[n_members, n_outputs, n_rows]. The hidden layers work in `dtype`."""
        dtype, tangents = dtype or numbers.dtype, tangents or self.embeddings.tangents()
        x = self.embeddings(numbers, categories, texts, tangents, dtype)
        x = self.column_dropout(x, (x.shape[0], x.shape[1], 1, x.shape[3])).flatten(1, 2)
        *hidden, (last_weight, last_bias) = self.layers()
        for weight, bias in hidden:
            x = self.dropout(torch.baddbmm(bias.to(dtype), weight.to(dtype), x).relu_())
        x = x.to(last_weight.dtype)
        if not (self._n_quantiles and self.training):
            return torch.baddbmm(last_bias, last_weight, x)
        # The hidden layers get only a part of the quantiles' gradient.
        pulls = torch.ones_like(last_bias[0])
        pulls[-self._n_quantiles :] = self._interval_pull
        pulled = torch.baddbmm(last_bias, last_weight * pulls, x)
        return pulled.baddbmm(last_weight * (1 - pulls), x.detach())

    @torch.no_grad()
    def scale_outputs(self, factor: float | Tensor) -> None:
        self.weights[-1].mul_(factor)
        self.biases[-1].mul_(factor)
