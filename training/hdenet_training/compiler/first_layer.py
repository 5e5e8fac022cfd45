"""Compiling the embeddings and the first layer, folded together or not.

Folded, every routing's functions meet the first layer directly: the log-maps, the sums of
Equation 4 and the layer's weights collapse into one matrix. That is cheaper where columns have
few functions, as with linear routing. With many bins it is cheaper to form the embeddings first.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from hdenet_training.compiler.graph import FLOAT, Graph
from hdenet_training.network.hde_net import HDENet
from hdenet_training.network.routing import Basis

_ELEMENT_COST = 16
"""An elementwise step or a copy of one value, in multiply-adds of a large matrix product."""


@dataclass
class Inputs:
    """Names in the graph; those of a kind of column that the table lacks are empty."""

    numbers: str = ""
    missing: str = ""
    categories: str = ""


@dataclass
class Product:
    """One member's first layer: `source @ weight.T + bias`."""

    source: str
    weight: Tensor
    bias: Tensor
    is_transposed: bool = False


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

    def emit(self, graph: Graph, inputs: Inputs, fold: bool | None) -> list[Product]:
        """`fold` of None picks the cheaper form."""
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

    def _folded(self, graph: Graph, inputs: Inputs) -> list[Product]:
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
        for basis, vectors in self._terms:
            columns = basis.used.nonzero()[:, 0]
            x = inputs.numbers
            if not torch.equal(columns, numerical):  # a product repeats columns faster than Gather
                x = graph.op("MatMul", x, (numerical[:, None] == columns).float())
            features.append(basis.emit(graph, x, lambda c, used=basis.used: c[..., 0][used]))  # type: ignore[misc]
            matrices.append(through_layer(columns, vectors.transpose(1, 2)[basis.used]))
        if n_numbers:
            features.append(inputs.missing)
            matrices.append(through_layer(numerical, self._missing[..., 0]))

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

        source = graph.concat(features, axis=1)
        return [Product(source, w, b) for w, b in zip(torch.cat(matrices, 2), bias, strict=True)]

    def _unfolded(self, graph: Graph, inputs: Inputs) -> list[Product]:
        """Rows are the last axis here, so that every broadcast and copy runs over whole tiles."""
        embeddings = self._embeddings
        n_members, _, n_columns, d = self._weight.shape
        parts, bias = [], self._bias
        if embeddings.n_numbers:
            x, missing = (
                graph.op("Unsqueeze", graph.op("Transpose", name), [1])
                for name in (inputs.numbers, inputs.missing)
            )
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
        members = graph.ops(
            "Split", n_members, graph.concat(parts, 0), axis=1, num_outputs=n_members
        )
        return [
            Product(graph.op("Reshape", member, [n_columns * d, -1]), w.flatten(1), b, True)
            for member, w, b in zip(members, self._weight, bias, strict=True)
        ]
