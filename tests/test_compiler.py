import functools

import numpy as np
import onnx
import pytest
import torch

from hdenet.model.compiled import CompiledModel
from hdenet_training.compiler import export as compiler
from hdenet_training.compiler import layers
from hdenet_training.network.examples import network_inputs
from hdenet_training.stages import FitOptions
from hdenet_training.training import train
from tests.fitting import dataset_of
from tests.tables import planted

# Each has a CUDA kernel at opset 18, and none computes with shapes.
CUDA_OPS = {
    *("Add", "Cast", "Clip", "Concat", "Conv", "Div", "Equal", "Flatten", "Gather", "Gemm"),
    *("IsNaN", "MatMul", "Mul", "Relu", "Reshape", "Sin", "Softmax", "Sqrt", "Sub", "Sum"),
    *("Transpose", "Unsqueeze", "Where"),
}
COLUMNS = {
    "numeric": ["x", "noise0"],
    "categorical": ["colour", "shop"],
    "mixed": ["x", "noise0", "colour", "shop"],
    "text": ["note"],
    "all": ["x", "colour", "shop", "note", "title"],
}


@functools.cache
def fitted(columns, preset, routing=None, target="y"):
    frame = planted(1000).assign(shop=[f"s{i % 60}" for i in range(1000)])
    names = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"]
    frame["title"] = [" ".join(names[i // k % 8] for k in (1, 8, 64)) for i in range(1000)]
    frame["note"] = frame["title"] + " " + frame["y"].shift(fill_value="") + " " + frame["colour"]
    frame.loc[::7, ["x", "colour", "note"]] = None
    dataset = dataset_of(frame[[*COLUMNS[columns], target]], target)
    changes = {"max_epochs": 3, "routings": routing}
    trained = train(dataset, FitOptions(preset, changes))
    return trained, trained.rows.values


def check_against_torch(trained, values, fold):
    data = compiler.export(trained.networks, trained.card, values, fold)
    model, (network,) = CompiledModel(data, "cpu"), trained.networks
    for n_rows in (1, 2, 1000):
        expected = network(*network_inputs(model.schema, values[:n_rows])).mean(dim=0).T
        expected = torch.softmax(expected, 1) if model.schema.target.classes else expected
        actual = model.session.run(model.inputs(values[:n_rows]), n_rows)
        np.testing.assert_allclose(actual, expected, atol=1e-5, rtol=0)
    graph = onnx.load_from_string(data)
    onnx.checker.check_model(graph, full_check=True)
    assert {node.op_type for node in graph.graph.node} <= CUDA_OPS


@pytest.mark.parametrize("fold", [True, False])
@pytest.mark.parametrize("preset", ["paper", "fast"])
@pytest.mark.parametrize("columns", COLUMNS)
def test_the_graph_equals_torch(columns, preset, fold):
    check_against_torch(*fitted(columns, preset), fold)


@pytest.mark.parametrize("fold", [True, False])
@pytest.mark.parametrize("routing", ["quantile", "tree", "periodic", "plr"])
def test_the_graph_equals_torch_for_each_routing_in_a_regression(routing, fold):
    check_against_torch(*fitted("mixed", "paper", routing, "amount"), fold)


def test_linear_routing_is_folded_into_the_first_layer():
    graph = onnx.load_from_string(fitted("numeric", "paper")[0].data).graph
    shapes = [tuple(constant.dims) for constant in graph.initializer if len(constant.dims) == 2]
    assert shapes == [(4, 384)]  # two numbers, and whether each is missing


def test_export_refuses_a_graph_that_differs_from_the_network(monkeypatch):
    trained, values = fitted("numeric", "paper")
    dense = layers.dense
    monkeypatch.setattr(layers, "dense", lambda g, x, w, b: dense(g, x, 1.01 * w, b))
    with pytest.raises(compiler.ParityError, match="no file was written"):
        compiler.export(trained.networks, trained.card, values)
