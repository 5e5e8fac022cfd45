"""Compiling the embeddings and the first layer, folded together or not.

Folded, every routing's functions meet the first layer directly: the log-maps, the sums of
Equation 4 and the layer's weights collapse into one matrix. That is cheaper where columns have
few functions, as with linear routing. With many bins it is cheaper to form the embeddings first.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from hdenet_training.compiler import layers
from hdenet_training.compiler.graph import FLOAT, Graph
from hdenet_training.network.hde_net import HDENet
from hdenet_training.network.routing import Basis

_ELEMENT_COST = 16
"""An elementwise step or a copy of one value, in multiply-adds of a large matrix product."""


@dataclass
class Inputs:
    """Names in the graph; those of a kind of column that the table lacks are empty."""

    numbers: str = ""
    categories: str = ""


class FirstLayer:
    def __init__(self, network: HDENet) -> None:
        self._embeddings = embeddings = network.embeddings
        weight, bias = network.layers()[0]
        self._weight: Tensor = weight.unflatten(
            2, (-1, embeddings.d)
        )  # [members, hidden, columns, d]
        self._bias = bias[..., 0]
        number_tangents, self._category_tangents = embeddings.tangents()

        # For each routing, its basis and the vector that each of its functions adds.
        self._terms: list[tuple[Basis, Tensor]] = []
        self._constant = number_tangents.new_zeros(number_tangents.shape[:2])
        sizes = [routing.used.shape[1] for routing in embeddings.routings]
        *pieces, self._missing = number_tangents.split([*sizes, 1], dim=2)
        for routing, tangents in zip(embeddings.routings, pieces, strict=True):
            basis = routing.basis()
            self._constant += (tangents @ basis.offset[..., None])[..., 0]
            vectors = tangents @ basis.mixing
            basis.used = basis.used & vectors.any(dim=1)  # fitting leaves some nodes at the origin
            if basis.used.any():
                self._terms.append((basis, vectors))

    def emit(self, graph: Graph, inputs: Inputs, fold: bool | None) -> str:
        """The activations, as `layers` lays them out. `fold` of None picks the cheaper form."""
        if fold is None:
            fold = self._folded_cost() <= self._unfolded_cost()
        can_fold = self._embeddings.relu_bias is None
        return self._folded(graph, inputs) if fold and can_fold else self._unfolded(graph, inputs)

    def _folded_cost(self) -> int:
        n_members, d_hidden, _, d = self._weight.shape
        n_numbers = self._embeddings.n_numbers
        n_features = n_numbers + sum(int(basis.used.sum()) for basis, _ in self._terms)
        n_features += sum(min(size - 1, n_members * d) for size in self._embeddings.category_sizes)
        return n_features * (n_members * d_hidden + 4 * _ELEMENT_COST + n_numbers)

    def _unfolded_cost(self) -> int:
        n_members, d_hidden, n_columns, d = self._weight.shape
        n_functions = sum(basis.used.numel() for basis, _ in self._terms) + len(self._missing)
        embedding = n_functions * (2 * n_members * d + 4 * _ELEMENT_COST)
        return embedding + n_columns * n_members * d * (d_hidden + 4 * _ELEMENT_COST)

    def _folded(self, graph: Graph, inputs: Inputs) -> str:
        n_members, _, _, d = self._weight.shape
        n_numbers = self._embeddings.n_numbers
        features: list[str] = []
        matrices: list[Tensor] = []

        def through_layer(columns: Tensor, vectors: Tensor) -> Tensor:
            """[n] and [n, members * d] -> [members, hidden, n]"""
            vectors = vectors.unflatten(1, (n_members, d))
            return torch.einsum("mhnd,nmd->mhn", self._weight[:, :, columns], vectors)

        numerical = torch.arange(n_numbers)
        bias = self._bias + through_layer(numerical, self._constant).sum(dim=2)
        if n_numbers:
            numbers, missing = _without_nan(graph, inputs.numbers)
            features.append(missing)
            matrices.append(through_layer(numerical, self._missing[..., 0]))
        for basis, vectors in self._terms:
            columns = basis.used.nonzero()[:, 0]
            x = numbers
            if not torch.equal(columns, numerical):  # a product repeats columns faster than Gather
                x = graph.op("MatMul", x, (numerical[:, None] == columns).float())
            features.append(basis.emit(graph, x, lambda c, used=basis.used: c[..., 0][used]))  # type: ignore[misc]
            matrices.append(through_layer(columns, vectors.transpose(1, 2)[basis.used]))

        sizes = self._embeddings.category_sizes
        tables = self._category_tangents.split(sizes) if sizes else ()
        few = [j for j, size in enumerate(sizes) if size - 1 <= n_members * d]
        many = [j for j in range(len(sizes)) if j not in few]
        if few:  # one-hot, with node 0 folded into the bias
            columns = torch.tensor([j for j in few for _ in range(1, sizes[j])])
            nodes = torch.cat([torch.arange(1.0, sizes[j]) for j in few])
            codes = graph.op("Cast", inputs.categories, to=FLOAT)
            repeated = graph.op(
                "MatMul", codes, (torch.arange(len(sizes))[:, None] == columns).float()
            )
            features.append(graph.op("Cast", graph.op("Equal", repeated, nodes), to=FLOAT))
            vectors = torch.cat([tables[j][1:] - tables[j][0] for j in few])
            matrices.append(through_layer(n_numbers + columns, vectors))
            firsts = torch.stack([tables[j][0] for j in few])
            bias += through_layer(n_numbers + torch.tensor(few), firsts).sum(dim=2)
        if many:  # looked up, since one-hot would be wider than the embeddings
            codes = graph.op("Gather", inputs.categories, many, axis=1)
            starts = torch.tensor([0, *(sizes[j] for j in many)]).cumsum(0)[:-1].int()
            table = torch.cat([tables[j] for j in many])
            found = graph.op("Gather", table, graph.op("Add", codes, starts))
            features.append(graph.op("Flatten", found, axis=1))
            columns = n_numbers + torch.tensor(many).repeat_interleave(n_members * d)
            unit = torch.eye(n_members * d, dtype=table.dtype).repeat(len(many), 1)
            matrices.append(through_layer(columns, unit))

        weight = torch.cat(matrices, 2).flatten(0, 1).T.contiguous()
        product = graph.op("Gemm", graph.concat(features, axis=1), weight, bias.flatten())
        return layers.as_image(graph, graph.op("Relu", product), bias.numel())

    def _unfolded(self, graph: Graph, inputs: Inputs) -> str:
        """Rows are the last axis here, so that every broadcast and copy runs over whole tiles."""
        embeddings = self._embeddings
        n_members, _, n_columns, d = self._weight.shape
        parts, bias = [], self._bias
        if embeddings.n_numbers:
            x = graph.op("Unsqueeze", graph.op("Transpose", inputs.numbers), [1])
            x, missing = _without_nan(graph, x)
            functions = [basis.emit(graph, x, lambda c: c) for basis, _ in self._terms]
            vectors = torch.cat([*(vectors for _, vectors in self._terms), self._missing], dim=2)
            summed = graph.op("MatMul", vectors, graph.concat([*functions, missing], axis=1))
            if embeddings.relu_bias is None:
                constant = self._constant.unflatten(1, (n_members, d))
                numerical = self._weight[:, :, : embeddings.n_numbers]
                bias = bias + torch.einsum("mhnd,nmd->mh", numerical, constant)
            else:
                shift = self._constant[..., None] + embeddings.relu_bias
                summed = graph.op("Relu", graph.op("Add", summed, shift))
            parts.append(summed)
        if embeddings.category_sizes:
            nodes = graph.op(
                "Add", graph.op("Transpose", inputs.categories), embeddings.first_nodes.int()
            )
            found = graph.op("Gather", self._category_tangents, nodes)
            parts.append(graph.op("Transpose", found, perm=[0, 2, 1]))

        # Bring each member's embeddings together. Copies of column 0, unweighted, fill its block.
        n_spare = -n_columns % (layers.CHANNEL_BLOCK // math.gcd(d, layers.CHANNEL_BLOCK))
        columns = torch.tensor([*range(n_columns), *[0] * n_spare])
        pieces = graph.op("Reshape", graph.concat(parts, 0), [n_columns * n_members, -1])
        gathered = graph.op(
            "Gather", pieces, columns * n_members + torch.arange(n_members)[:, None]
        )
        image = graph.op("Reshape", gathered, [1, n_members * len(columns) * d, 1, -1])
        weight = F.pad(self._weight.flatten(2), (0, n_spare * d))
        return graph.op("Relu", layers.dense(graph, image, weight, bias))


def _without_nan(graph: Graph, x: str) -> tuple[str, str]:
    """The numbers with zero where one is missing, and 1 or 0 for whether it is."""
    is_missing = graph.op("IsNaN", x)
    return graph.op("Where", is_missing, 0.0, x), graph.op("Cast", is_missing, to=FLOAT)
