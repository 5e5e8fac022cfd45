"""The columns that are no text, as a regression's features.

Beside them, a text is credited only with what they cannot tell.
"""

from typing import Any

import numpy as np
from scipy import sparse

from hdenet.cells.arrays import Floats
from hdenet.model.schema import Schema
from hdenet_training.text.vocabulary import Matrix

_MOST_COLUMNS, _N_BINS, _WEIGHT = 100, 12, 0.5


class OtherColumns:
    def __init__(self, schema: Schema, values: Floats) -> None:
        columns = [column for column in schema.graph_columns if not column.n_details]
        blocks: list[Any] = [sparse.csr_array(np.ones((len(values), 1)))]
        for column, cells in zip(columns[:_MOST_COLUMNS], values.T, strict=False):
            codes = np.unique(cells, return_inverse=True)[1]
            if not column.levels and codes.max() > _N_BINS:
                ranks = np.searchsorted(np.sort(codes), codes) / len(codes)
                codes = np.where(np.isnan(cells), _N_BINS, ranks * _N_BINS).astype(np.intp)
                blocks.append(sparse.csr_array(2 * ranks[:, None] - 1))
            blocks.append(sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes))))
        self._matrix = sparse.hstack(blocks, "csr", np.float32) * np.float32(_WEIGHT)

    def times(self, coefficients: Matrix) -> Matrix:
        return np.asarray(self._matrix @ coefficients)

    def transposed_times(self, values: Matrix) -> Matrix:
        return np.asarray(self._matrix.T @ values)
