"""Compiling fitted networks to one graph, and sealing it into a model file."""

import copy
import math
from collections.abc import Sequence

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from hdenet import __version__
from hdenet.cells.arrays import Floats
from hdenet.cores import usable_cores
from hdenet.errors import HdenetError
from hdenet.model import file
from hdenet.model.compiled import CompiledModel
from hdenet.model.inputs import InputMaker
from hdenet.model.layout import Layout
from hdenet.model.predictions import Predictions
from hdenet.model.providers import OUTPUT
from hdenet.model.schema import Card, Schema
from hdenet.model.session import Session
from hdenet_training.compiler import layers
from hdenet_training.compiler.first_layer import FirstLayer, InputNames
from hdenet_training.compiler.graph import FLOAT, INT32, Graph
from hdenet_training.network.examples import network_inputs
from hdenet_training.network.hde_net import HDENet

TOLERANCE = 1e-5
_N_PARITY_ROWS, _TILE_ROWS = 1000, 64


class ParityError(HdenetError):
    """The compiled graph does not compute what the network does."""


def export(networks: Sequence[HDENet], card: Card, rows: Floats, fold: bool | None = None) -> bytes:
    """The model file's bytes, checked against torch on some of the encoded `rows`."""
    model = compile_graph(networks, is_classifier=bool(card.table.target.classes), fold=fold)
    model.producer_name, model.producer_version = file.PRODUCER, __version__
    metadata = {
        file.CARD_KEY: card.model_dump_json(),
        file.FORMAT_KEY: str(file.FORMAT),
        file.CHECKSUM_KEY: file.BLANK_CHECKSUM,
    }
    onnx.helper.set_model_props(model, metadata)
    data = file.seal(model.SerializeToString())

    real = rows[:: len(rows) // _N_PARITY_ROWS + 1]
    checked = np.vstack([real, np.full_like(real[:1], np.nan)])
    difference = parity(networks, CompiledModel(data, "cpu"), checked)
    if not difference <= TOLERANCE:
        raise ParityError(
            f"the compiled graph differs from the trained network by {difference:.1e}, "
            f"over the limit of {TOLERANCE:g}, so no file was written"
        )
    return data


def compile_graph(
    networks: Sequence[HDENet], *, is_classifier: bool, fold: bool | None = None
) -> onnx.ModelProto:
    """The output is the sum over networks of their members' mean, then a softmax for classes."""
    graph, inputs, embeddings = Graph(), InputNames(), networks[0].embeddings
    if embeddings.n_numbers:
        inputs.numbers = graph.input("numbers", FLOAT, embeddings.n_numbers)
    if embeddings.category_sizes:
        inputs.categories = graph.input("categories", INT32, len(embeddings.category_sizes))
    if width := math.prod(embeddings.text_shape[::2]):
        inputs.texts = graph.input("texts", FLOAT, width)

    outputs, n_outputs = [], len(networks[0].biases[-1][0])
    for network in map(_in_float64, networks):
        _, *hidden, (last_weight, last_bias) = network.layers()
        x = FirstLayer(network).emit(graph, inputs, fold)
        for weight, bias in hidden:
            x = graph.op("Relu", layers.dense(graph, x, weight, bias))
        mean = last_weight.transpose(0, 1).flatten(1)[None] / len(last_weight)
        outputs.append(layers.dense(graph, x, mean, last_bias.mean(dim=0)))
    total = graph.op("Sum", *outputs) if len(outputs) > 1 else outputs[0]
    logits = layers.as_rows(graph, total, n_outputs)
    if is_classifier:
        graph.op("Softmax", logits, axis=1)
    return graph.finish(OUTPUT, n_outputs)


def predict(networks: Sequence[HDENet], schema: Schema, values: Floats) -> Predictions:
    """What the compiled graph answers for encoded rows, before there is a card to seal it with."""
    graph = compile_graph(networks, is_classifier=bool(schema.target.classes))
    session = Session(graph.SerializeToString(), usable_cores())
    return decoded(schema, session.run(InputMaker(Layout(schema))(values), len(values)), values)


def decoded(schema: Schema, raw: NDArray[np.float32], values: Floats) -> Predictions:
    position = schema.exposure_position
    return Predictions.of(schema.target, raw, None if position is None else values[:, position])


def torch_outputs(networks: Sequence[HDENet], schema: Schema, values: Floats) -> Floats:
    """What the graph should give for encoded rows, from the networks as written, in float64."""
    numbers, categories, texts = network_inputs(schema, values)
    inputs = numbers.double(), categories, texts.double()
    tiles = list(zip(*(each.split(_TILE_ROWS) for each in inputs), strict=True))
    each = []
    for network in map(_in_float64, networks):
        tangents = network.embeddings.tangents()
        each.append(torch.cat([network(*tile, tangents=tangents).mean(dim=0) for tile in tiles], 1))
    total = torch.stack(each).sum(dim=0).T
    return (total.softmax(dim=1) if schema.target.classes else total).numpy()


def parity(networks: Sequence[HDENet], model: CompiledModel, values: Floats) -> float:
    """The largest difference in probability, or relative to the target's spread or value."""
    expected = torch_outputs(networks, model.schema, values)
    actual = model.session.run(model.inputs(values), len(values))
    return float((np.abs(actual - expected) / np.maximum(1, np.abs(expected))).max())


def _in_float64(network: HDENet) -> HDENet:
    return copy.deepcopy(network).double().eval().requires_grad_(False)
