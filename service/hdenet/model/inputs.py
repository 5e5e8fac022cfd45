"""From encoded rows to the graph's inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdenet.model.calendar import PARTS, calendar_parts
from hdenet.model.cell_checks import usual_ranges
from hdenet.model.cells import Floats
from hdenet.model.schema import FIRST_CATEGORY_NODE, MISSING_NODE, NumberColumn, Schema, TimeColumn

Inputs = dict[str, NDArray[Any]]

_MAX_STANDARD_SCORE = 1e9  # its square still fits float32


class InputMaker:
    def __init__(self, schema: Schema) -> None:
        numbers = [c for c in schema.graph_columns if isinstance(c, NumberColumn)]
        times = [c for c in schema.graph_columns if isinstance(c, TimeColumn)]
        measures = [*numbers, *times]
        self._n_numbers, self._n_measures = len(numbers), len(measures)
        parts = [(PARTS.index(part), j) for j, column in enumerate(times) for part in column.parts]
        self._parts = tuple(np.array(parts, np.intp).T)
        self._components = np.array(schema.components).T
        self._center = np.array([column.center for column in measures])
        self._scale = np.array([column.scale for column in measures])
        # A number is held at the edge of its usual range. A trend is not extrapolated at all.
        held = np.hstack([usual_ranges(numbers), [[c.low for c in times], [c.high for c in times]]])
        reach = _MAX_STANDARD_SCORE * self._scale
        self._floor, self._ceiling = np.clip(held, self._center - reach, self._center + reach)

    def __call__(self, values: Floats) -> Inputs:
        inputs: Inputs = {}
        if self._n_measures:
            inputs["numbers"] = self._numbers(values[:, : self._n_measures]).astype(np.float32, "C")
        if self._n_measures < values.shape[1]:
            # `fmax` turns NaN into its other argument; UNKNOWN lands on the node between.
            nodes = np.fmax(values[:, self._n_measures :] + FIRST_CATEGORY_NODE, MISSING_NODE)
            inputs["categories"] = nodes.astype(np.int32, "C")
        return inputs

    def _numbers(self, measures: Floats) -> Floats:
        """Centring is done in float64, before digits can be lost."""
        scores: Floats = np.maximum(measures, self._floor)
        np.minimum(scores, self._ceiling, out=scores)
        scores -= self._center
        scores /= self._scale
        derived = []
        if self._parts:
            derived.append(calendar_parts(measures.T[self._n_numbers :])[self._parts])
        if self._components.size:
            derived.append((scores[:, : self._n_numbers] @ self._components).T)
        return np.concatenate([scores.T, *derived]).T if derived else scores
