"""From encoded rows to the graph's inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.cells.arrays import Floats
from hdenet.columns.base import Inputs
from hdenet.model.layout import Layout

INPUT_TYPES = {"numbers": np.float32, "categories": np.int32, "texts": np.float32}


class InputMaker:
    def __init__(self, layout: Layout) -> None:
        self._places = [place for place in layout.places if place.is_fed]
        self._components = np.array(layout.schema.components).T

    def __call__(self, values: Floats) -> Inputs:
        inputs: Inputs = {}
        for block, own, details, _ in self._places:
            for name, part in block.inputs(values[:, own], values[:, details]).items():
                inputs[name] = _beside(inputs[name], part) if name in inputs else part
        if self._components.size:
            numbers = inputs["numbers"]
            sums = numbers[:, : len(self._components)] @ self._components
            inputs["numbers"] = _beside(numbers, sums)
        return {name: array.astype(INPUT_TYPES[name], "C") for name, array in inputs.items()}


def _beside(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([first.T, second.T]).T  # encoded rows lie column by column
