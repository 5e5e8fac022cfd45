"""Shifting the first output so that predictions add up, for a loss that asks for it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hdenet_training.network.examples import Examples
from hdenet_training.network.hde_net import HDENet

_MOST_ROWS, _TILE_ROWS = 100_000, 512


@torch.no_grad()
def shift_members(network: HDENet, examples: Examples, left_out: Tensor) -> None:
    """Each by the rows that it trained on, so that its validation rows stay new to it."""
    if examples.loss.is_shifted:
        some = _sample(examples)
        shares = some.weights * (some.folds != left_out)
        network.biases[-1][:, 0, 0] += some.loss.shifts(_outputs(network, some), some.truth, shares)


@torch.no_grad()
def shift_ensemble(networks: Sequence[HDENet], examples: Examples) -> None:
    """Members are averaged as logarithms, which falls short of the total where they disagree."""
    if examples.loss.is_shifted:
        some = _sample(examples).to(torch.device("cpu"))
        outputs = torch.stack([_outputs(network, some).mean(dim=0) for network in networks]).sum(0)
        shift = some.loss.shifts(outputs[None], some.truth, some.weights[None])
        networks[0].biases[-1][:, 0, 0] += shift


def _sample(examples: Examples) -> Examples:
    return examples[:: len(examples) // _MOST_ROWS + 1]


def _outputs(network: HDENet, examples: Examples) -> Tensor:
    tangents = network.embeddings.tangents()
    tiles = (examples[i : i + _TILE_ROWS] for i in range(0, len(examples), _TILE_ROWS))
    return torch.cat([network(t.numbers, t.categories, t.texts, None, tangents) for t in tiles], 2)
