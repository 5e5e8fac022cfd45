"""A small builder of ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor

OPSET, IR_VERSION = 18, 9
FLOAT, INT32 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32

Operand = str | Tensor | NDArray[Any] | float | list[int]
"""A value's name, or a constant."""


class Graph:
    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, name: str, element_type: int, width: int) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element_type, ["rows", width]))
        return name

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        name = f"{kind}_{len(self._nodes)}"
        inputs = [x if isinstance(x, str) else self._constant(x) for x in operands]
        self._nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def concat(self, values: list[str], axis: int) -> str:
        return values[0] if len(values) == 1 else self.op("Concat", *values, axis=axis)

    def finish(self, output_name: str, width: int) -> onnx.ModelProto:
        """The last node's value is the output. Nodes that it does not need are dropped."""
        self._nodes[-1].output[0] = output_name
        needed, nodes = {output_name}, []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        output = helper.make_tensor_value_info(output_name, FLOAT, ["rows", width])
        constants = [constant for constant in self._constants if constant.name in needed]
        graph = helper.make_graph(nodes[::-1], "hdenet", self._inputs, [output], constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _constant(self, value: Operand) -> str:
        array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.array(value)
        if array.dtype.kind == "f":
            array = array.astype(np.float32)
            array[np.abs(array) < 1e-20] = 0  # products of these would be denormal, which is slow
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name
