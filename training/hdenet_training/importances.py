"""How much each column matters to a model."""

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.model.compiled import CompiledModel
from hdenet.model.layout import owners


def importances(model: CompiledModel, values: Floats) -> Floats:
    """For each column, how far the output moves on average when its cells are shuffled."""
    outputs = model.predict(values).outputs
    order = np.random.default_rng(0).permutation(len(values))
    moves, others, owner = [], values[order], owners(model.schema)
    for j in range(len(model.schema.columns)):
        shuffled = np.where(owner == j, others, values)
        moves.append(np.abs(model.predict(shuffled).outputs - outputs).max(axis=1).mean())
    return np.array(moves, np.float64)
