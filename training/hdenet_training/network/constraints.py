"""Constraints that hold by construction: monotone columns, and an exposure that the value ignores.

Every embedding and hidden unit has a role. A rising one never falls as a constrained column moves
the way it should push the output, and a falling one never rises. A free one does not depend on such
columns at all. Signs of weights keep these roles through each layer, since ReLU never falls. Rising
and falling units together can bend either way. A unit set aside may see the exposure, and feeds
only the intervals.

Weights are put back on the right side of zero after every step. Their averages stay there.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from hdenet.columns.category import FIRST_CATEGORY_NODE
from hdenet.model.schema import Schema
from hdenet_training.network.hde_net import HDENet

FALLING, FREE, RISING, ASIDE = -1, 0, 1, 2


class Constraints:
    def __init__(self, schema: Schema, network: HDENet) -> None:
        target, embeddings = schema.target, network.embeddings
        self._network = network
        self._bounds: list[tuple[Tensor, Tensor, Tensor]] = []
        # Among the embeddings, columns of numbers come first, and categories after all numbers.
        columns = schema.fed_columns
        categorical = [column for column in columns if column.n_nodes]
        names = {j: column.name for j, column in enumerate(columns) if not column.n_nodes}
        names |= {j: column.name for j, column in enumerate(categorical, embeddings.n_numbers)}
        ways = dict.fromkeys(target.increasing, RISING) | dict.fromkeys(target.decreasing, FALLING)
        if not (ways or target.exposure):
            return
        inputs = torch.full([embeddings.n_columns], FREE)
        for j, name in names.items():
            inputs[j] = ASIDE if name == target.exposure else ways.get(name, FREE)
        outputs = torch.full([network.biases[-1].shape[1]], ASIDE)
        if target.positive is None:
            outputs[0] = RISING
        else:
            outputs[:], outputs[target.positive] = FALLING, RISING
        hidden = [_roles(bias.shape[1], inputs) for bias in list(network.biases)[:-1]]
        roles = [inputs.repeat_interleave(embeddings.d), *hidden, outputs]
        for weight, (before, after) in zip(network.weights, pairwise(roles), strict=True):
            self._bound(weight, *_weight_bounds(before, after))
        self._bound(network.column_scales, torch.zeros(1), torch.full([1], torch.inf))
        if ways:
            flags = {
                j: column.levels for j, column in enumerate(categorical) if column.name in ways
            }
            self._bound_embeddings((inputs.abs() == 1)[: embeddings.n_numbers], flags)
        self.apply()

    @torch.no_grad()
    def drop_futile_gradients(self) -> None:
        """Those that push on a bound. The optimiser would turn them into steps of other weights."""
        for parameter, low, high in self._bounds:
            if (gradient := parameter.grad) is not None:
                is_futile = (parameter <= low) & (gradient > 0) | (parameter >= high) & (
                    gradient < 0
                )
                gradient.masked_fill_(is_futile, 0)

    @torch.no_grad()
    def apply(self) -> None:
        for parameter, low, high in self._bounds:
            parameter.clamp_(low, high)

    def _bound_embeddings(self, is_monotone: Tensor, flags: dict[int, Sequence[str]]) -> None:
        """Such a column's embedding rises with it. The log-map keeps each coordinate's sign."""
        embeddings = self._network.embeddings
        low, high = (torch.full([1, embeddings.nodes.shape[1]], s * torch.inf) for s in (-1, 1))
        (lows, flag_lows), (highs, flag_highs) = map(embeddings.by_column, (low, high))
        for j, levels in flags.items():
            first = int(embeddings.first_nodes[j]) + FIRST_CATEGORY_NODE
            flag_lows[0, first + levels.index("true")] = 0
            flag_highs[0, first + levels.index("false")] = 0
        start = 0
        for routing in embeddings.routings:
            own = slice(start, start := start + routing.used.shape[1])
            lows[0, is_monotone, :, own] = 0
            highs[0, is_monotone, :, own] = torch.inf if routing.is_rising else 0
            for slopes in routing.slopes():
                floors = torch.where(is_monotone, 0, -torch.inf).view(-1, 1, 1)
                self._bound(slopes, floors, torch.full([1], torch.inf))
        self._bound(embeddings.nodes, low, high)

    @torch.no_grad()
    def _bound(self, parameter: Tensor, low: Tensor, high: Tensor) -> None:
        """A weight that starts on the wrong side is mirrored, so that none starts dead."""
        low, high = low.to(parameter.device), high.to(parameter.device)
        parameter.mul_(torch.where((parameter < low) | (parameter > high), -1, 1))
        self._bounds.append((parameter, low, high))


def _roles(n_units: int, inputs: Tensor) -> Tensor:
    cycle = [RISING, FALLING] * bool((inputs.abs() == 1).any()) + [FREE] * (FREE in inputs)
    if ASIDE in inputs:
        cycle = [*(cycle * 6)[:6], ASIDE]
    return torch.tensor((cycle * n_units)[:n_units])


def _weight_bounds(before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
    """[n_after, n_before]"""
    before, after = before[None], after[:, None]
    is_open = (before == FREE) | (after == ASIDE)
    signs = torch.where(before == ASIDE, 0, before * after)
    low = torch.where(is_open | (signs < 0), -torch.inf, 0)
    return low, torch.where(is_open | (signs > 0), torch.inf, 0)
