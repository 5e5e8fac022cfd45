"""Compiling the embeddings and the first layer, folded together or not.

Folded, every routing's functions meet the first layer directly: the log-maps, the sums of
Equation 4 and the layer's weights collapse into one matrix. That is cheaper where columns have
few functions, as with linear routing. With many bins it is cheaper to form the embeddings first.
"""

import math
from collections.abc import Iterator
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
class InputNames:
    """Names in the graph; those of a kind of column that the table lacks are empty."""

    numbers: str = ""
    categories: str = ""
    texts: str = ""


@dataclass
class _Features:
    """Inputs of the folded layer, [n_rows, n], and what they bring to it."""

    name: str
    weight: Tensor
    """[members, hidden, n]"""
    bias: Tensor | float = 0.0


class FirstLayer:
    def __init__(self, network: HDENet) -> None:
        self._embeddings = embeddings = network.embeddings
        weight, bias = network.layers()[0]
        # [members, hidden, columns, d]
        self._weight: Tensor = weight.unflatten(2, (-1, embeddings.d))
        self._bias = bias[..., 0]
        number_tangents, others = embeddings.tangents()
        self._category_tangents = others[: sum(embeddings.category_sizes)]
        self._text_tangents = embeddings.text_tangents(others)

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

    def emit(self, graph: Graph, inputs: InputNames, fold: bool | None) -> str:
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
        n_features += math.prod(self._embeddings.text_shape[::2])
        return n_features * (n_members * d_hidden + 4 * _ELEMENT_COST + n_numbers)

    def _unfolded_cost(self) -> int:
        n_members, d_hidden, n_columns, d = self._weight.shape
        n_functions = sum(basis.used.numel() for basis, _ in self._terms) + len(self._missing)
        embedding = n_functions * (2 * n_members * d + 4 * _ELEMENT_COST)
        return embedding + n_columns * n_members * d * (d_hidden + 4 * _ELEMENT_COST)

    def _folded(self, graph: Graph, inputs: InputNames) -> str:
        parts = [
            *self._number_features(graph, inputs.numbers),
            *self._category_features(graph, inputs.categories),
            *self._text_features(inputs.texts),
        ]
        source = graph.concat([part.name for part in parts], axis=1)
        weight = torch.cat([part.weight for part in parts], 2).flatten(0, 1).T.contiguous()
        bias = self._bias + sum(part.bias for part in parts)
        product = graph.op("Gemm", source, weight, bias.flatten())
        return layers.as_image(graph, graph.op("Relu", product), bias.numel())

    def _number_features(self, graph: Graph, numbers: str) -> Iterator[_Features]:
        if not numbers:
            return
        numbers, missing = _without_nan(graph, numbers)
        numerical = torch.arange(self._embeddings.n_numbers)
        yield _Features(
            missing,
            self._through_layer(numerical, self._missing[..., 0]),
            self._through_layer(numerical, self._constant).sum(dim=2),
        )
        for basis, vectors in self._terms:
            columns = basis.used.nonzero()[:, 0]
            x = _repeated(graph, numbers, len(numerical), columns)
            yield _Features(
                basis.emit(graph, x, lambda c, used=basis.used: c[..., 0][used]),  # type: ignore[misc]
                self._through_layer(columns, vectors.transpose(1, 2)[basis.used]),
            )

    def _category_features(self, graph: Graph, categories: str) -> Iterator[_Features]:
        sizes, n_numbers = self._embeddings.category_sizes, self._embeddings.n_numbers
        tables = self._category_tangents.split(sizes) if sizes else ()
        width = self._category_tangents.shape[1]
        few = [j for j, size in enumerate(sizes) if size - 1 <= width]
        many = [j for j in range(len(sizes)) if j not in few]
        if few:  # one-hot, with node 0 folded into the bias
            columns = torch.tensor([j for j in few for _ in range(1, sizes[j])])
            nodes = torch.cat([torch.arange(1.0, sizes[j]) for j in few])
            codes = _repeated(graph, graph.op("Cast", categories, to=FLOAT), len(sizes), columns)
            vectors = torch.cat([tables[j][1:] - tables[j][0] for j in few])
            firsts = torch.stack([tables[j][0] for j in few])
            yield _Features(
                graph.op("Cast", graph.op("Equal", codes, nodes), to=FLOAT),
                self._through_layer(n_numbers + columns, vectors),
                self._through_layer(n_numbers + torch.tensor(few), firsts).sum(dim=2),
            )
        if many:  # looked up, since one-hot would be wider than the embeddings
            codes = graph.op("Gather", categories, many, axis=1)
            starts = torch.tensor([0, *(sizes[j] for j in many)]).cumsum(0)[:-1].int()
            table = torch.cat([tables[j] for j in many])
            found = graph.op("Gather", table, graph.op("Add", codes, starts))
            columns = n_numbers + torch.tensor(many).repeat_interleave(width)
            unit = torch.eye(width, dtype=table.dtype).repeat(len(many), 1)
            yield _Features(graph.op("Flatten", found, axis=1), self._through_layer(columns, unit))

    def _text_features(self, texts: str) -> Iterator[_Features]:
        if texts:
            n_texts, n_embeddings, n_coordinates = shape = self._embeddings.text_shape
            columns = torch.arange(self._weight.shape[2])[-n_texts * n_embeddings :]
            vectors = self._text_tangents.flatten(0, 2)
            weight = self._through_layer(columns.repeat_interleave(n_coordinates), vectors)
            yield _Features(texts, weight.unflatten(2, shape).sum(dim=3).flatten(2))

    def _through_layer(self, columns: Tensor, vectors: Tensor) -> Tensor:
        """[n] and [n, members * d] -> [members, hidden, n]"""
        vectors = vectors.unflatten(1, (len(self._weight), -1))
        return torch.einsum("mhnd,nmd->mhn", self._weight[:, :, columns], vectors)

    def _unfolded(self, graph: Graph, inputs: InputNames) -> str:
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
                numerical = torch.arange(embeddings.n_numbers)
                bias = bias + self._through_layer(numerical, self._constant).sum(dim=2)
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
        if inputs.texts:
            n_texts, _, n_coordinates = embeddings.text_shape
            x = graph.op("Transpose", inputs.texts)
            x = graph.op("Reshape", x, [n_texts, n_coordinates, -1])
            summed = graph.op("MatMul", self._text_tangents.transpose(2, 3).flatten(1, 2), x)
            n_own = math.prod(embeddings.text_shape[:2])
            parts.append(graph.op("Reshape", summed, [n_own, n_members * d, -1]))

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


def _repeated(graph: Graph, x: str, n_columns: int, columns: Tensor) -> str:
    """`x[:, columns]`, by a product, which is faster than Gather."""
    every = torch.arange(n_columns)
    if torch.equal(columns, every):
        return x
    return graph.op("MatMul", x, (every[:, None] == columns).float())


def _without_nan(graph: Graph, x: str) -> tuple[str, str]:
    """The numbers with zero where one is missing, and 1 or 0 for whether it is."""
    is_missing = graph.op("IsNaN", x)
    return graph.op("Where", is_missing, 0.0, x), graph.op("Cast", is_missing, to=FLOAT)
