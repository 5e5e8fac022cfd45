"""Whitening for tables whose columns are nearly one column, as spectra and price series are.

There the signal is in small differences between columns, which no routing of one column can see.
"""

import numpy as np

from hdenet.cells.arrays import Floats
from hdenet.model.inputs import InputMaker
from hdenet.model.layout import Layout
from hdenet.model.schema import Schema
from hdenet_training.data.splits import Indices

_MIN_COLUMNS, _MAX_COLUMNS, _MAX_ROWS, _MAX_COMPONENTS = 5, 2000, 5000, 16
_COLLINEAR_SHARE = 0.95
"""Of the variance, in the first principal component."""


def whitening(schema: Schema, values: Floats, rows: Indices) -> list[list[float]]:
    """The next principal components, each scaled to a typical size of 1; none for most tables."""
    n_numbers = sum(column.kind == "number" for column in schema.columns)
    target = schema.target
    if target.increasing or target.decreasing or target.exposure:  # a sum would bypass the rule
        return []
    if not _MIN_COLUMNS <= n_numbers <= _MAX_COLUMNS:
        return []
    sample = rows[:: len(rows) // _MAX_ROWS + 1]
    x = InputMaker(Layout(schema))(values[sample])["numbers"][:, :n_numbers].astype(np.float64)
    x = x[~np.isnan(x).any(axis=1)]
    if len(x) < len(sample) / 2 or len(x) < 2 * _MAX_COMPONENTS:
        return []
    spreads = np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    scores = (x - x.mean(axis=0)) / spreads
    variances, directions = (part[..., ::-1] for part in np.linalg.eigh(scores.T @ scores))
    if not variances[0] > _COLLINEAR_SHARE * variances.sum():
        return []
    is_real = variances > 1e-10 * variances[0]  # the rest is rounding
    weights = (directions / spreads[:, None])[:, is_real][:, 1 : 1 + _MAX_COMPONENTS]
    sizes = np.quantile(np.abs(x @ weights), 0.68, axis=0)
    return [[*column] for column in (weights[:, sizes > 0] / sizes[sizes > 0]).T.tolist()]
